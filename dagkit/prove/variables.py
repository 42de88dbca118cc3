"""The variables of a claim. There are three kinds.

- An *input* is the same for both DAGs. A counterexample may pick it.
- A *choice* is left to the code: what undef is, what a `freeze` of poison gives, a NaN's payload. A
  counterexample may pick the new DAG's choices, but must hold whatever the old DAG chooses.
- A *doubt* is something that may be true, though the DAG does not show it. A proof may not rely on it, and a
  counterexample must hold whether it is true or not.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import z3

from dagkit.prove.lanes import Lane, Value
from dagkit.prove.logic import Bits, Condition, both, if_else
from dagkit.prove.proof import Unknown

MAX_UNDEFS = 200  # in one lane. Each use of a value copies its undefs, so they can double with every node
UNDEF_VARIANTS = 4  # an input that may be undef has so many values, and each use sees one of them
MAY_BE_UNDEF = "it uses a value more often than before, and that may be undef"


class Choice(NamedTuple):
    variable: Bits
    twin: str  # its name without the side, which the other DAG's choice at the same place has too
    owner: int | None  # the node that makes it once for all its users, or None for a use of undef
    origin: str  # for a use of undef, the twin of the undef that it is a use of


@dataclass
class Notes:
    """What comes with the translation of a node, besides its results."""

    choices: set[str] = field(default_factory=set)
    faults: list[tuple[Condition, str]] = field(default_factory=list)  # undefined behaviour: when, and which
    facts: list[Condition] = field(default_factory=list)  # true of all inputs that can occur
    excuses: list[Condition] = field(default_factory=list)  # each a doubt, with the inputs that it rules out
    calls: list[Any] = field(default_factory=list)  # of the functions that stand for unknown nodes

    def add(self, other: "Notes") -> None:
        self.choices |= other.choices
        self.faults += other.faults
        self.facts += other.facts
        self.excuses += other.excuses
        self.calls += other.calls


class Variables:
    """A claim that `is_exact` can be refuted. Any other has no doubts, and only serves to prove.

    There, a node that is in both DAGs makes the same choice in both, so that most of their terms are equal.
    """

    def __init__(self, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.side, self.notes = "old", Notes()  # of the node that is being translated
        self.inputs: dict[str, Any] = {}  # constants and functions
        self.choices: dict[str, Choice] = {}
        self.doubts: dict[str, Any] = {}  # by reason, the switch that is on if the doubt is well founded
        self.alternatives: dict[str, Any] = {}  # the values that things have then
        self._numbers: dict[Hashable, int] = {}

    def number(self, thing: Hashable) -> int:
        """A number for anything that must be part of a name. Users' own text never is."""
        return self._numbers.setdefault(thing, len(self._numbers))

    def input(self, key: Hashable, bits: int) -> Any:
        """A bit-vector or, with 0 bits, a condition."""
        name = f"input {self.number((key, bits))}"
        if name not in self.inputs:
            self.inputs[name] = _variable(name, bits)
        return self.inputs[name]

    def function(self, key: Hashable, arguments: list[Any], bits: int) -> Any:
        """What an unknown function gives for these arguments. The same key is the same function."""
        sorts = [argument.sort() for argument in arguments]
        name = f"function {self.number((key, bits, *(sort.get_id() for sort in sorts)))}"
        if name not in self.inputs:
            self.inputs[name] = z3.Function(name, *sorts, z3.BitVecSort(bits) if bits else z3.BoolSort())
        return self.inputs[name](*arguments)

    def choice(self, place: Hashable, bits: int, owner: int | None) -> Bits:
        return self.choices[self._choose(place, bits, owner)].variable

    def _choose(self, place: Hashable, bits: int, owner: int | None, origin: str = "") -> str:
        twin = f"choice {self.number((place, bits, owner))}"
        name = f"{self.side} {twin}" if self.is_exact else twin
        if name not in self.choices:
            self.choices[name] = Choice(_variable(name, bits), twin, owner, origin or twin)
        self.notes.choices.add(name)
        return name

    def undef(self, place: Hashable, bits: int) -> Lane:
        name = self._choose(place, bits, None)
        return Lane(self.choices[name].variable, undefs=frozenset({name}), is_undef=True)

    def any_of(self, place: Hashable, variants: list[Bits], poison: Condition) -> Lane:
        """An input that may be undef. If its variants are all equal, it is not."""
        pick = self.undef(place, (len(variants) - 1).bit_length())
        bits = variants[0]
        for index, variant in enumerate(variants[1:], 1):
            bits = z3.If(pick.bits == index, variant, bits)
        return Lane(bits, poison, pick.undefs)

    def use(self, value: Value, place: Hashable) -> Value:
        """A value as one of its uses sees it: with undefs of its own."""
        return tuple(self._use_lane(lane, place) if lane.undefs else lane for lane in value)

    def _use_lane(self, lane: Lane, place: Hashable) -> Lane:
        if len(lane.undefs) > MAX_UNDEFS:
            raise Unknown("undef reaches a value by too many ways")
        pairs, names = [], set()
        for name in sorted(lane.undefs):
            original = self.choices[name]
            fresh = self._choose((original.twin, place), original.variable.size(), None, original.origin)
            names.add(fresh)
            pairs.append((original.variable, self.choices[fresh].variable))
        return lane.substituted(pairs, frozenset(names))

    def doubt(self, reason: str) -> Condition:
        if not self.is_exact:
            return False
        return self.doubts.setdefault(reason, z3.Bool(f"doubt {self.number(reason)}"))

    def excuse(self, reason: str, condition: Condition = True) -> None:
        """Inputs that meet the condition may never occur."""
        if self.is_exact:
            self.notes.excuses.append(both([self.doubt(reason), condition]))

    def alternative(self, key: Hashable, bits: int) -> Any:
        name = f"alternative {self.number((key, bits))}"
        return self.alternatives.setdefault(name, _variable(name, bits))

    def in_doubt(self, lane: Lane, reason: str, key: Hashable, may_be_poison: bool = False) -> Lane:
        """The lane or, if the doubt is well founded, any other."""
        if not self.is_exact:
            return lane
        doubt = self.doubt(reason)
        bits = z3.If(doubt, self.alternative(key, lane.width), lane.bits)
        poison = if_else(doubt, self.alternative(key, 0) if may_be_poison else False, lane.any_poison)
        return replace(Lane(bits, poison), undefs=lane.undefs)


def _variable(name: str, bits: int) -> Any:
    return z3.BitVec(name, bits) if bits else z3.Bool(name)
