"""Branches, returns and calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dagkit.dag.node import Value
from dagkit.dag.types import ch
from dagkit.errors import Unsupported
from dagkit.ir.values import Instruction

if TYPE_CHECKING:
    from dagkit.dag.builder import Builder


def visit_branch(builder: Builder, branch: Instruction) -> list[Value]:
    """A branch becomes `br`, after a `brcond` if it has a condition.
    In LLVM: SelectionDAGBuilder::visitBr."""
    dag = builder.dag
    *taken, otherwise = (builder.function.blocks[block] for block in branch.blocks)
    if taken:
        condition = builder.scalar(branch.operands[0])
        is_next = taken[0].number == builder.function.blocks[dag.block].number + 1
        if is_next and dag.target.prefers_fallthrough:
            condition, taken, otherwise = ~condition, [otherwise], taken[0]
        destination = dag.node("BasicBlock", ch, detail=taken[0])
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


def visit_trap(builder: Builder, call: Instruction) -> list[Value]:
    """A trap is a side effect, so it joins the chain.  In LLVM: visitIntrinsicCall."""
    builder.dag.root = builder.dag.node("trap", ch, builder.root())
    return []


def visit_call(builder: Builder, call: Instruction) -> list[Value]:
    """The target passes the arguments, calls, and collects the result.  In LLVM: LowerCall."""
    if "vararg" in call.flags:
        raise Unsupported("a call of a variadic (varargs) function", call.position)
    return builder.dag.target.lower_call(builder, call)


def visit_target_intrinsic(builder: Builder, call: Instruction) -> list[Value]:
    """Only the target knows this intrinsic.  In LLVM: SelectionDAGBuilder::visitTargetIntrinsic."""
    return builder.dag.target.lower_intrinsic(builder, call)


def refuse(builder: Builder, instruction: Instruction) -> list[Value]:
    raise Unsupported(f"the instruction '{instruction.opcode}'", instruction.position)
