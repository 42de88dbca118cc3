"""Which values may differ between the lanes of a wave.  In LLVM: UniformityAnalysis."""

from collections import defaultdict
from collections.abc import Callable, Container

from dagkit.ir.cfg import closure
from dagkit.ir.values import Block, Function, Instruction, Local, Undef
from dagkit.passes.loops import Loop, Loops


def find_divergent(
    function: Function, is_source: Callable[[Local], bool], exempt: Container[Local] = ()
) -> set[Local]:
    """The divergent arguments, instructions and branches. All others are uniform.

    Divergence spreads from the sources in three ways: to a value's users; from an `if` to the phis of
    its join; and from a loop's branch to whatever reads the loop's values after it, since lanes leave
    in different rounds. It never reaches an exempt value. Divergent branches must be structured.
    """
    loops = Loops(function)
    late_users = users_after_loops(loops)

    def spreads_to(value: Local) -> list[Local]:
        reached: list[Local] = list(value.users)
        if isinstance(value, Instruction) and value.opcode == "br" and value.block:
            left = [loop for target in value.blocks for loop in loops.left_between(value.block, target)]
            reached += [user for loop in left for user in late_users.pop(loop, [])]
            reached += [] if left else choosing_phis(value.blocks[1])
        return [value for value in reached if value not in exempt]

    values = [value for value in [*function.arguments, *function.instructions()] if value not in exempt]
    return set(closure(filter(is_source, values), spreads_to))


def choosing_phis(join: Block) -> list[Instruction]:
    """The phis whose value depends on the way that a lane came. Undef may as well be the other value."""
    defined = {
        phi: {operand for operand in phi.operands if not isinstance(operand, Undef)} for phi in join.phis
    }
    return [phi for phi, values in defined.items() if len(values) > 1]


def users_after_loops(loops: Loops) -> dict[Loop, list[Instruction]]:
    """For each loop, the instructions outside it that read a value made inside it."""
    users = defaultdict(list)
    for block in loops.order:
        for user in block.instructions:
            for operand in user.operands:
                if isinstance(operand, Instruction):
                    for loop in loops.left_between(operand.block, block):
                        users[loop].append(user)
    return users
