"""Checks that a function is valid IR, after parsing and after a pass.  In LLVM: Verifier."""

from collections import Counter

from dagkit.errors import Error, Unsupported
from dagkit.ir import types as ty
from dagkit.ir import values as ir
from dagkit.ir.cfg import DominatorTree, predecessors
from dagkit.ir.types import I1, I32, VOID, Type, VectorType, indexed_type, scalar_of, shaped_like
from dagkit.ir.values import TERMINATORS, Block, Constant, Function, Instruction, Value
from dagkit.ops import ASKED, INSTRUCTIONS, Op
from dagkit.ops.shapes import Shape, fits


def verify(function: Function) -> None:
    """Raise an Error, with a position, at the first thing that is wrong."""
    if not function.blocks:
        return
    blocks = set(function.blocks)
    for block in function.blocks:
        _check_shape(block, function, blocks)
        for instruction in block.instructions:
            check_types(instruction)
    for block, sources in predecessors(function).items():
        for phi in block.phis:
            _check_phi(phi, sources)
    _check_dominance(function)


def _check_shape(block: Block, function: Function, blocks: set[Block]) -> None:
    if not block.instructions or block.terminator.opcode not in TERMINATORS:
        raise Error(f"the block {block} must end with a terminator, such as ret or br", block.position)
    for before, after in zip(block.instructions, block.instructions[1:]):
        if before.opcode in TERMINATORS:
            raise Error("a terminator must be the last instruction of its block", before.position)
        if after.opcode == "phi" and before.opcode != "phi":
            raise Error("a phi must come before the other instructions of its block", after.position)
    last = block.terminator
    if function.blocks[0] in last.blocks:
        raise Error("nothing may branch to the entry block", last.position)
    if not blocks.issuperset(last.blocks):
        raise Error(f"this branch leads to a block that is not in {function}", last.position)
    returned = last.operands[0].type if last.operands else VOID
    if last.opcode == "ret" and returned != function.return_type:
        raise Error(f"{function} returns {function.return_type}, not {returned}", last.position)


def _check_phi(phi: Instruction, sources: list[Block]) -> None:
    edges, entries = Counter(sources), Counter(phi.blocks)
    for block in edges - entries:
        raise Error(f"{phi} needs a value for each edge from {block}", phi.position)
    for block in entries - edges:
        raise Error(f"{phi} has a value for an edge from {block} that does not exist", phi.position)
    values: dict[Block, Value] = {}
    for block, value in zip(phi.blocks, phi.operands):
        first = values.setdefault(block, value)
        if first != value and not (_is_expression(first) and _is_expression(value)):
            raise Error(f"{phi} has two different values for {block}", phi.position)


def _is_expression(value: Value) -> bool:
    return isinstance(value, Instruction) and value.block is None


def _check_dominance(function: Function) -> None:
    """Every path to a use passes the definition. A phi uses its value at the end of the predecessor."""
    tree = DominatorTree(function)
    order = {instruction: index for index, instruction in enumerate(function.instructions())}
    for block in function.blocks:
        for user in block.instructions:
            for index, value in enumerate(user.operands):
                if not isinstance(value, Instruction) or value.block is None:
                    continue
                if value not in order:
                    raise Error(f"{value} is used after it was erased", user.position)
                place = user.blocks[index] if user.opcode == "phi" else block
                in_order = user.opcode == "phi" or value.block is not block or order[value] < order[user]
                if place in tree and not (in_order and tree.dominates(value.block, place)):
                    raise Error(f"the definition of {value} does not dominate this use", user.position)


def result_type(instruction: Instruction) -> Type:
    """The type that follows from the operands, or else the one that the instruction already has."""
    opcode, types = instruction.opcode, [operand.type for operand in instruction.operands]
    count = max(len(types), 1) if opcode == "getelementptr" else INSTRUCTIONS[opcode].operand_count
    if len(types) != count:
        expected = "1 operand" if count == 1 else f"{count} operands"
        raise Error(f"{opcode} takes {expected}, not {len(types)}", instruction.position)
    if opcode in ir.CASTS or opcode in ("load", "alloca"):
        return instruction.type
    match opcode:
        case "icmp" | "fcmp":
            return shaped_like(types[0], I1)
        case "select":
            return types[1]
        case "getelementptr":  # one vector among the operands makes it a vector of addresses
            shape = next((type for type in types if isinstance(type, VectorType)), VOID)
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


def check_types(instruction: Instruction) -> None:
    """Raise an Error if the operands or the result break the instruction's rule."""
    opcode, op = instruction.opcode, instruction.op
    holds, rule = _rule(instruction, op is None or _fits_record(instruction, op))
    if not holds:
        types = ", ".join(str(operand.type) for operand in instruction.operands[:3])
        found = "" if opcode in ("call", *ir.CASTS) else f" (the operands are {types})"
        raise Error(f"{opcode} {rule}{found}", instruction.position)


def _shape(type: Type) -> Shape:
    if isinstance(type, ty.IntType | ty.FloatType):
        return Shape("i" if isinstance(type, ty.IntType) else "f", type.bits)
    if isinstance(type, VectorType):
        return _shape(type.element)._replace(lanes=type.count, is_vector=True)
    if isinstance(type, ty.PointerType):
        return Shape("pointer", address_space=type.space)
    return Shape("")


