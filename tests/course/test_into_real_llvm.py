"""Lesson 13's check of the guards judges the code, wherever its comments are."""

import pytest
from judges import missing

from dagkit.course.into_real_llvm import GUARDS_STUB, guards, toolchain
from dagkit.errors import Source
from dagkit.llvm.cpp import CppRule

COMMENT = "// YOUR CODE HERE"
BOTH_GUARDS = """
  if (!N->getOperand(0).hasOneUse() && !N->getOperand(1).hasOneUse())
    return SDValue();
  if (!DAG.getTargetLoweringInfo().isOperationLegal(ISD::SMAX, VT))
    return SDValue();"""


def check(code):
    return guards.check(CppRule(Source("my_rule", GUARDS_STUB.replace(COMMENT, code))))


@pytest.mark.parametrize("code", [COMMENT, "", "/* later */"])
def test_the_stub_is_not_attempted_whatever_its_comments(code):
    assert check(code).status == "not attempted"


def test_an_answer_below_the_comment_passes():
    if not toolchain:
        missing("the toolchain (`dagkit toolchain`)")
    assert check(COMMENT + BOTH_GUARDS).passed
