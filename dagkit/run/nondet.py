"""Nondeterministic values, as Alive2 calls them: undef, poison, and choices such as a NaN's payload."""

from __future__ import annotations

CHOSEN, UNDEF, POISON = 1, 2, 3  # in rising order of what they allow


class Nondet(int):
    """One of the bit patterns that a value may have. Its `free` bits could have been anything."""

    free: int
    kind: int

    def __repr__(self) -> str:
        return {POISON: "poison", UNDEF: "undef"}.get(self.kind) or int.__repr__(self)


def nondet(bits: int, free: int, kind: int) -> int:
    if not free:
        return int(bits)
    value = Nondet(bits)
    value.free, value.kind = free, kind
    return value


def free_bits(value: int) -> int:
    return value.free if isinstance(value, Nondet) else 0


def kind_of(value: int) -> int:
    return value.kind if isinstance(value, Nondet) else 0


def refines(got: int, expected: int) -> bool:
    """Whether `got` is one of the things that `expected` allows."""
    if kind_of(got) == POISON:
        return kind_of(expected) == POISON
    return not (got ^ expected) & ~free_bits(expected)
