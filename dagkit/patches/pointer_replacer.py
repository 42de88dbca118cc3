"""When may PointerReplacer rewrite a select?  https://github.com/llvm/llvm-project/pull/98456

An alloca that only holds a copy of constant memory is needless: InstCombine reads the original instead.
On AMDGPU the two lie in different address spaces, so each pointer computed from the alloca changes its
type. PointerReplacer first collects the alloca's users, and then rebuilds them. A select between two
pointers is the hard case, because its arms must have one type afterwards too:

    %cast = addrspacecast ptr addrspace(5) %alloca to ptr       has a replacement
    %loaded = load ptr, ptr addrspace(5) %alloca                is collected, but has none
    %either = select i1 %c, ptr %cast, ptr %loaded              so LLVM rebuilt this with a null arm

The revisions of the pull request refuse a select with a cast above just one arm. That stops this crash,
but its cause was the loaded arm. So they refuse some good selects, and still crash on one with no cast.
The fix that landed, https://github.com/llvm/llvm-project/pull/98987, keeps an arm that has no replacement
as it is. It does not ask about that arm's type, so it can build an invalid select. `sound` asks.

Each version is a check that the walk calls on a select or a phi. If it says False, the alloca stays.

    select      the select, or the phi
    arms        for each pointer that it chooses between: the `value`, its address `space`, whether it
                `moves` to the source's space, and the last `cast` that the walk passed above it
    copy        the `alloca`, the `source` that it is a copy of, and the source's `space`
"""

from collections.abc import Sequence

from dagkit.ir.addresses import space_of
from dagkit.ir.values import Instruction, Value
from dagkit.passes.pointer_replacer import Arm, Copy, SelectCheck
from dagkit.switches import Switch

# Before the pull request


def no_check(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Accept any select whose arms were all collected."""
    return True


# Its revisions


def walk_up(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Revision 1: reject a select with a cast above just one of its arms.  In LLVM: hasConflictingAS."""
    if select.opcode == "phi":
        return True
    if_true, if_false = arms
    return finds_cast(if_true.value, select, copy) == finds_cast(if_false.value, select, copy)


def finds_cast(value: Value, select: Instruction, copy: Copy) -> bool:
    """Follow first operands up to the alloca. From a load, that leads to its address.  In LLVM: foundASC."""
    seen = {copy.alloca}
    while isinstance(value, Instruction) and value not in seen and value.operands:
        seen.add(value)
        first, *others = value.operands
        if value.opcode == "addrspacecast":
            return first.type == copy.alloca.type and value.type == select.type
        takes_second = others and not isinstance(first, Instruction)
        value = others[0] if takes_second else first
    return False


def count_down(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Revision 3: reject a select that just one visit reached below a cast.  In LLVM: NumValidAscFound."""
    if select.opcode == "phi":
        return True
    below_a_cast = {arm.value for arm in arms if arm.cast and space_of(arm.cast) == space_of(select)}
    return len(below_a_cast) != 1


# dagkit's own


def sound(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Accept a select or a phi if all its arms will have the same address space after the rewrite."""
    spaces_afterwards = {copy.space if arm.moves else arm.space for arm in arms}
    return len(spaces_afterwards) == 1


# `keeps_other_arms` lists what can be rebuilt with an arm that has no replacement: elsewhere that is the
# crash. Without `is_thorough`, the walk gives up on a select that it never reached with all arms collected,
# and does not mind offsets that wrap around.
SWITCHES = [
    Switch(
        "select_check",
        "How PointerReplacer decides whether a select or a phi can follow an alloca to constant memory.",
        {
            "sound": SelectCheck(sound, keeps_other_arms=("select", "phi"), is_thorough=True),
            "pr98987": SelectCheck(no_check, keeps_other_arms=("select",), is_thorough=False),
            "pr98456_rev3": SelectCheck(count_down, keeps_other_arms=(), is_thorough=False),
            "pr98456_rev1": SelectCheck(walk_up, keeps_other_arms=(), is_thorough=False),
            "none": SelectCheck(no_check, keeps_other_arms=(), is_thorough=False),
        },
        takes_function=True,
    )
]
