"""Compiles IR with real LLVM 22 in a child process, and collects the DAGs that it prints."""

import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dagkit.errors import Unsupported
from dagkit.llvm.dump import read_dump
from dagkit.steps import Step
from dagkit.targets import DEFAULT, find_target

CHILD = Path(__file__).with_name("child.py")
TRIPLE = re.compile(r'^\s*target\s+triple\s*=\s*"([^"]+)"', re.MULTILINE)
COMPLAINT = re.compile(r"^.*(?:LLVM ERROR|error: |Assertion |UNREACHABLE|^\w*Error: ).*", re.MULTILINE)
NO_DUMPS = (
    "LLVM printed no DAG. Either the IR defines no function, or this llvmlite was built without "
    "assertions, as conda-forge's is: `pip install --force-reinstall llvmlite==0.50.*` gets one that prints."
)


@dataclass
class LlvmRun:
    """What LLVM printed. If something went wrong, `message` says what, and the dump ends early."""

    dump: str
    asm: str = ""
    message: str = ""

    @cached_property
    def steps(self) -> list[Step]:
        return read_dump(self.dump)


def run_llvm(ir: str, triple: str = "", cpu: str = "", opt_level: int = 2, timeout: float = 30) -> LlvmRun:
    """Compile for this triple, else for the file's, else for x86-64."""
    triple = triple or next(iter(TRIPLE.findall(ir)), "") or find_target(DEFAULT)[1]
    default_cpu = features = ""
    with suppress(Unsupported):  # real LLVM has more targets
        target, triple = find_target(triple)
        default_cpu, features = target.cpu, target.default_features
    features = features if cpu in ("", default_cpu) else ""
    arguments = [triple, cpu or default_cpu, features, str(opt_level)]
    command = [sys.executable, "-P", "-X", "utf8", str(CHILD), *arguments]
    try:
        done = subprocess.run(command, input=ir.encode(), capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return LlvmRun("", message=f"LLVM did not finish in {timeout:g} seconds, and was stopped.")
    output, dump = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    if done.returncode == 0:
        return LlvmRun(dump, output, "" if "selection DAG" in dump else NO_DUMPS)
    if output.strip() and not dump:
        return LlvmRun("", message=f"LLVM refused the input: {output.strip()}")
    complaint = COMPLAINT.search(dump)
    cause = complaint[0] if complaint else f"its process ended with status {done.returncode}"
    return LlvmRun(dump[: complaint.start()] if complaint else dump, message=f"LLVM stopped: {cause}")
