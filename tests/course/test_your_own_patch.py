"""Lesson 10's table beside LLVM never shows short code without saying whether it is right."""

import pytest

import dagkit
from dagkit.course.your_own_patch import beside_llvm

REMAINDER = "define i32 @f(i32 %x) { %r = srem i32 %x, 8  ret i32 %r }"


@dagkit.rule("srem")
def mask_only(dag, node):
    return node.operands[0] & 7


@dagkit.rule("srem")
def subtract_the_rounded(dag, node):
    x = node.operands[0]
    return x - ((x + (x.apply("sra", 31) & 7)) & -8)


@dagkit.rule("mul")
def idle(dag, node):
    return None


def test_a_miscompile_is_marked_as_one():
    text = beside_llvm(REMAINDER, rules=[mask_only, idle]).text
    assert "mask_only fired, idle did not fire  ✗ wrong code" in text and "%x = -1" in text


def test_a_right_rule_is_marked_as_proved():
    assert "subtract_the_rounded fired  ✓ proved" in beside_llvm(REMAINDER, rules=subtract_the_rounded).text


def test_a_rule_that_never_returns_is_stopped(monkeypatch):
    @dagkit.rule("srem")
    def endless(dag, node):
        while True:
            pass

    monkeypatch.setattr("dagkit.course.machinery.judging.MAX_LINES", 1000)
    with pytest.raises(dagkit.Error, match="never returns"):
        beside_llvm(REMAINDER, rules=[endless])
