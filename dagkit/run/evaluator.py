"""The DAG evaluator: runs a function from its blocks' DAGs as they were at any step.

It names no target. A target's own nodes describe themselves in `Target.semantics`, and selected nodes
through their patterns.
"""

from __future__ import annotations

import heapq
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from dagkit.dag.convention import Convention, Location, as_called
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.function import FunctionLowering
from dagkit.dag.semantics import Operation
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.target import TargetLowering
from dagkit.dag.types import ValueType, ch, glue
from dagkit.ir.layout import align_to
from dagkit.ir.types import PointerType
from dagkit.ir.values import Function, Module
from dagkit.machine.ir import FrameObject, MachineBlock, Register
from dagkit.ops import OPCODES, PASSIVE
from dagkit.run import nodes
from dagkit.run.calls import Pieces, argument_bits, gather, piece_bits, scatter
from dagkit.run.executor import STEP_LIMIT, Fault, Lanes
from dagkit.run.memory import Memory
from dagkit.run.sequential import Activation, SequentialExecutor
from dagkit.steps import NodeRecord, Ref, Step

# Only operands, chains and glue constrain the order of nodes. A missing chain shows only in an awkward one.
ORDERS = ("oldest first", "newest first", "stores first", "loads first", "shuffled")
_ADDRESSES = ("FrameIndex", "GlobalAddress", "ExternalSymbol")
Dags = dict[str, dict[str, Snapshot]]  # by function, then by block
Storage = dict[FrameObject | Symbol, tuple[int, int]]  # a size and an alignment


def dags_at(steps: Sequence[Step], index: int) -> Dags:
    """Every block's DAG after a step. A block whose turn has not come is as the builder will make it."""
    dags: Dags = {}
    for position, step in enumerate(steps):
        if step.root is not None and (position <= index or step.phase == "build"):
            blocks = dags.setdefault(step.function, {})
            if step.block not in blocks:
                blocks[step.block] = Snapshot(step.function, step.block)
            blocks[step.block].apply(step)
    return dags


class Task(NamedTuple):
    """A node, with its chains left out."""

    semantics: Callable[[RunningFunction, Operation], Sequence[Any]]
    operation: Operation  # whose operands are still references
    results: list[Ref]


class Plan(NamedTuple):
    leaves: dict[Ref, Any]  # those whose value is their detail
    addresses: list[NodeRecord]
    tasks: list[Task]


class DagEvaluator(SequentialExecutor):
    """`order` is one of `ORDERS`. `seed` decides the garbage, and the order that is shuffled."""

    def __init__(
        self, module: Module, functions: Mapping[str, FunctionLowering], dags: Dags, seed: int = 0
    ) -> None:
        super().__init__(module)
        self.functions, self.dags, self.seed, self.order = functions, dags, seed, ORDERS[0]
        self.random = random.Random(seed)
        self.made_poison = False  # whether a flag was broken in the last run
        self._plans: dict[tuple[str, str, str], Plan] = {}
        self._storage: dict[str, Storage] = {}

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.random.seed(f"{self.seed} {self.order}")
        self.made_poison = False
        return super().run(function, lanes, memory, limit)

    def activate(self, function: Function, arguments: Pieces) -> Activation:
        lowering = self.functions[function.name]
        frame = RunningFunction(self, lowering)
        scatter(frame, lowering.convention.arguments, arguments, argument_bits(self.module, function))
        for physical, copy in lowering.machine.live_ins.items():
            if physical in frame.registers:
                frame.registers[copy] = frame.registers[physical]
        block = function.blocks[0].name
        yield from self._run_block(frame, self._plan(function.name, block))
        while not frame.has_left:
            block = frame.follow_jump(block)
            yield from self._run_block(frame, self._plan(function.name, block))
        return gather(frame, lowering.convention.results, piece_bits(self.module, function.return_type))

    def _run_block(self, frame: RunningFunction, plan: Plan) -> Activation:
        self.spend(len(plan.tasks) + 1)
        values = dict(plan.leaves)
        for leaf in plan.addresses:
            values[leaf.id, 0] = frame.address(leaf.detail)
        for semantics, (opcode, types, operands, operand_types, detail), results in plan.tasks:
            operation = Operation(opcode, types, list(map(values.get, operands)), operand_types, detail)
            values.update(zip(results, semantics(frame, operation)))
            if frame.pending_call:
                (callee, convention), frame.pending_call = frame.pending_call, None
                arguments = gather(frame, convention.arguments, argument_bits(self.module, callee))
                returned = yield callee, arguments
                scatter(frame, convention.results, returned, piece_bits(self.module, callee.return_type))
        return []

    def _plan(self, function: str, block: str) -> Plan:
        key = (function, block, self.order)
        if key not in self._plans:
            snapshot, plan = self.dags[function][block], Plan({}, [], [])
            for node in in_some_order(snapshot, self.order, self.seed):
                if node.opcode.endswith(_ADDRESSES) and not node.instruction:
                    plan.addresses.append(node)
                elif node.opcode in PASSIVE or node.opcode in ("Constant", "ConstantFP"):
                    plan.leaves[node.id, 0] = node.detail
                elif node.opcode not in ("EntryToken", "TokenFactor"):
                    plan.tasks.append(_task(self.functions[function].target, snapshot, node))
            self._plans[key] = plan
        return self._plans[key]

    def storage(self, function: str) -> Storage:
        """The size and alignment of each frame slot and argument area that a function uses."""
        if function not in self._storage:
            details = [node.detail for dag in self.dags[function].values() for node in dag.nodes.values()]
            needs = self._storage[function] = {}
            for detail in (self.functions[function].convention, *details):
                if isinstance(detail, FrameObject):
                    needs[detail] = (detail.size, detail.align)
                elif isinstance(detail, Convention):
                    _make_room_in_areas(detail, needs)
        return self._storage[function]


