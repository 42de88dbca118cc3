"""The System V calling convention: which register or stack slot each piece takes.
In LLVM: X86CallingConv.td.

The front end has already applied C's rules for structs, so here they are scalars, `byval` or `sret`.
"""

from collections.abc import Iterator, Sequence

from dagkit.dag.convention import Convention, Location, extension_of
from dagkit.dag.types import ValueType, i32, i64, value_type, vector
from dagkit.errors import Position, Unsupported
from dagkit.ir.layout import DataLayout, align_to
from dagkit.ir.types import ArrayType, StructType, Type, VectorType, VoidType, members
from dagkit.ir.values import Attributes, Function
from dagkit.targets.cpu import INCOMING
from dagkit.targets.x86.registers import R8, R9, RAX, RCX, RDI, RDX, RSI, VECTORS, physical

Typed = tuple[Type, Attributes]


def system_v(function: Function, layout: DataLayout) -> Convention:
    takes = [(argument.type, argument.attributes) for argument in function.arguments]
    gives = [(function.return_type, function.return_attributes)]
    arguments = _in_argument_locations(_parts(layout, takes, function.position))
    results = _in_result_registers(_parts(layout, gives, function.position), function)
    return Convention(tuple(arguments), tuple(results))


def _in_argument_locations(parts: Iterator[Location]) -> Iterator[Location]:
    """Six integers and eight floats or vectors go in registers, and the rest on the stack."""
    general, xmm, offset = [RDI, RSI, RDX, RCX, R8, R9], list(range(8)), 0
    for part in parts:
        free = general if part.type.is_integer else xmm
        if free and not part.byval:
            yield part._replace(register=physical(free.pop(0), part.type))
        else:
            align = max(part.align, part.type.size, 8)
            offset = align_to(offset, align)
            yield part._replace(area=INCOMING, offset=offset, align=align)
            offset += part.byval or part.type.size


def _in_result_registers(parts: Iterator[Location], function: Function) -> Iterator[Location]:
    general, xmm = [RAX, RDX, RCX], [0, 1, 2, 3]
    for part in parts:
        free = general if part.type.is_integer else xmm
        if not free or (part.type.is_float and free[0] > 1):
            cause = f"returning {function.return_type} on x86, which is too large for registers; use sret"
            raise Unsupported(cause, function.position)
        yield part._replace(register=physical(free.pop(0), part.type))


def xmm_count(convention: Convention) -> int:
    return sum(location.register.cls.bank == "xmm" for location in convention.arguments if location.register)


def _parts(layout: DataLayout, values: Sequence[Typed], position: Position | None) -> Iterator[Location]:
    """Cut values into what fits one register. These locations do not yet say where they are."""
    start = 0
    for type, attributes in values:
        if copied := attributes.get("byval"):
            align = attributes.get("align") or layout.alignment(copied)
            if align > 16:
                raise Unsupported("a byval argument aligned to more than 16 bytes on x86", position)
            yield Location(range(start, start + 1), i64, align=align, byval=max(layout.size(copied), 1))
            start += 1
            continue
        for count, part in _registers_for(layout, type, position):
            extension = extension_of(attributes) if part.is_integer else "any_extend"
            yield Location(range(start, start + count), part, extension=extension)
            start += count


def _registers_for(
    layout: DataLayout, type: Type, position: Position | None
) -> Iterator[tuple[int, ValueType]]:
    """How many pieces each register holds, and as what type.  In LLVM: getVectorTypeBreakdown."""
    has_one_lane = isinstance(type, VectorType) and type.count == 1
    if has_one_lane or isinstance(type, StructType | ArrayType | VoidType):
        for member in members(type):
            yield from _registers_for(layout, member, position)
    elif isinstance(type, VectorType):
        lane = value_type(type.element, layout)
        whole = vector(128 // lane.bits, lane)
        if whole not in VECTORS or not (type.count.bit_count() == 1 or (type.count, lane.bits) == (3, 32)):
            raise Unsupported(f"passing or returning {type} on x86", position)
        yield from [(min(type.count, whole.lanes), whole)] * max(type.count // whole.lanes, 1)
    else:
        scalar = value_type(type, layout)
        yield 1, scalar if scalar.is_float else i32 if scalar.bits <= 32 else i64
