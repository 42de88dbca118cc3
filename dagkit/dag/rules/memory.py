"""Loads and stores that can be dropped or improved by looking only at their neighbours."""

from dataclasses import replace

from dagkit.dag.rule import Node, Replacement, SelectionDAG, Value, rule

_VOLATILE = "a volatile access must happen as it was written"


def _same_place(a: Node, b: Node) -> bool:
    """Whether two loads or stores touch exactly the same bytes. The address is the last operand of each."""
    same_address = a.operands[-1] is b.operands[-1] and a.detail.space == b.detail.space
    return same_address and a.detail.type == b.detail.type


@rule("load")
def drop_unused_load(dag: SelectionDAG, node: Node) -> Replacement:
    """A load whose value nobody uses  ->  its input chain.  In LLVM: DAGCombiner::visitLOAD."""
    value, chain = node.results
    if value.users:
        return None
    return dag.decline(_VOLATILE) if node.detail.volatile else {chain: node.operands[0]}


@rule("load")
def forward_stored_value(dag: SelectionDAG, node: Node) -> Replacement:
    """A load of what has just been stored  ->  the stored value.  In LLVM: ForwardStoreValueToDirectLoad."""
    chain = node.operands[0]
    if chain.opcode != "store" or not _same_place(node, chain.node):
        return None
    if node.detail.volatile or chain.detail.volatile:
        return dag.decline(_VOLATILE)
    stored = chain.operands[1]
    return (stored, chain) if stored.type == node.type == node.detail.type else None


@rule("store")
def drop_store_of_undef(dag: SelectionDAG, node: Node) -> Replacement:
    """A store of undef  ->  its input chain: what memory held before is as good.
    In LLVM: DAGCombiner::visitSTORE."""
    chain, value, _ = node.operands
    if not value.is_undef:
        return None
    return dag.decline(_VOLATILE) if node.detail.volatile else chain


@rule("store")
def drop_store_of_loaded_value(dag: SelectionDAG, node: Node) -> Replacement:
    """A store of what has just been loaded from there  ->  its input chain.
    In LLVM: DAGCombiner::visitSTORE."""
    chain, value, _ = node.operands
    if value.opcode != "load" or chain.node is not value.node or not _same_place(node, value.node):
        return None
    return dag.decline(_VOLATILE) if node.detail.volatile else chain


@rule("store")
def drop_overwritten_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A store that the next one overwrites, with nothing in between to see it, is deleted.
    In LLVM: DAGCombiner::visitSTORE."""
    earlier = node.operands[0]
    if earlier.opcode != "store" or not earlier.has_one_use or not _same_place(node, earlier.node):
        return None
    if node.detail.volatile or earlier.detail.volatile:
        return dag.decline(_VOLATILE)
    return {earlier: earlier.operands[0]}


@rule("zero_extend", "sign_extend", "any_extend")
def extend_while_loading(dag: SelectionDAG, node: Node) -> Replacement:
    """zext (load p)  ->  one extending load.  In LLVM: tryToFoldExtOfLoad."""
    load = node.operands[0]
    if load.opcode != "load":
        return None
    is_extending = load.type != load.detail.type
    if is_extending and load.detail.extension != node.opcode:
        return None
    return _extending_load(dag, node, load, node.opcode)


@rule("and", "sign_extend_inreg")
def choose_load_extension(dag: SelectionDAG, node: Node) -> Replacement:
    """(anyext load p) & 255  ->  zext load p: the load can fill the high bits itself.
    In LLVM: DAGCombiner::visitAND and visitSIGN_EXTEND_INREG."""
    load, narrow = node.operands
    if load.opcode != "load" or load.type == load.detail.type:
        return None
    if node.opcode == "and" and narrow.constant == load.detail.type.ones:
        return _extending_load(dag, node, load, "zero_extend")
    if node.opcode == "sign_extend_inreg" and narrow.detail == load.detail.type:
        return _extending_load(dag, node, load, "sign_extend")
    return None


def _extending_load(dag: SelectionDAG, node: Node, load: Value, extension: str) -> Replacement:
    if load.detail.type.bits not in (8, 16, 32):
        return None
    if not load.has_one_use:
        return dag.decline("the loaded value has other users, so it would be loaded twice")
    chain, address = load.operands
    value, after = dag.load(node.type, chain, address, replace(load.detail, extension=extension))
    return {node.results[0]: value, load.node.results[1]: after}
