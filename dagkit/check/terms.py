"""The second kind of number that `ops.bits` speaks of: one that depends on inputs, held as z3 terms."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import z3

from dagkit.ops import integer_range

LONGEST_SHIFT = 128  # a longer one is poison at every width that the prover takes
Operator = Callable[[Any, Any], Any]


def _arithmetic(apply: Operator) -> Callable[[Term, Term | int], Term]:
    """The low bits of a sum or a product need only the operands' low bits, and its extremes only theirs."""

    def method(a: Term, other: Term | int) -> Term:
        b = term(other)
        corners = [apply(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return Term(min(corners), max(corners), lambda width: apply(a.bits(width), b.bits(width)))

    return method


def _bitwise(apply: Operator) -> Callable[[Term, Term | int], Term]:
    def method(a: Term, other: Term | int) -> Term:
        b = term(other)
        low, high = integer_range(*_room_for(a, b))
        return Term(low, high, lambda width: apply(a.bits(width), b.bits(width)))

    return method


def _whole(if_unsigned: Operator, if_signed: Operator) -> Callable[[Term, Term | int], Term]:
    """An operation that needs all the bits of its operands."""

    def method(a: Term, other: Term | int) -> Term:
        b = term(other)
        width, is_signed = _room_for(a, b)
        result = (if_signed if is_signed else if_unsigned)(a.bits(width), b.bits(width))
        if z3.is_bool(result):
            return of_bits(z3.If(result, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1)))
        return of_bits(result, is_signed)

    return method


class Term:
    """An exact integer from `low` to `high`. `bits(width)` gives so many of its low bits, as a z3 term.

    Bits are made only when they are asked for. So a 32-bit `mul` becomes a 32-bit product, though its
    definition multiplies exactly.
    """

    def __init__(self, low: int, high: int, bits: Callable[[int], Any]) -> None:
        self.low, self.high, self.bits = low, high, cache(bits)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __and__ = __rand__ = _bitwise(operator.and_)
    __or__ = __ror__ = _bitwise(operator.or_)
    __xor__ = __rxor__ = _bitwise(operator.xor)
    __rshift__ = _whole(z3.LShR, operator.rshift)
    # `//` and `%` are for numbers that are not negative, where Python and C agree.
    __floordiv__ = quotient = _whole(z3.UDiv, operator.truediv)
    __mod__ = _whole(z3.URem, z3.SRem)
    __eq__ = _whole(operator.eq, operator.eq)  # type: ignore[assignment]
    __ne__ = _whole(operator.ne, operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _whole(z3.ULT, operator.lt), _whole(z3.ULE, operator.le)
    __gt__, __ge__ = _whole(z3.UGT, operator.gt), _whole(z3.UGE, operator.ge)

    def __bool__(self) -> bool:
        raise TypeError("an opcode's definition cannot branch on a number: use `choose`")

    def __rsub__(self, other: int) -> Term:
        return term(other) - self

    def __invert__(self) -> Term:
        return Term(~self.high, ~self.low, lambda width: ~self.bits(width))

    def __abs__(self) -> Term:
        return (self < 0).choose(0 - self, self)

    def __lshift__(self, other: Term | int) -> Term:
        amount = term(other)
        longest = min(amount.high, LONGEST_SHIFT)

        def bits(width: int) -> Any:
            room = max(width, amount.high.bit_length())
            return of_bits(self.bits(room) << amount.bits(room)).bits(width)

        return Term(min(self.low, 0) << longest, max(self.high, 0) << longest, bits)

    def signed(self, width: int) -> Term:
        return of_bits(self.bits(width), is_signed=True)

    def is_true(self) -> Any:
        return self.bits(_room_for(self)[0]) != 0

    def choose(self, if_true: Term | int, if_false: Term | int) -> Term:
        a, b = term(if_true), term(if_false)
        low, high = min(a.low, b.low), max(a.high, b.high)
        return Term(low, high, lambda width: z3.If(self.is_true(), a.bits(width), b.bits(width)))

    def bit_count(self) -> Term:
        width = _room_for(self)[0]
        return sum((of_bits(z3.Extract(bit, bit, self.bits(width))) for bit in range(width)), term(0))

    def bit_length(self) -> Term:
        length = term(0)
        for bit in range(_room_for(self)[0]):
            length = (self >= 1 << bit).choose(bit + 1, length)
        return length


def term(number: Term | int) -> Term:
    if isinstance(number, Term):
        return number
    return Term(number, number, lambda width: z3.BitVecVal(number, width))


def of_bits(vector: Any, is_signed: bool = False) -> Term:
    """The number that a z3 bit-vector stands for."""
    size, extend = vector.size(), z3.SignExt if is_signed else z3.ZeroExt

    def bits(width: int) -> Any:
        if width < size:
            return z3.Extract(width - 1, 0, vector)
        return extend(width - size, vector) if width > size else vector

    return Term(*integer_range(size, is_signed), bits)


def _room_for(*terms: Term) -> tuple[int, bool]:
    """The width that holds each of these numbers, and whether it must be read as signed."""
    is_signed = any(each.low < 0 for each in terms)
    largest = max(max(each.high, ~each.low) for each in terms)
    return max(largest.bit_length() + is_signed, 1), is_signed
