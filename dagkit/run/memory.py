"""Byte-addressed memory, shared by every executor.

All memory lies in one range of generic addresses. Each other address space is a window onto a part of
it, and a pointer in that space counts from the window's base. So a wrong cast gives a wrong value.
"""

from __future__ import annotations

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from dagkit.dag.target import MemoryModel
from dagkit.errors import Error
from dagkit.ir.layout import DataLayout, align_to
from dagkit.ops import mask
from dagkit.run.executor import Fault, StackOverflow
from dagkit.run.launch import Launch
from dagkit.run.regions import Region

WINDOW_SIZE = 1 << 28
STACK_SIZE = 1 << 23
FIRST_FUNCTION, FIRST_OBJECT = 0x0E00_0000, 0x1000_0000
MEMORY_LIMIT = 1 << 26
GAP = 64  # between two objects, so that running off one does not reach the next
GARBAGE = b"\xcd"


class SideEffect(NamedTuple):
    """What the outside world sees: a volatile `load` or `store`, or a `call` that leaves the module."""

    lane: int
    kind: str
    place: int | str  # an address, or the callee
    values: tuple[int, ...]  # the bytes, or the arguments


class Memory:
    """The objects that a program can reach. `globals` holds their addresses, by IR name."""

    def __init__(self, model: MemoryModel, layout: DataLayout | None = None) -> None:
        self.model, self.layout = model, layout or DataLayout()
        self.regions: list[Region] = []
        self.globals: dict[str, int] = {}
        self.effects: list[SideEffect] = []
        self.stack_pointer: dict[int, int] = {}
        self.launch = Launch()
        self.answers_calls = False  # whether a function without a body gets a made-up result
        self.accesses: list[tuple[int, int, bool]] | None = None  # if wanted: address, size, is a store
        self._calls = 0
        self._starts: list[int] = []
        self._ends: dict[int, int] = {}  # for each window's base, where its last object ends

    def copy(self) -> Memory:
        twin = Memory(self.model, self.layout)
        twin.regions, twin._starts = [region.copy() for region in self.regions], self._starts[:]
        twin.globals, twin._ends = dict(self.globals), dict(self._ends)
        twin.launch, twin.answers_calls = self.launch, self.answers_calls
        return twin

    def base(self, space: int) -> int:
        return self.model.windows.get(space, 0)

    def cast(self, pointer: int, source: int, destination: int) -> int:
        """What `addrspacecast` computes."""
        if self.base(source) != self.base(destination):
            if pointer == (self.model.null if self.base(source) else 0):
                pointer = self.model.null if self.base(destination) else 0
            else:
                pointer += self.base(source) - self.base(destination)
        return pointer & mask(self.layout.pointer_bits(destination))

    def address(self, space: int, pointer: int, lane: int = 0) -> int:
        """Where a pointer leads. A lane's private memory lies `lane << 40` above lane 0's."""
        base, private = self.base(space), self.base(self.model.private)
        if pointer >> 40 or (base and pointer >= WINDOW_SIZE):
            raise Fault(f"{pointer:#x} is not an address in address space {space}")
        address = base + pointer
        return address + (lane << 40) if private and 0 <= address - private < WINDOW_SIZE else address

    def find(self, address: int, size: int, align: int = 1, writing: bool = False) -> Region:
        """The object that holds these bytes."""
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address + size > self._starts[index] + len(self.regions[index].data):
            problem = "is outside every object"
        elif address % align:
            problem = f"is not aligned to {align}"
        elif writing and not self.regions[index].writable:
            problem = f"changes the constant {self.regions[index].name}"
        else:
            if self.accesses is not None and not self.regions[index].on_stack:
                self.accesses.append((address, size, writing))
            return self.regions[index]
        access = f"a {size}-byte {'store to' if writing else 'load from'}"
        raise Fault(f"{access} {address & mask(40):#x} {problem}")

    def load(
        self, space: int, pointer: int, size: int, lane: int = 0, align: int = 1, volatile: bool = False
    ) -> int:
        address = self.address(space, pointer, lane)
        region = self.find(address, size, align)
        value = region.get(address - region.start, size)
        if volatile:
            self.observe(lane, "load", address, size)
        return value

    def store(
        self,
        space: int,
        pointer: int,
        size: int,
        value: int,
        lane: int = 0,
        align: int = 1,
        volatile: bool = False,
    ) -> None:
        address = self.address(space, pointer, lane)
        region = self.find(address, size, align, writing=True)
        region.put(address - region.start, size, value)
        if volatile:
            self.observe(lane, "store", address, size)

    def move(self, to: int, start: int, size: int) -> None:
        """Copy bytes, loose or not, between two results of `address`."""
        source, destination = self.find(start, size), self.find(to, size, writing=True)
        offset = start - source.start
        destination.copy_from(to - destination.start, source, slice(offset, offset + size))

    def observe(self, lane: int, kind: str, address: int, size: int) -> None:
        region = self.regions[bisect_right(self._starts, address) - 1]
        if not region.on_stack:
            values = tuple(region.get(address - region.start + index, 1) for index in range(size))
            self.effects.append(SideEffect(lane, kind, address, values))

    def call(
        self, name: str, arguments: Sequence[int], result_bits: Sequence[int], lane: int = 0
    ) -> list[int]:
        """Call a function that has no body. Its results depend only on how many calls came before."""
        if not self.answers_calls:
            raise Fault(f"@{name} is called, but has no body in this file")
        count = self._calls = self._calls + 1
        self.effects.append(SideEffect(lane, "call", name, tuple(arguments)))
        draws = (zlib.crc32(f"{name} {count} {index}".encode()) for index in range(len(result_bits)))
        return [(draw if draw & 4 else draw >> 30) & mask(bits) for draw, bits in zip(draws, result_bits)]

    def allocate(self, name: str, space: int, size: int, align: int = 16, lane: int = 0) -> int:
        """Make a zeroed object, and return a pointer to it in `space`."""
        home = space or self.model.default
        base = self.base(home)
        first = base + (home % 8 + 1 << 24) if base else FIRST_OBJECT
        start = align_to(self._ends.get(base, first), max(align, 16))
        if start + size - first > MEMORY_LIMIT:
            raise Error(f"{name} does not fit in the {MEMORY_LIMIT >> 20} MB that dagkit runs programs in")
        self._ends[base] = start + size + GAP
        self._insert(Region(name, self.address(0, start, lane), bytearray(size)))
        return start - self.base(space)

    def provide(self, space: int, pointer: int, size: int, lane: int = 0) -> None:
        """Put zeroed memory at this very pointer, as far as nothing else is there."""
        address = self.address(space, pointer, lane)
        index = bisect_right(self._starts, address)
        if not index or address >= self._starts[index - 1] + len(self.regions[index - 1].data):
            room = min([size, *(start - address for start in self._starts[index : index + 1])])
            self._insert(Region(f"{pointer:#x}", address, bytearray(room)))

    def define(self, name: str, space: int, size: int, align: int = 16) -> int:
        """A pointer in `space` to a global variable, which is made now if it is new."""
        if name not in self.globals:
            self.globals[name] = self.allocate(f"@{name}", space, size, align) + self.base(space)
        return self.globals[name] - self.base(space)

    def initialize(self, name: str, data: bytes) -> None:
        """Give a global variable the first value that the assembly text states, even if it is constant."""
        index = bisect_left(self._starts, self.globals[name])
        old = self.regions[index]
        whole = bytearray(data[: len(old.data)].ljust(len(old.data), b"\0"))
        self.regions[index] = Region(old.name, old.start, whole, old.writable)

    def push(self, size: int, align: int = 16, lane: int = 0, undefined: bool = False) -> int:
        """Make an object of garbage on a lane's stack, which grows upwards. Returns a private pointer."""
        pointer = align_to(self.top(lane), align)
        if pointer + size > self.model.stack + STACK_SIZE:
            raise StackOverflow(f"the stack has grown past {STACK_SIZE >> 20} MB")
        self.stack_pointer[lane] = pointer + size + 1
        address = self.address(self.model.private, pointer, lane)
        region = Region("the stack", address, bytearray(GARBAGE * size), on_stack=True)
        if undefined:
            region.forget()
        self._insert(region)
        return pointer

    def top(self, lane: int = 0) -> int:
        return self.stack_pointer.get(lane, self.model.stack)

    def pop_to(self, pointer: int, lane: int = 0) -> None:
        """Free all that was pushed since `top` gave this pointer."""
        if not 0 <= pointer <= self.top(lane):
            raise Fault(f"the stack pointer is set to {pointer:#x}, which is not on the stack")
        low, high = (self.address(self.model.private, each, lane) for each in (pointer, self.top(lane)))
        gone = slice(bisect_left(self._starts, low), bisect_left(self._starts, high))
        del self.regions[gone], self._starts[gone]
        self.stack_pointer[lane] = pointer

    def _insert(self, region: Region) -> None:
        index = bisect_right(self._starts, region.start)
        self.regions.insert(index, region)
        self._starts.insert(index, region.start)


def garbage(bits: int) -> int:
    return int.from_bytes(GARBAGE * (bits // 8 + 1), "little") & mask(bits)
