"""The typing rule of each instruction: what its operands must be, and what it gives."""

from dagkit.errors import Error, Unsupported
from dagkit.ir import intrinsics
from dagkit.ir.layout import DataLayout
from dagkit.ir.opcodes import BINARY, CASTS, INTEGER_BINARY, PREDICATES
from dagkit.ir.types import (
    I1,
    I32,
    VOID,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    indexed_type,
    scalar_of,
    shaped_like,
)
from dagkit.ir.values import Aggregate, Constant, Function, Instruction, Undef, Value, Zero

_OPERAND_COUNTS = {
    **dict.fromkeys(("fneg", "freeze", "load", "alloca", "extractvalue", *CASTS), 1),
    **dict.fromkeys(("store", "insertvalue", "extractelement", *PREDICATES, *BINARY), 2),
    **dict.fromkeys(("select", "insertelement", "shufflevector"), 3),
}

# For each cast: the kind of its operand, of its result, and whether it widens (1) or narrows (-1).
_CASTS = {
    "trunc": (IntType, IntType, -1),
    "zext": (IntType, IntType, 1),
    "sext": (IntType, IntType, 1),
    "fptrunc": (FloatType, FloatType, -1),
    "fpext": (FloatType, FloatType, 1),
    "fptoui": (FloatType, IntType, 0),
    "fptosi": (FloatType, IntType, 0),
    "uitofp": (IntType, FloatType, 0),
    "sitofp": (IntType, FloatType, 0),
    "ptrtoint": (PointerType, IntType, 0),
    "ptrtoaddr": (PointerType, IntType, 0),
    "inttoptr": (IntType, PointerType, 0),
    "addrspacecast": (PointerType, PointerType, 0),
}


def result_type(instruction: Instruction) -> Type:
    """The type that follows from the operands, or else the one that the instruction already has."""
    opcode, types = instruction.opcode, [each.type for each in instruction.operands]
    count = _OPERAND_COUNTS.get(opcode, len(types) or 1)
    if len(types) != count:
        raise Error(
            f"{opcode} takes {count} operand{'s' * (count > 1)}, not {len(types)}", instruction.position
        )
    if opcode in CASTS or opcode in ("load", "alloca"):
        return instruction.type
    match opcode:
        case "icmp" | "fcmp":
            return shaped_like(types[0], I1)
        case "select":
            return types[1]
        case "getelementptr":  # one vector among the operands makes it a vector of addresses
            shape = next((each for each in types if isinstance(each, VectorType)), VOID)
            return shaped_like(shape, scalar_of(types[0]))
        case "extractelement":
            return scalar_of(types[0])
        case "shufflevector":
            return shaped_like(types[2], scalar_of(types[0]))
        case "extractvalue":
            member = indexed_type(types[0], instruction.indices)
            if member is None or not instruction.indices:
                raise Error(f"these indices name no member of {types[0]}", instruction.position)
            return member
    return VOID if opcode == "store" else types[0]


def check_types(instruction: Instruction, layout: DataLayout) -> None:
    """Raise an Error if the operands or the result break the instruction's rule."""
    if rule := _broken_rule(instruction, layout):
        types = ", ".join(str(each.type) for each in instruction.operands[:3])
        found = "" if instruction.opcode in ("call", *CASTS) else f" (the operands are {types})"
        raise Error(f"{instruction.opcode} {rule}{found}", instruction.position)


def _broken_rule(instruction: Instruction, layout: DataLayout) -> str:
    opcode, result, types = instruction.opcode, instruction.type, [each.type for each in instruction.operands]
    if opcode in BINARY or opcode == "fneg":
        kind, name = (IntType, "integers") if opcode in INTEGER_BINARY else (FloatType, "floats")
        holds = isinstance(scalar_of(result), kind) and types.count(result) == len(types)
        return "" if holds else f"needs {name} of one type"
    if opcode in CASTS:
        holds = _can_cast(opcode, types[0], result, layout)
        return "" if holds else f"cannot turn {types[0]} into {result}"
    if opcode == "call":
        return _broken_call_rule(instruction)
    holds, rule = _rule(instruction, types)
    return "" if holds else rule


