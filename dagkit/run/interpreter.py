"""The IR interpreter: the measure of what a program means.

Every value is a list of scalar pieces. Each block is turned into Python functions when it is first reached.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import NamedTuple

from dagkit.dag.convention import as_called, signature_at
from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Error, Unsupported
from dagkit.ir.types import PointerType, Type, VectorType
from dagkit.ir.values import (
    Aggregate,
    Argument,
    Block,
    Constant,
    Function,
    GlobalValue,
    Instruction,
    Module,
    Undef,
    Value,
    Zero,
)
from dagkit.ops import mask
from dagkit.run.calls import Pieces, piece_bits
from dagkit.run.executor import STEP_LIMIT, Fault, Lanes
from dagkit.run.instructions import action_for, write
from dagkit.run.memory import FIRST_FUNCTION, Memory, garbage
from dagkit.run.nondet import POISON, UNDEF, Nondet, nondet
from dagkit.run.sequential import Activation, SequentialExecutor

Operand = Value | tuple[int, ...]  # a local value to look up, or a constant's pieces


class Plan(NamedTuple):
    """A block, ready to run. A line without an action is a call or the terminator."""

    phis: dict[Block, list[tuple[Instruction, Operand]]]  # by predecessor
    lines: list[tuple[Instruction, Callable[..., Pieces] | None, list[Operand]]]
    cases: dict[int, Block]
    cost: int


class Interpreter(SequentialExecutor):
    """With `allows_inexact`, a result under `reassoc`, `contract`, `arcp` or `afn` may be any number."""

    def __init__(self, module: Module, allows_inexact: bool = False) -> None:
        super().__init__(module)
        self.allows_inexact = allows_inexact
        self.unsure = ""  # why another executor need not do what the last run did
        self.watch: Callable[[Instruction, list[Pieces]], None] | None = None  # sees each instruction coming
        self._plans: dict[Block, Plan] = {}

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.unsure = ""
        return super().run(function, lanes, memory, limit)

    def activate(self, function: Function, arguments: Pieces) -> Activation:
        values = self._receive(function, arguments)
        block = previous = function.blocks[0]
        while True:
            plan = self._plans.get(block) or self._plans.setdefault(block, self._plan(block))
            self.spend(plan.cost)
            if plan.phis:  # all are read before any is written, so phis can swap
                incoming: dict[object, Pieces] = {
                    phi: source if type(source) is tuple else values[source]
                    for phi, source in plan.phis[previous]
                }
                values.update(incoming)
            for instruction, action, sources in plan.lines:
                operands = [source if type(source) is tuple else values[source] for source in sources]
                try:
                    if self.watch:
                        self.watch(instruction, operands)
                    if action:
                        values[instruction] = action(*operands)
                    elif instruction.opcode == "call":
                        callee = self._callee(instruction, operands.pop()[0])
                        pieces = [piece for operand in operands for piece in operand]
                        values[instruction] = yield callee, pieces
                    elif instruction.opcode == "ret":
                        return operands[0] if operands else []
                    else:
                        previous, block = block, self._successor(instruction, plan, operands)
                except Error as error:
                    error.position = error.position or instruction.position
                    raise

    def _receive(self, function: Function, arguments: Pieces) -> dict[object, Pieces]:
        values: dict[object, Pieces] = {}
        pieces = iter(arguments)
        for argument in function.arguments:
            values[argument] = [next(pieces) for _ in self.layout.pieces(argument.type)]
            if held := argument.attributes.get("byval"):
                values[argument] = [self._own_copy(argument, held, values[argument][0])]
        return values

    def _own_copy(self, argument: Argument, held: Type, pointer: int) -> int:
        assert isinstance(argument.type, PointerType)
        space, size = argument.type.space, self.layout.size(held)
        copy = self.push(size, argument.attributes.get("align") or self.layout.alignment(held), space)
        self.copy_by_value(argument.type, pointer, space, copy, size)
        return copy

    def _callee(self, call: Instruction, address: int) -> Function:
        named = call.operands[-1]
        callee = named if isinstance(named, Function) else self.function_at(self.rely_on(address, "a call"))
        passed = [argument.type for argument in call.arguments[: len(callee.arguments)]]
        expected = [parameter.type for parameter in callee.arguments]
        if passed != expected or call.type != callee.return_type:
            raise Fault(f"@{callee.name} is called with the wrong signature")
        return as_called(callee, signature_at(call)) if callee.is_vararg else callee

    def _successor(self, terminator: Instruction, plan: Plan, operands: list[Pieces]) -> Block:
        if terminator.opcode == "unreachable":
            raise Fault("`unreachable` is reached")
        if not operands:
            return terminator.blocks[0]
        return plan.cases.get(self.rely_on(operands[0][0], "a branch"), terminator.blocks[0])

    def _plan(self, block: Block) -> Plan:
        phis: dict[Block, list[tuple[Instruction, Operand]]] = {}
        for phi in block.phis:
            for predecessor, value in zip(phi.blocks, phi.operands):
                phis.setdefault(predecessor, []).append((phi, self._operand(value)))
        body, last = block.instructions[len(block.phis) : -1], block.terminator
        lines = [
            (instruction, action_for(self, instruction), list(map(self._operand, instruction.operands)))
            for instruction in body
        ]
        lines.append((last, None, list(map(self._operand, last.operands[:1]))))
        labels = [0]  # a branch is a switch whose one case is 0
        if last.opcode == "switch":
            labels = [self.constant(label)[0] for label in last.operands[1:]]
        cost = sum(len(self.layout.pieces(instruction.type)) or 1 for instruction in block.instructions)
        return Plan(phis, lines, dict(zip(labels, last.blocks[1:])), cost)

    def _operand(self, value: Value) -> Operand:
        is_local = isinstance(value, Argument) or (isinstance(value, Instruction) and value.block is not None)
        return value if is_local else tuple(self.constant(value))

    def constant(self, value: Value) -> Pieces:
        match value:
            case Constant():
                return [value.bits]
            case Undef():
                kind = POISON if value.poison else UNDEF
                widths = piece_bits(self.module, value.type)
                return [nondet(garbage(bits), mask(bits), kind) for bits in widths]
            case Aggregate():
                return [piece for element in value.elements for piece in self.constant(element)]
            case GlobalValue() if value.name in self.memory.globals:
                return [self.memory.globals[value.name] - self.memory.base(value.type.space)]
            case Instruction():
                if action := action_for(self, value):
                    return action(*map(self.constant, value.operands))
                raise Unsupported(f"`{value.opcode}` in a constant", value.position)
        return [0] * len(self.layout.pieces(value.type))

    def rely_on(self, value: int, user: str) -> int:
        """A value that decides what happens next."""
        if isinstance(value, Nondet):
            if value.kind == POISON:
                raise Fault(f"{user} depends on poison")
            self.unsure = f"{user} depends on undef, or on another free choice"
        return value

    def stay_in_object(self, space: int, base: int, pointer: int, from_global: bool) -> None:
        """What lies beside an object is not specified. But an argument may point anywhere that is public."""
        start = self.memory.base(space)
        home = self.memory.region_at(self.memory.in_lane(start + base, self.lane))
        found = self.memory.region_at(self.memory.in_lane(start + pointer, self.lane))
        if home and found and found is not home and (from_global or home.is_private or found.is_private):
            self.unsure = f"a pointer into {home.name} is moved into another object"

    def address(self, space: int, pointer: int, align: int = 1) -> int:
        address = self.memory.address(space, self.rely_on(pointer, "an address"), self.lane)
        if address % align:
            raise Fault(f"the address {pointer:#x} is not aligned to {align}")
        return address


def initial_memory(module: Module, model: MemoryModel) -> Memory:
    """Memory as a program finds it: each global at its address, with its first value."""
    interpreter = Interpreter(module)
    interpreter.memory = memory = Memory(model, module.layout)
    functions = (name for name, function in module.functions.items() if not function.intrinsic)
    memory.globals.update({name: FIRST_FUNCTION + 16 * index for index, name in enumerate(functions)})
    for name, variable in module.variables.items():
        size = module.layout.size(variable.value_type) or (0 if variable.initializer else 1024)
        memory.define(name, variable.type.space, size, variable.align)
    for name, variable in module.variables.items():
        region = memory.find(memory.globals[name], 0)
        if variable.initializer is None:
            region.data[:] = random.Random(name).randbytes(len(region.data))
        elif isinstance(variable.initializer, Undef):
            region.forget()
        else:
            _initialize(interpreter, variable.initializer, region.start)
        region.writable = not variable.is_constant
    return memory


def _initialize(interpreter: Interpreter, value: Value, address: int) -> None:
    if isinstance(value, Aggregate) and not isinstance(value.type, VectorType):
        for index, element in enumerate(value.elements):
            _initialize(interpreter, element, address + interpreter.layout.member(value.type, index).offset)
    elif not isinstance(value, Zero | Undef):
        write(interpreter, value.type, address, interpreter.constant(value))
