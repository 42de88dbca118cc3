"""How a counterexample speaks of values and places."""

from typing import NamedTuple

from dagkit.ir.types import FloatType, PointerType, Type
from dagkit.ops import EXPONENT, mask, signed
from dagkit.run.arguments import to_text
from dagkit.run.executor import Fault
from dagkit.run.memory import GAP, Memory, SideEffect
from dagkit.run.nondet import free_bits
from dagkit.run.regions import Region

MAX_BYTES = 16


class Counterexample(NamedTuple):
    """An input on which the program now differs. Apart from `lanes`, everything is text for people."""

    function: str
    lanes: dict[int, tuple[int, ...]]  # each lane's argument pieces, as bit patterns
    inputs: tuple[str, ...]
    what: str
    expected: str
    got: str
    lane: int | None  # the wrong lane, where lanes run together

    def __str__(self) -> str:
        what = self.what if self.lane is None else f"{self.what}, in lane {self.lane}"
        inputs = [("" if index else "inputs:", line) for index, line in enumerate(self.inputs)]
        rows = [*inputs, ("differs:", what), ("expected:", self.expected), ("got:", self.got)]
        return "\n".join(f"  {label:10}{text}" for label, text in rows)


class Pointee(NamedTuple):
    region: Region
    offset: int  # from its origin

    def __str__(self) -> str:
        return f"{self.region.name}{self.offset:+}" if self.offset else self.region.name


def _pointee_at(address: int, memory: Memory) -> Pointee | None:
    """A pointer may lie a little outside its object, if an offset brings it back."""
    ahead = (each for each in memory.regions if 0 < each.start - address <= GAP // 2)
    region = memory.region_at(address) or next(ahead, None)
    return Pointee(region, address - region.start - region.origin) if region else None


def pointee(piece: int, type: Type, memory: Memory, lane: int) -> Pointee | None:
    """What a value points at, if it is a pointer into an object."""
    if not isinstance(type, PointerType):
        return None
    try:
        return _pointee_at(memory.address(type.space, piece, lane), memory)
    except Fault:
        return None


def place_text(address: int, memory: Memory) -> str:
    """`buffer1+8`, or a bare address if it is in no object."""
    return str(_pointee_at(address, memory) or f"{address:#x}")


def value_text(piece: int, type: Type, memory: Memory, lane: int) -> str:
    bits = memory.layout.bits(type)
    text = to_text(piece, type, bits)
    if isinstance(type, PointerType) and text.isdigit():
        return str(pointee(piece, type, memory, lane) or f"{piece:#x}")
    if isinstance(type, FloatType):
        is_odd = text == "nan" or (piece & mask(bits - 1) and not piece & EXPONENT[bits])
        return f"{text} (bits {int(piece)})" if is_odd else text
    return str(signed(piece, bits)) if bits > 1 and text.isdigit() else text


def _hex(values: list[int] | tuple[int, ...]) -> str:
    shown = ("??" if free_bits(each) == 0xFF else f"{each:02x}" for each in values[:MAX_BYTES])
    return " ".join(shown) + " ..." * (len(values) > MAX_BYTES)


def bytes_text(region: Region, offsets: range) -> str:
    return _hex([region.get(offset, 1) for offset in offsets[: MAX_BYTES + 1]])


def effect_text(effect: SideEffect | None, memory: Memory) -> str:
    if effect is None:
        return "nothing more"
    if isinstance(effect.place, str):
        return f"a call of @{effect.place}({', '.join(map(str, effect.values))})"
    direction = "from" if effect.kind == "load" else "to"
    return f"a {effect.kind} of {_hex(effect.values)} {direction} {place_text(effect.place, memory)}"
