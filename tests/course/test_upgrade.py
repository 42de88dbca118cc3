"""`dagkit lab` on the folder of an earlier release: the corrections arrive, and no work is lost."""

import json
import shutil
import tarfile

import nbformat
import pytest
from judges import ROOT
from nbformat.v4 import new_code_cell, new_output

from dagkit.course.machinery import editions
from dagkit.course.machinery.lab import describe
from dagkit.course.machinery.upgrade import RECORD, Upgrade, upgrade

FIRST, FOURTH = "notebooks/01-from-ir-to-assembly.ipynb", "notebooks/04-stores-of-nothing.ipynb"
NEW_FOURTH = "notebooks/04-stores-of-nothing.new.ipynb"
SOLUTION = "notebooks/solutions/01-from-ir-to-assembly.ipynb"
RV32, FIGURE = "notebooks/rv32.py", "figures/pipeline.png"


@pytest.fixture(params=["55b07e8", "4705316"])
def released(request, tmp_path):
    """A course folder of a release, as tools/released.py keeps it."""
    with tarfile.open(ROOT / f"tests/data/course-folders/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path / "mine", filter="data")
    return tmp_path / "mine"


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A few of the course's files, which a test may correct as a later release would."""
    for name in (FIRST, FOURTH, SOLUTION, RV32, FIGURE):
        (tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "course" / name)
    monkeypatch.setattr(editions, "COURSE", tmp_path / "course")
    return tmp_path / "course"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def sources(path):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.source]


def run(path):
    """Leave what Shift-Enter through a lesson does, on Windows."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [new_output("stream", text="ran")], 1
    notebook.cells.append(new_code_cell(""))
    notebook.metadata.language_info = {"name": "python", "version": "3.13.1"}
    path.write_text(nbformat.writes(notebook), encoding="utf-8", newline="\r\n")


def edit(path, text="my work", as_author=False):
    if path.suffix != ".ipynb":
        path.write_bytes(path.read_bytes() + f"# {text}\n".encode())
        return
    notebook = nbformat.read(path, as_version=4)
    notebook.cells[1].source += f"\n# {text}"
    if as_author:
        notebook.metadata.dagkit.digest = editions.digest([cell.source for cell in notebook.cells])
    nbformat.write(notebook, path)


def correct(course, text="a correction"):
    for name in contents(course):
        edit(course / name, text, as_author=True)


def test_a_release_that_was_only_run_becomes_todays_course(released, tmp_path):
    for notebook in released.rglob("*.ipynb"):
        run(notebook)
    assert upgrade(released).kept == []
    assert set(contents(released)) == {*editions.course_files(), RECORD}  # so no lesson has been renamed
    for name, original in editions.course_files().items():
        if name.endswith(".ipynb") and "solutions" not in name:
            assert sources(released / name) == sources(original)
        else:
            assert (released / name).read_bytes() == original.read_bytes()


def test_every_kind_of_file_of_a_release_is_renewed(released, course):
    if (released / RV32).exists():  # as git checks it out on Windows
        (released / RV32).write_bytes((released / RV32).read_bytes().replace(b"\n", b"\r\n"))
    correct(course)
    assert upgrade(released).kept == []
    assert all(b"a correction" in (released / name).read_bytes() for name in contents(course))


def test_changed_files_of_a_release_stay_and_get_their_new_editions(released, course):
    correct(course)
    changed = [name for name in (FOURTH, SOLUTION, RV32, FIGURE) if (released / name).exists()]
    for name in changed:
        edit(released / name)
    before = contents(released)
    done = upgrade(released)
    printed = "\n".join(describe(done, released))
    for name in changed:
        assert (released / name).read_bytes() == before[name]
        new_edition = done.new_editions[released / name]
        assert b"a correction" in new_edition.read_bytes()
        assert f"{name}\n      its new edition is {new_edition.relative_to(released)}" in printed
    after = contents(released)
    assert upgrade(released) == Upgrade(kept=done.kept, new_editions=done.new_editions)
    assert contents(released) == after


def test_a_later_release_knows_todays_files_without_being_told(course, tmp_path):
    correct(course, "unknown to released.json")
    upgrade(mine := tmp_path / "mine")
    run(mine / FIRST)
    correct(course)
    assert upgrade(mine) == Upgrade(renewed=[mine / name for name in editions.course_files()])


def test_work_in_todays_edition_gets_no_second_copy_and_outputs_stay(course, tmp_path):
    upgrade(mine := tmp_path / "mine")
    run(mine / FIRST)
    run(mine / SOLUTION)
    edit(mine / FOURTH)
    edit(mine / RV32)
    before = contents(mine)
    assert upgrade(mine) == Upgrade(kept=[mine / FOURTH, mine / RV32])
    assert contents(mine) == before


def test_work_in_a_new_edition_outlasts_the_next_upgrade(released, course):
    edit(released / FOURTH)
    correct(course)
    upgrade(released)
    correct(course, "a second one")
    assert upgrade(released).new_editions == {released / FOURTH: released / NEW_FOURTH}
    assert b"a second one" in (released / NEW_FOURTH).read_bytes()
    edit(released / NEW_FOURTH)
    work = (released / NEW_FOURTH).read_bytes()
    correct(course, "a third")
    assert b"a third" in upgrade(released).new_editions[released / FOURTH].read_bytes()
    assert (released / NEW_FOURTH).read_bytes() == work


def test_a_deleted_lesson_comes_back_and_a_deleted_new_edition_does_not(released, course):
    edit(released / FOURTH)
    correct(course)
    upgrade(released)
    (released / NEW_FOURTH).unlink()
    (released / FIRST).unlink()
    assert upgrade(released) == Upgrade(added=[released / FIRST], kept=[released / FOURTH])


def test_old_work_copied_into_a_fresh_folder_gets_its_new_edition(released, course, tmp_path):
    correct(course)
    upgrade(fresh := tmp_path / "fresh")
    edit(released / FOURTH)
    shutil.copy(released / FOURTH, fresh / FOURTH)
    assert upgrade(fresh).new_editions == {fresh / FOURTH: fresh / NEW_FOURTH}


def test_a_solution_is_renewed_for_a_corrected_output_alone(course, tmp_path):
    upgrade(mine := tmp_path / "mine")
    run(course / SOLUTION)
    assert upgrade(mine) == Upgrade(renewed=[mine / SOLUTION])


@pytest.mark.parametrize("record", ["", "[1]", json.dumps({FIRST: 3})])
def test_what_dagkit_cannot_make_out_is_left_alone(course, tmp_path, record):
    upgrade(mine := tmp_path / "mine")
    (mine / RECORD).write_text(record)
    (mine / FIRST).write_text('<<<<<<< HEAD\n{"cells": [')
    (mine / FOURTH).unlink()
    (mine / FOURTH).symlink_to(tmp_path / "on a stick")
    assert upgrade(mine).kept == [mine / FIRST, mine / FOURTH]
    assert (mine / FIRST).read_text().startswith("<<<") and (mine / FOURTH).is_symlink()
