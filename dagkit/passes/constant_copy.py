"""Recognises an alloca that only ever holds a copy of constant memory."""

from typing import NamedTuple

from dagkit.ir.addresses import Addresses, space_of
from dagkit.ir.cfg import closure
from dagkit.ir.intrinsics import LIFETIME
from dagkit.ir.values import Constant, GlobalVariable, Instruction, Value
from dagkit.passes.context import Context

MERGES = ("select", "phi")
DERIVATIONS = ("getelementptr", "bitcast", "addrspacecast", *MERGES)  # they make a pointer from a pointer
TRANSFERS = ("memcpy", "memmove")


class Copy(NamedTuple):
    """An alloca, the one call that fills it, and the constant memory that it is filled from."""

    alloca: Instruction
    call: Instruction
    source: Value

    @property
    def space(self) -> int:
        """The source's address space, which pointers into the alloca will move to."""
        return space_of(self.source)


def derived_pointers(alloca: Instruction, *, through_casts: bool = True) -> dict[Instruction, None]:
    """The alloca and all pointers computed from it. A pointer that is loaded from it is not among them."""
    opcodes = [each for each in DERIVATIONS if through_casts or each != "addrspacecast"]
    return closure([alloca], lambda pointer: [user for user in pointer.users if user.opcode in opcodes])


def find_constant_copy(alloca: Instruction, context: Context) -> Copy | str:
    """The copy, or else why there is none.  In LLVM: isOnlyCopiedFromConstantMemory."""
    copies = []
    for pointer in derived_pointers(alloca):
        for user in pointer.users:
            if user.is_volatile or (user.intrinsic in TRANSFERS and _is_volatile_transfer(user)):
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


def _is_volatile_transfer(call: Instruction) -> bool:
    flag = call.operands[3]
    return isinstance(flag, Constant) and flag.bits == 1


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
