"""The nodes that AMDGPU legalizes in its own way.  In LLVM: SITargetLowering::LowerOperation."""

from dagkit.dag.legalizer.expand_pairs import expand_add, expand_long_shift, halves, pair
from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.rules.extensions import extract_what_was_built
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import f32, i1, i16, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir.semantics import from_float
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.convention import KERNARG_REGISTER, kernarg_offset, v2i16
from dagkit.targets.amdgpu.intrinsics import lower_divergent_branch
from dagkit.targets.amdgpu.registers import FLAT, LOCAL, PRIVATE, SPACES


@rule("udiv")
def lower_division(dag: SelectionDAG, node: Node) -> Replacement:
    """There is no divider. x / y  ->  x * (1 / y), with the reciprocal estimated as a float and improved by
    Newton's method. The quotient is then at most 2 too small.
    In LLVM: AMDGPUTargetLowering::LowerUDIVREM."""
    if node.type == i1:
        return None
    x, y = node.operands
    if node.type == i64 and halves(x)[1].constant == halves(y)[1].constant == 0:
        return dag.resize(halves(x)[0].apply("udiv", halves(y)[0]), i64, "zero_extend")
    # The inverse is scaled by 2^bits, less a little, so that it is never too large.
    rounds = node.type.bits // 32
    scale = dag.constant(from_float(2.0**node.type.bits, 32) - 2 * rounds, f32)
    estimate = dag.node(nodes.RECIPROCAL, f32, dag.node("uint_to_fp", f32, y))
    inverse = dag.node("fp_to_uint", node.type, estimate.apply("fmul", scale))
    for _ in range(rounds):
        inverse += inverse.apply("mulhu", -y * inverse)
    quotient = x.apply("mulhu", inverse)
    remainder = x - quotient * y
    for _ in range(2):
        fits = dag.setcc(remainder, "setuge", y)
        quotient, remainder = (
            dag.select(fits, quotient + 1, quotient),
            dag.select(fits, remainder - y, remainder),
        )
    return quotient


@rule("add")
def expand_unless_address(dag: SelectionDAG, node: Node) -> Replacement:
    """A 64-bit sum is expanded to a pair, unless it is an address, whose offset may fold into the access.
    In LLVM: V_ADD_U64_PSEUDO stays whole until after selection."""
    is_address = all(user.opcode in ("load", "store") for user in node.users)
    is_address |= node.operands[0].opcode == nodes.KERNARG_POINTER
    return None if is_address or node.type != i64 else expand_add(dag, node)


@rule("truncate")
def lower_truncate_to_mask(dag: SelectionDAG, node: Node) -> Replacement:
    """Only a comparison can make a lane mask, so test the low bit.  In LLVM: a pattern for `trunc`."""
    return dag.setcc(dag.resize(node.operands[0], i32) & 1, "setne", 0) if node.type == i1 else None


@rule("load", "store")
def refuse_impossible_access(dag: SelectionDAG, node: Node) -> Replacement:
    memory = node.detail
    if memory.space not in SPACES.names or (memory.action == "store" and memory.space in SPACES.constant):
        raise Unsupported(f"a {memory.action} in address space {memory.space} on amdgpu", dag.position(node))
    return None


@rule("fdiv", "fsqrt")
def refuse_inexact_operation(dag: SelectionDAG, node: Node) -> Replacement:
    name = "floating-point division" if node.opcode == "fdiv" else "the square root"
    raise Unsupported(f"{name} ({node.opcode}) on amdgpu", dag.position(node))


@rule("load")
def lower_extending_load(dag: SelectionDAG, node: Node) -> Replacement:
    """A load extends to 32 bits at most, so one to 64 takes a second step.  In LLVM: LegalizeLoadOps."""
    if node.type != i64 or node.detail.type.bits > 32:
        return None
    value, chain = dag.load(i32, node.operands[0], node.operands[1], node.detail)
    return dag.resize(value, i64, node.detail.extension), chain


@rule("store")
def lower_truncating_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A store of at most 32 bits of a pair needs only its low half.  In LLVM: ExpandIntOp_STORE."""
    chain, value, address = node.operands
    if value.type != i64 or node.detail.type.bits > 32:
        return None
    return dag.store(chain, halves(value)[0], address, node.detail)


@rule("addrspacecast")
def lower_address_space_cast(dag: SelectionDAG, node: Node) -> Replacement:
    """A local or private pointer is the low half of a flat one, whose high half says which it is. Its
    null is -1. Other pointers are flat as they are.  In LLVM: SITargetLowering::lowerADDRSPACECAST."""
    (source, destination), pointer = node.detail, node.operands[0]
    if source not in SPACES.names or destination not in SPACES.names:
        raise Unsupported(
            f"a cast from address space {source} to {destination} on amdgpu", dag.position(node)
        )
    if source in (LOCAL, PRIVATE):
        flat = pair(pointer, halves(dag.node(nodes.APERTURE, i64, dag.constant(source, i32)))[1])
        if pointer.opcode != "FrameIndex":
            flat = dag.select(dag.setcc(pointer, "setne", -1), flat, dag.constant(0, i64))
        return dag.address_space_cast(flat, FLAT, destination)
    if destination in (LOCAL, PRIVATE):
        return dag.select(dag.setcc(pointer, "setne", 0), halves(pointer)[0], dag.constant(-1, i32))
    return pointer


@rule("ExternalSymbol")
def lower_kernel_arguments(dag: SelectionDAG, node: Node) -> Replacement:
    """The address of a kernel's arguments is in s[4:5].  In LLVM: lowerKernArgParameterPtr."""
    if node.detail != nodes.KERNEL_ARGUMENTS:
        return None
    register, _ = dag.copy_from_reg(dag.entry, dag.function.live_in(KERNARG_REGISTER), i64)
    offset = kernarg_offset(dag.target.triple)
    return dag.offset(dag.node(nodes.KERNARG_POINTER, i64, register, dag.constant(offset, i32)), offset)


LOWERINGS = [lower_divergent_branch, expand_long_shift, *rules_in(globals())]


@rule("CopyFromReg", "load")
def unpack_halves(dag: SelectionDAG, node: Node) -> Replacement:
    """An argument of two i16  ->  one word, cut in two.  In LLVM: v2i16 is legal, and needs no cutting."""
    if node.type != v2i16:
        return None
    chain, source = node.operands
    if node.opcode == "load":
        word, chain = dag.load(i32, chain, source, node.detail.part(i32, 0))
    else:
        word, chain = dag.copy_from_reg(chain, source.detail, i32)
    return dag.node("build_vector", v2i16, dag.resize(word, i16), dag.resize(word >> 16, i16)), chain


TYPE_LOWERINGS = [unpack_halves, extract_what_was_built]
