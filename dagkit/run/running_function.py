"""The registers and the stack frame of one function, while the DAG evaluator runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dagkit.dag.convention import Convention, Place
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import MemOperand, Symbol
from dagkit.dag.target import Operation
from dagkit.dag.types import ValueType
from dagkit.ir.types import PointerType
from dagkit.ir.values import Function
from dagkit.machine.ir import FrameObject, MachineBlock, Register
from dagkit.run import nodes
from dagkit.run.executor import Fault

if TYPE_CHECKING:
    from dagkit.run.evaluator import DagEvaluator


class RunningFunction:
    """One running function. This is the `dag.target.Machine` that a target's semantics are given."""

    def __init__(self, evaluator: DagEvaluator, lowering: FunctionLowering) -> None:
        self.evaluator, self.lowering, self.lane = evaluator, lowering, evaluator.lane
        self.registers: dict[Register, int] = {}
        self.has_left = False
        self.pending_call: tuple[Function, Convention] | None = None
        self._next: MachineBlock | None = None
        self._addresses: dict[FrameObject | Symbol, int] = {}
        for each, (size, align) in evaluator.storage(lowering.name).items():
            space = each.space if isinstance(each, Symbol) else lowering.target.stack_space
            self._addresses[each] = evaluator.push(size, align, space)

    def perform(self, operation: Operation) -> Sequence[Any]:
        return self.lowering.target.semantics.get(operation.opcode, nodes.generic)(self, operation)

    def generic(self, operation: Operation) -> Sequence[Any]:
        return nodes.generic(self, operation)

    def position(self, name: str) -> int:
        return self.evaluator.memory.launch.position(name, self.lane) or 0

    def garbage(self, type: ValueType) -> int:
        return self.evaluator.random.getrandbits(type.bits * type.lanes)

    def address(self, symbol: Symbol | FrameObject) -> int:
        if isinstance(symbol, Symbol) and symbol.is_global:
            return self.evaluator.memory.globals[symbol.name] - self.evaluator.memory.base(symbol.space)
        return self._addresses.get(symbol, 0)

    def read(self, address: int, memory: MemOperand) -> int:
        bits = self.evaluator.load(memory.space, address, memory.type.size, memory.align, memory.volatile)
        return bits & memory.type.ones

    def write(self, address: int, memory: MemOperand, bits: int) -> None:
        bits &= memory.type.ones
        self.evaluator.store(memory.space, address, memory.type.size, bits, memory.align, memory.volatile)

    def jump(self, block: MachineBlock) -> None:
        self._next = self._next or block

    def leave(self) -> None:
        self.has_left = True

    def call(self, callee: int, convention: Convention) -> None:
        """The call happens as soon as this node is done."""
        self.pending_call = (self.evaluator.function_at(callee), convention)

    def follow_jump(self, source: str) -> str:
        """Go along the edge that the block took, filling all the phis at once."""
        if self._next is None:
            raise Fault(f"%{source} ends without a jump or a return")
        block, self._next = self._next.name, None
        incoming = ((phi, each.get(source)) for phi, each in self.lowering.phis[block].items())
        self.registers.update(
            [(phi, self.registers[each]) for phi, each in incoming if each in self.registers]
        )
        return block

    def get(self, place: Place) -> int:
        if place.area is None:
            return self.registers.get(place.register, 0) if place.register else 0
        address = self.address(place.area) + place.offset
        return address if place.byval else self.evaluator.load(place.area.space, address, place.type.size)

    def put(self, place: Place, value: int) -> None:
        if place.register is not None:
            self.registers[place.register] = value
        elif place.area is not None:
            space, address = place.area.space, self.address(place.area) + place.offset
            if place.byval:
                self.evaluator.copy_by_value(PointerType(space), value, space, address, place.byval)
            else:
                self.evaluator.store(space, address, place.type.size, value)
