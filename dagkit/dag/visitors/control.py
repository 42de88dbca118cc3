"""Branches, returns, calls and other side effects."""

from dagkit.dag.builder import Builder
from dagkit.dag.node import Value
from dagkit.dag.types import ch
from dagkit.errors import Unsupported
from dagkit.ir.values import Instruction


def visit_branch(builder: Builder, branch: Instruction) -> list[Value]:
    """A branch becomes `br`, after a `brcond` if it has a condition.
    In LLVM: SelectionDAGBuilder::visitBr."""
    dag = builder.dag
    blocks = [builder.function.blocks[block] for block in branch.blocks]
    otherwise = blocks[-1]
    if len(blocks) == 2:
        taken = blocks[0]
        condition = builder.scalar(branch.operands[0])
        is_next = taken.number == builder.function.blocks[dag.block].number + 1
        if is_next and dag.target.prefers_fallthrough:
            condition = ~condition
            taken, otherwise = otherwise, taken
        destination = dag.node("BasicBlock", ch, detail=taken)
        dag.root = dag.node("brcond", ch, builder.control_root(), condition, destination)
    dag.root = dag.node("br", ch, builder.control_root(), dag.node("BasicBlock", ch, detail=otherwise))
    return []


def visit_return(builder: Builder, ret: Instruction) -> list[Value]:
    """The target puts each piece of the result where the caller expects it.  In LLVM: LowerReturn."""
    pieces = [piece for operand in ret.operands for piece in builder.pieces(operand)]
    builder.dag.root = builder.dag.target.lower_return(builder, builder.control_root(), pieces)
    return []


def visit_unreachable(builder: Builder, unreachable: Instruction) -> list[Value]:
    """Nothing gets here, so there is nothing to do.  In LLVM: SelectionDAGBuilder::visitUnreachable."""
    builder.control_root()
    return []


def visit_side_effect(builder: Builder, call: Instruction) -> list[Value]:
    """A trap, or a use of the stack pointer, joins the chain.  In LLVM: visitIntrinsicCall."""
    chain = builder.root()
    operands = [builder.scalar(argument) for argument in call.arguments]
    node = builder.dag.node(call.intrinsic, (*builder.types(call.type), ch), chain, *operands).node
    *values, builder.dag.root = node.results
    return values


def visit_call(builder: Builder, call: Instruction) -> list[Value]:
    """The target passes the arguments, calls, and collects the result.  In LLVM: LowerCall."""
    return builder.dag.target.lower_call(builder, call)


def visit_target_intrinsic(builder: Builder, call: Instruction) -> list[Value]:
    """Only the target knows this intrinsic.  In LLVM: SelectionDAGBuilder::visitTargetIntrinsic."""
    return builder.dag.target.lower_intrinsic(builder, call)


def refuse(builder: Builder, instruction: Instruction) -> list[Value]:
    raise Unsupported(f"the instruction '{instruction.opcode}'", instruction.position)
