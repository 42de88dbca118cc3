"""Removing code that never runs, and code whose result nobody needs."""

from collections.abc import Iterable

from dagkit.ir.cfg import reverse_post_order
from dagkit.ir.values import Function, Instruction
from dagkit.passes.context import Context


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
    for block in dict.fromkeys(each.block for each in dead if each.block):
        block.instructions = [each for each in block.instructions if each not in dead]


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
        phi.set_operands(value for value, block in zip(phi.operands, phi.blocks) if block in reachable)
        phi.blocks = [block for block in phi.blocks if block in reachable]
    erase_all(instruction for block in dead for instruction in block.instructions)
    context.listing.step(remove_unreachable_blocks, f"no path from the entry reaches {some_of(dead)}")


def remove_dead_instructions(function: Function, context: Context) -> None:
    """An instruction that no side effect depends on  ->  nothing.  In LLVM: AggressiveDeadCodeElimination."""
    worklist = list(filter(has_side_effects, function.instructions()))
    live = set(worklist)
    while worklist:
        for operand in worklist.pop().operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                worklist.append(operand)
    if dead := [each for each in function.instructions() if each not in live]:
        erase_all(dead)
        context.listing.step(remove_dead_instructions, f"nothing needs {some_of(dead)}")