def _fits_record(instruction: Instruction, op: Op) -> bool:
    type, inputs = instruction.type, instruction.inputs
    results: tuple[Type, ...] = () if type == VOID else (type,)
    if isinstance(type, ty.StructType) and not type.packed and op.result_count > 1:
        results = type.fields
    operands = tuple([_shape(operand.type) for operand in inputs])
    if not fits(op.signature, tuple(map(_shape, results)), operands):
        return False
    if ASKED in op.flags:
        asks_for_poison = instruction.arguments[-1]
        return isinstance(asks_for_poison, Constant) and asks_for_poison.type == I1
    return all(isinstance(inputs[index], Constant) for index in op.signature.constant_operands)


def _rule(instruction: Instruction, fits: bool) -> tuple[bool, str]:
    """Whether an instruction keeps its rule, given whether it `fits` its record; and the rule in words."""
    opcode, result = instruction.opcode, instruction.type
    types = [operand.type for operand in instruction.operands]
    first = types[0] if types else VOID
    if opcode in ir.CASTS:
        keeps_pointers = opcode == "bitcast" and first == result and _shape(first).is_pointer
        return fits or keeps_pointers, f"cannot turn {first} into {result}"
    if opcode in ir.BINARY or opcode in ("fneg", "fcmp"):
        kind = "floats" if opcode[0] == "f" else "integers"
        return fits and first == types[-1], f"needs {kind} of one type"
    match opcode:
        case "call":
            return _call_rule(instruction, fits)
        case "icmp":
            is_comparable = _shape(first).is_integer or _shape(first).is_pointer
            return fits and is_comparable, "needs integers or pointers of one type"
        case "select":
            holds = first in (I1, shaped_like(result, I1)) and result == types[1] == types[2]
            return holds, "needs an i1 condition and two values of one type"
        case "phi":
            return types.count(result) == len(types), f"needs values of type {result}"
        case "load" | "store":
            return fits, "needs a pointer as its address"
        case "alloca":
            return fits, "needs an integer as its count"
        case "getelementptr":
            holds = fits and _can_index(instruction)
            return holds, f"needs a pointer and indices into {instruction.element_type}"
        case "insertvalue":
            holds = bool(instruction.indices) and indexed_type(first, instruction.indices) == types[1]
            return holds, "needs the indices of a member that has the inserted type"
        case "extractelement" | "insertelement":
            return fits, "needs a vector and an integer index"
        case "shufflevector":
            holds = first == types[1] and _is_shuffle_mask(instruction.operands[2], first)
            return holds, "needs two vectors of one type and a constant i32 mask that indexes them"
        case "br":
            return types in ([], [I1]), "needs an i1 condition"
        case "switch":
            cases = {operand.bits for operand in instruction.operands[1:] if isinstance(operand, Constant)}
            holds = isinstance(first, ty.IntType) and types.count(first) == len(types) == len(cases) + 1
            return holds, "needs an integer, and distinct constants of its type as cases"
    return fits, "does not fit its record"


def _can_index(gep: Instruction) -> bool:
    type: Type | None = gep.element_type
    for index in gep.operands[2:]:
        if isinstance(type, ty.StructType) and isinstance(index.type, VectorType):
            raise Unsupported("a vector as the index of a struct's field", gep.position)
        if isinstance(type, ty.StructType) and isinstance(index, Constant) and index.type == I32:
            type = indexed_type(type, [index.bits])
        else:
            type = type.element if isinstance(type, ty.ArrayType | VectorType) else None
    shapes = {shaped_like(operand.type, I1) for operand in gep.operands} - {I1}
    return type is not None and len(shapes) <= 1 and gep.type == result_type(gep)


def _is_shuffle_mask(mask: Value, source: Type) -> bool:
    if not isinstance(source, VectorType) or mask.type == I32 or scalar_of(mask.type) != I32:
        return False
    if not isinstance(mask, ir.Aggregate):
        return isinstance(mask, ir.Undef | ir.Zero)
    lanes = [lane for lane in mask.elements if not isinstance(lane, ir.Undef)]
    return all(isinstance(lane, Constant) and lane.bits < 2 * source.count for lane in lanes)


def _call_rule(call: Instruction, fits: bool) -> tuple[bool, str]:
    callee, types, op = call.operands[-1], [argument.type for argument in call.arguments], call.op
    if not isinstance(callee, Function):
        return True, ""
    if op and not fits:
        takes = op.signature.takes + (" and then `i1 true` or `i1 false`" if ASKED in op.flags else "")
        return (
            False,
            f"of {callee} does not fit its signature: it takes {takes}, and gives {op.signature.gives}",
        )
    parameters = [parameter.type for parameter in callee.arguments]
    fixed = types[: len(parameters)] if callee.is_vararg else types
    signature = f"{callee.return_type} ({', '.join(map(str, parameters))})"
    holds = fixed == parameters and call.type == callee.return_type
    return holds, f"of {callee} does not fit its signature, {signature}"
