"""Splitting a formula on its conditions."""

import pytest
import z3

import dagkit
from dagkit.prove.cases import is_impossible_in_each_case
from dagkit.prove.proof import WORK
from dagkit.prove.steps import prove_steps

x, y = z3.BitVecs("x y", 64)
SMALLER, LARGER = z3.If(x < y, x, y), z3.If(x > y, x, y)


def test_the_sum_less_the_smaller_is_the_larger():
    assert is_impossible_in_each_case(x + y - SMALLER != LARGER, WORK // 8)


@pytest.mark.parametrize(
    "wrong",
    [
        z3.If(z3.UGT(x, y), x, y),
        z3.If(x == y, 0, LARGER),
        z3.If(LARGER == 12345, 0, LARGER),
        SMALLER,
    ],
    ids=["unsigned", "if equal", "for one nested value", "the smaller"],
)
def test_one_bad_case_is_enough(wrong):
    assert not is_impossible_in_each_case(x + y - SMALLER != wrong, WORK // 8)


@pytest.mark.parametrize("type, work", [("i32", WORK // 4), ("i64", WORK)])
def test_lesson_13s_rule_is_proved_with_work_to_spare(type, work):
    @dagkit.rule("sub")
    def larger(dag, node):
        a, b = node.operands[0].operands
        return a.apply("smax", b)

    source = f"""define {type} @f({type} %x, {type} %y, ptr %p) {{
        %sum = add {type} %x, %y  store volatile {type} %sum, ptr %p
        %min = call {type} @llvm.smin.{type}({type} %x, {type} %y)
        %r = sub {type} %sum, %min  ret {type} %r }}"""
    result = dagkit.compile(source, "nvptx", rules=[larger])
    steps = [index for index, step in enumerate(result.steps) if step.rule == "larger"]
    assert [proof.status for _, proof in prove_steps(result, steps, work)] == ["proved"]
