"""When may PointerReplacer rewrite a select?  https://github.com/llvm/llvm-project/pull/98456

A select check is a function `(select, arms, copy) -> bool`. The revisions of the pull request
ask about casts, but the crash came from an arm that was loaded from the alloca. The fix that landed,
https://github.com/llvm/llvm-project/pull/98987, keeps such an arm as it is, whatever its type.
"""

from collections.abc import Sequence

from dagkit.ir.addresses import space_of
from dagkit.ir.values import Instruction, Value
from dagkit.passes.pointer_replacer import Arm, Copy, SelectCheck, sound
from dagkit.switches import Switch


def no_check(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Accept any select whose arms were all collected."""
    return True


def walk_up(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Revision 1: reject a select with a cast above just one of its arms.  In LLVM: hasConflictingAS."""
    return select.opcode == "phi" or len({finds_cast(arm.value, select, copy) for arm in arms}) == 1


def finds_cast(value: Value, select: Instruction, copy: Copy) -> bool:
    """Follow first operands up to the alloca. From a load, that leads to its address.  In LLVM: foundASC."""
    seen = {copy.alloca}
    while isinstance(value, Instruction) and value not in seen and value.operands:
        seen.add(value)
        first, *others = value.operands
        if value.opcode == "addrspacecast":
            return first.type == copy.alloca.type and value.type == select.type
        value = first if isinstance(first, Instruction) or not others else others[0]
    return False


def count_down(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Revision 3: reject a select that just one visit reached below a cast.  In LLVM: NumValidAscFound."""
    visits = {arm.value for arm in arms if arm.cast and space_of(arm.cast) == space_of(select)}
    return select.opcode == "phi" or len(visits) != 1


SWITCHES = [
    Switch(
        "select_check",
        "How PointerReplacer decides whether a select or a phi can follow an alloca to constant memory.",
        {
            "sound": SelectCheck(sound),
            "pr98987": SelectCheck(no_check, keeps_other_arms=("select",), is_thorough=False),
            "pr98456_rev3": SelectCheck(count_down, keeps_other_arms=(), is_thorough=False),
            "pr98456_rev1": SelectCheck(walk_up, keeps_other_arms=(), is_thorough=False),
            "none": SelectCheck(no_check, keeps_other_arms=(), is_thorough=False),
        },
        takes_function=True,
    )
]
