"""Instructions that compute a value. On a vector, each is done lane by lane.

Most of those on structs, arrays and vectors only rearrange a list of pieces, and make no node.
"""

import functools
import operator
from itertools import cycle

from dagkit.dag.builder import Builder
from dagkit.dag.node import FLAGS, Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType, i1, integer
from dagkit.ir import values as ir
from dagkit.ir.types import I1
from dagkit.ir.values import Constant, Instruction
from dagkit.ops import ASKED, condition_code
from dagkit.ops.meaning import FAST_MATH_FLAGS, spelled_out


def visit_operation(builder: Builder, instruction: Instruction) -> list[Value]:
    """An operation, a cast or a simple intrinsic becomes the node of the same meaning.
    In LLVM: SelectionDAGBuilder::visitBinary, and its like."""
    assert instruction.op
    # A scalar operand of a vector operation serves every lane.
    operands = [cycle(builder.pieces(operand)) for operand in instruction.inputs]
    lanes = zip(builder.types(instruction.type), *operands)
    flags = _flags(builder, instruction)
    return [builder.dag.node(instruction.op.name, type, *inputs, flags=flags) for type, *inputs in lanes]


def _flags(builder: Builder, instruction: Instruction) -> list[str]:
    """The flags that an instruction's nodes keep.  In LLVM: SDNodeFlags::copyFMF, and visitBinary."""
    flags = [flag for flag in spelled_out(instruction.flags) if flag in FLAGS]
    if flags and not any(_is_all_floats(builder, value) for value in (instruction, *instruction.inputs)):
        flags = [flag for flag in flags if flag not in FAST_MATH_FLAGS]
    if instruction.op and ASKED in instruction.op.flags and instruction.arguments[-1] == Constant(I1, 1):
        flags.append(ASKED)
    return flags


def _is_all_floats(builder: Builder, value: ir.Value) -> bool:
    return all(type.is_float for type in builder.types(value.type))


def visit_with_overflow(builder: Builder, call: Instruction) -> list[Value]:
    """One node gives two results: the value, and whether it overflowed.  In LLVM: visitIntrinsicCall."""
    assert call.op
    lanes = zip(*map(builder.pieces, call.arguments))
    nodes = [builder.dag.node(call.op.name, (a.type, i1), a, b).node for a, b in lanes]
    values = [node.results[0] for node in nodes]
    overflows = [node.results[1] for node in nodes]
    return values + overflows


def visit_fmuladd(builder: Builder, call: Instruction) -> list[Value]:
    """`fmuladd` may be fused or not, and here it is not.  In LLVM: visitIntrinsicCall."""
    lanes = zip(*map(builder.pieces, call.arguments))
    dag, flags = builder.dag, _flags(builder, call)
    sums = []
    for a, b, c in lanes:
        product = dag.node("fmul", a.type, a, b, flags=flags)
        sums.append(dag.node("fadd", a.type, product, c, flags=flags))
    return sums


def visit_compare(builder: Builder, compare: Instruction) -> list[Value]:
    """`icmp` and `fcmp` become `setcc`.  In LLVM: SelectionDAGBuilder::visitICmp."""
    dag, lanes = builder.dag, zip(*map(builder.pieces, compare.operands))
    if compare.predicate in ("true", "false"):
        return [dag.constant(compare.predicate == "true", i1) for _ in lanes]
    code, flags = condition_code(compare.predicate), _flags(builder, compare)
    return [dag.setcc(a, code, b, flags=flags) for a, b in lanes]


def visit_select(builder: Builder, select: Instruction) -> list[Value]:
    """Each piece gets a `select` of its own.  In LLVM: SelectionDAGBuilder::visitSelect."""
    conditions, if_true, if_false = map(builder.pieces, select.operands)
    flags = _flags(builder, select)
    return [builder.dag.select(*lane, flags=flags) for lane in zip(cycle(conditions), if_true, if_false)]


def visit_pointer_conversion(builder: Builder, cast: Instruction) -> list[Value]:
    """In the DAG a pointer is already an integer.  In LLVM: SelectionDAGBuilder::visitPtrToInt."""
    lanes = zip(builder.pieces(cast.operands[0]), builder.types(cast.type))
    return [builder.dag.resize(value, type, "zero_extend") for value, type in lanes]


