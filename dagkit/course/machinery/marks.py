"""`dagkit grade`: prints each submission's rows as they come, keeps the table, and sums up."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dagkit.course.machinery.grade import Row, grade
from dagkit.course.machinery.submissions import Submission
from dagkit.errors import Error

COLUMNS = ("path", "exercise", "status")
NOT_GRADED = "not graded"
MISSING = (
    "`missing`: the lesson has this exercise, but the notebook never calls its `.check(...)`. That line is "
    "gone, or the notebook is an earlier edition: `dagkit lab` puts the new edition beside it."
)


def mark(submissions: Sequence[Submission], seconds: float, table: Path | None) -> list[Row]:
    """The table is written anew after each submission, so that it is whole however the run ends."""
    rows: list[Row] = []
    waiting = [Row(str(submission.name), "", NOT_GRADED) for submission in submissions]
    try:
        _keep_so_far(waiting, table)
        for number, submission in enumerate(submissions, 1):
            print(f"[{number}/{len(submissions)}] {submission.name}", flush=True)
            new_rows = grade(submission, seconds)
            rows, waiting = rows + new_rows, waiting[1:]
            _keep_so_far(rows + waiting, table)
            for row in new_rows:
                print(f"    {row.exercise:27} {row.status}", flush=True)
    except KeyboardInterrupt:
        _write_table(rows + waiting, table)
        kept = f"; {table} has the rows so far" if table else ""
        raise Error(f"interrupted, with {len(waiting)} of {len(submissions)} {NOT_GRADED}{kept}") from None
    _write_table(rows, table)
    return rows


def class_summary(rows: Sequence[Row]) -> Iterator[str]:
    yield from _explanations(rows)
    yield _score(rows)
    if without_marks := {row.path for row in rows} - {row.path for row in rows if row.exercise}:
        yield f"Submissions without marks: {len(without_marks)}. Their rows say why."


def own_summary(rows: Sequence[Row]) -> Iterator[str]:
    """Of several copies of a lesson, each exercise counts once: where it has come furthest."""
    best: dict[str, Row] = {}
    for row in rows:
        exercise = row.full_name or row.path
        best[exercise] = max(best.get(exercise, row), row, key=_progress)
    counted = list(best.values())
    yield from _explanations(rows)
    yield _score(counted)
    to_do = [row for row in counted if row.status not in ("passed", "not checked", "no exercises")]
    if to_do:
        yield f"Next: {to_do[0].exercise or to_do[0].status}, in {to_do[0].path}"


def _progress(row: Row) -> int:
    return {"passed": 3, "not checked": 2, "not attempted": 0, "missing": -1}.get(row.status, 1)


def _score(rows: Sequence[Row]) -> str:
    statuses = [row.status for row in rows if row.exercise]
    return f"{statuses.count('passed')} of {len(statuses)} passed."


def _explanations(rows: Sequence[Row]) -> Iterator[str]:
    if any(row.status == "missing" for row in rows):
        yield MISSING
    for lack in dict.fromkeys(row.message for row in rows if row.status == "not checked"):
        yield f"`not checked`: this machine cannot judge the answer. {lack}"


def check_table(table: Path) -> None:
    """Only an earlier table of marks may be replaced. Any other file may be a student's, or the teacher's."""
    if table.suffix.lower() in (".ipynb", ".zip") or table.is_dir() or not table.parent.is_dir():
        raise Error(f"cannot write the table to {table}; name a .csv file in a folder that exists")
    if table.is_file():
        with table.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(100)
        if header and header.rstrip() != ",".join(COLUMNS):
            raise Error(f"--csv would overwrite {table}, which is no table of dagkit's; choose another name")


def _keep_so_far(rows: Sequence[Row], table: Path | None) -> None:
    if table and (table.is_file() or not table.exists()):  # a pipe gets the table once
        with suppress(OSError):  # Excel locks a file while someone looks at it
            _write_table(rows, table)


def _write_table(rows: Sequence[Row], table: Path | None) -> None:
    if table is None:
        return
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    writer.writerows(map(_as_text, (row.path, row.exercise, row.status)) for row in rows)
    table.write_bytes(text.getvalue().encode("utf-8-sig", "replace"))  # without the mark, Excel guesses wrong


def _as_text(cell: str) -> str:
    """A spreadsheet would take a name such as =1+1 for a formula, so that gets an apostrophe."""
    return re.sub(r"^(?=\s*[-+=@])", "'", cell)
