"""The second kind of number that `ops/bits.py` speaks of: one that depends on inputs, held as z3 terms."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import z3

from dagkit.ops import integer_range
from dagkit.prove.logic import Bits, Condition, constant, part

if TYPE_CHECKING:
    from dagkit.prove.float_terms import FloatTerm

WIDEST = 128  # the most bits that arithmetic may have. So a longer shift by a variable amount is poison
Operator = Callable[[Any, Any], Any]


def _arithmetic(apply: Operator) -> Callable[[Term, Term | int], Term]:
    """The low bits of a sum or a product need only the operands' low bits, and its extremes only theirs."""

    def method(a: Term, other: Term | int) -> Term:
        b = term(other)
        corners = [apply(left, right) for left in (a.low, a.high) for right in (b.low, b.high)]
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
        return Truth(result) if z3.is_bool(result) else of_bits(result, is_signed)

    return method


def _comparison(if_unsigned: Operator, relation: Operator) -> Callable[[Term, Term | int], Term | bool]:
    """A comparison that the operands' ranges already settle gives a plain bool."""
    unsettled = _whole(if_unsigned, relation)

    def method(a: Term, other: Term | int) -> Term | bool:
        b = term(other)
        lie_apart = a.high < b.low or b.high < a.low
        if lie_apart or a.low == a.high == b.low == b.high:
            return bool(relation(a.low, b.low))
        return unsettled(a, b)

    return method


class Term:
    """An exact integer from `low` to `high`. `bits(width)` gives so many of its low bits, as a z3 term.

    Bits are made only when they are asked for. So a 32-bit `mul` becomes a 32-bit product, though its
    definition multiplies exactly.
    """

    float_number: FloatTerm | None = None  # the float that this is the bit pattern of, if that is at hand

    def __init__(self, low: int, high: int, make_bits: Callable[[int], Bits]) -> None:
        self.low, self.high, self._make_bits = low, high, make_bits
        self._bits: dict[int, Bits] = {}

    def bits(self, width: int) -> Bits:
        if width not in self._bits:
            is_constant = self.low == self.high
            self._bits[width] = constant(self.low, width) if is_constant else self._make_bits(width)
        return self._bits[width]

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __xor__ = __rxor__ = _bitwise(operator.xor)
    __rshift__ = _whole(z3.LShR, operator.rshift)
    # `//` and `%` are for numbers that are not negative, where Python and C agree.
    __floordiv__ = quotient = _whole(z3.UDiv, operator.truediv)
    __mod__ = _whole(z3.URem, z3.SRem)
    __eq__ = _comparison(operator.eq, operator.eq)  # type: ignore[assignment]
    __ne__ = _comparison(operator.ne, operator.ne)  # type: ignore[assignment]
    __lt__, __le__ = _comparison(z3.ULT, operator.lt), _comparison(z3.ULE, operator.le)
    __gt__, __ge__ = _comparison(z3.UGT, operator.gt), _comparison(z3.UGE, operator.ge)

    def __and__(self, other: Term | int) -> Term:
        is_low_mask = isinstance(other, int) and other > 0 and other & (other + 1) == 0
        if not (isinstance(other, int) and is_low_mask):
            return _bitwise(operator.and_)(self, other)
        if self.low >= 0 and self.high <= other:
            return self
        return of_bits(self.bits(other.bit_length()))

    def __or__(self, other: Term | int) -> Term:
        return self if isinstance(other, int) and other == 0 else _bitwise(operator.or_)(self, other)

    def __rand__(self, other: int) -> Term:
        return self & other

    def __ror__(self, other: int) -> Term:
        return self | other

    def __bool__(self) -> bool:
        raise TypeError("an opcode's definition cannot branch on a number: use `choose`")

    def __rsub__(self, other: int) -> Term:
        return term(other) - self

    def __invert__(self) -> Term:
        return Term(~self.high, ~self.low, lambda width: ~self.bits(width))

    def __abs__(self) -> Term:
        return term(self < 0).choose(0 - self, self)

    def __lshift__(self, other: Term | int) -> Term:
        amount = term(other)
        longest = min(amount.high, WIDEST)

        def bits(width: int) -> Bits:
            room = max(width, amount.high.bit_length())
            return part(self.bits(room) << amount.bits(room), 0, width)

        return Term(min(self.low, 0) << longest, max(self.high, 0) << longest, bits)

    def signed(self, width: int) -> Term:
        if self.low >= 0 and self.high < 1 << (width - 1):
            return self
        return of_bits(self.bits(width), is_signed=True)

    def is_true(self) -> Condition:
        if self.low == self.high:
            return self.low != 0
        return self.bits(_room_for(self)[0]) != 0

    def choose(self, if_true: Term | int, if_false: Term | int) -> Term:
        condition, a, b = self.is_true(), term(if_true), term(if_false)
        if isinstance(condition, bool):
            return a if condition else b
        low, high = min(a.low, b.low), max(a.high, b.high)
        return Term(low, high, lambda width: z3.If(condition, a.bits(width), b.bits(width)))

    def bit_count(self) -> Term:
        width = _room_for(self)[0]
        return sum((of_bits(part(self.bits(width), bit, 1)) for bit in range(width)), term(0))

    def bit_length(self) -> Term:
        length = term(0)
        for bit in range(_room_for(self)[0]):
            length = term(self >= 1 << bit).choose(bit + 1, length)
        return length

    # What `ops/ieee.py` asks of an integer:

    def to_float(self, bits: int) -> FloatTerm:
        from dagkit.prove.float_terms import with_bit_pattern

        return self.float_number or with_bit_pattern(self.bits(bits))

    def nearest_float(self, bits: int) -> Term:
        from dagkit.prove.float_terms import nearest_to_integer

        width, is_signed = _room_for(self)
        return nearest_to_integer(self.bits(width), is_signed, bits).from_float(bits)


class Truth(Term):
    """1 where a condition holds, and otherwise 0."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(0, 1, lambda width: z3.If(condition, constant(1, width), constant(0, width)))
        self.condition = condition

    def is_true(self) -> Condition:
        return self.condition

    def __or__(self, other: Term | int) -> Term:
        if isinstance(other, Truth):
            return Truth(z3.Or(self.condition, other.condition))
        return super().__or__(other)

    def __and__(self, other: Term | int) -> Term:
        if isinstance(other, Truth):
            return Truth(z3.And(self.condition, other.condition))
        return super().__and__(other)


def term(number: Term | int) -> Term:
    if isinstance(number, Term):
        return number
    return Term(int(number), int(number), lambda width: constant(number, width))


def truth(condition: Condition) -> Term | int:
    """A condition as a number, for a definition."""
    return int(condition) if isinstance(condition, bool) else Truth(condition)


def holds(number: Term | int) -> Condition:
    """A definition's number as a condition."""
    return term(number).is_true()


def of_bits(vector: Bits, is_signed: bool = False) -> Term:
    """The number that a z3 bit-vector stands for."""
    size, extend = vector.size(), z3.SignExt if is_signed else z3.ZeroExt

    def bits(width: int) -> Bits:
        return extend(width - size, vector) if width > size else part(vector, 0, width)

    return Term(*integer_range(size, is_signed), bits)


def _room_for(*terms: Term) -> tuple[int, bool]:
    """The width that holds each of these numbers, and whether it must be read as signed."""
    is_signed = any(number.low < 0 for number in terms)
    largest = max(max(number.high, ~number.low) for number in terms)
    return max(largest.bit_length() + is_signed, 1), is_signed
