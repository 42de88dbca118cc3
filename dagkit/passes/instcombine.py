"""The corner of InstCombine that removes copies of constant memory, and the clean-up around it."""

from dagkit.ir.addresses import Addresses, space_of
from dagkit.ir.cfg import reverse_post_order
from dagkit.ir.intrinsics import LIFETIME
from dagkit.ir.values import Constant, Function, GlobalVariable, Instruction
from dagkit.passes.clean_up import remove_dead_instructions, remove_unreachable_blocks, some_of
from dagkit.passes.context import Context
from dagkit.passes.edges import TRUE
from dagkit.passes.pointer_replacer import (
    DERIVATIONS,
    Copy,
    PointerReplacer,
    SelectCheck,
    accept_all,
    derived_pointers,
)

MAX_STEPPED = 200  # instructions. The IR of a larger function is recorded once, after all the rewrites
TRANSFERS = ("memcpy", "memmove")


def instcombine(function: Function, context: Context) -> None:
    """Fold casts, read constant memory in place, and drop what is dead.  In LLVM: InstCombine."""
    remove_unreachable_blocks(function, context)
    fold_casts(function, context)
    remove_dead_instructions(function, context)
    instructions = list(function.instructions())
    allocas = [instruction for instruction in instructions if instruction.opcode == "alloca"]
    shows_ir = len(instructions) <= MAX_STEPPED
    replaced = [alloca for alloca in allocas if visit_alloca(alloca, context, shows_ir)]
    if replaced:
        context.listing.step(visit_alloca, f"constant memory is read in the place of {some_of(replaced)}")
    fold_casts(function, context)
    remove_dead_instructions(function, context)


def fold_casts(function: Function, context: Context) -> None:
    """addrspacecast(addrspacecast(p))  ->  one cast, or p itself.  In LLVM: isEliminableCastPair."""
    folded = []
    for cast in (instruction for block in reverse_post_order(function) for instruction in block.instructions):
        if cast.opcode not in ("addrspacecast", "bitcast") or not cast.users:
            continue
        operand = inner = cast.operands[0]
        if isinstance(inner, Instruction) and inner.opcode == cast.opcode == "addrspacecast":
            operand = inner.operands[0]
        if operand.type == cast.type:
            cast.replace_all_uses_with(operand)
        elif operand is not inner:
            cast.set_operands([operand])
        else:
            continue
        folded.append(cast)
    if folded:
        context.listing.step(fold_casts, f"there is no need for a cast on the way to {some_of(folded)}")


def visit_alloca(alloca: Instruction, context: Context, shows_ir: bool) -> bool:
    """An alloca that only holds a copy of constant memory  ->  that memory.  In LLVM: visitAllocaInst."""
    copy = find_constant_copy(alloca, context)
    if isinstance(copy, str):
        block = alloca.block.name if alloca.block else ""
        context.listing.decline(visit_alloca, f"{alloca} stays: {copy}", block)
        return False
    reason = f"{alloca} is only ever written by one copy from constant memory, in address space {copy.space}"
    context.listing.step(visit_alloca, reason, [], [alloca.name])
    check = context.options["select_check"]
    if not isinstance(check, SelectCheck):  # a learner's own function
        check = SelectCheck(check)
    if copy.space == space_of(alloca):  # no type changes, so LLVM never had trouble here
        check = SelectCheck(accept_all)
    replacer = PointerReplacer(copy, check, context, shows_ir)
    can_follow = replacer.collect_users()
    if can_follow:
        replacer.replace_pointer()
    return can_follow


def find_constant_copy(alloca: Instruction, context: Context) -> Copy | str:
    """The copy, or else why there is none.  In LLVM: isOnlyCopiedFromConstantMemory."""
    copies = []
    for pointer in derived_pointers(alloca):
        for user in pointer.users:
            if user.is_volatile or (user.intrinsic in TRANSFERS and user.operands[3] == TRUE):
                return f"the access through {pointer} is volatile"
            if user.intrinsic in TRANSFERS:
                copies += [user] if user.operands[0] is pointer else []
            elif user.intrinsic == "memset" or (user.opcode == "store" and user.operands[0] is not pointer):
                return f"it is written through {pointer}"
            elif user.opcode not in ("load", *DERIVATIONS) and user.intrinsic not in LIFETIME:
                return f"its address escapes through {pointer}, into a {user.opcode}"
    if len(copies) != 1:
        return "it is written by more than one copy" if copies else "nothing is copied into it"
    copy = Copy(alloca, copies[0], copies[0].operands[1])
    return _why_source_differs(copy, context) or copy


def _why_source_differs(copy: Copy, context: Context) -> str:
    """Every read of the alloca, even one before the copy or beyond it, must be safe to do on the source."""
    alloca, source, addresses = copy.alloca, copy.source, Addresses(context.module.layout)
    base, count = addresses.split(source).base, alloca.operands[0]
    if addresses.split(copy.call.operands[0]) != (alloca, 0):
        return "the copy does not go to its start"
    is_constant_variable = isinstance(base, GlobalVariable) and base.is_constant
    if not is_constant_variable and context.spaces.constant.isdisjoint([copy.space, space_of(base)]):
        return "the source of the copy is not constant memory"
    if isinstance(source, Instruction) and source.block:
        return f"the source {source} is an instruction, which may not dominate every read"
    size = context.module.layout.size(alloca.element_type)
    if not isinstance(count, Constant) or addresses.readable_bytes(source) < size * count.bits:
        return "the source of the copy is not known to be as large"
    if addresses.alignment(source) < alloca.align:
        return "the source of the copy is not known to be as aligned"
    return ""
