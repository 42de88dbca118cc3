"""The operations on integers. In a definition, `n` is the first operand's width and `m` the result's."""

from collections.abc import Callable
from operator import add, methodcaller, mul, sub

from dagkit.ops import bits
from dagkit.ops.bits import Number, choose, mask, outside, quotient, remainder, saturate, signed
from dagkit.ops.record import ASKED, OPCODES, Definition, define

UNARY, BINARY, SHIFT, OVERFLOW = "int (int)", "int (int, int)", "int (int, amount)", "int, bool (int, int)"


def wraps(exactly: Callable[[Number, Number], Number]) -> dict[str, Definition]:
    """`nuw` and `nsw` promise that the exact result fits: as an unsigned number, and as a signed one."""
    return {
        "nuw": lambda n, a, b: outside(exactly(a, b), n, is_signed=False),
        "nsw": lambda n, a, b: outside(exactly(signed(a, n), signed(b, n)), n, is_signed=True),
    }


def too_far(n: int, a: Number, amount: Number) -> Number:
    return amount >= n


def loses_bits(n: int, a: Number, amount: Number) -> Number:
    return a >> amount << amount != a


DIVIDES = {"division by zero": lambda n, a, b: b == 0}
DIVIDES_SIGNED = DIVIDES | {"signed division overflows": lambda n, a, b: (a == 1 << n - 1) & (b == mask(n))}

# fmt: off
define("add", "Integer addition, which wraps around.", BINARY, "add",
       compute=lambda n, a, b: a + b, flags=wraps(add), commutes=True)
define("sub", "Integer subtraction, which wraps around.", BINARY, "sub",
       compute=lambda n, a, b: a - b, flags=wraps(sub))
define("mul", "The low half of an integer product.", BINARY, "mul",
       compute=lambda n, a, b: a * b, flags=wraps(mul), commutes=True)
define("mulhu", "The high half of an unsigned product.", BINARY,
       compute=lambda n, a, b: a * b >> n, commutes=True)
define("mulhs", "The high half of a signed product.", BINARY,
       compute=lambda n, a, b: signed(a, n) * signed(b, n) >> n, commutes=True)
