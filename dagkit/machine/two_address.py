"""Some instructions overwrite one of their operands with their result."""

from collections import Counter
from dataclasses import replace

from dagkit.machine.ir import COPY, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing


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
