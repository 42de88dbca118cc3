"""The nodes that only AMDGPU has, and what each computes for one lane.  In LLVM: AMDGPUISD.

To a lane on its own, a mask is one bit: whether the lane is in it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dagkit.dag.node import CastSpaces, Symbol
from dagkit.dag.target import Machine, Operation, Semantics
from dagkit.ops import INTRINSICS, Op, compute, from_float
from dagkit.targets.amdgpu.registers import CONSTANT, FLAT, PRIVATE

KERNEL_ARGUMENTS = Symbol("kernarg", CONSTANT, is_global=False)
STACK_ARGUMENTS = Symbol("incoming", PRIVATE, is_global=False)

BRANCHES = {"if": "AMDGPUISD::IF", "else": "AMDGPUISD::ELSE", "loop": "AMDGPUISD::LOOP"}
RETURN, END_PROGRAM = "AMDGPUISD::RET_GLUE", "AMDGPUISD::ENDPGM"
RETURN_TO_EPILOG = "AMDGPUISD::RETURN_TO_EPILOG"
RECIPROCAL, APERTURE = "AMDGPUISD::RCP_IFLAG", "AMDGPUISD::APERTURE"
KERNARG_POINTER, BARRIER = "llvm.amdgcn.kernarg.segment.ptr", "llvm.amdgcn.s.barrier"
WORKITEM_ID, WORKGROUP_ID = "llvm.amdgcn.workitem.id", "llvm.amdgcn.workgroup.id"


def _branch(machine: Machine, condition: int, block: Any) -> list[int]:
    """A lane jumps unless its bit is set. Gives 1 if it does."""
    if not condition & 1:
        machine.jump(block)
    return [~condition & 1]


def _leave(machine: Machine, *results: Any) -> list[int]:
    machine.leave()
    return []


def _aperture(machine: Machine, space: int) -> Sequence[int]:
    return machine.generic(Operation("addrspacecast", (), [0], (), CastSpaces(space, FLAT)))


def _intrinsic(record: Op, machine: Machine, *operands: int) -> list[int]:
    return record.in_lane(machine.lane, *operands) if record.in_lane else [machine.position(record.register)]


# For each opcode: what it means, and its results from the machine and its operands.
_NODES: dict[str, tuple[str, Callable[..., Sequence[Any]]]] = {
    BRANCHES["if"]: ("Gives the lanes that a condition turns off. Jumps if none is left on.", _branch),
    BRANCHES["else"]: ("Swaps exec with a mask, and gives the old exec. Jumps if no lane is on.", _branch),
    BRANCHES["loop"]: ("Turns off the lanes of a mask, and jumps back if any is left.", _branch),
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
}
for name, record in INTRINSICS.items():
    if name.startswith("amdgcn.") and (record.in_lane or record.register):
        _NODES[record.ir] = (record.meaning, partial(_intrinsic, record))


def _semantics(results: Callable[..., Sequence[Any]]) -> Semantics:
    return lambda machine, operation: results(machine, *operation.operands)


MEANINGS = {opcode: meaning for opcode, (meaning, _) in _NODES.items()}
SEMANTICS = {opcode: _semantics(results) for opcode, (_, results) in _NODES.items()}
