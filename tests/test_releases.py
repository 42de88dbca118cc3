"""Programs written for a release keep working.

tools/pin.py makes most of the data. Never change it to make a test pass, unless it holds a wrong result.
"""

import json
import pkgutil
import shutil

import pytest
from examples import notebook, run_console
from judges import missing
from pin import CELL_BREAK, RELEASES, parameters
from shared_cells import cells_to_run

from dagkit.course import Feedback
from dagkit.llvm.toolchain import NoToolchain, find_toolchain

NEED_THE_TOOLCHAIN = ("lesson-13-into-real-llvm.cells", "cpp-rules.cells")


def pinned(pattern):
    """The files with this name in every release, but only the first of those that are the same."""
    first_with_text = {}
    for path in sorted(RELEASES.glob(f"*/{pattern}")):
        first_with_text.setdefault(path.read_bytes(), path)
    paths = first_with_text.values()
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(RELEASES)))


def cells(path):
    return path.read_text(encoding="utf-8").rstrip("\n").split(CELL_BREAK)


def copy_own_target(path, folder):
    """A learner's folder keeps the rv32.py of the release that made it."""
    for program in path.parent.glob("*.py"):
        shutil.copy(program, folder)


@pinned("*.cells")
def test_examples_run_and_solved_lessons_pass(path, tmp_path, monkeypatch):
    if path.name in NEED_THE_TOOLCHAIN:
        try:
            find_toolchain()
        except NoToolchain:
            missing("the toolchain of `dagkit toolchain`")
    run_by_others = [cells(other) for other in RELEASES.glob(f"*/{path.name}") if other < path]
    copy_own_target(path, tmp_path)
    with notebook(tmp_path, monkeypatch) as run_cell:
        shown = [run_cell(cell) for cell in cells_to_run(cells(path), run_by_others)]
    feedback = [value for value in shown if isinstance(value, Feedback)]
    assert [str(verdict) for verdict in feedback if not verdict.passed] == []
    assert feedback or run_by_others or not path.name.startswith(("lesson-0", "lesson-1"))


def test_a_shared_cell_runs_again_only_if_a_changed_cell_needs_it_or_feeds_it():
    other = ["import a", "x = 1", "y = 2", "answer = x", "a.check(answer)", "a.show(y)"]
    changed = ["import a, b", "x = 1", "y = 2", "answer = -x", "a.check(answer)", "a.show(y)"]
    assert cells_to_run(changed, [other]) == ["import a, b", "x = 1", "answer = -x", "a.check(answer)"]
    assert cells_to_run(changed, [other, changed]) == []
    assert cells_to_run(changed, []) == changed


@pinned("*.console")
def test_command_lines_print_what_they_did(path, tmp_path):
    copy_own_target(path, tmp_path)
    run_console(path.read_text(encoding="utf-8"), tmp_path)


@pinned("names.json")
def test_public_functions_take_the_arguments_that_they_did(path):
    for name, released in json.loads(path.read_text(encoding="utf-8")).items():
        value = pkgutil.resolve_name(name)
        if released:
            today = parameters(value)
            added = [parameter for parameter in today if parameter not in released]
            assert [parameter for parameter in today if parameter in released] == released, name
            assert all(parameter.endswith("=") or parameter[0] == "*" for parameter in added), name
