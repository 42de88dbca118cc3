"""Instructions that compute. On a vector, each is done lane by lane; a scalar operand serves every lane."""

from itertools import cycle

from dagkit.dag.builder import Builder
from dagkit.dag.node import FLAGS, Value
from dagkit.dag.types import i1
from dagkit.ir.values import Instruction
from dagkit.ops import condition_code


def visit_operation(builder: Builder, instruction: Instruction) -> list[Value]:
    """An operation, a cast or a simple intrinsic becomes the node of the same meaning.
    In LLVM: SelectionDAGBuilder::visitBinary, and its like."""
    assert instruction.op
    operands = [cycle(builder.pieces(each)) for each in instruction.inputs]
    lanes = zip(builder.types(instruction.type), *operands)
    flags = [flag for flag in instruction.flags if flag in FLAGS]
    return [builder.dag.node(instruction.op.name, *lane, flags=flags) for lane in lanes]


def visit_with_overflow(builder: Builder, call: Instruction) -> list[Value]:
    """One node gives two results: the value, and whether it overflowed.  In LLVM: visitIntrinsicCall."""
    assert call.op
    lanes = zip(*map(builder.pieces, call.arguments))
    nodes = [builder.dag.node(call.op.name, (a.type, i1), a, b).node for a, b in lanes]
    return [node.results[index] for index in (0, 1) for node in nodes]


def visit_fmuladd(builder: Builder, call: Instruction) -> list[Value]:
    """`fmuladd` may be fused or not, and here it is not.  In LLVM: visitIntrinsicCall."""
    return [a.apply("fmul", b).apply("fadd", c) for a, b, c in zip(*map(builder.pieces, call.arguments))]


def visit_compare(builder: Builder, compare: Instruction) -> list[Value]:
    """`icmp` and `fcmp` become `setcc`.  In LLVM: SelectionDAGBuilder::visitICmp."""
    dag, lanes = builder.dag, zip(*map(builder.pieces, compare.operands))
    if compare.predicate in ("true", "false"):
        return [dag.constant(compare.predicate == "true", i1) for _ in lanes]
    return [dag.setcc(a, condition_code(compare.predicate), b) for a, b in lanes]


def visit_select(builder: Builder, select: Instruction) -> list[Value]:
    """Each piece gets a `select` of its own.  In LLVM: SelectionDAGBuilder::visitSelect."""
    conditions, if_true, if_false = map(builder.pieces, select.operands)
    return [builder.dag.select(*lane) for lane in zip(cycle(conditions), if_true, if_false)]


def visit_pointer_conversion(builder: Builder, cast: Instruction) -> list[Value]:
    """In the DAG a pointer is already an integer.  In LLVM: SelectionDAGBuilder::visitPtrToInt."""
    lanes = zip(builder.pieces(cast.operands[0]), builder.types(cast.type))
    return [builder.dag.resize(value, type, "zero_extend") for value, type in lanes]
