"""The operations on integers.

A definition gets `n`, the width of the first operand, and then the operands as unsigned bit patterns.
The numbers are exact, and the result is cut down afterwards.
"""

import operator
from collections.abc import Callable

from dagkit.ops import signatures
from dagkit.ops.bits import (
    Number,
    choose,
    compare_integers,
    mask,
    mirror,
    outside,
    quotient,
    remainder,
    saturate,
    signed,
)
from dagkit.ops.record import ASKED, Definition, define, opcode
from dagkit.ops.shapes import ANY, INTEGER, takes
from dagkit.ops.signatures import integer_binary, integer_ternary, integer_unary, shift

Exact = Callable[[Number, Number], Number]


# When a flag is broken, a result is poison, or the behaviour is undefined


def wraps_unsigned(exact: Exact) -> Definition:
    return lambda n, a, b: outside(exact(a, b), n, is_signed=False)


def wraps_signed(exact: Exact) -> Definition:
    return lambda n, a, b: outside(exact(signed(a, n), signed(b, n)), n, is_signed=True)


def no_wrap_flags(exact: Exact) -> dict[str, Definition]:
    """`nuw` and `nsw` promise that the exact result fits: as an unsigned number, and as a signed one."""
    return {"nuw": wraps_unsigned(exact), "nsw": wraps_signed(exact)}


def is_zero(n: int, a: Number) -> Number:
    return a == 0


def is_lowest(n: int, a: Number) -> Number:
    """Whether it is the most negative number, whose negation does not fit."""
    return a == (1 << (n - 1))


def shifts_too_far(n: int, a: Number, amount: Number) -> Number:
    return amount >= n


def shifts_out_ones(n: int, a: Number, amount: Number) -> Number:
    there_and_back = (a >> amount) << amount
    return there_and_back != a


def has_signed_remainder(n: int, a: Number, b: Number) -> Number:
    return remainder(signed(a, n), signed(b, n)) != 0


def is_lowest_by_minus_one(n: int, a: Number, b: Number) -> Number:
    return is_lowest(n, a) & (b == mask(n))


BY_ZERO = {"division by zero": lambda n, a, b: b == 0}
OVERFLOW = {"signed division overflows": is_lowest_by_minus_one}


# Arithmetic


@opcode("add", integer_binary, ir="add", flags=no_wrap_flags(operator.add), commutes=True)
def add(n: int, a: Number, b: Number) -> Number:
    """Integer addition, which wraps around."""
    return a + b


@opcode("sub", integer_binary, ir="sub", flags=no_wrap_flags(operator.sub))
def sub(n: int, a: Number, b: Number) -> Number:
    """Integer subtraction, which wraps around."""
    return a - b


@opcode("mul", integer_binary, ir="mul", flags=no_wrap_flags(operator.mul), commutes=True)
def mul(n: int, a: Number, b: Number) -> Number:
    """The low half of an integer product."""
    return a * b


@opcode("mulhu", integer_binary, commutes=True)
def mulhu(n: int, a: Number, b: Number) -> Number:
    """The high half of an unsigned product."""
    return (a * b) >> n


@opcode("mulhs", integer_binary, commutes=True)
def mulhs(n: int, a: Number, b: Number) -> Number:
    """The high half of a signed product."""
    return (signed(a, n) * signed(b, n)) >> n


@opcode("udiv", integer_binary, ir="udiv", undefined=BY_ZERO, flags={"exact": lambda n, a, b: (a % b) != 0})
def udiv(n: int, a: Number, b: Number) -> Number:
    """Unsigned division."""
    return a // b


@opcode(
    "sdiv", integer_binary, ir="sdiv", undefined=BY_ZERO | OVERFLOW, flags={"exact": has_signed_remainder}
)
def sdiv(n: int, a: Number, b: Number) -> Number:
    """Signed division, which rounds towards zero."""
    return quotient(signed(a, n), signed(b, n))


