"""`dagkit grade`, on a learner's own course and on what a class hands in."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import nbformat
import pytest
from judges import ROOT
from nbformat.v4 import new_code_cell, new_notebook

from dagkit.cli import main
from dagkit.course.machinery import submissions
from dagkit.course.machinery.upgrade import upgrade

LESSON = "05-when-analysis-gives-up.ipynb"
IMPORT = "from dagkit.course.when_analysis_gives_up import smallest_depth, descending_winner"
RIGHT, LATER = "smallest_depth.check(3)", "descending_winner.check('none')"


def hand_in(path, *cells):
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=[new_code_cell(cell) for cell in (IMPORT, *cells)]), path)


def graded(*words):
    """For each notebook, the status of each exercise that it has."""
    assert main(["grade", *map(str, words), "--csv", "marks.csv"]) == 0
    return table()


def table():
    marks = {}
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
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
    assert capsys.readouterr().out.endswith(
        f"\n{len(solved)} of {len(solved)} passed.\n"
    )  # one lesson, twice


def test_a_missing_exercise_is_explained_and_comes_next(tmp_path, capsys):
    hand_in(tmp_path / LESSON, RIGHT, "# the_walk.check(mine)")
    graded()
    printed = capsys.readouterr().out
    assert printed.count("`missing`: the lesson has this exercise") == 1
    assert printed.endswith(f"Next: the_walk, in {LESSON}\n")


def zipped(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)


def test_a_class_as_moodle_exports_it(tmp_path, capsys):
    def of(student):
        return f"class/{student}_7_assignsubmission_file_"

    def text(*cells):
        return nbformat.writes(new_notebook(cells=[new_code_cell(cell) for cell in (IMPORT, *cells)]))

    wrong = "smallest_depth.check(4)"
    hand_in(tmp_path / of("Müller") / "05.IPYNB", f"print({RIGHT})")
    (tmp_path / of("Müller") / "._05.IPYNB").write_bytes(b"\0\5\26\7")
    hand_in(tmp_path / of("李") / "05.ipynb.json", f"{wrong}\nsmallest_depth.hint()")
    in_zip = {"work/05.ipynb": text("import mine", "smallest_depth.check(mine.n)"), "work/mine.py": "n = 3"}
    zipped(tmp_path / of("Zip") / "work.zip", in_zip | {"__MACOSX/work/._05.ipynb": "", "work/a/b.png": ""})
    hand_in(tmp_path / of("Own") / "solutions" / LESSON, wrong, f"%%capture\n{RIGHT}")
    odd = json.loads(text("display('x', metadata={'dagkit': 3})", "smallest_depth.check(...)"))
    odd["cells"][0]["outputs"] = [{"output_type": "display_data", "metadata": []}]
    (tmp_path / f"{of('Odd')}05.ipynb").write_text(json.dumps(odd))
    upgrade(tmp_path / of("Whole"))
    for lesson in (tmp_path / of("Whole")).glob("notebooks/[0-9]*"):
        lesson.unlink()
    hand_in(tmp_path / of("Whole") / "notebooks" / LESSON, RIGHT, wrong)
    shutil.copytree(tmp_path / of("Whole") / "notebooks/solutions", tmp_path / of("Copier") / "solutions")
    for student, file in (("Pdf", "05.pdf"), ("Torn", "05.zip"), ("Html", "05.ipynb")):
        (tmp_path / of(student)).mkdir()
        (tmp_path / of(student) / file).write_text("<html>")
    (tmp_path / of("Empty")).mkdir()
    (tmp_path / f"{of('Flat')}05.docx").touch()

    assert graded("class") == {
        f"{of('Müller')}/05.IPYNB": {"smallest_depth": "passed"},
        f"{of('李')}/05.ipynb.json": {"smallest_depth": "wrong"},
        f"{of('Zip')}/work.zip/work/05.ipynb": {"smallest_depth": "passed"},
        f"{of('Own')}/solutions/{LESSON}": {"smallest_depth": "passed"},
        f"{of('Odd')}05.ipynb": {"smallest_depth": "not attempted"},
        f"{of('Whole')}/notebooks/{LESSON}": {"smallest_depth": "wrong"},
        f"{of('Copier')}": {"": "no notebook"},
        f"{of('Pdf')}": {"": "no notebook"},
        f"{of('Empty')}": {"": "no notebook"},
        f"{of('Torn')}/05.zip": {"": "not a valid zip"},
        f"{of('Html')}/05.ipynb": {"": "not a valid notebook"},
        f"{of('Flat')}05.docx": {"": "not a notebook"},
    }
    assert "Submissions without marks: 6." in capsys.readouterr().out
    assert (tmp_path / "marks.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,exercise,status\r\n")
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        missing = [row for row in csv.DictReader(file) if row["status"] == "missing"]
    assert sum(row["exercise"] == "the_walk" for row in missing) == 6  # no one has checked it
    assert not any(row["exercise"] == "smallest_depth" for row in missing)


def test_the_zip_of_a_class_is_searched_within_its_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_BYTES", 10_000)
    zipped(tmp_path / "large.zip", {"05.ipynb": " " * 20_000})
    zipped(tmp_path / "inner.zip", {"work\\05.ipynb": "", "../../up.ipynb": "", "more.zip": ""})
    handed_in = {f"week/{name}": (tmp_path / name).read_bytes() for name in ("large.zip", "inner.zip")}
    zipped(tmp_path / "class.zip", handed_in | {"week/ann.pdf": ""})
    assert graded("class.zip") == {
        "class.zip/week/ann.pdf": {"": "not a notebook"},
        "class.zip/week/inner.zip/more.zip": {"": "zip nested too deep"},
        "class.zip/week/inner.zip/up.ipynb": {"": "not a valid notebook"},
        "class.zip/week/inner.zip/work/05.ipynb": {"": "not a valid notebook"},
        "class.zip/week/large.zip": {"": "too large"},
    }


def test_what_this_machine_cannot_judge_has_a_status_of_its_own(tmp_path, capsys):
    no_toolchain = "import platform; platform.machine = lambda: 'arm64'"
    imports = "from dagkit.course.into_real_llvm import guards, the_pattern, the_test"
    rule = "%%cpp_rule mine\nSDValue combine(SDNode *N, SelectionDAG &DAG) { return {}; }"
    checks = "guards.check(mine)", "the_pattern.check('def : Pat<>')", "the_test.check(...)"
    hand_in(tmp_path / "13.ipynb", no_toolchain, imports, rule, *checks)
    expected = {"guards": "not checked", "the_pattern": "not checked", "the_test": "not attempted"}
    assert graded("13.ipynb") == {"13.ipynb": expected}
    assert capsys.readouterr().out.count("C++ rules need Linux on x86-64") == 1


def test_ctrl_c_keeps_the_rows_so_far(tmp_path):
    hand_in(tmp_path / "class/李.ipynb", RIGHT)
    hand_in(tmp_path / "class/王.ipynb", f"open({str(tmp_path / 'begun')!r}, 'w')", "while True: pass")
    grading = subprocess.Popen(
        [sys.executable, "-m", "dagkit", "grade", "class", "--csv", "marks.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},  # as a pipe is on Windows
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    while not (tmp_path / "begun").exists() and grading.poll() is None:
        time.sleep(0.1)
    grading.send_signal(signal.SIGINT)
    printed, complaint = grading.communicate()
    assert "李" in printed.decode()
    assert complaint == b"dagkit: error: interrupted, with 1 of 2 not graded; marks.csv has the rows so far\n"
    assert table() == {"class/李.ipynb": {"smallest_depth": "passed"}, "class/王.ipynb": {"": "not graded"}}


@pytest.mark.parametrize("name", ["class/a.IPYNB", "class/a.ipynb.json", "class/mine.py", "roster.csv"])
def test_the_table_replaces_only_an_earlier_table(tmp_path, capsys, name):
    hand_in(tmp_path / name, RIGHT)
    before = (tmp_path / name).read_bytes()
    assert main(["grade", ".", "--csv", name]) == 1
    assert name in capsys.readouterr().err and (tmp_path / name).read_bytes() == before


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
    assert set(graded("hangs.ipynb", "--timeout", 2)["hangs.ipynb"].values()) == {"timed out"}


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
    assert list(graded(".")) == list(graded(".")) == ['\'=SUM(1,"é").ipynb']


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
