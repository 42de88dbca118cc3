"""The intrinsics in the DAG: how their nodes are built, and how a branch on one is lowered."""

from dagkit.dag.builder import Builder
from dagkit.dag.node import Node, Value
from dagkit.dag.patterns import data_operands
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ch, i32
from dagkit.errors import Unsupported
from dagkit.ir.types import I32, VOID
from dagkit.ir.values import Instruction
from dagkit.targets.amdgpu import nodes
from dagkit.targets.amdgpu.attributes import attributes, control_intrinsic
from dagkit.targets.amdgpu.convention import kind_of, workgroup_register, workitem_field


def lower_intrinsic(builder: Builder, call: Instruction) -> list[Value] | None:
    """The pieces of the call's result, or None if AMDGPU does not know the intrinsic."""
    dag, opcode = builder.dag, f"llvm.{call.intrinsic}"
    signature = [call.type, *(each.type for each in call.arguments)]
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
    operands = [builder.scalar(each) for each in call.arguments]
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
    is_lane = opcode.startswith(nodes.WORKITEM_ID)
    register, *start = workitem_field(kind, axis) if is_lane else (workgroup_register(kind, axis),)
    value, _ = dag.copy_from_reg(dag.entry, builder.function.live_in(register), i32)
    return dag.node(opcode, i32, value, *(dag.constant(each, i32) for each in start))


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
    masks = [each for each in intrinsic.results[1:] if each.type != ch]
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
