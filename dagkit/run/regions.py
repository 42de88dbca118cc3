"""One object in memory: its bytes, and which of their bits are nondeterministic."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from dagkit.ops import mask
from dagkit.run.nondet import POISON, UNDEF, Nondet, nondet


@dataclass(slots=True)
class Region:
    """`free` and `kinds` say, byte by byte, what is nondeterministic. They stay empty until something is."""

    name: str
    start: int
    data: bytearray
    writable: bool = True
    on_stack: bool = False
    origin: int = 0  # the offset that messages count from
    is_hidden: bool = False  # whether only one argument leads here, as `noalias` promises
    is_captured: bool = False  # whether an outside function may have kept its address
    is_changed: bool = False  # whether the program has changed it before this call
    is_trimmed: bool = False  # whether it was cut down to the bytes that are needed
    free: bytearray = field(default_factory=bytearray)
    kinds: bytearray = field(default_factory=bytearray)

    @property
    def is_global(self) -> bool:
        return self.name.startswith("@")

    @property
    def is_private(self) -> bool:
        """Whether other code can reach it only if it is told the address."""
        return self.on_stack or self.is_hidden

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    def get(self, offset: int, size: int) -> int:
        part = slice(offset, offset + size)
        value = int.from_bytes(self.data[part], "little")
        if self.kinds and (kind := max(self.kinds[part])):
            free = mask(8 * size) if kind == POISON else int.from_bytes(self.free[part], "little")
            return nondet(value, free, kind)
        return value

    def put(self, offset: int, size: int, value: int) -> None:
        self.data[offset : offset + size] = _bytes(value, size)
        if isinstance(value, Nondet):
            free = _bytes(value.free, size)
            self._mark_free(offset, free, bytes(value.kind if byte else 0 for byte in free))
        elif self.kinds:
            self._mark_free(offset, bytes(size), bytes(size))

    def copy_from(self, offset: int, source: Region, part: slice) -> None:
        data = source.data[part]
        self.data[offset : offset + len(data)] = data
        if source.kinds or self.kinds:
            nothing = bytes(len(data))
            self._mark_free(offset, source.free[part] or nothing, source.kinds[part] or nothing)

    def forget(self) -> None:
        """Make every byte undef."""
        self._mark_free(0, b"\xff" * len(self.data), bytes([UNDEF]) * len(self.data))

    def _mark_free(self, offset: int, free: bytes | bytearray, kinds: bytes | bytearray) -> None:
        if not self.kinds:
            self.free, self.kinds = bytearray(len(self.data)), bytearray(len(self.data))
        part = slice(offset, offset + len(free))
        self.free[part], self.kinds[part] = free, kinds

    def copy(self) -> Region:
        """A constant never changes, so it is shared."""
        if not self.writable:
            return self
        return replace(self, data=self.data[:], free=self.free[:], kinds=self.kinds[:])


def _bytes(value: int, size: int) -> bytes:
    return (value & mask(8 * size)).to_bytes(size, "little")
