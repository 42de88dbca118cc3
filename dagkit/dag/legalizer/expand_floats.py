"""Floating-point operations that a target lacks."""

from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import i64
from dagkit.ir.semantics import from_float


@rule("fneg", "fabs", "fcopysign")
def expand_sign_operation(dag: SelectionDAG, node: Node) -> Replacement:
    """A float's sign is its top bit, so integer logic can change it.
    In LLVM: ExpandFCOPYSIGN, and its like."""
    x, sign = dag.as_integer(node.operands[0]), 1 << node.type.bits - 1
    x = x ^ sign if node.opcode == "fneg" else x & ~sign
    if node.opcode == "fcopysign":
        x |= dag.as_integer(node.operands[1]) & sign
    return dag.bitcast(x, node.type)


@rule("fminnum", "fmaxnum")
def expand_float_min_max(dag: SelectionDAG, node: Node) -> Replacement:
    """Take the first operand if it wins, or if the second is a NaN.  In LLVM: expandFMINNUM_FMAXNUM."""
    a, b = node.operands
    wins = dag.setcc(a, "setolt" if node.opcode == "fminnum" else "setogt", b)
    return dag.select(wins | dag.setcc(b, "setuo", b), a, b)


@rule("uint_to_fp")
def expand_unsigned_to_float(dag: SelectionDAG, node: Node) -> Replacement:
    """If the top bit is set, halve the number (keeping its low bit, for rounding), convert, and double.
    In LLVM: SelectionDAGLegalize::ExpandLegalINT_TO_FP."""
    x = node.operands[0]
    if x.type != i64:
        return None
    half = dag.node("sint_to_fp", node.type, x >> 1 | x & 1)
    return dag.select(
        dag.setcc(x, "setlt", 0), half.apply("fadd", half), dag.node("sint_to_fp", node.type, x)
    )


@rule("fp_to_uint")
def expand_float_to_unsigned(dag: SelectionDAG, node: Node) -> Replacement:
    """A float of 2^63 or more is brought down by that much, converted as signed, and put back.
    In LLVM: TargetLowering::expandFP_TO_UINT."""
    x = node.operands[0]
    if node.type != i64:
        return None
    limit = dag.constant(from_float(2.0**63, x.type.bits), x.type)
    small, large = (dag.node("fp_to_sint", i64, each) for each in (x, x.apply("fsub", limit)))
    return dag.select(dag.setcc(x, "setolt", limit), small, large ^ 1 << 63)


RULES = rules_in(globals())