def visit_extractvalue(builder: Builder, extract: Instruction) -> list[Value]:
    """A field is some of the aggregate's pieces.  In LLVM: SelectionDAGBuilder::visitExtractValue."""
    whole = extract.operands[0]
    return builder.pieces(whole)[builder.layout.piece_range(whole.type, extract.indices)]


def visit_insertvalue(builder: Builder, insert: Instruction) -> list[Value]:
    """Some of the aggregate's pieces are swapped for others.
    In LLVM: SelectionDAGBuilder::visitInsertValue."""
    pieces = list(builder.pieces(insert.operands[0]))
    pieces[builder.layout.piece_range(insert.type, insert.indices)] = builder.pieces(insert.operands[1])
    return pieces


def visit_extractelement(builder: Builder, extract: Instruction) -> list[Value]:
    """A lane is one piece. With a variable index, selects choose it.  In LLVM: visitExtractElement."""
    dag, lanes = builder.dag, builder.pieces(extract.operands[0])
    position = extract.operands[1]
    if isinstance(position, Constant):
        return [lanes[position.bits] if position.bits < len(lanes) else dag.undef(lanes[0].type)]
    index, chosen = builder.scalar(position), lanes[0]
    for number in range(1, _reachable_lanes(lanes, index)):
        chosen = dag.select(dag.setcc(index, "seteq", number), lanes[number], chosen)
    return [chosen]


def visit_insertelement(builder: Builder, insert: Instruction) -> list[Value]:
    """One piece is swapped. With a variable index, each lane has a select.  In LLVM: visitInsertElement."""
    dag, lanes = builder.dag, list(builder.pieces(insert.operands[0]))
    new, position = builder.scalar(insert.operands[1]), insert.operands[2]
    if isinstance(position, Constant):
        return [new if number == position.bits else lane for number, lane in enumerate(lanes)]
    index = builder.scalar(position)
    for number in range(_reachable_lanes(lanes, index)):
        lanes[number] = dag.select(dag.setcc(index, "seteq", number), new, lanes[number])
    return lanes


def _reachable_lanes(lanes: list[Value], index: Value) -> int:
    """How many of the lanes an index of this width can name."""
    return min(len(lanes), index.type.ones + 1)


def visit_shufflevector(builder: Builder, shuffle: Instruction) -> list[Value]:
    """The mask picks among the pieces of two vectors.  In LLVM: SelectionDAGBuilder::visitShuffleVector."""
    first, second, mask = map(builder.pieces, shuffle.operands)
    lanes = first + second
    return [builder.dag.undef(first[0].type) if at.constant is None else lanes[at.constant] for at in mask]


def visit_reduction(builder: Builder, call: Instruction) -> list[Value]:
    """The lanes are combined from left to right.  In LLVM: TargetLowering::expandVecReduce."""
    opcode = call.intrinsic.removeprefix("vector.reduce.")
    return [functools.reduce(lambda a, b: a.apply(opcode, b), builder.pieces(call.operands[0]))]


def visit_bitcast(builder: Builder, cast: Instruction) -> list[Value]:
    """The same bits are cut into other pieces, the lowest first.  In LLVM: visitBitCast."""
    return recut(builder.dag, builder.pieces(cast.operands[0]), builder.types(cast.type))


def recut(dag: SelectionDAG, sources: list[Value], types: list[ValueType]) -> list[Value]:
    """Pieces of these types that hold the same bits as the sources."""
    if len(sources) == len(types):
        return [dag.bitcast(source, type) for source, type in zip(sources, types)]
    source_bits, result_bits = sources[0].type.bits, types[0].bits
    results = []
    for lowest_bit in range(0, result_bits * len(types), result_bits):
        highest_bit = lowest_bit + result_bits - 1
        parts = []
        for index in range(lowest_bit // source_bits, highest_bit // source_bits + 1):
            part = dag.as_integer(sources[index])
            distance = index * source_bits - lowest_bit  # from the result's lowest bit up to this source's
            if distance < 0:
                part >>= -distance
            part = dag.resize(part, integer(result_bits), "zero_extend")
            parts.append(part << distance if distance > 0 else part)
        results.append(dag.bitcast(functools.reduce(operator.or_, parts), types[0]))
    return results
