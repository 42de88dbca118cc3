"""The nodes that only AMDGPU has, and what each computes for one lane.  In LLVM: AMDGPUISD.

To a lane on its own, a mask is one bit: whether the lane is in it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from dagkit.dag.node import CastSpaces, Symbol
from dagkit.dag.target import Machine, Operation, Semantics
from dagkit.ir.semantics import compute, from_float
from dagkit.targets.amdgpu.registers import CONSTANT, FLAT, PRIVATE

KERNEL_ARGUMENTS = Symbol("kernarg", CONSTANT, is_global=False)
STACK_ARGUMENTS = Symbol("incoming", PRIVATE, is_global=False)

BRANCHES = {"if": "AMDGPUISD::IF", "else": "AMDGPUISD::ELSE", "loop": "AMDGPUISD::LOOP"}
RETURN, END_PROGRAM = "AMDGPUISD::RET_GLUE", "AMDGPUISD::ENDPGM"
RETURN_TO_EPILOG = "AMDGPUISD::RETURN_TO_EPILOG"
RECIPROCAL, APERTURE = "AMDGPUISD::RCP_IFLAG", "AMDGPUISD::APERTURE"
KERNARG_POINTER, BARRIER = "llvm.amdgcn.kernarg.segment.ptr", "llvm.amdgcn.s.barrier"
WORKITEM_ID, WORKGROUP_ID = "llvm.amdgcn.workitem.id", "llvm.amdgcn.workgroup.id"


def _jump_unless(machine: Machine, condition: int, block: Any) -> int:
    """Gives 1 if the lane jumps."""
    if not condition & 1:
        machine.jump(block)
    return ~condition & 1


def _leave(machine: Machine, *results: Any) -> list[int]:
    machine.leave()
    return []


def _aperture(machine: Machine, space: int) -> Sequence[int]:
    return machine.generic(Operation("addrspacecast", (), [0], (), CastSpaces(space, FLAT)))


def _lanes_below(lane: int, mask: int) -> int:
    return (mask & (1 << lane) - 1).bit_count()


# For each opcode: what it means, and its results from the machine and its operands.
_NODES: dict[str, tuple[str, Callable[..., Sequence[Any]]]] = {
    "llvm.amdgcn.if": (
        "Turns off the lanes whose condition is false. Gives whether any is left, and the others' mask.",
        lambda machine, condition: [condition, condition ^ 1],
    ),
    "llvm.amdgcn.else": (
        "Swaps the lanes that are on with those of a mask. Gives whether any is on, and the new mask.",
        lambda machine, waiting: [waiting & 1, ~waiting & 1],
    ),
    "llvm.amdgcn.break": ("Adds every lane that is on to a mask.", lambda machine, left: [1]),
    "llvm.amdgcn.if.break": (
        "Adds the lanes whose condition is true to a mask.",
        lambda machine, condition, left: [condition | left & 1],
    ),
    "llvm.amdgcn.else.break": ("Joins two masks.", lambda machine, waiting, left: [(waiting | left) & 1]),
    "llvm.amdgcn.loop": (
        "Turns off the lanes of a mask. Gives whether none is left.",
        lambda machine, left: [left & 1],
    ),
    "llvm.amdgcn.end.cf": ("Turns the lanes of a mask back on.", lambda machine, waiting: []),
    BRANCHES["if"]: (
        "Turns off the lanes whose condition is false, and gives their mask. Jumps if none is left.",
        lambda machine, condition, join: [_jump_unless(machine, condition, join)],
    ),
    BRANCHES["else"]: (
        "Swaps the lanes that are on with those of a mask, and gives the new mask. Jumps if none is on.",
        lambda machine, waiting, join: [_jump_unless(machine, waiting, join)],
    ),
    BRANCHES["loop"]: (
        "Turns off the lanes of a mask, and jumps back if any is left.",
        lambda machine, left, header: [_jump_unless(machine, left, header)],
    ),
    RETURN: ("Returns from the function, after everything on its chain.", _leave),
    END_PROGRAM: ("Ends the wave.", _leave),
    RETURN_TO_EPILOG: ("Runs off the end of a shader, into the code that takes its results.", _leave),
    RECIPROCAL: (
        "1 / x as a float, perhaps wrong in its last bit.",
        lambda machine, x: [compute("fdiv", (from_float(1.0, 32), x), 32, 32)],
    ),
    APERTURE: ("The flat address at which local or private memory begins.", _aperture),
    KERNARG_POINTER: (
        "The address that arrives in a register, so many bytes before a kernel's arguments.",
        lambda machine, register, offset: [machine.address(KERNEL_ARGUMENTS) - offset],
    ),
    BARRIER: ("Waits until every wave of the workgroup has got here.", lambda machine: []),
    # Code is run as one workgroup of 64 lanes along x.
    f"{WORKITEM_ID}.x": ("Where this lane is in its workgroup.", lambda machine, *field: [machine.lane]),
    **{
        f"{WORKITEM_ID}.{axis}": ("Where this lane is in its workgroup.", lambda machine, *field: [0])
        for axis in "yz"
    },
    **{
        f"{WORKGROUP_ID}.{axis}": ("Where this workgroup is in the grid.", lambda machine, register: [0])
        for axis in "xyz"
    },
    "llvm.amdgcn.mbcnt.lo": (
        "Counts a mask's bits for the lanes below this one, among the first 32, and adds a number.",
        lambda machine, mask, more: [(_lanes_below(machine.lane, mask) + more) % 2**32],
    ),
    "llvm.amdgcn.mbcnt.hi": (
        "Counts a mask's bits for the lanes below this one, among the last 32, and adds a number.",
        lambda machine, mask, more: [(_lanes_below(machine.lane, mask << 32) + more) % 2**32],
    ),
}


def _semantics(results: Callable[..., Sequence[Any]]) -> Semantics:
    return lambda machine, operation: results(machine, *operation.operands)


MEANINGS = {opcode: meaning for opcode, (meaning, _) in _NODES.items()}
SEMANTICS = {opcode: _semantics(results) for opcode, (_, results) in _NODES.items()}
