"""What the register allocator knows of a target, and how its decisions are written into the code."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dagkit.machine.ir import COPY, FrameObject, MachineFunction, MachineInstr, Register, RegisterClass
from dagkit.machine.liveness import Segment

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
        return {(cls, each.number): each for cls, registers in self.order.items() for each in registers}


def rewrite_registers(
    function: MachineFunction,
    registers: RegisterFile,
    assigned: Mapping[Register, Register],
    spilled: Mapping[Register, list[Segment]],
) -> None:
    """Name the physical registers. A copy to or from a slot is spill code, and one to itself is dropped."""
    slots = _share_slots(function, registers, spilled)
    for block in function.blocks:
        rewritten: list[MachineInstr] = []
        for each in block.instructions:
            each.defs = [assigned.get(register, register) for register in each.defs]
            each.operands = [assigned.get(x, x) if isinstance(x, Register) else x for x in each.operands]
            if each.desc is not COPY or not isinstance(each.operands[0], Register):
                rewritten.append(each)
                continue
            to, source = each.defs[0], each.operands[0]
            if to in slots:
                code = registers.spill(source, slots[to])
            elif source in slots:
                code = registers.reload(to, slots[source])
            else:
                code = [] if to.units == source.units else [each]
            rewritten += [replace(new, line=each.line, node=each.node) for new in code]
        block.instructions = rewritten


def _share_slots(
    function: MachineFunction, registers: RegisterFile, spilled: Mapping[Register, list[Segment]]
) -> dict[Register, FrameObject]:
    """A slot is used again once its register is dead for good.  In LLVM: StackSlotColoring."""
    slots: dict[Register, FrameObject] = {}
    holders: dict[RegisterClass, list[tuple[int, Register]]] = defaultdict(list)  # the first to die is on top
    for register, segments in sorted(spilled.items(), key=lambda item: item[1][0]):
        heap = holders[register.cls]
        is_free = heap and heap[0][0] <= segments[0].start
        slots[register] = (
            slots[heapq.heappop(heap)[1]] if is_free else registers.new_slot(function, register.cls)
        )
        heapq.heappush(heap, (segments[-1].end, register))
    return slots
