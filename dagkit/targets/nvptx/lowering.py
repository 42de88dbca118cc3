"""NVPTX's own rules: the StoreRetval patch, and the nodes that it legalizes in its own way."""

from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.rules.extensions import extract_what_was_built
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i1
from dagkit.errors import Unsupported
from dagkit.targets.nvptx import nodes
from dagkit.targets.nvptx.subtarget import GENERIC, LOCAL, SPACES


@rule("NVPTXISD::StoreRetval", "NVPTXISD::StoreRetvalV2", "NVPTXISD::StoreRetvalV4")
def drop_undefined_result(dag: SelectionDAG, node: Node) -> Replacement:
    """A StoreRetval of nothing but undef  ->  its input chain: the caller may find anything there.
    In LLVM: PerformStoreRetvalCombine."""
    chain, _offset, *values = node.operands
    if all(value.is_undef for value in values):
        return chain  # not the entry token, which would cut off every store before this one
    return dag.decline("it stores a value that is defined")


@rule("load")
def lower_vector_load(dag: SelectionDAG, node: Node) -> Replacement:
    """PTX has no vector registers: a vector load fills a scalar register for each lane.
    In LLVM: ReplaceLoadVector."""
    if not node.type.is_vector:
        return None
    types = (*[node.type.element] * node.type.lanes, ch)
    load = dag.node(nodes.LOAD_VECTOR[node.type.lanes], types, *node.operands, detail=node.detail)
    *lanes, chain = load.node.results
    return dag.node("build_vector", node.type, *lanes), chain


@rule("store")
def lower_vector_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A vector store takes a scalar register for each lane.
    In LLVM: NVPTXTargetLowering::LowerSTOREVector."""
    chain, value, address = node.operands
    if not value.type.is_vector:
        return None
    opcode = nodes.STORE_VECTOR[value.type.lanes]
    return dag.node(opcode, ch, chain, *dag.lanes(value), address, detail=node.detail)


@rule("truncate")
def lower_truncate_to_predicate(dag: SelectionDAG, node: Node) -> Replacement:
    """Only a comparison can set a predicate register, so test the low bit.
    In LLVM: a pattern for `trunc`."""
    return dag.setcc(node.operands[0] & 1, "setne", 0) if node.type == i1 else None


@rule("addrspacecast")
def cast_through_generic(dag: SelectionDAG, node: Node) -> Replacement:
    """`cvta` goes to or from the generic space, so any other cast takes two.  In LLVM: LowerADDRSPACECAST."""
    source, destination = node.detail
    if GENERIC in (source, destination):
        return None
    generic = dag.address_space_cast(node.operands[0], source, GENERIC)
    return dag.address_space_cast(generic, GENERIC, destination)


@rule("stackrestore")
def lower_stackrestore(dag: SelectionDAG, node: Node) -> Replacement:
    """PTX's stack pointer is a local address, so the generic pointer is cast first.
    In LLVM: NVPTXTargetLowering::LowerSTACKRESTORE."""
    chain, pointer = node.operands
    return dag.node(nodes.STACKRESTORE, ch, chain, dag.address_space_cast(pointer, GENERIC, LOCAL))


@rule("stacksave", "dynamic_stackalloc")
def lower_stack_address(dag: SelectionDAG, node: Node) -> Replacement:
    """PTX gives a local address, which is then cast to a generic pointer.
    In LLVM: NVPTXTargetLowering::LowerSTACKSAVE and LowerDYNAMIC_STACKALLOC."""
    local, chain = dag.node(f"NVPTXISD::{node.opcode.upper()}", node.types, *node.operands).node.results
    return dag.address_space_cast(local, LOCAL, GENERIC), chain


@rule("load", "store", *nodes.LOAD_VECTOR.values(), *nodes.STORE_VECTOR.values())
def refuse_impossible_access(dag: SelectionDAG, node: Node) -> Replacement:
    memory = node.detail
    if memory.space not in SPACES.names or (memory.action == "store" and memory.space in SPACES.constant):
        raise Unsupported(f"a {memory.action} in address space {memory.space} on nvptx", dag.position(node))
    return None


TYPE_LOWERINGS = [lower_vector_load, lower_vector_store, extract_what_was_built]
LOWERINGS = [each for each in rules_in(globals()) if each not in (drop_undefined_result, *TYPE_LOWERINGS)]
