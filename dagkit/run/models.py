"""What the targets' intrinsics give to one lane."""

from collections.abc import Callable
from functools import partial

from dagkit.ops import mask
from dagkit.run.executor import WAVE_SIZE


def special_register(name: str, lane: int) -> int | None:
    """A register that says where a thread is. Programs run as one block of 64 by 1 by 1 threads."""
    known = {"tid.x": lane, "workitem.id.x": lane, "laneid": lane % 32, "warpid": lane // 32}
    known |= {"ntid.x": WAVE_SIZE, "warpsize": 32}
    if name in known:
        return known[name]
    if name.startswith(("ntid.", "nctaid.")):
        return 1
    return 0 if name.startswith(("tid.", "ctaid.", "workitem.id.", "workgroup.id.")) else None


def _count_below(first: int, lane: int, lanes: int, start: int) -> list[int]:
    """`start`, plus how many of `lanes` come before this one. Bit 0 of `lanes` is the lane `first`."""
    return [(lanes << first & mask(lane)).bit_count() + start & mask(32)]


# From the lane's number and the arguments to the results. To one lane, a mask is one bit: whether it is in.
_INTRINSICS: dict[str, Callable[..., list[int]]] = {
    "amdgcn.if": lambda lane, condition: [condition, condition ^ 1],
    "amdgcn.else": lambda lane, waiting: [waiting & 1, ~waiting & 1],
    "amdgcn.break": lambda lane, left: [1],
    "amdgcn.if.break": lambda lane, condition, left: [condition | left & 1],
    "amdgcn.else.break": lambda lane, waiting, left: [(waiting | left) & 1],
    "amdgcn.loop": lambda lane, left: [left & 1],
    "amdgcn.end.cf": lambda lane, waiting: [],
    "amdgcn.mbcnt.lo": partial(_count_below, 0),
    "amdgcn.mbcnt.hi": partial(_count_below, 32),
    "amdgcn.s.barrier": lambda lane: [],
}


def target_intrinsic(name: str) -> Callable[..., list[int]] | None:
    """What a target's intrinsic gives to one lane, or None if it is not known."""
    register = name.removeprefix("nvvm.read.ptx.sreg.").removeprefix("amdgcn.")
    if special_register(register, 0) is not None:
        return lambda lane: [special_register(register, lane) or 0]
    return (lambda lane, *operands: []) if name.startswith("nvvm.barrier") else _INTRINSICS.get(name)
