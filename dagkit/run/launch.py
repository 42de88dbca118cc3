"""The GPU threads that calls stand for: where each of them is, and why none can wait for another."""

import re
from math import prod
from typing import NamedTuple

from dagkit.errors import Position, Unsupported
from dagkit.ir.cfg import closure
from dagkit.ir.values import Function, Module
from dagkit.run.executor import WAVE_SIZE

WARP_SIZE = 32
_BARRIER = re.compile(r"barrier|\bbar\.")  # in the name of an intrinsic

Triple = tuple[int, int, int]  # along x, y and z


class Launch(NamedTuple):
    """A grid of blocks of threads. The lanes are the threads of `block`, and then of the blocks after it."""

    shape: Triple = (WAVE_SIZE, 1, 1)  # of each block
    block: Triple = (0, 0, 0)
    grid: Triple = (1, 1, 1)
    first_thread: int = 0  # the one that is lane 0

    def position(self, name: str, lane: int) -> int | None:
        """What a thread reads from `tid.x`, `workgroup.id.y` and their like. None for any other name."""
        blocks_before, thread = divmod(self.first_thread + lane, prod(self.shape))
        register, _, axis = name.rpartition(".")
        if axis not in ("x", "y", "z"):
            in_warp = {"laneid": thread % WARP_SIZE, "warpid": thread // WARP_SIZE, "warpsize": WARP_SIZE}
            return in_warp.get(name)
        index = "xyz".index(axis)
        if register in ("tid", "workitem.id"):
            return thread // prod(self.shape[:index]) % self.shape[index]
        if register in ("ctaid", "workgroup.id"):
            return self.block[index] + (blocks_before if axis == "x" else 0)
        return {"ntid": self.shape[index], "nctaid": self.grid[index]}.get(register)


class Barrier(Unsupported):
    """Threads run one after another here, so skipping a barrier would give wrong numbers."""

    def __init__(self, name: str, position: Position | None = None) -> None:
        super().__init__(f"running the barrier `{name}`, since dagkit's threads cannot wait", position)
        self.name = name


def reachable(module: Module, function: Function) -> list[Function]:
    """A function, and every one that it may call."""

    def callees(caller: Function) -> list[Function]:
        called = [call.operands[-1] for call in caller.instructions() if call.opcode == "call"]
        named = [callee for callee in called if isinstance(callee, Function)]
        return named if len(named) == len(called) else module.definitions

    return [reached for reached in closure([function], callees) if reached.blocks]


def refuse_barriers(module: Module, function: Function) -> None:
    """Raise if the function could come to a barrier, whether or not some input takes it there."""
    for caller in reachable(module, function):
        for instruction in caller.instructions():
            if _BARRIER.search(instruction.intrinsic):
                raise Barrier(f"llvm.{instruction.intrinsic}", instruction.position)
