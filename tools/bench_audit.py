"""Audits of the twelve C functions, for tools/bench.py: how long they take, and how much they settle."""

import os
import re
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dagkit
from dagkit.llvm.runner import DAG_TOPICS, Flags, run_llvm

PROGRAMS = Path(__file__).parent.parent / "tests" / "data" / "c"
REPEATS = 3
# Each with its file and its features. Two take the IR that clang made for x86-64.
TARGETS = {
    "x86_64": ("x86", ""),
    "aarch64": ("x86", ""),
    "riscv64": ("x86", "+m,+d"),
    "nvptx64": ("nvptx", ""),
    "amdgcn": ("amdgpu", ""),
}
LATE_PHASES = ("legalize", "combine2")


def audits() -> Iterator[tuple[Any, ...]]:
    """Auditing the twelve C functions for x86-64, beside LLVM's dump of them, and ten times the functions"""
    yield "Action", "CPU time", "Peer", "Ratio"
    ir = (PROGRAMS / "x86.ll").read_text()
    audit, dump = partial(dagkit.audit, timeout=None), partial(run_llvm, ir, Flags(topics=DAG_TOPICS))
    rounds = [(_seconds(partial(audit, ir)), _seconds(dump)) for _ in range(REPEATS)]
    ours, llvm = map(statistics.median, zip(*rounds))
    yield "The audit, beside the dump", f"{ours:.2f} s", f"{llvm:.2f} s", ours / llvm
    tenfold = _seconds(partial(audit, _ten_times(ir)))
    yield "120 functions, beside twelve", f"{tenfold:.2f} s", f"{ours:.2f} s", tenfold / ours


def _seconds(work: Callable[[], Any]) -> float:
    """Of CPU time, LLVM's included. The tenfold audit is too long to take turns with its peer."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def _ten_times(ir: str) -> str:
    """Copies under other names. An audit carries no answer from one block to another, so each is proved."""
    definitions = "".join(re.findall(r"(?ms)^define .*?^}\n", ir))
    return ir + "".join(re.sub(r"(?m)^(define [^@]*@)", rf"\1copy{copy}_", definitions) for copy in range(9))


def shares() -> Iterator[tuple[Any, ...]]:
    """The audit's findings on the twelve C functions at -O2"""
    yield "Target", "Proved before `legalize`", "Proved from `legalize` on", "Refuted"
    for target, (file, features) in TARGETS.items():
        ir = (PROGRAMS / f"{file}.ll").read_text()
        if not target.startswith(file[:3]):
            ir = re.sub(r'"(target|tune)-(cpu|features)"="[^"]*"', "", ir)
        findings = dagkit.audit(ir, target, features=features, timeout=None).findings
        early = [finding.status for finding in findings if finding.phase not in LATE_PHASES]
        late = [finding.status for finding in findings if finding.phase in LATE_PHASES]
        yield target, _share(early), _share(late), [*early, *late].count("refuted")


def _share(statuses: list[str]) -> str:
    proved = statuses.count("proved")
    return f"{proved} of {len(statuses)} ({proved / len(statuses):.0%})"
