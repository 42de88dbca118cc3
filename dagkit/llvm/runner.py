"""Compiles IR with real LLVM 22 in a child process, and collects the DAGs that it prints."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from dagkit.errors import Error, NoLLVM, Unsupported
from dagkit.ir.parser import find_triple
from dagkit.llvm.dump import read_dump
from dagkit.steps import Step
from dagkit.targets import DEFAULT, Wanted, find_target
from dagkit.targets.base import Target

CHILD = Path(__file__).with_name("child.py")
COMPLAINT = re.compile(r"^.*(?:LLVM ERROR|error: |Assertion |UNREACHABLE|^\w*Error: ).*", re.MULTILINE)
UNKNOWN_NAME = re.compile(r"^'(.*)' is not a recognized \w+ for this target", re.MULTILINE)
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
        target, cpu, features, opt_level = (keywords.get(*each) for each in Flags._field_defaults.items())
        if opt_level not in range(4):
            raise Error(f"opt_level is 0, 1, 2 or 3, not {opt_level!r}")
        listed = features if isinstance(features, list | tuple) else [features or ""]
        return Flags(target, str(cpu or ""), ",".join(map(str, listed)), opt_level)

    def completed(self, ir: str) -> "Flags":
        """With a triple for the target, by default the file's, and with what dagkit assumes for it."""
        wanted = self.target or find_triple(ir) or DEFAULT
        with suppress(Unsupported):  # real LLVM has more targets
            ours, wanted = find_target(wanted)
            if self.cpu in ("", ours.cpu):
                return Flags(wanted, ours.cpu, self.features or ours.default_features, self.opt_level)
        return self._replace(target=wanted)

    def refusal(self, printed: str) -> str:
        """LLVM warns of a processor or feature that it does not know, and would go on without it."""
        ours = [self.cpu, *self.features.split(",")]
        unknown = (found[0] for found in UNKNOWN_NAME.finditer(printed) if found[1] in ours)
        return next((f"LLVM refused the input: {warning}" for warning in unknown), "")

    def notes(self, ir: str) -> list[str]:
        own = sorted(set(re.findall(r'"target-cpu"="([^"]+)"', ir)) - {self.cpu}) if self.cpu else []
        return [f'As in llc, a function\'s own "target-cpu"="{cpu}" wins over {self.cpu}.' for cpu in own]


@dataclass
class LlvmRun:
    """What LLVM printed. If something went wrong, `message` says what, and the dump ends early."""

    dump: str
    asm: str = ""
    message: str = ""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def steps(self) -> list[Step]:
        return read_dump(self.dump)


def has_llvm() -> bool:
    """Whether llvmlite is installed. Some platforms have no wheel of it."""
    return find_spec("llvmlite") is not None


def run_llvm(ir: str, flags: Flags, timeout: float = 30) -> LlvmRun:
    if not has_llvm():
        raise NoLLVM()
    flags = flags.completed(ir)
    command = [sys.executable, "-P", "-X", "utf8", CHILD, *flags]
    try:
        status, output, dump = run_program("LLVM", command, ir, timeout)
    except Error as stopped:
        return LlvmRun("", message=stopped.cause)
    if refusal := flags.refusal(dump):
        return LlvmRun("", message=refusal)
    if status == 0:
        return LlvmRun(dump, output, "" if "selection DAG" in dump else NO_DUMPS, flags.notes(ir))
    if output.strip() and not dump:
        return LlvmRun("", message=f"LLVM refused the input: {output.strip()}")
    return LlvmRun(dump, message=f"LLVM stopped: {cause_of_death(dump, status)}")


def run_program(
    name: str, command: Sequence[object], text: str, timeout: float, folder: Path | str | None = None
) -> tuple[int, str, str]:
    """The exit status, stdout and stderr. They go through files, since an endless loop may print."""
    plain = os.environ | {"LC_ALL": "C", "LLVM_DISABLE_SYMBOLIZATION": "1"}
    with TemporaryFile() as stdout, TemporaryFile() as stderr:
        run = partial(subprocess.run, stdout=stdout, stderr=stderr, cwd=folder, env=plain, timeout=timeout)
        try:
            status = run(list(map(str, command)), input=text.encode()).returncode
        except subprocess.TimeoutExpired:
            raise Error(f"{name} did not finish in {timeout:g} seconds, and was stopped.") from None
        stdout.seek(0)
        stderr.seek(0)
        output, printed = (
            file.read().decode(errors="replace").replace("\r\n", "\n") for file in (stdout, stderr)
        )
        return status, output, printed


def cause_of_death(printed: str, status: int) -> str:
    if complaint := COMPLAINT.search(printed):
        return re.sub(r"(?:\S*llc: (?:error: )?)+", "", complaint[0])
    return f"it crashed ({signal.strsignal(-status)})" if status < 0 else f"it ended with status {status}"
