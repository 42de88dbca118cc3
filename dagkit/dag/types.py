"""The types of a DAG's values.  In LLVM: MVT and EVT."""

from __future__ import annotations

from typing import NamedTuple

from dagkit.ir.layout import DataLayout
from dagkit.ir.types import FloatType, Type


class ValueType(NamedTuple):
    """An integer or pointer (`i`), a float (`f`), a vector of either, a chain (`ch`) or glue.

    Any other type in a dump of real LLVM, such as `bf16` or `nxv4i32`, has its text as `kind`, and no bits.
    """

    kind: str
    bits: int = 0  # of one lane
    lanes: int = 1

    def __repr__(self) -> str:
        scalar = f"{self.kind}{self.bits or ''}"
        return f"v{self.lanes}{scalar}" if self.is_vector else scalar

    def suffix(self, type: object) -> str:
        return f":{self}"

    @property
    def is_integer(self) -> bool:
        return self.kind == "i" and not self.is_vector

    @property
    def is_float(self) -> bool:
        return self.kind == "f" and not self.is_vector

    @property
    def is_vector(self) -> bool:
        return self.lanes > 1

    @property
    def element(self) -> ValueType:
        return ValueType(self.kind, self.bits)

    @property
    def size(self) -> int:
        """In bytes."""
        return (self.bits * self.lanes + 7) // 8

    @property
    def ones(self) -> int:
        """The value with every bit set."""
        return (1 << (self.bits * self.lanes)) - 1


class OneLaneVector(ValueType):
    """A type such as `v1i64`, which real LLVM keeps apart from `i64`. dagkit's own DAGs have none."""

    @property
    def is_vector(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ValueType) and other.is_vector and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = ValueType.__hash__


def integer(bits: int) -> ValueType:
    return ValueType("i", bits)


def vector(lanes: int, element: ValueType) -> ValueType:
    return element._replace(lanes=lanes)


i1, i8, i16, i32, i64 = map(integer, (1, 8, 16, 32, 64))
f32, f64 = ValueType("f", 32), ValueType("f", 64)
ch = ValueType("ch")  # carries no data: it only says "after that"
glue = ValueType("glue")  # says "immediately after that"


def value_type(scalar: Type, layout: DataLayout) -> ValueType:
    return ValueType("f" if isinstance(scalar, FloatType) else "i", layout.bits(scalar))


def value_types(type: Type, layout: DataLayout) -> list[ValueType]:
    """The types of the scalars that an IR value is flattened to."""
    return [value_type(piece.type, layout) for piece in layout.pieces(type)]
