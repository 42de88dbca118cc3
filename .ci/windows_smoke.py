"""What a learner and a teacher do, once each, with the installed wheel. .ci/windows runs this under Wine."""

import csv
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import dagkit
from dagkit.course.machinery.upgrade import Upgrade, upgrade

README = Path(__file__).parents[1] / "README.md"
TIMES_EIGHT = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}\n"


def command(*words):
    """What it prints into a pipe. It must print nothing on stderr."""
    done = subprocess.run([sys.executable, "-m", "dagkit", *words], capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr
    return done.stdout.decode()


def the_readmes_example():
    exec(re.search(r"(?s)```python\n(.*?)```", README.read_text(encoding="utf-8"))[1], {})


def a_proof():
    def verdict(shift):
        rule = dagkit.rule("add")(lambda dag, node: node.operands[0] << shift)
        twice = TIMES_EIGHT.replace("mul i32 %x, 8", "add i32 %x, %x")
        return dagkit.compile(twice, "nvptx", rules=[rule]).check()

    assert verdict(1).proved
    assert not verdict(2).ok


def real_llvm():
    real = dagkit.llc(TIMES_EIGHT, "riscv32")
    assert real.steps and "slli" in real.asm and "\r" not in real.asm
    printed = command("llc", "--llvm", "-mtriple=riscv32", "f.ll")
    assert "slli" in printed and "\r" not in printed


def view():
    command("view", "--llvm", "f.ll", "-o", "page.html")
    assert "mul" in Path("page.html").read_text(encoding="utf-8")


def the_course_and_its_marks():
    upgrade(Path("course"))
    assert upgrade(Path("course")) == Upgrade()
    for student in ("李", "Müller"):
        Path("class", student).mkdir(parents=True)
    shutil.copy(min(Path("course/notebooks/solutions").glob("01-*")), "class/李/01.ipynb")
    assert "李" in command("grade", "class", "--csv", "marks.csv")
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        marks = {(row["path"], row["status"]) for row in csv.DictReader(file)}
    assert marks == {(r"class\李\01.ipynb", "passed"), (r"class\Müller", "no notebook")}, marks


assert sys.platform == "win32" and "site-packages" in dagkit.__file__
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("f.ll").write_text(TIMES_EIGHT)  # with Windows's line ends
    try:
        for test in (the_readmes_example, a_proof, real_llvm, view, the_course_and_its_marks):
            test()
            print(f"Windows: {test.__name__} passed", flush=True)
    finally:
        os.chdir(README.parent)
