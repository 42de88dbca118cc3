"""Plays a function that has no body: it makes up results, and reads and overwrites the memory in its reach.

Only the interpreter knows where each object on the stack begins and ends. So the reference run plans what
each call touches, and every other executor follows that plan.
"""

import random
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from dagkit.errors import Position
from dagkit.ir.types import PointerType, Type
from dagkit.ir.values import Attributes, Function, Instruction, Module
from dagkit.ops import EXPONENT, mask
from dagkit.run.calls import Pieces, piece_bits
from dagkit.run.executor import Fault
from dagkit.run.memory import Memory, SideEffect
from dagkit.run.regions import Region

CALLS_PLANNED, BYTES_TOUCHED = 16, 8192  # of each run, and of each object
_TOUCHES_NOTHING = r"readnone|memory\(none|inaccessiblemem|errnomem"
# What belongs to the next function on the line, or to a parameter.
_OF_OTHERS = r"\sde(?:fine|clare)\s.*|readonly(?=(?:[^()]|\([^()]*\))*\))"


class Reach(NamedTuple):
    """An object that a call touches, as the reference run saw it."""

    region: Region
    argument: int | None  # the piece that points into it, if one does
    offset: int  # where that piece points
    is_read: bool
    is_written: bool


def plan_call(memory: Memory, call: Instruction, callee: Function, arguments: Pieces) -> None:
    """A callee reaches what it is given, what calls were given before, and all that is not hidden."""
    promises = _attributes_at(callee.position) + _attributes_at(call.position)
    if len(memory.planned) == CALLS_PLANNED or re.search(_TOUCHES_NOTHING, promises):
        return
    reads = not re.search(r"writeonly|\bwrite[,)]", promises)
    writes = memory.callee_seed % 2 == 1 and not re.search(r"readonly|\bread[,)]", promises)
    plan = memory.planned[memory.calls] = []
    given: dict[int, bool] = {}  # each piece that is a pointer, and whether it may be written through
    for index, (type, attributes) in enumerate(_pieces(memory, call, callee)):
        if isinstance(held := attributes.get("byval"), Type):
            copy = Region("the copy", -1 - index, bytearray(memory.layout.size(held)), on_stack=True)
            plan.append(Reach(copy, index, 0, is_read=True, is_written=False))
        elif type == PointerType():
            given[index] = "readonly" not in attributes
    for region in (each for each in memory.regions if each.writable):
        inside = [index for index in given if 0 <= arguments[index] - region.start < len(region.data)]
        is_known = region.is_captured or not (region.on_stack or region.is_hidden)
        if inside:
            offset = arguments[inside[0]] - region.start
            plan.append(Reach(region, inside[0], offset, reads, writes and given[inside[0]]))
            region.is_captured |= "capture" not in promises
        elif is_known and "argmem" not in promises:
            plan.append(Reach(region, None, 0, reads, writes))


def _pieces(memory: Memory, call: Instruction, callee: Function) -> Iterator[tuple[Type, Attributes]]:
    """Each piece that is passed, with the attributes of its argument at the call and in the declaration."""
    declared = [each.attributes for each in callee.arguments]
    for value, here, there in zip_longest(call.arguments, call.argument_attributes, declared):
        for piece in memory.layout.pieces(value.type) if value else ():
            yield piece.type, {**(here or {}), **(there or {})}


@lru_cache
def _attributes_at(position: Position | None) -> str:
    """The rest of a line, with its attribute groups. No pass relies on these, so the parser drops them."""
    if position is None:
        return ""
    text = position.source.text
    line = text.split("\n", position.line)[position.line - 1][position.column - 1 :]
    line = re.sub(_OF_OTHERS, "", line)
    groups = (re.findall(rf"attributes\s*{name}\s*=.*", text) for name in re.findall(r"#\d+", line))
    return line + "".join(each for found in groups for each in found)


def call_outside(
    module: Module,
    function: Function,
    arguments: Pieces,
    memory: Memory,
    lane: int,
    find: Callable[[int, int], Region] | None = None,
) -> Pieces:
    """Gives the call's results. An executor that keeps the bytes elsewhere says how to `find` them."""
    if not memory.answers_calls:
        raise Fault(f"@{function.name} is called, but has no body in this file")
    draw = random.Random(f"{memory.callee_seed} {function.name} {memory.calls}")
    widths = piece_bits(module, function.return_type)
    results = [_made_up(draw, bits) for bits in widths]
    seen = []
    for planned, argument, offset, is_read, is_written in memory.planned.get(memory.calls, ()):
        if argument is not None and argument < len(arguments) and planned.on_stack:
            memory.moved[planned.start] = arguments[argument] - offset
        address, size = memory.moved.get(planned.start, planned.start), min(len(planned.data), BYTES_TOUCHED)
        region = find(address, size) if find else memory.holder(address, size)
        start = address - region.start
        if is_read:
            seen.append(Region(planned.name, planned.start, bytearray(size), origin=planned.origin))
            seen[-1].copy_from(0, region, slice(start, start + size))
        if is_written:
            region.put(start, size, draw.getrandbits(8 * size))
    # Where a by-value argument lies is the callee's own business.
    declared = [each.attributes for each in function.arguments for _ in piece_bits(module, each.type)]
    shown = tuple(0 if "byval" in attributes else piece for piece, attributes in zip(arguments, declared))
    memory.effects.append(SideEffect(lane, "call", function.name, shown, tuple(seen)))
    memory.calls += 1
    return results


def _made_up(draw: random.Random, bits: int) -> int:
    """As floats, the last three are -0.0, infinity and a NaN."""
    choices = (0, 0, 1, 2, draw.getrandbits(bits), 1 << bits - 1, EXPONENT.get(bits, 3), -1)
    return draw.choice(choices) & mask(bits)
