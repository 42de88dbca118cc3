"""Phis at the places where lanes meet again.

In a vector register, each lane keeps what it brought, since a write leaves alone the lanes that are off.
A scalar register is written for the whole wave. So a lane mask has to be merged, a few lanes at a time.
"""

from collections import defaultdict

from dagkit.ir.cfg import predecessors
from dagkit.machine.ir import (
    IMPLICIT_DEF,
    PHI,
    InstrDesc,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Register,
)
from dagkit.steps import Listing
from dagkit.targets.amdgpu.instructions import MOVE_MASK, scalar_desc
from dagkit.targets.amdgpu.registers import EXEC, LANE_MASK

_MNEMONICS = ("s_and_b64", "s_or_b64", "s_andn2_b64", "s_orn2_b64")
AND, OR, AND_NOT, OR_NOT = (scalar_desc(name + " {d}, {0}, {1}") for name in _MNEMONICS)


class Joins:
    """Where a function's divergent branches lead."""

    def __init__(self, function: MachineFunction) -> None:
        self.definitions = {
            register: instruction for instruction in function.instructions() for register in instruction.defs
        }
        self.fork: dict[MachineBlock, MachineBlock] = {}  # for a join, the block where some lanes went off
        self.header: dict[MachineBlock, MachineBlock] = {}  # for the latch of a divergent loop
        for instruction, block in function.homes().items():
            if instruction.desc.name in ("SI_IF", "SI_ELSE"):
                self.fork[instruction.operands[1]] = block
            elif instruction.desc.name == "SI_LOOP":
                self.header[block] = instruction.operands[1]

    def is_undefined(self, register: Register) -> bool:
        return self.definitions[register].desc is IMPLICIT_DEF

    def leaves_loop(self, source: MachineBlock, block: MachineBlock) -> bool:
        return self.header.get(source, block) is not block

    def chooses_by_lane(self, phi: MachineInstr, block: MachineBlock) -> bool:
        """Whether lanes bring different values to a phi: by different ways, or from other iterations."""
        values = {value for value in phi.operands[::2] if not self.is_undefined(value)}
        is_join = block in self.fork and len(values) > 1
        return is_join or any(self.leaves_loop(source, block) for source in phi.operands[1::2])


def merge_lane_masks(function: MachineFunction, listing: Listing) -> None:
    """An i1 phi where lanes meet again  ->  (earlier & ~exec) | (new & exec) in each predecessor: the lanes
    that are off keep their bits.  In LLVM: SILowerI1Copies."""
    merger = _Merger(function)
    for instruction, block in function.homes().items():
        if instruction.desc is PHI and instruction.defs[0].cls.bank == "s":
            merger.lower(instruction, block)
    for block, code in merger.code.items():
        end = block.first_terminator
        block.instructions[end:end] = code
    for header, phis in merger.phis.items():
        header.instructions[:0] = phis
    listing.step(merge_lane_masks)


class _Merger(Joins):
    def __init__(self, function: MachineFunction) -> None:
        super().__init__(function)
        self.function, self.sources = function, predecessors(function)
        self.code: dict[MachineBlock, list[MachineInstr]] = defaultdict(list)  # for the end of each block
        self.phis: dict[MachineBlock, list[MachineInstr]] = defaultdict(list)
        self.line = 0  # in the IR, of the phi that is being lowered

    def lower(self, phi: MachineInstr, block: MachineBlock) -> None:
        """The wave comes by the arm's edge if any lane does, so that edge must carry the fork's value too."""
        self.line = phi.line
        incoming = dict(zip(phi.operands[1::2], phi.operands[::2]))
        fork = self.fork.get(block)
        waiting = incoming[fork] if fork and not self.is_undefined(incoming[fork]) else None
        by_lane = phi.defs[0].cls == LANE_MASK and self.chooses_by_lane(phi, block)
        for source, value in incoming.items():
            if self.is_undefined(value):
                incoming[source] = waiting or value
            elif by_lane and self.leaves_loop(source, block):
                incoming[source] = self.accumulate(waiting, value, source)
            elif by_lane and waiting and value != waiting:
                incoming[source] = self.merge(waiting, value, source)
        phi.operands = [operand for source, value in incoming.items() for operand in (value, source)]

    def accumulate(self, start: Register | None, value: Register, latch: MachineBlock) -> Register:
        """A mask that goes round the loop, in which each lane's bit is the one from its last iteration."""
        header, earlier = self.header[latch], self.function.new_register(LANE_MASK)
        phi = self.definitions[earlier] = MachineInstr(PHI, [earlier], [], line=self.line)
        merged = self.merge(earlier, value, latch)
        for source in self.sources[header]:
            phi.operands += [merged if source is latch else start or self.emit(source, IMPLICIT_DEF), source]
        self.phis[header].append(phi)
        return merged

    def merge(self, old: Register, new: Register, block: MachineBlock) -> Register:
        """`new` for the lanes that are on, and `old` for the others. A constant makes it one instruction."""
        match self.constant(old), self.constant(new):
            case _, int(bits):
                return self.emit(block, OR if bits else AND_NOT, old, EXEC)
            case int(bits), _:
                return self.emit(block, OR_NOT if bits else AND, new, EXEC)
        return self.emit(block, OR, self.emit(block, AND_NOT, old, EXEC), self.emit(block, AND, new, EXEC))

    def constant(self, register: Register) -> int | None:
        definition = self.definitions[register]
        return definition.operands[0] if definition.desc is MOVE_MASK else None

    def emit(self, block: MachineBlock, desc: InstrDesc, *operands: Register) -> Register:
        result = self.function.new_register(LANE_MASK)
        self.definitions[result] = MachineInstr(desc, [result], list(operands), line=self.line)
        self.code[block].append(self.definitions[result])
        return result
