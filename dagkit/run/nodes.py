"""What each generic DAG node computes, and how a selected node's pattern is read backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dagkit.dag.patterns import Operand, Tree, reg
from dagkit.dag.target import Operation
from dagkit.dag.types import ValueType
from dagkit.errors import Unsupported
from dagkit.ops import OPCODES, compare, compute_with_overflow, mask, signed
from dagkit.run.executor import Fault

if TYPE_CHECKING:
    from dagkit.run.evaluator import RunningFunction

Typed = tuple[Any, ValueType]


def generic(frame: RunningFunction, operation: Operation) -> Sequence[Any]:
    """A generic node's results, chains left out. Bits that nobody has promised are garbage."""
    opcode, types, operands, operand_types, _ = operation
    if opcode in _RESULTS:
        return _RESULTS[opcode](frame, operation, *operands)
    op = OPCODES.get(opcode)
    if op is None or op.compute is None:
        raise Unsupported(f"running the DAG node `{opcode}`")
    if op.overflow:
        return compute_with_overflow(opcode, operands[0], operands[1], types[0].bits)
    result = op.evaluate(operands, operand_types[0].bits, types[0].bits * types[0].lanes)
    return [frame.garbage(types[0]) if result is None else result]


def plain_opcode(tree: Tree | Operand) -> str:
    """Most patterns are one node with its operands as they are: this gives its opcode, or else nothing."""
    if isinstance(tree, Operand):
        return ""
    as_it_is = reg(None).evaluate
    is_plain = all(isinstance(each, Operand) and each.evaluate is as_it_is for each in tree.operands)
    return tree.opcode if is_plain else ""


def selected(tree: Tree | Operand, frame: RunningFunction, operation: Operation) -> Sequence[Any]:
    """A selected node's results. `operation` holds its machine operands, in the leaves' order."""
    supply = iter(zip(operation.operands, operation.operand_types))
    if isinstance(tree, Operand):
        return [_rebuild(frame, tree, supply, operation.types[0])[0]]
    operands = [*(_rebuild(frame, each, supply, tree.type) for each in tree.operands), *supply]
    return frame.perform(_operation(tree.opcode, operation.types, operands, operation.detail))


def _rebuild(
    frame: RunningFunction, tree: Tree | Operand, supply: Iterator[Typed], otherwise: ValueType
) -> Typed:
    if isinstance(tree, Tree):
        operands = [_rebuild(frame, each, supply, tree.type) for each in tree.operands]
        return frame.perform(_operation(tree.opcode, (tree.type,), operands, None))[0], tree.type
    held = [next(supply) for _ in range(tree.size)]
    value = tree.evaluate(*(each for each, _ in held))
    if tree.type is None:
        return value, held[0][1] if held else otherwise
    return value & tree.type.ones if isinstance(value, int) and tree.type.bits else value, tree.type


def _operation(opcode: str, types: tuple[ValueType, ...], operands: list[Typed], detail: Any) -> Operation:
    return Operation(opcode, types, [each for each, _ in operands], [type for _, type in operands], detail)


def _extend(frame: RunningFunction, value: int, bits: int, type: ValueType, how: str = "any_extend") -> int:
    if how == "any_extend":
        return (frame.garbage(type) << bits | value) & type.ones
    return (signed(value, bits) if how == "sign_extend" else value) & type.ones


def _load(frame: RunningFunction, load: Operation, address: int) -> list[int]:
    stored = load.detail.type
    value = frame.read(address, load.detail)
    return [_extend(frame, value, stored.bits * stored.lanes, load.types[0], load.detail.extension)]


def _store(frame: RunningFunction, store: Operation, value: int, address: int) -> list[int]:
    frame.write(address, store.detail, value)
    return []


def _copy_to_reg(
    frame: RunningFunction, copy: Operation, register: Any, value: int, *glue: Any
) -> Sequence[Any]:
    frame.registers[register] = value
    return glue


def _copy_from_reg(frame: RunningFunction, copy: Operation, register: Any, *glue: Any) -> Sequence[Any]:
    value = frame.registers.get(register)
    return [frame.garbage(copy.types[0]) if value is None else value & copy.types[0].ones, *glue]


def _brcond(frame: RunningFunction, branch: Operation, condition: int, block: Any) -> list[int]:
    if condition:
        frame.jump(block)
    return []


def _setcc(frame: RunningFunction, setcc: Operation, a: int, b: int, code: str) -> list[int]:
    type = setcc.operand_types[0]
    return [int(compare(code, a, b, type.bits, type.is_float))]


def _extract_vector_elt(frame: RunningFunction, extract: Operation, vector: int, index: int) -> list[int]:
    type = extract.operand_types[0]
    if index >= type.lanes:
        return [frame.garbage(extract.types[0])]
    lane = vector >> type.bits * index & mask(type.bits)
    return [_extend(frame, lane, type.bits, extract.types[0])]


def _build_vector(frame: RunningFunction, build: Operation, *lanes: int) -> list[int]:
    bits = build.types[0].bits
    return [sum((lane & mask(bits)) << bits * index for index, lane in enumerate(lanes))]


def _stack(frame: RunningFunction, operation: Operation, *operands: int) -> list[int]:
    """The stack's three nodes speak of the IR's alloca space until the legalizer gives them a detail."""
    runner = frame.evaluator
    space = frame.lowering.target.stack_space if operation.detail else runner.layout.alloca_space
    if operation.opcode == "dynamic_stackalloc":
        return [runner.push(operands[0], operands[1] or 16, space)]
    if operation.opcode == "stacksave":
        return [runner.stack_save(space)]
    runner.stack_restore(space, operands[0])
    return []


def _trap(frame: RunningFunction, trap: Operation) -> list[int]:
    raise Fault("the program traps")


_RESULTS: dict[str, Callable[..., Sequence[Any]]] = {
    "undef": lambda frame, op: [frame.garbage(op.types[0])],
    "any_extend": lambda frame, op, a: [_extend(frame, a, op.operand_types[0].bits, op.types[0])],
    "addrspacecast": lambda frame, op, a: [frame.evaluator.memory.cast(a, *op.detail)],
    "br": lambda frame, op, block: _brcond(frame, op, 1, block),
    "brcond": _brcond,
    "setcc": _setcc,
    "load": _load,
    "store": _store,
    "CopyToReg": _copy_to_reg,
    "CopyFromReg": _copy_from_reg,
    "build_vector": _build_vector,
    "extract_vector_elt": _extract_vector_elt,
    "trap": _trap,
    **dict.fromkeys(("stacksave", "stackrestore", "dynamic_stackalloc"), _stack),
}
