"""Copy coalescing. It runs after phi elimination, on virtual registers, so it also serves PTX."""

from bisect import bisect_left, insort
from collections import defaultdict

from dagkit.machine.ir import COPY, MachineFunction, Register
from dagkit.machine.liveness import Segment, live_ranges, loop_depths, overlapping, write_slot
from dagkit.steps import Listing


def coalesce_copies(function: MachineFunction, listing: Listing) -> None:
    """b = COPY a  ->  nothing: the two become one register, if they never hold different values at once.
    In LLVM: RegisterCoalescer."""
    deepest_first = sorted(zip(loop_depths(function), function.blocks), key=lambda pair: -pair[0])
    copies = [each for _, block in deepest_first for each in block.instructions if each.is_virtual_copy]
    if not copies:
        return
    groups = _Groups(function)
    for copy in copies:
        groups.join(copy.operands[0], copy.defs[0])
    for block in function.blocks:
        for each in block.instructions:
            each.defs = [groups.leader(register) for register in each.defs]
            each.operands = [groups.leader(x) if isinstance(x, Register) else x for x in each.operands]
        block.instructions = [x for x in block.instructions if x.desc is not COPY or x.defs != x.operands]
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
        large, small = sorted(map(self.leader, (a, b)), key=lambda each: -len(self.definitions[each]))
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
