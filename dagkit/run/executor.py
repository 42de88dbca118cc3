"""The one interface of everything that runs code, and the ways in which a run can fail."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dagkit.errors import Error, Source
from dagkit.errors import Unavailable as Unavailable
from dagkit.ir.values import Function, Module

if TYPE_CHECKING:
    from dagkit.run.memory import Memory

STEP_LIMIT = 1_000_000
WAVE_SIZE = 64

# For each active lane's number, its arguments or results: flattened to scalar pieces, as bit patterns.
Lanes = Mapping[int, Sequence[int]]


class Fault(Error):
    """A run that went wrong: a bad access, a trap, or other undefined behaviour."""

    lane: int | None = None


class Endless(Fault):
    """A run that used up its steps."""

    def __init__(self, limit: int, time: str = "") -> None:
        spent = time or f"{limit:,} steps"
        super().__init__(f"still running after {spent}: is there an endless loop?")


class StackOverflow(Fault):
    """A run whose calls or stack objects no longer fit."""

    def __init__(self, how: str) -> None:
        super().__init__(f"stack overflow: {how}")


class Assembly(NamedTuple):
    """Assembly text, with what the text does not say."""

    source: Source
    module: Module  # gives each function's signature
    symbols: Mapping[str, str] = {}  # the assembler's name for each IR name that had to change
    calls: Sequence[Function] = ()  # the signature of each call, in the order of the text, if it is known

    def symbol(self, name: str) -> str:
        return self.symbols.get(name, name)

    def ir_name(self, symbol: str) -> str:
        return next((name for name, renamed in self.symbols.items() if renamed == symbol), symbol)


class Executor(Protocol):
    """Made once for a program, then run on many inputs."""

    sees_volatile: bool  # whether it tells `Memory` which accesses are volatile

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        """Call a function, known by its IR name, in each lane. Changes `memory`; may raise a Fault.

        A wave runs its lanes together. Everything else runs them one after another.
        """
