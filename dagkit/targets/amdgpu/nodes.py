"""The nodes that only AMDGPU has, and what each computes for one lane.  In LLVM: AMDGPUISD.

To a lane on its own, a mask is one bit: whether the lane is in it.
"""

from collections.abc import Sequence
from functools import partial

from dagkit.dag.details import CastSpaces, Symbol
from dagkit.dag.semantics import Machine, Operation
from dagkit.ops import INTRINSICS, Op, compute, from_float
from dagkit.targets.amdgpu.registers import CONSTANT, FLAT, PRIVATE
from dagkit.targets.nodes import leave, nothing, tables

KERNEL_ARGUMENTS = Symbol("kernarg", CONSTANT, is_global=False)
STACK_ARGUMENTS = Symbol("incoming", PRIVATE, is_global=False)

BRANCHES = {"if": "AMDGPUISD::IF", "else": "AMDGPUISD::ELSE", "loop": "AMDGPUISD::LOOP"}
RETURN, END_PROGRAM = "AMDGPUISD::RET_GLUE", "AMDGPUISD::ENDPGM"
RETURN_TO_EPILOG = "AMDGPUISD::RETURN_TO_EPILOG"
RECIPROCAL, APERTURE = "AMDGPUISD::RCP_IFLAG", "AMDGPUISD::APERTURE"
KERNARG_POINTER, BARRIER = "llvm.amdgcn.kernarg.segment.ptr", "llvm.amdgcn.s.barrier"
WORKITEM_ID, WORKGROUP_ID = "llvm.amdgcn.workitem.id", "llvm.amdgcn.workgroup.id"


def _branch(machine: Machine, node: Operation) -> list[int]:
    """A lane jumps unless its bit is set. Gives 1 if it does."""
    condition, block = node.operands
    if not condition & 1:
        machine.jump(block)
    return [~condition & 1]


def _reciprocal(machine: Machine, node: Operation) -> list[int | None]:
    return [compute("fdiv", (from_float(1.0, 32), *node.operands), 32, 32)]


def _aperture(machine: Machine, node: Operation) -> Sequence[int]:
    return machine.generic(Operation("addrspacecast", (), [0], (), CastSpaces(node.operands[0], FLAT)))


def _intrinsic(record: Op, machine: Machine, node: Operation) -> list[int]:
    if record.in_lane:
        return record.in_lane(machine.lane, *node.operands)
    return [machine.position(record.register)]


_OWN = [op for name, op in INTRINSICS.items() if name.startswith("amdgcn.") and (op.in_lane or op.register)]
MEANINGS, SEMANTICS = tables(
    ([BRANCHES["if"]], _branch, "Gives the lanes that a condition turns off. Jumps if none is left on."),
    ([BRANCHES["else"]], _branch, "Swaps exec with a mask, and gives the old exec. Jumps if no lane is on."),
    ([BRANCHES["loop"]], _branch, "Turns off the lanes of a mask, and jumps back if any is left."),
    ([RETURN], leave, "Returns from the function, after everything on its chain."),
    ([END_PROGRAM], leave, "Ends the wave."),
    ([RETURN_TO_EPILOG], leave, "Runs off the end of a shader, into the code that takes its results."),
    ([RECIPROCAL], _reciprocal, "1 / x as a float, perhaps wrong in its last bit."),
    ([APERTURE], _aperture, "The flat address at which local or private memory begins."),
    (
        [KERNARG_POINTER],
        lambda machine, node: [machine.address(KERNEL_ARGUMENTS) - node.operands[1]],
        "The address that arrives in a register, so many bytes before a kernel's arguments.",
    ),
    ([BARRIER], nothing, "Waits until every wave of the workgroup has got here."),
    *(([record.ir], partial(_intrinsic, record), record.meaning) for record in _OWN),
)
