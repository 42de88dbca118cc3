"""Each lesson, run from its source: every answer gets the verdict it should, and every control works."""

import re

import nbformat
import pytest
from examples import notebook
from lessons import ROOT, SOURCES, digest, editions, read_cells, role
from widget_driver import drive

from dagkit.course import Feedback

EXPECTED = {"stub": "not attempted", "wrong": "wrong", "solution": "passed"}
each_source = pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)


@pytest.fixture
def run(tmp_path, monkeypatch):
    with notebook(tmp_path, monkeypatch) as run_cell:
        yield lambda cell: run_cell(cell.source)


@each_source
def test_the_notebooks_are_what_the_source_gives(source):
    for path, edition in editions(source).items():
        saved = nbformat.read(path, as_version=4)
        assert digest(saved) == digest(edition), "run `make notebooks`"
        assert all(cell.execution_count for cell in saved.cells if cell.cell_type == "code")
        assert not any("nbval" in f"{cell.source}{cell.metadata}".lower() for cell in saved.cells)
        for cell in saved.cells:
            if cell.cell_type == "markdown":
                for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", cell.source):
                    assert (path.parent / link).exists()


@each_source
def test_answers_are_judged_and_every_control_works(source, run):
    answers, exercises = [], 0
    for cell in read_cells(source):
        if cell.cell_type != "code":
            continue
        if role(cell):
            answers.append(cell)
        elif answers:
            judge(answers, cell, run)
            answers, exercises = [], exercises + 1
        elif hasattr(shown := run(cell), "controls"):
            drive(shown)
    assert exercises >= 3 or not source.stem[0].isdigit()


def judge(answers, check, run):
    """The cell after an exercise's answers is its check. The solution goes last, for later cells to use."""
    roles = [role(cell) for cell in answers]
    assert roles.count("stub") == roles.count("solution") == 1
    assert roles.count("wrong") >= (2 if re.search(r'def |"""', answers[roles.index("stub")].source) else 1)
    for answer in sorted(answers, key=lambda cell: list(EXPECTED).index(role(cell))):
        run(answer)
        feedback = run(check)
        assert isinstance(feedback, Feedback)
        assert feedback.status == EXPECTED[role(answer)], f"{answer.source}\n{feedback}"


def test_there_are_ten_lessons_and_a_playground():
    names = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
    assert [name[:2] for name in names[:10]] == [f"{number:02}" for number in range(1, 11)]
    assert names[10:] == ["glossary", "playground"]
    assert names == [source.stem for source in SOURCES]
