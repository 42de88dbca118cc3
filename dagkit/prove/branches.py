"""Where a block goes next, as a term."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dagkit.prove.lanes import Lane, constant_lane, one_of
from dagkit.prove.logic import if_else
from dagkit.prove.translator import Translator
from dagkit.prove.values import Evaluation
from dagkit.steps import NodeRecord

BLOCK_BITS = 32  # of the number that stands for a block


class Branch(NamedTuple):
    node: NodeRecord
    condition: Lane  # of one bit
    block: Any


def as_branch(evaluation: Evaluation) -> Branch:
    """Of a `br`, a `brcond` or a `br_cc`."""
    condition, variables = _condition(evaluation), evaluation.variables
    is_poison = condition.any_poison
    if not evaluation.world.is_llvm:
        evaluation.fault(is_poison, "a branch on poison")
    elif is_poison is not False:  # LLVM's DAG goes either way, though its IR may not do this at all
        condition = Lane(if_else(is_poison, evaluation.choice(1), condition.bits))
        if variables.side == "old":
            variables.excuse("it rests on a branch on poison", is_poison)
    return Branch(evaluation.node, condition, evaluation.operands[-1].node.detail)


def _condition(evaluation: Evaluation) -> Lane:
    if evaluation.node.opcode == "br":
        return constant_lane(1, 1)
    if evaluation.node.opcode == "brcond":
        condition = evaluation.operands[1]
        return evaluation.condition(condition.lanes[0], condition.type)
    _, code, left, right, _ = evaluation.operands
    return evaluation.compare(left.lanes[0], right.lanes[0], code.node.detail, left.type)


def destination(translator: Translator, branches: Sequence[Branch]) -> Lane:
    """The number of the block that comes next. The first branch that is taken decides."""
    variables = translator.variables
    falls_through = Lane(variables.input("the next block", BLOCK_BITS))
    number = variables.in_doubt(falls_through, "it rests on which block comes next", "next")
    for _, condition, block in reversed(branches):
        is_taken = condition.bits == 1 if condition.number is None else condition.number == 1
        target = constant_lane(translator.block_number(block), BLOCK_BITS)
        number = one_of(is_taken, target, number)
        if not translator.world.is_llvm:  # whose DAG freezes the condition of a branch
            number = replace(number, undefs=number.undefs | condition.undefs)
    return number
