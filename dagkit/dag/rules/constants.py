"""Constant folding, and what may be done with `undef`."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, rule
from dagkit.ops import COMMUTATIVE, OPCODES, compare, compute

# A choice between operands, or between an operand's halves, has rules of its own.
_COMPUTED = [name for name, op in OPCODES.items() if op.compute and name not in ("select", "extract_element")]
# With an undefined operand, these can give any result at all.
_PASS_UNDEF_ON = ("add", "sub", "xor", "truncate", "any_extend", "bitcast")


@rule(*_COMPUTED)
def fold_constants(dag: SelectionDAG, node: Node) -> Replacement:
    """2 + 3  ->  5: an operation on constants is done now.  In LLVM: SelectionDAG::FoldConstantArithmetic."""
    operands = [operand.constant for operand in node.operands if operand.constant is not None]
    if len(operands) < len(node.operands) or node.type.is_vector or len(node.types) > 1:
        return None
    result = compute(node.opcode, operands, node.operands[0].type.bits, node.type.bits)
    return dag.undef(node.type) if result is None else dag.constant(result, node.type)


@rule("setcc")
def fold_constant_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """2 < 3  ->  true: a comparison of constants is done now.  In LLVM: SelectionDAG::FoldSetCC."""
    a, b, code = node.operands
    if a.constant is None or b.constant is None:
        return None
    answer = compare(code.detail, a.constant, b.constant, a.type.bits, a.type.is_float)
    return dag.boolean(bool(answer), node.type)


@rule(*_COMPUTED)
def fold_undef(dag: SelectionDAG, node: Node) -> Replacement:
    """x + undef  ->  undef. But x & undef cannot be just anything, so there undef is taken to be zero.
    In LLVM: SelectionDAG::getNode."""
    if not any(operand.is_undef for operand in node.operands):
        return None
    if node.opcode in _PASS_UNDEF_ON:
        return dag.undef(node.type)
    operands = (dag.constant(0, operand.type) if operand.is_undef else operand for operand in node.operands)
    return dag.node(node.opcode, node.types, *operands).node.results


@rule(*COMMUTATIVE)
def constant_to_the_right(dag: SelectionDAG, node: Node) -> Replacement:
    """c + x  ->  x + c, so that other rules need look on one side only.
    In LLVM: DAGCombiner::visitADDLike."""
    a, b = node.operands
    if a.constant is None or b.constant is not None:
        return None
    return dag.node(node.opcode, node.type, b, a, flags=node.flags)
