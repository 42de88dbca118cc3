"""The prover's counterexample, as an input that can be run.

Its pointers are bare numbers. Each is moved into a real buffer or global, at the same distances from the
pointers near it, so that what overlapped still does.
"""

from contextlib import suppress

from dagkit.check.inputs import InputMaker
from dagkit.ir.types import PointerType
from dagkit.ops import mask, signed
from dagkit.prove.proof import Contents, Refutation
from dagkit.run.arguments import OWN_BUFFER, Case, Parameter
from dagkit.run.executor import Fault
from dagkit.run.memory import Memory

NEAR = 2048  # two pointers that lie no further apart are taken to lead into one object


def as_case(example: Refutation, maker: InputMaker, style: str) -> Case:
    """What the example leaves open is made up, in this style."""
    case = maker.case(style, [0])
    pieces, moves = list(case.lanes[0]), Moves(case.memory)
    for name, address in example.pointers.items():
        if name.removeprefix("@") in case.memory.globals:
            moves.known[address] = case.memory.globals[name.removeprefix("@")]
    # A generic pointer can follow one of any space, and an integer can follow any pointer.
    in_turn = sorted(
        enumerate(maker.parameters), key=lambda pair: (not _is_pointer(pair[1]), not pair[1].space)
    )
    for index, parameter in in_turn:
        piece = pieces[index]
        if not _is_pointer(parameter):
            piece = _number(example, parameter, piece)
        if parameter.name in example.pointers:
            piece = moves.pointer(example.pointers[parameter.name], parameter, piece)
        pieces[index] = piece
    case.lanes[0] = tuple(pieces)
    for contents in example.memory:
        with suppress(Fault):  # it may lie outside the buffer
            moves.fill(contents)
    return case


def _is_pointer(parameter: Parameter) -> bool:
    return isinstance(parameter.type, PointerType)


def _number(example: Refutation, parameter: Parameter, otherwise: int) -> int:
    """A vector in one register is one input to the prover, and a parameter for each lane here."""
    whole, _, lane = parameter.name.removesuffix("]").partition("[")
    if lane and whole in example.inputs:
        return (example.inputs[whole] >> (int(lane) * parameter.bits)) & mask(parameter.bits)
    return example.inputs.get(parameter.name, otherwise)


class Moves:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.known: dict[int, int] = {}  # from the example's addresses to real ones

    def moved(self, address: int) -> int | None:
        distances = {signed((address - old) & mask(64), 64): new for old, new in self.known.items()}
        nearest = min(distances, key=abs, default=NEAR)
        return distances[nearest] + nearest if abs(nearest) < NEAR else None

    def pointer(self, address: int, parameter: Parameter, made_up: int) -> int:
        """An argument's value. One that is near no other keeps its made-up buffer, and others follow it."""
        memory, space = self.memory, parameter.space
        moved = self.moved(address)
        if moved is None:
            if _is_pointer(parameter) and made_up:
                self.known[address] = memory.address(space, made_up)
            return made_up
        region = memory.region_at(moved)
        is_forbidden = OWN_BUFFER.intersection(parameter.attributes) or (region and region.is_hidden)
        is_promised = "dereferenceable" in parameter.attributes or moved % parameter.attributes.get(
            "align", 1
        )
        is_in_its_space = not space or memory.window_of(moved) == memory.base(space)
        return (
            moved - memory.base(space) if is_in_its_space and not (is_forbidden or is_promised) else made_up
        )

    def fill(self, contents: Contents) -> None:
        """Put in memory what a load finds there. If that is a pointer to something known, it moves too."""
        address, size = self.moved(contents.address), len(contents.bytes)
        if address is None:
            return
        region = self.memory.find(address, size, writing=True)
        value = int.from_bytes(contents.bytes, "little")
        if 8 * size == self.memory.layout.pointer_bits(0) and (moved := self.moved(value)) is not None:
            target = self.memory.region_at(moved)
            value = value if target and target.is_hidden else moved
        region.put(address - region.start, size, value)
        region.is_changed = True
