"""Byte-addressed memory, shared by every executor.

All memory lies in one range of generic addresses. Each other address space is a window onto a part of
it, and a pointer in that space counts from the window's base. So a wrong cast gives a wrong value.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import TYPE_CHECKING, NamedTuple

from dagkit.dag.semantics import MemoryModel
from dagkit.errors import Error
from dagkit.ir.layout import DataLayout, align_to
from dagkit.ops import mask
from dagkit.run.executor import Fault, StackOverflow
from dagkit.run.launch import Launch
from dagkit.run.regions import Region

if TYPE_CHECKING:
    from dagkit.run.outside import Reach

WINDOW_SIZE = 1 << 28
STACK_SIZE = 1 << 23
FIRST_FUNCTION, FIRST_OBJECT = 0x0E00_0000, 0x1000_0000
FIRST_HIGH_OBJECT = (1 << 35) - 256  # for those that lie above 4 GiB. The first spans a carry out of 32 bits
MEMORY_LIMIT = 1 << 26
GAP = 64  # between two objects, so that running off one does not reach the next
GARBAGE = b"\xcd"
_NOWHERE = "is outside every object"


class SideEffect(NamedTuple):
    """What the outside world sees: a volatile `load` or `store`, or a `call` that leaves the module."""

    lane: int
    kind: str
    place: int | str  # an address, or the callee
    values: tuple[int, ...]  # the bytes, or the arguments
    seen: tuple[Region, ...] = ()  # what the callee finds in memory


class Memory:
    """The objects that a program can reach. `globals` holds their addresses, by IR name."""

    def __init__(self, model: MemoryModel, layout: DataLayout | None = None) -> None:
        self.model, self.layout = model, layout or DataLayout()
        self.regions: list[Region] = []
        self.globals: dict[str, int] = {}
        self.effects: list[SideEffect] = []
        self.volatile_on_stack = 0  # bytes accessed. They are only counted, since their addresses vary
        self.stack_pointer: dict[int, int] = {}
        self.launch = Launch()
        self.accesses: list[tuple[int, int, bool]] | None = None  # if wanted: address, size, is a store
        # For `outside.py`:
        self.answers_calls = False  # whether a function without a body may be called
        self.callee_seed = self.calls = 0
        self.returns: dict[str, tuple[int, ...]] = {}  # the pointers that each callee has yet to give
        self.stored: dict[int, Region] = {}  # each pointer into a private object that was put in memory
        self.planned: dict[int, list[Reach]] = {}  # by the number of the call
        self.moved: dict[int, int] = {}  # where each of the reference run's stack objects is in this run
        self._starts: list[int] = []
        self._ends: dict[int, int] = {}  # for each run of objects, from where it starts to where it ends

    def copy(self) -> Memory:
        twin = Memory(self.model, self.layout)
        twin.regions, twin._starts = [region.copy() for region in self.regions], self._starts[:]
        twin.globals, twin._ends, twin.returns = dict(self.globals), dict(self._ends), dict(self.returns)
        twin.launch, twin.answers_calls, twin.callee_seed = self.launch, self.answers_calls, self.callee_seed
        return twin

    @property
    def callees_write(self) -> bool:
        return self.callee_seed % 2 == 1

    def base(self, space: int) -> int:
        return self.model.windows.get(space, 0)

    def window_of(self, address: int) -> int:
        """The base of the window that an object lies in, or 0."""
        address &= mask(40)
        if address >= FIRST_HIGH_OBJECT:
            return self.base(self.model.default)
        return next((base for base in self.model.windows.values() if 0 <= address - base < WINDOW_SIZE), 0)

    def cast(self, pointer: int, source: int, destination: int) -> int:
        """What `addrspacecast` computes."""
        if self.base(source) != self.base(destination):
            if pointer == (self.model.null if self.base(source) else 0):
                pointer = self.model.null if self.base(destination) else 0
            else:
                pointer += self.base(source) - self.base(destination)
        return pointer & mask(self.layout.pointer_bits(destination))

    def address(self, space: int, pointer: int, lane: int = 0) -> int:
        """Where a pointer leads."""
        base = self.base(space)
        is_high = space == self.model.default and pointer >= FIRST_HIGH_OBJECT
        if pointer >> 40 or (base and pointer >= WINDOW_SIZE and not is_high):
            raise Fault(f"{pointer:#x} is not an address in address space {space}")
        return self.in_lane(base + pointer, lane)

    def in_lane(self, address: int, lane: int) -> int:
        """A lane's private memory lies `lane << 40` above lane 0's."""
        private = self.base(self.model.private)
        return address + (lane << 40) if private and 0 <= address - private < WINDOW_SIZE else address

    def region_at(self, address: int) -> Region | None:
        """The object that an address lies in, or just past."""
        index = bisect_right(self._starts, address) - 1
        return self.regions[index] if index >= 0 and address <= self.regions[index].end else None

    def holder(self, address: int, size: int, kind: str = "load from") -> Region:
        """The object that holds these bytes."""
        region = self.region_at(address)
        if region is None or address + size > region.end:
            problem = f"runs past the end of {region.name}" if region and address < region.end else _NOWHERE
            raise _bad_access(kind, address, size, problem)
        return region

    def find(self, address: int, size: int, align: int = 1, writing: bool = False) -> Region:
        """The same for an access that the program makes, which must be allowed."""
        kind = "store to" if writing else "load from"
        region = self.holder(address, size, kind)
        if address % align:
            raise _bad_access(kind, address, size, f"is not aligned to {align}")
        if writing and not region.writable:
            raise _bad_access(kind, address, size, f"changes the constant {region.name}")
        if self.accesses is not None and not region.on_stack:
            self.accesses.append((address, size, writing))
        return region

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
        """Copy bytes, nondeterministic or not, between two results of `address`."""
        source, destination = self.find(start, size), self.find(to, size, writing=True)
        offset = start - source.start
        destination.copy_from(to - destination.start, source, slice(offset, offset + size))

    def observe(self, lane: int, kind: str, address: int, size: int) -> None:
        region = self.holder(address, 0)
        if region.on_stack:
            self.volatile_on_stack += size
        else:
            values = tuple(region.get(address - region.start + index, 1) for index in range(size))
            self.effects.append(SideEffect(lane, kind, address, values))

    def allocate(
        self, name: str, space: int, size: int, align: int = 16, lane: int = 0, high: bool = False
    ) -> int:
        """Make a zeroed object, and return a pointer to it in `space`. `high` asks for one above 4 GiB."""
        home = space or self.model.default
        base = self.base(home)
        offset_in_window = (home % 8 + 1) << 24  # spaces that share a window start 16 MB apart
        first = base + offset_in_window if base else FIRST_OBJECT
        if high and base == self.base(self.model.default) and self.layout.pointer_bits(home) == 64:
            first = base + FIRST_HIGH_OBJECT
        start = align_to(self._ends.get(first, first), max(align, 16))
        if start + size - first > MEMORY_LIMIT:
            raise Error(f"{name} does not fit in the {MEMORY_LIMIT >> 20} MB that dagkit runs programs in")
        self._ends[first] = start + size + GAP
        self._insert(Region(name, self.address(0, start, lane), bytearray(size)))
        return start - self.base(space)

    def provide(self, space: int, pointer: int, size: int, lane: int = 0) -> None:
        """Put zeroed memory at this very pointer, as far as nothing else is there."""
        address = self.address(space, pointer, lane)
        index = bisect_right(self._starts, address)
        if not index or address >= self.regions[index - 1].end:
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
        if not old.is_changed:
            whole = bytearray(data[: len(old.data)].ljust(len(old.data), b"\0"))
            self.regions[index] = Region(old.name, old.start, whole, old.writable)

    def trim(self, region: Region, start: int, end: int) -> None:
        """Keep only the part of an object between two addresses."""
        self._starts[bisect_left(self._starts, region.start)] = start
        region.data = region.data[start - region.start : end - region.start]
        region.start, region.origin, region.is_trimmed = start, 0, True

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
        low = self.address(self.model.private, pointer, lane)
        high = self.address(self.model.private, self.top(lane), lane)
        gone = slice(bisect_left(self._starts, low), bisect_left(self._starts, high))
        del self.regions[gone], self._starts[gone]
        self.stack_pointer[lane] = pointer

    def _insert(self, region: Region) -> None:
        index = bisect_right(self._starts, region.start)
        self.regions.insert(index, region)
        self._starts.insert(index, region.start)


def _bad_access(kind: str, address: int, size: int, problem: str) -> Fault:
    return Fault(f"{'an' if size == 8 else 'a'} {size}-byte {kind} {address & mask(40):#x} {problem}")


def garbage(bits: int) -> int:
    return int.from_bytes(GARBAGE * (bits // 8 + 1), "little") & mask(bits)
