"""The types of LLVM IR. As in today's LLVM, `i32*` is read as plain `ptr`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field


class Type:
    """The base of all IR types. Types are immutable and compare by structure."""


@dataclass(frozen=True)
class VoidType(Type):
    def __str__(self) -> str:
        return "void"


@dataclass(frozen=True)
class IntType(Type):
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits}"


@dataclass(frozen=True)
class FloatType(Type):
    bits: int

    def __str__(self) -> str:
        return "float" if self.bits == 32 else "double"


@dataclass(frozen=True)
class PointerType(Type):
    space: int = 0

    def __str__(self) -> str:
        return f"ptr addrspace({self.space})" if self.space else "ptr"


@dataclass(frozen=True)
class VectorType(Type):
    count: int
    element: Type

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>"


@dataclass(frozen=True)
class ArrayType(Type):
    count: int
    element: Type

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"


@dataclass(frozen=True)
class StructType(Type):
    fields: tuple[Type, ...]
    packed: bool = False
    name: str = field(default="", compare=False)  # as written, such as `%struct.point`

    def __str__(self) -> str:
        return self.name or self.enclose(", ".join(map(str, self.fields)))

    def enclose(self, inside: str) -> str:
        """Some text between this struct's brackets."""
        braced = f"{{ {inside} }}" if inside else "{}"
        return f"<{braced}>" if self.packed else braced


VOID = VoidType()
I1, I8, I16, I32, I64 = (IntType(bits) for bits in (1, 8, 16, 32, 64))
FLOAT, DOUBLE = FloatType(32), FloatType(64)


def members(type: Type) -> tuple[Type, ...]:
    """The types directly inside a struct, array or vector."""
    if isinstance(type, ArrayType | VectorType):
        return (type.element,) * type.count
    return type.fields if isinstance(type, StructType) else ()


def scalar_of(type: Type) -> Type:
    """A vector's element type, and any other type itself."""
    return type.element if isinstance(type, VectorType) else type


def indexed_type(type: Type, indices: Iterable[int]) -> Type | None:
    """The type that `extractvalue` reaches by these indices, or None if there is no such member."""
    for index in indices:
        if isinstance(type, ArrayType) and 0 <= index < type.count:
            type = type.element
        elif isinstance(type, StructType) and 0 <= index < len(type.fields):
            type = type.fields[index]
        else:
            return None
    return type


def shaped_like(shape: Type, scalar: Type) -> Type:
    """A vector of `scalar` as long as `shape`, or `scalar` itself if `shape` is no vector."""
    return VectorType(shape.count, scalar) if isinstance(shape, VectorType) else scalar


def vectors_in(type: Type) -> list[VectorType]:
    """The type itself if it is a vector, and otherwise the vectors among its members."""
    if isinstance(type, VectorType):
        return [type]
    if isinstance(type, ArrayType):
        return vectors_in(type.element)
    if isinstance(type, StructType):
        return [vector for field in type.fields for vector in vectors_in(field)]
    return []
