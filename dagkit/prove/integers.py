"""A formula on bit-vectors, restated on integers.

That a product with a magic number equals a quotient is hard to see in bits, and plain in linear arithmetic.
What is not linear becomes an unknown function. So this can show that nothing meets a formula, and no more.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import z3

from dagkit.ir.cfg import post_order
from dagkit.prove.deadline import seconds_left

BACKSTOP = 2  # seconds. z3 does not count all of its work on integers
_CONNECTIVES = {z3.Z3_OP_AND: z3.And, z3.Z3_OP_OR: z3.Or, z3.Z3_OP_NOT: z3.Not, z3.Z3_OP_XOR: z3.Xor}


def is_impossible(formula: Any, work: int) -> bool:
    """False as well if that cannot be shown. The formula has no quantifier."""
    restated = OnIntegers()
    solver = z3.SimpleSolver()
    solver.set(rlimit=work, timeout=int(1 + 1000 * min(BACKSTOP, seconds_left())), ctrl_c=False)
    solver.add(restated.formula(z3.simplify(formula, elim_sign_ext=False)), *restated.ranges)
    return bool(solver.check() == z3.unsat)


class Number(NamedTuple):
    """An integer from `low` to `high`, whose low bits are a bit-vector's. It is cut down only when needed."""

    value: Any
    low: int
    high: int

    def plus(self, other: Number) -> Number:
        return Number(self.value + other.value, self.low + other.low, self.high + other.high)

    def times(self, factor: int) -> Number:
        return Number(self.value * factor, *sorted((self.low * factor, self.high * factor)))

    def floored(self, divisor: int) -> Number:
        return Number(self.value / divisor, self.low // divisor, self.high // divisor)

    def truncated(self, divisor: int) -> Number:
        """The quotient as C rounds it."""
        quotient = z3.If(self.value >= 0, self.value / divisor, -(-self.value / divisor))
        return Number(quotient, self.low // divisor, self.high // divisor + 1)

    def within(self, start: int, width: int) -> Number:
        """The number with the same low bits among the 2**width from `start` on."""
        size = 2**width
        if start <= self.low and self.high < start + size:
            return self
        if start - size <= self.low and self.high < start + size:
            value = z3.If(self.value < start, self.value + size, self.value)
        elif start <= self.low and self.high < start + 2 * size:
            value = z3.If(self.value >= start + size, self.value - size, self.value)
        else:
            value = (self.value - start) % size + start
        return Number(value, start, start + size - 1)

    def unsigned(self, width: int) -> Number:
        return self.within(0, width)

    def signed(self, width: int) -> Number:
        return self.within(-(2 ** (width - 1)), width)


def _constant(number: int) -> Number:
    return Number(z3.IntVal(number), number, number)


class OnIntegers:
    """It knows the operations that z3's simplifier leaves. A condition stays a condition."""

    def __init__(self) -> None:
        self.ranges: list[Any] = []  # of what is not looked into

    def formula(self, formula: Any) -> Any:
        terms, restated = {formula.get_id(): formula}, dict[int, Any]()

        def operands(id: int) -> list[int]:
            found = {operand.get_id(): operand for operand in terms[id].children()}
            terms.update(found)
            return list(found)

        for id in post_order([formula.get_id()], operands):
            term = terms[id]
            arguments = [restated[operand.get_id()] for operand in term.children()]
            linear = _condition(term, arguments) if z3.is_bool(term) else _number(term, arguments)
            restated[id] = self._unknown(term, arguments) if linear is None else linear
        return restated[formula.get_id()]

    def _unknown(self, term: Any, arguments: list[Any]) -> Any:
        """A float, or the like, becomes a bare integer."""
        values = [
            argument.unsigned(operand.size()).value if z3.is_bv(operand) else argument
            for operand, argument in zip(term.children(), arguments)
        ]
        sort = z3.BoolSort() if z3.is_bool(term) else z3.IntSort()
        value = z3.Function(str(term.decl().get_id()), *(value.sort() for value in values), sort)(*values)
        if not z3.is_bv(term):
            return value
        self.ranges += [value >= 0, value < 2 ** term.size()]
        return Number(value, 0, 2 ** term.size() - 1)


def _condition(term: Any, arguments: list[Any]) -> Any:
    kind, operands = term.decl().kind(), term.children()
    if z3.is_true(term) or z3.is_false(term):
        return term
    if kind in _CONNECTIVES:
        return _CONNECTIVES[kind](*arguments)
    if kind == z3.Z3_OP_ITE:
        return z3.If(*arguments)
    if kind == z3.Z3_OP_EQ and z3.is_bool(operands[0]):
        return arguments[0] == arguments[1]
    if kind not in (z3.Z3_OP_EQ, z3.Z3_OP_ULEQ, z3.Z3_OP_SLEQ) or not z3.is_bv(operands[0]):
        return None
    (a, b), width = arguments, operands[0].size()
    if kind == z3.Z3_OP_ULEQ:
        return a.unsigned(width).value <= b.unsigned(width).value
    if kind == z3.Z3_OP_SLEQ:
        return a.signed(width).value <= b.signed(width).value
    difference = a.plus(b.times(-1))
    is_small = max(-difference.low, difference.high) < 2**width
    return (difference if is_small else difference.unsigned(width)).value == 0


def _number(term: Any, arguments: list[Any]) -> Number | None:
    """None unless the term is linear in its operands."""
    kind, operands = term.decl().kind(), term.children()
    if z3.is_bv_value(term):
        return _constant(term.as_signed_long())
    if not z3.is_bv(term) or not operands or not z3.is_bv(operands[-1]):
        return None
    first: Number = arguments[0]
    last: Number = arguments[-1]
    width = operands[-1].size()
    match kind:
        case z3.Z3_OP_ITE:
            _, a, b = arguments
            return Number(z3.If(arguments[0], a.value, b.value), min(a.low, b.low), max(a.high, b.high))
        case z3.Z3_OP_BNOT:
            return first.times(-1).plus(_constant(-1))
        case z3.Z3_OP_BADD:
            return functools.reduce(Number.plus, arguments[1:], first)
        case z3.Z3_OP_BMUL if len(operands) == 2 and z3.is_bv_value(operands[0]):
            return last.times(first.low)
        case z3.Z3_OP_SIGN_EXT:
            return first.signed(width)
        case z3.Z3_OP_EXTRACT:
            return first.floored(2 ** term.params()[1]) if term.params()[1] else first
        case z3.Z3_OP_CONCAT:
            for operand, part in zip(operands[1:], arguments[1:]):
                first = first.times(2 ** operand.size()).plus(part.unsigned(operand.size()))
            return first
    if len(operands) == 2 and z3.is_bv_value(operands[1]) and z3.is_bv(operands[0]) and last.low:
        return _by_a_constant(kind, first, operands[1], width)
    return None


def _by_a_constant(kind: int, number: Number, constant: Any, width: int) -> Number | None:
    unsigned, signed = constant.as_long(), constant.as_signed_long()
    match kind:
        case z3.Z3_OP_BASHR:
            return number.signed(width).floored(2 ** min(unsigned, width))
        case z3.Z3_OP_BUDIV_I:
            return number.unsigned(width).floored(unsigned)
        case z3.Z3_OP_BUREM_I:
            return Number(number.unsigned(width).value % unsigned, 0, unsigned - 1)
        case z3.Z3_OP_BSDIV_I:
            return number.signed(width).truncated(abs(signed)).times(1 if signed > 0 else -1)
        case z3.Z3_OP_BSREM_I:
            return number.plus(number.signed(width).truncated(abs(signed)).times(-abs(signed)))
    return None
