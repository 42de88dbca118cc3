"""The intrinsics in the DAG, and the nodes that AMDGPU legalizes in its own way.  In LLVM: SIISelLowering."""

from dagkit.dag.builder import Builder
from dagkit.dag.legalizer import expand_pairs
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import data_operands
from dagkit.dag.rule import Replacement, Rule, rule
from dagkit.dag.rules.extensions import extract_what_was_built
from dagkit.dag.selection_dag import SelectionDAG, halves, pair
from dagkit.dag.types import ch, f32, i1, i16, i32, i64
from dagkit.errors import Unsupported
from dagkit.ir.types import I32, VOID
from dagkit.ir.values import Instruction
from dagkit.ops import from_float
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.attributes import attributes, control_intrinsic
from dagkit.targets.amdgpu.convention import KERNARG_REGISTER, kernarg_offset, kind_of, v2i16
from dagkit.targets.amdgpu.registers import FLAT, LOCAL, PRIVATE, SPACES, SREG_32, VGPR_32, physical
from dagkit.targets.gpu import refuse_impossible_access


def lower_intrinsic(builder: Builder, call: Instruction) -> list[Value] | None:
    """The pieces of the call's result, or None if AMDGPU does not know the intrinsic."""
    dag, opcode = builder.dag, f"llvm.{call.intrinsic}"
    signature = [call.type, *(argument.type for argument in call.arguments)]
    if name := control_intrinsic(call):
        return build_intrinsic_node(builder, call, has_chain=name not in attributes(dag.options).nomem)
    if opcode == nodes.BARRIER and signature == [VOID]:
        return build_intrinsic_node(builder, call, has_chain=True)
    if opcode in nodes.MEANINGS and "mbcnt" in opcode and signature == [I32] * 3:
        return build_intrinsic_node(builder, call, has_chain=False)
    if opcode in nodes.MEANINGS and opcode.startswith((nodes.WORKITEM_ID, nodes.WORKGROUP_ID)):
        return [_position(builder, call)]
    return None


def build_intrinsic_node(builder: Builder, call: Instruction, has_chain: bool) -> list[Value]:
    """A node on the chain is unlike any other, and is kept. Without a chain it is a value like any other:
    the CSE map merges it with its twins, and it dies if nothing uses it.
    In LLVM: INTRINSIC_W_CHAIN and INTRINSIC_WO_CHAIN, in SelectionDAGBuilder::visitTargetIntrinsic."""
    dag, opcode, types = builder.dag, f"llvm.{call.intrinsic}", builder.types(call.type)
    operands = [builder.scalar(argument) for argument in call.arguments]
    if not has_chain:
        return list(dag.node(opcode, types or [ch], *operands).node.results[: len(types)])
    *results, dag.root = dag.node(opcode, [*types, ch], builder.root(), *operands).node.results
    return results


def _position(builder: Builder, call: Instruction) -> Value:
    """Where a lane or its workgroup is. This arrives in a register."""
    dag, kind, opcode = builder.dag, kind_of(builder.function.source), f"llvm.{call.intrinsic}"
    if kind == "shader":
        raise Unsupported(f"{opcode} in a shader, which gets its position as an argument", call.position)
    axis = "xyz".index(opcode[-1])
    if opcode.startswith(nodes.WORKGROUP_ID):
        register, first_bit = physical((8 if kind == "kernel" else 12) + axis, SREG_32), []
    else:  # a function finds all three axes in v31, with ten bits for each
        register = physical(axis if kind == "kernel" else 31, VGPR_32)
        first_bit = [dag.constant(0 if kind == "kernel" else 10 * axis, i32)]
    value, _ = dag.copy_from_reg(dag.entry, builder.function.live_in(register), i32)
    return dag.node(opcode, i32, value, *first_bit)


