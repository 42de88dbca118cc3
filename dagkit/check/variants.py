"""Variants of an input that chance would seldom give, made from what the function did with that input."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from dagkit.check.inputs import InputMaker
from dagkit.check.reference import Outcome, Reference
from dagkit.check.wording import pointee
from dagkit.ir.layout import align_to
from dagkit.ir.types import FloatType, IntType, PointerType, Type
from dagkit.ops import mask
from dagkit.run.arguments import Case
from dagkit.run.regions import Region

VARIANTS = 5  # of each input
ACCESSES = 24  # how many of an input's loads variants are made from


def varied_outcomes(
    reference: Reference, maker: InputMaker, outcomes: Sequence[Outcome], budget: int
) -> Iterator[Outcome]:
    """A few usable variants of each lane of each outcome, within a budget of steps."""
    for original in outcomes:
        for alone in each_lane(reference, original):
            if None in original.writers.values():  # bytes that several lanes wrote have not been compared
                yield alone
            for case in islice(Variants(alone, maker).cases(), VARIANTS):
                if reference.work > budget:
                    return
                if outcome := reference.outcome(case, original.limit):
                    yield outcome


def each_lane(reference: Reference, outcome: Outcome) -> Iterator[Outcome]:
    for lane, pieces in outcome.case.lanes.items():
        if alone := reference.outcome(outcome.case._replace(lanes={lane: pieces}), outcome.limit):
            yield alone


class Slot(NamedTuple):
    """A scalar of an input: a piece of the arguments, or what a load first finds in memory."""

    type: Type
    value: int
    argument: int | None = None
    address: int = 0


class Variants:
    """The variants of one outcome, which has one lane."""

    def __init__(self, outcome: Outcome, maker: InputMaker) -> None:
        self.outcome, self.maker, self.memory = outcome, maker, outcome.case.memory
        ((self.lane, self.pieces),) = outcome.case.lanes.items()
        self.slots = [Slot(each.type, self.pieces[i], i) for i, each in enumerate(maker.parameters)]
        for address, size in outcome.first_reads[:ACCESSES]:
            region, load = self.memory.region_at(address), outcome.instructions.get(address)
            if region and region.writable and load and self.memory.layout.store_size(load.type) == size:
                for type, offset in self.memory.layout.pieces(load.type)[:ACCESSES]:
                    if (bits := self.memory.layout.bits(type)) % 8 == 0:
                        value = region.get(address + offset - region.start, bits // 8)
                        self.slots.append(Slot(type, int(value), None, address + offset))

    def cases(self) -> Iterator[Case]:
        if any(region.origin for region in self.memory.regions):
            yield self.trimmed()
        has_numbers = any(not isinstance(slot.type, PointerType) for slot in self.slots)
        while has_numbers or self.maker.hints.asks_for_lane:
            yield self.redrawn()

    def changed(self, values: dict[Slot, int]) -> Case:
        pieces, memory = list(self.pieces), self.memory.copy()
        for slot, value in values.items():
            bits = memory.layout.bits(slot.type)
            if slot.argument is not None:
                pieces[slot.argument] = value & mask(bits)
            else:
                region = memory.holder(slot.address, bits // 8)
                region.put(slot.address - region.start, bits // 8, value)
                region.is_changed = True
        return Case({self.lane: tuple(pieces)}, memory)

    def redrawn(self) -> Case:
        """Awkward floats in every slot. Integers mostly stay, since they steer loops and addresses."""
        draw, values = self.maker.random, {}
        has_floats = any(isinstance(slot.type, FloatType) for slot in self.slots)
        float_style = draw.choice(("edge", "edge", "edge", "near", "extreme"))
        for index, slot in enumerate(self.slots):
            if isinstance(slot.type, FloatType):
                values[slot] = self.maker.number(slot.type, float_style, f"slot {index}")
            elif isinstance(slot.type, IntType) and draw.random() < (0.2 if has_floats else 0.7):
                values[slot] = self.maker.number(slot.type, "mixed", f"slot {index}")
        case = self.changed(values)
        if self.maker.hints.asks_for_lane and draw.random() < 0.5:
            case.memory.launch = self.maker.launch(is_vast=draw.random() < 0.5)
        return case

    def _target(self, slot: Slot) -> Region | None:
        place = pointee(slot.value, slot.type, self.memory, self.lane)
        return place.region if place else None

    def _promises(self, slot: Slot) -> dict[str, Any]:
        return {} if slot.argument is None else dict(self.maker.parameters[slot.argument].attributes)

    def trimmed(self) -> Case:
        """Cut each buffer down to what is accessed. Reading on to an alignment that is promised is safe."""
        promised = max((self._promises(slot).get("align", 1) for slot in self.slots), default=1)
        spans = []
        for address, size in (*self.outcome.first_reads, *self.outcome.stores):
            access = self.outcome.instructions.get(address)
            align = max(promised, access.align if access else self.maker.hints.alignments[-1])
            spans.append((address - address % align, align_to(address + size, align)))
        for slot in self.slots:
            if isinstance(slot.type, PointerType) and self._target(slot):
                address = self.memory.address(slot.type.space, slot.value, self.lane)
                spans.append((address, address + self._promises(slot).get("dereferenceable", 0)))
        memory = self.memory.copy()
        for region in memory.regions:
            inside = [span for span in spans if region.start <= span[0] <= region.end]
            if inside and region.origin:
                memory.trim(region, min(start for start, _ in inside), max(end for _, end in inside))
        return Case({self.lane: self.pieces}, memory)
