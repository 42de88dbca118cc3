"""What one DAG does, as terms: its values, its accesses, its events, and where it goes next.

Each node that matters to the order of things gets a *mark*, which is one bit of a mask. So the predecessors
of a node are one integer.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch, glue
from dagkit.prove.accesses import access_parts, loaded_values
from dagkit.prove.addresses import Span
from dagkit.prove.branches import Branch, as_branch, destination
from dagkit.prove.effects import BRANCHES, Event, find_events, in_the_same_order, is_access, only_names
from dagkit.prove.lanes import Value
from dagkit.prove.logic import Condition
from dagkit.prove.memory import Access, Writes
from dagkit.prove.proof import Unknown
from dagkit.prove.translator import Translator, node_key
from dagkit.prove.values import Evaluation, NoDefinition, Operand, lane_width, no_definition
from dagkit.prove.variables import Notes
from dagkit.steps import NodeRecord, Ref

INPUT = "dagkit::input"  # stands for a value that is not looked into. Its detail is a key of `World.inputs`
EVERYTHING = -1  # as a mask


class Fault(NamedTuple):
    """Undefined behaviour."""

    node: NodeRecord
    mark: int
    condition: Condition
    kind: str


class Block:
    """`old` is the DAG that this one must refine, if this is the new one."""

    def __init__(self, dag: Snapshot, translator: Translator, old: Block | None = None) -> None:
        self.dag, self.translator, self.old = dag, translator, old
        self.world, self.variables = translator.world, translator.variables
        self.side = self.variables.side = "new" if old else "old"
        self.order = dag.in_order([dag.root[0]])
        self.events = find_events(self.order, dag.nodes, self.world)
        if old:
            self.events = in_the_same_order(old.events, self.events)

        self.values: dict[Ref, Value] = {}
        self.inputs: dict[Any, NodeRecord] = {}  # the node that reads each, by its key
        self.accesses: list[Access] = []
        self.writes = Writes(translator, self.side)
        self.copies: dict[Any, tuple[NodeRecord, Value]] = {}  # by virtual register
        self.faults: list[Fault] = []
        self.notes = Notes()
        self.predecessors: dict[int, int] = {}
        self._chained_after: dict[int, int] = {}
        self._marks = {event.node.id: 1 << number for number, event in enumerate(self.events)}
        self._events = {event.node.id: event for event in self.events}
        self._branches: list[Branch] = []
        self._uses = Counter(id for node in self.order for id, _ in node.operands)
        self.calls = self.marks_of([event for event in self.events if event.touches_memory])
        for node in self.order:
            self._visit(node)
        self.variables.notes = self.notes
        self._check_terminators()
        self.destination = destination(translator, self._branches)

    def marks_of(self, events: Sequence[Event]) -> int:
        return sum(self._marks[event.node.id] for event in events)

    def loads(self, span: Span) -> bool:
        """Whether one load reads just these bytes."""
        return any(access.span == span and not access.is_write for access in self.accesses)

    def visible_from(self, predecessors: int) -> tuple[int, int]:
        """Of these predecessors, those that no call has come after; and the calls."""
        calls, visible = predecessors & self.calls, predecessors
        for event in self.events:
            if self._marks[event.node.id] & calls:
                visible &= ~event.predecessors
        return visible, calls

    def _mark(self, node: NodeRecord) -> int:
        return self._marks.setdefault(node.id, 1 << len(self._marks))

    def _visit(self, node: NodeRecord) -> None:
        predecessors = chained_after = 0
        for id, index in node.operands:
            mark = self._marks.get(id, 0)
            predecessors |= self.predecessors[id] | mark
            if self.dag.nodes[id].types[index] in (ch, glue):
                chained_after |= self._chained_after[id] | mark
        self.predecessors[node.id], self._chained_after[node.id] = predecessors, chained_after
        if only_names(node) or node.opcode == "TokenFactor":
            return

        notes = self.variables.notes = Notes()
        operands = [self._operand(node, position) for position in range(len(node.operands))]
        try:
            results = self._results(node, operands)
        except NoDefinition:
            raise Unknown(
                f"it rests on t{node.id} ({node.opcode}), whose types the prover does not know"
            ) from None
        for index, value in enumerate(results):
            if value and len(value) != node.types[index].lanes:
                raise Unknown(f"the types of t{node.id} ({node.opcode}) do not fit together")
            self.values[node.id, index] = value
        self.faults += [Fault(node, self._mark(node), *fault) for fault in notes.faults]
        self.notes.add(notes)

    def _operand(self, user: NodeRecord, position: int) -> Operand:
        ref = user.operands[position]
        node, lanes = self.dag.nodes[ref[0]], self.values.get(ref, ())
        is_an_offset = (user.opcode, position) in (("load", 2), ("store", 3))  # only real LLVM has one
        if is_an_offset and not getattr(user.detail, "indexed", ""):
            lanes = ()
        elif node.opcode == "Register" and ch not in user.types:
            (lanes,) = self.translator.results(node, [])
        if any(lane.undefs for lane in lanes) and (self._uses[node.id] > 1 or not node.operands):
            place, value = (user.id, position), lanes
            lanes = self.translator.remembered(
                ("use", value, place), lambda: self.variables.use(value, place)
            )
        return Operand(node, node.types[ref[1]], lanes)

    def _results(self, node: NodeRecord, operands: list[Operand]) -> Sequence[Value]:
        event = self._events.get(node.id)
        if event:
            event.predecessors = self.predecessors[node.id]
        if node.opcode == INPUT:
            return [self._input(node, node.detail)]
        if ch not in node.types:
            return self.translator.results(node, operands)
        if is_access(node, self.world):
            return self._access(self.translator.evaluation(node, operands), event)
        if node.opcode == "CopyFromReg":
            return [self._copy_from_register(node, operands)]
        if node.opcode in BRANCHES:
            self._branches.append(as_branch(self.translator.evaluation(node, operands)))
        elif event:
            return self._event(event, operands)
        elif node.opcode == "CopyToReg":
            register = operands[1].node.detail
            if register in self.copies or register in self.inputs:
                raise Unknown(f"the register {register!r} is written twice, or read and written")
            self.copies[register] = (node, operands[2].lanes)
        return []

    # Registers

    def _input(self, node: NodeRecord, key: Any, like: Any = None) -> Value:
        type = node.types[0]
        earlier = self.inputs.get(key) or (self.old.inputs.get(key) if self.old else None)
        if earlier and earlier.types[0] != type:
            raise Unknown(f"{key!r} is read as two types")
        is_read_again = key in self.inputs
        self.inputs[key] = node
        value = self.translator.input(key, lane_width(type), type.lanes, like)
        return self.variables.use(value, node.id) if is_read_again else value

    def _copy_from_register(self, node: NodeRecord, operands: list[Operand]) -> Value:
        register = operands[1].node.detail
        if register in self.copies:  # as real LLVM does with the pointer to a large result
            copy, written = self.copies[register]
            is_plain = all(lane.any_poison is False and not lane.undefs for lane in written)
            is_alike = [lane.width for lane in written] == [node.types[0].bits] * node.types[0].lanes
            if is_plain and is_alike and copy in self.dag.in_order([node.id]):
                return written
            raise Unknown(f"the register {register!r} is read and written")
        if getattr(register, "is_virtual", False):
            return self._input(node, register)
        # What a physical register holds depends on all that has happened.
        events = self.predecessors[node.id] & self.marks_of(self.events)
        is_glued = operands[-1].type == glue
        ends = [event for event in self.events if event.node.opcode == "callseq_end"]
        calls_made = (self.marks_of(ends) & events).bit_count()
        key = (register, events, is_glued)
        value = self._input(node, key, like=calls_made - 1 if is_glued else register)
        if is_glued and calls_made:
            return value
        reason = f"it rests on what the register {register!r} holds"
        return tuple(self.variables.in_doubt(lane, reason, (key, index)) for index, lane in enumerate(value))

    # Events and terminators

    def _event(self, event: Event, operands: list[Operand]) -> list[Value]:
        node, number = event.node, self.events.index(event)
        event.values = [operand.lanes for operand in operands if operand.lanes]
        if event.kind == "jump":
            event.values.append((destination(self.translator, self._branches),))
        reason = no_definition(node.opcode)
        results: list[Value] = []
        for index, type in enumerate(node.types):
            key = ("result", number, index)
            lanes = () if type in (ch, glue) else self.translator.unknown_input(key, type)
            doubted = (
                self.variables.in_doubt(lane, reason, lane.bits.get_id(), may_be_poison=True)
                for lane in lanes
            )
            results.append(tuple(doubted))
        return results

    def _check_terminators(self) -> None:
        """They must come one after another, and after everything else."""
        leaving = [event.node for event in self.events if event.kind in ("return", "jump")]
        terminators = {node.id for node in leaving} | {branch.node.id for branch in self._branches}
        effects = [store.node for store in self.writes.all] + [node for node, _ in self.copies.values()]
        effects += [event.node for event in self.events if event.node.id not in terminators]
        wanted = {node.id for node in effects}
        for terminator in (node for node in self.order if node.id in terminators):
            earlier = {node.id for node in self.dag.in_order([terminator.id])}
            if late := wanted - earlier:
                raise Unknown(f"t{min(late)} need not come before t{terminator.id}, which leaves the block")
            wanted = {terminator.id}

    # Memory

    def _access(self, evaluation: Evaluation, event: Event | None) -> Sequence[Value]:
        node, memory, translator = evaluation.node, evaluation.node.detail, self.translator
        key = ("access", node_key(node, evaluation.operands), memory.align)
        pointer, written, moved, align = translator.remembered(
            key, lambda: access_parts(translator, evaluation), node.id
        )
        evaluation.fault(pointer.any_poison, f"a {memory.action} at an address that is poison")
        memory = replace(memory, align=align) if align > memory.align else memory
        span = translator.addresses.span(pointer.bits, memory.space, memory.type.size)
        predecessors, chained_after = self.predecessors[node.id], self._chained_after[node.id]
        access = Access(node, memory, span, self._mark(node), predecessors, chained_after, written)
        self.accesses.append(access)
        if access.is_write:
            self.writes.add(access)
            if event:
                event.values = [(pointer,), written]
            return moved

        visible, calls = (0, 0) if memory.invariant else self.visible_from(predecessors)
        contents = tuple(self.writes.read(byte, visible, calls) for byte in span.bytes())
        if event:  # it shows what is there, and may give anything
            event.values = [(pointer,), contents]
            contents = translator.volatile_bytes(("volatile", self.events.index(event)), contents)
        return [*self._loaded(evaluation, access, contents), *moved]

    def _loaded(self, evaluation: Evaluation, load: Access, contents: Value) -> list[Value]:
        # Only a load that the old DAG lacks can be wider than what that reads.
        is_new = self.old is not None and not self.old.loads(load.span)
        key = ("load", node_key(load.node, evaluation.operands), contents, is_new)
        results = self.translator.remembered(
            key, lambda: loaded_values(evaluation, contents, is_new), load.node.id
        )
        if "!range" in load.memory.facts and self.side == "old":  # outside of that, the value is poison
            doubt = self.variables.doubt(f"it rests on {load}, whose `!range` the DAG does not show")
            return [tuple(lane.poisoned_if(doubt) for lane in results[0])]
        return results
