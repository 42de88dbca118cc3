"""The seven control-flow intrinsics, their attributes, and a pass that `convergent` holds back."""

from typing import NamedTuple

from dagkit.ir.cfg import DominatorTree
from dagkit.ir.types import I1, I64, VOID, StructType, Type
from dagkit.ir.values import Block, Function, Instruction, Value
from dagkit.passes.context import Context
from dagkit.switches import Options

# Each intrinsic's result and parameters. An i64 is a mask: one bit for each lane, one value for the wave.
SIGNATURES: dict[str, tuple[Type, tuple[Type, ...]]] = {
    "if": (StructType((I1, I64)), (I1,)),
    "else": (StructType((I1, I64)), (I64,)),
    "break": (I64, (I64,)),
    "if.break": (I64, (I1, I64)),
    "else.break": (I64, (I64, I64)),
    "loop": (I1, (I64,)),
    "end.cf": (VOID, (I64,)),
}


class Attributes(NamedTuple):
    """Which of the intrinsics have each attribute."""

    nomem: frozenset[str]  # it has no chain, so it can be merged with a twin, or deleted if unused
    convergent: frozenset[str]  # it may not move under another condition
    side_effects: frozenset[str]  # machine passes may not merge or move its pseudo-instruction


def attributes(options: Options) -> Attributes:
    """The preset that `cf_cse` picks, overridden by any set that is given."""
    preset: Attributes = options["cf_cse"]
    return preset._replace(**{name: options[name] for name in preset._fields if options[name] is not None})


def control_intrinsic(value: Value) -> str:
    """For a call of `llvm.amdgcn.end.cf`, `end.cf`. Empty for anything but one of the seven."""
    target, _, name = value.intrinsic.partition(".") if isinstance(value, Instruction) else ("", "", "")
    return name if target == "amdgcn" and name in SIGNATURES else ""


def branch_intrinsic(block: Block) -> str:
    """`if`, `else` or `loop` if that intrinsic decides the block's branch, and otherwise empty."""
    if len(block.successors) != 2:
        return ""
    condition = block.terminator.operands[0]
    if isinstance(condition, Instruction) and condition.opcode == "extractvalue":
        condition = condition.operands[0]
    return control_intrinsic(condition)


def sink_into_arm(function: Function, context: Context) -> None:
    """A `break` whose mask is only needed in one arm of a branch  ->  a `break` in that arm.

    That is right for an ordinary call that touches no memory. But fewer lanes are on in the arm, and
    `break` asks which lanes are on. This pass is dagkit's own, to show what `convergent` guards against:
    LLVM's AMDGPU pipeline has none that would move these intrinsics.
    """
    tree, allowed = DominatorTree(function), attributes(context.options)
    for fork in (block for block in function.blocks if branch_intrinsic(block) in ("if", "else")):
        arm = fork.successors[0]
        breaks = [call for call in fork.instructions if control_intrinsic(call) == "break"]
        for call in reversed(breaks):
            places = [block for _, _, block in call.uses()]
            if not places or tree.parent[arm] is not fork:
                continue
            if not all(tree.dominates(arm, place) for place in places):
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
