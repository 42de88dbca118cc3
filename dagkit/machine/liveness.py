"""Liveness: where each register holds a value that is still needed.  In LLVM: LiveIntervals.

Instructions are numbered through the whole function. Number `i` reads its operands at slot `2i`, and writes
its results at slot `2i + 1`. So a result may take the register of an operand that dies there.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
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
    first = bisect_right(segments, wanted.start, key=lambda each: each.end)
    return range(first, bisect_left(segments, (wanted.end,), first))


def write_slot(index: int, instruction: MachineInstr) -> int:
    """An early-clobber result is written while the operands are still being read."""
    return 2 * index if instruction.desc.early_clobber else 2 * index + 1


def live_ranges(function: MachineFunction) -> dict[Register | Unit, list[Segment]]:
    """The sorted segments of each virtual register and of each physical unit. The phis must be gone."""
    ranges: dict[Register | Unit, list[Segment]] = defaultdict(list)
    live_out = _live_out(function)
    index = sum(len(block.instructions) for block in function.blocks)
    for block in reversed(function.blocks):
        ends: dict[Register | Unit, int] = dict.fromkeys(live_out[block], 2 * index)
        for instruction in reversed(block.instructions):
            index -= 1
            for each in _tracked(instruction.writes):
                _prepend(ranges[each], write_slot(index, instruction), ends.pop(each, 2 * index + 2))
            for each in _tracked(instruction.reads):
                ends.setdefault(each, 2 * index + 1)
        for each, end in ends.items():
            _prepend(ranges[each], 2 * index, end)
    return {each: segments[::-1] for each, segments in ranges.items()}


def _tracked(registers: list[Register]) -> Iterator[Register | Unit]:
    for register in registers:
        yield from [register] if register.is_virtual else register.units


def _prepend(backwards: list[Segment], start: int, end: int) -> None:
    if backwards and backwards[-1].start <= end:
        backwards[-1] = Segment(start, max(end, backwards[-1].end))
    elif start < end:
        backwards.append(Segment(start, end))


def _live_out(function: MachineFunction) -> dict[MachineBlock, dict[Register, None]]:
    """From each use of a virtual register, walk back along every path to a definition.

    A physical register is never live across an edge, unless it is reserved.
    """
    sources = predecessors(function)
    defined_in: dict[Register, dict[MachineBlock, None]] = defaultdict(dict)
    needs: list[tuple[Register, MachineBlock]] = []
    for block in function.blocks:
        for instruction in block.instructions:
            needs += [(r, block) for r in instruction.reads if r.is_virtual and block not in defined_in[r]]
            for register in instruction.defs:
                defined_in[register][block] = None
    position = {block: index for index, block in enumerate(function.blocks)}
    earliest = _earliest_reachable(function)
    live_out: dict[MachineBlock, dict[Register, None]] = {block: {} for block in function.blocks}
    while needs:
        register, block = needs.pop()
        first_definition = next(iter(defined_in[register]), block)
        for before in sources[block]:
            may_be_defined = position[before] >= earliest[position[first_definition]]
            if may_be_defined and register not in live_out[before]:
                live_out[before][register] = None
                if before not in defined_in[register]:
                    needs.append((register, before))
    return live_out


def _backward_branches(function: MachineFunction) -> Iterator[tuple[int, int]]:
    """For each block that a branch goes back to: its position, and that of the last such branch."""
    position = {block: index for index, block in enumerate(function.blocks)}
    edges = ((position[to], position[block]) for block in function.blocks for to in block.successors)
    yield from {header: latch for header, latch in edges if header <= latch}.items()


def _earliest_reachable(function: MachineFunction) -> list[int]:
    """For each block, a position before which nothing can be reached from it."""
    latches, earliest, reach = dict(_backward_branches(function)), [0], -1
    for index in range(len(function.blocks)):
        earliest.append(earliest[-1] if index <= reach else index)
        reach = max(reach, latches.get(index, -1))
    return earliest[1:]


def loop_depths(function: MachineFunction) -> list[int]:
    """For each block, how many loops it lies in, judged by the order of the blocks."""
    changes = [0] * (len(function.blocks) + 1)
    for header, latch in _backward_branches(function):
        changes[header] += 1
        changes[latch + 1] -= 1
    return list(accumulate(changes[:-1]))
