"""Guards of the stack that IR may ask for. dagkit emits none, so it refuses a function that needs one."""

from dagkit.dag.convention import signature_at
from dagkit.dag.function import FunctionLowering
from dagkit.errors import Unsupported
from dagkit.ir.types import I8, ArrayType, StructType, Type
from dagkit.ir.values import Constant, Function, Instruction

PAGE_BYTES = 4096
SAVED_REGISTER_BYTES = 256  # more than any prologue pushes


def refuse_stack_guards(function: FunctionLowering) -> None:
    source = function.source
    for level in ("sspreq", "sspstrong", "ssp"):
        if level in source.attributes and _needs_protector(source, level):
            cause = f"a stack protector ({level}) for {source}; clang leaves it out with -fno-stack-protector"
            raise Unsupported(cause, source.position)
    if '"probe-stack"' in source.attributes and _may_skip_a_page(function):
        raise Unsupported(f'stack probes ("probe-stack") for the large frame of {source}', source.position)


def _allocas(function: Function) -> list[Instruction]:
    return [instruction for instruction in function.instructions() if instruction.opcode == "alloca"]


def _needs_protector(function: Function, level: str) -> bool:
    """`ssp` guards buffers of bytes, and `sspstrong` any array and whatever has its address taken.
    In LLVM: SSPLayoutAnalysis::requiresStackProtector."""
    for alloca in _allocas(function):
        count, elements = alloca.operands[0], _array_elements(alloca.element_type)
        if I8 in elements or not (isinstance(count, Constant) and count.bits == 1):
            return True
        if level == "sspstrong" and (elements or _is_address_taken(alloca)):
            return True
    return level == "sspreq"


def _array_elements(type: Type) -> list[Type]:
    """The element type of an array, or of each array in a struct."""
    if isinstance(type, StructType):
        return [element for field in type.fields for element in _array_elements(field)]
    return [type.element] if isinstance(type, ArrayType) else []


def _is_address_taken(pointer: Instruction) -> bool:
    for user, index, _ in pointer.uses():
        is_access = (user.opcode, index) in (("load", 0), ("store", 1))
        is_marker = user.intrinsic.startswith("lifetime")
        is_field = user.opcode == "getelementptr" and all(isinstance(x, Constant) for x in user.operands[1:])
        if not (is_access or is_marker or (is_field and not _is_address_taken(user))):
            return True
    return False


def _may_skip_a_page(function: FunctionLowering) -> bool:
    """Whether the stack pointer could move past the guard page at the stack's end in one step."""
    source = function.source
    for alloca in _allocas(source):
        if alloca.block is not source.blocks[0] or not isinstance(alloca.operands[0], Constant):
            return True
    outgoing = (function.target.convention(signature_at(call)).stack_bytes for call in source.calls())
    frame = sum(slot.size + slot.align for slot in function.machine.frame)
    return SAVED_REGISTER_BYTES + frame + max(outgoing, default=0) >= PAGE_BYTES
