"""Removing code that never runs, code whose result nobody needs, and code that repeats."""

from collections.abc import Hashable, Iterable

from dagkit.ir.cfg import DominatorTree, closure, post_order, reverse_post_order
from dagkit.ir.values import Block, Function, Instruction, Value
from dagkit.passes.context import Context
from dagkit.passes.edges import incoming, set_incoming


def is_pure(instruction: Instruction) -> bool:
    """Whether the result depends on the operands alone, and nothing else happens."""
    return instruction.op is not None and instruction.op.pure


def has_side_effects(instruction: Instruction) -> bool:
    if instruction.opcode in ("load", "phi", "alloca"):
        return instruction.is_volatile
    return not is_pure(instruction)


def erase_all(instructions: Iterable[Instruction]) -> None:
    """Erase many instructions with one pass over each of their blocks."""
    dead = dict.fromkeys(instructions)
    for instruction in dead:
        instruction.set_operands(())
    for block in dict.fromkeys(instruction.block for instruction in dead if instruction.block):
        block.instructions = [instruction for instruction in block.instructions if instruction not in dead]


def some_of(things: Iterable[object]) -> str:
    """The first few of a list, for the reason of a step."""
    words = list(map(str, things))
    return ", ".join(words[:6]) + (f" and {len(words) - 6} more" if len(words) > 6 else "")


def remove_unreachable_blocks(function: Function, context: Context) -> None:
    """A block that no path from the entry reaches  ->  nothing.  In LLVM: EliminateUnreachableBlocks."""
    reachable = set(reverse_post_order(function))
    dead = [block for block in function.blocks if block not in reachable]
    if not dead:
        return
    function.blocks = [block for block in function.blocks if block in reachable]
    for phi in (phi for block in function.blocks for phi in block.phis):
        set_incoming(phi, [(block, value) for block, value in incoming(phi) if block in reachable])
    erase_all(instruction for block in dead for instruction in block.instructions)
    context.listing.step(remove_unreachable_blocks, f"no path from the entry reaches {some_of(dead)}")


def remove_dead_instructions(function: Function, context: Context) -> None:
    """An instruction that no side effect depends on  ->  nothing.  In LLVM: AggressiveDeadCodeElimination."""
    effects: list[Value] = [
        instruction for instruction in function.instructions() if has_side_effects(instruction)
    ]
    live = closure(effects, lambda value: value.operands if isinstance(value, Instruction) else ())
    if dead := [instruction for instruction in function.instructions() if instruction not in live]:
        erase_all(dead)
        context.listing.step(remove_dead_instructions, f"nothing needs {some_of(dead)}")


def early_cse(function: Function, context: Context) -> None:
    """A pure instruction that repeats one that dominates it  ->  that one.  In LLVM: EarlyCSE."""
    tree = DominatorTree(function)
    available: dict[Hashable, tuple[Instruction, Block]] = {}
    replaced: dict[Instruction, Instruction] = {}
    # Parents come first and each subtree is finished in one go, so a stale entry is never needed again.
    for block in reversed(post_order([tree.root], tree.children.__getitem__)):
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
