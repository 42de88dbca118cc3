"""Leaving SSA form: phis become copies."""

from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineFunction, MachineInstr
from dagkit.steps import Listing


def eliminate_phis(function: MachineFunction, listing: Listing) -> None:
    """Each predecessor copies its value into a new register, which the phi's block then reads.
    In LLVM: PHIElimination.

    With a register of its own in between, phis that swap their values do not overwrite each other.
    """
    undefined = {each.defs[0] for each in function.instructions() if each.desc is IMPLICIT_DEF}
    for block in function.blocks:
        for phi in [each for each in block.instructions if each.desc is PHI]:
            incoming = function.new_register(phi.defs[0].cls)
            for source, predecessor in zip(phi.operands[::2], phi.operands[1::2]):
                desc, operands = (IMPLICIT_DEF, []) if source in undefined else (COPY, [source])
                predecessor.instructions.insert(
                    predecessor.first_terminator, MachineInstr(desc, [incoming], operands)
                )
            phi.desc, phi.operands = COPY, [incoming]
    listing.step(eliminate_phis)
