"""The two promises: programs written for a release keep working, and so does what learners have stored.

tools/pin.py makes most of the data. Never change it to make a test pass, unless it holds a wrong result.
"""

import json
import pkgutil

import nbformat
import pytest
from examples import notebook, run_console
from pin import CELL_BREAK, RELEASES, parameters

from dagkit.course import Feedback
from dagkit.course.machinery.lab import copy_course


def each(pattern):
    paths = sorted(RELEASES.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASES)))


def cells(path):
    return path.read_text(encoding="utf-8").split(CELL_BREAK)


@each("*/*.cells")
def test_examples_run_and_solved_lessons_pass(path, tmp_path, monkeypatch):
    with notebook(tmp_path, monkeypatch) as run_cell:
        shown = [run_cell(cell) for cell in cells(path)]
    feedback = [each for each in shown if isinstance(each, Feedback)]
    assert [str(each) for each in feedback if not each.passed] == []
    assert feedback or not path.name.startswith(("lesson-0", "lesson-1"))


@each("*/*.console")
def test_command_lines_print_what_they_did(path, tmp_path):
    run_console(path.read_text(encoding="utf-8"), tmp_path)


@each("*/names.json")
def test_public_functions_take_the_arguments_that_they_did(path):
    for name, released in json.loads(path.read_text(encoding="utf-8")).items():
        value = pkgutil.resolve_name(name)
        if released:
            today = parameters(value)
            assert [each for each in today if each in released] == released, name
            assert all(each.endswith("=") or each[0] == "*" for each in today if each not in released), name


@each("*")
def test_a_course_folder_keeps_its_work_and_gains_no_second_copy_of_a_lesson(path, tmp_path):
    theirs = {}
    for lesson in path.glob("lesson-*.cells"):
        place = tmp_path / "notebooks" / f"{lesson.stem.removeprefix('lesson-')}.ipynb"
        place.parent.mkdir(exist_ok=True)
        solved = [nbformat.v4.new_code_cell(cell) for cell in cells(lesson)]
        nbformat.write(nbformat.v4.new_notebook(cells=solved), place)
        theirs[place] = place.read_bytes()
    _, kept = copy_course(tmp_path)
    assert kept == len(theirs)
    assert {place: place.read_bytes() for place in theirs} == theirs
