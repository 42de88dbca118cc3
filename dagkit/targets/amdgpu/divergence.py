"""Where differences between lanes come from on AMDGPU.  In LLVM: GCNTTIImpl::isSourceOfDivergence."""

from dagkit.ir.types import I64, PointerType
from dagkit.ir.values import Argument, Function, Instruction, Local, Undef, Value
from dagkit.passes.uniformity import find_divergent
from dagkit.targets.amdgpu.attributes import control_intrinsic

KERNELS = ("amdgpu_kernel", "spir_kernel")
PER_LANE_POINTERS = (PointerType(5), PointerType(0))  # private memory, and flat pointers that may reach it
UNIFORM_INTRINSICS = (
    "amdgcn.workgroup.id",
    "amdgcn.kernarg.segment.ptr",
    "amdgcn.implicitarg.ptr",
    "amdgcn.dispatch.ptr",
)


def divergent_values(function: Function, undef_differs: bool = False) -> set[Local]:
    """The arguments, instructions and branches of a structured function that may differ between lanes.

    A lane that brings undef to a phi usually does not count, since nobody cares what it holds.
    """

    def is_source(value: Local) -> bool:
        if isinstance(value, Argument):
            return function.convention not in KERNELS and "inreg" not in value.attributes
        assert isinstance(value, Instruction)
        has_undef = value.opcode == "phi" and any(isinstance(each, Undef) for each in value.operands)
        return (has_undef and undef_differs) or differs_by_itself(value)

    return find_divergent(function, is_source, exempt=wave_masks(function))


def differs_by_itself(instruction: Instruction) -> bool:
    """Whether an instruction can give two lanes different results for the same operands."""
    if instruction.opcode == "load":
        return instruction.operands[0].type in PER_LANE_POINTERS
    if instruction.opcode == "freeze":  # each lane that brought undef to a phi has garbage of its own
        return isinstance(instruction.operands[0], Instruction)
    if instruction.opcode != "call":
        return False
    name = instruction.intrinsic
    return not name or (name.startswith("amdgcn.") and not name.startswith(UNIFORM_INTRINSICS))


def wave_masks(function: Function) -> set[Local]:
    """The i64 values that the control-flow intrinsics make and take, and the phis between them.

    A mask belongs to the wave and not to a lane, so it is uniform wherever it is.
    """
    work: list[Value] = []
    for call in filter(control_intrinsic, function.instructions()):
        work += [call, *call.arguments, *(user for user in call.users if user.opcode == "extractvalue")]
    masks: set[Local] = set()
    while work:
        value = work.pop()
        if isinstance(value, Instruction) and value.type == I64 and value not in masks:
            masks.add(value)
            if value.opcode == "phi":
                work += value.operands
    return masks
