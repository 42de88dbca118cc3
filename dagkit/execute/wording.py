"""How a counterexample speaks of values and places."""

from dagkit.execute.arguments import to_text
from dagkit.execute.executor import Fault
from dagkit.execute.loose import free_bits
from dagkit.execute.memory import Event, Memory, Region
from dagkit.execute.operations import EXPONENT
from dagkit.ir.semantics import mask, signed
from dagkit.ir.types import FloatType, PointerType, Type

MAX_BYTES = 16


def region_at(address: int, memory: Memory) -> Region | None:
    return next((each for each in memory.regions if 0 <= address - each.start <= len(each.data)), None)


def place_text(address: int, memory: Memory) -> str:
    """`buffer1+8`, or a bare address if it is in no object."""
    if (region := region_at(address, memory)) is None:
        return f"{address:#x}"
    offset = address - region.start - region.origin
    return f"{region.name}{offset:+}" if offset else region.name


def value_text(piece: int, type: Type, memory: Memory, lane: int) -> str:
    bits = memory.layout.bits(type)
    text = to_text(piece, type, bits)
    if isinstance(type, PointerType) and text.isdigit():
        try:
            address = memory.address(type.space, piece, lane)
        except Fault:
            address = 0
        return place_text(address, memory) if region_at(address, memory) else f"{piece:#x}"
    if isinstance(type, FloatType):
        is_odd = text == "nan" or (piece & mask(bits - 1) and not piece & EXPONENT[bits])
        return f"{text} (bits {int(piece)})" if is_odd else text
    return str(signed(piece, bits)) if bits > 1 and text.isdigit() else text


def _hex(values: list[int] | tuple[int, ...]) -> str:
    shown = ("??" if free_bits(each) == 0xFF else f"{each:02x}" for each in values[:MAX_BYTES])
    return " ".join(shown) + " ..." * (len(values) > MAX_BYTES)


def bytes_text(region: Region, offsets: range) -> str:
    return _hex([region.get(offset, 1) for offset in offsets[: MAX_BYTES + 1]])


def event_text(event: Event | None, memory: Memory) -> str:
    if event is None:
        return "nothing more"
    if isinstance(event.place, str):
        return f"a call of @{event.place}({', '.join(map(str, event.values))})"
    direction = "from" if event.kind == "load" else "to"
    return f"a {event.kind} of {_hex(event.values)} {direction} {place_text(event.place, memory)}"
