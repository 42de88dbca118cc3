"""Checks that a function is valid IR, after parsing and after a pass.  In LLVM: Verifier."""

from collections import Counter

from dagkit.errors import Error
from dagkit.ir.cfg import DominatorTree, predecessors
from dagkit.ir.typecheck import check_types
from dagkit.ir.types import VOID
from dagkit.ir.values import TERMINATORS, Block, Function, Instruction, Module, Value


def verify(function: Function, module: Module) -> None:
    """Raise an Error, with a position, at the first thing that is wrong."""
    if not function.blocks:
        return
    blocks = set(function.blocks)
    for block in function.blocks:
        _check_shape(block, function, blocks)
        for instruction in block.instructions:
            check_types(instruction, module.layout)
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
