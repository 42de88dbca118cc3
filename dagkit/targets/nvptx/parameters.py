"""PTX passes every argument and result in a named area of the `param` space. Arguments are only read."""

from collections.abc import Iterator, Sequence

from dagkit.dag.convention import Convention, Location, extension_of, pack
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.node import Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i32, i64, value_type, vector
from dagkit.errors import Error, Unsupported
from dagkit.ir import intrinsics
from dagkit.ir.layout import DataLayout, common_alignment
from dagkit.ir.types import I1, I32, I64, VOID, IntType, PointerType, Type, VectorType
from dagkit.ir.values import Argument, Constant, Function, Instruction, Local
from dagkit.passes.context import Context
from dagkit.targets.nvptx import lowering
from dagkit.targets.nvptx.subtarget import PARAM


def alignment(type: Type, layout: DataLayout) -> int:
    """In LLVM: NVPTXTargetLowering::getFunctionParamOptimizedAlign."""
    return min(layout.alignment(type), 128)


def passed_as(argument: Argument, layout: DataLayout) -> tuple[Type, int]:
    """The type and alignment of what an argument's area holds."""
    if byval := argument.attributes.get("byval"):
        return byval, max(alignment(byval, layout), argument.attributes.get("align", 1))
    return argument.type, alignment(argument.type, layout)


def convention(function: Function, symbol: str, layout: DataLayout) -> Convention:
    """In LLVM: NVPTXTargetLowering::LowerFormalArguments and LowerReturn."""
    is_kernel = function.convention == "ptx_kernel"
    if is_kernel and function.return_type != VOID:
        raise Error("a kernel must return void", function.position)
    for type in (function.return_type, *(argument.type for argument in function.arguments)):
        if layout.has_packed_lanes(type) and (is_kernel or not isinstance(type, VectorType)):
            raise Unsupported(f"passing {type} on nvptx, since its lanes share bytes", function.position)
    arguments: list[Location] = []
    for number, argument in enumerate(function.arguments):
        area, (type, align) = Symbol(f"{symbol}_param_{number}", PARAM, False), passed_as(argument, layout)
        first = len(arguments)
        if "byval" in argument.attributes:
            pointer, size = value_type(argument.type, layout), max(layout.size(type), 1)
            arguments.append(Location(range(first, first + 1), pointer, area=area, align=align, byval=size))
        else:
            arguments += _places(type, area, first, layout)
    results = list(_places(function.return_type, lowering.RESULT, 0, layout))
    if isinstance(function.return_type, IntType):  # a lone integer fills 32 or 64 bits
        widened = i32 if function.return_type.bits <= 32 else i64
        extension = extension_of(function.return_attributes, "zero_extend")
        results = [results[0]._replace(type=widened, align=widened.size, extension=extension)]
    return Convention(tuple(arguments), tuple(results))


def _places(type: Type, area: Symbol, first: int, layout: DataLayout) -> Iterator[Location]:
    """A place for each piece, as it would lie in memory. An i1 or an i33 fills the bytes that it owns."""
    for index, (scalar, offset) in enumerate(layout.pieces(type), first):
        held = value_type(scalar, layout)._replace(bits=8 * layout.size(scalar))
        align = common_alignment(alignment(type, layout), offset)
        piece = range(index, index + 1)
        yield Location(piece, held, area=area, offset=offset, align=align, extension="zero_extend")


def group_for_vectors(places: Sequence[Location]) -> Iterator[Sequence[Location]]:
    """From the left, take 2 or 4 neighbours of one type that fill 16, 8, 4 or 2 aligned bytes, or else one.
    In LLVM: VectorizePTXValueVTs."""
    start = 0
    while start < len(places):
        first, count = places[start], 1
        for size in (16, 8, 4, 2):
            lanes = size // first.type.size
            wanted = [(first.type, first.offset + lane * first.type.size) for lane in range(lanes)]
            found = [(place.type, place.offset) for place in places[start : start + lanes]]
            if lanes in (2, 4) and first.align >= size and found == wanted:
                count = lanes
                break
        yield places[start : start + count]
        start += count


def store_result(dag: SelectionDAG, chain: Value, pieces: list[Value]) -> Value:
    """One StoreRetval after another, for every piece of the result.
    In LLVM: NVPTXTargetLowering::LowerReturn."""
    for group in group_for_vectors(dag.function.convention.results):
        first = group[0]
        if first.align < first.type.size:
            cause = "returning a packed struct with a misaligned field on nvptx"
            raise Unsupported(cause, dag.positions.get(dag.order))
        in_register = dag.target.register_type(first.type)
        values = [dag.resize(pack(dag, place, pieces), in_register) for place in group]
        memory = MemOperand("store", vector(len(group), first.type), PARAM, first.align)
        offset = dag.constant(first.offset, i32)
        chain = dag.node(lowering.STORE_RETVAL[len(group)], ch, chain, offset, *values, detail=memory)
    return chain


def lower_byval_arguments(function: Function, context: Context) -> None:
    """A byval argument that is only loaded from is read in the `param` space. Any other is copied first.
    In LLVM: NVPTXLowerArgs."""
    for argument in function.arguments:
        if "byval" not in argument.attributes:
            continue
        if pointers := _pointers_only_read(argument):
            for pointer in pointers:
                pointer.type = PointerType(PARAM)
            reason = f"{argument} is only loaded from, so it is read where it arrives, in the param space."
        else:
            _copy_to_stack(argument, function, context)
            reason = f"{argument} is written or escapes, so it is copied from the param space to the stack."
        context.listing.step(lower_byval_arguments, reason)


def _pointers_only_read(argument: Argument) -> list[Local]:
    """The argument and the pointers made from it, or nothing if any has a use other than a load."""
    pointers: list[Local] = [argument]
    for pointer in pointers:
        for user in pointer.users:
            if user.opcode in ("getelementptr", "bitcast") and user.type == pointer.type:
                pointers.append(user)
            elif user.opcode != "load":
                return []
    return pointers


def _copy_to_stack(argument: Argument, function: Function, context: Context) -> None:
    type, align = passed_as(argument, context.module.layout)
    name, where = function.fresh_name("copy"), argument.position
    copy = Instruction("alloca", argument.type, [Constant(I32, 1)], name=name, element_type=type, align=align)
    argument.replace_all_uses_with(copy)
    argument.type = PointerType(PARAM)
    operands = [copy, argument, Constant(I64, context.module.layout.size(type)), Constant(I1, 0)]
    types = [operand.type for operand in operands]
    memcpy = intrinsics.declare(context.module, intrinsics.mangle("memcpy", *types[:3]), VOID, types)
    aligned = [{"align": align}, {"align": align}, {}, {}]
    call = Instruction("call", VOID, [*operands, memcpy], argument_attributes=aligned, position=where)
    function.blocks[0].insert(0, copy)
    function.blocks[0].insert(1, call)
