"""What a behaviour check found."""

from dataclasses import dataclass
from typing import NamedTuple

from dagkit.check.reference import Difference, Outcome
from dagkit.check.wording import bytes_text, place_text, region_at, value_text
from dagkit.ir.values import Function
from dagkit.run.arguments import parameters

READS_SHOWN = 4


class Counterexample(NamedTuple):
    """An input on which the program now differs. Apart from `lanes`, everything is text for people."""

    function: str
    lanes: dict[int, tuple[int, ...]]  # each lane's argument pieces, as bit patterns
    inputs: tuple[str, ...]
    what: str
    expected: str
    got: str
    lane: int | None  # the wrong lane, where lanes run together

    def __str__(self) -> str:
        what = self.what if self.lane is None else f"{self.what}, in lane {self.lane}"
        inputs = [("" if index else "inputs:", line) for index, line in enumerate(self.inputs)]
        rows = [*inputs, ("differs:", what), ("expected:", self.expected), ("got:", self.got)]
        return "\n".join(f"  {label:10}{text}" for label, text in rows)


def counterexample(function: Function, outcome: Outcome, difference: Difference) -> Counterexample:
    """The inputs are each lane's arguments, and the first memory that is read."""
    lanes, memory = outcome.case
    is_wave, lines = memory.model.is_wave, []
    for lane, pieces in lanes.items():
        named = zip(parameters(function, memory), pieces)
        text = ", ".join(
            f"{each.name} = {value_text(piece, each.type, memory, lane)}" for each, piece in named
        )
        lines.append(f"lane {lane}: " * bool(is_wave or lane) + (text or "no arguments"))
    for address, size in outcome.first_reads[:READS_SHOWN]:
        if region := region_at(address, memory):
            offsets = range(address - region.start, address - region.start + size)
            lines.append(f"{place_text(address, memory)} holds {bytes_text(region, offsets)}")
    what, expected, got, wrong, _ = difference
    wrong = next(iter(lanes)) if len(lanes) == 1 else wrong
    return Counterexample(function.name, lanes, tuple(lines), what, expected, got, wrong if is_wave else None)


@dataclass(frozen=True, repr=False)
class Verdict:
    """Testing can find a difference, but never rule one out."""

    inputs: int  # how many were compared
    counterexample: Counterexample | None = None
    stage: str = ""  # the first that differs: `ir`, `dag` or `asm`
    step: int | None = None  # the index of the first wrong step, if it can be told
    rule: str = ""  # that step's
    culprit: str = ""  # the same, in words
    notes: tuple[str, ...] = ()  # what could not be compared
    unchecked: tuple[str, ...] = ()  # why this is no pass, though nothing differed

    @property
    def ok(self) -> bool:
        return self.counterexample is None and self.inputs > 0 and not self.unchecked

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.counterexample:
            return (
                f"@{self.counterexample.function} behaves differently {self.culprit}\n{self.counterexample}"
            )
        if self.unchecked:
            return "\n  ".join([f"not checked: {self.unchecked[0]}", *self.unchecked[1:], *self.notes])
        count = f"no difference on {self.inputs} input{'s' * (self.inputs != 1)}"
        return "\n  ".join([count if self.inputs else "not checked: no input could be compared", *self.notes])
