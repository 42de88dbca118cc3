"""`dagkit grade`, on a learner's own course and on what a class hands in."""

import csv
import shutil

import nbformat
import pytest
from judges import ROOT
from nbformat.v4 import new_code_cell, new_notebook

from dagkit.cli import main

LESSON = "05-when-analysis-gives-up.ipynb"
IMPORT = "from dagkit.course.when_analysis_gives_up import smallest_depth, descending_winner"
RIGHT, LATER = "smallest_depth.check(3)", "descending_winner.check('none')"


def hand_in(path, *cells):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=[new_code_cell(cell) for cell in (IMPORT, *cells)]), path)


def graded(*words):
    """For each notebook, the status of each exercise that it has."""
    assert main(["grade", *map(str, words), "--csv", "marks.csv"]) == 0
    marks = {}
    with open("marks.csv", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["status"] != "missing":
                marks.setdefault(row["path"], {})[row["exercise"]] = row["status"]
    return marks


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_learner_sees_what_is_next(tmp_path, capsys):
    folder = tmp_path / "dagkit-course/notebooks"
    (folder / "solutions").mkdir(parents=True)
    shutil.copy(ROOT / "notebooks/solutions" / LESSON, folder / "04-solved.ipynb")
    shutil.copy(ROOT / "notebooks/solutions" / LESSON, folder / "solutions")
    shutil.copy(ROOT / "notebooks" / LESSON, folder)
    solved, untouched = graded().values()
    assert list(solved) == list(untouched) and list(solved)[:2] == ["smallest_depth", "the_walk"]
    assert (set(solved.values()), set(untouched.values())) == ({"passed"}, {"not attempted"})
    assert f"Next: smallest_depth, in dagkit-course/notebooks/{LESSON}" in capsys.readouterr().out


def test_a_bad_notebook_costs_only_its_own_rows(tmp_path):
    folder = tmp_path / "class"
    hand_in(folder / "a/exits.ipynb", RIGHT, "import os; os._exit(1)", LATER)
    hand_in(
        folder / "a/raises.ipynb", "smallest_depth.check(undefined)", "descending_winner.check('r346432')"
    )
    hand_in(folder / "a/.ipynb_checkpoints/raises-checkpoint.ipynb", RIGHT)
    hand_in(
        folder / "b/writes.ipynb", "import mine; open('mine.py', 'w').close()", "smallest_depth.check(mine.n)"
    )
    (folder / "b/mine.py").write_text("n = 3")
    (folder / "b/broken.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert graded("class") == {
        "class/a/exits.ipynb": {"smallest_depth": "passed", "descending_winner": "kernel died"},
        "class/a/raises.ipynb": {"smallest_depth": "error", "descending_winner": "wrong"},
        "class/b/broken.ipynb": {"": "not a valid notebook"},
        "class/b/writes.ipynb": {"smallest_depth": "passed"},
    }
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_a_notebook_that_hangs_is_stopped_and_its_saved_outputs_count_for_nothing(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/solutions" / LESSON, as_version=4)
    notebook.cells.insert(0, new_code_cell("while True: print('again')"))
    nbformat.write(notebook, tmp_path / "hangs.ipynb")
    assert set(graded("hangs.ipynb", "--timeout", 3)["hangs.ipynb"].values()) == {"timed out"}


def test_many_short_cells_do_not_outlast_the_time_limit(tmp_path):
    hand_in(tmp_path / "slow.ipynb", *["import time; time.sleep(0.2)"] * 30, RIGHT)
    assert graded("slow.ipynb", "--timeout", 2) == {"slow.ipynb": {"smallest_depth": "timed out"}}


def test_a_file_that_cannot_be_read_does_not_end_the_grading(tmp_path, monkeypatch):
    def refuse(source, destination):
        raise PermissionError(source)

    hand_in(tmp_path / "mine.ipynb", RIGHT)
    (tmp_path / "locked.xlsx").touch()
    monkeypatch.setattr(shutil, "copyfile", refuse)  # a file's mode would not stop root
    assert graded("mine.ipynb") == {"mine.ipynb": {"smallest_depth": "passed"}}


def test_the_time_limit_may_be_endless(tmp_path):
    hand_in(tmp_path / "mine.ipynb", RIGHT)
    assert graded("mine.ipynb", "--timeout", "inf") == {"mine.ipynb": {"smallest_depth": "passed"}}


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    (tmp_path / '=SUM(1,"é").ipynb').write_text("")
    assert list(graded(".")) == ['\'=SUM(1,"é").ipynb']


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "no course here"),
        ("nowhere", "no notebook at nowhere"),
        ("mine.ipynb --csv mine.ipynb", "cannot write the table"),
        ("mine.ipynb --timeout 0", "above 0"),
    ],
)
def test_mistakes_get_a_message(tmp_path, capsys, line, cause):
    hand_in(tmp_path / "mine.ipynb", RIGHT)
    assert main(["grade", *line.split()]) == 1
    assert cause in capsys.readouterr().err
