"""Changes of width and of type, and putting together what is then taken apart."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, rule
from dagkit.ops import EXTENSIONS, signed


@rule(*EXTENSIONS)
def extend_once(dag: SelectionDAG, node: Node) -> Replacement:
    """zext (zext x)  ->  zext x: one extension does the work of two.
    In LLVM: DAGCombiner::visitZERO_EXTEND."""
    inner = node.operands[0]
    agrees = inner.opcode in EXTENSIONS and node.opcode in (inner.opcode, "any_extend")
    if agrees or inner.opcode == "zero_extend":  # after a zext the sign is 0, so a sext adds zeros too
        return dag.resize(inner.operands[0], node.type, inner.opcode)
    return None


@rule("truncate")
def truncate_the_source(dag: SelectionDAG, node: Node) -> Replacement:
    """trunc (zext x)  ->  x at the right width: bits that are added and then dropped need not be added.
    In LLVM: DAGCombiner::visitTRUNCATE."""
    inner = node.operands[0]
    if inner.opcode not in (*EXTENSIONS, "truncate"):
        return None
    return dag.resize(inner.operands[0], node.type, inner.opcode)


@rule(*EXTENSIONS)
def extend_in_place(dag: SelectionDAG, node: Node) -> Replacement:
    """zext (trunc x)  ->  x & mask: the value never has to leave its wide register.
    In LLVM: DAGCombiner::visitZERO_EXTEND and visitSIGN_EXTEND."""
    narrow = node.operands[0]
    if narrow.opcode != "truncate" or narrow.operands[0].type != node.type:
        return None
    wide = narrow.operands[0]
    if node.opcode == "any_extend":
        return wide
    if node.opcode == "zero_extend":
        return wide & narrow.type.ones
    return dag.sign_extend_inreg(wide, narrow.type)


@rule("sign_extend_inreg")
def drop_sign_extension(dag: SelectionDAG, node: Node) -> Replacement:
    """sign_extend_inreg x  ->  x, when its high bits already copy the sign.
    In LLVM: DAGCombiner::visitSIGN_EXTEND_INREG."""
    x, narrow = node.operands[0], node.operands[1].detail
    if x.constant is not None:
        return dag.constant(signed(x.constant & narrow.ones, narrow.bits), node.type)
    return x if dag.sign_bits(x) > node.type.bits - narrow.bits else None


@rule("bitcast")
def bitcast_once(dag: SelectionDAG, node: Node) -> Replacement:
    """bitcast (bitcast x)  ->  x, or one bitcast.  In LLVM: DAGCombiner::visitBITCAST."""
    inner = node.operands[0]
    return dag.bitcast(inner.operands[0], node.type) if inner.opcode == "bitcast" else None


@rule("extract_vector_elt", "extract_element")
def extract_what_was_built(dag: SelectionDAG, node: Node) -> Replacement:
    """(build_vector a, b)[1]  ->  b: the part is at hand.  In LLVM: DAGCombiner::visitEXTRACT_VECTOR_ELT."""
    whole, index = node.operands
    if whole.opcode not in ("build_vector", "build_pair") or index.constant is None:
        return None
    return whole.operands[index.constant]


@rule("build_vector", "build_pair")
def build_what_was_extracted(dag: SelectionDAG, node: Node) -> Replacement:
    """build_vector v[0], v[1]  ->  v: the whole is at hand.  In LLVM: DAGCombiner::visitBUILD_VECTOR."""
    parts = node.operands
    if any(part.opcode not in ("extract_vector_elt", "extract_element") for part in parts):
        return None
    whole = parts[0].operands[0]
    sources = [(part.operands[0], part.operands[1].constant) for part in parts]
    in_order = sources == [(whole, index) for index in range(len(parts))]
    return whole if in_order and whole.type == node.type else None
