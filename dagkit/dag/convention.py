"""Calling conventions as data: where each piece of each argument and result is passed.

The builder reads these tables to lower a function, and whatever runs the code reads them to call it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dagkit.dag.node import Symbol, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType
from dagkit.ir.values import Attributes
from dagkit.machine.ir import Register


class Place(NamedTuple):
    """A register, or some bytes of a named area of memory.  In LLVM: CCValAssign.

    It holds one piece, extended to `type`, or one piece in each of the first lanes of a vector. If `byval`
    is not zero, the piece is a pointer, and the place holds the `byval` bytes that it points to.
    """

    pieces: range  # counted through all the flattened arguments, or through the flattened result
    type: ValueType
    register: Register | None = None
    area: Symbol | None = None
    offset: int = 0
    align: int = 1
    extension: str = "any_extend"
    byval: int = 0


class Convention(NamedTuple):
    arguments: tuple[Place, ...]
    results: tuple[Place, ...]

    def suffix(self, type: ValueType) -> str:
        """A call node carries its convention, but dumps do not show it."""
        return ""


def extension_of(attributes: Attributes, default: str = "any_extend") -> str:
    return "sign_extend" if "signext" in attributes else "zero_extend" if "zeroext" in attributes else default


def address_of(dag: SelectionDAG, place: Place) -> Value:
    assert place.area is not None
    return dag.offset(
        dag.node("ExternalSymbol", dag.pointer_type(place.area.space), detail=place.area), place.offset
    )


def pack(dag: SelectionDAG, place: Place, pieces: Sequence[Value]) -> Value:
    """The value to put in a place, given all the pieces.  In LLVM: getCopyToParts."""
    lanes = [dag.resize(pieces[index], place.type.element, place.extension) for index in place.pieces]
    if not place.type.is_vector:
        return lanes[0]
    padding = [dag.undef(place.type.element)] * (place.type.lanes - len(lanes))
    return dag.node("build_vector", place.type, *lanes, *padding)


def unpack(dag: SelectionDAG, place: Place, value: Value, types: Sequence[ValueType]) -> list[Value]:
    """The pieces in a place's value, given the types of all the pieces.  In LLVM: getCopyFromParts."""
    return [dag.resize(lane, types[index]) for index, lane in zip(place.pieces, dag.lanes(value))]
