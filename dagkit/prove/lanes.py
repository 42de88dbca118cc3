"""A value, as the prover holds it: one lane for a scalar and several for a vector, each with its poison."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dagkit.prove.float_terms import FloatTerm
from dagkit.prove.logic import (
    Bits,
    Condition,
    both,
    constant,
    either,
    equal,
    if_else,
    implies,
    joined,
    part,
    same,
    substituted,
)
from dagkit.prove.terms import Term, of_bits, term

NO_UNDEFS: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Lane:
    bits: Bits
    poison: Condition = False
    undefs: frozenset[str] = NO_UNDEFS  # the choices in it that each use makes afresh, by name
    number: int | None = None  # the bits, if they are a constant
    float_number: Any = None  # the same as a z3 float, if it was computed as one
    is_undef: bool = False  # whether it is the undef node itself
    # A load that is wider than the old code's keeps poison in the bits that came from a poison byte.
    poison_bits: Bits | None = None

    @property
    def width(self) -> int:
        return int(self.bits.size())

    @property
    def term(self) -> Term:
        """The lane as a number, for an opcode's definition."""
        number = of_bits(self.bits) if self.number is None else term(self.number)
        if self.float_number is not None:
            number.float_number = FloatTerm(self.float_number)
        return number

    @property
    def any_poison(self) -> Condition:
        if self.poison_bits is None:
            return self.poison
        return either([self.poison, self.poison_bits != 0])

    def is_written_like(self, other: Lane) -> bool:
        return same(self.bits, other.bits) and same(self.any_poison, other.any_poison)

    def poisoned_if(self, condition: Condition) -> Lane:
        return self if condition is False else replace(self, poison=either([self.poison, condition]))

    def substituted(self, pairs: Sequence[tuple[Bits, Bits]], undefs: frozenset[str]) -> Lane:
        fields = ("bits", "poison", "float_number", "poison_bits")
        changes = {field: substituted(getattr(self, field), pairs) for field in fields}
        return replace(self, undefs=undefs, **changes)


Value = tuple[Lane, ...]


def constant_lane(number: int, bits: int) -> Lane:
    return Lane(constant(number, bits), number=number & ((1 << bits) - 1))


def undefs_of(lanes: Iterable[Lane]) -> frozenset[str]:
    return NO_UNDEFS.union(*(lane.undefs for lane in lanes))


def refines(old: Lane, new: Lane) -> Condition:
    """Poison may become anything. Anything else must stay as it is."""
    if old is new:
        return True
    if old.bits.eq(new.bits):
        return implies(new.any_poison, old.any_poison)
    stays = both([implies(new.any_poison, False), equal(old.bits, new.bits)])
    return either([old.any_poison, stays])


def one_of(condition: Condition, if_true: Lane, if_false: Lane) -> Lane:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    bits = if_else(condition, if_true.bits, if_false.bits)
    poison = if_else(condition, if_true.any_poison, if_false.any_poison)
    return Lane(bits, poison, if_true.undefs | if_false.undefs)


def low_part(lane: Lane, bits: int) -> Lane:
    return slice_of(lane, 0, bits)


def slice_of(lane: Lane, low: int, bits: int) -> Lane:
    if bits == lane.width:
        return lane
    if lane.number is not None:
        return constant_lane(lane.number >> low, bits).poisoned_if(lane.poison)
    poison_bits = None if lane.poison_bits is None else part(lane.poison_bits, low, bits)
    sliced = part(lane.bits, low, bits)
    return Lane(sliced, lane.poison, lane.undefs, is_undef=lane.is_undef, poison_bits=poison_bits)


def concatenation(parts: Sequence[Lane]) -> Lane:
    """One lane made of several, the lowest first. Poison in any part spreads to the whole."""
    if len(parts) == 1:
        return parts[0]
    poison = either(lane.any_poison for lane in parts)
    is_undef = all(lane.is_undef for lane in parts)
    return Lane(joined([lane.bits for lane in parts]), poison, undefs_of(parts), is_undef=is_undef)


def keeping_poison_apart(parts: Sequence[Lane]) -> Lane:
    """The same, but the whole is poison only if every part is."""
    poisons = [lane.any_poison for lane in parts]
    if all(same(poison, poisons[0]) for poison in poisons):
        return concatenation(parts)
    masks = [
        if_else(poison, constant(-1, lane.width), constant(0, lane.width))
        for lane, poison in zip(parts, poisons)
    ]
    return replace(concatenation(parts), poison=both(poisons), poison_bits=joined(masks))


def recut(lanes: Sequence[Lane], bits: int, is_big_endian: bool, join: Any = concatenation) -> Value:
    """The same bits in lanes of another width, as if they were stored and then loaded."""
    width = lanes[0].width
    if width == bits:
        return tuple(lanes)
    lowest_first = list(reversed(lanes)) if is_big_endian else list(lanes)
    results = []
    for start in range(0, width * len(lanes), bits):
        parts, position = [], start
        while position < start + bits:
            index, low = divmod(position, width)
            count = min(width - low, start + bits - position)
            parts.append(slice_of(lowest_first[index], low, count))
            position += count
        results.append(join(parts))
    return tuple(reversed(results)) if is_big_endian else tuple(results)