@opcode("urem", integer_binary, ir="urem", undefined=BY_ZERO)
def urem(n: int, a: Number, b: Number) -> Number:
    """The remainder of unsigned division."""
    return a - (a // b) * b


@opcode("srem", integer_binary, ir="srem", undefined=BY_ZERO | OVERFLOW)
def srem(n: int, a: Number, b: Number) -> Number:
    """The remainder of signed division."""
    return remainder(signed(a, n), signed(b, n))


# Logic and shifts


@opcode("and", integer_binary, ir="and", commutes=True)
def and_(n: int, a: Number, b: Number) -> Number:
    """Bitwise and."""
    return a & b


@opcode("or", integer_binary, ir="or", flags={"disjoint": lambda n, a, b: (a & b) != 0}, commutes=True)
def or_(n: int, a: Number, b: Number) -> Number:
    """Bitwise or."""
    return a | b


@opcode("xor", integer_binary, ir="xor", commutes=True)
def xor(n: int, a: Number, b: Number) -> Number:
    """Bitwise exclusive or. With all ones, it is `not`."""
    return a ^ b


SHL_FLAGS = {
    "nuw": lambda n, a, amount: outside(a << amount, n, is_signed=False),
    "nsw": lambda n, a, amount: outside(signed(a, n) << amount, n, is_signed=True),
}


@opcode("shl", shift, ir="shl", poison=shifts_too_far, flags=SHL_FLAGS, moves_bits=True)
def shl(n: int, a: Number, amount: Number) -> Number:
    """Shifts left."""
    return a << amount


@opcode("srl", shift, ir="lshr", poison=shifts_too_far, flags={"exact": shifts_out_ones}, moves_bits=True)
def srl(n: int, a: Number, amount: Number) -> Number:
    """Shifts right, filling with zeros."""
    return a >> amount


@opcode("sra", shift, ir="ashr", poison=shifts_too_far, flags={"exact": shifts_out_ones}, moves_bits=True)
def sra(n: int, a: Number, amount: Number) -> Number:
    """Shifts right, filling with the sign bit."""
    return signed(a, n) >> amount


@opcode("fshl", integer_ternary, ir="llvm.fshl", moves_bits=True)
def fshl(n: int, high: Number, low: Number, amount: Number) -> Number:
    """Joins two values, shifts them left together, and keeps the high half."""
    joined = (high << n) | low
    return (joined << (amount % n)) >> n


@opcode("fshr", integer_ternary, ir="llvm.fshr", moves_bits=True)
def fshr(n: int, high: Number, low: Number, amount: Number) -> Number:
    """Joins two values, shifts them right together, and keeps the low half."""
    joined = (high << n) | low
    return joined >> (amount % n)


@opcode("rotl", integer_binary, expansion=lambda a, amount: a.apply("fshl", a, amount))
def rotl(n: int, a: Number, amount: Number) -> Number:
    """Rotates left."""
    return fshl(n, a, a, amount)


@opcode("rotr", integer_binary, expansion=lambda a, amount: a.apply("fshr", a, amount))
def rotr(n: int, a: Number, amount: Number) -> Number:
    """Rotates right."""
    return fshr(n, a, a, amount)


# Comparing and choosing


@opcode("setcc", signatures.setcc, flags={"samesign": lambda n, a, b, code: signed(a ^ b, n) < 0})
def setcc(n: int, a: Number, b: Number, code: str) -> Number:
    """Compares two values, and gives 1 or 0."""
    return compare_integers(n, a, b, code)


@opcode("select", takes(INTEGER, ANY, ANY, gives=[ANY]))
def select(n: int, condition: Number, if_true: Number, if_false: Number) -> Number:
    """Gives its second operand if the first is true, and otherwise its third."""
    return choose(condition, if_true, if_false)


@opcode("smin", integer_binary, ir="llvm.smin", commutes=True)
def smin(n: int, a: Number, b: Number) -> Number:
    """The smaller of two signed integers."""
    return choose(signed(a, n) < signed(b, n), a, b)


@opcode("smax", integer_binary, ir="llvm.smax", commutes=True)
def smax(n: int, a: Number, b: Number) -> Number:
    """The larger of two signed integers."""
    return choose(signed(a, n) > signed(b, n), a, b)


@opcode("umin", integer_binary, ir="llvm.umin", commutes=True)
def umin(n: int, a: Number, b: Number) -> Number:
    """The smaller of two unsigned integers."""
    return choose(a < b, a, b)


@opcode("umax", integer_binary, ir="llvm.umax", commutes=True)
def umax(n: int, a: Number, b: Number) -> Number:
    """The larger of two unsigned integers."""
    return choose(a > b, a, b)


@opcode("scmp", signatures.three_way_comparison, ir="llvm.scmp")
def scmp(n: int, a: Number, b: Number) -> Number:
    """Compares signed integers, and gives -1, 0 or 1."""
    x, y = signed(a, n), signed(b, n)
    return (x > y) - (x < y)


@opcode("ucmp", signatures.three_way_comparison, ir="llvm.ucmp")
def ucmp(n: int, a: Number, b: Number) -> Number:
    """Compares unsigned integers, and gives -1, 0 or 1."""
    return (a > b) - (a < b)


@opcode("abs", integer_unary, ir="llvm.abs", flags={ASKED: is_lowest})
def abs_(n: int, a: Number) -> Number:
    """An integer's absolute value."""
    return abs(signed(a, n))


@opcode("abds", integer_binary, commutes=True, expansion=lambda a, b: a.apply("smax", b) - a.apply("smin", b))
def abds(n: int, a: Number, b: Number) -> Number:
    """The distance between two signed integers."""
    return abs(signed(a, n) - signed(b, n))


@opcode("abdu", integer_binary, commutes=True, expansion=lambda a, b: a.apply("umax", b) - a.apply("umin", b))
def abdu(n: int, a: Number, b: Number) -> Number:
    """The distance between two unsigned integers."""
    return abs(a - b)


@opcode("avgflooru", integer_binary, commutes=True, expansion=lambda a, b: (a & b) + ((a ^ b) >> 1))
def avgflooru(n: int, a: Number, b: Number) -> Number:
    """The mean of two unsigned integers, rounded down."""
    return (a + b) >> 1


@opcode("avgceilu", integer_binary, commutes=True, expansion=lambda a, b: (a | b) - ((a ^ b) >> 1))
def avgceilu(n: int, a: Number, b: Number) -> Number:
    """The mean of two unsigned integers, rounded up."""
    return (a + b + 1) >> 1


# Counting and reversing bits


@opcode("ctpop", integer_unary, ir="llvm.ctpop")
def ctpop(n: int, a: Number) -> Number:
    """Counts the bits that are set."""
    return a.bit_count()


@opcode("ctlz", integer_unary, ir="llvm.ctlz", flags={ASKED: is_zero})
def ctlz(n: int, a: Number) -> Number:
    """Counts the zeros above the highest set bit."""
    return n - a.bit_length()


@opcode("cttz", integer_unary, ir="llvm.cttz", flags={ASKED: is_zero})
def cttz(n: int, a: Number) -> Number:
    """Counts the zeros below the lowest set bit."""
    below_lowest_one = ~a & (a - 1) & mask(n)
    return below_lowest_one.bit_length()


@opcode("ctlz_zero_undef", integer_unary, poison=is_zero, expansion=lambda a: a.apply("ctlz"))
def ctlz_zero_undef(n: int, a: Number) -> Number:
    """`ctlz`, but with no result for zero."""
    return ctlz(n, a)


@opcode("cttz_zero_undef", integer_unary, poison=is_zero, expansion=lambda a: a.apply("cttz"))
def cttz_zero_undef(n: int, a: Number) -> Number:
    """`cttz`, but with no result for zero."""
    return cttz(n, a)


@opcode("bswap", signatures.byte_swap, ir="llvm.bswap", moves_bits=True)
def bswap(n: int, a: Number) -> Number:
    """Reverses the bytes."""
    return mirror(a, n, unit=8)


@opcode("bitreverse", integer_unary, ir="llvm.bitreverse", moves_bits=True)
def bitreverse(n: int, a: Number) -> Number:
    """Reverses the bits."""
    return mirror(a, n, unit=1)


# Saturating, and reporting overflow


@opcode("saddsat", integer_binary, ir="llvm.sadd.sat")
def saddsat(n: int, a: Number, b: Number) -> Number:
    """Signed addition that stops at the limits of its type."""
    return saturate(signed(a, n) + signed(b, n), n, is_signed=True)


@opcode("uaddsat", integer_binary, ir="llvm.uadd.sat")
def uaddsat(n: int, a: Number, b: Number) -> Number:
    """Unsigned addition that stops at the largest value."""
    return saturate(a + b, n, is_signed=False)


@opcode("ssubsat", integer_binary, ir="llvm.ssub.sat")
def ssubsat(n: int, a: Number, b: Number) -> Number:
    """Signed subtraction that stops at the limits of its type."""
    return saturate(signed(a, n) - signed(b, n), n, is_signed=True)


@opcode("usubsat", integer_binary, ir="llvm.usub.sat")
def usubsat(n: int, a: Number, b: Number) -> Number:
    """Unsigned subtraction that stops at zero."""
    return saturate(a - b, n, is_signed=False)


@opcode("sshlsat", integer_binary, ir="llvm.sshl.sat", poison=shifts_too_far)
def sshlsat(n: int, a: Number, amount: Number) -> Number:
    """A signed shift left that stops at the limits of its type."""
    return saturate(signed(a, n) << amount, n, is_signed=True)


@opcode("ushlsat", integer_binary, ir="llvm.ushl.sat", poison=shifts_too_far)
def ushlsat(n: int, a: Number, amount: Number) -> Number:
    """An unsigned shift left that stops at the largest value."""
    return saturate(a << amount, n, is_signed=False)


def define_with_overflow(name: str, meaning: str, compute: Definition, overflow: Definition) -> None:
    ir = f"llvm.{name.removesuffix('o')}.with.overflow"
    meaning += ", and whether it overflowed."
    define(name, meaning, signatures.with_overflow, ir, compute=compute, overflow=overflow)


define_with_overflow("saddo", "Signed addition", add, wraps_signed(operator.add))
define_with_overflow("uaddo", "Unsigned addition", add, wraps_unsigned(operator.add))
define_with_overflow("ssubo", "Signed subtraction", sub, wraps_signed(operator.sub))
define_with_overflow("usubo", "Unsigned subtraction", sub, wraps_unsigned(operator.sub))
define_with_overflow("smulo", "Signed multiplication", mul, wraps_signed(operator.mul))
define_with_overflow("umulo", "Unsigned multiplication", mul, wraps_unsigned(operator.mul))
