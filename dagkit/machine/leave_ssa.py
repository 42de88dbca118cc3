"""Leaving SSA form: phis and overwritten operands become copies, and then needless copies go."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable

from dagkit.machine.ir import COPY, IMPLICIT_DEF, PHI, MachineBlock, MachineFunction, MachineInstr, Register
from dagkit.machine.liveness import Segment, live_ranges, loop_depths, overlapping, write_slot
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
    undefined = {
        instruction.defs[0] for instruction in function.instructions() if instruction.desc is IMPLICIT_DEF
    }
    outgoing: dict[MachineBlock, list[MachineInstr]] = defaultdict(list)
    for block in function.blocks:
        phis = [instruction for instruction in block.instructions if instruction.desc is PHI]
        block.instructions = [
            instruction for instruction in block.instructions if instruction.desc is not PHI
        ]
        places = [prologue(block, phi.defs[0]) if prologue else 0 for phi in phis]
        copies = [phi.derive(COPY, phi.defs, function.new_register(phi.defs[0].cls)) for phi in phis]
        for place, copy in sorted(zip(places, copies), key=lambda pair: pair[0])[::-1]:
            block.instructions.insert(place, copy)
        for phi, copy in zip(phis, copies):
            for source, predecessor in zip(phi.operands[::2], phi.operands[1::2]):
                desc, operands = (IMPLICIT_DEF, []) if source in undefined else (COPY, [source])
                outgoing[predecessor].append(phi.derive(desc, [copy.operands[0]], *operands))
    for block, copies in outgoing.items():
        _append(block, copies)
    listing.step(eliminate_phis)


def _append(block: MachineBlock, copies: list[MachineInstr]) -> None:
    """Each goes before the terminators, unless one of them makes its value."""
    start = block.first_terminator
    terminators = block.instructions[start:]
    made = {register for terminator in terminators for register in terminator.defs}
    block.instructions[start:] = [copy for copy in copies if made.isdisjoint(copy.operands)]
    for terminator in terminators:
        block.instructions.append(terminator)
        block.instructions += [copy for copy in copies if set(terminator.defs) & set(copy.operands)]


def lower_two_address(function: MachineFunction, listing: Listing) -> None:
    """d = add a, b  ->  d = COPY a; d = add d, b: the result takes the place of its tied operand.
    In LLVM: TwoAddressInstructionPass."""
    uses_left = Counter(register for instruction in function.instructions() for register in instruction.reads)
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
                lowered.append(instruction.derive(COPY, [result], operands[tied]))
                operands[tied] = result
            lowered.append(instruction)
            local.update(instruction.defs)
        block.instructions = lowered
    listing.step(lower_two_address)


def coalesce_copies(function: MachineFunction, listing: Listing) -> None:
    """b = COPY a  ->  nothing: the two become one register, if they never hold different values at once.
    It works on virtual registers, so it also serves PTX.  In LLVM: RegisterCoalescer."""
    deepest_first = sorted(zip(loop_depths(function), function.blocks), key=lambda pair: -pair[0])
    copies = [
        instruction
        for _, block in deepest_first
        for instruction in block.instructions
        if instruction.is_virtual_copy
    ]
    if not copies:
        return
    groups = _Groups(function)
    for copy in copies:
        groups.join(copy.operands[0], copy.defs[0])
    leaders = {register: groups.leader(register) for register in groups.joined_to}
    function.rename(leaders)
    function.remove(lambda instruction: instruction.desc is COPY and instruction.defs == instruction.operands)
    listing.step(coalesce_copies)


class _Groups:
    """The registers that have been joined. A group's leader has the segments and definitions of them all."""

    def __init__(self, function: MachineFunction) -> None:
        self.instructions = list(function.instructions())
        self.segments = defaultdict(list, live_ranges(function))
        self.definitions: dict[Register, list[int]] = defaultdict(list)
        for index, instruction in enumerate(self.instructions):
            for register in instruction.defs:
                self.definitions[register].append(write_slot(index, instruction))
        self.joined_to: dict[Register, Register] = {}

    def leader(self, register: Register) -> Register:
        while register in self.joined_to:
            register = self.joined_to[register]
        return register

    def join(self, a: Register, b: Register) -> None:
        """The smaller group moves into the larger, which keeps the work near linear."""
        large, small = sorted(map(self.leader, (a, b)), key=lambda register: -len(self.definitions[register]))
        if large == small or self.interfere(large, small):
            return
        self.joined_to[small] = large
        for slot in self.definitions.pop(small):
            insort(self.definitions[large], slot)
        segments = self.segments[large]
        for segment in self.segments.pop(small):
            met = overlapping(segments, segment)
            starts, ends = zip(segment, *segments[met.start : met.stop])
            segments[met.start : met.stop] = [Segment(min(starts), max(ends))]

    def interfere(self, large: Register, small: Register) -> bool:
        """Whether one is written while the other is live, by anything but a copy between them."""
        ours, theirs = self.definitions[small], self.definitions[large]
        slots = [slot for slot in ours if overlapping(self.segments[large], Segment(slot, slot + 1))]
        for start, end in self.segments[small]:
            slots += theirs[bisect_left(theirs, start) : bisect_left(theirs, end)]
        writers = (self.instructions[slot // 2] for slot in slots)
        return not all(x.is_virtual_copy and self.leader(x.operands[0]) in (large, small) for x in writers)
