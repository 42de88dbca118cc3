"""The numbers that an opcode's definition is written over.

A definition uses Python's operators and the functions here, and never `if`, `and`, `or` or `not`. So it
works both on Python's integers, when code is folded or run, and on `prove.terms.Term`, when a rule is
proved. Either kind of number is exact and has no width: a record cuts its result down to its type.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any, TypeVar

Number = Any  # an int or a Term. A comparison gives 1 or 0
N = TypeVar("N", bound=Number)


def mask(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: N, bits: int) -> N:
    """The number that a bit pattern stands for in two's complement."""
    if isinstance(value, int):
        return value - (1 << bits) if value >> bits - 1 else value  # type: ignore[return-value]
    return value.signed(bits)  # type: ignore[no-any-return]


def choose(condition: Number, if_true: Number, if_false: Number) -> Number:
    if isinstance(condition, int):
        return if_true if condition else if_false
    return condition.choose(if_true, if_false)


def any_of(conditions: Iterable[Number]) -> Number:
    return functools.reduce(operator.or_, conditions, 0)


def is_certain(condition: Number) -> bool:
    """Whether a condition holds and is a plain number. A term may hold for some inputs only."""
    return isinstance(condition, int) and condition != 0


def quotient(a: Number, b: Number) -> Number:
    """Division that rounds towards zero, as C's does."""
    if isinstance(a, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a.quotient(b)


def remainder(a: Number, b: Number) -> Number:
    """What `quotient` leaves over. It has the sign of `a`."""
    return a - b * quotient(a, b)


def integer_range(bits: int, is_signed: bool) -> tuple[int, int]:
    """The lowest and the highest number."""
    return (-(1 << bits - 1), mask(bits - 1)) if is_signed else (0, mask(bits))


def outside(number: Number, bits: int, is_signed: bool) -> Number:
    lowest, highest = integer_range(bits, is_signed)
    return (number < lowest) | (number > highest)


def saturate(number: Number, bits: int, is_signed: bool) -> Number:
    lowest, highest = integer_range(bits, is_signed)
    return choose(number < lowest, lowest, choose(number > highest, highest, number))


def mirror(value: Number, bits: int, unit: int) -> Number:
    """A bit pattern with its parts, of `unit` bits each, in the opposite order."""
    mirrored = 0
    for start in range(0, bits, unit):
        mirrored = mirrored << unit | value >> start & mask(unit)
    return mirrored


def compare_integers(bits: int, a: Number, b: Number, code: str) -> Number:
    """Apply a condition code. One with a `u` is unsigned."""
    if not code.startswith("setu"):
        a, b = signed(a, bits), signed(b, bits)
    return getattr(operator, code[-2:])(a, b)
