"""The floats that an opcode's definition is written over, as `bits.py` has the integers.

Like every other value, a float is held as its bit pattern. `to_float` makes a number of it, which has
Python's operators, and `from_float` rounds a number to a bit pattern again.
"""

import ctypes
import functools
import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar, cast

from dagkit.ops.bits import Number, any_of, mask, saturate

Function = TypeVar("Function", bound=Callable[..., Any])

SIGNIFICAND_BITS = {16: 10, 32: 23, 64: 52, 128: 112}  # dagkit's own floats have 32 or 64 bits
# All of these bits are set in an infinity or a NaN.
EXPONENT = {bits: mask(bits - 1) & ~mask(significand) for bits, significand in SIGNIFICAND_BITS.items()}


def primitive(function: Function) -> Function:
    """The function is for Python's numbers. The prover's terms have a method of the same name."""

    @functools.wraps(function)
    def on_any_number(first: Any, *others: Any) -> Any:
        if isinstance(first, int | float | Fraction):
            return function(first, *others)
        return getattr(first, function.__name__)(*others)

    return cast(Function, on_any_number)


@primitive
def to_float(value: int, bits: int) -> float:
    format = "<f" if bits == 32 else "<d"
    return float(struct.unpack(format, value.to_bytes(bits // 8, "little"))[0])


@primitive
def from_float(number: float, bits: int) -> int:
    rounded = ctypes.c_float(number) if bits == 32 else ctypes.c_double(number)
    return int.from_bytes(bytes(rounded), "little")


@primitive
def nearest_float(exact: int | Fraction, bits: int) -> int:
    """The bit pattern of the float that is nearest to an exact number."""
    if abs(Fraction(exact)) >= (1 << 1024) - (1 << 970):
        return from_float(math.inf if exact > 0 else -math.inf, bits)
    double = float(exact)
    # Rounding to a double might make a tie where there was none. An odd double is never a tie.
    if bits == 32 and double != exact and from_float(double, 64) % 2 == 0:
        double = math.nextafter(double, math.inf if exact > double else -math.inf)
    return from_float(double, bits)


@primitive
def is_nan(number: float) -> bool:
    return math.isnan(number)


@primitive
def is_infinite(number: float) -> bool:
    return math.isinf(number)


@primitive
def divide(a: float, b: float) -> float:
    """Python would refuse to divide by zero."""
    return a / b if b else a * math.copysign(math.inf, b)


@primitive
def square_root(number: float) -> float:
    return math.sqrt(number) if number >= 0 else math.nan


@primitive
def fused_multiply_add(a: float, b: float, c: float, bits: int) -> int:
    """The bit pattern of a * b + c, rounded only once."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return from_float(a * b + c, bits)
    if not math.isfinite(c):  # even a product that a float could not hold does not cancel it
        return from_float(c, bits)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if exact == 0:  # only a float's zero has a sign
        return from_float(a * b + c, bits)
    return nearest_float(exact, bits)


@primitive
def whole_part(number: float, bits: int) -> int:
    """A number without its fraction, but no further from zero than 2 ** bits. A NaN gives 0."""
    limit = 1 << bits
    return 0 if math.isnan(number) else int(max(-limit, min(number, limit)))


def clamp(number: float, bits: int, is_signed: bool = True) -> Number:
    """The nearest integer of this width, rounding towards zero. A NaN gives 0."""
    return saturate(whole_part(number, bits), bits, is_signed)


def compare_floats(bits: int, a: Number, b: Number, code: str) -> Number:
    """Apply a condition code. One with a `u` also holds if the two are unordered, as with a NaN."""
    name = code.removeprefix("set")
    x, y = to_float(a, bits), to_float(b, bits)
    is_unordered = is_nan(x) | is_nan(y)
    without_a_relation = {"uo": is_unordered, "o": is_unordered ^ 1, "true": 1, "false": 0}
    if name in without_a_relation:
        return without_a_relation[name]
    relation = name[-2:]
    holds = (x < y) | (x > y) if relation == "ne" else getattr(operator, relation)(x, y)
    return holds | is_unordered if name.startswith("u") else holds


def is_signalling_nan(value: Number, bits: int) -> Number:
    quiet_bit = 1 << (SIGNIFICAND_BITS[bits] - 1)
    return is_nan(to_float(value, bits)) & ((value & quiet_bit) == 0)


def float_classes(bits: int, wanted: int) -> list[range]:
    """The bit patterns in the classes that `is_fpclass` is asked about. Each class is a bit of `wanted`."""
    smallest_normal = 1 << SIGNIFICAND_BITS[bits]
    infinity = EXPONENT[bits]
    first_quiet_nan = infinity + smallest_normal // 2
    sign = 1 << (bits - 1)
    # Zero, subnormal, normal, infinity, signalling NaN and quiet NaN: where each starts, and its number.
    starts = [0, 1, smallest_normal, infinity, infinity + 1, first_quiet_nan, sign]
    numbers_by_sign = {0: (6, 7, 8, 9, 0, 1), sign: (5, 4, 3, 2, 0, 1)}
    return [
        range(side + start, side + end)
        for side, numbers in numbers_by_sign.items()
        for number, start, end in zip(numbers, starts, starts[1:])
        if (wanted >> number) & 1
    ]


def is_in_classes(bits: int, value: Number, wanted: Number) -> Number:
    def is_in(patterns: range) -> Number:
        return (value >= patterns.start) & (value < patterns.stop)

    return any_of(
        (((wanted >> number) & 1) == 1) & is_in(patterns)
        for number in range(10)
        for patterns in float_classes(bits, 1 << number)
    )
