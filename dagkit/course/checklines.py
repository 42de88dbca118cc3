"""FileCheck, the tool that LLVM's tests use to look for lines in a compiler's output."""

import io
import re
from contextlib import redirect_stderr
from dataclasses import dataclass
from typing import Any

from filecheck.finput import FInput, InputRange
from filecheck.matcher import Matcher
from filecheck.ops import CheckOp
from filecheck.options import Options
from filecheck.parser import Parser, pattern_for_opts


@dataclass(frozen=True, repr=False)
class Checked:
    passed: bool
    report: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "FileCheck passes" if self.passed else f"FileCheck fails\n{self.report}"


class _Matcher(Matcher):
    """In LLVM, a CHECK-NOT reaches to the start of the next match. The library lets it reach to the end."""

    def capture_results(self, match: re.Match[str], capture: Any, op: CheckOp) -> None:
        if self.ctx.negative_matches_start is not None and op.name != "DAG":
            for excluded in self.ctx.negative_matches_stack:
                self.check_not(excluded, InputRange(self.ctx.negative_matches_start, match.start()))
            self.ctx.negative_matches_start, self.ctx.negative_matches_stack = None, []
        super().capture_results(match, capture, op)


def filecheck(test: str, output: str) -> Checked:
    """Whether the output has what the test's CHECK lines ask for, and if not, where it fails."""
    options = Options("test.ll")
    checks = Parser(options, io.StringIO(test, newline=None), *pattern_for_opts(options))
    with redirect_stderr(io.StringIO()) as report:
        try:
            status = _Matcher(options, FInput("<stdin>", output), checks).run()
        except re.error as error:
            return Checked(False, f"What stands in {{{{...}}}} is not a regular expression: {error}")
    return Checked(status == 0, report.getvalue().strip())
