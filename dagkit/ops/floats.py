"""The operations on floats.

A definition gets `n`, the width of the first operand, and then the operands as bit patterns.
A cast also gets `m`, the width of its result.
"""

import operator
from collections.abc import Callable

from dagkit.ops import ieee, signatures
from dagkit.ops.bits import Number, choose, mask, outside, signed
from dagkit.ops.casts import is_negative
from dagkit.ops.ieee import from_float, is_nan, to_float
from dagkit.ops.meaning import FAST_MATH_FLAGS
from dagkit.ops.record import Definition, define_ir, opcode
from dagkit.ops.signatures import float_binary, float_ternary, float_to_integer, float_unary, integer_to_float

FAST_MATH = ("fast", *FAST_MATH_FLAGS)


# Conversions


def does_not_fit(is_signed: bool) -> Definition:
    """When a float has no integer of the result's type."""

    def poison(n: int, m: int, a: Number) -> Number:
        number = to_float(a, n)
        return is_nan(number) | outside(ieee.whole_part(number, m), m, is_signed)

    return poison


@opcode("fp_to_sint", float_to_integer, ir="fptosi", poison=does_not_fit(is_signed=True))
def fp_to_sint(n: int, m: int, a: Number) -> Number:
    """Converts a float to a signed integer, rounding towards zero."""
    return ieee.clamp(to_float(a, n), m, is_signed=True)


@opcode("fp_to_sint_sat", float_to_integer, ir="llvm.fptosi.sat")
def fp_to_sint_sat(n: int, m: int, a: Number) -> Number:
    """Converts a float to the nearest signed integer that the type holds. A NaN gives 0."""
    return ieee.clamp(to_float(a, n), m, is_signed=True)


@opcode("sint_to_fp", integer_to_float, ir="sitofp")
def sint_to_fp(n: int, m: int, a: Number) -> Number:
    """Converts a signed integer to a float."""
    return ieee.nearest_float(signed(a, n), m)


@opcode("fp_to_uint", float_to_integer, ir="fptoui", poison=does_not_fit(is_signed=False))
def fp_to_uint(n: int, m: int, a: Number) -> Number:
    """Converts a float to an unsigned integer, rounding towards zero."""
    return ieee.clamp(to_float(a, n), m, is_signed=False)


@opcode("fp_to_uint_sat", float_to_integer, ir="llvm.fptoui.sat")
def fp_to_uint_sat(n: int, m: int, a: Number) -> Number:
    """Converts a float to the nearest unsigned integer that the type holds. A NaN gives 0."""
    return ieee.clamp(to_float(a, n), m, is_signed=False)


@opcode("uint_to_fp", integer_to_float, ir="uitofp", flags={"nneg": is_negative})
def uint_to_fp(n: int, m: int, a: Number) -> Number:
    """Converts an unsigned integer to a float."""
    return ieee.nearest_float(a, m)


@opcode("fp_round", signatures.float_truncation, ir="fptrunc", keywords=FAST_MATH)
def fp_round(n: int, m: int, a: Number) -> Number:
    """Rounds a double to a float."""
    return from_float(to_float(a, n), m)


@opcode("fp_extend", signatures.float_extension, ir="fpext", keywords=FAST_MATH)
def fp_extend(n: int, m: int, a: Number) -> Number:
    """Widens a float to a double."""
    return from_float(to_float(a, n), m)


# Arithmetic


def on_floats(function: Callable[..., float], n: int, *operands: Number) -> Number:
    """Apply a function to the numbers that the operands stand for, and round what it gives."""
    numbers = [to_float(operand, n) for operand in operands]
    return from_float(function(*numbers), n)


@opcode("fadd", float_binary, ir="fadd", keywords=FAST_MATH)
def fadd(n: int, a: Number, b: Number) -> Number:
    """Floating-point addition."""
    return on_floats(operator.add, n, a, b)


