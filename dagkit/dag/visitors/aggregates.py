"""Instructions on structs, arrays and vectors. Most only rearrange a list of pieces, and make no node."""

import functools
import operator

from dagkit.dag.builder import Builder
from dagkit.dag.node import Value
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.types import ValueType, integer
from dagkit.ir import values as ir


def visit_extractvalue(builder: Builder, extract: ir.Instruction) -> list[Value]:
    """A field is some of the aggregate's pieces.  In LLVM: SelectionDAGBuilder::visitExtractValue."""
    whole = extract.operands[0]
    return builder.pieces(whole)[builder.layout.piece_range(whole.type, extract.indices)]


def visit_insertvalue(builder: Builder, insert: ir.Instruction) -> list[Value]:
    """Some of the aggregate's pieces are swapped for others.
    In LLVM: SelectionDAGBuilder::visitInsertValue."""
    pieces = list(builder.pieces(insert.operands[0]))
    pieces[builder.layout.piece_range(insert.type, insert.indices)] = builder.pieces(insert.operands[1])
    return pieces


def visit_extractelement(builder: Builder, extract: ir.Instruction) -> list[Value]:
    """A lane is one piece. With a variable index, selects choose it.  In LLVM: visitExtractElement."""
    dag, lanes = builder.dag, builder.pieces(extract.operands[0])
    if isinstance(fixed := extract.operands[1], ir.Constant):
        return [lanes[fixed.bits] if fixed.bits < len(lanes) else dag.undef(lanes[0].type)]
    index, chosen = builder.scalar(extract.operands[1]), lanes[0]
    for number in range(1, min(len(lanes), index.type.ones + 1)):
        chosen = dag.select(dag.setcc(index, "seteq", number), lanes[number], chosen)
    return [chosen]


def visit_insertelement(builder: Builder, insert: ir.Instruction) -> list[Value]:
    """One piece is swapped. With a variable index, each lane has a select.  In LLVM: visitInsertElement."""
    dag, lanes = builder.dag, list(builder.pieces(insert.operands[0]))
    new = builder.scalar(insert.operands[1])
    if isinstance(fixed := insert.operands[2], ir.Constant):
        return [new if number == fixed.bits else lane for number, lane in enumerate(lanes)]
    index = builder.scalar(insert.operands[2])
    for number in range(min(len(lanes), index.type.ones + 1)):
        lanes[number] = dag.select(dag.setcc(index, "seteq", number), new, lanes[number])
    return lanes


def visit_shufflevector(builder: Builder, shuffle: ir.Instruction) -> list[Value]:
    """The mask picks among the pieces of two vectors.  In LLVM: SelectionDAGBuilder::visitShuffleVector."""
    first, second, mask = map(builder.pieces, shuffle.operands)
    lanes = first + second
    return [builder.dag.undef(first[0].type) if at.constant is None else lanes[at.constant] for at in mask]


def visit_reduction(builder: Builder, call: ir.Instruction) -> list[Value]:
    """The lanes are combined from left to right.  In LLVM: TargetLowering::expandVecReduce."""
    opcode = call.intrinsic.removeprefix("vector.reduce.")
    return [functools.reduce(lambda a, b: a.apply(opcode, b), builder.pieces(call.operands[0]))]


def visit_bitcast(builder: Builder, cast: ir.Instruction) -> list[Value]:
    """The same bits are cut into other pieces, the lowest first.  In LLVM: visitBitCast."""
    return recut(builder.dag, builder.pieces(cast.operands[0]), builder.types(cast.type))


def recut(dag: SelectionDAG, sources: list[Value], types: list[ValueType]) -> list[Value]:
    """Pieces of these types that hold the same bits as the sources."""
    if len(sources) == len(types):
        return [dag.bitcast(source, type) for source, type in zip(sources, types)]
    have, want = sources[0].type.bits, types[0].bits
    results = []
    for start in range(0, want * len(types), want):
        parts = []
        for index in range(start // have, (start + want - 1) // have + 1):
            part = dag.as_integer(sources[index])
            distance = index * have - start  # from the result's lowest bit up to this source's
            if distance < 0:
                part >>= -distance
            part = dag.resize(part, integer(want), "zero_extend")
            parts.append(part << distance if distance > 0 else part)
        results.append(dag.bitcast(functools.reduce(operator.or_, parts), types[0]))
    return results
