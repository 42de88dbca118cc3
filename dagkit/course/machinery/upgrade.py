"""Brings a learner's course folder up to date, and leaves every file that they have changed as it is.

A file is unchanged if it has the fingerprint of an edition that dagkit gave. The folder keeps a record of
those, so a new release needs no step of its own for the next one to know its files.
"""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import nbformat

from dagkit.course.machinery.editions import checksum, course_files, fingerprint, read_notebook, released

RECORD = ".dagkit-editions.json"


@dataclass
class Upgrade:
    added: list[Path] = field(default_factory=list)
    renewed: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  # those that the learner has changed
    new_editions: dict[Path, Path] = field(default_factory=dict)  # by the kept file that each stands beside


class Edition:
    """Today's edition of one file. `given` has the marks of the editions that the folder has had."""

    def __init__(self, name: str, original: Path, given: set[str]) -> None:
        self.is_solution = original.parent.name == "solutions"
        is_lesson = original.suffix == ".ipynb" and not self.is_solution
        self.data = _without_outputs(original) if is_lesson else original.read_bytes()
        self.fingerprint = fingerprint(self.data)
        self.marks = {self.fingerprint, checksum(self.data)}
        self.beside_mark = f"{self.fingerprint} beside"  # it went beside a changed file
        self.given, self.released = given, released(name)

    def is_unchanged(self, theirs: bytes) -> bool:
        return fingerprint(theirs) in {self.fingerprint, *self.given, *self.released}

    def improves_on(self, theirs: bytes) -> bool:
        """A lesson keeps the learner's outputs while its text stands. A solution's outputs are ours."""
        if fingerprint(theirs) != self.fingerprint:
            return True
        return self.is_solution and theirs != self.data and checksum(self.data) not in self.given

    def is_origin_of(self, theirs: bytes) -> bool:
        """Whether a changed file began as this edition, so that there is nothing newer to give."""
        their_notebook, our_notebook = read_notebook(theirs), read_notebook(self.data)
        if their_notebook and our_notebook and their_notebook.made_from:
            return their_notebook.made_from == our_notebook.made_from
        if self.given:
            return self.fingerprint in self.given and self.beside_mark not in self.given
        return self.released == {self.fingerprint}


def upgrade(folder: Path) -> Upgrade:
    """Add what the folder lacks, renew what is unchanged, and put a new edition beside what is changed."""
    done, record = Upgrade(), _read_record(folder / RECORD)
    new_record = dict(record)
    for name, original in course_files().items():
        edition = Edition(name, original, set(record.get(name, ())))
        _give(edition, folder / name, done)
        new_record[name] = sorted(edition.given | edition.marks)
    if new_record != record:
        _write(folder / RECORD, json.dumps(new_record, indent=1).encode())
    return done


def _give(edition: Edition, place: Path, done: Upgrade) -> None:
    theirs = _read(place)
    if theirs is None:
        _write(place, edition.data)
        done.added.append(place)
    elif not edition.is_unchanged(theirs):
        done.kept.append(place)
        if not edition.is_origin_of(theirs) and (beside := _put_beside(edition, place)):
            done.new_editions[place] = beside
    elif edition.improves_on(theirs):
        _write(place, edition.data)
        done.renewed.append(place)


def _put_beside(edition: Edition, place: Path) -> Path | None:
    """Where the new edition now is. They may have worked in that of an earlier upgrade, too."""
    edition.marks.add(edition.beside_mark)
    for beside in _names_beside(place):
        theirs = _read(beside)
        if theirs is None:
            break
        if edition.is_unchanged(theirs):
            if edition.improves_on(theirs):
                _write(beside, edition.data)
            return beside
        if edition.is_origin_of(theirs):
            return beside
    if edition.beside_mark in edition.given:  # and they have deleted it
        return None
    _write(beside, edition.data)
    return beside


def _names_beside(place: Path) -> Iterator[Path]:
    """In the same folder, a lesson's links to figures and to other lessons work."""
    yield place.with_stem(f"{place.stem}.new")
    for number in itertools.count(2):
        yield place.with_stem(f"{place.stem}.new-{number}")


def _read(place: Path) -> bytes | None:
    """None if the place is free. A link, a folder or a locked file is the learner's, whatever it holds."""
    if place.is_symlink():
        return b""
    try:
        return place.read_bytes()
    except FileNotFoundError:
        return None
    except OSError:
        return b""


def _write(place: Path, data: bytes) -> None:
    """All or nothing: half a file would pass for one that the learner has changed."""
    place.parent.mkdir(parents=True, exist_ok=True)
    partial = place.with_name(f".{place.name}.partial")
    partial.write_bytes(data)
    partial.replace(place)


def _read_record(path: Path) -> dict[str, list[str]]:
    """Without a record, more files count as changed, which loses nothing."""
    try:
        return {name: list(marks) for name, marks in json.loads(path.read_bytes()).items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def _without_outputs(path: Path) -> bytes:
    """A lesson asks for predictions, which its saved outputs would give away."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return f"{nbformat.writes(notebook)}\n".encode()
