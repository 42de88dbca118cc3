"""Gives a submission its rows: one for each exercise, or one that says why there are none."""

import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dagkit.course.machinery.editions import Notebook, read_notebook
from dagkit.course.machinery.kernel import Run, run_cells
from dagkit.course.machinery.submissions import MAX_BYTES, NOTEBOOK_ENDINGS, Submission
from dagkit.course.machinery.syllabus import checked_in, expected_in


class Row(NamedTuple):
    path: str
    exercise: str
    status: str
    full_name: str = ""  # the exercise's, which tells two lessons' `the_test` apart
    message: str = ""  # what its check said


def grade(submission: Submission, seconds: float) -> list[Row]:
    name = str(submission.name)
    if submission.fault:
        return [Row(name, "", submission.fault)]
    try:
        if submission.path.stat().st_size > MAX_BYTES:
            return [Row(name, "", "too large")]
        notebook = read_notebook(submission.path.read_bytes())
    except OSError:
        return [Row(name, "", "cannot be read")]
    if notebook is None:
        return [Row(name, "", "not a valid notebook")]
    return _rows(name, notebook, _run(notebook, submission.path.parent, seconds))


def _rows(path: str, notebook: Notebook, run: Run) -> list[Row]:
    checked = checked_in(notebook)
    no_verdict = run.stopped or "error"
    verdicts = {name: (no_verdict if name in checked else "missing", "") for name in expected_in(notebook)}
    verdicts |= run.verdicts
    short_names = {name: name.rpartition(".")[2] for name in verdicts}
    uses = Counter(short_names.values())
    rows = []
    for name, (status, message) in verdicts.items():
        shown_name = short_names[name] if uses[short_names[name]] == 1 else name
        rows.append(Row(path, shown_name, status, name, message))
    if run.stopped and not any(row.status == run.stopped for row in rows):
        rows.append(Row(path, "", run.stopped))  # a teacher's own exercises may have been still to come
    return rows or [Row(path, "", "error" if run.errors else "no exercises")]


def _run(notebook: Notebook, folder: Path, seconds: float) -> Run:
    """It runs in a scratch folder, with copies of the files beside it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for file in folder.iterdir():
            if file.is_file() and not file.name.lower().endswith((*NOTEBOOK_ENDINGS, ".zip")):
                with suppress(OSError):  # if it cannot be read, only a cell that needs it fails
                    shutil.copyfile(file, Path(scratch, file.name))
        return run_cells(notebook.code, Path(scratch), seconds)
