"""Compiles IR with real LLVM 22 in a child process, and collects the DAGs that it prints."""

import re
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dagkit.dag.target import Target
from dagkit.errors import Unsupported
from dagkit.ir.parser import find_triple
from dagkit.llvm.dump import read_dump
from dagkit.steps import Step
from dagkit.targets import DEFAULT, Wanted, find_target

CHILD = Path(__file__).with_name("child.py")
COMPLAINT = re.compile(r"^.*(?:LLVM ERROR|error: |Assertion |UNREACHABLE|^\w*Error: ).*", re.MULTILINE)
UNKNOWN_FLAG = re.compile(r"^'.*' is not a recognized \w+ for this target", re.MULTILINE)
NO_DUMPS = (
    "LLVM printed no DAG. Either the IR defines no function, or this llvmlite was built without "
    "assertions, as conda-forge's is: `pip install --force-reinstall llvmlite==0.50.*` gets one that prints."
)


class Flags(NamedTuple):
    """What llc's -mtriple, -mcpu, -mattr and -O say, under the names of `compile`'s keywords."""

    target: Wanted | None = None
    cpu: str = ""
    features: str = ""
    opt_level: int = 2

    @staticmethod
    def of(target: Target) -> "Flags":
        return Flags(target.triple, target.cpu, target.features, target.options["opt_level"])

    @staticmethod
    def among(keywords: Mapping[str, Any]) -> "Flags":
        return Flags(**{name: keywords[name] for name in Flags._fields if name in keywords})

    def completed(self, ir: str) -> "Flags":
        """With a triple for the target, by default the file's, and with what dagkit assumes for it."""
        wanted = self.target or find_triple(ir) or DEFAULT
        with suppress(Unsupported):  # real LLVM has more targets
            ours, wanted = find_target(wanted)
            if self.cpu in ("", ours.cpu):
                return Flags(wanted, ours.cpu, self.features or ours.default_features, self.opt_level)
        return self._replace(target=wanted)


@dataclass
class LlvmRun:
    """What LLVM printed. If something went wrong, `message` says what, and the dump ends early."""

    dump: str
    asm: str = ""
    message: str = ""

    @cached_property
    def steps(self) -> list[Step]:
        return read_dump(self.dump)


def run_llvm(ir: str, flags: Flags, timeout: float = 30) -> LlvmRun:
    command = [sys.executable, "-P", "-X", "utf8", str(CHILD), *map(str, flags.completed(ir))]
    try:
        done = subprocess.run(command, input=ir.encode(), capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return LlvmRun("", message=f"LLVM did not finish in {timeout:g} seconds, and was stopped.")
    output, dump = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    if unknown := UNKNOWN_FLAG.search(dump):  # LLVM would go on without the flag
        return LlvmRun("", message=f"LLVM refused the input: {unknown[0]}")
    if done.returncode == 0:
        return LlvmRun(dump, output, "" if "selection DAG" in dump else NO_DUMPS)
    if output.strip() and not dump:
        return LlvmRun("", message=f"LLVM refused the input: {output.strip()}")
    complaint = COMPLAINT.search(dump)
    cause = complaint[0] if complaint else f"its process ended with status {done.returncode}"
    return LlvmRun(dump[: complaint.start()] if complaint else dump, message=f"LLVM stopped: {cause}")
