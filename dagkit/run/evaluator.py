"""The DAG evaluator: runs a function from its blocks' DAGs as they were at any step.

It names no target. A target's own nodes describe themselves in `Target.semantics`, and selected nodes
through their patterns.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from dagkit.dag.convention import Convention
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Symbol
from dagkit.dag.opcodes import PASSIVE
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.target import Operation, Target
from dagkit.dag.types import ch
from dagkit.ir.values import Function, Module
from dagkit.machine.ir import FrameObject
from dagkit.run import nodes
from dagkit.run.calls import Pieces, argument_bits, gather, piece_bits, scatter
from dagkit.run.executor import STEP_LIMIT, Lanes
from dagkit.run.memory import Memory
from dagkit.run.orders import ORDERS, in_some_order
from dagkit.run.running_function import RunningFunction
from dagkit.run.sequential import Activation, SequentialExecutor
from dagkit.steps import NodeRecord, Ref, Step

_ADDRESSES = ("FrameIndex", "GlobalAddress", "ExternalSymbol")
Dags = dict[str, dict[str, Snapshot]]  # by function, then by block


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
    """`order` is one of `orders.ORDERS`. `seed` decides the garbage, and the order that is shuffled."""

    def __init__(
        self, module: Module, functions: Mapping[str, FunctionLowering], dags: Dags, seed: int = 0
    ) -> None:
        super().__init__(module)
        self.functions, self.dags, self.seed, self.order = functions, dags, seed, ORDERS[0]
        self.random = random.Random(seed)
        self._plans: dict[tuple[str, str, str], Plan] = {}
        self._storage: dict[str, dict[FrameObject | Symbol, tuple[int, int]]] = {}

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.random.seed(f"{self.seed} {self.order}")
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

    def storage(self, function: str) -> dict[FrameObject | Symbol, tuple[int, int]]:
        """The size and alignment of each frame slot and argument area that a function uses."""
        if function not in self._storage:
            details = [node.detail for dag in self.dags[function].values() for node in dag.nodes.values()]
            needs = self._storage[function] = {}
            for each in (self.functions[function].convention, *details):
                if isinstance(each, FrameObject):
                    needs[each] = (each.size, each.align)
                for place in (*each.arguments, *each.results) if isinstance(each, Convention) else ():
                    if place.area is not None:
                        size, align = needs.get(place.area, (0, 16))
                        end = place.offset + (place.byval or place.type.size)
                        needs[place.area] = (max(size, end + -end % 4), max(align, place.align))
        return self._storage[function]


def _task(target: Target, snapshot: Snapshot, node: NodeRecord) -> Task:
    types = {ref: snapshot.nodes[ref[0]].types[ref[1]] for ref in node.operands}
    data = [ref for ref in node.operands if types[ref] != ch or snapshot.nodes[ref[0]].opcode in PASSIVE]
    results = [(node.id, index) for index, type in enumerate(node.types) if type != ch]
    operation = Operation(node.opcode, node.types, data, [types[ref] for ref in data], node.detail)
    if node.instruction is not None:
        tree = node.instruction.tree
        if not (opcode := nodes.plain_opcode(tree)):
            return Task(partial(nodes.selected, tree), operation, results)
        operation = operation._replace(opcode=opcode)
    return Task(target.semantics.get(operation.opcode, nodes.generic), operation, results)
