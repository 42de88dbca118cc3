"""A struct that is passed by value arrives in the `param` space, which can be read but not written."""

from dagkit.ir import intrinsics
from dagkit.ir.types import I1, I32, I64, VOID, PointerType
from dagkit.ir.values import Argument, Constant, Function, Instruction, Local
from dagkit.passes.context import Context
from dagkit.targets.nvptx.parameters import passed_as
from dagkit.targets.nvptx.registers import PARAM


def lower_byval_arguments(function: Function, context: Context) -> None:
    """A byval argument that is only loaded from is read in the `param` space. Any other is copied first.
    In LLVM: NVPTXLowerArgs."""
    for argument in function.arguments:
        if "byval" not in argument.attributes:
            continue
        if pointers := _pointers_only_read(argument):
            for pointer in pointers:
                pointer.type = PointerType(PARAM)
            reason = f"{argument} is only loaded from, so it is read where it arrives, in the param space."
        else:
            _copy_to_stack(argument, function, context)
            reason = f"{argument} is written or escapes, so it is copied from the param space to the stack."
        context.listing.step(lower_byval_arguments, reason)


def _pointers_only_read(argument: Argument) -> list[Local]:
    """The argument and the pointers made from it, or nothing if any has a use other than a load."""
    pointers: list[Local] = [argument]
    for pointer in pointers:
        for user in pointer.users:
            if user.opcode in ("getelementptr", "bitcast") and user.type == pointer.type:
                pointers.append(user)
            elif user.opcode != "load":
                return []
    return pointers


def _copy_to_stack(argument: Argument, function: Function, context: Context) -> None:
    type, align = passed_as(argument, context.module.layout)
    name, where = function.fresh_name("copy"), argument.position
    copy = Instruction("alloca", argument.type, [Constant(I32, 1)], name=name, element_type=type, align=align)
    argument.replace_all_uses_with(copy)
    argument.type = PointerType(PARAM)
    operands = [copy, argument, Constant(I64, context.module.layout.size(type)), Constant(I1, 0)]
    types = [operand.type for operand in operands]
    memcpy = intrinsics.declare(context.module, intrinsics.mangle("memcpy", *types[:3]), VOID, types)
    aligned = [{"align": align}, {"align": align}, {}, {}]
    call = Instruction("call", VOID, [*operands, memcpy], argument_attributes=aligned, position=where)  # type: ignore[arg-type]
    function.blocks[0].insert(0, copy)
    function.blocks[0].insert(1, call)
