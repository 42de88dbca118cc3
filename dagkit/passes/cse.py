"""Common subexpression elimination on the IR, before any DAG is built."""

from collections.abc import Hashable

from dagkit.ir.cfg import DominatorTree, post_order
from dagkit.ir.values import Block, Function, Instruction, Value
from dagkit.passes.context import Context
from dagkit.passes.dead_code import erase_all, is_pure, some_of


def early_cse(function: Function, context: Context) -> None:
    """A pure instruction that repeats one that dominates it  ->  that one.  In LLVM: EarlyCSE."""
    tree = DominatorTree(function)
    available: dict[Hashable, tuple[Instruction, Block]] = {}
    replaced: dict[Instruction, Instruction] = {}
    # Parents come first and each subtree is finished in one go, so a stale entry is never needed again.
    for block in reversed(post_order(tree.root, tree.children.__getitem__)):
        for instruction in filter(is_pure, block.instructions):
            key = expression(instruction)
            earlier, home = available.setdefault(key, (instruction, block))
            if not tree.dominates(home, block):
                available[key] = instruction, block
            elif earlier is not instruction:
                # A flag such as `nsw` is a promise, and the survivor keeps only those that both made.
                earlier.flags = tuple(flag for flag in earlier.flags if flag in instruction.flags)
                instruction.replace_all_uses_with(earlier)
                replaced[instruction] = earlier
    if replaced:
        erase_all(replaced)
        context.listing.step(early_cse, some_of(f"{new} repeats {old}" for new, old in replaced.items()))


def expression(instruction: Instruction) -> Hashable:
    """What an instruction computes: everything about it but its name, its place and its flags."""
    details = instruction.predicate, instruction.element_type, instruction.indices
    return instruction.opcode, instruction.type, details, *map(_operand, instruction.operands)


def _operand(value: Value) -> Hashable:
    if isinstance(value, Instruction) and value.block is None:  # a constant expression
        return expression(value), value.flags
    return value
