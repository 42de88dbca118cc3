"""The nodes that only NVPTX has, and what each computes.  In LLVM: NVPTXISD."""

from collections.abc import Iterable

from dagkit.dag.node import CastSpaces, Symbol
from dagkit.dag.target import Machine, Operation, Semantics
from dagkit.targets.nvptx.subtarget import LOCAL, PARAM

RESULT = Symbol("func_retval0", PARAM, is_global=False)

# By the number of values that each moves.
STORE_RETVAL = {1: "NVPTXISD::StoreRetval", 2: "NVPTXISD::StoreRetvalV2", 4: "NVPTXISD::StoreRetvalV4"}
LOAD_VECTOR = {2: "NVPTXISD::LoadV2", 4: "NVPTXISD::LoadV4"}
STORE_VECTOR = {2: "NVPTXISD::StoreV2", 4: "NVPTXISD::StoreV4"}
RETURN = "NVPTXISD::RET_FLAG"
STACKSAVE, STACKRESTORE = "NVPTXISD::STACKSAVE", "NVPTXISD::STACKRESTORE"
DYNAMIC_STACKALLOC = "NVPTXISD::DYNAMIC_STACKALLOC"
BARRIER = "llvm.nvvm.barrier0"
SPECIAL_REGISTERS = {
    f"llvm.nvvm.read.ptx.sreg.{name}.{axis}": f"%{name}.{axis}"
    for name in ("tid", "ntid", "ctaid", "nctaid")
    for axis in "xyz"
}


def store_vector(machine: Machine, operation: Operation) -> list[int]:
    *values, address = operation.operands
    lane = operation.detail.type.element
    joined = sum((value & lane.ones) << index * lane.bits for index, value in enumerate(values))
    machine.write(address, operation.detail, joined)
    return []


def store_retval(machine: Machine, operation: Operation) -> list[int]:
    offset, *values = operation.operands
    return store_vector(machine, operation._replace(operands=[*values, machine.address(RESULT) + offset]))


def load_vector(machine: Machine, operation: Operation) -> list[int]:
    bits, type = machine.read(operation.operands[0], operation.detail), operation.detail.type
    return [bits >> index * type.bits & type.element.ones for index in range(type.lanes)]


def leave(machine: Machine, operation: Operation) -> list[int]:
    machine.leave()
    return []


def in_local_space(machine: Machine, operation: Operation) -> list[int]:
    """The stack nodes are the generic ones, on addresses in the stack's own space."""
    opcode = operation.opcode.removeprefix("NVPTXISD::").lower()
    return list(machine.generic(operation._replace(opcode=opcode, detail=CastSpaces(LOCAL, LOCAL))))


def special_register(machine: Machine, operation: Operation) -> list[int]:
    return [machine.position(SPECIAL_REGISTERS[operation.opcode].removeprefix("%"))]


_NODES: list[tuple[Iterable[str], Semantics, str]] = [
    (STORE_RETVAL.values(), store_retval, "Writes its values into the function's result, at a byte offset."),
    (LOAD_VECTOR.values(), load_vector, "Reads neighbouring values from memory in one access."),
    (STORE_VECTOR.values(), store_vector, "Writes neighbouring values to memory in one access."),
    (SPECIAL_REGISTERS, special_register, "Reads where this thread is in its block or grid."),
    ([RETURN], leave, "Returns from the function, after everything on its chain."),
    ([STACKSAVE], in_local_space, "Reads the stack pointer, which is an address in the local space."),
    ([STACKRESTORE], in_local_space, "Sets the stack pointer to an address in the local space."),
    ([DYNAMIC_STACKALLOC], in_local_space, "Takes bytes from the stack, and gives their local address."),
    ([BARRIER], lambda machine, operation: [], "Waits until every thread of the block has got here."),
]
MEANINGS = {opcode: meaning for opcodes, _, meaning in _NODES for opcode in opcodes}
SEMANTICS = {opcode: semantics for opcodes, semantics, _ in _NODES for opcode in opcodes}
