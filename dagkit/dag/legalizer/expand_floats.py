"""Floating-point operations that a target lacks."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, rule
from dagkit.dag.types import i64
from dagkit.ops import float_classes, from_float, integer_range


@rule("fneg", "fabs", "fcopysign")
def expand_sign_operation(dag: SelectionDAG, node: Node) -> Replacement:
    """A float's sign is its top bit, so integer logic can change it.
    In LLVM: ExpandFCOPYSIGN, and its like."""
    x = dag.as_integer(node.operands[0])
    sign = 1 << (node.type.bits - 1)
    x = (x ^ sign) if node.opcode == "fneg" else (x & ~sign)
    if node.opcode == "fcopysign":
        x |= dag.as_integer(node.operands[1]) & sign
    return dag.bitcast(x, node.type)


@rule("fminnum", "fmaxnum")
def expand_float_min_max(dag: SelectionDAG, node: Node) -> Replacement:
    """Take the first operand if it wins, or if the second is a NaN. The two zeros compare equal, so there
    the sign decides.  In LLVM: expandFMINNUM_FMAXNUM."""
    a, b = node.operands
    is_minimum = node.opcode == "fminnum"
    wins = dag.setcc(a, "setolt" if is_minimum else "setogt", b)
    has_winning_sign = dag.setcc(dag.as_integer(a), "setlt" if is_minimum else "setge", 0)
    wins_a_tie = dag.setcc(a, "setoeq", b) & has_winning_sign
    return dag.select(wins | wins_a_tie | dag.setcc(b, "setuo", b), a, b)


@rule("uint_to_fp")
def expand_unsigned_to_float(dag: SelectionDAG, node: Node) -> Replacement:
    """If the top bit is set, halve the number (keeping its low bit, for rounding), convert, and double.
    In LLVM: SelectionDAGLegalize::ExpandLegalINT_TO_FP."""
    x = node.operands[0]
    if x.type != i64:
        return None
    half = dag.node("sint_to_fp", node.type, (x >> 1) | (x & 1))
    is_large = dag.setcc(x, "setlt", 0)
    return dag.select(is_large, half.apply("fadd", half), dag.node("sint_to_fp", node.type, x))


@rule("fp_to_uint")
def expand_float_to_unsigned(dag: SelectionDAG, node: Node) -> Replacement:
    """A float of 2^63 or more is brought down by that much, converted as signed, and put back.
    In LLVM: TargetLowering::expandFP_TO_UINT."""
    x = node.operands[0]
    if node.type != i64:
        return None
    limit = dag.constant(from_float(2.0**63, x.type.bits), x.type)
    reduced = x.apply("fsub", limit)
    small = dag.node("fp_to_sint", i64, x)
    large = dag.node("fp_to_sint", i64, reduced)
    return dag.select(dag.setcc(x, "setolt", limit), small, large ^ (1 << 63))


@rule("fp_to_sint_sat", "fp_to_uint_sat")
def expand_saturating_conversion(dag: SelectionDAG, node: Node) -> Replacement:
    """Convert, and put a limit in the place of what is out of range, and 0 in that of a NaN.
    In LLVM: TargetLowering::expandFP_TO_INT_SAT."""
    x = node.operands[0]
    lowest, highest = integer_range(node.type.bits, "sint" in node.opcode)
    result = dag.node(node.opcode.removesuffix("_sat"), node.type, x)
    too_low, too_high, is_nan = ("setolt", lowest, lowest), ("setoge", highest + 1, highest), ("setuo", 0, 0)
    for code, bound, limit in (too_low, too_high, is_nan):
        beyond = dag.setcc(x, code, from_float(bound, x.type.bits))
        result = dag.select(beyond, dag.constant(limit, node.type), result)
    return result


@rule("is_fpclass")
def expand_class_test(dag: SelectionDAG, node: Node) -> Replacement:
    """Each class of floats is a range of bit patterns, so compare as integers.
    In LLVM: TargetLowering::expandIS_FPCLASS."""
    x, wanted = dag.as_integer(node.operands[0]), node.operands[1].detail
    found = dag.constant(0, node.type)
    for patterns in float_classes(x.type.bits, wanted):
        found |= dag.setcc(x - patterns.start, "setult", patterns.stop - patterns.start)
    return found
