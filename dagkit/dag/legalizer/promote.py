"""Promotion: an operation on a narrow integer is done in a wider type.  In LLVM: LegalizeIntegerTypes.cpp.

The wide result is truncated back, so the DAG means the same after every step. When the user of that
`truncate` is promoted in its turn, it takes the wide value directly, and the `truncate` dies.
"""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule
from dagkit.dag.target import BOOLEAN_EXTENSIONS
from dagkit.dag.types import ValueType, ch
from dagkit.ops import EXTENSIONS

# What each operation needs in the new high bits of its operands.
_EXTENSION_FOR = {
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor", "shl", "freeze"), "any_extend"),
    **dict.fromkeys(("udiv", "urem", "umin", "umax", "srl", "ctpop"), "zero_extend"),
    **dict.fromkeys(("sdiv", "srem", "smin", "smax", "sra", "abs"), "sign_extend"),
}


def widen(dag: SelectionDAG, value: Value, type: ValueType, extension: str = "any_extend") -> Value:
    """A value in a wider, legal type.  In LLVM: GetPromotedInteger, and its ZExt and SExt forms."""
    narrow = value.type
    if dag.target.is_type_legal(narrow) or value.constant is not None:
        return dag.resize(value, type, extension)
    while value.opcode == "truncate" and not dag.target.is_type_legal(value.type):
        value = value.operands[0]
    wide = dag.resize(value, type)
    if extension == "any_extend" or type <= narrow:
        return wide
    return (wide & narrow.ones) if extension == "zero_extend" else dag.sign_extend_inreg(wide, narrow)


def _legal(dag: SelectionDAG, value: Value, extension: str = "any_extend") -> Value:
    """A value in the type that its register has."""
    return widen(dag, value, dag.target.register_type(value.type), extension)


def _legal_boolean(dag: SelectionDAG, condition: Value) -> Value:
    """In LLVM: PromoteTargetBoolean."""
    return _legal(dag, condition, BOOLEAN_EXTENSIONS[dag.boolean_contents])


def _wider(dag: SelectionDAG, type: ValueType) -> ValueType | None:
    return dag.target.wider_type(type) if type.is_integer else None


@rule(*_EXTENSION_FOR)
def promote_operation(dag: SelectionDAG, node: Node) -> Replacement:
    """op:narrow a, b  ->  truncate (op:wide a, b), with the high bits filled as the operation needs.
    In LLVM: DAGTypeLegalizer::PromoteIntegerResult."""
    if not (wide := _wider(dag, node.type)):
        return None
    count = 1 if node.opcode in ("shl", "srl", "sra") else 2  # a shift's amount has a type of its own
    operands = [widen(dag, operand, wide, _EXTENSION_FOR[node.opcode]) for operand in node.operands[:count]]
    dag.because(f"{dag.target.name} has no {node.opcode} on {node.type}, so it is done in {wide}.")
    return dag.resize(dag.node(node.opcode, wide, *operands, *node.operands[count:]), node.type)


@rule("ctlz", "cttz")
def promote_count(dag: SelectionDAG, node: Node) -> Replacement:
    """A count of zeros is done in a wider type, without counting the new bits.
    In LLVM: PromoteIntRes_CTLZ and PromoteIntRes_CTTZ."""
    if not (wide := _wider(dag, node.type)):
        return None
    value = widen(dag, node.operands[0], wide, "zero_extend")
    if node.opcode == "ctlz":
        count = value.apply("ctlz") - (wide.bits - node.type.bits)
    else:
        stop = 1 << node.type.bits  # a one just above the narrow value ends the count there
        count = (value | stop).apply("cttz")
    return dag.resize(count, node.type)


@rule(*EXTENSIONS, "truncate")
def promote_resize(dag: SelectionDAG, node: Node) -> Replacement:
    """An extension of a promoted value becomes a mask, a `sign_extend_inreg`, or nothing at all.
    In LLVM: PromoteIntOp_ZERO_EXTEND, and its like."""
    if dag.target.has_legal_types(node):
        return None
    if node.opcode == "truncate":  # one with an illegal result stays until its users are promoted
        return widen(dag, node.operands[0], node.type) if dag.target.is_type_legal(node.type) else None
    wide = dag.target.register_type(node.type)
    return dag.resize(widen(dag, node.operands[0], wide, node.opcode), node.type)


@rule("setcc")
def promote_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """A comparison's operands are extended in a way that keeps their order, or its result is widened.
    In LLVM: PromoteSetCCOperands and PromoteIntRes_SETCC."""
    a, b, code = node.operands
    if dag.target.is_type_legal(a.type) and not dag.target.is_type_legal(node.type):
        wide_result = dag.setcc(a, code.detail, b, dag.target.register_type(node.type))
        return dag.resize(wide_result, node.type)
    if not (wide := _wider(dag, a.type)):
        return None
    extension = "sign_extend" if code.detail in ("setlt", "setle", "setgt", "setge") else "zero_extend"
    return dag.setcc(widen(dag, a, wide, extension), code.detail, widen(dag, b, wide, extension), node.type)


@rule("select")
def promote_select(dag: SelectionDAG, node: Node) -> Replacement:
    """A select's condition becomes a wider boolean, or it chooses between wider values.
    In LLVM: PromoteIntOp_SELECT and PromoteIntRes_Select."""
    condition, *arms = node.operands
    if not dag.target.is_type_legal(condition.type):
        return dag.select(_legal_boolean(dag, condition), *arms)
    if not (wide := _wider(dag, node.type)):
        return None
    wide_arms = [widen(dag, arm, wide) for arm in arms]
    return dag.resize(dag.select(condition, *wide_arms), node.type)


@rule("brcond")
def promote_branch(dag: SelectionDAG, node: Node) -> Replacement:
    """A branch's condition becomes a wider boolean.  In LLVM: PromoteIntOp_BRCOND."""
    chain, condition, block = node.operands
    return dag.node("brcond", ch, chain, _legal_boolean(dag, condition), block)


@rule("sint_to_fp", "uint_to_fp")
def promote_int_to_float(dag: SelectionDAG, node: Node) -> Replacement:
    """The integer is extended first. That leaves room for a sign, so a signed conversion serves both.
    In LLVM: PromoteLegalINT_TO_FP."""
    if not (wide := _wider(dag, node.operands[0].type)):
        return None
    extension = "sign_extend" if node.opcode == "sint_to_fp" else "zero_extend"
    return dag.node("sint_to_fp", node.type, widen(dag, node.operands[0], wide, extension))


@rule("fp_to_sint", "fp_to_uint")
def promote_float_to_int(dag: SelectionDAG, node: Node) -> Replacement:
    """A wider signed integer holds every result that is defined.  In LLVM: PromoteLegalFP_TO_INT."""
    wide = _wider(dag, node.type)
    return dag.resize(dag.node("fp_to_sint", wide, *node.operands), node.type) if wide else None


@rule("load")
def promote_load(dag: SelectionDAG, node: Node) -> Replacement:
    """load:narrow  ->  truncate (an extending load of the same bytes).  In LLVM: PromoteIntRes_LOAD."""
    if dag.target.is_type_legal(node.type) or not (wide := _wider(dag, node.type)):
        return None
    value, chain = dag.load(wide, node.operands[0], node.operands[1], node.detail)
    return dag.resize(value, node.type), chain


@rule("store")
def promote_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A store of a narrow value  ->  a truncating store of the wide one.  In LLVM: PromoteIntOp_STORE."""
    chain, value, address = node.operands
    return dag.store(chain, _legal(dag, value), address, node.detail) if value.type.is_integer else None
