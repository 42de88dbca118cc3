"""The operations that change an integer's width, or only a value's type.

A cast's definition gets `n` and `m`, the widths of its operand and of its result, and then the operand.
"""

from typing import Any

from dagkit.ops import signatures
from dagkit.ops.bits import Number, choose, mask, outside, signed
from dagkit.ops.record import opcode
from dagkit.ops.signatures import integer_and_type, integer_extension

NamedType = Any  # the ValueType that an operand names

TRUNCATE_FLAGS = {
    "nuw": lambda n, m, a: outside(a, m, is_signed=False),
    "nsw": lambda n, m, a: outside(signed(a, n), m, is_signed=True),
}


def is_negative(n: int, m: int, a: Number) -> Number:
    return signed(a, n) < 0


def is_not_zero_extended(n: int, a: Number, narrow: NamedType) -> Number:
    return outside(a, narrow.bits, is_signed=False)


def is_not_sign_extended(n: int, a: Number, narrow: NamedType) -> Number:
    return outside(signed(a, n), narrow.bits, is_signed=True)


@opcode("truncate", signatures.integer_truncation, ir="trunc", flags=TRUNCATE_FLAGS, moves_bits=True)
def truncate(n: int, m: int, a: Number) -> Number:
    """Keeps the low bits."""
    return a


@opcode("zero_extend", integer_extension, ir="zext", flags={"nneg": is_negative}, moves_bits=True)
def zero_extend(n: int, m: int, a: Number) -> Number:
    """Widens an integer with zeros."""
    return a


@opcode("sign_extend", integer_extension, ir="sext", moves_bits=True)
def sign_extend(n: int, m: int, a: Number) -> Number:
    """Widens an integer with copies of its sign bit."""
    return signed(a, n)


@opcode("any_extend", integer_extension)
def any_extend(n: int, m: int, a: Number) -> Number:
    """Widens an integer with bits that nobody cares about."""
    return a  # folding chooses zeros, but the evaluator and the prover do not


@opcode("sign_extend_inreg", integer_and_type)
def sign_extend_inreg(n: int, a: Number, narrow: NamedType) -> Number:
    """Copies the sign bit of a value's low part to all the bits above it."""
    low_part = a & mask(narrow.bits)
    return signed(low_part, narrow.bits)


@opcode("AssertZext", integer_and_type, poison=is_not_zero_extended, expansion=lambda a, narrow: a)
def assert_zext(n: int, a: Number, narrow: NamedType) -> Number:
    """Its operand, which is promised to be a narrower type's, extended with zeros."""
    return a


@opcode("AssertSext", integer_and_type, poison=is_not_sign_extended, expansion=lambda a, narrow: a)
def assert_sext(n: int, a: Number, narrow: NamedType) -> Number:
    """Its operand, which is promised to be a narrower type's, extended with its sign."""
    return a


@opcode("bitcast", signatures.same_size, ir="bitcast")
def bitcast(n: int, m: int, a: Number) -> Number:
    """The same bits, as another type."""
    return a


@opcode("freeze", signatures.same_type, ir="freeze")
def freeze(n: int, a: Number) -> Number:
    """Its operand, with one definite value even if that was undef or poison."""
    return a


@opcode("build_pair", signatures.join_halves)
def build_pair(n: int, low: Number, high: Number) -> Number:
    """Joins a low half and a high half into one integer."""
    return (high << n) | low


@opcode("extract_element", signatures.choose_half)
def extract_element(n: int, a: Number, index: Number) -> Number:
    """The low half (0) or the high half (1) of an integer."""
    high_half = a >> (n // 2)
    return choose(index, high_half, a)
