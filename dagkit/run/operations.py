"""The IR's scalar operations: `ir.semantics`, and on top of it the spread of undef and poison.

Where it is hard to say which bits of a result are pinned down, none are. That may hide a difference, but
it never invents one.
"""

import math
from collections.abc import Callable, Sequence

from dagkit.ir import semantics
from dagkit.ir.semantics import EXPONENT, SHIFTS, compute, integer_range, mask, signed, to_float
from dagkit.run.executor import Fault
from dagkit.run.loose import CHOSEN, POISON, Loose, free_bits, kind_of, loose

Action = Callable[..., Sequence[int]]  # from each operand's pieces to the result's

POISON_FLAGS = frozenset({"nsw", "nuw", "exact", "disjoint", "nneg"})
_GIVE_FLOAT = frozenset(
    {"fadd", "fsub", "fmul", "fdiv", "fsqrt", "fminnum", "fmaxnum", "fp_round", "fp_extend"}
)
_READ_FLOAT = _GIVE_FLOAT | {"fp_to_sint_sat", "fp_to_uint_sat", "is_fpclass"}
# These only move bits about, so the free bits move in the same way.
_MOVE_BY_AMOUNT = frozenset({"shl", "srl", "sra", "fshl", "fshr"})
_MOVE = frozenset({"truncate", "zero_extend", "sign_extend", "bswap", "bitreverse", "fabs", "fcopysign"})


def lanewise(scalar: Callable[..., int]) -> Action:
    return lambda *operands: list(map(scalar, *operands))


def poison(bits: int) -> int:
    return loose(0, mask(bits), POISON)


def operate(name: str, flags: Sequence[str], bits: int, result_bits: int, *operands: int) -> int:
    """Apply one of `semantics.OPERATIONS`."""
    result = compute(name, operands, bits, result_bits)
    if name in semantics.DIVISIONS:
        _check_division(name, bits, *operands)
    tells_nans_apart = name == "is_fpclass" and operands[1] & 3 in (1, 2)
    if name in _READ_FLOAT and not tells_nans_apart:
        operands = tuple(_settle_nan(each, bits) for each in operands)
    if Loose in map(type, operands):
        kind = max(map(kind_of, operands))
        pinned_down = (
            kind != POISON and result is not None and not _may_break(name, flags, bits, result_bits, operands)
        )
        free = _free_bits(name, bits, result_bits, operands) if pinned_down else -1
        return loose(result or 0, free & mask(result_bits), kind)
    if result is None or (flags and any(_breaks(name, each, bits, result_bits, operands) for each in flags)):
        return loose(result or 0, mask(result_bits), POISON)
    if name in _GIVE_FLOAT:
        return loose(result, _float_freedom(name, bits, result_bits, operands, result), CHOSEN)
    return result


def _check_division(name: str, bits: int, a: int, b: int) -> None:
    if not b & ~free_bits(b):
        raise Fault("division by zero")
    could_be_lowest = not (a ^ 1 << bits - 1) & ~free_bits(a)
    if name.startswith("s") and could_be_lowest and b | free_bits(b) == mask(bits):
        raise Fault("signed division overflows")


def _breaks(name: str, flag: str, bits: int, result_bits: int, operands: Sequence[int]) -> bool:
    """Whether the operands break a promise such as `nsw`."""
    a, b = operands[0], operands[-1]
    if flag in ("nsw", "nuw"):
        x, y = (signed(a, bits), signed(b, bits)) if flag == "nsw" else (a, b)
        exact = {"add": x + y, "sub": x - y, "mul": x * y, "shl": x << min(b, bits), "truncate": x}[name]
        lowest, highest = integer_range(result_bits, flag == "nsw")
        return not lowest <= exact <= highest
    if flag == "exact":
        lost = a & mask(min(b, bits)) if name in SHIFTS else compute(f"{name[0]}rem", (a, b), bits, bits)
        return bool(lost)
    return bool(a & b if flag == "disjoint" else a >> bits - 1)


