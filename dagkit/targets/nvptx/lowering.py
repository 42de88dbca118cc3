"""NVPTX's own nodes, and what it legalizes in its own way.  In LLVM: NVPTXISD and NVPTXISelLowering."""

from dataclasses import replace

from dagkit.dag.details import CastSpaces, MemOperand, Symbol
from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, Rule, SelectionDAG, rule
from dagkit.dag.rules.extensions import extract_what_was_built
from dagkit.dag.semantics import Machine, Operation
from dagkit.dag.types import ch, i1, vector
from dagkit.targets.gpu import refuse_impossible_access
from dagkit.targets.nodes import leave, nothing, tables
from dagkit.targets.nvptx.intrinsics import POSITIONS
from dagkit.targets.nvptx.subtarget import GENERIC, LOCAL, PARAM

RESULT = Symbol("func_retval0", PARAM, is_global=False)

# By the number of values that each moves.
STORE_RETVAL = {1: "NVPTXISD::StoreRetval", 2: "NVPTXISD::StoreRetvalV2", 4: "NVPTXISD::StoreRetvalV4"}
LOAD_VECTOR = {2: "NVPTXISD::LoadV2", 4: "NVPTXISD::LoadV4"}
STORE_VECTOR = {2: "NVPTXISD::StoreV2", 4: "NVPTXISD::StoreV4"}
RETURN = "NVPTXISD::RET_FLAG"
STACKSAVE, STACKRESTORE = "NVPTXISD::STACKSAVE", "NVPTXISD::STACKRESTORE"
DYNAMIC_STACKALLOC = "NVPTXISD::DYNAMIC_STACKALLOC"
BARRIER = "llvm.nvvm.barrier0"
SPECIAL_REGISTERS = {f"llvm.nvvm.read.ptx.sreg.{name}": f"%{name}" for name in POSITIONS}


def _as_in_ptx(memory: MemOperand, count: int) -> MemOperand:
    """`ld` and `st` move as many values as they have registers, and need an address aligned to them all."""
    type = vector(count, memory.type.element)
    return replace(memory, type=type, align=max(memory.align, type.size))


def store_vector(machine: Machine, operation: Operation) -> list[int]:
    *values, address = operation.operands
    lane = operation.detail.type.element
    joined = sum((value & lane.ones) << index * lane.bits for index, value in enumerate(values))
    machine.write(address, _as_in_ptx(operation.detail, len(values)), joined)
    return []


def store_retval(machine: Machine, operation: Operation) -> list[int]:
    offset, *values = operation.operands
    return store_vector(machine, operation._replace(operands=[*values, machine.address(RESULT) + offset]))


def load_vector(machine: Machine, operation: Operation) -> list[int]:
    memory = _as_in_ptx(operation.detail, len(operation.types) - 1)
    bits, type = machine.read(operation.operands[0], memory), memory.type
    return [bits >> index * type.bits & type.element.ones for index in range(type.lanes)]


def in_local_space(machine: Machine, operation: Operation) -> list[int]:
    """The stack nodes are the generic ones, on addresses in the stack's own space."""
    opcode = operation.opcode.removeprefix("NVPTXISD::").lower()
    return list(machine.generic(operation._replace(opcode=opcode, detail=CastSpaces(LOCAL, LOCAL))))


def special_register(machine: Machine, operation: Operation) -> list[int]:
    return [machine.position(SPECIAL_REGISTERS[operation.opcode].removeprefix("%"))]


MEANINGS, SEMANTICS = tables(
    (STORE_RETVAL.values(), store_retval, "Writes its values into the function's result, at a byte offset."),
    (LOAD_VECTOR.values(), load_vector, "Reads neighbouring values from memory in one access."),
    (STORE_VECTOR.values(), store_vector, "Writes neighbouring values to memory in one access."),
    (SPECIAL_REGISTERS, special_register, "Reads where this thread is in its block or grid."),
    ([RETURN], leave, "Returns from the function, after everything on its chain."),
    ([STACKSAVE], in_local_space, "Reads the stack pointer, which is an address in the local space."),
    ([STACKRESTORE], in_local_space, "Sets the stack pointer to an address in the local space."),
    ([DYNAMIC_STACKALLOC], in_local_space, "Takes bytes from the stack, and gives their local address."),
    ([BARRIER], nothing, "Waits until every thread of the block has got here."),
)


@rule("load")
def lower_vector_load(dag: SelectionDAG, node: Node) -> Replacement:
    """PTX has no vector registers: a vector load fills a scalar register for each lane.
    In LLVM: ReplaceLoadVector."""
    if not node.type.is_vector:
        return None
    types = (*[node.type.element] * node.type.lanes, ch)
    load = dag.node(LOAD_VECTOR[node.type.lanes], types, *node.operands, detail=node.detail)
    *lanes, chain = load.node.results
    return dag.node("build_vector", node.type, *lanes), chain


@rule("store")
def lower_vector_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A vector store takes a scalar register for each lane.
    In LLVM: NVPTXTargetLowering::LowerSTOREVector."""
    chain, value, address = node.operands
    if not value.type.is_vector:
        return None
    opcode = STORE_VECTOR[value.type.lanes]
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
    return dag.node(STACKRESTORE, ch, chain, dag.address_space_cast(pointer, GENERIC, LOCAL))


@rule("stacksave", "dynamic_stackalloc")
def lower_stack_address(dag: SelectionDAG, node: Node) -> Replacement:
    """PTX gives a local address, which is then cast to a generic pointer.
    In LLVM: NVPTXTargetLowering::LowerSTACKSAVE and LowerDYNAMIC_STACKALLOC."""
    local, chain = dag.node(f"NVPTXISD::{node.opcode.upper()}", node.types, *node.operands).node.results
    return dag.address_space_cast(local, LOCAL, GENERIC), chain


_ACCESSES = ("load", "store", *LOAD_VECTOR.values(), *STORE_VECTOR.values())
TYPE_LOWERINGS = [lower_vector_load, lower_vector_store, extract_what_was_built]
LOWERINGS = [
    lower_truncate_to_predicate,
    cast_through_generic,
    lower_stackrestore,
    lower_stack_address,
    Rule(refuse_impossible_access, _ACCESSES),
]
