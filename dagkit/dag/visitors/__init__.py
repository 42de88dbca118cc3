"""One function for each kind of IR instruction. Each gives the pieces of the instruction's result."""

from dagkit.dag.builder import Builder, Visitor
from dagkit.dag.node import Value
from dagkit.dag.visitors import control, memory, values
from dagkit.ir.values import Instruction
from dagkit.ops import REDUCTIONS


def visit_hint(builder: Builder, call: Instruction) -> list[Value]:
    """A hint to the optimiser needs no code."""
    return builder.pieces(call.operands[0]) if builder.types(call.type) else []


INSTRUCTIONS: dict[str, Visitor] = {
    "icmp": values.visit_compare,
    "fcmp": values.visit_compare,
    "select": values.visit_select,
    "ptrtoint": values.visit_pointer_conversion,
    "ptrtoaddr": values.visit_pointer_conversion,
    "inttoptr": values.visit_pointer_conversion,
    "addrspacecast": memory.visit_addrspacecast,
    "getelementptr": memory.visit_getelementptr,
    "load": memory.visit_load,
    "store": memory.visit_store,
    "alloca": memory.visit_dynamic_alloca,
    "bitcast": values.visit_bitcast,
    "extractvalue": values.visit_extractvalue,
    "insertvalue": values.visit_insertvalue,
    "extractelement": values.visit_extractelement,
    "insertelement": values.visit_insertelement,
    "shufflevector": values.visit_shufflevector,
    "br": control.visit_branch,
    "ret": control.visit_return,
    "unreachable": control.visit_unreachable,
    "call": control.visit_call,
}

HINTS = ("lifetime.start", "lifetime.end", "assume", "expect", "expect.with.probability")
INTRINSICS: dict[str, Visitor] = {
    **dict.fromkeys(HINTS, visit_hint),
    **{f"vector.reduce.{name}": values.visit_reduction for name in REDUCTIONS},
    "fmuladd": values.visit_fmuladd,
    "memcpy": memory.visit_memory_transfer,
    "memmove": memory.visit_memory_transfer,
    "memset": memory.visit_memset,
    "load.relative": memory.visit_load_relative,
    **dict.fromkeys(("stacksave", "stackrestore", "trap"), control.visit_side_effect),
}


def visitor_for(instruction: Instruction) -> Visitor:
    intrinsic = instruction.intrinsic
    name = intrinsic or instruction.opcode
    if visitor := (INTRINSICS if intrinsic else INSTRUCTIONS).get(name):
        return visitor
    op = instruction.op
    if op and op.name:  # the DAG has an opcode of the same meaning
        return values.visit_with_overflow if op.overflow else values.visit_operation
    return control.visit_target_intrinsic if intrinsic else control.refuse
