"""The operations on floats. In a definition, `n` is the first operand's width and `m` the result's."""

import operator
from collections.abc import Callable

from dagkit.ops import ieee
from dagkit.ops.bits import Number, choose, mask, outside, signed
from dagkit.ops.ieee import from_float, is_nan, to_float
from dagkit.ops.record import Definition, define, define_ir

FAST_MATH = "fast nnan ninf nsz arcp contract afn reassoc"


def on_floats(function: Callable[..., float]) -> Definition:
    """The definition that applies a function to the operands' numbers, and rounds what it gives."""

    def compute(n: int, *operands: Number) -> Number:
        numbers = [to_float(operand, n) for operand in operands]
        return from_float(function(*numbers), n)

    return compute


def fused_multiply_add(n: int, a: Number, b: Number, c: Number) -> Number:
    return ieee.fused_multiply_add(to_float(a, n), to_float(b, n), to_float(c, n), n)


def is_below(n: int, a: Number, b: Number) -> Number:
    """The order of `minnum` and `maxnum`: that of `<`, but with -0.0 below +0.0."""
    x, y = to_float(a, n), to_float(b, n)
    is_the_lower_zero = (x == y) & (signed(a, n) < 0)
    return (x < y) | is_the_lower_zero


def smaller_number(n: int, a: Number, b: Number) -> Number:
    return choose(is_below(n, a, b) | is_nan(to_float(b, n)), a, b)


def larger_number(n: int, a: Number, b: Number) -> Number:
    return choose(is_below(n, b, a) | is_nan(to_float(b, n)), a, b)


def define_conversions(letter: str, kind: str, is_signed: bool) -> None:
    """The three conversions between a float and one kind of integer."""

    def convert(n: int, m: int, a: Number) -> Number:
        return ieee.clamp(to_float(a, n), m, is_signed)

    def does_not_fit(n: int, m: int, a: Number) -> Number:
        number = to_float(a, n)
        return is_nan(number) | outside(ieee.whole_part(number, m), m, is_signed)

    # fmt: off
    define(f"fp_to_{letter}int", f"Converts a float to {kind} integer, rounding towards zero.",
           "to_int (float)", f"fpto{letter}i", compute=convert, poison=does_not_fit)
    define(f"fp_to_{letter}int_sat", f"Converts a float to the nearest {kind.split()[1]} integer that the "
           "type holds. A NaN gives 0.", "to_int (float)", f"llvm.fpto{letter}i.sat", compute=convert)
    define(f"{letter}int_to_fp", f"Converts {kind} integer to a float.", "to_float (int)", f"{letter}itofp",
           compute=lambda n, m, a: ieee.nearest_float(signed(a, n) if is_signed else a, m),
           flags={} if is_signed else {"nneg": lambda n, m, a: signed(a, n) < 0})
    # fmt: on


UNARY, BINARY, TERNARY = "float (float)", "float (float, float)", "float (float, float, float)"

# fmt: off
define_conversions("s", "a signed", is_signed=True)
define_conversions("u", "an unsigned", is_signed=False)
define("fadd", "Floating-point addition.", BINARY, "fadd", compute=on_floats(operator.add), words=FAST_MATH)
define("fsub", "Floating-point subtraction.", BINARY, "fsub",
       compute=on_floats(operator.sub), words=FAST_MATH)
define("fmul", "Floating-point multiplication.", BINARY, "fmul",
       compute=on_floats(operator.mul), words=FAST_MATH)
define("fdiv", "Floating-point division.", BINARY, "fdiv",
       compute=on_floats(ieee.divide), words=FAST_MATH)
define("fma", "Multiplies two floats and adds a third, rounding only once.", TERNARY,
       compute=fused_multiply_add)
define("fsqrt", "The square root.", UNARY, "llvm.sqrt",
       compute=on_floats(ieee.square_root))
define("fneg", "Flips a float's sign.", UNARY, "fneg", compute=lambda n, a: a ^ 1 << n - 1, words=FAST_MATH)
define("fabs", "Clears a float's sign.", UNARY, "llvm.fabs",
       compute=lambda n, a: a & mask(n - 1), moves_bits=True)
define("fcopysign", "The first float with the sign of the second.", BINARY, "llvm.copysign",
       compute=lambda n, a, b: a & mask(n - 1) | b & 1 << n - 1, moves_bits=True)
define("fminnum", "The smaller of two floats, ignoring a NaN. -0.0 is below +0.0.", BINARY, "llvm.minnum",
       compute=smaller_number)
define("fmaxnum", "The larger of two floats, ignoring a NaN. +0.0 is above -0.0.", BINARY, "llvm.maxnum",
       compute=larger_number)
define("fp_round", "Rounds a double to a float.", "narrower (float)", "fptrunc",
       compute=lambda n, m, a: from_float(to_float(a, n), m), words=FAST_MATH)
define("fp_extend", "Widens a float to a double.", "wider (float)", "fpext",
       compute=lambda n, m, a: from_float(to_float(a, n), m), words=FAST_MATH)
define("is_fpclass", "Whether a float is in one of some classes, such as NaN, infinite, subnormal or zero.",
       "bool (float, classes)", "llvm.is.fpclass",
       compute=ieee.is_in_classes)

define_ir("fcmp", "Compares two floats.", "bool (float, float)", compute=ieee.compare_floats, words=FAST_MATH)
define_ir("frem", "The remainder of floating-point division.", BINARY, words=FAST_MATH)
define_ir("llvm.fmuladd", "Multiplies two floats and adds a third, rounding once or twice.", TERNARY)
define_ir("llvm.fma", "Multiplies two floats and adds a third, rounding only once.", TERNARY)
for way in ("floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"):
    define_ir(f"llvm.{way}", f"Rounds to a whole number, as C's `{way}` does.", UNARY)
for which in ("minimum", "maximum"):
    define_ir(f"llvm.{which}", f"The {which} of two floats, or a NaN if either is one.", BINARY)
# fmt: on