define("udiv", "Unsigned division.", BINARY, "udiv",
       compute=lambda n, a, b: a // b, undefined=DIVIDES, flags={"exact": lambda n, a, b: a % b != 0})
define("sdiv", "Signed division, which rounds towards zero.", BINARY, "sdiv",
       compute=lambda n, a, b: quotient(signed(a, n), signed(b, n)), undefined=DIVIDES_SIGNED,
       flags={"exact": lambda n, a, b: remainder(signed(a, n), signed(b, n)) != 0})
define("urem", "The remainder of unsigned division.", BINARY, "urem",
       compute=lambda n, a, b: a - a // b * b, undefined=DIVIDES)
define("srem", "The remainder of signed division.", BINARY, "srem",
       compute=lambda n, a, b: remainder(signed(a, n), signed(b, n)), undefined=DIVIDES_SIGNED)

define("and", "Bitwise and.", BINARY, "and", compute=lambda n, a, b: a & b, commutes=True)
define("or", "Bitwise or.", BINARY, "or",
       compute=lambda n, a, b: a | b, flags={"disjoint": lambda n, a, b: a & b != 0}, commutes=True)
define("xor", "Bitwise exclusive or. With all ones, it is `not`.", BINARY, "xor",
       compute=lambda n, a, b: a ^ b, commutes=True)
define("shl", "Shifts left.", SHIFT, "shl",
       compute=lambda n, a, b: a << b, poison=too_far, moves_bits=True,
       flags={"nuw": lambda n, a, b: outside(a << b, n, is_signed=False),
              "nsw": lambda n, a, b: outside(signed(a, n) << b, n, is_signed=True)})
define("srl", "Shifts right, filling with zeros.", SHIFT, "lshr",
       compute=lambda n, a, b: a >> b, poison=too_far, flags={"exact": loses_bits}, moves_bits=True)
define("sra", "Shifts right, filling with the sign bit.", SHIFT, "ashr",
       compute=lambda n, a, b: signed(a, n) >> b, poison=too_far, flags={"exact": loses_bits},
       moves_bits=True)
define("fshl", "Joins two values, shifts them left together, and keeps the high half.", "int (int, int, int)",
       "llvm.fshl", compute=lambda n, a, b, c: (a << n | b) << c % n >> n, moves_bits=True)
define("fshr", "Joins two values, shifts them right together, and keeps the low half.", "int (int, int, int)",
       "llvm.fshr", compute=lambda n, a, b, c: (a << n | b) >> c % n, moves_bits=True)
define("rotl", "Rotates left.", BINARY,
       compute=lambda n, a, b: (a << n | a) << b % n >> n, expansion=lambda a, b: a.apply("fshl", a, b))
define("rotr", "Rotates right.", BINARY,
       compute=lambda n, a, b: (a << n | a) >> b % n, expansion=lambda a, b: a.apply("fshr", a, b))

define("setcc", "Compares two values, and gives 1 or 0.", "to_int (any, same, ch)",
       compute=bits.compare_integers, flags={"samesign": lambda n, a, b, code: signed(a ^ b, n) < 0})
define("select", "Gives its second operand if the first is true, and otherwise its third.",
       "any (size, any, any)", compute=lambda n, condition, a, b: choose(condition, a, b))
define("smin", "The smaller of two signed integers.", BINARY, "llvm.smin",
       compute=lambda n, a, b: choose(signed(a, n) < signed(b, n), a, b), commutes=True)
define("smax", "The larger of two signed integers.", BINARY, "llvm.smax",
       compute=lambda n, a, b: choose(signed(a, n) > signed(b, n), a, b), commutes=True)
define("umin", "The smaller of two unsigned integers.", BINARY, "llvm.umin",
       compute=lambda n, a, b: choose(a < b, a, b), commutes=True)
define("umax", "The larger of two unsigned integers.", BINARY, "llvm.umax",
       compute=lambda n, a, b: choose(a > b, a, b), commutes=True)
define("scmp", "Compares signed integers, and gives -1, 0 or 1.", "order (int, int)", "llvm.scmp",
       compute=lambda n, a, b: (signed(a, n) > signed(b, n)) - (signed(a, n) < signed(b, n)))
define("ucmp", "Compares unsigned integers, and gives -1, 0 or 1.", "order (int, int)", "llvm.ucmp",
       compute=lambda n, a, b: (a > b) - (a < b))
define("abs", "An integer's absolute value.", UNARY, "llvm.abs",
       compute=lambda n, a: abs(signed(a, n)), flags={ASKED: lambda n, a: a == 1 << n - 1})
define("abds", "The distance between two signed integers.", BINARY, commutes=True,
       compute=lambda n, a, b: abs(signed(a, n) - signed(b, n)),
       expansion=lambda a, b: a.apply("smax", b) - a.apply("smin", b))
define("abdu", "The distance between two unsigned integers.", BINARY, commutes=True,
       compute=lambda n, a, b: abs(a - b), expansion=lambda a, b: a.apply("umax", b) - a.apply("umin", b))
define("avgflooru", "The mean of two unsigned integers, rounded down.", BINARY, commutes=True,
       compute=lambda n, a, b: a + b >> 1, expansion=lambda a, b: (a & b) + ((a ^ b) >> 1))
define("avgceilu", "The mean of two unsigned integers, rounded up.", BINARY, commutes=True,
       compute=lambda n, a, b: a + b + 1 >> 1, expansion=lambda a, b: (a | b) - ((a ^ b) >> 1))

define("ctpop", "Counts the bits that are set.", UNARY, "llvm.ctpop", compute=lambda n, a: a.bit_count())
define("ctlz", "Counts the zeros above the highest set bit.", UNARY, "llvm.ctlz",
       compute=lambda n, a: n - a.bit_length(), flags={ASKED: lambda n, a: a == 0})
define("cttz", "Counts the zeros below the lowest set bit.", UNARY, "llvm.cttz",
       compute=lambda n, a: (~a & a - 1 & mask(n)).bit_length(), flags={ASKED: lambda n, a: a == 0})
for count in ("ctlz", "cttz"):
    define(f"{count}_zero_undef", f"`{count}`, but with no result for zero.", UNARY,
           compute=OPCODES[count].compute, poison=lambda n, a: a == 0,
           expansion=methodcaller("apply", count))
define("bswap", "Reverses the bytes.", "bytes (bytes)", "llvm.bswap",
       compute=lambda n, a: bits.mirror(a, n, 8), moves_bits=True)
define("bitreverse", "Reverses the bits.", UNARY, "llvm.bitreverse",
       compute=lambda n, a: bits.mirror(a, n, 1), moves_bits=True)

define("saddsat", "Signed addition that stops at the limits of its type.", BINARY, "llvm.sadd.sat",
       compute=lambda n, a, b: saturate(signed(a, n) + signed(b, n), n, is_signed=True))
define("uaddsat", "Unsigned addition that stops at the largest value.", BINARY, "llvm.uadd.sat",
       compute=lambda n, a, b: saturate(a + b, n, is_signed=False))
define("ssubsat", "Signed subtraction that stops at the limits of its type.", BINARY, "llvm.ssub.sat",
       compute=lambda n, a, b: saturate(signed(a, n) - signed(b, n), n, is_signed=True))
define("usubsat", "Unsigned subtraction that stops at zero.", BINARY, "llvm.usub.sat",
       compute=lambda n, a, b: saturate(a - b, n, is_signed=False))
define("sshlsat", "A signed shift left that stops at the limits of its type.", BINARY, "llvm.sshl.sat",
       compute=lambda n, a, b: saturate(signed(a, n) << b, n, is_signed=True), poison=too_far)
define("ushlsat", "An unsigned shift left that stops at the largest value.", BINARY, "llvm.ushl.sat",
       compute=lambda n, a, b: saturate(a << b, n, is_signed=False), poison=too_far)
define("saddo", "Signed addition, and whether it overflowed.", OVERFLOW, "llvm.sadd.with.overflow",
       compute=lambda n, a, b: a + b, overflow=wraps(add)["nsw"])
define("uaddo", "Unsigned addition, and whether it overflowed.", OVERFLOW, "llvm.uadd.with.overflow",
       compute=lambda n, a, b: a + b, overflow=wraps(add)["nuw"])
define("ssubo", "Signed subtraction, and whether it overflowed.", OVERFLOW, "llvm.ssub.with.overflow",
       compute=lambda n, a, b: a - b, overflow=wraps(sub)["nsw"])
define("usubo", "Unsigned subtraction, and whether it overflowed.", OVERFLOW, "llvm.usub.with.overflow",
       compute=lambda n, a, b: a - b, overflow=wraps(sub)["nuw"])
define("smulo", "Signed multiplication, and whether it overflowed.", OVERFLOW, "llvm.smul.with.overflow",
       compute=lambda n, a, b: a * b, overflow=wraps(mul)["nsw"])
define("umulo", "Unsigned multiplication, and whether it overflowed.", OVERFLOW, "llvm.umul.with.overflow",
       compute=lambda n, a, b: a * b, overflow=wraps(mul)["nuw"])

define("truncate", "Keeps the low bits.", "narrower (int)", "trunc",
       compute=lambda n, m, a: a, moves_bits=True,
       flags={"nuw": lambda n, m, a: outside(a, m, is_signed=False),
              "nsw": lambda n, m, a: outside(signed(a, n), m, is_signed=True)})
define("zero_extend", "Widens an integer with zeros.", "wider (int)", "zext",
       compute=lambda n, m, a: a, flags={"nneg": lambda n, m, a: signed(a, n) < 0}, moves_bits=True)
define("sign_extend", "Widens an integer with copies of its sign bit.", "wider (int)", "sext",
       compute=lambda n, m, a: signed(a, n), moves_bits=True)
define("any_extend", "Widens an integer with bits that nobody cares about.", "wider (int)",
       compute=lambda n, m, a: a)  # folding chooses zeros; the evaluator and the prover do not
define("sign_extend_inreg", "Copies the sign bit of a value's low part to all the bits above it.",
       "int (int, ch)", compute=lambda n, a, low: signed(a & mask(low.bits), low.bits))
define("AssertZext", "Its operand, which is promised to be a narrower type's, extended with zeros.",
       "int (int, ch)", compute=lambda n, a, low: a, expansion=lambda a, low: a,
       poison=lambda n, a, low: outside(a, low.bits, is_signed=False))
define("AssertSext", "Its operand, which is promised to be a narrower type's, extended with its sign.",
       "int (int, ch)", compute=lambda n, a, low: a, expansion=lambda a, low: a,
       poison=lambda n, a, low: outside(signed(a, n), low.bits, is_signed=True))
define("bitcast", "The same bits, as another type.", "same_size (any)", "bitcast", compute=lambda n, m, a: a)
define("freeze", "Its operand, with one definite value even if that was undef or poison.", "same (any)",
       "freeze", compute=lambda n, a: a)
define("build_pair", "Joins a low half and a high half into one integer.", "double_width (int, int)",
       compute=lambda n, low, high: high << n | low)
define("extract_element", "The low half (0) or the high half (1) of an integer.", "half_width (int, size)",
       compute=lambda n, a, half: choose(half, a >> n // 2, a))
# fmt: on
