"""The IR's scalar operations: what `ops.meaning` says of them, and on top of it the spread of undef.

Where it is hard to say which bits of a result are pinned down, none are. That may hide a difference, but
it never invents one.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import product

from dagkit import ops
from dagkit.ops import EXPONENT, OPCODES, Op, mask
from dagkit.ops.ieee import is_signalling_nan
from dagkit.ops.meaning import INEXACT_FLAGS, Outcome, apply, breaks_fast_math
from dagkit.run.executor import Fault
from dagkit.run.nondet import CHOSEN, POISON, Nondet, free_bits, kind_of, nondet

Action = Callable[..., Sequence[int]]  # from each operand's pieces to the result's


def lanewise(scalar: Callable[..., int]) -> Action:
    return lambda *operands: list(map(scalar, *operands))


def poison(bits: int) -> int:
    return nondet(0, mask(bits), POISON)


def operation(
    op: Op, flags: Sequence[str], bits: int, result_bits: int, result: int = 0
) -> Callable[..., int]:
    """What an operation with these flags and widths does to scalars. `result` says which of its results."""
    widths = (bits, result_bits)

    def outcome_of(operands: Sequence[int], poisons: Sequence[bool] = ()) -> Outcome:
        outcome = apply(op, widths, operands, poisons, flags, result)
        if outcome.faults and outcome.fault:
            raise Fault(outcome.fault)
        return outcome

    def operate(*operands: int) -> int:
        if op.reads_floats and not _tells_nans_apart(op, operands):
            operands = tuple(_settle_nan(operand, bits) for operand in operands)
        is_nondet = Nondet in map(type, operands)
        outcome = outcome_of(operands, _poisons(operands) if is_nondet else ())
        if outcome.poison:
            return nondet(outcome.bits, mask(result_bits), POISON)
        if is_nondet:
            might_be_poison = any(outcome_of(extreme).poison for extreme in _extremes(operands, bits))
            free = -1 if might_be_poison or result else _free_bits(op, bits, result_bits, operands)
            return nondet(outcome.bits, free & mask(result_bits), max(map(kind_of, operands)))
        if op.rounds:
            return nondet(outcome.bits, _float_freedom(op, widths, operands, outcome.bits), CHOSEN)
        return int(outcome.bits)

    return operate


def _poisons(operands: Sequence[int]) -> list[bool]:
    return [kind_of(operand) == POISON for operand in operands]


def _extremes(operands: Sequence[int], bits: int) -> list[tuple[int, ...]]:
    """The operands with their free bits filled in the ways that are likeliest to go wrong."""
    edges = (0, -1, 1 << (bits - 1))
    fillings = [
        {(operand & ~free_bits(operand)) | (edge & free_bits(operand)) for edge in edges}
        for operand in operands
    ]
    return list(product(*fillings))


def _tells_nans_apart(op: Op, operands: Sequence[int]) -> bool:
    """Whether this asks for signalling NaNs or for quiet ones, but not for both."""
    return op.name == "is_fpclass" and (operands[1] & 3) in (1, 2)


def _free_bits(op: Op, bits: int, result_bits: int, operands: Sequence[int]) -> int:
    """The bits of a result that may change with the free bits of the operands. -1 stands for all."""
    free = [free_bits(operand) for operand in operands]
    either = free[0] | free[-1]
    if op.name in ("and", "or"):
        # A fixed 0 decides a bit of an `and`, and a fixed 1 decides a bit of an `or`.
        a, b = (operand if op.name == "and" else ~operand for operand in operands)
        return either & (a | free[0]) & (b | free[1])
    if op.name in ("xor", "fneg"):
        return either
    if op.name in ("add", "sub", "mul"):
        return either | -either  # carries go upwards only
    if op.name in (*ops.SHIFTS, "fshl", "fshr"):
        if free[-1]:
            return -1
        free[-1] = operands[-1]
    return int(apply(op, (bits, result_bits), free).bits) if op.moves_bits else -1


def is_nan(value: int, bits: int) -> bool:
    return (value & mask(bits - 1)) > EXPONENT[bits]


def _settle_nan(value: int, bits: int) -> int:
    """To arithmetic, a NaN is a NaN whatever its payload."""
    is_any_nan = isinstance(value, Nondet) and is_nan(value, bits) and not value.free & EXPONENT[bits]
    return int(value) if is_any_nan else value


def _float_freedom(op: Op, widths: tuple[int, int], operands: Sequence[int], result: int) -> int:
    """The bits of a float result that the hardware may choose."""
    bits, result_bits = widths
    if op.name in ("fminnum", "fmaxnum") and any(is_signalling_nan(operand, bits) for operand in operands):
        return mask(bits)
    return mask(result_bits) & ~EXPONENT[result_bits] if is_nan(result, result_bits) else 0


def with_fast_math(
    flags: Collection[str], floats: Sequence[tuple[int, int]], result: int, bits: int, is_float: bool
) -> int:
    """A result as fast-math flags leave it. `floats` are the operands that are floats, with their widths."""
    values = [*floats, (result, bits)] if is_float else floats
    if any(breaks_fast_math(flags, value, width) for value, width in values):
        return nondet(result, mask(bits), POISON)
    free = free_bits(result)
    if is_float and not INEXACT_FLAGS.isdisjoint(flags):
        free = mask(bits)
    if is_float and "nsz" in flags and any((value & mask(width - 1)) == 0 for value, width in values):
        free |= 1 << (bits - 1)
    return nondet(result, free, max(kind_of(result), CHOSEN))


def depending_on(operands: Sequence[int], result: int, bits: int) -> int:
    """A result that is wholly nondeterministic if any operand is nondeterministic at all."""
    if Nondet in map(type, operands):
        return nondet(result, mask(bits), max(map(kind_of, operands)))
    return result


def compare(code: str, bits: int, is_float: bool, flags: Sequence[str], a: int, b: int) -> int:
    outcome = apply(ops.comparison(is_float), (bits, 1), (a, b, code), _poisons((a, b)), flags)
    if outcome.poison:
        return nondet(outcome.bits, 1, POISON)
    if is_float:
        a, b = _settle_nan(a, bits), _settle_nan(b, bits)
    elif code in ("seteq", "setne") and (a ^ b) & ~free_bits(a) & ~free_bits(b):
        return int(outcome.bits)
    return depending_on((a, b), outcome.bits, 1)


def select(bits: int, condition: int, a: int, b: int) -> int:
    result = a if condition else b
    if not isinstance(condition, Nondet):
        return result
    operands = (condition, a, b)
    if apply(OPCODES["select"], (1, bits), operands, _poisons(operands)).poison:
        return nondet(result, mask(bits), POISON)
    kind = max(map(kind_of, operands))  # the condition is not settled, so either arm may be taken
    return nondet(result, mask(bits) if kind == POISON else (a ^ b) | free_bits(a) | free_bits(b), kind)


def freeze(value: int) -> int:
    return nondet(value, free_bits(value), CHOSEN)


def repack(pieces: Sequence[int], bits: int, new_bits: int) -> list[int]:
    """Cut the same bits into pieces of another width, lowest first."""
    whole = sum(piece << (index * bits) for index, piece in enumerate(pieces))
    free = sum(free_bits(piece) << (index * bits) for index, piece in enumerate(pieces))
    new = []
    for start in range(0, len(pieces) * bits, new_bits):
        kind = max(map(kind_of, pieces[start // bits : (start + new_bits - 1) // bits + 1]))
        its_free = mask(new_bits) if kind == POISON else (free >> start) & mask(new_bits)
        new.append(nondet((whole >> start) & mask(new_bits), its_free, kind))
    return new
