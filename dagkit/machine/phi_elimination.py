"""Leaving SSA form: phis become copies."""

from collections.abc import Callable

from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing

# How many of a block's first instructions must run before this register is written.
# In LLVM: TargetInstrInfo::isBasicBlockPrologue.
Prologue = Callable[[MachineBlock, Register], int]


def eliminate_phis(function: MachineFunction, listing: Listing, prologue: Prologue | None = None) -> None:
    """Each predecessor copies its value into a new register, which the phi's block then reads.
    In LLVM: PHIElimination.

    With a register of its own in between, phis that swap their values do not overwrite each other.
    """
    undefined = {each.defs[0] for each in function.instructions() if each.desc is IMPLICIT_DEF}
    for block in function.blocks:
        phis = [each for each in block.instructions if each.desc is PHI]
        block.instructions = [each for each in block.instructions if each.desc is not PHI]
        places = [prologue(block, phi.defs[0]) if prologue else 0 for phi in phis]
        copies = [MachineInstr(COPY, phi.defs, [function.new_register(phi.defs[0].cls)]) for phi in phis]
        for place, copy in reversed(sorted(zip(places, copies), key=lambda pair: pair[0])):
            block.instructions.insert(place, copy)
        for phi, copy in zip(phis, copies):
            for source, predecessor in zip(phi.operands[::2], phi.operands[1::2]):
                if source not in undefined:
                    _append(predecessor, MachineInstr(COPY, [copy.operands[0]], [source]))
    listing.step(eliminate_phis)


def _append(block: MachineBlock, copy: MachineInstr) -> None:
    """Before the terminators, unless one of them makes the value."""
    start = block.first_terminator
    makers = (
        i + 1 for i, each in enumerate(block.instructions[start:], start) if copy.operands[0] in each.defs
    )
    block.instructions.insert(max(makers, default=start), copy)
