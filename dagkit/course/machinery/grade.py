"""`dagkit grade`: run notebooks, each in a kernel of its own, and report how each exercise stands."""

import csv
import importlib
import math
import pkgutil
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbclient import NotebookClient

import dagkit.course
from dagkit.course import Exercise
from dagkit.errors import Error

OWN_COURSE = ("dagkit-course/notebooks", "notebooks", ".")  # where to look, from the present folder
NO_EXERCISES = ("glossary", "playground")


class Row(NamedTuple):
    path: str
    exercise: str
    status: str


class Client(NotebookClient):
    """Runs a notebook until a deadline. Of its outputs, it keeps only each exercise's last status."""

    def __init__(self, notebook: nbformat.NotebookNode, seconds: float) -> None:
        super().__init__(notebook, kernel_name="python3", allow_errors=True, shutdown_kernel="immediate")
        self.statuses: dict[str, str] = {}
        self.deadline = time.monotonic() + seconds
        self.timeout_func = self._seconds_left
        self.log.disabled = True

    def _seconds_left(self, cell: nbformat.NotebookNode) -> int:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return math.ceil(min(left, 24 * 3600))  # nbclient cannot wait for ever

    def output(self, outs: Any, msg: dict[str, Any], display_id: Any, cell_index: int) -> None:
        if feedback := msg["content"].get("metadata", {}).get("dagkit"):
            name = str(feedback.get("exercise")).rpartition(".")[2]
            self.statuses[name] = str(feedback.get("status"))


def own_lessons() -> list[Path]:
    for folder in OWN_COURSE:
        if lessons := sorted(Path(folder).glob("[0-9][0-9]-*.ipynb")):
            return lessons
    raise Error("there is no course here: run this where you run `dagkit lab`, or name a folder")


def notebooks_in(paths: Sequence[Path]) -> Iterator[Path]:
    """The notebooks in and below these paths, but for Jupyter's checkpoints and the course's solutions."""
    for path in paths:
        found = sorted(path.rglob("*.ipynb")) if path.is_dir() else [path]
        if not found or not path.exists():
            raise Error(f"there is no notebook at {path}")
        for notebook in found:
            folders = notebook.relative_to(path).parts[:-1]
            is_copy = "solutions" in folders or any(each.startswith((".", "__MACOSX")) for each in folders)
            if not is_copy and notebook.stem not in NO_EXERCISES:
                yield notebook


def grade(path: Path, seconds: float) -> list[Row]:
    """A row for each exercise. One that gave no verdict has the reason as its status."""
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook, relax_add_props=True)
    except Exception:  # nbformat raises all kinds of things
        return [Row(str(path), "", "not a valid notebook")]
    statuses, reason = _run(notebook, path.parent, seconds)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    checked = re.findall(r"(\w+)\.check\(", code)
    expected = {name: reason if name in checked else "missing" for name in _exercises(code, checked)}
    rows = [Row(str(path), name, status) for name, status in (expected | statuses).items()]
    return rows or [Row(str(path), "", "no exercises" if reason == "error" else reason)]


def _exercises(code: str, checked: list[str]) -> list[str]:
    """Those of the lesson that the notebook is a copy of, in the order in which it checks them."""
    names: list[str] = []
    for module in pkgutil.iter_modules(dagkit.course.__path__, "dagkit.course."):
        if f"from {module.name} import" in code:
            members = vars(importlib.import_module(module.name))
            names += [name for name, member in members.items() if isinstance(member, Exercise)]
    return [*(name for name in checked if name in names), *names]


def _run(notebook: nbformat.NotebookNode, folder: Path, seconds: float) -> tuple[dict[str, str], str]:
    """The statuses, and why any is lacking. It runs in a scratch folder, with the files beside it."""
    client = Client(notebook, seconds)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for file in folder.iterdir():
            if file.is_file() and file.suffix != ".ipynb":
                with suppress(OSError):  # if it cannot be read, only a cell that needs it fails
                    shutil.copyfile(file, Path(scratch, file.name))
        try:
            client.execute(cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        except TimeoutError:
            return client.statuses, "timed out"
        except RuntimeError:
            return client.statuses, "kernel died"
    return client.statuses, "error"


def report(paths: Sequence[Path], seconds: float) -> list[Row]:
    """Grade these notebooks, or else the learner's own, and print each one's rows as they come."""
    notebooks = list(dict.fromkeys(notebooks_in(paths))) if paths else own_lessons()
    rows: list[Row] = []
    for number, path in enumerate(notebooks, 1):
        print(f"[{number}/{len(notebooks)}] {path}", flush=True)
        for row in grade(path, seconds):
            print(f"    {row.exercise:28}{row.status}", flush=True)
            rows.append(row)
    print(f"{sum(row.status == 'passed' for row in rows)} of {len(rows)} passed.")
    to_do = [row for row in rows if row.status not in ("passed", "missing")]
    if to_do and not paths:
        print(f"Next: {to_do[0].exercise or to_do[0].status}, in {to_do[0].path}")
    return rows


def write_csv(rows: Sequence[Row], path: Path) -> None:
    """A spreadsheet would take a name such as =1+1 for a formula, so that gets an apostrophe."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Row._fields)
        writer.writerows([re.sub(r"^(?=\s*[-+=@])", "'", cell) for cell in row] for row in rows)
