"""What every exercise in C++ asks of an answer first."""

import re
from typing import Any

from dagkit.course.machinery.judging import NotAttempted, Wrong
from dagkit.llvm.cpp import CppRule


def require_cpp_rule(answer: Any, stub: str) -> None:
    """The answer must be a C++ rule, whose code is no longer that of the lesson's stub."""
    if not isinstance(answer, CppRule):
        raise Wrong("The answer here is a rule that a `%%cpp_rule` cell has made.")
    if _code(answer.source.text) == _code(stub):
        raise NotAttempted("Put your code in place of the line that says `YOUR CODE HERE`.")


def _code(cpp: str) -> str:
    """C++ without its comments and its spaces."""
    return re.sub(r"//.*|/\*[\s\S]*?\*/|\s", "", cpp)
