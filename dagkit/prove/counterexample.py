"""From z3's model to a counterexample that people can read, and that can be run."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import z3

from dagkit.dag.types import ValueType, i8, integer, vector
from dagkit.ops import mask, signed, to_float
from dagkit.ops.ieee import EXPONENT, SIGNIFICAND_BITS
from dagkit.prove.addresses import Span
from dagkit.prove.block import Block
from dagkit.prove.claim import Claim
from dagkit.prove.lanes import Lane, recut
from dagkit.prove.logic import Bits, Condition, as_z3, both, constant, names_in, negation, substituted
from dagkit.prove.memory import Access, first_contents
from dagkit.prove.proof import Refutation
from dagkit.prove.search import Search
from dagkit.prove.translator import Source
from dagkit.steps import Ref

MAX_SHOWN = 8  # loads, whose first contents are told; and inputs, which are made plain one by one
SAMPLES = 200


def number_text(number: int, type: ValueType) -> str:
    if type.kind != "f" or type.bits not in SIGNIFICAND_BITS:
        return str(signed(number, type.bits) if type.bits > 1 else number)
    if number & mask(type.bits - 1) > EXPONENT[type.bits]:
        return f"nan (bits {number:#x})"
    if type.bits not in (32, 64):
        return str(z3.simplify(Lane(constant(number, type.bits)).term.to_float(type.bits).number))
    value = to_float(number, type.bits)
    return f"{value:.9g}" if type.bits == 32 and math.isfinite(value) and value != int(value) else repr(value)


class Reader:
    """Reads values out of a model."""

    def __init__(self, claim: Claim, model: Any) -> None:
        self.claim, self.model, self.world = claim, model, claim.old.world
        self.names = {key: self._name(key) for key in claim.translator.sources}

    def number(self, bits: Bits) -> int:
        return int(self.model.eval(bits, model_completion=True).as_long())

    def is_true(self, condition: Condition) -> bool:
        return bool(z3.is_true(self.model.eval(as_z3(condition), model_completion=True)))

    def lane(self, lane: Lane, type: ValueType) -> str:
        if self.is_true(lane.any_poison):
            return "poison"
        return "undef" if lane.is_undef else number_text(self.number(lane.bits), type)

    def value(self, lanes: Sequence[Lane], type: ValueType | None) -> str:
        element = type.element if type and type.bits == lanes[0].width else integer(lanes[0].width)
        texts = [self.lane(lane, element) for lane in lanes]
        return texts[0] if len(texts) == 1 else f"<{', '.join(texts)}>"

    def pair(self, old: Sequence[Lane], new: Sequence[Lane], type: ValueType | None) -> tuple[str, str]:
        expected, got = self.value(old, type), self.value(new, type)
        if expected == got and any(lane.undefs for lane in new):
            got = "a value that may differ at each use, as undef does"
        return expected, got

    def stored_pair(self, old: Sequence[Lane], new: Sequence[Lane], type: ValueType) -> tuple[str, str]:
        """Bytes as values of the type that was stored."""
        type = type if type.bits % 8 == 0 else vector(len(old), i8)
        if type.bits == 8:
            return self.pair(old, new, type)
        old_value, new_value = (recut(side, type.bits, self.world.is_big_endian) for side in (old, new))
        expected, got = self.pair(old_value, new_value, type)
        return self.pair(old, new, None) if expected == got else (expected, got)

    def block(self, lane: Lane) -> str:
        blocks = {number: block for block, number in self.claim.translator.blocks.items()}
        block = blocks.get(self.number(lane.bits))
        return "the next in the text" if block is None else f"%{block.name}"

    # Inputs

    def _name(self, key: Any) -> str:
        if name := self.world.input(key).name:
            return name
        node = self.claim.old.inputs.get(key) or self.claim.new.inputs.get(key)
        return f"t{node.id}" if node else f"{key[0]!r}+{key[1]}"

    def _type(self, key: Any, width: int) -> ValueType:
        node = self.claim.old.inputs.get(key) or self.claim.new.inputs.get(key)
        type = self.world.input(key).type or (node.types[0] if node else integer(width))
        return type.element if 0 < type.bits <= width else integer(width)

    def _base_name(self, span: Span) -> str:
        """The object or the input that an address is counted from, if it is that plain."""
        base = span.base
        if base.object is not None and not base.index:
            return repr(base.object)
        term = None if base.term is None else z3.simplify(base.term)
        for key, lanes in self.claim.translator.sources.items():
            if term is not None and term.eq(lanes[0].variants[0]):
                return self.names[key]
        return ""

    def place(self, span: Span) -> str:
        name = self._base_name(span)
        if not name:
            return f"{self.number(span.start):#x}"
        return f"{name}{span.offset:+}" if span.offset else name

    def _source_text(self, source: Source, type: ValueType, is_pointer: bool) -> str:
        if self.is_true(source.poison):
            return "poison"
        numbers = dict.fromkeys(self.number(variant) & mask(type.bits) for variant in source.variants)
        texts = [f"{number:#x}" if is_pointer else number_text(number, type) for number in numbers]
        return texts[0] if len(texts) == 1 else f"undef (now {', now '.join(texts)})"

    def inputs(self, mentioned: set[str]) -> tuple[dict[str, int], list[str]]:
        """Bit patterns by name, and a text for each input that the fault depends on."""
        accesses = (*self.claim.old.accesses, *self.claim.new.accesses)
        pointers = {self._base_name(access.span) for access in accesses}
        patterns, texts = {}, []
        for key, lanes in _sources(self.claim, mentioned).items():
            name, type = self.names[key], self._type(key, lanes[0].variants[0].size())
            parts = [self._source_text(source, type, name in pointers) for source in lanes]
            texts.append(f"{name} = {parts[0] if len(parts) == 1 else '<' + ', '.join(parts) + '>'}")
            if "poison" not in parts:
                numbers = (self.number(source.variants[0]) & mask(type.bits) for source in lanes)
                patterns[name] = sum(number << (index * type.bits) for index, number in enumerate(numbers))
        for object, address in self.claim.translator.addresses.objects.values():
            if names_in(address) & mentioned and not any(x.span.base.object == object for x in accesses):
                texts.append(f"{object!r} is at {self.number(address):#x}")
        return patterns, sorted(texts)

    def memory(self, mentioned: set[str]) -> tuple[dict[tuple[str, int], int], list[str]]:
        """What the loads would find if nothing were stored: for running, and as text."""
        contents, texts = {}, []
        for load, found in _first_contents(self.claim, mentioned):
            name = self._base_name(load.span)
            for index, byte in enumerate(found):
                contents[name, load.span.offset + index] = self.number(byte.bits)
            type = load.memory.type if load.memory.type.bits % 8 == 0 else integer(8 * len(found))
            value = self.value(recut(found, type.bits, self.world.is_big_endian), type)
            texts.append(f"the {load.memory.type} at {self.place(load.span)} = {value}")
        return contents, list(dict.fromkeys(texts))[:MAX_SHOWN]

    def values_in(self, block: Block) -> dict[Ref, str]:
        types = {ref: block.dag.nodes[ref[0]].types[ref[1]] for ref in block.values}
        return {
            ref: self.value(value, types[ref])
            for ref, value in block.values.items()
            if value and types[ref].bits
        }


def _sources(claim: Claim, mentioned: set[str]) -> dict[Any, list[Source]]:
    sources = {key: list(lanes.values()) for key, lanes in claim.translator.sources.items()}
    return {
        key: lanes
        for key, lanes in sources.items()
        if any(mentioned & (names_in(source.variants[0]) | names_in(source.poison)) for source in lanes)
    }


def _first_contents(claim: Claim, mentioned: set[str]) -> Iterator[tuple[Access, list[Lane]]]:
    loads = {x.span: x for block in (claim.new, claim.old) for x in block.accesses if not x.is_write}
    for span, load in loads.items():
        if claim.old.world.is_llvm or not span.base.is_an_area:  # or else it is an argument
            found = [first_contents(claim.translator, byte, 0) for byte in span.bytes()]
            if (names_in(found[0].bits) - names_in(span.start)) & mentioned:
                yield load, found


def refutation(search: Search, model: Any, with_values: bool = True) -> Refutation:
    claim = search.claim
    reader = Reader(claim, model)
    # The old DAG is shown with the choices that come nearest to the new one.
    for variable, value in search.first_guess:
        model.update_value(variable, model.eval(value, model_completion=True))
    failed = [
        (x, failure) for x, failure in zip(claim.obligations, claim.failures) if reader.is_true(failure)
    ]
    failed.sort(key=lambda pair: not pair[0].is_a_cause)
    obligation = failed[0][0] if failed else claim.obligations[0]
    what, expected, got = obligation.describe(reader)
    mentioned = names_in(obligation.holds)
    inputs, texts = reader.inputs(mentioned)
    memory, memory_texts = reader.memory(mentioned)
    values = [reader.values_in(block) if with_values else {} for block in (claim.old, claim.new)]
    given, cause = ", ".join([*texts, *memory_texts]) or "any", what if obligation.is_a_cause else ""
    return Refutation(inputs, given, expected, got, what, cause, memory, *values)


def plainer(search: Search, model: Any, work: int) -> Any:
    """A model with no more poison and undef than it needs, and with small numbers."""
    claim = search.claim
    mentioned = names_in(claim.failures[0]).union(*map(names_in, claim.failures[1:]))
    lanes = [source for sources in _sources(claim, mentioned).values() for source in sources]
    is_float = {
        source.variants[0].get_id(): Reader(claim, model)._type(key, source.variants[0].size()).kind == "f"
        for key, sources in _sources(claim, mentioned).items()
        for source in sources
    }
    first_contents_found = list(_first_contents(claim, mentioned))
    bytes_found = [byte for _, found in first_contents_found for byte in found]
    pointers = set().union(*(names_in(x.span.start) for x in (*claim.old.accesses, *claim.new.accesses)))

    def wishes() -> Iterator[list[Condition]]:
        defined = [negation(lane.poison) for lane in lanes] + [negation(byte.poison) for byte in bytes_found]
        yield [as_z3(both(defined))]
        yield from ([as_z3(condition)] for condition in defined[: 2 * MAX_SHOWN])
        for lane in lanes[:MAX_SHOWN]:
            bits = lane.variants[0]
            for kept in range(1, len(lane.variants)):
                yield [z3.And(*(variant == bits for variant in lane.variants[kept:]))]
            if is_float[bits.get_id()]:
                yield [bits & mask(SIGNIFICAND_BITS[bits.size()] - kept) == 0 for kept in (0, 3)]
            elif names_in(bits) & pointers and bits.size() >= 32:
                yield [bits == 0x1000, bits == 0x2000, z3.ULT(bits, 16), z3.And(bits >= 0xF00, bits < 0x3000)]
            else:
                yield from map(_small, lane.variants)
        for name in sorted(claim.new.notes.choices & mentioned)[:MAX_SHOWN]:
            yield _small(claim.variables.choices[name].variable)
        for load, found in first_contents_found[:MAX_SHOWN]:
            if load.memory.type.kind != "f" and len(found) <= 8:
                yield _small(recut(found, 8 * len(found), claim.old.world.is_big_endian)[0].bits)

    plain = search.preferring(model, wishes(), work)
    return plain if search.is_certain(plain, 10 * work) else model


def _small(bits: Bits) -> list[Condition]:
    return [bits == 0, bits == 1, bits == -1, z3.ULT(bits + 8, 16), z3.ULT(bits + 128, 256)]


def suspicious_samples(search: Search) -> Iterator[list[Condition]]:
    """Seeded values for the inputs and the loads, of which the solver may need no more than a glance."""
    claim, draw = search.claim, random.Random(0)
    lanes = [source for sources in claim.translator.sources.values() for source in sources.values()]
    slots = [(source.variants[0], source.poison) for source in lanes]
    for load in claim.old.accesses:
        if not load.is_write and not load.span.base.is_an_area:
            slots += [(lane.bits, lane.poison) for lane in claim.old.values[load.node.id, 0]]
    constants = [node.detail or 1 for node in claim.old.order if node.opcode == "Constant"] or [1]
    no_poison = [(poison, False) for _, poison in slots if not isinstance(poison, bool)]
    formula = substituted(search.instances[0], no_poison)
    for round in range(SAMPLES if slots else 0):
        values = [
            (bits, constant(_sample(draw, bits.size(), constants, round), bits.size())) for bits, _ in slots
        ]
        if not z3.is_false(z3.simplify(substituted(formula, values))):
            yield [*(bits == value for bits, value in values), *(z3.Not(poison) for poison, _ in no_poison)]


def _sample(draw: random.Random, bits: int, constants: list[int], round: int) -> int:
    """Small numbers first. Then any others, the edges, and the places where a quotient steps up."""
    if round < SAMPLES // 4:
        return draw.randint(-round - 1, round + 1)
    number, divisor = draw.getrandbits(bits), draw.choice(constants)
    return draw.choice([number, number - number % divisor, 1 << (bits - 1)]) + draw.randint(-1, 1)
