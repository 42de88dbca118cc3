"""The data layout: how large each type is, and where its pieces lie in memory."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from dagkit.ir.types import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType, members


class Piece(NamedTuple):
    """One scalar inside a value, and its offset in bytes."""

    type: Type
    offset: int


def align_to(size: int, alignment: int) -> int:
    return (size + alignment - 1) // alignment * alignment


def common_alignment(alignment: int, offset: int) -> int:
    """The alignment that is left `offset` bytes after an aligned address."""
    lowest_set_bit = offset & -offset
    return min(alignment, lowest_set_bit) if offset else alignment


def next_power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


class DataLayout:
    """A parsed `target datalayout` string. Sizes and alignments are in bytes, unless named `bits`."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.alloca_space = 0
        self._pointer_bits = {0: 64}
        self._alignments = {"p0": 8, "i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 4}
        for part in text.split("-"):
            if found := re.match(r"p(\d*):(\d+):(\d+)", part):
                space = int(found[1] or 0)
                self._pointer_bits[space] = int(found[2])
                self._alignments[f"p{space}"] = max(int(found[3]) // 8, 1)
            elif found := re.match(r"([ifv]\d+):(\d+)", part):
                self._alignments[found[1]] = max(int(found[2]) // 8, 1)
            elif found := re.fullmatch(r"A(\d+)", part):
                self.alloca_space = int(found[1])
        # Nested structs ask for the same answers again and again.
        self.size = cache(self._size)
        self.alignment = cache(self._alignment)
        self.field_offsets = cache(self._field_offsets)
        self.pieces = cache(self._pieces)

    def pointer_bits(self, space: int) -> int:
        return self._pointer_bits.get(space, self._pointer_bits[0])

    def bits(self, type: Type) -> int:
        """The width of a scalar or a vector."""
        if isinstance(type, VectorType):
            return type.count * self.bits(type.element)
        if isinstance(type, PointerType):
            return self.pointer_bits(type.space)
        return type.bits if isinstance(type, IntType | FloatType) else 0

    def store_size(self, type: Type) -> int:
        """The bytes that a store of this type may write."""
        return self.size(type) if isinstance(type, ArrayType | StructType) else (self.bits(type) + 7) // 8

    def has_packed_lanes(self, type: Type) -> bool:
        """Whether the type is or holds a vector such as <8 x i1>, whose lanes share bytes in memory."""
        if isinstance(type, StructType):
            return any(map(self.has_packed_lanes, type.fields))
        if isinstance(type, ArrayType):
            return self.has_packed_lanes(type.element)
        return isinstance(type, VectorType) and self.bits(type.element) % 8 != 0

    def _size(self, type: Type) -> int:
        """The distance between two array elements of this type."""
        if isinstance(type, ArrayType):
            return type.count * self.size(type.element)
        end = self.field_offsets(type)[-1] if isinstance(type, StructType) else self.store_size(type)
        return align_to(end, self.alignment(type))

    def _alignment(self, type: Type) -> int:
        match type:
            case ArrayType():
                return self.alignment(type.element)
            case StructType():
                return 1 if type.packed else max(map(self.alignment, type.fields), default=1)
            case PointerType():
                return self._alignments.get(f"p{type.space}", self._alignments["p0"])
            case IntType():
                wider = f"i{min(max(next_power_of_two(type.bits), 8), 64)}"
                return self._alignments.get(str(type), self._alignments[wider])
        letter = "v" if isinstance(type, VectorType) else "f"
        return self._alignments.get(f"{letter}{self.bits(type)}", next_power_of_two(self.store_size(type)))

    def _field_offsets(self, type: StructType) -> tuple[int, ...]:
        """Where each field starts and, last, where the final field ends."""
        offsets, end = [], 0
        for field in type.fields:
            offsets.append(end if type.packed else align_to(end, self.alignment(field)))
            end = offsets[-1] + self.size(field)
        return (*offsets, end)

    def member(self, type: Type, index: int) -> Piece:
        """The type and offset of a struct's field, or of an array's or vector's element."""
        if isinstance(type, StructType):
            return Piece(type.fields[index], self.field_offsets(type)[index])
        assert isinstance(type, ArrayType | VectorType)
        stride = self.size(type.element) if isinstance(type, ArrayType) else self.store_size(type.element)
        return Piece(type.element, index * stride)

    def _pieces(self, type: Type) -> tuple[Piece, ...]:
        """Flatten a type to its scalars, left to right. `void` has none.  In LLVM: ComputeValueVTs."""
        if isinstance(type, IntType | FloatType | PointerType):
            return (Piece(type, 0),)
        pieces = []
        for index in range(len(members(type))):
            member, start = self.member(type, index)
            pieces += [Piece(scalar, start + offset) for scalar, offset in self.pieces(member)]
        return tuple(pieces)

    def piece_range(self, type: Type, indices: Sequence[int]) -> slice:
        """Which of a type's pieces `extractvalue` and `insertvalue` mean by these indices."""
        start = 0
        for index in indices:
            if isinstance(type, ArrayType):
                start += index * len(self.pieces(type.element))
            else:
                start += sum(len(self.pieces(member)) for member in members(type)[:index])
            type = self.member(type, index).type
        return slice(start, start + len(self.pieces(type)))
