"""Plays a function that has no body: it makes up results, and reads and overwrites the memory in its reach.

Only the interpreter knows where each object on the stack begins and ends. So the reference run plans what
each call touches, and every other executor follows that plan.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from dagkit.dag.convention import signature_at
from dagkit.ir.types import PointerType
from dagkit.ir.values import Function, Instruction, Module, Value
from dagkit.ops import EXPONENT, mask
from dagkit.run.calls import Pieces, piece_bits
from dagkit.run.executor import Fault
from dagkit.run.memory import Memory, SideEffect
from dagkit.run.regions import Region

CALLS_PLANNED, BYTES_TOUCHED = 32, 8192  # of each run, and of each object
_AS_MEMORY = {  # the older attributes, and those of a parameter
    "readnone": "memory(none)",
    "readonly": "memory(read)",
    "writeonly": "memory(write)",
    "argmemonly": "memory(argmem: readwrite)",
    "inaccessiblememonly": "memory(none)",
    "inaccessiblemem_or_argmemonly": "memory(argmem: readwrite)",
}
Finder = Callable[[int, int], Region]  # the object that holds so many bytes at an address


class Reach(NamedTuple):
    """An object that a call touches, as the reference run saw it."""

    region: Region
    actions: set[str]  # `read`, `write`, both or neither
    offset: int = 0  # where the pointer that leads here points
    argument: int | None = None  # the piece that is that pointer
    holder: tuple[Region, int] | None = None  # or else the object that holds it, and its offset there


def _pointers(memory: Memory, value: Value) -> list[bool]:
    """For each piece of a value, whether it is an address."""
    is_cast = isinstance(value, Instruction) and value.opcode == "ptrtoint"
    return [is_cast or piece.type == PointerType() for piece in memory.layout.pieces(value.type)]


def note_store(memory: Memory, value: Value, pieces: Pieces) -> None:
    """Remember each pointer into a private object that is stored, since a callee may find it."""
    for index, piece in enumerate(pieces):
        if (region := memory.region_at(piece)) and region.is_private and _pointers(memory, value)[index]:
            memory.stored.setdefault(int(piece), region)  # a dangling one must not lead to a later object


def plan_call(memory: Memory, call: Instruction, callee: Function, arguments: Pieces) -> None:
    """A callee reaches what it is given, what is not private or was captured, and where those lead."""
    if len(memory.planned) == CALLS_PLANNED:
        return
    effects = (*call.effects, *callee.effects)
    given, elsewhere = _allowed(effects, "argmem"), _allowed(effects, "other")
    escaped = [known for known in memory.regions if known.is_captured or not known.is_private]
    plan = [Reach(known, elsewhere) for known in escaped]
    may_capture = "write" in elsewhere
    passed = zip(call.arguments, signature_at(call).arguments)
    pieces = [
        (is_pointer, parameter.attributes)
        for value, parameter in passed
        for is_pointer in _pointers(memory, value)
    ]
    for index, (piece, (is_pointer, attributes)) in enumerate(zip(arguments, pieces)):
        if held := attributes.get("byval"):
            source = memory.holder(piece, size := memory.layout.size(held))
            copy = Region("the copy", -1 - index, source.data[piece - source.start :][:size], on_stack=True)
            plan.append(Reach(copy, given & {"read"}, 0, index))
        elif is_pointer and (region := memory.region_at(piece)):
            plan.append(Reach(region, given & _allowed(attributes, "argmem"), piece - region.start, index))
            region.is_captured |= may_capture and "nocapture" not in attributes
    for holder, actions, *_ in plan:  # the loop also visits what it appends
        if "read" not in actions:
            continue
        for region, offset, pointer in _leads_from(memory, holder):
            if not any(reach.region is region and reach.holder for reach in plan):
                plan.append(Reach(region, elsewhere, pointer - region.start, holder=(holder, offset)))
                region.is_captured |= may_capture
    memory.planned[memory.calls] = [reach for reach in plan if reach.region.writable]


def _leads_from(memory: Memory, holder: Region) -> Iterator[tuple[Region, int, int]]:
    """Each living private object that this one points into, with the pointer's offset and its value."""
    for pointer, region in memory.stored.items():
        offset = holder.data.find(pointer.to_bytes(8, "little"))
        if offset >= 0 and memory.region_at(pointer) is region:
            yield region, offset, pointer


def _allowed(attributes: Iterable[str], location: str) -> set[str]:
    """What attributes such as `memory(read, argmem: readwrite)` let a callee do to one kind of memory."""
    actions = {"read", "write"}
    for written in attributes:
        attribute = _AS_MEMORY.get(written, written)
        if attribute.startswith("memory"):
            parts = (part.rpartition(":") for part in attribute.partition("(")[2].split(","))
            stated = {place.strip(): access for place, _, access in parts}
            default = stated.get("", "none")
            actions = {action for action in actions if action in stated.get(location, default)}
    return actions


def call_outside(
    module: Module,
    function: Function,
    arguments: Pieces,
    memory: Memory,
    lane: int,
    find: Finder | None = None,
) -> Pieces:
    """Gives the call's results. An executor that keeps the bytes elsewhere says how to `find` them."""
    if not memory.answers_calls:
        raise Fault(f"@{function.name} is called, but has no body in this file")
    draw = random.Random(f"{memory.callee_seed} {function.name} {memory.calls}")
    results = [_made_up(draw, bits) for bits in piece_bits(module, function.return_type)]
    if pointers := memory.returns.get(function.name):
        results, memory.returns[function.name] = [pointers[0]], pointers[1:]
    seen = _touch(memory, arguments, find or memory.holder, draw)
    # Where a by-value argument lies is the callee's own business.
    declared = [
        parameter.attributes for parameter in function.arguments for _ in piece_bits(module, parameter.type)
    ]
    shown = tuple(0 if "byval" in attributes else piece for piece, attributes in zip(arguments, declared))
    memory.effects.append(SideEffect(lane, "call", function.name, shown, seen))
    memory.calls += 1
    return results


def _touch(memory: Memory, arguments: Pieces, find: Finder, draw: random.Random) -> tuple[Region, ...]:
    """Follow the plan of this call. Gives what was read, which is all done before anything is written."""

    def locate(planned: Region, offset: int, size: int) -> tuple[Region, int]:
        address = memory.moved.get(planned.start, planned.start) + offset
        region = find(address, size)
        return region, address - region.start

    seen, written = [], []
    for planned, actions, offset, argument, holder in memory.planned.get(memory.calls, ()):
        if planned.on_stack and argument is not None and argument < len(arguments):
            memory.moved[planned.start] = arguments[argument] - offset
        elif planned.on_stack and holder:
            region, start = locate(*holder, 8)
            memory.moved[planned.start] = region.get(start, 8) - offset
        first = max(offset - BYTES_TOUCHED // 2, 0)
        size = min(len(planned.data) - first, BYTES_TOUCHED)
        if "read" in actions:
            region, start = locate(planned, first, size)
            copy = Region(planned.name, planned.start + first, bytearray(size), origin=planned.origin - first)
            copy.copy_from(0, region, slice(start, start + size))
            seen.append(copy)
        if "write" in actions and memory.callees_write:
            written.append((*locate(planned, first, size), size))
    for region, start, size in written:
        region.put(start, size, draw.getrandbits(8 * size))
    return tuple(seen)


def _made_up(draw: random.Random, bits: int) -> int:
    """As floats, the last three are -0.0, infinity and a NaN."""
    choices = (0, 0, 1, 2, draw.getrandbits(bits), 1 << (bits - 1), EXPONENT.get(bits, 3), -1)
    return draw.choice(choices) & mask(bits)
