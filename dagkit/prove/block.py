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
from dagkit.prove.addresses import Span
from dagkit.prove.effects import BRANCHES, Event, find_events, in_the_same_order, is_access, only_names
from dagkit.prove.lanes import Lane, Value, concatenation, constant_lane, keeping_poison_apart, one_of
from dagkit.prove.logic import Condition, both, either, if_else, negation
from dagkit.prove.memory import Access, Writes
from dagkit.prove.own_accesses import OwnAccess
from dagkit.prove.proof import Unknown
from dagkit.prove.terms import of_bits
from dagkit.prove.translator import Translator, node_key
from dagkit.prove.values import Evaluation, NoDefinition, Operand, lane_width
from dagkit.prove.variables import Notes
from dagkit.steps import NodeRecord, Ref

INPUT = "dagkit::input"  # stands for a value that is not looked into. Its detail is a key of `World.inputs`
BLOCK_BITS = 32  # of the number that stands for a block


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
        self._branches: list[tuple[NodeRecord, Lane, Any]] = []  # each with its condition and its block
        self._uses = Counter(id for node in self.order for id, _ in node.operands)
        self.calls = self.marks_of([event for event in self.events if event.touches_memory])
        for node in self.order:
            self._visit(node)
        self.variables.notes = self.notes
        self._check_terminators()
        self.destination = self._destination(self._branches)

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
        if user.opcode in ("load", "store") and position == 2 + (user.opcode == "store"):
            lanes = lanes if getattr(user.detail, "indexed", "") else ()  # real LLVM's offset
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
            self._branch(self.translator.evaluation(node, operands))
        elif event:
            return self._event(event, operands)
        elif node.opcode == "CopyToReg":
            register = operands[1].node.detail
            if register in self.copies or register in self.inputs:
                raise Unknown(f"the register {register!r} is written twice, or read and written")
            self.copies[register] = (node, operands[2].lanes)
        return []

    # Registers

    def _input(self, node: NodeRecord, key: Any, like: Any = None, result: int = 0) -> Value:
        type = node.types[result]
        earlier = self.inputs.get(key) or (self.old.inputs.get(key) if self.old else None)
        if earlier and earlier.types[result] != type:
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

    # Events and branches

    def _event(self, event: Event, operands: list[Operand]) -> list[Value]:
        node, number = event.node, self.events.index(event)
        event.values = [operand.lanes for operand in operands if operand.lanes]
        if event.kind == "jump":
            event.values.append((self._destination(self._branches),))
        reason = f"it rests on `{node.opcode}`, which the prover has no definition of"
        results: list[Value] = []
        for index, type in enumerate(node.types):
            key = ("result", number, index)
            lanes = () if type in (ch, glue) else self.translator.unknown_input(key, type)
            results.append(tuple(self.variables.in_doubt(x, reason, x.bits.get_id(), True) for x in lanes))
        return results

    def _branch(self, it: Evaluation) -> None:
        opcode, operands = it.node.opcode, it.operands
        if opcode == "br":
            condition = constant_lane(1, 1)
        elif opcode == "brcond":
            condition = it.condition(operands[1].lanes[0], operands[1].type)
        else:
            _, code, a, b, _ = operands
            condition = it.compare(a.lanes[0], b.lanes[0], code.node.detail, a.type)
        is_poison = condition.any_poison
        if not self.world.is_llvm:
            it.fault(is_poison, "a branch on poison")
        elif is_poison is not False:  # LLVM's DAG goes either way, though its IR may not do this at all
            condition = Lane(if_else(is_poison, it.choice(1), condition.bits))
            if self.side == "old":
                self.variables.excuse("it rests on a branch on poison", is_poison)
        self._branches.append((it.node, condition, operands[-1].node.detail))

    def _destination(self, branches: Sequence[tuple[NodeRecord, Lane, Any]]) -> Lane:
        """The number of the block that comes next. The first branch that is taken decides."""
        falls_through = Lane(self.variables.input("the next block", BLOCK_BITS))
        destination = self.variables.in_doubt(falls_through, "it rests on which block comes next", "next")
        for _, condition, block in reversed(branches):
            is_taken = condition.number == 1 if condition.number is not None else condition.bits == 1
            target = constant_lane(self.translator.block_number(block), BLOCK_BITS)
            destination = one_of(is_taken, target, destination)
            if not self.world.is_llvm:  # whose DAG freezes the condition of a branch
                destination = replace(destination, undefs=destination.undefs | condition.undefs)
        return destination

    def _check_terminators(self) -> None:
        """They must come one after another, and after everything else."""
        leaving = [event.node for event in self.events if event.kind in ("return", "jump")]
        terminators = {node.id for node in leaving} | {node.id for node, _, _ in self._branches}
        effects = [store.node for store in self.writes.all] + [node for node, _ in self.copies.values()]
        effects += [event.node for event in self.events if event.node.id not in terminators]
        wanted = {node.id for node in effects}
        for terminator in (node for node in self.order if node.id in terminators):
            earlier = {node.id for node in self.dag.in_order([terminator.id])}
            if late := wanted - earlier:
                raise Unknown(f"t{min(late)} need not come before t{terminator.id}, which leaves the block")
            wanted = {terminator.id}

    # Memory

    def _access(self, it: Evaluation, event: Event | None) -> Sequence[Value]:
        node, memory, translator = it.node, it.node.detail, self.translator
        key = node_key(node, it.operands)
        own = (
            None
            if node.opcode in ("load", "store")
            else OwnAccess(self.world.semantics[node.opcode], node, it.operands)
        )
        pointer, written, moved = translator.remembered(
            ("access", key), lambda: self._operands(it, own), node.id
        )
        span = translator.addresses.span(pointer.bits, memory.space, memory.type.size)
        it.fault(pointer.any_poison, f"a {memory.action} at an address that is poison")
        predecessors = self.predecessors[node.id]
        access = Access(
            node, memory, span, self._mark(node), predecessors, self._chained_after[node.id], written
        )
        self.accesses.append(access)
        if event:
            event.values = [(pointer,)]
        if access.is_write:
            self.writes.add(access)
            if event:
                event.values.append(written)
            return moved

        visible, calls = (0, 0) if memory.invariant else self.visible_from(predecessors)
        contents = tuple(self.writes.read(byte, visible, calls) for byte in span.bytes())
        if event:  # it shows what is there, and may give anything
            event.values.append(contents)
            contents = translator.unknown_bytes(("volatile", self.events.index(event)), len(contents))
        # Only a load that the old DAG lacks can be wider than what that reads.
        is_new = self.old is not None and not self.old.loads(span)
        join = keeping_poison_apart if is_new else concatenation

        def loaded() -> list[Value]:
            seen = self.variables.use(contents, node.id)
            if is_new:
                poisons = [byte.any_poison for byte in seen]
                is_mixed = both([either(poisons), negation(both(poisons))])
                self.variables.excuse(
                    "it rests on poison in only some of the bytes of a wider load", is_mixed
                )
            return own.loaded(seen) if own else [translator.from_bytes(it, seen, join)]

        results = translator.remembered(("load", key, contents, is_new), loaded, node.id)
        if "!range" in memory.facts and self.side == "old":  # outside of that, the value is poison
            doubt = self.variables.doubt(f"it rests on {access}, whose `!range` the DAG does not show")
            results = [tuple(lane.poisoned_if(doubt) for lane in results[0])]
        return [*results, *moved]

    def _operands(self, it: Evaluation, own: OwnAccess | None) -> tuple[Lane, Value, list[Value]]:
        """An access's address, the bytes that it writes and, if it is indexed, the pointer that it gives."""
        memory = it.node.detail
        if own:
            try:
                width = self.world.pointer_bits(memory.space)
                return *own.address_and_data(lambda x: of_bits(self.translator.symbol_address(x)), width), []
            except (TypeError, ValueError, AttributeError):
                raise Unknown(f"the semantics of `{it.node.opcode}` do more than move bits") from None
        _, *operands = it.operands
        written: Value = ()
        if memory.action == "store":
            written = self.translator.as_bytes(it, operands.pop(0).lanes, memory.type)
        if not operands[0].lanes:
            raise NoDefinition
        (pointer,) = operands[0].lanes
        if not memory.indexed:
            return pointer, written, []
        opcode = "add" if memory.indexed.endswith("inc") else "sub"
        moved = it.compute(opcode, pointer.width, pointer, *operands[1].lanes)
        return moved if memory.indexed.startswith("pre") else pointer, written, [(moved,)]

    def faults_among(self, marks: int = -1) -> Condition:
        return either(fault.condition for fault in self.faults if fault.mark & marks)
