"""Calling conventions as data: where each piece of each argument and result is passed.

The builder reads these tables to lower a function, and whatever runs the code reads them to call it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dagkit.dag.details import Symbol
from dagkit.dag.node import Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType
from dagkit.ir.values import Argument, Attributes, Function, Instruction
from dagkit.machine.ir import Register


class Location(NamedTuple):
    """A register, or some bytes of a named area of memory.  In LLVM: CCValAssign.

    It holds one piece, extended to `type`, or one piece in each of the first lanes of a vector. If `byval`
    is not zero, the piece is a pointer, and the location holds the `byval` bytes that it points to.
    """

    pieces: range  # counted through all the flattened arguments, or through the flattened result
    type: ValueType
    register: Register | None = None
    area: Symbol | None = None
    offset: int = 0
    align: int = 1
    extension: str = "any_extend"
    byval: int = 0
    shift: int = 0  # a piece that is too wide takes two locations: the second holds its bits from here up


class Convention(NamedTuple):
    arguments: tuple[Location, ...]
    results: tuple[Location, ...]
    signature: Function | None = None  # of a call: see `signature_at`

    @property
    def stack_bytes(self) -> int:
        """Where the last argument in memory ends."""
        in_memory = [place for place in self.arguments if place.area]
        ends = [place.offset + (place.byval or place.type.size) for place in in_memory]
        return max(ends, default=0)

    def moved_to(self, area: Symbol) -> "Convention":
        """The same convention, with the arguments in memory in another area."""
        moved = (place._replace(area=area) if place.area else place for place in self.arguments)
        return self._replace(arguments=tuple(moved))

    def suffix(self, type: ValueType) -> str:
        """A call node carries its convention, but dumps do not show it."""
        return ""


def signature_at(call: Instruction) -> Function:
    """The callee as one call sees it: with a parameter for each argument, even if it is variadic.

    An attribute counts whether it is written at the call or on the callee.
    """
    callee = call.operands[-1]
    declared = callee if isinstance(callee, Function) else Function("")
    signature = Function(declared.name, position=call.position, return_type=call.type)
    signature.convention, signature.return_attributes = declared.convention, call.result_attributes
    signature.is_vararg = declared.is_vararg or "vararg" in call.flags
    signature.arguments = [Argument(argument.type, "", {}) for argument in call.arguments]
    for parameter, on_callee in zip(signature.arguments, declared.arguments):
        parameter.attributes.update(on_callee.attributes)
    for parameter, at_call in zip(signature.arguments, call.argument_attributes):
        parameter.attributes.update(at_call)
    return signature


def as_called(callee: Function, signature: Function | None) -> Function:
    """A variadic function from outside is shown all the arguments of a call, so that they are compared."""
    is_outside_variadic = callee.is_vararg and not callee.blocks
    return replace(signature, name=callee.name) if signature and is_outside_variadic else callee


def extension_of(attributes: Attributes, default: str = "any_extend") -> str:
    """How the attributes ask for a narrow argument or result to be widened."""
    if "signext" in attributes:
        return "sign_extend"
    return "zero_extend" if "zeroext" in attributes else default


def address_of(dag: SelectionDAG, location: Location) -> Value:
    assert location.area is not None
    start = dag.node("ExternalSymbol", dag.pointer_type(location.area.space), detail=location.area)
    return dag.offset(start, location.offset)


def pack(dag: SelectionDAG, location: Location, pieces: Sequence[Value]) -> Value:
    """The value to put in a location, given all the pieces.  In LLVM: getCopyToParts."""
    held = [pieces[index] for index in location.pieces]
    if len(held) == 1 and _is_half(location, held[0].type):
        half = 1 if location.shift else 0
        return dag.to_registers(held[0], location.extension)[half]
    lanes = [dag.resize(piece, location.type.element, location.extension) for piece in held]
    if not location.type.is_vector:
        return lanes[0]
    padding = [dag.undef(location.type.element)] * (location.type.lanes - len(lanes))
    return dag.node("build_vector", location.type, *lanes, *padding)


def unpack(
    dag: SelectionDAG, location: Location, value: Value, types: Sequence[ValueType], pieces: dict[int, Value]
) -> None:
    """Add what a location's value holds to `pieces`, whose types are given.  In LLVM: getCopyFromParts."""
    for index, lane in zip(location.pieces, dag.lanes(value)):
        if location.shift:  # the high half, which joins the low one
            pieces[index] = dag.from_registers([pieces[index], lane], types[index])
        elif _is_half(location, types[index]):  # the low half, which waits for the high one
            pieces[index] = lane
        else:
            pieces[index] = dag.resize(lane, types[index])


def _is_half(location: Location, piece: ValueType) -> bool:
    return piece.bits > location.type.bits
