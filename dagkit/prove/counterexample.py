"""From z3's model to a counterexample that people can read, and that can be run."""

from collections.abc import Iterator
from typing import Any

from dagkit.dag.details import Symbol
from dagkit.dag.types import ValueType, integer
from dagkit.ops import mask
from dagkit.prove.block import Block
from dagkit.prove.claim import Claim
from dagkit.prove.lanes import Lane, recut
from dagkit.prove.logic import constant, names_in, substituted
from dagkit.prove.memory import Access, first_contents
from dagkit.prove.proof import Contents, Refutation
from dagkit.prove.reader import Reader, input_name, input_type, lanes_text, number_text
from dagkit.prove.search import Search
from dagkit.prove.translator import Source
from dagkit.steps import Ref

MAX_LOADS_SHOWN = 8
LOWEST_POINTER = 256  # a smaller number in an address is an index


def refutation(search: Search, model: Any) -> Refutation:
    claim = search.claim
    reader = Reader(claim, model)
    for variable, value in search.first_guess:  # the old DAG's choices that come nearest to the new one
        model.update_value(variable, model.eval(value, model_completion=True))
    broken = [pair for pair in zip(claim.obligations, claim.failures) if reader.is_true(pair[1])]
    broken.sort(key=lambda pair: not pair[0].is_a_cause)
    obligation, failure = broken[0] if broken else (claim.obligations[0], claim.failures[0])
    what, expected, got = obligation.describe(reader)
    # People are told what the fault depends on. A run must also steer clear of undefined behaviour.
    told, needed = names_in(obligation.holds), names_in(failure)
    texts = [*sorted(_input_texts(reader, told)), *_memory_texts(reader, told)]
    return Refutation(
        inputs=dict(_bit_patterns(reader, needed)),
        given=", ".join(texts) or "any",
        expected=expected,
        got=got,
        what=what,
        cause=what if obligation.is_a_cause else "",
        pointers=_pointers(reader),
        memory=tuple(_contents(reader, needed)),
        old_values=_node_values(reader, claim.old),
        new_values=_node_values(reader, claim.new),
    )


def inputs_among(claim: Claim, names: set[str]) -> Iterator[tuple[Any, list[Source], ValueType]]:
    """The inputs that these variables belong to: the key of each, its lanes, and the type of a lane."""
    for key, by_index in claim.translator.sources.items():
        lanes = list(by_index.values())
        if any(names & (names_in(lane.variants[0]) | names_in(lane.poison)) for lane in lanes):
            yield key, lanes, input_type(claim, key, lanes[0].variants[0].size())


def loads_among(claim: Claim, names: set[str]) -> Iterator[tuple[Access, list[Lane]]]:
    """The loads from memory that these variables stand for, with the bytes that are there at first."""
    loads = {access.span: access for access in _accesses(claim) if not access.is_write}
    for span, load in loads.items():
        is_an_argument = span.base.is_an_area and not claim.old.world.is_llvm
        found = [first_contents(claim.translator, byte, 0) for byte in span.bytes()]
        is_mentioned = any(name.startswith("function") for name in names & names_in(found[0].bits))
        if is_mentioned and not is_an_argument:
            yield load, found


def _accesses(claim: Claim) -> list[Access]:
    return [*claim.new.accesses, *claim.old.accesses]


def _bit_patterns(reader: Reader, names: set[str]) -> Iterator[tuple[str, int]]:
    for key, lanes, type in inputs_among(reader.claim, names):
        if not any(reader.is_true(lane.poison) for lane in lanes):
            numbers = [reader.number(lane.variants[0]) & mask(type.bits) for lane in lanes]
            pattern = sum(number << (index * type.bits) for index, number in enumerate(numbers))
            yield input_name(reader.claim, key), pattern


def _pointers(reader: Reader) -> dict[str, int]:
    """The inputs and the globals that addresses are made of."""
    claim, pointers = reader.claim, {}
    for base in dict.fromkeys(access.span.base for access in _accesses(claim)):
        for key, (lane, *_), _ in inputs_among(claim, names_in(base.at(0))):
            bits = lane.variants[0]
            if bits.size() == base.width and reader.number(bits) >= LOWEST_POINTER:
                pointers[input_name(claim, key)] = reader.generic_address(bits, base.space)
    for object, address in claim.translator.addresses.objects.values():
        spaces = (access.span.base.space for access in _accesses(claim) if access.span.base.object == object)
        if isinstance(object, Symbol) and object.is_global:
            pointers[repr(object)] = reader.generic_address(address, next(spaces, 0))
    return pointers


def _contents(reader: Reader, names: set[str]) -> Iterator[Contents]:
    for load, found in loads_among(reader.claim, names):
        address = reader.generic_address(load.span.start, load.span.base.space)
        yield Contents(address, bytes(reader.number(byte.bits) for byte in found))


def _input_texts(reader: Reader, names: set[str]) -> Iterator[str]:
    claim, pointers = reader.claim, _pointers(reader)
    for key, lanes, type in inputs_among(claim, names):
        name = input_name(claim, key)
        yield f"{name} = {lanes_text([_lane_text(reader, lane, type, name in pointers) for lane in lanes])}"
    for object, address in claim.translator.addresses.objects.values():
        # An object's address says nothing, unless it is taken as a number or a pointer may lead there.
        is_accessed = any(access.span.base.object == object for access in _accesses(claim))
        is_plain = is_accessed and (repr(object) not in pointers or len(pointers) == 1)
        if names_in(address) & names and not is_plain:
            yield f"{object!r} = {reader.number(address):#x}"


def _lane_text(reader: Reader, lane: Source, type: ValueType, is_pointer: bool) -> str:
    if reader.is_true(lane.poison):
        return "poison"
    numbers = dict.fromkeys(reader.number(variant) & mask(type.bits) for variant in lane.variants)
    texts = [f"{number:#x}" if is_pointer else number_text(number, type) for number in numbers]
    return texts[0] if len(texts) == 1 else f"undef (a use may see {' or '.join(texts)})"


def _memory_texts(reader: Reader, names: set[str]) -> list[str]:
    texts = []
    for load, found in loads_among(reader.claim, names):
        type = load.memory.type if load.memory.type.bits % 8 == 0 else integer(8 * len(found))
        lanes = recut(found, type.bits, reader.world.is_big_endian)
        value = "undef" if _is_undef(reader, lanes) else reader.value(lanes, type)
        texts.append(f"the {type} at {reader.place(load.span)} = {value}")
    return list(dict.fromkeys(texts))[:MAX_LOADS_SHOWN]


def _is_undef(reader: Reader, lanes: tuple[Lane, ...]) -> bool:
    """Whether uses that make other choices see other bits."""
    choices = reader.claim.variables.choices
    for lane in lanes:
        picks = [choices[name].variable for name in lane.undefs]
        seen = (
            substituted(lane.bits, [(pick, constant(n, pick.size())) for pick in picks]) for n in range(4)
        )
        if picks and len(set(map(reader.number, seen))) > 1:
            return True
    return False


def _node_values(reader: Reader, block: Block) -> dict[Ref, str]:
    values = {}
    for (id, index), lanes in block.values.items():
        type = block.dag.nodes[id].types[index]
        if lanes and type.bits:
            values[id, index] = reader.value(lanes, type)
    return values
