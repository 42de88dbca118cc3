"""What a check knows: that the code is wrong, proved, only tested, or not checked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from dagkit.check.wording import Counterexample

Status = Literal["wrong", "not checked", "tested", "proved"]


class RuleReport(NamedTuple):
    """What is known of one of the caller's rules, lowerings, patterns or known-bits functions."""

    name: str
    status: Status | Literal["never fired", "never called"]
    reason: str = ""
    steps: int = 0  # how many it made
    is_rule: bool = True  # a rule or a lowering, which can be proved

    def __str__(self) -> str:
        unit = "step" if self.is_rule else "node"
        proved = f"proved for all inputs ({self.steps} {unit}{'s' * (self.steps != 1)})"
        words = {"proved": proved, "tested": "tested, not proved"}.get(self.status, self.status)
        return f"{self.name}: {words}" + (f": {self.reason}" if self.reason else "")


@dataclass(frozen=True, repr=False)
class Verdict:
    """Testing can find a difference. Only a proof can rule one out."""

    inputs: int  # how many were compared
    counterexample: Counterexample | None = None
    stage: str = ""  # the first that differs: `ir`, `dag` or `asm`
    step: int | None = None  # the index of the first wrong step, if it can be told
    rule: str = ""  # that step's
    culprit: str = ""  # the same, in words
    notes: tuple[str, ...] = ()  # what could not be compared
    unchecked: tuple[str, ...] = ()  # why this is no pass, though nothing differed
    rules: tuple[RuleReport, ...] = ()

    @property
    def status(self) -> Status:
        if self.counterexample:
            return "wrong"
        if self.unchecked:
            return "not checked"
        if self.rules and all(each.status == "proved" for each in self.rules):
            return "proved"
        return "tested" if self.inputs else "not checked"

    @property
    def ok(self) -> bool:
        return self.status in ("tested", "proved")

    @property
    def proved(self) -> bool:
        """Whether each of the caller's rules and lowerings fired, and was proved each time."""
        statuses = {each.status for each in self.rules if each.is_rule}
        return self.ok and statuses == {"proved"}

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if example := self.counterexample:
            found = f"@{example.function} behaves differently {self.culprit}\n{example}"
            return "\n  ".join([found, *self.notes])
        if self.status == "not checked":
            first, *others = self.unchecked or ["no input could be compared"]
            heading = [f"not checked: {first}", *others]
        else:
            heading = [f"no difference on {self.inputs} input{'s' * (self.inputs != 1)}"] * bool(self.inputs)
        idle = [each for each in self.rules if each.status == "never fired" and not each.is_rule]
        lines = [str(each) for each in self.rules if each not in idle]
        if idle and self.ok:  # a target's patterns are many, and most functions need few
            lines.append(f"{', '.join(each.name for each in idle)}: never fired")
        return "\n  ".join([*heading, *lines, *self.notes])
