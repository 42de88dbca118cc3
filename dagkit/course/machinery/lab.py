"""`dagkit lab`: copy the course to a folder of the learner's own, and open it there."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import nbformat

PARTS = ("notebooks", "figures")
IN_WHEEL = Path(__file__).parents[1] / "files"
COURSE = IN_WHEEL if IN_WHEEL.is_dir() else Path(__file__).parents[3]  # or else this is a checkout


def copy_course(folder: Path) -> tuple[int, int]:
    """Copy the files that the folder lacks. Returns how many were copied, and how many were kept."""
    files = [path for part in PARTS for path in sorted((COURSE / part).rglob("*.*")) if _belongs(path)]
    places = {path: folder / path.relative_to(COURSE) for path in files}
    missing = {path: place for path, place in places.items() if not (place.exists() or place.is_symlink())}
    for path, place in missing.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".ipynb" and path.parent.name != "solutions":
            _copy_without_outputs(path, place)
        else:
            shutil.copyfile(path, place)
    return len(missing), len(files) - len(missing)


def open_course(folder: Path, flags: Sequence[str]) -> None:
    from jupyterlab.labapp import LabApp

    copied, kept = copy_course(folder)
    print(f"The course is in {folder}: {copied} files copied, {kept} kept as they were.", flush=True)
    first = min((COURSE / "notebooks").glob("01-*.ipynb")).name
    settings = [
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--LabApp.default_url=/lab/tree/notebooks/{first}",
        f"--LabApp.app_settings_dir={Path(__file__).parent / 'settings'}",  # turns off the prompt for news
    ]
    LabApp.launch_instance([*settings, "--allow-root", *flags])  # in a container, the only user is root


def _belongs(path: Path) -> bool:
    return path.is_file() and {".ipynb_checkpoints", "__pycache__"}.isdisjoint(path.parts)


def _copy_without_outputs(path: Path, place: Path) -> None:
    """A lesson asks for predictions, which its saved outputs would give away."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    nbformat.write(notebook, place)
