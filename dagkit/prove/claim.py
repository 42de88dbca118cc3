"""The claim that a new DAG refines an old one, as a list of obligations."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ValueType
from dagkit.prove.block import EVERYTHING, Block, Fault
from dagkit.prove.effects import OBSERVE, Event, LostEvent
from dagkit.prove.float_modes import compare_float_modes
from dagkit.prove.lanes import Lane, Value, refines
from dagkit.prove.logic import Condition, both, either, implies, names_in, negation
from dagkit.prove.memory_claim import MemoryClaim
from dagkit.prove.proof import Unknown
from dagkit.prove.translator import Translator
from dagkit.prove.values import no_definition

if TYPE_CHECKING:
    from dagkit.prove.reader import Reader

Description = Callable[["Reader"], tuple[str, str, str]]  # what differs, what was expected, what was got
MAX_LOOK_ALIKES = 8  # of the old unknown nodes that a new one is compared with


class Obligation(NamedTuple):
    holds: Condition
    seen_at: int  # the marks of the visible events that it comes before. With none, the block's end shows it
    describe: Description
    doubt: str = ""  # why inputs that break it might show no fault
    is_a_cause: bool = False  # whether it explains the others that break with it


def _saying(what: str, expected: str, got: str) -> Description:
    """A description that is the same on any inputs."""
    return lambda reader: (what, expected, got)


class Claim:
    """The `kept` nodes have users outside the two DAGs, so their choices are not the old DAG's to make."""

    def __init__(
        self, old: Snapshot, new: Snapshot, translator: Translator, kept: Collection[int] = ()
    ) -> None:
        self.translator, self.variables, self.kept = translator, translator.variables, kept
        self.obligations: list[Obligation] = []
        self.pairs: list[tuple[Lane, Lane]] = []  # all that is compared
        self.pinned: set[str] = set()  # choices of the old DAG that must not depend on the new one's undefs
        self.old = Block(old, translator)
        try:
            self.new = Block(new, translator, self.old)
        except LostEvent as lost:
            self.new = self.old
            self.require(False, 0, _saying(f"{lost.event} is lost", "it happens", "it does not"))
            self.memory = MemoryClaim(self)
            return
        self._compare_events()
        self._compare_copies()
        self._compare_destinations()
        self.memory = MemoryClaim(self)
        self.memory.compare()
        self._compare_faults()
        compare_float_modes(self.old, self.new)

    def require(
        self, holds: Condition, seen_at: int, describe: Description, doubt: str = "", is_a_cause: bool = False
    ) -> None:
        if holds is not True:
            self.obligations.append(Obligation(holds, seen_at, describe, doubt, is_a_cause))

    def seen_at(self, block: Block, mark: int) -> int:
        """The visible events that are the node with this mark, or that come after it."""
        marks = 0
        for number, event in enumerate(block.events):
            if event.is_visible and (event.predecessors | 1 << number) & mark:
                marks |= 1 << number
        return marks

    def refined(self, old: Lane, new: Lane) -> Condition:
        """Undef may look different each time, so it takes a second look to tell it from a number."""
        if old is new:
            return True
        self.pairs.append((old, new))
        if not new.undefs or (old.undefs == new.undefs and old.is_written_like(new)):
            return refines(old, new)
        if old.undefs:
            self.pinned |= (names_in(old.bits) | names_in(old.poison)) - old.undefs
        looks: list[Lane] = []
        for block, lane in ((self.old, old), (self.new, new)):
            self.variables.side, self.variables.notes = block.side, block.notes
            looks += self.variables.use((lane,), "a second look")
        self.pairs.append((looks[0], looks[1]))
        return both([refines(old, new), either([self._may_count_as_undef(old), refines(*looks)])])

    def _may_count_as_undef(self, old: Lane) -> Condition:
        """Real LLVM fills the high bits of an `any_extend` with undef, though they were one value."""
        if not (self.old.world.is_llvm and self.variables.is_exact):
            return False
        owners = {self.variables.choices[name].owner for name in names_in(old.bits) & self.old.notes.choices}
        if any(node.id in owners and node.opcode != "freeze" for node in self.old.order):
            return self.variables.doubt("LLVM may take the high bits of an `any_extend` for undef")
        return False

    def _compare(
        self, old: Value, new: Value, what: str, type: ValueType | None, seen_at: int, doubt: str = ""
    ) -> None:
        if len(old) != len(new) or old[0].width != new[0].width:
            raise Unknown(f"{what} has another type than before")
        holds = both(map(self.refined, old, new))
        self.require(holds, seen_at, lambda reader: (what, *reader.pair(old, new, type)), doubt)

    def _compare_events(self) -> None:
        all_events = self.old.marks_of(self.old.events)
        for number, (old, new) in enumerate(zip(self.old.events, self.new.events)):
            seen_at = self.seen_at(self.old, 1 << number)
            if skipped := old.predecessors & ~new.predecessors & all_events:
                self._report_reordering(self.old.events[skipped.bit_length() - 1], old)
            if len(old.values) != len(new.values):
                raise Unknown(f"{old} has other operands than before")
            doubt = ""
            if old.kind in ("unknown", "jump", "return"):
                doubt = no_definition(old.node.opcode)
            what, type = self._subject(old)
            for old_value, new_value in zip(old.values, new.values):
                self._compare(old_value, new_value, what, type, seen_at, doubt)

    def _subject(self, event: Event) -> tuple[str, ValueType | None]:
        if event.kind not in ("copy", OBSERVE):
            return f"an operand of {event}", None
        nodes = self.old.dag.nodes
        if event.kind == OBSERVE:
            _, (id, index) = event.node.operands
            return f"t{id}", nodes[id].types[index]
        _, (register, _), (id, index), *_ = event.node.operands
        return f"the value that goes into {nodes[register].detail!r}", nodes[id].types[index]

    def _report_reordering(self, first: Event, second: Event) -> None:
        sentence = f"{first} no longer comes before {second}"
        if not {first.kind, second.kind} <= {"volatile", "call"}:
            raise Unknown(sentence)
        self.require(False, 0, _saying(sentence, "they keep their order", "either may come first"))

    def _compare_copies(self) -> None:
        if added := self.new.copies.keys() - self.old.copies.keys():
            raise Unknown(f"only the new DAG writes the register {added.pop()!r}")
        for register, (node, old) in self.old.copies.items():
            what = f"the value that goes into {register!r}"
            if register not in self.new.copies:
                self.require(False, 0, _saying(f"{what} is lost", "a copy to the register", "none"))
                continue
            id, index = node.operands[2]
            self._compare(old, self.new.copies[register][1], what, self.old.dag.nodes[id].types[index], 0)

    def _compare_destinations(self) -> None:
        old, new = self.old.destination, self.new.destination
        what = "the block that comes next"
        self.require(self.refined(old, new), 0, lambda reader: (what, reader.block(old), reader.block(new)))

    def _compare_faults(self) -> None:
        """The new DAG may have undefined behaviour only where the old one has had some."""
        old_marks: dict[Hashable, int] = defaultdict(int)
        for fault in self.old.faults:
            old_marks[_identity(fault.condition)] |= fault.mark
        for fault in self.new.faults:
            seen_at = self.seen_at(self.new, fault.mark)
            if not old_marks[_identity(fault.condition)] & self._excusing(seen_at):
                got = f"undefined behaviour: {fault.kind}"
                what = f"what t{fault.node.id} ({fault.node.opcode}) does"
                self.require(negation(fault.condition), seen_at, _saying(what, "no undefined behaviour", got))

    # The formula

    def _excusing(self, seen_at: int) -> int:
        """The marks of the old nodes that have surely run by the time that one of these events shows."""
        marks = EVERYTHING
        for number, event in enumerate(self.old.events):
            if (seen_at >> number) & 1:
                marks &= event.predecessors | (1 << number)
        return marks

    def _is_excused(self, obligation: Obligation, faults: list[Fault]) -> Condition:
        """Undefined behaviour excuses only what comes after it, since a call before it may not return."""
        marks, order = self._excusing(obligation.seen_at), self.old.world.order
        earlier = [fault.condition for fault in faults if fault.mark & marks]
        if not self.variables.is_exact:
            return either(earlier)
        events = (event for number, event in enumerate(self.old.events) if (obligation.seen_at >> number) & 1)
        shown_at = min((order.get(event.node.id, math.inf) for event in events), default=0)
        others = (fault for fault in faults if not fault.mark & marks)
        unplaced = [fault.condition for fault in others if order.get(fault.node.id, 0) <= shown_at]
        doubts = [both([self.variables.doubt("undefined behaviour may come before it"), either(unplaced)])]
        if obligation.doubt:
            doubts.append(self.variables.doubt(obligation.doubt))
        return either([*earlier, *doubts])

    @cached_property
    def failures(self) -> list[Condition]:
        """When each obligation is broken."""
        faults = [*self.old.faults, *self.memory.misalignments()]
        excused: dict[Hashable, Condition] = {}
        failures = []
        for obligation in self.obligations:
            key = (obligation.seen_at, obligation.doubt)
            if key not in excused:
                excused[key] = self._is_excused(obligation, faults)
            failures.append(both([negation(obligation.holds), negation(excused[key])]))
        return failures

    @cached_property
    def broken(self) -> Condition:
        """When the claim is false, for given choices of the old DAG."""
        fails = either(self.failures)
        self.variables.notes = self.new.notes
        assumptions = [*self.memory.assumptions(), *self.translator.addresses.separation()]
        notes = (self.old.notes, self.new.notes)
        facts = [*(fact for side in notes for fact in side.facts), *assumptions, *self._monotony()]
        excuses = [excuse for side in notes for excuse in side.excuses]
        return both([fails, *facts, negation(either(excuses))])

    def _monotony(self) -> Iterator[Condition]:
        """Whatever an unknown node computes, less poison in its operands gives no more in its results."""
        old_calls, new_calls = set(self.old.notes.calls), set(self.new.notes.calls)
        by_function = defaultdict(list)
        for call in self.old.notes.calls:
            if call not in new_calls:
                by_function[call.function].append(call)
        for new in self.new.notes.calls:
            if new in old_calls:
                continue
            for old in by_function[new.function][:MAX_LOOK_ALIKES]:
                if [lane.width for lane in old.operands] == [lane.width for lane in new.operands]:
                    premise = both(map(refines, old.operands, new.operands))
                    yield implies(premise, both(map(refines, old.results, new.results)))

    @cached_property
    def old_choices(self) -> dict[str, Any]:
        """Those that the old DAG may make to suit the new one."""
        names = (self.old.notes.choices - self.new.notes.choices) & names_in(self.broken)
        choices = {name: self.variables.choices[name] for name in sorted(names)}
        return {name: choice for name, choice in choices.items() if choice.owner not in self.kept}


def _identity(condition: Condition) -> Hashable:
    return condition if isinstance(condition, bool) else ("term", condition.get_id())
