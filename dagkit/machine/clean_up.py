"""Two small passes that tidy machine code while it is still in SSA form."""

from collections import Counter

from dagkit.machine.ir import COPY, IMPLICIT_DEF, MachineFunction, MachineInstr, Register
from dagkit.steps import Listing


def propagate_copies(function: MachineFunction, listing: Listing) -> None:
    """b = COPY a  ->  nothing: whatever read b reads a.  In LLVM: PeepholeOptimizer::foldRedundantCopy.

    A copy of another block's undefined value stays, since it may be a `freeze`.
    """
    undefined = {
        x.defs[0]: block for block in function.blocks for x in block.instructions if x.desc is IMPLICIT_DEF
    }
    sources: dict[Register, Register] = {}
    for block in function.blocks:
        for copy in (each for each in block.instructions if each.desc is COPY):
            to, source = copy.defs[0], copy.operands[0]
            if to.is_virtual and source.is_virtual and undefined.get(source, block) is block:
                sources[to] = sources.get(source, source)
    for block in function.blocks:
        block.instructions = [x for x in block.instructions if x.desc is not COPY or x.defs[0] not in sources]
        for each in block.instructions:
            while any(operand in sources for operand in each.operands):
                each.operands = [sources.get(operand, operand) for operand in each.operands]
    listing.step(propagate_copies)


def remove_dead_instructions(function: MachineFunction, listing: Listing) -> None:
    """An instruction with no effect, whose results nobody reads, is deleted.
    In LLVM: DeadMachineInstructionElim."""
    uses = Counter(register for each in function.instructions() for register in each.reads)
    for block in reversed(function.blocks):
        kept = []
        for each in reversed(block.instructions):
            if _has_effect(each) or any(uses[register] for register in each.defs):
                kept.append(each)
            else:
                uses.subtract(each.reads)
        block.instructions = kept[::-1]
    listing.step(remove_dead_instructions)


def _has_effect(instruction: MachineInstr) -> bool:
    desc = instruction.desc
    is_seen = desc.may_load or desc.may_store or desc.has_side_effects or desc.is_terminator
    return is_seen or not all(each.is_virtual for each in instruction.writes)
