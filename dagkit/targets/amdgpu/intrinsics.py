"""The records of AMDGPU's intrinsics, for the IR's reader and interpreter.  In LLVM: IntrinsicsAMDGPU.td.

Each says what it gives in one lane. To one lane, a mask is one bit: whether the lane is in it.
"""

from collections.abc import Callable
from functools import partial

from dagkit.ops import mask
from dagkit.ops.record import define_ir
from dagkit.ops.shapes import I1, I32, I64, Signature, takes


def define_in_lane(name: str, meaning: str, signature: Signature, in_lane: Callable[..., list[int]]) -> None:
    define_ir(f"llvm.amdgcn.{name}", meaning, signature, pure=False, in_lane=in_lane)


def count_below(first: int, lane: int, lanes: int, start: int) -> list[int]:
    """`start`, plus how many of `lanes` come before this one. Bit 0 of `lanes` is the lane `first`."""
    earlier_lanes = (lanes << first) & mask(lane)
    return [(earlier_lanes.bit_count() + start) & mask(32)]


for axis in "xyz":
    for register in (f"workitem.id.{axis}", f"workgroup.id.{axis}"):
        name = f"llvm.amdgcn.{register}"
        define_ir(name, "Says where a thread is.", takes(gives=[I32]), pure=False, register=register)

for half, first in (("lo", 0), ("hi", 32)):
    define_in_lane(
        f"mbcnt.{half}",
        "Counts the lanes of half a mask that come before this one.",
        takes(I32, I32, gives=[I32]),
        partial(count_below, first),
    )
define_in_lane(
    "if",
    "Switches off the lanes where a condition is false.",
    takes(I1, gives=[I1, I64]),
    lambda lane, condition: [condition, condition ^ 1],
)
define_in_lane(
    "else",
    "Swaps the lanes that are on with those that wait.",
    takes(I64, gives=[I1, I64]),
    lambda lane, waiting: [waiting & 1, ~waiting & 1],
)
define_in_lane(
    "break",
    "Adds the lanes that are on to those that have left a loop.",
    takes(I64, gives=[I64]),
    lambda lane, left: [1],
)
define_in_lane(
    "if.break",
    "Adds the lanes where a condition holds.",
    takes(I1, I64, gives=[I64]),
    lambda lane, condition, left: [condition | (left & 1)],
)
define_in_lane(
    "else.break",
    "Adds the lanes that wait.",
    takes(I64, I64, gives=[I64]),
    lambda lane, waiting, left: [(waiting | left) & 1],
)
define_in_lane(
    "loop",
    "Switches off the lanes that have left a loop.",
    takes(I64, gives=[I1]),
    lambda lane, left: [left & 1],
)
define_in_lane("end.cf", "Switches the lanes that wait back on.", takes(I64), lambda lane, waiting: [])
