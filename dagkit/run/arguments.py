"""Between the numbers that people write and the bit patterns that executors take."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from dagkit.errors import Error
from dagkit.ir.types import FloatType, PointerType, Type
from dagkit.ir.values import Attributes, Function
from dagkit.ops import from_float, mask, to_float
from dagkit.run.calls import by_value_space
from dagkit.run.memory import Memory
from dagkit.run.nondet import UNDEF, free_bits, kind_of

SCRATCH_SIZE = 4096
OWN_BUFFER = {"noalias", "byval", "byref", "sret"}  # no other pointer leads where one of these does


class Parameter(NamedTuple):
    """One scalar piece of a function's arguments."""

    name: str
    type: Type
    bits: int
    attributes: Attributes
    space: int  # of a pointer, as the caller sees it
    is_uniform: bool  # whether all lanes of a wave share it


class Case(NamedTuple):
    """One input: each lane's arguments, and the memory that they start with."""

    lanes: dict[int, tuple[int, ...]]
    memory: Memory


def parameters(function: Function, memory: Memory) -> list[Parameter]:
    found = []
    for argument in function.arguments:
        pieces, attributes = memory.layout.pieces(argument.type), argument.attributes
        is_shared = "inreg" in attributes or function.convention.endswith("kernel")
        is_uniform = is_shared and memory.model.is_wave
        for index, (type, _) in enumerate(pieces):
            name = f"%{argument.name}" + (f"[{index}]" if len(pieces) > 1 else "")
            space = type.space if isinstance(type, PointerType) else 0
            space = by_value_space(type, memory) if "byval" in attributes else space
            found.append(Parameter(name, type, memory.layout.bits(type), attributes, space, is_uniform))
    return found


def new_buffer(
    memory: Memory, name: str, parameter: Parameter, data: bytes | bytearray, lane: int, high: bool = False
) -> int:
    """A pointer to a new object. What is passed by value is the callee's own, so it is not compared."""
    pointer = memory.allocate(name, parameter.space, len(data), 256, lane, high)
    region = memory.holder(memory.address(parameter.space, pointer, lane), 0)
    region.data[:], region.on_stack = data, "byval" in parameter.attributes
    region.is_hidden = not OWN_BUFFER.isdisjoint(parameter.attributes)
    return pointer


class GivenCase:
    """A user's values as a case. A pointer may be an address, bytes, or None for zeroed scratch space."""

    def __init__(self, function: Function, rows: Sequence[Sequence[Any]], memory: Memory) -> None:
        self.function, self.memory = function, memory
        self.buffers: dict[int, tuple[bytes | bytearray, int]] = {}  # by `id`: the bytes, and their address
        self.parameters, self.case = parameters(function, memory), Case({}, memory)
        for lane, row in enumerate(rows):
            self.case.lanes[lane] = tuple(self._pieces(row, lane))

    def _pieces(self, row: Sequence[Any], lane: int) -> Iterator[int]:
        values: list[Any] = []
        for value in map(from_numpy, row):
            values += value if isinstance(value, tuple) else [value]
        wanted, left_out = self.parameters, self.parameters[len(values) :]
        lacks_only_pointers = all(isinstance(parameter.type, PointerType) for parameter in left_out)
        if len(values) > len(wanted) or not lacks_only_pointers:
            expected = ", ".join(f"{parameter.type} {parameter.name}" for parameter in wanted)
            count = "1 value" if len(wanted) == 1 else f"{len(wanted)} values"
            raise Error(f"@{self.function.name}({expected}) takes {count}, not {len(values)}")
        for index, (parameter, value) in enumerate(zip_longest(wanted, values)):
            if not (lane and parameter.is_uniform):
                yield self._bits(parameter, value, lane)
            elif value is None or self._bits(parameter, value, lane) == self.case.lanes[0][index]:
                yield self.case.lanes[0][index]
            else:
                cause = "is passed once for the whole wave, so it cannot differ between lanes"
                raise Error(f"{parameter.name} {cause}")

    def _bits(self, parameter: Parameter, value: Any, lane: int) -> int:
        name, type, bits, _, space, _ = parameter
        if isinstance(type, PointerType) and value is None:
            return new_buffer(self.memory, name, parameter, bytes(SCRATCH_SIZE), lane)
        if isinstance(type, PointerType) and isinstance(value, bytes | bytearray):
            if id(value) not in self.buffers:
                pointer = new_buffer(self.memory, name, parameter, value, lane)
                self.buffers[id(value)] = (value, pointer + self.memory.base(space))
            _, address = self.buffers[id(value)]
            return (address - self.memory.base(space)) & mask(bits)
        if isinstance(type, FloatType) and isinstance(value, int | float):
            return from_float(float(str(+value)), bits)  # through text, a huge integer becomes infinity
        if not isinstance(value, int) or not -(1 << (bits - 1)) <= value <= mask(bits):
            raise Error(f"{value!r} does not fit {name} of @{self.function.name}, whose type is {type}")
        if self.memory.base(space) and space != self.memory.model.private and 0 <= value < (1 << 16):
            self.memory.provide(space, value, SCRATCH_SIZE)  # a small space starts at address 0
        return value & mask(bits)

    def copy_back(self) -> None:
        """Show each bytearray what the function did to it."""
        for buffer, address in self.buffers.values():
            region = next((region for region in self.memory.regions if region.start == address), None)
            if region and isinstance(buffer, bytearray) and not region.on_stack:
                buffer[:] = region.data


def from_numpy(value: Any) -> Any:
    """A NumPy array or number as Python's own. Anything else stays as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


def to_python(piece: int, type: Type, bits: int) -> int | float:
    """An unsigned integer, or a float. What is wholly undef or poison stays so, and prints so."""
    if kind_of(piece) >= UNDEF and free_bits(piece) == mask(bits):
        return piece
    return to_float(piece, bits) if isinstance(type, FloatType) else int(piece) & mask(bits)


def to_text(piece: int, type: Type, bits: int) -> str:
    """In decimal, with the fewest digits that tell a float from its neighbours."""
    value = to_python(piece, type, bits)
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10) if isinstance(value, float))
    return repr(next((number for number in shorter if from_float(number, bits) == piece), value))
