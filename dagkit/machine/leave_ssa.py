"""Leaving SSA form: phis become copies, and so do operands that an instruction overwrites."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing

# How many of a block's first instructions must run before this register is written.
# In LLVM: TargetInstrInfo::isBasicBlockPrologue.
Prologue = Callable[[MachineBlock, Register], int]


def eliminate_phis(function: MachineFunction, listing: Listing, prologue: Prologue | None = None) -> None:
    """Each predecessor copies its value into a new register, which the phi's block then reads.
    In LLVM: PHIElimination.

    With a register of its own in between, phis that swap their values do not overwrite each other.
    An undefined value needs no copy, only a mark that the register is not live before.
    """
    undefined = {each.defs[0] for each in function.instructions() if each.desc is IMPLICIT_DEF}
    outgoing: dict[MachineBlock, list[MachineInstr]] = defaultdict(list)
    for block in function.blocks:
        phis = [each for each in block.instructions if each.desc is PHI]
        block.instructions = [each for each in block.instructions if each.desc is not PHI]
        places = [prologue(block, phi.defs[0]) if prologue else 0 for phi in phis]
        copies = [MachineInstr(COPY, phi.defs, [function.new_register(phi.defs[0].cls)]) for phi in phis]
        for place, copy in sorted(zip(places, copies), key=lambda pair: pair[0])[::-1]:
            block.instructions.insert(place, copy)
        for phi, copy in zip(phis, copies):
            for source, predecessor in zip(phi.operands[::2], phi.operands[1::2]):
                desc, operands = (IMPLICIT_DEF, []) if source in undefined else (COPY, [source])
                outgoing[predecessor].append(MachineInstr(desc, [copy.operands[0]], operands))
    for block, copies in outgoing.items():
        _append(block, copies)
    listing.step(eliminate_phis)


def _append(block: MachineBlock, copies: list[MachineInstr]) -> None:
    """Each goes before the terminators, unless one of them makes its value."""
    start = block.first_terminator
    terminators = block.instructions[start:]
    made = {register for each in terminators for register in each.defs}
    block.instructions[start:] = [copy for copy in copies if made.isdisjoint(copy.operands)]
    for each in terminators:
        block.instructions += [each, *(copy for copy in copies if set(each.defs) & set(copy.operands))]


def lower_two_address(function: MachineFunction, listing: Listing) -> None:
    """d = add a, b  ->  d = COPY a; d = add d, b: the result takes the place of its tied operand.
    In LLVM: TwoAddressInstructionPass."""
    uses_left = Counter(register for each in function.instructions() for register in each.reads)
    for block in function.blocks:
        lowered: list[MachineInstr] = []
        local: set[Register] = set()
        for instruction in block.instructions:
            uses_left.subtract(instruction.reads)
            operands, tied = instruction.operands, instruction.desc.tied
            if tied is not None:
                if instruction.desc.is_commutable:  # overwrite an operand that is not needed again
                    operands[:2] = sorted(operands[:2], key=lambda r: (uses_left[r] > 0, r not in local))
                result = instruction.defs[0]
                lowered.append(replace(instruction, desc=COPY, defs=[result], operands=[operands[tied]]))
                operands[tied] = result
            lowered.append(instruction)
            local.update(instruction.defs)
        block.instructions = lowered
    listing.step(lower_two_address)
