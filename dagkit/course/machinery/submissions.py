"""Finds the notebooks in what a class hands in. Whatever holds none is named, with the reason."""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dagkit.course.machinery.editions import course_files, fingerprint, read_notebook, released
from dagkit.errors import Error

OWN_COURSE = ("dagkit-course/notebooks", "notebooks", ".")  # where to look, from the present folder
NOTEBOOK_ENDINGS = (".ipynb", ".ipynb.json", ".ipynb.txt")  # a browser may add the last two
MAX_BYTES = 500_000_000  # of a notebook, or of a zip once it is unpacked
MAX_ZIPPED_FILES = 20_000
MAX_ZIP_DEPTH = 2  # a student's zip, in the zip of the class
MOODLE = "_assignsubmission_"  # in the name of each student's file or folder
# What programs leave in a folder.
LITTER = {".DS_Store", "__MACOSX", "Thumbs.db", "desktop.ini", ".git", ".venv", "__pycache__"}
LITTER |= {".ipynb_checkpoints", ".virtual_documents", ".dagkit-editions.json"}


class Submission(NamedTuple):
    name: Path  # as the teacher knows it, which may lead through a zip
    path: Path
    fault: str = ""  # why there is no notebook to run


def own_lessons() -> list[Submission]:
    for folder in OWN_COURSE:
        if lessons := sorted(Path(folder).glob("[0-9][0-9]*-*.ipynb")):
            return [Submission(lesson, lesson) for lesson in lessons]
    raise Error("there is no course here: run this where you run `dagkit lab`, or name a folder")


class Finder(ExitStack):
    """The zips that it finds stay unpacked until its `with` block ends. It passes over the `table`."""

    def __init__(self, table: Path | None = None) -> None:
        super().__init__()
        self.table = table and table.resolve()
        self.course_names = {part for name in course_files() for part in PurePosixPath(name).parts}

    def find(self, paths: Sequence[Path]) -> list[Submission]:
        if absent := [path for path in paths if not path.exists()]:
            raise Error(f"there is no notebook at {absent[0]}")
        found: dict[Path, Submission] = {}
        for path in paths:
            is_lone_file = path.is_file() and not _is_zip(path)
            for submission in [Submission(path, path)] if is_lone_file else self._search(path, path, 0, True):
                found.setdefault(submission.name.resolve(), submission)
        return list(found.values())

    def _search(self, name: Path, path: Path, zips: int, is_class: bool = False) -> list[Submission]:
        """The notebooks at or below a path that lies within so many zips, or else why there is none."""
        try:
            if path.is_dir():
                found = list(self._in_folder(name, path, zips, is_class))
            elif _is_zip(path):
                found = list(self._in_folder(name, self._unpack(path, zips), zips + 1, is_class))
            elif _is_notebook(path):
                found = [Submission(name, path)]
            else:
                return [Submission(name, path, "not a notebook")]
        except Error as refusal:
            return [Submission(name, path, refusal.cause)]
        except OSError:
            return [Submission(name, path, "cannot be read")]
        return found or [Submission(name, path, "no notebook")]

    def _in_folder(self, name: Path, folder: Path, zips: int, is_class: bool) -> Iterator[Submission]:
        """In the class's folder, any entry may be a student's. Elsewhere, others may be a notebook's data."""
        entries = [entry for entry in sorted(folder.iterdir()) if not self._is_passed_over(entry)]
        if not (is_class and folder.name == "solutions"):  # unless the teacher has asked for just those
            entries = [entry for entry in entries if not _is_the_courses(entry)]
        has_notebook = any(map(_is_notebook, entries))
        for entry in entries:
            is_expected = entry.name in self.course_names
            is_data = not is_class and (has_notebook or not entry.is_dir())
            is_data = is_data and MOODLE not in entry.name
            is_zipped_class = is_class and zips > 0 and len(entries) == 1
            for found in self._search(name / entry.name, entry, zips, is_zipped_class):
                if found.fault not in ("no notebook", "not a notebook") or not (is_expected or is_data):
                    yield found

    def _is_passed_over(self, entry: Path) -> bool:
        if entry.name in LITTER or entry.name.startswith("._") or entry.resolve() == self.table:
            return True
        return entry.is_symlink() and entry.parent.resolve().is_relative_to(entry.resolve())  # a loop

    def _unpack(self, path: Path, zips: int) -> Path:
        if zips == MAX_ZIP_DEPTH:
            raise Error("zip nested too deep")
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not _is_litter(member)]
                if len(members) > MAX_ZIPPED_FILES or sum(member.file_size for member in members) > MAX_BYTES:
                    raise Error("too large")
                for member in members:
                    archive.extract(_with_true_name(member), folder)  # it keeps `..` inside the folder
        except Error:
            raise
        except Exception:  # each kind of damage, compression or encryption has an exception of its own
            raise Error("not a valid zip") from None
        return folder


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_notebook(path: Path) -> bool:
    return path.name.lower().endswith(NOTEBOOK_ENDINGS) and not path.is_dir()


def _is_litter(member: zipfile.ZipInfo) -> bool:
    return not LITTER.isdisjoint(member.filename.split("/"))


def _with_true_name(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """macOS writes names in UTF-8 without saying so, and PowerShell 5 writes `\\` between folders."""
    with suppress(UnicodeError):
        member.filename = member.filename.encode("cp437").decode()
    member.filename = member.filename.replace("\\", "/")
    return member


def _is_the_courses(path: Path) -> bool:
    """Whether this is one of the solutions, the glossary or the playground, as the course gave it."""
    is_solution = path.parent.name == "solutions"
    if not (is_solution or path.stem in ("glossary", "playground")) or path.suffix != ".ipynb":
        return False
    try:
        data = path.read_bytes()
    except OSError:
        return False
    lesson = f"notebooks/{path.name}"
    if is_solution and fingerprint(data) in released(lesson) | _today(lesson):
        return False  # an untouched lesson, in a folder that the student named
    name = f"notebooks/solutions/{path.name}" if is_solution else lesson
    notebook = read_notebook(data)
    return fingerprint(data) in released(name) or bool(notebook and notebook.is_as_made)


def _today(name: str) -> set[str]:
    original = course_files().get(name)
    return {fingerprint(original.read_bytes())} if original else set()
