"""The audit of real LLVM's steps, as data for the viewer.

It runs in a process of its own. A widget audits in the background, and z3 cannot be shared with whatever
the notebook proves meanwhile.
"""

import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from dagkit.errors import Error
from dagkit.llvm.audit import Finding, Report, audit_steps
from dagkit.llvm.dump import read_dump
from dagkit.prove.proof import Refutation
from dagkit.steps import Ref

AUDIT_SECONDS = 10.0  # by default
Data = dict[str, Any]


class Evidence(NamedTuple):
    """A dump, and whatever is known of how it was made."""

    dump: str
    ir: str | None = None
    triple: str = ""
    options: tuple[str, ...] = ()


def time_limit(audit: object) -> float:
    """The seconds that a user's `audit` asks for."""
    if not isinstance(audit, int | float) or not audit >= 0:
        raise Error(f"audit is a time limit in seconds, or 0 for no audit, not {audit!r}")
    return AUDIT_SECONDS if audit is True else audit


def audit(evidence: Evidence, seconds: float) -> Data:
    request = json.dumps([evidence, seconds]).encode()
    child = subprocess.run([sys.executable, "-P", "-m", __name__], input=request, capture_output=True)
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        text = f"the audit stopped: {last_words or f'status {child.returncode}'}"
        return {"status": "unknown", "text": text, "step": None, "findings": [], "values": {}}
    data: Data = json.loads(child.stdout)
    return data


def _data(report: Report) -> Data:
    """`step` is the first wrong one, and `values` has a counterexample for each step that shows one."""
    refuted = [finding for finding in report.findings if finding.counterexample]
    values: dict[int, Data] = {}
    for finding in reversed(refuted):
        values |= _around(finding.old_step, finding.new_step, finding.counterexample)
        if finding.step is not None:
            values |= _around(finding.step - 1, finding.step, finding.step_counterexample)
    return {
        "status": report.status,
        "text": repr(report).removeprefix(f"{report.status}: "),
        "step": _wrong_step(refuted[0]) if refuted else None,
        "findings": [
            {name: getattr(finding, name) for name in ("function", "phase", "status", "reason")}
            | {"printed": finding.new_step, "wrong": _wrong_step(finding) if finding.counterexample else None}
            for finding in report.findings
        ],
        "values": values,
    }


def _wrong_step(finding: Finding) -> int:
    return finding.new_step if finding.step is None else finding.step


def _around(before: int, after: int, found: Refutation | None) -> dict[int, Data]:
    """A counterexample on the last right DAG and on the wrong one, which still shows what it deleted."""
    if found is None:
        return {}
    old, new = _by_node(found.old_values), _by_node(found.new_values)
    was = {id: old[id] for id in new if old.get(id, new[id]) != new[id]}
    outcome = {"what": found.what, "expected": found.expected, "got": found.got}
    return {
        before: {"given": found.given, "nodes": old, "was": {}},
        after: {"given": found.given, "nodes": old | new, "was": was, "outcome": outcome},
    }


def _by_node(values: Mapping[Ref, str]) -> dict[int, str]:
    results: dict[int, list[str]] = {}
    for (id, _), text in sorted(values.items()):
        results.setdefault(id, []).append(text)
    return {id: ", ".join(texts) for id, texts in results.items()}


if __name__ == "__main__":
    (dump, ir, triple, options), timeout = json.load(sys.stdin)
    json.dump(_data(audit_steps(read_dump(dump), ir, triple, options, timeout=timeout)), sys.stdout)
