"""What lessons 5 and 7 offer for experiments."""

import pytest

import dagkit
from dagkit.course.a_select_between_two_worlds import EXAMPLES, matrix_with, outcome
from dagkit.course.when_analysis_gives_up import try_walk

LOCAL = """  %local = alloca i32, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %local
"""
SECOND_COPY = """  %second = alloca [32 x i8], align 8, addrspace(5)
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) %second, ptr addrspace(4) %arg, i64 32, i1 false)
  %read = load i32, ptr addrspace(5) %second
  store volatile i32 %read, ptr addrspace(1) null
"""


@pytest.mark.parametrize(
    ("name", "added", "expected"),
    [
        ("two-casts", "", "rewritten"),
        ("two-casts", LOCAL, "rewritten"),
        ("two-casts", SECOND_COPY, "rewritten"),
        ("foreign-arm", "", "left alone"),
        ("foreign-arm", LOCAL, "left alone"),
        ("foreign-arm", SECOND_COPY, "partly rewritten"),
    ],
)
def test_the_outcome_speaks_of_copies_and_of_no_other_local(name, added, expected):
    result = dagkit.optimize(EXAMPLES[name].replace("  %m = ", added + "  %m = "), "instcombine")
    assert ("%local = alloca" in result.ir) == (added == LOCAL)
    assert outcome(result) == expected


def unwritten(*arguments):
    raise NotImplementedError


def failing(*arguments):
    return 1 // 0


@pytest.mark.parametrize(("answer", "words"), [(unwritten, "Put your code"), (failing, "ZeroDivisionError")])
def test_an_experiment_with_an_unfinished_answer_says_so_and_raises_nothing(answer, words, capsys):
    assert words in try_walk(answer, range(4)).text
    assert matrix_with(answer) is None
    assert words in capsys.readouterr().out


def test_a_wrong_check_still_gets_its_column():
    row = matrix_with(lambda select, arms, copy: True).cells["loaded-private"]
    assert row["sound"] == "left alone"
    assert list(row.values()).count("✗ invalid select") == 2  # under pr98987, and under the new check
