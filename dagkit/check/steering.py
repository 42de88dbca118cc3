"""Inputs that are solved for: one number is moved until a comparison or a division meets a rare operand.

Adding 1 to the number shows how fast the operand follows it. That is enough if it moves in a straight line.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd
from typing import NamedTuple

from dagkit.check.inputs import InputMaker
from dagkit.check.reference import Outcome, Reference
from dagkit.check.variants import Slot, Variants, each_lane
from dagkit.ir.types import PointerType, scalar_of
from dagkit.ir.values import Constant, Instruction
from dagkit.ops import mask, signed
from dagkit.run.calls import Pieces

NUMBERS = 8  # how many of an input's may be moved


class Goal(NamedTuple):
    instruction: Instruction
    number: int  # which lane of a vector, or which case of a switch
    miss: int  # 0 for the rare value itself, or 1 or -1 for a neighbour


def steered_outcomes(
    reference: Reference, maker: InputMaker, outcomes: Sequence[Outcome], budget: int
) -> Iterator[Outcome]:
    """Each input is steered to the goal that has had the fewest. A neighbour gets a quarter as many."""
    visits = Counter[Goal]()
    for alone in (each for outcome in outcomes if outcome.operands for each in each_lane(reference, outcome)):
        if reference.work > budget:
            return
        variants = Variants(alone, maker)
        if moves := dict(_moves(variants)):
            goal = min(moves, key=lambda each: (visits[each], abs(each.miss)))
            visits[goal] += 4 if goal.miss else 1
            if outcome := reference.outcome(variants.changed(moves[goal]), alone.limit):
                yield outcome


def _moves(variants: Variants) -> Iterator[tuple[Goal, dict[Slot, int]]]:
    """Each goal that some number leads to, with the value that the number needs."""
    outcome, gaps = variants.outcome, _gaps(variants.outcome)
    numbers = [each for each in variants.slots if not isinstance(each.type, PointerType)]
    for slot in variants.maker.random.sample(numbers, min(len(numbers), NUMBERS)):
        nudged = outcome.reference.outcome(variants.changed({slot: slot.value + 1}), outcome.limit)
        for goal, (next_gap, bits) in _gaps(nudged).items() if nudged else ():
            gap, _ = gaps.get(goal, (next_gap, bits))
            if slope := signed(next_gap - gap & mask(bits), bits):
                yield goal, {slot: slot.value + _steps_to_close(gap, slope, bits)}


def _gaps(outcome: Outcome) -> dict[Goal, tuple[int, int]]:
    """How far the run was from each goal, and in how many bits."""
    gaps = {}
    for (instruction, operands), miss in product(outcome.operands.items(), (0, 1, -1)):
        bits = outcome.memory.layout.bits(scalar_of(instruction.operands[0].type))
        for number, (value, rare) in enumerate(_rare_values(instruction, operands, bits)):
            gaps[Goal(instruction, number, miss)] = (signed(rare + miss - value & mask(bits), bits), bits)
    return gaps


def _rare_values(instruction: Instruction, operands: list[Pieces], bits: int) -> list[tuple[int, int]]:
    """Each first operand, with what it is compared to, or the dividend at which a reciprocal fails first."""
    if instruction.opcode == "switch":
        return [
            (operands[0][0], each.bits) for each in instruction.operands[1:] if isinstance(each, Constant)
        ]
    if instruction.opcode in ("icmp", "fcmp"):
        return list(zip(*operands))
    is_signed = instruction.opcode in ("sdiv", "srem")
    end = 1 << bits - is_signed
    divisors = (abs(signed(each, bits)) if is_signed else each for each in operands[1])
    return [(value, end - end % (divisor or 1) - 1) for value, divisor in zip(operands[0], divisors)]


def _steps_to_close(gap: int, slope: int, bits: int) -> int:
    """The n for which gap + n * slope is zero, wrapping if it must. Failing that, an n that comes near."""
    common = gcd(slope, 1 << bits)
    if gap % slope == 0 or gap % common:
        return -gap // slope
    return -gap // common * pow(slope // common, -1, 1 << bits)
