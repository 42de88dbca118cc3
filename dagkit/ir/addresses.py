"""What can be known about a pointer from the instructions that computed it."""

from collections.abc import Iterator
from typing import NamedTuple

from dagkit.ir.layout import DataLayout, common_alignment
from dagkit.ir.types import PointerType, StructType, Type, scalar_of
from dagkit.ir.values import Argument, Constant, GlobalVariable, Instruction, Value
from dagkit.ops import signed


class Address(NamedTuple):
    base: Value
    offset: int


def space_of(pointer: Value) -> int:
    """The address space of a pointer, or of a vector of pointers."""
    type = scalar_of(pointer.type)
    assert isinstance(type, PointerType)
    return type.space


def offset_terms(gep: Instruction, layout: DataLayout) -> Iterator[tuple[Value | None, int]]:
    """What each index of a getelementptr adds: `(index, stride)`, or `(None, bytes)` if it is constant."""
    type: Type | None = None
    for index in gep.operands[1:]:
        if isinstance(type, StructType) and isinstance(index, Constant):
            type, offset = layout.member(type, index.bits)
            yield None, offset
            continue
        if type is None:  # the first index steps over whole objects
            type, stride = gep.element_type, layout.size(gep.element_type)
        else:
            type, stride = layout.member(type, 1)
        if isinstance(index, Constant):
            yield None, signed(index.bits, layout.bits(index.type)) * stride
        else:
            yield index, stride


class Addresses:
    """Splits pointers into a base and a constant offset.  In LLVM: stripAndAccumulateConstantOffsets."""

    def __init__(self, layout: DataLayout) -> None:
        self.layout = layout
        self._known: dict[Value, Address] = {}

    def split(self, pointer: Value) -> Address:
        """Look through casts and constant getelementptrs. The pointer must be in reachable code."""
        path = []
        while pointer not in self._known:
            step = self._step(pointer)
            if step is None:
                self._known[pointer] = Address(pointer, 0)
            else:
                path.append((pointer, step.offset))
                pointer = step.base
        base, offset = self._known[pointer]
        for pointer, distance in reversed(path):
            offset += distance
            self._known[pointer] = Address(base, offset)
        return Address(base, offset)

    def _step(self, pointer: Value) -> Address | None:
        if not isinstance(pointer, Instruction) or not isinstance(pointer.type, PointerType):
            return None
        if pointer.opcode in ("bitcast", "addrspacecast"):
            return Address(pointer.operands[0], 0)
        if pointer.opcode != "getelementptr":
            return None
        terms = list(offset_terms(pointer, self.layout))
        if any(index for index, _ in terms):
            return None
        return Address(pointer.operands[0], sum(offset for _, offset in terms))

    def alignment(self, pointer: Value) -> int:
        base, offset = self.split(pointer)
        if isinstance(base, Argument):
            return common_alignment(base.attributes.get("align", 1), offset)
        if isinstance(base, GlobalVariable) or (isinstance(base, Instruction) and base.opcode == "alloca"):
            return common_alignment(base.align, offset)
        return 1

    def readable_bytes(self, pointer: Value) -> int:
        """How many bytes from here on can certainly be read."""
        base, offset = self.split(pointer)
        extents: list[object] = []
        if isinstance(base, Argument):
            extents = [base.attributes.get(name) for name in ("byref", "byval", "dereferenceable")]
        elif isinstance(base, GlobalVariable) and "extern_weak" not in base.keywords:
            extents = [base.value_type]
        sizes = [self.layout.size(extent) if isinstance(extent, Type) else extent for extent in extents]
        size = max((known for known in sizes if isinstance(known, int)), default=0)
        return size - offset if 0 <= offset <= size else 0
