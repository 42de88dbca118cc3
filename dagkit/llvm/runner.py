"""Compiles IR with real LLVM 22 in a child process, and collects the DAGs that it prints."""

import re
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from dagkit.errors import Error, NoLLVM, Unsupported
from dagkit.ir.parser import find_triple
from dagkit.llvm.dump import Dump, read_dump
from dagkit.llvm.process import TooSlow, run_program
from dagkit.targets import DEFAULT, Wanted, find_target
from dagkit.targets.base import Target

CHILD = Path(__file__).with_name("child.py")
REFUSED = 10  # as in child.py, which only the child imports
TIMEOUT = 30  # seconds of CPU time

# What to ask of -debug-only. The first gives the DAGs, and the rewrites of the combiner and the selector.
DAG_TOPICS = ("isel", "isel-dump", "dagcombine")
ALL_TOPICS = (*DAG_TOPICS, "legalize-types", "legalizedag", "selectiondag")

COMPLAINT = re.compile(r"^.*(?:LLVM ERROR|error: |Assertion |UNREACHABLE|^\w*Error: )", re.MULTILINE)
LAST_WORDS = re.compile(r"\w+(?:Result|Operand) (?:[Oo]p )?#\d+:")  # of a legalizer that gives up
BACKTRACE = re.compile(r"^(?:PLEASE submit a bug report|Stack dump)", re.MULTILINE)
MAX_MESSAGE_LINES = 60
BAD_VALUE = re.compile(r"^(?:llc: (for the -.* option: .*)|(DebugCounter Error: .*))", re.MULTILINE)
UNKNOWN_NAME = re.compile(r"^'(.*)' is not a recognized \w+ for this target", re.MULTILINE)
NO_DUMPS = (
    "LLVM printed no DAG. Either the IR defines no function, or this llvmlite was built without "
    "assertions, as conda-forge's is: `pip install --force-reinstall llvmlite~=0.50.0` gets one that prints."
)


class Flags(NamedTuple):
    """What llc's -mtriple, -mcpu, -mattr and -O say, under the names of `compile`'s keywords."""

    target: Wanted | None = None
    cpu: str = ""
    features: str = ""
    opt_level: int = 2
    options: tuple[str, ...] = ()  # LLVM's other flags, such as "-combiner-store-merging=false"
    topics: tuple[str, ...] = ALL_TOPICS

    @staticmethod
    def of(target: Target) -> "Flags":
        return Flags(target.triple, target.cpu, target.features, target.options["opt_level"])

    @staticmethod
    def among(keywords: Mapping[str, Any]) -> "Flags":
        given = Flags(**{name: keywords[name] for name in Flags._fields if name in keywords})
        target, cpu, features, opt_level, options, topics = given
        if opt_level not in range(4):
            raise Error(f"opt_level is 0, 1, 2 or 3, not {opt_level!r}")
        listed = features if isinstance(features, list | tuple) else [features or ""]
        words = options if isinstance(options, list | tuple) else str(options or "").split()
        for word in words:
            if not str(word).startswith("-"):
                raise Error(f"an option for LLVM is written -name or -name=value, not {word!r}")
        return Flags(target, str(cpu or ""), ",".join(map(str, listed)), opt_level, tuple(words), topics)

    def completed(self, ir: str) -> "Flags":
        """With a triple for the target, by default the file's, and with what dagkit assumes for it."""
        wanted = self.target or find_triple(ir) or DEFAULT
        with suppress(Unsupported):  # real LLVM has more targets
            ours, wanted = find_target(wanted)
            if self.cpu in ("", ours.cpu):
                features = self.features or ours.default_features
                return self._replace(target=wanted, cpu=ours.cpu, features=features)
        return self._replace(target=wanted)

    def refusal(self, printed: str) -> str:
        """LLVM warns of a processor, feature or value that it does not know, and would go on without it."""
        if self.options and (bad := BAD_VALUE.search(printed)):
            return f"LLVM refused a flag: {bad[1] or bad[2]}"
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
    def steps(self) -> Dump:
        return read_dump(self.dump)


def has_llvm() -> bool:
    """Whether llvmlite is installed. Some platforms have no wheel of it."""
    return find_spec("llvmlite") is not None


def run_llvm(ir: str, flags: Flags, timeout: float = TIMEOUT) -> LlvmRun:
    if not has_llvm():
        raise NoLLVM()
    flags = flags.completed(ir)
    if refusal := _unknown_option(flags.options):
        return LlvmRun("", message=refusal)
    try:
        status, output, dump = run_program("LLVM", _command(flags), ir, timeout)
    except TooSlow as stopped:
        return LlvmRun(stopped.printed, message=stopped.cause)
    if refusal := flags.refusal(dump):
        return LlvmRun("", message=refusal)
    if status == REFUSED:
        return LlvmRun("", message=f"LLVM refused the input: {output.strip()}")
    if status:
        return LlvmRun(dump, message=f"LLVM stopped: {cause_of_death(dump, status)}")
    lacks_dags = "isel-dump" in flags.topics and "selection DAG" not in dump
    return LlvmRun(dump, output, NO_DUMPS if lacks_dags else "", flags.notes(ir))


def _command(flags: Flags) -> list[object]:
    debug = [f"-debug-only={','.join(flags.topics)}"] if flags.topics else []
    machine = [flags.target, flags.cpu, flags.features, flags.opt_level]
    return [sys.executable, "-P", "-X", "utf8", CHILD, *machine, *debug, *flags.options]


def _unknown_option(options: tuple[str, ...]) -> str:
    """llvmlite drops an option that LLVM does not know without a word, so they are looked up first."""
    for option in options:
        name = option.lstrip("-").partition("=")[0]
        if name not in _option_names():
            hint = "".join(
                f"; did you mean -{near}?" for near in get_close_matches(name, _option_names(), 1, 0.8)
            )
            return f"neither dagkit nor the LLVM in llvmlite has the flag -{name}{hint}"
    return ""


@cache
def _option_names() -> frozenset[str]:
    """All but those that make LLVM print something and exit, and so would give no assembly."""
    _, listing, _ = run_program("LLVM", _command(Flags("", options=("-help-list-hidden",))), "", TIMEOUT)
    names = re.findall(r"(?m)^ {2,6}--?([\w.-]+)", listing)
    return frozenset(name for name in names if name not in ("h", "version") and not name.startswith("help"))


def cause_of_death(printed: str, status: int) -> str:
    """All of LLVM's message, without the backtrace."""
    complaint = COMPLAINT.search(printed)
    if not complaint:
        return f"it crashed ({signal.strsignal(-status)})" if status < 0 else f"it ended with status {status}"
    lines = BACKTRACE.split(printed[complaint.start() :], maxsplit=1)[0].strip().split("\n")
    if len(lines) > MAX_MESSAGE_LINES:
        lines[MAX_MESSAGE_LINES:-1] = ["  ..."]  # the last line names the function
    line_before = printed[: complaint.start()].rstrip().rpartition("\n")[2]
    if "UNREACHABLE" in complaint[0] or LAST_WORDS.match(line_before):  # then that line has the cause
        lines.insert(0, line_before)
    return re.sub(r"(?m)^(?:\S*llc: (?:error: )?)+", "", "\n".join(lines).strip())
