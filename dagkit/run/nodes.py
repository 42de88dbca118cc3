"""What each generic DAG node computes, and how a selected node's pattern is read backwards."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dagkit.dag.patterns import Operand, Tree, reg
from dagkit.dag.semantics import Operation
from dagkit.dag.types import ValueType, ch
from dagkit.errors import Unsupported
from dagkit.ops import OPCODES, comparison, mask, signed
from dagkit.ops.meaning import apply, read_boolean, widen_boolean
from dagkit.run.executor import Fault

if TYPE_CHECKING:
    from dagkit.run.evaluator import RunningFunction

Typed = tuple[Any, ValueType]


def generic(frame: RunningFunction, node: Operation) -> Sequence[Any]:
    """A generic node's results, chains left out. Bits that nobody has promised are garbage."""
    op = OPCODES.get(node.opcode)
    if op is None or op.compute is None:
        return _on_the_machine(frame, node, *node.types[:1])
    if node.opcode == "any_extend":
        return [_extend(frame, node.operands[0], node.operand_types[0].bits, node.types[0])]
    return computed(frame, node)


def computed(frame: RunningFunction, node: Operation, flags: Collection[str] = ()) -> list[int]:
    """The results of a node that its record defines. Poison, like undef, is garbage here."""
    first_type, contents = node.operand_types[0], frame.lowering.target.boolean_contents
    op, operands = OPCODES[node.opcode], list(node.operands)
    if node.opcode == "setcc":
        op = comparison(first_type.is_float)
    elif node.opcode == "select":
        operands[0], _ = read_boolean(operands[0], first_type.bits, contents)
    results = []
    for index, type in enumerate(node.types):
        outcome = apply(op, (first_type.bits, type.bits * type.lanes), operands, (), flags, index)
        value = outcome.bits
        if outcome.poison:
            frame.evaluator.made_poison |= bool(flags)
            value = frame.garbage(type)
        elif node.opcode == "setcc" or index == 1:
            other_bits = frame.garbage(type) if contents == "undefined" else 0
            value = widen_boolean(value, type.bits, contents, other_bits)
        results.append(value)
    return results


def _on_the_machine(frame: RunningFunction, node: Operation, type: ValueType = ch) -> Sequence[Any]:
    """The nodes whose records compute nothing. The stack's speak of the IR's alloca space until the
    legalizer gives them a detail."""
    evaluator, detail = frame.evaluator, node.detail
    stack = frame.lowering.target.stack_space if detail else evaluator.layout.alloca_space
    words: list[Any] = [node.opcode, *node.operands]
    match words:
        case "CopyFromReg", register, *glue:
            value = frame.registers.get(register)
            return [frame.garbage(type) if value is None else value & type.ones, *glue]
        case "CopyToReg", register, value, *glue:
            frame.registers[register] = value
            return glue
        case "load", address:
            bits = detail.type.bits * detail.type.lanes
            return [_extend(frame, frame.read(address, detail), bits, type, detail.extension)]
        case "store", value, address:
            frame.write(address, detail, value)
        case "br" | "brcond", *conditions, block:
            contents = frame.lowering.target.boolean_contents
            if not conditions or read_boolean(conditions[0], node.operand_types[0].bits, contents)[0]:
                frame.jump(block)
        case ["undef"]:
            return [frame.garbage(type)]
        case "addrspacecast", pointer:
            return [evaluator.memory.cast(pointer, *detail)]
        case "build_vector", *lanes:
            return [sum((lane & mask(type.bits)) << (type.bits * index) for index, lane in enumerate(lanes))]
        case "extract_vector_elt", vector, index:
            _, bits, count = node.operand_types[0]
            lane = (vector >> (bits * index)) & mask(bits)
            return [_extend(frame, lane, bits, type) if index < count else frame.garbage(type)]
        case "dynamic_stackalloc", size, align:
            return [evaluator.push(size, align or 16, stack)]
        case ["stacksave"]:
            return [evaluator.stack_save(stack)]
        case "stackrestore", saved:
            evaluator.stack_restore(stack, saved)
        case ["trap"]:
            raise Fault("the program traps")
        case _:
            raise Unsupported(f"running the DAG node `{node.opcode}`")
    return []


def plain_opcode(tree: Tree | Operand) -> str:
    """Most patterns are one node with its operands as they are: this gives its opcode, or else nothing."""
    if isinstance(tree, Operand):
        return ""
    as_it_is = reg(None).evaluate
    is_plain = all(isinstance(operand, Operand) and operand.evaluate is as_it_is for operand in tree.operands)
    return tree.opcode if is_plain else ""


def selected(tree: Tree | Operand, frame: RunningFunction, operation: Operation) -> Sequence[Any]:
    """A selected node's results. `operation` holds its machine operands, in the leaves' order."""
    supply = iter(zip(operation.operands, operation.operand_types))
    if isinstance(tree, Operand):
        return [_rebuild(frame, tree, supply, operation.types[0])[0]]
    operands = [*(_rebuild(frame, operand, supply, tree.type) for operand in tree.operands), *supply]
    return frame.perform(_operation(tree.opcode, operation.types, operands, operation.detail))


def _rebuild(
    frame: RunningFunction, tree: Tree | Operand, supply: Iterator[Typed], otherwise: ValueType
) -> Typed:
    if isinstance(tree, Tree):
        operands = [_rebuild(frame, operand, supply, tree.type) for operand in tree.operands]
        return frame.perform(_operation(tree.opcode, (tree.type,), operands, None))[0], tree.type
    held = [next(supply) for _ in range(tree.size)]
    value = tree.evaluate(*(part for part, _ in held))
    if tree.type is None:
        return value, held[0][1] if held else otherwise
    if isinstance(value, int) and tree.type.bits:
        value &= tree.type.ones
    return value, tree.type


def _operation(opcode: str, types: tuple[ValueType, ...], operands: list[Typed], detail: Any) -> Operation:
    return Operation(opcode, types, [value for value, _ in operands], [type for _, type in operands], detail)


def _extend(frame: RunningFunction, value: int, bits: int, type: ValueType, how: str = "any_extend") -> int:
    if how == "any_extend":
        return ((frame.garbage(type) << bits) | value) & type.ones
    return (signed(value, bits) if how == "sign_extend" else value) & type.ones
