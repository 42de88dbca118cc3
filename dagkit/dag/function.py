"""What the DAGs of one function share.  In LLVM: FunctionLoweringInfo.

A DAG covers one block. A value that is needed in another block travels in virtual registers, one for
each of its pieces.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from dagkit.dag.types import value_types
from dagkit.errors import Unsupported
from dagkit.ir.values import Block, Constant, Function, Instruction, Local, Module, Value, line_of
from dagkit.machine.ir import COPY, PHI, FrameObject, MachineBlock, MachineFunction, MachineInstr, Register

if TYPE_CHECKING:  # a target is made of rules and builders, which need a DAG, which needs this
    from dagkit.dag.target import TargetLowering


class FunctionLowering:
    def __init__(self, source: Function, module: Module, target: TargetLowering) -> None:
        self.source, self.name, self.target = source, source.name, target
        self.module, self.layout = module, module.layout
        self.convention = target.convention(source)
        self.blocks = {block: MachineBlock(number, block.name) for number, block in enumerate(source.blocks)}
        self.machine = MachineFunction(source.name, list(self.blocks.values()))
        self._special_classes = target.special_classes(source)
        self.allocas: dict[Value, FrameObject] = {}
        self.registers: dict[Value, list[Register]] = {}
        self.calls: list[Function] = []  # the signature of each call that is lowered, in the blocks' order
        # For each block's name and each of its phi registers: the register that each predecessor fills.
        self.phis: dict[str, dict[Register, dict[str, Register]]] = defaultdict(dict)
        for block, machine_block in self.blocks.items():
            successors = dict.fromkeys(block.successors)
            machine_block.successors = [self.blocks[successor] for successor in successors]
        for argument in source.arguments:
            self._give_home(argument, source.blocks[0])
        for block in source.blocks:
            for instruction in block.instructions:
                self._give_home(instruction, block)

    def _give_home(self, value: Local, block: Block) -> None:
        """A frame slot for a fixed-size alloca, and registers for a value that crosses blocks."""
        opcode = value.opcode if isinstance(value, Instruction) else ""
        if isinstance(value, Instruction) and opcode == "alloca" and block is self.source.blocks[0]:
            count = value.operands[0]
            if isinstance(count, Constant):
                size = max(count.bits * self.layout.size(value.element_type), 1)
                self.allocas[value] = self.machine.new_frame_object(size, value.align)
                return
        leaves_block = any(user.block is not block or user.opcode == "phi" for user in value.users)
        if opcode == "phi" or leaves_block:
            self.registers[value] = self.new_registers(value)

    def new_registers(self, like: Value) -> list[Register]:
        """Registers that suit the pieces of a value."""
        pieces = value_types(like.type, self.layout)
        types = [part for piece in pieces for part in self.target.register_parts(piece)]
        for type in types:
            if not self.target.is_type_legal(type):
                raise Unsupported(f"{type} on {self.target.name}", getattr(like, "position", None))
        special = self._special_classes.get(like)
        return [self.machine.new_register(special or self.target.register_classes[type]) for type in types]

    def live_in(self, physical: Register) -> Register:
        """The virtual register that holds what a physical one held when the function began."""
        if physical not in self.machine.live_ins:
            self.machine.live_ins[physical] = self.machine.new_register(physical.cls)
        return self.machine.live_ins[physical]

    def connect_blocks(self) -> None:
        """Phis and copies of the incoming registers join the blocks into one function.
        In LLVM: FinishBasicBlock and EmitLiveInCopies."""
        by_name = {block.name: block for block in self.machine.blocks}
        for source, block in self.blocks.items():
            lines = {register: line_of(phi) for phi in source.phis for register in self.registers[phi]}
            phis = []
            for result, incoming in self.phis[block.name].items():
                operands: list[Register | MachineBlock] = []
                for predecessor, register in incoming.items():
                    operands += [register, by_name[predecessor]]
                phis.append(MachineInstr(PHI, [result], operands, line=lines[result]))
            block.instructions[:0] = phis
        copies = [MachineInstr(COPY, [copy], [physical]) for physical, copy in self.machine.live_ins.items()]
        self.machine.blocks[0].instructions[:0] = copies
