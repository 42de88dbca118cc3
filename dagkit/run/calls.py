"""Both sides of a call: values as scalar pieces, put where a calling convention wants them and taken out."""

from collections.abc import Sequence
from typing import Protocol

from dagkit.dag.convention import Location
from dagkit.errors import Error
from dagkit.ir.types import PointerType, Type
from dagkit.ir.values import Attributes, Function, Module
from dagkit.ops import mask, signed
from dagkit.run.memory import Memory, garbage

LIBRARY = ("memcpy", "memmove", "memset")  # back ends call these, so they must be the real thing

Pieces = Sequence[int]


def piece_bits(module: Module, *types: Type) -> list[int]:
    """The width of each scalar in these types."""
    return [module.layout.bits(piece.type) for type in types for piece in module.layout.pieces(type)]


def argument_bits(module: Module, function: Function) -> list[int]:
    return piece_bits(module, *(argument.type for argument in function.arguments))


def definition(module: Module, name: str) -> Function:
    function = module.functions.get(str(name)) or module.functions.get(str(name).removeprefix("@"))
    if function is None or not function.blocks:
        known = ", ".join(function.name for function in module.definitions) or "none"
        raise Error(f"no function named {name} is defined. The functions are: {known}")
    return function


def in_register(value: int, bits: int, attributes: Attributes) -> int:
    """An argument in 64 bits. Only what `signext` or `zeroext` promise is not garbage."""
    if "signext" in attributes or "zeroext" in attributes:
        if "signext" in attributes:
            value = signed(value, bits)
        bits = max(bits, 32)
    high_bits = garbage(64) << bits
    return (high_bits | (value & mask(bits))) & mask(64)


def by_value_space(argument: Type, memory: Memory) -> int:
    """The space of the caller's pointer, even if a pass has moved the callee's copy elsewhere."""
    return memory.model.private if argument == PointerType(memory.model.private) else 0


class ArgumentStore(Protocol):
    """Registers and argument areas. For a `byval` place the value is a pointer to the bytes."""

    def get(self, place: Location) -> int: ...
    def put(self, place: Location, value: int) -> None: ...


def scatter(
    machine: ArgumentStore, places: Sequence[Location], pieces: Pieces, widths: Sequence[int]
) -> None:
    """Put pieces, which have these widths, in their places."""
    for place in places:
        lanes = (_extend(pieces[index], widths[index], place) for index in place.pieces)
        machine.put(place, sum(lane << (place.type.bits * position) for position, lane in enumerate(lanes)))


def _extend(piece: int, bits: int, place: Location) -> int:
    """The bits of a piece that a place holds. Without an extension, those above the piece are garbage."""
    if place.extension == "sign_extend":
        piece = signed(piece, bits)
    elif place.extension != "zero_extend":
        piece |= garbage(64) << bits
    return (piece >> place.shift) & mask(place.type.bits)


def gather(machine: ArgumentStore, places: Sequence[Location], widths: Sequence[int]) -> list[int]:
    """The first pieces that these places hold, one for each width."""
    held: dict[int, int] = {}
    for place in places:
        value = machine.get(place) & place.type.ones
        for position, index in enumerate(place.pieces):
            lane = value >> (place.type.bits * position)
            held[index] = held.get(index, 0) | (lane << place.shift)
    return [held.get(index, garbage(64)) & mask(bits) for index, bits in enumerate(widths)]
