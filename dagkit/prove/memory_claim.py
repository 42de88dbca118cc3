"""The part of a claim that is about memory: what it holds, which bytes are touched, and in which order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING

import z3

from dagkit.prove.addresses import Base, Span
from dagkit.prove.block import EVERYTHING, Block, Fault
from dagkit.prove.effects import Event
from dagkit.prove.logic import Condition, both, either, negation
from dagkit.prove.memory import Access
from dagkit.prove.promises import inherited_promises
from dagkit.prove.proof import Unknown
from dagkit.prove.values import no_definition

if TYPE_CHECKING:
    from dagkit.prove.claim import Claim, Description
    from dagkit.prove.reader import Reader

MAX_PAIRS = 5000  # of accesses that only the solver can tell apart
TABLES = frozenset({"constant-pool", "got", "jump-table"})
ALIASING = "it rests on two pointers that overlap, which alias analysis may rule out"
PROMISES = "it rests on what is promised about a pointer, which the DAG does not show"


class MemoryClaim:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.old, self.new = claim, claim.old, claim.new
        self.world, self.variables = claim.old.world, claim.variables
        self._calls_around = cache(self._find_calls_around)

    def compare(self) -> None:
        for old, new in zip(self.old.events, self.new.events):
            if old.touches_memory or old.kind == "return":
                self._compare_contents(old.predecessors, new.predecessors, old)
        if not any(event.kind == "return" for event in self.old.events):
            self._compare_contents(EVERYTHING, EVERYTHING, None)
        by_byte: dict[Span, list[Access]] = defaultdict(list)
        for access in self.old.accesses:
            for byte in self._reach(access).bytes():
                by_byte[byte].append(access)
        for access in self.new.accesses:
            self._require_allowed(access, by_byte)
            self._require_aligned(access)
        self._require_ordered()
        if self.world.is_llvm:
            for reason, holds in inherited_promises(self.old.accesses, self.new.accesses):
                self.claim.require(holds, 0, _as_a_new_promise(reason), doubt=reason)

    # What memory holds

    def _compare_contents(self, old_marks: int, new_marks: int, event: Event | None) -> None:
        """When a call is made, when the function returns, or else at the end of the block."""
        old_view, new_view = self.old.visible_from(old_marks), self.new.visible_from(new_marks)
        seen_at = self.claim.seen_at(self.old, self.old.marks_of([event])) if event else 0
        rewritten = {byte for store in self.new.writes.all for byte in store.span.bytes()}
        stores = [store for store in reversed(self.old.writes.all) if store.mark & old_view[0]]
        stores += [store for store in self.new.writes.all if store.mark & new_view[0]]
        compared: set[Span] = set()
        for store in stores:
            base, spans = store.span.base, [byte for byte in store.span.bytes() if byte not in compared]
            if event and event.kind == "return" and base.ends_with_the_function:
                continue
            compared.update(spans)
            old = [self.old.writes.read(byte, *old_view) for byte in spans]
            new = [self.new.writes.read(byte, *new_view) for byte in spans]
            holds = both(map(self.claim.refined, old, new))
            is_lost = rewritten.isdisjoint(spans)
            if holds is not True:
                describe = self._contents_described(store, is_lost, event, old_view, new_view)
                doubt = self._who_might_not_look(event, base, is_lost)
                self.claim.require(holds, seen_at, describe, doubt, is_a_cause=is_lost)

    def _who_might_not_look(self, event: Event | None, base: Base, is_lost: bool) -> str:
        if event and event.kind == "unknown":
            return no_definition(event.node.opcode)
        if event and event.kind == "call":
            is_seen = base.is_an_area or self.world.calls_touch(base.is_on_stack)
            return "" if is_seen or (self.world.is_llvm and not is_lost) else "it rests on what a call reads"
        return "it rests on whether a stack slot is read again" if base.is_on_stack and is_lost else ""

    def _contents_described(
        self,
        store: Access,
        is_lost: bool,
        event: Event | None,
        old_view: tuple[int, int],
        new_view: tuple[int, int],
    ) -> Description:
        def describe(reader: Reader) -> tuple[str, str, str]:
            place = reader.place(store.span)
            when = f" when {event} comes" if event and event.kind != "return" else ""
            what = f"{store}, to {place}, is lost" if is_lost else f"the memory at {place}{when}"
            old = [self.old.writes.read(byte, *old_view) for byte in store.span.bytes()]
            new = [self.new.writes.read(byte, *new_view) for byte in store.span.bytes()]
            return what, *reader.stored_pair(old, new, store.memory.type)

        return describe

    # Which bytes are touched

    def _find_calls_around(self, block: Block, access: Access) -> tuple[int, int]:
        later = [event for event in block.events if event.touches_memory and event.predecessors & access.mark]
        return access.predecessors & block.calls, block.marks_of(later)

    def _reach(self, old: Access) -> Span:
        """The bytes that an access shows to be readable: its own, and the rest of its aligned block."""
        return old.span._replace(size=max(old.span.size, min(old.memory.align, 64)))

    def _permits(self, old: Access, new: Access) -> bool:
        """Whether the old access lets the new one touch the same bytes at that time."""
        if new.is_write and not old.is_write:
            return False
        if old.memory.volatile and not new.memory.volatile:  # those bytes may be a device's register
            return False
        if new.memory.invariant or old.memory.invariant:
            return old.memory.invariant
        calls = zip(self._calls_around(self.old, old), self._calls_around(self.new, new))
        return all(old_calls & ~new_calls == 0 for old_calls, new_calls in calls)

    def _require_allowed(self, access: Access, by_byte: dict[Span, list[Access]]) -> None:
        """New code writes only what the old wrote, and reads only what the old shows to be there."""
        span, described = access.span, access.span.base.described
        is_in_an_object = not span.base.index and 0 <= span.offset <= described.size - span.size
        is_settled = described.is_constant or (not access.memory.invariant and self._is_between_calls(access))
        if is_in_an_object and is_settled and not access.is_write:
            return

        def is_touched(byte: Span, olds: Iterable[Access]) -> Condition:
            permitting = (old for old in olds if self._permits(old, access))
            # The rest of an aligned block can be read, but it may well change.
            is_plain_read = not (access.is_write or access.memory.invariant)
            return either(
                (self._reach(old) if is_plain_read else old.span).overlaps(byte) for old in permitting
            )

        others = [byte for byte in span.bytes() if is_touched(byte, by_byte.get(byte, ())) is not True]
        holds = both(is_touched(byte, self.old.accesses) for byte in others)
        is_certain = self.world.pointers_are_free and span.base.object is None
        if access.is_write and not span.base.is_on_stack:
            is_certain = is_certain or not self.old.calls
        verb = "write" if access.is_write else "read"

        def describe(reader: Reader) -> tuple[str, str, str]:
            byte = next(byte for byte in others if not reader.is_true(is_touched(byte, self.old.accesses)))
            when = " at that time" if self.old.calls else ""
            what = f"{access} {verb}s {reader.place(byte)}, which the old code did not {verb}{when}"
            if access.memory.invariant:
                what = f"{access} takes {reader.place(byte)} to be invariant, as the old code did not"
            return what, "that byte is left alone", f"a {verb} of it"

        seen_at = self.claim.seen_at(self.new, access.mark)
        self.claim.require(
            holds, seen_at, describe, "" if is_certain else PROMISES, is_a_cause=access.is_write
        )

    def _is_between_calls(self, access: Access) -> bool:
        before, after = self._calls_around(self.new, access)
        return before | after == self.new.calls

    def _require_aligned(self, access: Access) -> None:
        align, span = access.memory.align, access.span
        if align <= 1 or any(self._shows_alignment(old, access) for old in self._by_base.get(span.base, ())):
            return
        is_certain = self.world.pointers_are_free and span.base.object is None and not self.world.is_llvm

        def describe(reader: Reader) -> tuple[str, str, str]:
            what = f"{access} promises that {reader.place(span)} is aligned to {align}"
            return what, "no more alignment than before", f"the address {reader.number(span.start):#x}"

        holds = span.start & (align - 1) == 0
        self.claim.require(
            holds, self.claim.seen_at(self.new, access.mark), describe, "" if is_certain else PROMISES
        )

    def _shows_alignment(self, old: Access, new: Access) -> bool:
        """Whether an old access from the same base, which comes no later, promises as much."""
        if old.memory.align < new.memory.align or (new.span.offset - old.span.offset) % new.memory.align:
            return False
        return self._calls_around(self.old, old)[0] & ~self._calls_around(self.new, new)[0] == 0

    @cached_property
    def _by_base(self) -> dict[Base, list[Access]]:
        return _grouped(self.old.accesses)

    def misalignments(self) -> Iterator[Fault]:
        """An access of the old DAG that breaks its alignment is undefined behaviour.

        So is one that runs over the end of the address space, as real LLVM assumes when it splits one.
        """
        for access in self.old.accesses:
            if self.world.is_llvm and access.span.size > access.memory.align:
                wraps = z3.UGT(access.span.start, -access.span.size)
                yield Fault(access.node, access.mark, wraps, "an access that wraps around")
            if access.memory.align > 1:
                is_misaligned = access.span.start & (access.memory.align - 1) != 0
                yield Fault(access.node, access.mark, is_misaligned, "a misaligned access")

    # In which order

    def _require_ordered(self) -> None:
        """Two accesses that no chain orders must not overlap, unless both only read."""
        unchained = list(_unchained_pairs(self.old))
        assumed = {frozenset((a.span, b.span)) for a, b in unchained if not _depends(b, a)}
        tolerated = {frozenset((a.span, b.span)) for a, b in unchained}
        for first, second in _unchained_pairs(self.new):
            spans, has_data_order = frozenset((first.span, second.span)), _depends(second, first)
            if spans not in (tolerated if has_data_order else assumed):
                self._require_apart(first, second, has_data_order)

    def _require_apart(self, first: Access, second: Access, has_data_order: bool) -> None:
        def describe(reader: Reader) -> tuple[str, str, str]:
            places = " and ".join(dict.fromkeys(reader.place(access.span) for access in (first, second)))
            what = f"{first} and {second} overlap, at {places}, but no chain orders them any more"
            return what, "they keep their order", "either may come first"

        seen_at = self.claim.seen_at(self.new, first.mark | second.mark)
        doubt = f"only a value, and no chain, orders {first} and {second}" if has_data_order else ""
        self.claim.require(
            negation(first.span.overlaps(second.span)), seen_at, describe, doubt, is_a_cause=True
        )

    def assumptions(self) -> Iterator[Condition]:
        """What the old DAG's chains and invariant loads take for granted. It also notes what may be."""
        pairs = [(a, b) for a, b in _unchained_pairs(self.old) if not _depends(b, a)]
        outside_areas = (access for access in self.old.accesses if not access.span.base.is_an_area)
        invariant = [access for access in outside_areas if access.memory.invariant]
        for first, second in (*pairs, *product(invariant, self.old.writes.all)):
            overlap = first.span.overlaps(second.span)
            if overlap is True:  # anything would follow from that
                raise Unknown(f"{first} and {second} overlap, and were not ordered before either")
            yield negation(overlap)
        if self.variables.is_exact:
            self._note_doubts()

    def _note_doubts(self) -> None:
        groups = _grouped([*self.old.accesses, *self.new.accesses])
        extents = {base: _extent(accesses) for base, accesses in groups.items()}
        # Real LLVM leaves out a chain where it knows more, as of an argument that is passed in memory.
        pairs = _unchained_pairs(self.old) if self.world.is_llvm else ()
        unordered = {frozenset((a.span.base, b.span.base)) for a, b in pairs}
        for (a, a_span), (b, b_span) in combinations(extents.items(), 2):
            if frozenset((a, b)) in unordered or not self._may_surely_alias(a, b):
                self.variables.excuse(ALIASING, a_span.overlaps(b_span))
        for base, span in extents.items():
            if base.object is None and base.term is not None and base.width >= 16:
                is_odd = either([span.start < 256, span.start > (1 << base.width - 1) - (1 << 12)])
                self.variables.excuse("it rests on a pointer that is null, or near to it", is_odd)
        has_casts = any(
            node.opcode == "addrspacecast" for block in (self.old, self.new) for node in block.order
        )
        if has_casts and any(base not in self._by_base for base in groups):
            self.variables.excuse("it rests on where the address spaces lie")
        if self.world.is_llvm:
            self._note_what_llvm_lays_out()
            self._note_moves_past_unknown_nodes()

    def _note_moves_past_unknown_nodes(self) -> None:
        """Such a node is taken to touch any memory, but LLVM knows what it does touch."""
        for old, new in zip(self.old.events, self.new.events):
            if old.kind == "unknown" and _bytes_around(self.old, old) != _bytes_around(self.new, new):
                self.variables.excuse(no_definition(old.node.opcode))

    def _note_what_llvm_lays_out(self) -> None:
        """A dump shows neither what its tables hold, nor which slots for arguments are neighbours."""
        touched = {byte for access in self.old.accesses for byte in access.span.bytes()}
        for access in (*self.old.accesses, *self.new.accesses):
            base = access.span.base
            if not TABLES.isdisjoint(access.memory.facts):
                self.variables.excuse("it rests on what the constant pool, or another table, holds")
            if base.is_on_stack and not base.described.is_separate and set(access.span.bytes()) - touched:
                self.variables.excuse("it rests on where the arguments lie on the stack")

    def _may_surely_alias(self, a: Base, b: Base) -> bool:
        if a.object is not None and a.object == b.object:
            return a.space == b.space
        objects = [base for base in (a, b) if base.object is not None]
        if not self.world.pointers_are_free or len(objects) == 2:
            return False
        if any(base.is_on_stack or base.is_an_area or base.described.is_constant for base in objects):
            return False
        return a.space == b.space or 0 in (a.space, b.space)


