"""The operations on floats. Like every other value, a float is held as its bit pattern."""

import ctypes
import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction

from dagkit.ops.bits import compare_integers, mask, outside, saturate, signed
from dagkit.ops.record import Definition, define, define_ir

EXPONENT = {32: 0xFF << 23, 64: 0x7FF << 52}  # all ones in an infinity or a NaN
FAST_MATH = "fast nnan ninf nsz arcp contract afn reassoc"


def to_float(value: int, bits: int) -> float:
    return float(struct.unpack("<f" if bits == 32 else "<d", value.to_bytes(bits // 8, "little"))[0])


def from_float(number: float, bits: int) -> int:
    return int.from_bytes(bytes(ctypes.c_float(number) if bits == 32 else ctypes.c_double(number)), "little")


def nearest_float(exact: int | Fraction, bits: int) -> int:
    """Going through a double would round twice, so an inexact double is made odd, which settles every tie."""
    if abs(Fraction(exact)) >= (1 << 1024) - (1 << 970):
        return from_float(math.inf if exact > 0 else -math.inf, bits)
    double = float(exact)
    if bits == 32 and double != exact and from_float(double, 64) % 2 == 0:
        double = math.nextafter(double, math.inf if exact > double else -math.inf)
    return from_float(double, bits)


def float_classes(bits: int, wanted: int) -> list[range]:
    """The bit patterns in the classes that `is_fpclass` is asked about. Each class is a bit of `wanted`."""
    infinity, sign = EXPONENT[bits], 1 << bits - 1
    smallest_normal = infinity & -infinity
    starts = [0, 1, smallest_normal, infinity, infinity + 1, infinity + smallest_normal // 2, sign]
    # Zero, subnormal, normal, infinity, signalling NaN and quiet NaN, for each sign.
    numbers = {0: (6, 7, 8, 9, 0, 1), sign: (5, 4, 3, 2, 0, 1)}
    return [
        range(side + start, side + end)
        for side in numbers
        for number, start, end in zip(numbers[side], starts, starts[1:])
        if wanted >> number & 1
    ]


def clamp(number: float, bits: int, is_signed: bool = True) -> int:
    """The nearest integer of this width, rounding towards zero. A NaN gives 0."""
    return 0 if math.isnan(number) else int(saturate(number, bits, is_signed))


def condition_code(predicate: str) -> str:
    """The SelectionDAG's name for an icmp or fcmp predicate: `slt` is `setlt`, `oeq` is `setoeq`."""
    return "set" + {"ord": "o", "uno": "uo"}.get(predicate, predicate.removeprefix("s"))


def compare(code: str, a: int, b: int, bits: int, is_float: bool = False) -> bool:
    """Apply a condition code. Its `u` means unsigned for integers, and "or unordered" for floats."""
    if not is_float:
        return bool(compare_integers(bits, a, b, code))
    name, x, y = code.removeprefix("set"), to_float(a, bits), to_float(b, bits)
    if math.isnan(x) or math.isnan(y):
        return name.startswith("u") or name == "true"
    if name in ("o", "uo", "true", "false"):
        return name in ("o", "true")
    return bool(getattr(operator, name[-2:])(x, y))


def is_below(a: float, b: float) -> bool:
    """The order of `minnum` and `maxnum`: that of `<`, but with -0.0 below +0.0."""
    return a < b or (a == b and math.copysign(1, a) < math.copysign(1, b))


def on_floats(function: Callable[..., float]) -> Definition:
    return lambda n, *operands: from_float(function(*[to_float(each, n) for each in operands]), n)


def fused_multiply_add(n: int, *operands: int) -> int:
    a, b, c = (to_float(each, n) for each in operands)
    if not (math.isfinite(a) and math.isfinite(b)):
        return from_float(a * b + c, n)
    if not math.isfinite(c):  # even a product that a float could not hold does not cancel it
        return from_float(c, n)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return nearest_float(exact, n) if exact else from_float(a * b + c, n)  # only a float's zero has a sign


def define_conversions(letter: str, kind: str, is_signed: bool) -> None:
    """The three conversions between a float and one kind of integer."""

    def convert(n: int, m: int, a: int) -> int:
        return clamp(to_float(a, n), m, is_signed)

    def does_not_fit(n: int, m: int, a: int) -> bool:
        return not math.isfinite(to_float(a, n)) or outside(int(to_float(a, n)), m, is_signed)

    # fmt: off
    define(f"fp_to_{letter}int", f"Converts a float to {kind} integer, rounding towards zero.",
           "to_int (float)", f"fpto{letter}i", compute=convert, poison=does_not_fit)
    define(f"fp_to_{letter}int_sat", f"Converts a float to the nearest {kind.split()[1]} integer that the "
           "type holds. A NaN gives 0.", "to_int (float)", f"llvm.fpto{letter}i.sat", compute=convert)
    define(f"{letter}int_to_fp", f"Converts {kind} integer to a float.", "to_float (int)", f"{letter}itofp",
           compute=lambda n, m, a: nearest_float(signed(a, n) if is_signed else a, m),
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
       compute=on_floats(lambda a, b: a / b if b else a * math.copysign(math.inf, b)), words=FAST_MATH)
define("fma", "Multiplies two floats and adds a third, rounding only once.", TERNARY,
       compute=fused_multiply_add)
define("fsqrt", "The square root.", UNARY, "llvm.sqrt",
       compute=on_floats(lambda a: math.sqrt(a) if a >= 0 else math.nan))
define("fneg", "Flips a float's sign.", UNARY, "fneg", compute=lambda n, a: a ^ 1 << n - 1, words=FAST_MATH)
define("fabs", "Clears a float's sign.", UNARY, "llvm.fabs",
       compute=lambda n, a: a & mask(n - 1), moves_bits=True)
define("fcopysign", "The first float with the sign of the second.", BINARY, "llvm.copysign",
       compute=lambda n, a, b: a & mask(n - 1) | b & 1 << n - 1, moves_bits=True)
define("fminnum", "The smaller of two floats, ignoring a NaN. -0.0 is below +0.0.", BINARY, "llvm.minnum",
       compute=on_floats(lambda a, b: a if is_below(a, b) or math.isnan(b) else b))
define("fmaxnum", "The larger of two floats, ignoring a NaN. +0.0 is above -0.0.", BINARY, "llvm.maxnum",
       compute=on_floats(lambda a, b: a if is_below(b, a) or math.isnan(b) else b))
define("fp_round", "Rounds a double to a float.", "narrower (float)", "fptrunc",
       compute=lambda n, m, a: from_float(to_float(a, n), m), words=FAST_MATH)
define("fp_extend", "Widens a float to a double.", "wider (float)", "fpext",
       compute=lambda n, m, a: from_float(to_float(a, n), m), words=FAST_MATH)
define("is_fpclass", "Whether a float is in one of some classes, such as NaN, infinite, subnormal or zero.",
       "bool (float, classes)", "llvm.is.fpclass",
       compute=lambda n, a, wanted: any(x.start <= a < x.stop for x in float_classes(n, wanted)))

define_ir("fcmp", "Compares two floats.", "bool (float, float)", words=FAST_MATH)
define_ir("frem", "The remainder of floating-point division.", BINARY, words=FAST_MATH)
define_ir("llvm.fmuladd", "Multiplies two floats and adds a third, rounding once or twice.", TERNARY)
define_ir("llvm.fma", "Multiplies two floats and adds a third, rounding only once.", TERNARY)
for way in ("floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"):
    define_ir(f"llvm.{way}", f"Rounds to a whole number, as C's `{way}` does.", UNARY)
for which in ("minimum", "maximum"):
    define_ir(f"llvm.{which}", f"The {which} of two floats, or a NaN if either is one.", BINARY)
# fmt: on