def _may_break(name: str, flags: Sequence[str], bits: int, result_bits: int, operands: Sequence[int]) -> bool:
    extremes = ([each | free_bits(each) for each in operands], [each & ~free_bits(each) for each in operands])
    return any(_breaks(name, flag, bits, result_bits, each) for flag in flags for each in extremes)


def _free_bits(name: str, bits: int, result_bits: int, operands: Sequence[int]) -> int:
    free = [free_bits(each) for each in operands]
    either = free[0] | free[-1]
    if name in ("and", "or"):
        a, b = (each if name == "and" else ~each for each in operands)
        return either & (a | free[0]) & (b | free[1])
    if name in ("xor", "fneg"):
        return either
    if name in ("add", "sub", "mul"):
        return either | -either  # carries go upwards only
    if name in _MOVE:
        return compute(name, free, bits, result_bits) or 0
    if name in _MOVE_BY_AMOUNT and not free[-1]:
        return compute(name, [*free[:-1], operands[-1]], bits, result_bits) or 0
    return -1


def is_nan(value: int, bits: int) -> bool:
    return value & mask(bits - 1) > EXPONENT[bits]


def _settle_nan(value: int, bits: int) -> int:
    """To arithmetic, a NaN is a NaN whatever its payload."""
    is_any_nan = isinstance(value, Loose) and is_nan(value, bits) and not value.free & EXPONENT[bits]
    return int(value) if is_any_nan else value


def _float_freedom(name: str, bits: int, result_bits: int, operands: Sequence[int], result: int) -> int:
    """The bits of a float result that the hardware may choose."""
    if name in ("fminnum", "fmaxnum"):
        quiet = (EXPONENT[bits] & -EXPONENT[bits]) >> 1
        if any(is_nan(each, bits) and not each & quiet for each in operands):
            return mask(bits)
        if sorted(operands) == [0, 1 << bits - 1]:
            return 1 << bits - 1
    return mask(result_bits) & ~EXPONENT[result_bits] if math.isnan(to_float(result, result_bits)) else 0


def depending_on(operands: Sequence[int], result: int, bits: int) -> int:
    """A result that is wholly loose if any operand is loose at all."""
    if Loose in map(type, operands):
        return loose(result, mask(bits), max(map(kind_of, operands)))
    return result


def compare(code: str, bits: int, is_float: bool, same_sign: bool, a: int, b: int) -> int:
    result = int(semantics.compare(code, a, b, bits, is_float))
    if same_sign and (a ^ b) >> bits - 1:
        return loose(result, 1, POISON)
    if is_float:
        a, b = _settle_nan(a, bits), _settle_nan(b, bits)
    elif code in ("seteq", "setne") and (a ^ b) & ~free_bits(a) & ~free_bits(b):
        return result
    return depending_on((a, b), result, 1)


def select(bits: int, condition: int, a: int, b: int) -> int:
    result = a if condition else b
    if not isinstance(condition, Loose):
        return result
    kind = max(map(kind_of, (condition, a, b)))
    return loose(result, mask(bits) if kind == POISON else a ^ b | free_bits(a) | free_bits(b), kind)


def freeze(value: int) -> int:
    return loose(value, free_bits(value), CHOSEN)


def repack(pieces: Sequence[int], bits: int, new_bits: int) -> list[int]:
    """Cut the same bits into pieces of another width, lowest first."""
    whole = sum(piece << index * bits for index, piece in enumerate(pieces))
    free = sum(free_bits(piece) << index * bits for index, piece in enumerate(pieces))
    new = []
    for start in range(0, len(pieces) * bits, new_bits):
        kind = max(map(kind_of, pieces[start // bits : (start + new_bits - 1) // bits + 1]))
        its_free = mask(new_bits) if kind == POISON else free >> start & mask(new_bits)
        new.append(loose(whole >> start & mask(new_bits), its_free, kind))
    return new