def _as_a_new_promise(reason: str) -> Description:
    return lambda reader: (reason, "no new promise", "one more")


def _bytes_around(block: Block, event: Event) -> set[tuple[Span, bool, bool, bool]]:
    """Each byte that is touched: whether it is written, whether before the event, and whether after it."""
    mark = block.marks_of([event])
    return {
        (byte, access.is_write, bool(event.predecessors & access.mark), bool(access.predecessors & mark))
        for access in block.accesses
        for byte in access.span.bytes()
    }


def _grouped(accesses: Iterable[Access]) -> dict[Base, list[Access]]:
    groups = defaultdict(list)
    for access in accesses:
        groups[access.span.base].append(access)
    return groups


def _extent(accesses: list[Access]) -> Span:
    start = min(access.span.offset for access in accesses)
    end = max(access.span.offset + access.span.size for access in accesses)
    return Span(accesses[0].span.base, start, min(end - start, 2 ** accesses[0].span.base.width - 1))


def _depends(later: Access, earlier: Access) -> bool:
    return bool(later.predecessors & earlier.mark)


def _unchained_pairs(block: Block) -> Iterator[tuple[Access, Access]]:
    """The pairs that may overlap and that no chain orders, of which at least one writes."""
    by_byte: dict[Span, list[Access]] = defaultdict(list)
    by_base: dict[Base, list[Access]] = defaultdict(list)
    count = 0
    for access in block.accesses:
        if access.memory.invariant:
            continue
        base = access.span.base
        earlier = [other for byte in access.span.bytes() for other in by_byte[byte]]
        for other_base, others in by_base.items():
            if other_base is not base and not other_base.lies_apart_from(base):
                earlier += others
        for other in dict.fromkeys(earlier):
            if (other.is_write or access.is_write) and not access.chained_after & other.mark:
                count += 1
                if count > MAX_PAIRS:
                    raise Unknown("the block has too many accesses that may overlap")
                yield other, access
        by_base[base].append(access)
        for byte in access.span.bytes():
            by_byte[byte].append(access)
