"""When may PointerReplacer rewrite a select?  https://github.com/llvm/llvm-project/pull/98456

An alloca that only holds a copy of constant memory is needless: InstCombine reads the original instead.
On AMDGPU the two lie in different address spaces, so each pointer computed from the alloca changes its
type. PointerReplacer works in two stages. It *walks* from the alloca to its users and on to theirs, and
*collects* them. Then it rebuilds them, and looks up each operand's *replacement* in a map.

A select is the hard case, because its two pointers, its *arms*, must have one type afterwards too:

    %cast = addrspacecast ptr addrspace(5) %alloca to ptr       is collected, and has a replacement
    %loaded = load ptr, ptr addrspace(5) %alloca                is collected, but has none
    %either = select i1 %c, ptr %cast, ptr %loaded              so LLVM passed it a C++ null, and crashed

The pull request refuses a select if just one arm comes by way of a cast. That stops this crash, but the
cause was the loaded arm. So it refuses some good selects, and still crashes on one with no cast. Its
revisions 1 and 3 find the casts in different ways, and revision 2 only rewords comments.

The fix that landed, https://github.com/llvm/llvm-project/pull/98987, keeps an arm that has no replacement
as it is. It does not look at that arm's type, so it can build an invalid select. dagkit's default, `sound`,
compares the types that the arms will have.

Each version is a check that the walk calls on a select or a phi. If it says False, the alloca stays.

    select      the select, or the phi
    arms        for each pointer that it chooses between: the `value`, its address `space`, whether it
                `moves` to the source's space, and the last `cast` on the way from the alloca to it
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
    """Revision 1: reject a select if `finds_cast` is true of just one arm.  In LLVM: hasConflictingAS."""
    if select.opcode == "phi":
        return True
    if_true, if_false = arms
    return finds_cast(if_true.value, select, copy) == finds_cast(if_false.value, select, copy)


def finds_cast(value: Value, select: Instruction, copy: Copy) -> bool:
    """Whether the first cast on the way up from an arm goes from the alloca's space to the select's.
    The climb follows operand 0, so from a load it goes on to the load's address.  In LLVM: foundASC."""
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
    """Revision 3: reject a select if the walk passed a cast on just one arm.  In LLVM: NumValidAscFound."""
    if select.opcode == "phi":
        return True
    below_a_cast = {arm.value for arm in arms if arm.cast and space_of(arm.cast) == space_of(select)}
    return len(below_a_cast) != 1


# dagkit's own


def sound(select: Instruction, arms: Sequence[Arm], copy: Copy) -> bool:
    """Accept a select or a phi if all its arms will have the same address space after the rewrite."""
    spaces_afterwards = {copy.space if arm.moves else arm.space for arm in arms}
    return len(spaces_afterwards) == 1


# Besides its check, a version has two properties:
#   keeps_other_arms    The opcodes that keep an arm that has no replacement. Any other opcode crashes on one.
#   is_thorough         The walk ends by returning to each select that still waits for an arm, where LLVM 19
#                       gives up. It also keeps the alloca if an offset could overflow the alloca's narrow
#                       pointer, since the source's wider pointer would then reach other bytes.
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
