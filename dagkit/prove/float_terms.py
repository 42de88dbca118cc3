"""The second kind of float that `ops/ieee.py` speaks of, in z3's own theory of IEEE arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import z3

from dagkit.ops.ieee import SIGNIFICAND_BITS
from dagkit.prove.logic import Bits, constant
from dagkit.prove.terms import Term, Truth, of_bits

NEAREST, TOWARDS_ZERO = z3.RNE(), z3.RTZ()


def _rounded(operation: Callable[..., Any]) -> Callable[..., FloatTerm]:
    return lambda *operands: FloatTerm(operation(NEAREST, *(operand.number for operand in operands)))


def _test(relation: Callable[..., Any]) -> Callable[..., Truth]:
    return lambda *operands: Truth(relation(*(operand.number for operand in operands)))


class FloatTerm:
    """A float of some width. z3 has just one NaN, so the payload is lost, and `values.py` chooses another."""

    def __init__(self, number: Any) -> None:
        self.number = number

    __add__, __sub__, __mul__ = _rounded(z3.fpAdd), _rounded(z3.fpSub), _rounded(z3.fpMul)
    divide, square_root = _rounded(z3.fpDiv), _rounded(z3.fpSqrt)
    __eq__ = _test(z3.fpEQ)  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = _test(z3.fpLT), _test(z3.fpLEQ), _test(z3.fpGT), _test(z3.fpGEQ)
    is_nan, is_infinite = _test(z3.fpIsNaN), _test(z3.fpIsInf)

    def from_float(self, bits: int) -> Term:
        number = self.number
        if number.sort() != sort_of(bits):
            number = z3.fpFPToFP(NEAREST, number, sort_of(bits))
        pattern = of_bits(z3.fpToIEEEBV(number))
        pattern.float_number = FloatTerm(number)
        return pattern

    def fused_multiply_add(self, b: FloatTerm, c: FloatTerm, bits: int) -> Term:
        return _rounded(z3.fpFMA)(self, b, c).from_float(bits)

    def whole_part(self, bits: int) -> Term:
        width, limit = bits + 2, 1 << bits
        # The limit as a float is exact, or else infinite and beyond every number.
        as_float = z3.fpUnsignedToFP(NEAREST, constant(limit, width), self.number.sort())
        whole = z3.fpToSBV(TOWARDS_ZERO, self.number, z3.BitVecSort(width))
        whole = z3.If(z3.fpGEQ(self.number, as_float), constant(limit, width), whole)
        whole = z3.If(z3.fpLEQ(self.number, z3.fpNeg(as_float)), constant(-limit, width), whole)
        return of_bits(z3.If(z3.fpIsNaN(self.number), constant(0, width), whole), is_signed=True)


def sort_of(bits: int) -> Any:
    significand = SIGNIFICAND_BITS[bits] + 1  # z3 counts the hidden bit
    return z3.FPSort(bits - significand, significand)


def with_bit_pattern(pattern: Bits) -> FloatTerm:
    return FloatTerm(z3.fpBVToFP(pattern, sort_of(pattern.size())))


def nearest_to_integer(integer: Bits, is_signed: bool, bits: int) -> FloatTerm:
    convert = z3.fpSignedToFP if is_signed else z3.fpUnsignedToFP
    return FloatTerm(convert(NEAREST, integer, sort_of(bits)))