@opcode("fsub", float_binary, ir="fsub", keywords=FAST_MATH)
def fsub(n: int, a: Number, b: Number) -> Number:
    """Floating-point subtraction."""
    return on_floats(operator.sub, n, a, b)


@opcode("fmul", float_binary, ir="fmul", keywords=FAST_MATH)
def fmul(n: int, a: Number, b: Number) -> Number:
    """Floating-point multiplication."""
    return on_floats(operator.mul, n, a, b)


@opcode("fdiv", float_binary, ir="fdiv", keywords=FAST_MATH)
def fdiv(n: int, a: Number, b: Number) -> Number:
    """Floating-point division."""
    return on_floats(ieee.divide, n, a, b)


@opcode("fma", float_ternary)
def fma(n: int, a: Number, b: Number, c: Number) -> Number:
    """Multiplies two floats and adds a third, rounding only once."""
    return ieee.fused_multiply_add(to_float(a, n), to_float(b, n), to_float(c, n), n)


@opcode("fsqrt", float_unary, ir="llvm.sqrt")
def fsqrt(n: int, a: Number) -> Number:
    """The square root."""
    return on_floats(ieee.square_root, n, a)


# The sign bit


@opcode("fneg", float_unary, ir="fneg", keywords=FAST_MATH)
def fneg(n: int, a: Number) -> Number:
    """Flips a float's sign."""
    sign_bit = 1 << (n - 1)
    return a ^ sign_bit


@opcode("fabs", float_unary, ir="llvm.fabs", moves_bits=True)
def fabs(n: int, a: Number) -> Number:
    """Clears a float's sign."""
    return a & mask(n - 1)


@opcode("fcopysign", float_binary, ir="llvm.copysign", moves_bits=True)
def fcopysign(n: int, a: Number, b: Number) -> Number:
    """The first float with the sign of the second."""
    magnitude = a & mask(n - 1)
    sign = b & (1 << (n - 1))
    return magnitude | sign


# Comparing and choosing


def is_below(n: int, a: Number, b: Number) -> Number:
    """The order of `minnum` and `maxnum`: that of `<`, but with -0.0 below +0.0."""
    x, y = to_float(a, n), to_float(b, n)
    is_the_lower_zero = (x == y) & (signed(a, n) < 0)
    return (x < y) | is_the_lower_zero


@opcode("fminnum", float_binary, ir="llvm.minnum")
def fminnum(n: int, a: Number, b: Number) -> Number:
    """The smaller of two floats, ignoring a NaN. -0.0 is below +0.0."""
    return choose(is_below(n, a, b) | is_nan(to_float(b, n)), a, b)


@opcode("fmaxnum", float_binary, ir="llvm.maxnum")
def fmaxnum(n: int, a: Number, b: Number) -> Number:
    """The larger of two floats, ignoring a NaN. +0.0 is above -0.0."""
    return choose(is_below(n, b, a) | is_nan(to_float(b, n)), a, b)


@opcode("is_fpclass", signatures.float_class_test, ir="llvm.is.fpclass")
def is_fpclass(n: int, a: Number, classes: Number) -> Number:
    """Whether a float is in one of some classes, such as NaN, infinite, subnormal or zero."""
    return ieee.is_in_classes(n, a, classes)


# Those of the IR that have no node of their own

define_ir("fcmp", "Compares two floats.", signatures.fcmp, compute=ieee.compare_floats, keywords=FAST_MATH)
define_ir("frem", "The remainder of floating-point division.", float_binary, keywords=FAST_MATH)
define_ir("llvm.fmuladd", "Multiplies two floats and adds a third, rounding once or twice.", float_ternary)
define_ir("llvm.fma", "Multiplies two floats and adds a third, rounding only once.", float_ternary)
for rounding in ("floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"):
    define_ir(f"llvm.{rounding}", f"Rounds to a whole number, as C's `{rounding}` does.", float_unary)
for extreme in ("minimum", "maximum"):
    define_ir(f"llvm.{extreme}", f"The {extreme} of two floats, or a NaN if either is one.", float_binary)
