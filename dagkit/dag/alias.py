"""Alias analysis: can two loads or stores touch the same byte?

Every address is read as base + index + offset. Two addresses can be told apart only if they differ in
nothing but the offset, or if their bases are different objects. In all other cases they may alias.
"""

from collections.abc import Hashable
from typing import NamedTuple

from dagkit.dag.node import Node, Value
from dagkit.ops import mask, signed

Byte = tuple[Hashable, int]  # an object, and an offset into it


class BaseIndexOffset(NamedTuple):
    """The bytes that a load or store touches."""

    family: Hashable  # the address space, the unknown base and the index. Two families may always alias
    object: Hashable  # the frame object or global, or None if the base is just some pointer
    offset: int
    size: int
    pointer_bits: int

    @property
    def base(self) -> Hashable:
        """Everything but the offset."""
        return self.family, self.object

    @property
    def end(self) -> int:
        return self.offset + self.size

    def bytes(self) -> list[Byte]:
        return [(self.object, offset % 2**self.pointer_bits) for offset in range(self.offset, self.end)]

    def may_overlap(self, other: "BaseIndexOffset") -> bool:
        if self.family != other.family:
            return True
        distance = _wrapped(other.offset - self.offset, self.pointer_bits)
        return self.object == other.object and -other.size < distance < self.size


def _wrapped(offset: int, pointer_bits: int) -> int:
    """An offset as the signed number that it comes to, since addresses wrap around."""
    return signed(offset & mask(pointer_bits), pointer_bits)


def locate(access: Node) -> BaseIndexOffset:
    """Take the address of a load or store apart.  In LLVM: BaseIndexOffset::match."""
    base, offset = _split_offset(access.operands[-1])
    index = None
    if base.opcode == "add":
        left, right = base.operands
        base, left_offset = _split_offset(left)
        index, right_offset = _split_offset(right)
        offset += left_offset + right_offset
    object = _object_at(base)
    unknown_base = None if object else _identity(base)
    unknown_index = _identity(index) if index else None
    family = (access.detail.space, unknown_base, unknown_index)
    bits = base.type.bits
    return BaseIndexOffset(family, object, _wrapped(offset, bits), access.detail.type.size, bits)


def _split_offset(address: Value) -> tuple[Value, int]:
    """An address without the constants that are added to it, and their sum."""
    offset = 0
    while address.opcode == "add" and (step := address.operands[1].constant) is not None:
        address, offset = address.operands[0], offset + step
    return address, offset


def _identity(value: Value) -> Hashable:
    """What tells a value from others. With CSE off, one leaf has many nodes, so it goes by its detail."""
    return value if value.operands else (value.opcode, value.detail)


def _object_at(base: Value) -> Hashable:
    """The frame object or global variable that starts at this address, if any."""
    if base.opcode == "addrspacecast":
        base = base.operands[0]
    if base.opcode == "GlobalAddress":
        module = base.node.dag.module
        variable = module.variables.get(base.detail.name)
        # Arrays of no declared size, such as a GPU's dynamic shared memory, can start at the same address.
        has_size = variable is not None and module.layout.size(variable.value_type) > 0
        return _identity(base) if has_size else None
    return _identity(base) if base.opcode == "FrameIndex" else None


def is_plain_access(node: Node) -> bool:
    """Whether this is a load or store that is free to move.  In LLVM: MemSDNode::isSimple."""
    return node.opcode in ("load", "store") and not node.detail.volatile


class Footprint:
    """The bytes that many accesses touch, so that one more is compared with all of them at once."""

    def __init__(self) -> None:
        self._families: dict[Hashable, set[Byte]] = {}

    def add(self, locations: list[BaseIndexOffset]) -> None:
        for location in locations:
            self._families.setdefault(location.family, set()).update(location.bytes())

    def may_overlap(self, location: BaseIndexOffset) -> bool:
        return any(
            family != location.family or not touched.isdisjoint(location.bytes())
            for family, touched in self._families.items()
        )