def _rule(instruction: Instruction, types: list[Type]) -> tuple[bool, str]:
    """Whether an instruction keeps its rule, and the rule in words."""
    first, result = types[0] if types else VOID, instruction.type
    match instruction.opcode:
        case "icmp":
            holds = first == types[1] and isinstance(scalar_of(first), IntType | PointerType)
            return holds, "needs integers or pointers of one type"
        case "fcmp":
            return first == types[1] and isinstance(scalar_of(first), FloatType), "needs floats of one type"
        case "select":
            holds = first in (I1, shaped_like(result, I1)) and result == types[1] == types[2]
            return holds, "needs an i1 condition and two values of one type"
        case "phi":
            return types.count(result) == len(types), f"needs values of type {result}"
        case "load" | "store":
            return isinstance(types[-1], PointerType), "needs a pointer as its address"
        case "alloca":
            return isinstance(first, IntType), "needs an integer as its count"
        case "getelementptr":
            return _can_index(instruction), f"needs a pointer and indices into {instruction.element_type}"
        case "insertvalue":
            holds = bool(instruction.indices) and indexed_type(first, instruction.indices) == types[1]
            return holds, "needs the indices of a member that has the inserted type"
        case "extractelement" | "insertelement":
            holds = isinstance(first, VectorType) and isinstance(types[-1], IntType)
            return holds and types[1:-1] in ([], [scalar_of(first)]), "needs a vector and an integer index"
        case "shufflevector":
            holds = first == types[1] and _is_shuffle_mask(instruction.operands[2], first)
            return holds, "needs two vectors of one type and a constant i32 mask that indexes them"
        case "br":
            return types in ([], [I1]), "needs an i1 condition"
        case "switch":
            cases = {each.bits for each in instruction.operands[1:] if isinstance(each, Constant)}
            holds = isinstance(first, IntType) and types.count(first) == len(types) == len(cases) + 1
            return holds, "needs an integer, and distinct constants of its type as cases"
    return True, ""


def _can_cast(opcode: str, source: Type, result: Type, layout: DataLayout) -> bool:
    before, after = scalar_of(source), scalar_of(result)
    if opcode == "bitcast":
        if isinstance(before, PointerType) or isinstance(after, PointerType):
            return source == result
        return layout.bits(source) == layout.bits(result) > 0
    source_kind, result_kind, direction = _CASTS[opcode]
    return (
        isinstance(before, source_kind)
        and isinstance(after, result_kind)
        and result == shaped_like(source, after)
        and before != after
        and (layout.bits(after) - layout.bits(before)) * direction >= 0
    )


def _can_index(gep: Instruction) -> bool:
    pointer, *indices = gep.operands
    type: Type | None = gep.element_type
    for index in indices[1:]:
        if isinstance(type, StructType) and isinstance(index.type, VectorType):
            raise Unsupported("a vector as the index of a struct's field", gep.position)
        if isinstance(type, StructType) and isinstance(index, Constant) and index.type == I32:
            type = indexed_type(type, [index.bits])
        else:
            type = type.element if isinstance(type, ArrayType | VectorType) else None
    shapes = {shaped_like(each.type, I1) for each in gep.operands} - {I1}
    return (
        type is not None
        and len(shapes) <= 1
        and all(isinstance(scalar_of(index.type), IntType) for index in indices)
        and isinstance(scalar_of(pointer.type), PointerType)
        and gep.type == result_type(gep)
    )


def _is_shuffle_mask(mask: Value, source: Type) -> bool:
    if (
        not isinstance(source, VectorType)
        or not isinstance(mask.type, VectorType)
        or mask.type.element != I32
    ):
        return False
    if not isinstance(mask, Aggregate):
        return isinstance(mask, Undef | Zero)
    lanes = [lane for lane in mask.elements if not isinstance(lane, Undef)]
    return all(isinstance(lane, Constant) and lane.bits < 2 * source.count for lane in lanes)


def _broken_call_rule(call: Instruction) -> str:
    callee, types = call.operands[-1], [each.type for each in call.arguments]
    if not isinstance(callee, Function):
        return ""
    if not intrinsics.fits_signature(call.intrinsic, call.type, call.arguments):
        return f"of {callee} does not fit its signature, {intrinsics.SIGNATURES[call.intrinsic]}"
    parameters = [each.type for each in callee.arguments]
    fixed = types[: len(parameters)] if callee.is_vararg else types
    if fixed != parameters or call.type != callee.return_type:
        signature = f"{callee.return_type} ({', '.join(map(str, parameters))})"
        return f"of {callee} does not fit its signature, {signature}"
    return ""
