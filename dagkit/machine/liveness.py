"""Liveness: where each register holds a value that is still needed.  In LLVM: LiveIntervals.

Instructions are numbered through the whole function. Number `i` reads its operands at slot `2i`, and writes
its results at slot `2i + 1`. So a result may take the register of an operand that dies there.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from dagkit.ir.cfg import predecessors
from dagkit.machine.ir import MachineBlock, MachineFunction, MachineInstr, Register

Unit = tuple[str, int]  # a bank and a number: what a physical register occupies


class Segment(NamedTuple):
    """The slots from `start` up to, but not including, `end`."""

    start: int
    end: int


def overlapping(segments: list[Segment], wanted: Segment) -> range:
    """The indices of those among sorted, disjoint segments that share a slot with `wanted`."""
    first = bisect_right(segments, wanted.start, key=lambda segment: segment.end)
    return range(first, bisect_left(segments, (wanted.end,), first))


def write_slot(index: int, instruction: MachineInstr) -> int:
    """An early-clobber result is written while the operands are still being read."""
    return 2 * index if instruction.desc.early_clobber else 2 * index + 1


def live_ranges(function: MachineFunction) -> dict[Register | Unit, list[Segment]]:
    """The sorted segments of each virtual register and of each physical unit. The phis must be gone.

    The walk goes backwards. A register that stays live from one block into the next costs nothing there.
    """
    ranges: dict[Register | Unit, list[Segment]] = defaultdict(list)
    flow = _Flow(function)
    ends: dict[Register | Unit, int] = {}  # of the segments that are open
    live_below = 0
    index = sum(len(block.instructions) for block in function.blocks)
    for block in reversed(function.blocks):
        for register in flow.members(live_below & ~flow.live_out[block]):
            _prepend(ranges[register], 2 * index, ends.pop(register))
        ends.update(dict.fromkeys(flow.members(flow.live_out[block] & ~live_below), 2 * index))
        units: list[Unit] = []
        for instruction in reversed(block.instructions):
            index -= 1
            for tracked in _tracked(instruction.writes):
                _prepend(ranges[tracked], write_slot(index, instruction), ends.pop(tracked, 2 * index + 2))
            for tracked in _tracked(instruction.reads):
                ends.setdefault(tracked, 2 * index + 1)
                units += [] if isinstance(tracked, Register) else [tracked]
        for unit in units:  # one that is not reserved is never live across an edge
            if unit in ends:
                _prepend(ranges[unit], 2 * index, ends.pop(unit))
        live_below = flow.live_in(block)
    for tracked, end in ends.items():
        _prepend(ranges[tracked], 0, end)
    return {register: segments[::-1] for register, segments in ranges.items()}


def _tracked(registers: list[Register]) -> Iterator[Register | Unit]:
    for register in registers:
        yield from [register] if register.is_virtual else register.units


def _prepend(backwards: list[Segment], start: int, end: int) -> None:
    if backwards and backwards[-1].start <= end:
        backwards[-1] = Segment(start, max(end, backwards[-1].end))
    elif start < end:
        backwards.append(Segment(start, end))


class _Flow:
    """The virtual registers that are live between blocks.  In LLVM: LiveVariables.

    A set of registers is an integer with a bit for each, so that thousands cross an edge in one operation.
    """

    def __init__(self, function: MachineFunction) -> None:
        self.sources = predecessors(function)
        self.registers: dict[int, Register] = {}
        self.needs, self.writes, self.live_out = (dict.fromkeys(function.blocks, 0) for _ in range(3))
        for block in function.blocks:
            self._summarize(block)
        self.may_be_defined = self._defined_before(function)
        # One sweep settles all but the loops. It leaves the outermost on top of the stack, and that loop's
        # registers then travel through the inner ones together with theirs.
        changed = [
            predecessor for block in reversed(function.blocks) for predecessor in self._pass_back(block)
        ]
        while changed:
            changed += self._pass_back(changed.pop())

    def live_in(self, block: MachineBlock) -> int:
        return self.needs[block] | self.live_out[block] & ~self.writes[block]

    def members(self, bits: int) -> Iterator[Register]:
        while bits:
            number = bits.bit_length() - 1
            bits ^= 1 << number
            yield self.registers[number]

    def _summarize(self, block: MachineBlock) -> None:
        """What a block writes, and what it reads before it has written it."""
        written: set[Register] = set()
        for instruction in block.instructions:
            for register in instruction.reads:
                if register.is_virtual and register not in written:
                    self.registers[register.number] = register
                    self.needs[block] |= 1 << register.number
            written.update(register for register in instruction.defs if register.is_virtual)
        self.writes[block] = sum(1 << register.number for register in written)

    def _defined_before(self, function: MachineFunction) -> dict[MachineBlock, int]:
        """What each block's end may have a value for. On a path without one, a register is not live."""
        written = list(accumulate(self.writes.values(), or_))
        return {block: written[last] for block, last in zip(function.blocks, _last_to_reach(function))}

    def _pass_back(self, block: MachineBlock) -> list[MachineBlock]:
        """What is live into a block is live out of its predecessors. Gives those to which that is news."""
        live_in, changed = self.live_in(block), []
        for source in self.sources[block]:
            if news := live_in & self.may_be_defined[source] & ~self.live_out[source]:
                self.live_out[source] |= news
                changed.append(source)
        return changed


def _backward_branches(function: MachineFunction) -> dict[int, int]:
    """For each block that a branch goes back to: its position, and that of the last such branch."""
    position = {block: index for index, block in enumerate(function.blocks)}
    edges = ((position[to], position[block]) for block in function.blocks for to in block.successors)
    return {header: latch for header, latch in edges if header <= latch}


def _last_to_reach(function: MachineFunction) -> list[int]:
    """For each block, a position after which no block can reach it."""
    latches = _backward_branches(function)
    last = list(accumulate((latches.get(index, index) for index in range(len(function.blocks))), max))
    for index in reversed(range(len(last))):
        last[index] = last[last[index]]
    return last


def loop_depths(function: MachineFunction) -> list[int]:
    """For each block, how many loops it lies in, judged by the order of the blocks."""
    changes = [0] * (len(function.blocks) + 1)
    for header, latch in _backward_branches(function).items():
        changes[header] += 1
        changes[latch + 1] -= 1
    return list(accumulate(changes[:-1]))
