"""How an operation passes on poison and undefined behaviour. This is said here, and nowhere else.

Constant folding, the interpreter and the DAG evaluator call `apply` on Python's integers. The prover calls
it on terms, so it proves just what they run.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from dagkit.ops.bits import Number, any_of, choose, is_certain, mask
from dagkit.ops.ieee import is_infinite, is_nan, to_float
from dagkit.ops.record import Op

# LLVM's fast-math flags. The first two are promises, like `nsw`. The others let the result be another.
FAST_MATH_FLAGS = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
INEXACT_FLAGS = frozenset({"arcp", "contract", "afn", "reassoc"})


class Outcome(NamedTuple):
    """What an operation gives. Each of the conditions is a number, which is 1 where it holds."""

    bits: Number
    poison: Number
    faults: dict[str, Number]  # each kind of undefined behaviour that the operation can have

    @property
    def fault(self) -> str:
        """On Python's integers: the undefined behaviour that it has, if any."""
        return next((kind for kind, happens in self.faults.items() if happens), "")


def apply(
    op: Op,
    widths: tuple[int, int],
    operands: Sequence[Number],
    poisons: Sequence[Number] = (),
    flags: Iterable[str] = (),
    result: int = 0,
) -> Outcome:
    """One of an operation's results. `widths` are those of the first operand and of that result.

    `poisons` says of each operand whether it is poison. Left out, none is.
    """
    n, m = widths
    given = (n, m, *operands) if op.is_cast else (n, *operands)
    faults = _faults(op, n, operands, poisons) if op.undefined else {}
    has_no_result = op.poison(*given) if op.poison else 0
    if is_certain(has_no_result) or any(map(is_certain, faults.values())):
        return Outcome(0, 1, faults)  # Python could not even compute it

    poison = has_no_result
    if poisons:
        poison = poison | _poison_from_operands(op, operands, poisons)
    for flag in flags:
        if is_broken := op.flags.get(flag):
            poison = poison | is_broken(*given)
    definition = op.overflow if result else op.compute
    assert definition
    return Outcome(definition(*given) & mask(m), poison, faults)


def _poison_from_operands(op: Op, operands: Sequence[Number], poisons: Sequence[Number]) -> Number:
    """Poison spreads from any operand, except that a `select` ignores the arm that it does not take."""
    if op.name == "select":
        condition_is_poison, true_arm_is_poison, false_arm_is_poison = poisons
        return condition_is_poison | choose(operands[0], true_arm_is_poison, false_arm_is_poison)
    return any_of(poisons)


def _faults(op: Op, n: int, operands: Sequence[Number], poisons: Sequence[Number]) -> dict[str, Number]:
    """Only a division has undefined behaviour. Poison might be any number, so it counts as the worst."""
    dividend, divisor = operands
    if poisons:
        dividend = choose(poisons[0], 1 << (n - 1), dividend)
        divisor = choose(poisons[1], 0, divisor)
    return {kind: happens(n, dividend, divisor) for kind, happens in op.undefined.items()}


def breaks_fast_math(flags: Collection[str], value: Number, bits: int) -> Number:
    """Whether a float, as a node's operand or its result, breaks `nnan` or `ninf`. That gives poison."""
    number = to_float(value, bits)
    breaks_nnan = is_nan(number) if "nnan" in flags else 0
    breaks_ninf = is_infinite(number) if "ninf" in flags else 0
    return breaks_nnan | breaks_ninf


def spelled_out(flags: Iterable[str]) -> list[str]:
    """An instruction's flags, with all the fast-math flags in place of `fast`."""
    return [flag for word in flags for flag in (FAST_MATH_FLAGS if word == "fast" else [word])]


def widen_boolean(truth: Number, bits: int, contents: str, other_bits: Number = 0) -> Number:
    """1 or 0 as a boolean of this width, on a target with these boolean contents."""
    if contents == "zero_or_negative_one":
        return choose(truth, mask(bits), 0)
    if contents == "undefined":
        return (other_bits & (mask(bits) - 1)) | truth
    return truth


def read_boolean(value: Number, bits: int, contents: str) -> tuple[Number, Number]:
    """Whether a boolean is true, and whether it is no boolean at all, which is undefined behaviour."""
    if contents == "undefined" or bits == 1:
        return (value & 1) == 1, 0
    return value != 0, (value != 0) & (value != widen_boolean(1, bits, contents))


def only_moves_floats(opcode: str) -> bool:
    """Whether a node hands floats on without looking at them. A fast-math flag has no meaning there."""
    holds_or_moves = ("load", "store", "bitcast", "freeze", "undef", "ConstantFP", "CopyFromReg", "CopyToReg")
    return opcode in holds_or_moves or "vector" in opcode
