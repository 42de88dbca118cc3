"""A pass of dagkit's own, which shows what `convergent` guards against. LLVM's AMDGPU pipeline has none
that would move these intrinsics, so there the attribute changes nothing."""

from dagkit.ir.cfg import DominatorTree
from dagkit.ir.values import Block, Function, Instruction
from dagkit.passes.context import Context
from dagkit.targets.amdgpu.annotate import branch_intrinsic
from dagkit.targets.amdgpu.attributes import attributes, control_intrinsic


def sink_into_arm(function: Function, context: Context) -> None:
    """A `break` whose mask is only needed in one arm of a branch  ->  a `break` in that arm.

    That is right for an ordinary call that touches no memory. But fewer lanes are on in the arm, and
    `break` asks which lanes are on.
    """
    tree, allowed = DominatorTree(function), attributes(context.options)
    for fork in (block for block in function.blocks if branch_intrinsic(block) in ("if", "else")):
        arm = fork.successors[0]
        for call in reversed([each for each in fork.instructions if control_intrinsic(each) == "break"]):
            places = _where_needed(call)
            if not places or tree.parent[arm] is not fork or not all(tree.dominates(arm, x) for x in places):
                continue
            what = f"{call} is only needed in {arm}"
            if "break" not in allowed.nomem:
                context.listing.decline(sink_into_arm, f"{what}, but break may touch memory", fork.name)
            elif "break" in allowed.convergent:
                reason = f"{what}, but break is convergent, so it may not move under another condition"
                context.listing.decline(sink_into_arm, reason, fork.name)
            else:
                fork.instructions.remove(call)
                arm.insert(len(arm.phis), call)
                context.listing.step(sink_into_arm, f"{what}, so it moves there", [fork, arm], [call.name])


def _where_needed(call: Instruction) -> list[Block]:
    """A phi needs its operand at the end of the predecessor."""
    return [
        user.blocks[index] if user.opcode == "phi" else user.block
        for user in call.users
        for index, operand in enumerate(user.operands)
        if operand is call and user.block
    ]
