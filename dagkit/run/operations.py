"""The IR's scalar operations: what their records compute, and on top of it the spread of undef and poison.

Where it is hard to say which bits of a result are pinned down, none are. That may hide a difference, but
it never invents one.
"""

from collections.abc import Callable, Sequence
from itertools import product

from dagkit import ops
from dagkit.ops import EXPONENT, Op, mask
from dagkit.run.executor import Fault
from dagkit.run.loose import CHOSEN, POISON, Loose, free_bits, kind_of, loose

Action = Callable[..., Sequence[int]]  # from each operand's pieces to the result's


def lanewise(scalar: Callable[..., int]) -> Action:
    return lambda *operands: list(map(scalar, *operands))


def poison(bits: int) -> int:
    return loose(0, mask(bits), POISON)


def operation(op: Op, flags: Sequence[str], bits: int, result_bits: int) -> Callable[..., int]:
    """What an operation with these flags and widths does to scalars."""
    flags = [flag for flag in flags if flag in op.flags]
    reads_floats = op.roles[1][0] == "float" and not op.moves_bits and op.name != "fneg"
    rounds = reads_floats and op.roles[0][0] not in ("to_int", "bool")

    def operate(*operands: int) -> int:
        result = op.evaluate(operands, bits, result_bits)
        if reads_floats and not (op.name == "is_fpclass" and operands[1] & 3 in (1, 2)):  # tells NaNs apart
            operands = tuple(_settle_nan(each, bits) for each in operands)
        if result is None or Loose in map(type, operands):
            return _loose_result(op, flags, bits, result_bits, operands, result)
        if flags and op.breaks(flags, operands, bits, result_bits):
            return loose(result, mask(result_bits), POISON)
        if rounds:
            return loose(result, _float_freedom(op.name, bits, result_bits, operands, result), CHOSEN)
        return result

    return operate


def _loose_result(
    op: Op, flags: list[str], bits: int, result_bits: int, operands: Sequence[int], result: int | None
) -> int:
    def nearest(value: int, edge: int) -> int:
        return value & ~free_bits(value) | edge & free_bits(value)

    for fault, happens in op.undefined.items():
        edges = ({nearest(each, edge) for edge in (0, -1, 1 << bits - 1)} for each in operands)
        if any(happens(bits, *worst) for worst in product(*edges)):
            raise Fault(fault)
    kind = max(map(kind_of, operands)) or POISON
    if kind == POISON or result is None:
        return loose(result or 0, mask(result_bits), kind)
    for edge in (0, -1) if flags else ():
        extreme = [nearest(each, edge) for each in operands]
        if op.evaluate(extreme, bits, result_bits) is None or op.breaks(flags, extreme, bits, result_bits):
            return loose(result, mask(result_bits), kind)
    return loose(result, _free_bits(op, bits, result_bits, operands) & mask(result_bits), kind)


def _free_bits(op: Op, bits: int, result_bits: int, operands: Sequence[int]) -> int:
    free = [free_bits(each) for each in operands]
    either = free[0] | free[-1]
    if op.name in ("and", "or"):
        a, b = (each if op.name == "and" else ~each for each in operands)
        return either & (a | free[0]) & (b | free[1])
    if op.name in ("xor", "fneg"):
        return either
    if op.name in ("add", "sub", "mul"):
        return either | -either  # carries go upwards only
    if op.name in (*ops.SHIFTS, "fshl", "fshr"):
        if free[-1]:
            return -1
        free[-1] = operands[-1]
    return op.evaluate(free, bits, result_bits) or 0 if op.moves_bits else -1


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
    return mask(result_bits) & ~EXPONENT[result_bits] if is_nan(result, result_bits) else 0


def depending_on(operands: Sequence[int], result: int, bits: int) -> int:
    """A result that is wholly loose if any operand is loose at all."""
    if Loose in map(type, operands):
        return loose(result, mask(bits), max(map(kind_of, operands)))
    return result


def compare(code: str, bits: int, is_float: bool, same_sign: bool, a: int, b: int) -> int:
    result = int(ops.compare(code, a, b, bits, is_float))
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
