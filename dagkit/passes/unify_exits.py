"""Gives a function one way out, so that all lanes of a wave can leave it together."""

from dagkit.ir.types import VOID
from dagkit.ir.values import Block, Function, Instruction, Undef, Value
from dagkit.passes.context import Context
from dagkit.passes.edges import TRUE, branch, jump, replace_predecessor, set_incoming
from dagkit.passes.loops import Loop, Loops


def unify_exits(function: Function, context: Context) -> None:
    """Every ret, unreachable and endless loop  ->  a branch to one block that returns.

    In LLVM: AMDGPUUnifyDivergentExitNodes.
    """
    ends = [block for block in function.blocks if not block.successors]
    endless = [loop for loop in Loops(function).by_header.values() if not loop.exits]
    if len(ends) == 1 and not endless:
        return
    position = (ends or function.blocks)[-1].terminator.position
    unified = Block(function.fresh_name("UnifiedReturnBlock"), position)
    nothing = Undef(function.return_type)
    results: list[tuple[Block, Value]] = []
    for block in ends:
        end = block.terminator
        results.append((block, end.operands[0] if end.operands else nothing))
        end.erase()
        block.append(jump(unified, end.position))
    results += [(add_untaken_exit(function, loop, unified), nothing) for loop in endless]
    if function.return_type != VOID:
        name = function.fresh_name("UnifiedRetVal")
        phi = unified.append(Instruction("phi", function.return_type, name=name, position=position))
        set_incoming(phi, results)
    unified.append(Instruction("ret", VOID, unified.instructions, position=position))
    function.blocks.append(unified)
    context.listing.step(unify_exits, f"every way out of the function now leads to {unified}")


def add_untaken_exit(function: Function, loop: Loop, target: Block) -> Block:
    """Put a block on a back edge of an endless loop, with a way out that is never taken."""
    latch = loop.latches[0]
    back = latch.terminator
    transition = Block(function.fresh_name("TransitionBlock"), back.position)
    transition.append(branch(TRUE, loop.header, target, back.position))
    back.blocks = [transition if block is loop.header else block for block in back.blocks]
    replace_predecessor(loop.header, latch, [transition])
    function.blocks.append(transition)
    return transition
