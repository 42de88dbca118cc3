"""Loop-closed SSA form: a value leaves a loop only through a phi in the block after the loop.

Lanes leave a loop in different rounds. The phi is where each lane keeps the value of its own last round.
"""

from collections.abc import Container

from dagkit.errors import Unsupported
from dagkit.ir.cfg import predecessors
from dagkit.ir.values import Block, Function, Instruction, Local
from dagkit.passes.context import Context
from dagkit.passes.edges import set_incoming
from dagkit.passes.loops import Loop, Loops


def form_lcssa(
    function: Function, context: Context, latches: Container[Block], exempt: Container[Local]
) -> None:
    """A use after a loop of a value made in it  ->  a use of a phi at the loop's exit.  In LLVM: LCSSA.

    This closes the loops that end in one of `latches`, for all values but the exempt ones.
    """
    loops, sources = Loops(function), predecessors(function)
    for value in [each for each in function.instructions() if each not in exempt]:
        stem = f"lcssa.{value.name}"
        loop = loops.innermost.get(value.block) if value.block else None
        while loop and (uses := uses_outside(value, loop, loops)):
            if any(latch in latches for latch in loop.latches):
                after = only_exit(loop)
                phi = Instruction("phi", value.type, name=function.fresh_name(stem), position=value.position)
                for user, index in uses:
                    user.set_operands([*user.operands[:index], phi, *user.operands[index + 1 :]])
                set_incoming(
                    phi, [(each, value if loops.contains(loop, each) else phi) for each in sources[after]]
                )
                after.insert(0, phi)
                reason = f"{phi} keeps for each lane what {value} was when it left the loop at {loop.header}"
                changed = [after, *(user.block for user, _ in uses)]
                context.listing.step(form_lcssa, reason, dict.fromkeys(changed), focus=[phi.name])
                value = phi
            loop = loop.parent


def uses_outside(value: Instruction, loop: Loop, loops: Loops) -> list[tuple[Instruction, int]]:
    """Each user with the index of its operand. A phi reads its operand in the predecessor."""
    return [
        (user, index)
        for user in value.users
        for index, operand in enumerate(user.operands)
        if operand is value
        and user.block
        and not loops.contains(loop, user.blocks[index] if user.opcode == "phi" else user.block)
    ]


def only_exit(loop: Loop) -> Block:
    if len(loop.exits) > 1:
        raise Unsupported("a divergent loop with several exits", loop.exits[1][0].terminator.position)
    return loop.exits[0][1]
