"""Without real LLVM, a cell that needs it is skipped, and the rest of the notebook runs."""

from dagkit.course.machinery.kernel import run_cells

IR = "define i32 @f(i32 %x) { ret i32 %x }"
START = f"""
import sys
sys.modules["llvmlite"] = None
import dagkit
from dagkit.course import exercise, question
source = {IR!r}
needs_llvm = exercise()(lambda answer: dagkit.llc(answer).asm)
calls_theirs = exercise()(lambda answer: answer())
downstream = question(lambda: 1, "Right.")
independent = question(lambda: 1, "Right.")
real = "from an earlier cell"
"""


def test_only_what_depends_on_real_llvm_is_skipped(tmp_path):
    cells = [
        START,
        "\nbefore = 1\nreal = dagkit.llc(source)\ndef later(): return [source for source in real.steps]",
        "count = len(real.steps)",
        "later()",
        "downstream.check(count)",
        "needs_llvm.check(source)",
        "calls_theirs.check(lambda: dagkit.llc(source))",
        "independent.check(before)",
        "misspelt",
    ]
    run = run_cells(cells, tmp_path, 120)
    assert run.errors == ["NameError: name 'misspelt' is not defined"]
    assert {name: status for name, (status, _) in run.verdicts.items()} == {
        "downstream": "not checked",
        "needs_llvm": "not checked",
        "calls_theirs": "not checked",
        "independent": "passed",
    }
    assert "llvmlite" in run.verdicts["downstream"][1]
