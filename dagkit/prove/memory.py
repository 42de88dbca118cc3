"""Memory is bytes, each with its poison. A read sees the last write before it, or what was there at first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dagkit.dag.details import MemOperand
from dagkit.prove.addresses import Base, Span
from dagkit.prove.lanes import Lane, Value, one_of, slice_of
from dagkit.prove.logic import either
from dagkit.prove.variables import MAY_BE_UNDEF, UNDEF_VARIANTS
from dagkit.steps import NodeRecord

if TYPE_CHECKING:
    from dagkit.prove.translator import Translator

LARGEST_ARGUMENT = 16  # in bytes


@dataclass(eq=False)
class Access:
    """A load or a store in one of the two DAGs. The masks are over the marks of `block.py`."""

    node: NodeRecord
    memory: MemOperand
    span: Span
    mark: int
    predecessors: int  # by any path
    chained_after: int  # by chains alone
    written: Value = ()  # a store's bytes, by rising address

    @property
    def is_write(self) -> bool:
        return self.memory.action == "store"

    def __str__(self) -> str:
        kind = self.node.opcode.rpartition("::")[2]
        return f"the {'volatile ' * self.memory.volatile}{kind} t{self.node.id}"


class Writes:
    """The stores of one DAG, in an order that its chains allow."""

    def __init__(self, translator: Translator, side: str) -> None:
        self.translator, self.side = translator, side
        self.all: list[Access] = []
        self._positions: dict[Access, int] = {}  # a mark will not do: a volatile store has an event's
        self._by_byte: dict[Span, list[tuple[Access, int]]] = defaultdict(list)
        self._by_base: dict[Base, list[Access]] = defaultdict(list)

    def add(self, store: Access) -> None:
        self._positions[store] = len(self.all)
        self.all.append(store)
        self._by_base[store.span.base].append(store)
        for index, byte in enumerate(store.span.bytes()):
            self._by_byte[byte].append((store, index))

    def sources(self, byte: Span, visible: int) -> tuple[tuple[Span, Lane], ...]:
        """Each byte that a visible store writes and that may be this one, oldest first."""
        found = [(store, index) for store, index in self._by_byte.get(byte, ()) if store.mark & visible]
        found += self._on_other_bases(byte, visible)
        found.sort(key=lambda source: self._positions[source[0]])
        sources = [(store.span.byte(index), store.written[index]) for store, index in found]
        certain = [index for index, source in enumerate(sources) if _settles(byte, *source)]
        return tuple(sources[max(certain, default=0) :])

    def _on_other_bases(self, byte: Span, visible: int) -> Iterator[tuple[Access, int]]:
        for base, stores in self._by_base.items():
            if base is not byte.base and not base.lies_apart_from(byte.base):
                for store in stores:
                    if store.mark & visible:
                        yield from ((store, index) for index in range(store.span.size))

    def read(self, byte: Span, visible: int, calls: int) -> Lane:
        """A byte, after the `visible` stores and the `calls` before them."""
        sources = self.sources(byte, visible)
        # The old code need not store undef at all. So where poison was, it may stay.
        skips_undef = self.side == "old" and any(lane.is_undef for _, lane in sources)

        def contents() -> Lane:
            if sources and _settles(byte, *sources[0]):
                _, lane = sources[0]
            else:
                lane = first_contents(self.translator, byte, calls)
            for span, written in sources:
                if written.is_undef and skips_undef:
                    written = replace(written, poison=either([written.poison, lane.any_poison]))
                lane = one_of(span.overlaps(byte), written, lane)
            return lane

        return self.translator.remembered(("byte", byte, sources, calls, skips_undef), contents)


def _settles(byte: Span, written: Span, lane: Lane) -> bool:
    """Whether nothing that came before this write can show in the byte."""
    return written == byte and not lane.is_undef


def _byte_of_an_argument(translator: Translator, byte: Span) -> Lane | None:
    """If the byte lies in an area for arguments, and one is known to be there."""
    area = byte.base.object
    for start in range(byte.offset, byte.offset - LARGEST_ARGUMENT, -1):
        known = translator.world.inputs.get((area, start))
        if known and byte.offset < start + known.size:
            (argument,) = translator.input((area, start), 8 * known.size)
            return slice_of(argument, 8 * (byte.offset - start), 8)
    return None


def first_contents(translator: Translator, byte: Span, calls: int) -> Lane:
    """What a byte holds when the block begins or, if the mask `calls` is not 0, after those."""
    variables, world, base = translator.variables, translator.world, byte.base
    may_be_an_argument = base.is_an_area and not base.index and not calls
    if may_be_an_argument and (argument := _byte_of_an_argument(translator, byte)):
        return argument

    is_constant = base.described.is_constant
    memory = ("memory", base.space, base.object if is_constant else calls)
    lane = Lane(variables.function(memory, [byte.start], 8), variables.function(memory, [byte.start], 0))
    if not world.memory_holds_poison:
        variables.excuse("it rests on poison in memory", lane.poison)
    if is_constant:
        lane = variables.in_doubt(lane, f"it rests on what the constant {base.object!r} holds", byte)
    elif calls and not world.calls_touch(base.is_on_stack):
        lane = variables.in_doubt(lane, "it rests on what a call does to memory", (byte, calls))

    unset = base.described.unset
    may_be_unset = byte.offset in unset or (bool(unset) and bool(base.index))
    may_be_written_undef = world.memory_may_be_undef and not (base.is_an_area or is_constant)
    if not (may_be_unset or may_be_written_undef):
        return lane
    others = [variables.function((memory, index), [byte.start], 8) for index in range(1, UNDEF_VARIANTS)]
    if base.index or calls or byte.offset not in base.described.surely_unset:
        variables.excuse(MAY_BE_UNDEF, either(other != lane.bits for other in others))
    return variables.any_of((byte, calls), [lane.bits, *others], lane.poison)