class RunningFunction:
    """One running function. This is the `dag.semantics.Machine` that a target's semantics are given."""

    def __init__(self, evaluator: DagEvaluator, lowering: FunctionLowering) -> None:
        self.evaluator, self.lowering, self.lane = evaluator, lowering, evaluator.lane
        self.registers: dict[Register, int] = {}
        self.has_left = False
        self.pending_call: tuple[Function, Convention] | None = None
        self._next: MachineBlock | None = None
        self._addresses: dict[FrameObject | Symbol, int] = {}
        for slot, (size, align) in evaluator.storage(lowering.name).items():
            space = slot.space if isinstance(slot, Symbol) else lowering.target.stack_space
            self._addresses[slot] = evaluator.push(size, align, space)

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
        function = as_called(self.evaluator.function_at(callee), convention.signature)
        self.pending_call = (function, convention)

    def follow_jump(self, source: str) -> str:
        """Go along the edge that the block took, filling all the phis at once."""
        if self._next is None:
            raise Fault(f"%{source} ends without a jump or a return")
        block, self._next = self._next.name, None
        new_values = {}
        for phi, by_predecessor in self.lowering.phis[block].items():
            incoming = by_predecessor.get(source)
            if incoming in self.registers:
                new_values[phi] = self.registers[incoming]
        self.registers.update(new_values)
        return block

    def get(self, place: Location) -> int:
        if place.area is None:
            return self.registers.get(place.register, 0) if place.register else 0
        address = self.address(place.area) + place.offset
        return address if place.byval else self.evaluator.load(place.area.space, address, place.type.size)

    def put(self, place: Location, value: int) -> None:
        if place.register is not None:
            self.registers[place.register] = value
        elif place.area is not None:
            space, address = place.area.space, self.address(place.area) + place.offset
            if place.byval:
                self.evaluator.copy_by_value(PointerType(space), value, space, address, place.byval)
            else:
                self.evaluator.store(space, address, place.type.size, value)


def _make_room_in_areas(convention: Convention, storage: Storage) -> None:
    """Let each argument area grow until it holds all that the convention puts there."""
    for place in (*convention.arguments, *convention.results):
        if place.area is not None:
            size, align = storage.get(place.area, (0, 16))
            end = place.offset + (place.byval or place.type.size)
            storage[place.area] = (max(size, align_to(end, 4)), max(align, place.align))


def _task(target: TargetLowering, snapshot: Snapshot, node: NodeRecord) -> Task:
    types = {ref: snapshot.nodes[ref[0]].types[ref[1]] for ref in node.operands}
    data = [ref for ref in node.operands if types[ref] != ch or snapshot.nodes[ref[0]].opcode in PASSIVE]
    results = [(node.id, index) for index, type in enumerate(node.types) if type != ch]
    operation = Operation(node.opcode, node.types, data, [types[ref] for ref in data], node.detail)
    if node.instruction is not None:
        tree = node.instruction.tree
        if not (opcode := nodes.plain_opcode(tree)):
            return Task(partial(nodes.selected, tree), operation, results)
        operation = operation._replace(opcode=opcode)
    elif node.flags and node.opcode in OPCODES:
        return Task(partial(nodes.computed, flags=node.flags), operation, results)
    return Task(target.semantics.get(operation.opcode, nodes.generic), operation, results)


def in_some_order(snapshot: Snapshot, order: str, seed: int) -> Iterator[NodeRecord]:
    """The nodes that the root needs. Glued nodes stay together, and memory nodes wait for all others."""
    leader: dict[int, int] = {}
    units: dict[int, list[NodeRecord]] = {}
    for node in snapshot.in_order([snapshot.root[0]]):
        glued = [id for id, index in node.operands if snapshot.nodes[id].types[index] == glue]
        leader[node.id] = leader.get(glued[0], node.id) if glued else node.id
        units.setdefault(leader[node.id], []).append(node)
    needs = {
        key: {leader[id] for node in unit for id, _ in node.operands} - {key} for key, unit in units.items()
    }
    shuffler = random.Random(seed)
    ranks = {key: _rank(unit, order, shuffler) for key, unit in units.items()}
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError:
        raise Fault(f"the DAG of %{snapshot.block} has a cycle") from None
    ready: list[tuple[tuple[int, float], int]] = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, (ranks[key], key))
        _, key = heapq.heappop(ready)
        yield from units[key]
        sorter.done(key)


def _rank(unit: list[NodeRecord], order: str, shuffler: random.Random) -> tuple[int, float]:
    """Of the units that are ready, the one with the lowest rank runs first."""
    is_glued = len(unit) > 1
    action = getattr(unit[-1].detail, "action", "call" if is_glued else "")
    if not action:
        return 0, 0
    if order == "shuffled":
        return 1, shuffler.random()
    group = 1 if order == f"{action}s first" else 2
    place_in_group = unit[0].id if order == "oldest first" else -unit[0].id
    return group, place_in_group
