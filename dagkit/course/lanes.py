"""The seven control-flow intrinsics as functions on sets of lanes, and a wave that runs IR with them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dagkit.ir.values import Block, Instruction, Local, Module, Value
from dagkit.passes.edges import incoming
from dagkit.run.arguments import GivenCase
from dagkit.run.calls import Pieces
from dagkit.run.executor import STEP_LIMIT
from dagkit.run.instructions import action_for
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.targets.amdgpu.annotate import wave_masks
from dagkit.targets.amdgpu.attributes import branch_intrinsic, control_intrinsic
from dagkit.targets.amdgpu.target import AMDGPU

Mask = frozenset[int]
Rows = Sequence[Sequence[Any]]  # each lane's arguments


@dataclass
class Wave:
    exec: Mask  # the lanes that are on


def if_(wave: Wave, condition: Mask) -> Mask:
    waiting = wave.exec - condition
    wave.exec = wave.exec & condition
    return waiting


def else_(wave: Wave, waiting: Mask) -> Mask:
    finished, wave.exec = wave.exec, waiting
    return finished


def loop(wave: Wave, left: Mask) -> None:
    wave.exec = wave.exec - left


def end_cf(wave: Wave, waiting: Mask) -> None:
    wave.exec = wave.exec | waiting


def if_break(wave: Wave, condition: Mask, left: Mask) -> Mask:
    return left | (condition & wave.exec)


def else_break(wave: Wave, waiting: Mask, left: Mask) -> Mask:
    return left | waiting


def break_(wave: Wave, left: Mask) -> Mask:
    return left | wave.exec


Intrinsics = Mapping[str, Callable[..., Any]]
INTRINSICS: Intrinsics = {
    "if": if_,
    "else": else_,
    "loop": loop,
    "end.cf": end_cf,
    "if.break": if_break,
    "else.break": else_break,
    "break": break_,
}


class Moment(NamedTuple):
    """A call of an intrinsic, or with no name, a visit to a block that has none."""

    block: str
    name: str
    arguments: list[Mask]
    gives: Mask | None
    exec: Mask  # afterwards


def lane_set(lanes: Iterable[int]) -> str:
    return "{" + ", ".join(map(str, sorted(lanes))) + "}"


class IRWave:
    """A module's first function on one wave. It goes no further than `moments` has been read.

    With `left_overs`, a condition is true for every lane that is off, as it may be in hardware.
    """

    def __init__(
        self, module: Module, inputs: Rows, intrinsics: Intrinsics = INTRINSICS, left_overs: bool = False
    ) -> None:
        self.function, self.intrinsics, self.left_overs = module.definitions[0], intrinsics, left_overs
        self.machine, memory = Interpreter(module), initial_memory(module, AMDGPU.memory_model)
        lanes, self.machine.memory = GivenCase(self.function, inputs, memory).case
        self.machine.limit = STEP_LIMIT
        self.lanes, self.wave = Mask(lanes), Wave(Mask(lanes))
        self.masks: dict[Value, Mask] = dict.fromkeys(wave_masks(self.function), Mask())  # one for the wave
        self.values: dict[int, dict[Value, Pieces]] = {}
        for lane, pieces in lanes.items():
            self.values[lane] = {name: [piece] for name, piece in zip(self.function.arguments, pieces)}
        self.last_block = dict.fromkeys(lanes, self.function.blocks[0])
        self.results: list[int] = []

    def moments(self) -> Iterator[Moment]:
        block = previous = self.function.blocks[0]
        while True:
            phis = (phi for phi in block.phis if phi in self.masks)
            self.masks |= {phi: self.masks.get(dict(incoming(phi))[previous], Mask()) for phi in phis}
            yield from self._visit(block)
            if not block.successors:
                self.results = [self._read(lane, block.terminator.operands[0])[0] for lane in self.values]
                return
            previous, block = block, self._successor(block)

    def _visit(self, block: Block) -> Iterator[Moment]:
        """Lanes go on at the top of a block and off at its end, wherever the calls stand."""
        body, here = block.instructions[len(block.phis) : -1], set[int]()
        places = {"end.cf": 0, "if": 2, "else": 2, "loop": 2}
        for instruction in sorted(body, key=lambda each: places.get(control_intrinsic(each), 1)):
            if name := control_intrinsic(instruction):
                self._arrive(block, here)
                yield self._call(name, instruction, block)
            elif not any(map(control_intrinsic, instruction.operands)):
                self._arrive(block, here)
                self._compute(instruction)
        self._arrive(block, here)
        if not any(map(control_intrinsic, body)):
            yield Moment(block.name, "", [], None, self.wave.exec)

    def _arrive(self, block: Block, here: set[int]) -> None:
        """An ordinary phi chooses for each lane, by the block that the lane itself ran last."""
        for lane in self.wave.exec - here:
            phis, source = (phi for phi in block.phis if phi not in self.masks), self.last_block[lane]
            self.values[lane] |= {phi: self._read(lane, dict(incoming(phi))[source]) for phi in phis}
            self.last_block[lane] = block
            here.add(lane)

    def _compute(self, instruction: Instruction) -> None:
        action = action_for(self.machine, instruction)
        assert action is not None
        for lane in sorted(self.wave.exec):
            self.machine.lane = lane
            self.values[lane][instruction] = action(*(self._read(lane, x) for x in instruction.operands))

    def _call(self, name: str, call: Instruction, block: Block) -> Moment:
        arguments = [
            self.masks[value] if value in self.masks else self._holds(value) for value in call.arguments
        ]
        gives = self.intrinsics[name](self.wave, *arguments)
        for user in (call, *call.users):
            if user in self.masks and (user is call or user.opcode == "extractvalue"):
                self.masks[user] = gives
        return Moment(block.name, name, arguments, gives, self.wave.exec)

    def _holds(self, condition: Value) -> Mask:
        """The lanes for which a condition is true."""
        off = self.lanes - self.wave.exec if self.left_overs else Mask()
        return off | {lane for lane in self.wave.exec if self._read(lane, condition)[0]}

    def _successor(self, block: Block) -> Block:
        """The wave enters an arm, or repeats a loop, if any lane is on."""
        if name := branch_intrinsic(block):
            return block.successors[bool(self.wave.exec) == (name == "loop")]
        is_taken = len(block.successors) == 1 or self._holds(block.terminator.operands[0]) & self.wave.exec
        return block.successors[0 if is_taken else 1]

    def _read(self, lane: int, value: Value) -> Pieces:
        return self.values[lane][value] if isinstance(value, Local) else self.machine.constant(value)
