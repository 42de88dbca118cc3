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


def minutes(cell):
    """The estimate of docs/teaching.md."""
    if cell.cell_type == "markdown":
        return len(re.sub(r"\]\(.*?\)|\|", " ", cell.source).split()) / 130
    if role(cell):
        return {"solution": 7 if re.search(r'def |"""|pattern\(', cell.source) else 2}.get(role(cell), 0)
    if re.search(r"\.hint\(\)|^\w+\.check\(\w+\)$", cell.source):
        return 0
    return 2 if re.search(r"dagkit\.(explore|matrix|wave)\(", cell.source) else 0.5


@pytest.mark.parametrize("source", sorted(ROOT.glob("lessons/[0-9]*.md")), ids=lambda path: path.stem)
def test_a_lesson_states_its_length(source):
    stated = re.search(r"\*\*Length:\*\*\s+about\s+(\d+)\s+minutes", source.read_text(encoding="utf-8"))
    assert int(stated[1]) == pytest.approx(sum(map(minutes, read_cells(source))), abs=5)


def test_the_lessons_are_numbered_without_a_gap_and_each_has_its_notebook():
    names = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
    *lessons, glossary, playground = names
    numbers = [int(name[:2]) for name in lessons if name[2] == "-"]  # leaves out a sequel, such as 09b
    assert numbers == list(range(1, len(numbers) + 1))
    assert (glossary, playground) == ("glossary", "playground")
    assert names == [source.stem for source in SOURCES]
