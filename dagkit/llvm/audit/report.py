"""What an audit found, and what it did not look at."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dagkit.llvm.architectures import Architecture
from dagkit.prove.proof import Refutation
from dagkit.steps import Step

WIDTH = 100
MAX_REFUTED, MAX_REASONS, MAX_PLACES, MAX_NOTES = 10, 10, 3, 5  # that are printed
NOT_LOOKED_AT = (
    "Not looked at: the passes on the IR, how the first DAG is built from it, instruction selection, "
    "scheduling and the machine passes."
)
LOOK_FURTHER = (
    "compare the last DAG before selection with the selected one, operand by operand, and then follow the "
    "machine passes with llc's -print-after-all."
)
NO_DAGS = "The dump has no whole DAG. llc prints them with -debug-only=isel,isel-dump,dagcombine."


class Finding(NamedTuple):
    """Whether a printed DAG refines the one before it. Each index is among the dump's steps."""

    function: str
    block: str
    phase: str  # that made the second DAG
    status: str  # "proved", "refuted" or "unknown"
    reason: str  # why it is unknown
    counterexample: Refutation | None  # its `old_values` and `new_values` are those in the two DAGs
    old_step: int  # the index of the first DAG
    new_step: int  # and of the second
    step: int | None = None  # the index of the first wrong rewrite, if that can be told
    rewrite: tuple[str, ...] = ()  # the node that this replaced, and the one that it put there
    step_counterexample: Refutation | None = None  # with the values just before and just after it

    @property
    def place(self) -> str:
        return ", ".join(
            filter(
                None,
                [self.function and f"@{self.function}", f"block {self.block}" * bool(self.block), self.phase],
            )
        )

    def __repr__(self) -> str:
        lines = [": ".join(filter(None, [self.status, self.place, self.reason]))]
        if self.counterexample:
            lines.append(str(self.counterexample))
            if self.step is None:
                lines.append("  No rewrite that the dump reports can be blamed.")
            else:
                lines.append(f"  The first wrong rewrite is step {self.step}{':' if self.rewrite else '.'}")
                lines += [f"    {word:8}{node}" for word, node in zip(("before:", "after:"), self.rewrite)]
        return "\n".join(lines)


@dataclass(repr=False)
class Report:
    """What `audit` gives."""

    findings: list[Finding]
    steps: Sequence[Step]  # of the dump
    architecture: Architecture
    block_count: int
    notes: list[str] = field(default_factory=list)  # on the flags, and on lines that could not be read
    stopped: str = ""  # why LLVM did not finish, if so

    @property
    def status(self) -> str:
        statuses = {finding.status for finding in self.findings}
        if "refuted" in statuses:
            return "refuted"
        return "proved" if statuses == {"proved"} and not self.stopped else "unknown"

    def __repr__(self) -> str:
        refuted = self._with_status("refuted")
        parts = [self._headline(), *map(str, refuted[:MAX_REFUTED])]
        if len(refuted) > MAX_REFUTED:
            parts.append(f"`findings` has {len(refuted) - MAX_REFUTED} more that are refuted.")
        parts += ["\n".join(self._unknowns()), "\n".join(map(_wrapped, self._limits()))]
        return "\n\n".join(filter(None, parts))

    def _with_status(self, status: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    def _headline(self) -> str:
        blocks = _counted(self.block_count, "block")
        if not self.findings:
            return f"unknown: no two DAGs in a row differ before selection, in {blocks}"
        counts = Counter(finding.status for finding in self.findings)
        shares = ", ".join(
            f"{counts[name]} {name}" for name in ("refuted", "proved", "unknown") if counts[name]
        )
        return f"{self.status}: {_counted(len(self.findings), 'changed DAG')} in {blocks} ({shares})"

    def _unknowns(self) -> Iterator[str]:
        """By reason, the commonest first."""
        places = defaultdict(list)
        for finding in self._with_status("unknown"):
            places[finding.reason].append(finding.place)
        reasons = sorted(places, key=lambda reason: -len(places[reason]))
        for reason in reasons[:MAX_REASONS]:
            yield _wrapped(f"unknown: {reason}")
            yield from (f"  {place}" for place in places[reason][:MAX_PLACES])
            if len(places[reason]) > MAX_PLACES:
                yield f"  and {len(places[reason]) - MAX_PLACES} more"
        if others := sum(len(places[reason]) for reason in reasons[MAX_REASONS:]):
            yield f"unknown: {others} more, for other reasons"

    def _limits(self) -> Iterator[str]:
        if self.stopped:
            yield f"LLVM did not finish, so some blocks were not looked at. {self.stopped}"
        yield from self.notes[:MAX_NOTES]
        if len(self.notes) > MAX_NOTES:
            yield f"There are {len(self.notes) - MAX_NOTES} more such notes."
        if not self.block_count:
            if not self.stopped:
                yield NO_DAGS
            return
        if not self.architecture.name:
            yield "The dump does not show its target. Name it, and more may be settled."
        yield NOT_LOOKED_AT
        if self.status == "proved":
            yield f"If the program is wrong all the same, {LOOK_FURTHER}"
        elif self.status == "unknown":
            first = "read the DAGs that are unknown. If they are right, " * bool(self.findings)
            yield f"Nothing was refuted. If the program is wrong, {first}{LOOK_FURTHER}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _wrapped(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, WIDTH, break_on_hyphens=False, break_long_words=False) for line in lines
    )