@rule("br")
def lower_divergent_branch(dag: SelectionDAG, branch: Node) -> Replacement:
    """brcond (if c), arm; br join  ->  IF c, join; br arm. The same goes for `else` and `loop`.
    In LLVM: SITargetLowering::LowerBRCOND.

    If the intrinsic had a chain, the new node comes after all else in the block. If not, nothing holds it.
    """
    brcond, otherwise = branch.operands
    if brcond.opcode != "brcond":
        return None
    chain, condition, taken = brcond.operands
    intrinsic, opcode = condition.node, nodes.BRANCHES.get(condition.opcode.removeprefix("llvm.amdgcn."))
    if opcode is None:
        return None
    masks = [result for result in intrinsic.results[1:] if result.type != ch]
    exports = [user for mask in masks for user in mask.users]
    if not condition.has_one_use or any(user.opcode != "CopyToReg" for user in exports):
        raise Unsupported(f"another use of {condition.opcode} beside its branch", dag.position(intrinsic))
    dag.order = intrinsic.order
    # The copies of the mask to other blocks now come after the new node.
    replaced = {copy.results[0]: copy.operands[0] for copy in exports}
    types, operands = [mask.type for mask in masks], [*data_operands(intrinsic), otherwise]
    if intrinsic.chain:
        replaced[intrinsic.results[-1]] = intrinsic.chain
        new = dag.node(opcode, [*types, ch], chain, *operands)
        chain = new.node.results[-1]
    else:
        new = dag.node(opcode, types or [ch], *operands)
    for copy in exports:
        chain = dag.copy_to_reg(chain, copy.operands[1].detail, new)[0]
    return {**replaced, branch.results[0]: dag.node("br", ch, chain, taken)}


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
        quotient = dag.select(fits, quotient + 1, quotient)
        remainder = dag.select(fits, remainder - y, remainder)
    return quotient


@rule("add")
def expand_unless_address(dag: SelectionDAG, node: Node) -> Replacement:
    """A 64-bit sum is expanded to a pair, unless it is an address, whose offset may fold into the access.
    In LLVM: V_ADD_U64_PSEUDO stays whole until after selection."""
    is_address = all(user.opcode in ("load", "store") for user in node.users)
    is_address |= node.operands[0].opcode == nodes.KERNARG_POINTER
    return None if is_address or node.type != i64 else expand_pairs.expand_add(dag, node)


@rule("truncate")
def lower_truncate_to_mask(dag: SelectionDAG, node: Node) -> Replacement:
    """Only a comparison can make a lane mask, so test the low bit.  In LLVM: a pattern for `trunc`."""
    return dag.setcc(dag.resize(node.operands[0], i32) & 1, "setne", 0) if node.type == i1 else None


@rule("fdiv", "fsqrt")
def refuse_inexact_operation(dag: SelectionDAG, node: Node) -> Replacement:
    name = "floating-point division" if node.opcode == "fdiv" else "the square root"
    raise Unsupported(f"{name} ({node.opcode}) on amdgpu", dag.position(node))


@rule("addrspacecast")
def lower_address_space_cast(dag: SelectionDAG, node: Node) -> Replacement:
    """A local or private pointer is the low half of a flat one, whose high half says which it is. Its
    null is -1. Other pointers are flat as they are.  In LLVM: SITargetLowering::lowerADDRSPACECAST."""
    (source, destination), pointer = node.detail, node.operands[0]
    if source not in SPACES.names or destination not in SPACES.names:
        cause = f"a cast from address space {source} to {destination} on amdgpu"
        raise Unsupported(cause, dag.position(node))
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
LOWERINGS = [
    expand_pairs.expand_long_shift,
    lower_divergent_branch,
    lower_division,
    expand_unless_address,
    lower_truncate_to_mask,
    refuse_inexact_operation,
    lower_address_space_cast,
    lower_kernel_arguments,
    Rule(refuse_impossible_access, ("load", "store")),
    expand_pairs.lower_extending_load,
    expand_pairs.lower_truncating_store,
]
