"""FileCheck, the tool that LLVM's tests use to look for lines in a compiler's output."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dagkit.errors import Error

SECONDS = 20


@dataclass(frozen=True, repr=False)
class Checked:
    passed: bool
    report: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "FileCheck passes" if self.passed else f"FileCheck fails\n{self.report}"


def filecheck(test: str, output: str) -> Checked:
    """Whether the output has what the test's CHECK lines ask for, and if not, where it fails."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.ll").write_text(test, encoding="utf-8")
        command = [sys.executable, "-m", "filecheck", "test.ll"]
        try:
            done = subprocess.run(
                command, cwd=folder, input=output, capture_output=True, encoding="utf-8", timeout=SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Error(f"FileCheck took over {SECONDS} seconds: is a pattern too general?") from None
    return Checked(done.returncode == 0, done.stderr.strip())
