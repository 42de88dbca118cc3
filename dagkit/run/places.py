"""Both sides of a call: putting pieces where a calling convention wants them, and taking them out again."""

from collections.abc import Sequence
from typing import Protocol

from dagkit.dag.convention import Place
from dagkit.ir.semantics import mask, signed
from dagkit.run.memory import garbage
from dagkit.run.runner import Pieces


class Places(Protocol):
    """Registers and argument areas. For a `byval` place the value is a pointer to the bytes."""

    def get(self, place: Place) -> int: ...
    def put(self, place: Place, value: int) -> None: ...


def scatter(machine: Places, places: Sequence[Place], pieces: Pieces, widths: Sequence[int]) -> None:
    for place in places:
        lanes = (_extend(pieces[index], widths[index], place) for index in place.pieces)
        machine.put(place, sum(lane << place.type.bits * position for position, lane in enumerate(lanes)))


def _extend(piece: int, bits: int, place: Place) -> int:
    extended = {"sign_extend": signed(piece, bits), "zero_extend": piece}
    return extended.get(place.extension, garbage(64) << bits | piece) & mask(place.type.bits)


def gather(machine: Places, places: Sequence[Place], widths: Sequence[int]) -> list[int]:
    """The first pieces that these places hold, one for each width."""
    held = {
        index: value >> place.type.bits * position
        for place in places
        for value in [machine.get(place)]
        for position, index in enumerate(place.pieces)
    }
    return [held.get(index, garbage(64)) & mask(bits) for index, bits in enumerate(widths)]
