"""Register allocation: each virtual register gets a physical one, or else a slot on the stack.

A register's *weight* is how often it is used for the time that it is live. The heaviest choose first. One
that finds no room is spilled: each instruction that uses it gets a short-lived stand-in, which may evict
a lighter register in its turn. A constant needs no slot: it is made again for each use.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from dagkit.errors import Error
from dagkit.machine.ir import COPY, FrameObject, MachineFunction, MachineInstr, Register, RegisterClass
from dagkit.machine.liveness import Segment, Unit, live_ranges, loop_depths, overlapping, write_slot
from dagkit.steps import Listing

SpillCode = Callable[[Register, FrameObject], Sequence[MachineInstr]]


@dataclass
class RegisterFile:
    """A target's registers.  In LLVM: TargetRegisterInfo, and a little of TargetInstrInfo.

    `order` has each class's physical registers, best first. One that it leaves out is reserved. `spill` and
    `reload` move a physical register to and from a slot, and may disturb only reserved registers.
    `new_slot` makes a slot for a class: by default a frame object of its size.
    """

    order: Mapping[RegisterClass, Sequence[Register]]
    spill: SpillCode
    reload: SpillCode
    new_slot: Callable[[MachineFunction, RegisterClass], FrameObject] = lambda function, cls: (
        function.new_frame_object(cls.bits // 8, cls.bits // 8)
    )

    def alias(self, physical: Register, cls: RegisterClass) -> Register | None:
        """The register of a class that starts where this one does, unless it is reserved."""
        return self._by_number.get((cls, physical.number)) if physical.cls.bank == cls.bank else None

    @cached_property
    def _by_number(self) -> dict[tuple[RegisterClass, int], Register]:
        return {
            (cls, register.number): register
            for cls, registers in self.order.items()
            for register in registers
        }


def allocate_registers(function: MachineFunction, listing: Listing, registers: RegisterFile) -> None:
    """Each virtual register becomes a physical one that is free for as long as it is live.
    In LLVM: RABasic."""
    allocator = _Allocator(function, registers)
    allocator.run()
    fates = {"live on the stack": [*allocator.spilled], "are made again": [*allocator.remade.values()]}
    if losers := [f"these {fate}: {_some(names)}" for fate, names in fates.items() if names]:
        allocator.insert_copies()
        listing.step(_Allocator.spill, f"There are too few registers, so {'; and '.join(losers)}.")
    allocator.rewrite()
    listing.step(allocate_registers)


def _some(registers: list[Register]) -> str:
    return ", ".join(map(str, registers[:8])) + ", ..." * (len(registers) > 8)


@dataclass(eq=False)
class _Interval:
    """What is known of one virtual register.  In LLVM: LiveInterval."""

    register: Register
    segments: list[Segment]
    weight: float = 0
    users: dict[int, None] = field(default_factory=dict)  # the numbers of the instructions that name it
    hints: list[Register] = field(default_factory=list)  # what it is copied from and to
    recipe: MachineInstr | None = None  # its only definition, if that can be repeated anywhere


@dataclass
class _Occupancy:
    """Who holds one physical unit, and when. A fixed use has no owner, and cannot be evicted.
    In LLVM: LiveIntervalUnion."""

    segments: list[Segment] = field(default_factory=list)
    owners: dict[Segment, _Interval] = field(default_factory=dict)


class _Allocator:
    def __init__(self, function: MachineFunction, registers: RegisterFile) -> None:
        self.function, self.registers = function, registers
        self.instructions = list(function.instructions())
        self.assigned: dict[Register, Register] = {}
        self.spilled: dict[Register, list[Segment]] = {}
        self.remade: dict[MachineInstr, Register] = {}  # definitions that are repeated before each use
        self.before: dict[MachineInstr, list[MachineInstr]] = defaultdict(list)
        self.after: dict[MachineInstr, list[MachineInstr]] = defaultdict(list)
        self.units: dict[Unit, _Occupancy] = defaultdict(_Occupancy)
        self.intervals: dict[Register, _Interval] = {}
        for key, segments in live_ranges(function).items():
            if isinstance(key, Register):
                self.intervals[key] = _Interval(key, segments)
            else:
                self.units[key].segments = segments
        self.weigh()

    def weigh(self) -> None:
        """A use in a loop counts for more.  In LLVM: VirtRegAuxInfo::calculateSpillWeightsAndHints."""
        depths = dict(zip(self.function.blocks, loop_depths(self.function)))
        for index, (instruction, block) in enumerate(self.function.homes().items()):
            named = [*instruction.reads, *instruction.defs]
            for interval in (self.intervals[register] for register in named if register.is_virtual):
                interval.users[index] = None
                interval.weight += 8 ** min(depths[block], 6)
                interval.hints += named if instruction.desc is COPY else ()
        for interval in self.intervals.values():
            interval.recipe = self.recipe(interval)
            interval.weight /= 20 + sum(end - start for start, end in interval.segments)
            interval.weight /= 2 if interval.recipe else 1

    def recipe(self, interval: _Interval) -> MachineInstr | None:
        """In LLVM: TargetInstrInfo::isTriviallyReMaterializable."""
        users = (self.instructions[index] for index in interval.users)
        match [user for user in users if interval.register in user.defs]:
            case [only] if only.desc.is_rematerializable and not any(read.is_virtual for read in only.reads):
                return only
        return None

    def run(self) -> None:
        """Those that are copied from or to a physical register ask for it before anyone else can take it."""
        stack = sorted(
            self.intervals.values(), key=lambda interval: (interval.weight, -interval.register.number)
        )
        for interval in reversed(stack):
            self.take_free(interval, self.hinted(interval))
        while stack:
            interval = stack.pop()
            order = [*self.hinted(interval), *self.registers.order[interval.register.cls]]
            if interval.register in self.assigned or self.take_free(interval, order):
                continue
            victims = self.evict(interval, order)
            stack += victims or self.spill(interval)

    def hinted(self, interval: _Interval) -> list[Register]:
        """The physical registers that would make one of its copies needless."""
        homes = (self.assigned.get(hint, hint) for hint in interval.hints)
        found = (self.registers.alias(home, interval.register.cls) for home in homes if not home.is_virtual)
        return [candidate for candidate in dict.fromkeys(found) if candidate]

    def rivals(self, interval: _Interval, physical: Register) -> Iterator[_Interval | None]:
        """Whoever holds some of a physical register at some time when the interval is live."""
        for unit in map(self.units.__getitem__, physical.units):
            for segment in interval.segments:
                for index in overlapping(unit.segments, segment):
                    yield unit.owners.get(unit.segments[index])

    def take_free(self, interval: _Interval, candidates: list[Register]) -> bool:
        for physical in candidates:
            if not any(True for _ in self.rivals(interval, physical)):
                self.assigned[interval.register] = physical
                for unit in map(self.units.__getitem__, physical.units):
                    for segment in interval.segments:
                        unit.segments.insert(overlapping(unit.segments, segment).start, segment)
                        unit.owners[segment] = interval
                return True
        return False

    def evict(self, interval: _Interval, candidates: list[Register]) -> list[_Interval]:
        """Take the register whose holders are lightest, if they are all lighter. They must choose again."""
        choices = {
            physical: list(dict.fromkeys(filter(None, self.rivals(interval, physical))))
            for physical in candidates
            if all(rival and rival.weight < interval.weight for rival in self.rivals(interval, physical))
        }
        if not choices:
            return []
        cheapest = min(choices, key=lambda physical: sum(victim.weight for victim in choices[physical]))
        for victim in choices[cheapest]:
            for unit in map(self.units.__getitem__, self.assigned.pop(victim.register).units):
                for segment in victim.segments:
                    del unit.segments[overlapping(unit.segments, segment).start], unit.owners[segment]
        self.take_free(interval, [cheapest])
        return choices[cheapest]

    def spill(self, interval: _Interval) -> list[_Interval]:
        """A spilled register is only ever copied: each copy will be a load or a store.
        In LLVM: InlineSpiller."""
        register = interval.register
        if interval.weight == math.inf:
            function, kind = self.function.name, register.cls.name
            raise Error(f"an instruction of @{function} needs too many {kind} registers")
        users = {index: self.instructions[index] for index in interval.users}
        if recipe := interval.recipe:
            self.remade[recipe] = register
            return [self.stand_in(interval, index) for index, user in users.items() if user is not recipe]
        self.spilled[register] = interval.segments
        indices = (index for index, user in users.items() if not self.is_plain_copy(user, register))
        return [self.stand_in(interval, index) for index in indices]

    def is_plain_copy(self, instruction: MachineInstr, register: Register) -> bool:
        """Whether this already copies the register to or from one of its class that is not on the stack."""
        others = [
            register for register in (*instruction.defs, *instruction.reads) if register not in self.spilled
        ]
        return instruction.desc is COPY and [other.cls for other in others] == [register.cls]

    def stand_in(self, interval: _Interval, index: int) -> _Interval:
        """A new register that takes a spilled one's place in one instruction."""
        register, user = interval.register, self.instructions[index]
        new = self.function.new_register(register.cls)
        reads, writes = register in user.reads, register in user.defs
        if reads:
            fetch = interval.recipe or user.derive(COPY, [new], register)
            self.before[user].append(replace(fetch, defs=[new]))
        if writes:
            self.after[user].append(user.derive(COPY, [register], new))
        user.rename({register: new})
        segment = Segment(2 * index if reads else write_slot(index, user), 2 * index + (2 if writes else 1))
        hints = [*user.reads, *user.defs] if user.desc is COPY else []
        return _Interval(new, [segment], math.inf, hints=hints)

    def insert_copies(self) -> None:
        self.function.rewrite(
            lambda instruction: [*self.before[instruction], instruction, *self.after[instruction]]
        )
        self.function.remove(lambda instruction: instruction in self.remade)

    def rewrite(self) -> None:
        """Name the physical registers.  In LLVM: VirtRegRewriter."""
        slots = self.share_slots()
        self.function.rewrite(lambda instruction: self.rewritten(instruction, slots))

    def rewritten(self, old: MachineInstr, slots: Mapping[Register, FrameObject]) -> list[MachineInstr]:
        """A copy to or from a slot is spill code, and one from a register to itself is dropped."""
        old.rename(self.assigned)
        if old.desc is not COPY or not isinstance(old.operands[0], Register):
            return [old]
        to, source = old.defs[0], old.operands[0]
        if to in slots:
            code = self.registers.spill(source, slots[to])
        elif source in slots:
            code = self.registers.reload(to, slots[source])
        else:
            code = [] if to.units == source.units else [old]
        return [replace(new, line=old.line, node=old.node) for new in code]

    def share_slots(self) -> dict[Register, FrameObject]:
        """A slot is used again once its register is dead for good.  In LLVM: StackSlotColoring."""
        slots: dict[Register, FrameObject] = {}
        holders: dict[RegisterClass, list[tuple[int, Register]]] = defaultdict(list)  # first to die on top
        for register, segments in sorted(self.spilled.items(), key=lambda item: item[1][0]):
            heap = holders[register.cls]
            if heap and heap[0][0] <= segments[0].start:
                slots[register] = slots[heapq.heappop(heap)[1]]
            else:
                slots[register] = self.registers.new_slot(self.function, register.cls)
            heapq.heappush(heap, (segments[-1].end, register))
        return slots
