"""The course's files, and how to tell one that a learner has changed from one that they have only run."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

PARTS = ("notebooks", "figures")
IN_WHEEL = Path(__file__).parents[1] / "files"
COURSE = IN_WHEEL if IN_WHEEL.is_dir() else Path(__file__).parents[3]  # or else this is a checkout
RELEASED = Path(__file__).with_name("released.json")  # made by tools/released.py


class Notebook(NamedTuple):
    """What was typed into a notebook. Its outputs are left unread, so no fault in them matters."""

    cells: list[tuple[str, str]]  # each one's type and source
    made_from: str  # the `digest` that it had when tools/lessons.py made it, if that did

    @property
    def code(self) -> list[str]:
        return [source for kind, source in self.cells if kind == "code"]

    @property
    def is_as_made(self) -> bool:
        return digest([source for _, source in self.cells]) == self.made_from


def read_notebook(data: bytes) -> Notebook | None:
    """None if this is no notebook. Blank cells are left out: running the last cell adds one."""
    try:
        notebook = json.loads(data)
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in notebook["cells"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    match notebook:
        case {"metadata": {"dagkit": {"digest": str(made_from)}}}:
            pass
        case _:
            made_from = ""
    return Notebook([(kind, source) for kind, source in cells if source.strip()], made_from)


def digest(sources: list[str]) -> str:
    return checksum("\0".join(sources).encode(errors="replace"))


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fingerprint(data: bytes) -> str:
    """The same for two copies of a file that differ only in their outputs, or in their line ends."""
    notebook = read_notebook(data)
    text = json.dumps(notebook.cells).encode() if notebook else data.replace(b"\r\n", b"\n")
    return checksum(text)


def course_files() -> dict[str, Path]:
    """Today's files, by names such as `notebooks/rv32.py`."""
    paths = [path for part in PARTS for path in sorted((COURSE / part).rglob("*.*")) if _belongs(path)]
    return {path.relative_to(COURSE).as_posix(): path for path in paths}


def _belongs(path: Path) -> bool:
    return path.is_file() and {".ipynb_checkpoints", "__pycache__"}.isdisjoint(path.parts)


@cache
def released(name: str) -> frozenset[str]:
    """The file's fingerprints in the releases whose `dagkit lab` kept no record of what it gave."""
    releases = json.loads(RELEASED.read_bytes())
    return frozenset(files[name] for files in releases.values() if name in files)
