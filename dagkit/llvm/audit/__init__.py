"""Proves that each DAG that real LLVM printed refines the one before it. docs/audit.md is the manual.

`pairs` picks the DAGs, `names` says what the IR calls their inputs, `auditor` proves them and finds the
first wrong rewrite, and `report` says what was found. `halfway` and `own_nodes` spare the solver work.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from dagkit.errors import Error
from dagkit.llvm.architectures import architecture_of_nodes, architecture_of_triple
from dagkit.llvm.audit.pairs import Pair, changed_pairs
from dagkit.llvm.audit.report import Finding, Report
from dagkit.llvm.dump import is_dump, printed_dags, read_dump
from dagkit.llvm.runner import DAG_TOPICS, TIMEOUT, Flags, run_llvm
from dagkit.prove.proof import WORK
from dagkit.steps import Step

__all__ = ["Finding", "Report", "audit_steps", "audit_text"]

Progress = Callable[[Sequence[Pair]], Iterable[Pair]]


def audit_text(
    text: str, flags: Flags, timeout: float = math.inf, progress: Progress = iter, work: int = WORK
) -> Report:
    """The text is a dump, or IR for LLVM 22. Of the flags, a dump takes only the target."""
    deadline = time.monotonic() + timeout
    if is_dump(text):
        if flags._replace(target=None) != Flags():
            raise Error("a dump is already compiled: of llc's flags, only the target applies to it")
        triple = str(flags.completed("").target) if flags.target else ""
        steps, ir, stopped = read_dump(text), None, ""
        notes = steps.notes
    else:
        flags = flags.completed(text)._replace(topics=DAG_TOPICS)
        run = run_llvm(text, flags, min(timeout, 10 * TIMEOUT))
        if run.message and not run.steps and time.monotonic() < deadline:
            raise Error(run.message)
        steps, ir, triple, stopped = run.steps, text, str(flags.target), run.message
        notes = [*run.notes, *steps.notes]
    left = deadline - time.monotonic()
    report = audit_steps(steps, ir, triple, flags.options, timeout=left, progress=progress, work=work)
    report.notes += notes
    report.stopped = stopped
    return report


def audit_steps(
    steps: Sequence[Step],
    ir: str | None = None,
    triple: str = "",
    options: Sequence[str] = (),
    *,
    timeout: float = math.inf,
    progress: Progress = iter,
    work: int = WORK,
) -> Report:
    """Audit a dump that has been read. With the IR, triple and options behind it, more can be told."""
    from dagkit.llvm.audit.auditor import Auditor  # z3 is slow to load

    deadline = time.monotonic() + timeout
    printed = list(printed_dags(steps))
    if triple:
        architecture = architecture_of_triple(triple)
    else:
        architecture = architecture_of_nodes(node for step in steps for node in step.added)
    auditor = Auditor(steps, printed, ir, options, architecture, work)
    findings = [auditor.finding(pair, deadline) for pair in progress(changed_pairs(printed))]
    return Report(findings, steps, architecture, len({(dag.function, dag.block) for _, dag, *_ in printed}))
