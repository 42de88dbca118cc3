"""What each scalar operation computes: shared by constant folding and by everything that runs code.

Operations go by their SelectionDAG names. Every value, floats included, is an unsigned bit pattern.
"""

import ctypes
import math
import operator
import struct
from collections.abc import Callable, Sequence

# IR opcodes and intrinsics whose SelectionDAG name differs.
DAG_NAMES = {
    "lshr": "srl", "ashr": "sra", "trunc": "truncate", "zext": "zero_extend", "sext": "sign_extend",
    "fptrunc": "fp_round", "fpext": "fp_extend", "fptosi": "fp_to_sint", "fptoui": "fp_to_uint",
    "sitofp": "sint_to_fp", "uitofp": "uint_to_fp", "sqrt": "fsqrt", "copysign": "fcopysign",
    "minnum": "fminnum", "maxnum": "fmaxnum", "sadd.sat": "saddsat", "uadd.sat": "uaddsat",
    "ssub.sat": "ssubsat", "usub.sat": "usubsat", "sadd.with.overflow": "saddo",
    "uadd.with.overflow": "uaddo", "ssub.with.overflow": "ssubo", "usub.with.overflow": "usubo",
    "smul.with.overflow": "smulo", "umul.with.overflow": "umulo", "sshl.sat": "sshlsat",
    "ushl.sat": "ushlsat", "fptosi.sat": "fp_to_sint_sat", "fptoui.sat": "fp_to_uint_sat",
    "is.fpclass": "is_fpclass",
}  # fmt: skip


def mask(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def to_float(value: int, bits: int) -> float:
    return float(struct.unpack("<f" if bits == 32 else "<d", value.to_bytes(bits // 8, "little"))[0])


def from_float(number: float, bits: int) -> int:
    return int.from_bytes(bytes(ctypes.c_float(number) if bits == 32 else ctypes.c_double(number)), "little")


EXPONENT = {32: 0xFF << 23, 64: 0x7FF << 52}  # all ones in an infinity or a NaN


def float_classes(bits: int, wanted: int) -> list[range]:
    """The bit patterns in the classes that `is_fpclass` is asked about. Each class is a bit of `wanted`."""
    infinity, sign = EXPONENT[bits], 1 << bits - 1
    smallest_normal = infinity & -infinity
    starts = [0, 1, smallest_normal, infinity, infinity + 1, infinity + smallest_normal // 2, sign]
    # Zero, subnormal, normal, infinity, signalling NaN and quiet NaN, for each sign.
    numbers = {0: (6, 7, 8, 9, 0, 1), sign: (5, 4, 3, 2, 0, 1)}
    return [
        range(side + start, side + end)
        for side in numbers
        for number, start, end in zip(numbers[side], starts, starts[1:])
        if wanted >> number & 1
    ]


def integer_range(bits: int, is_signed: bool) -> tuple[int, int]:
    """The lowest and the highest number."""
    return (-(1 << bits - 1), mask(bits - 1)) if is_signed else (0, mask(bits))


def clamp(number: float, bits: int, is_signed: bool = True) -> int:
    lowest, highest = integer_range(bits, is_signed)
    return int(max(lowest, min(number, highest)))


def _quotient(a: int, b: int) -> int:
    """Division that rounds towards zero, as C's does."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


# Each entry takes the operands' width `n`, then the operands.
_UNSIGNED: dict[str, Callable[..., int]] = {
    "add": lambda n, a, b: a + b,
    "sub": lambda n, a, b: a - b,
    "mul": lambda n, a, b: a * b,
    "mulhu": lambda n, a, b: a * b >> n,
    "udiv": lambda n, a, b: a // b,
    "urem": lambda n, a, b: a % b,
    "and": lambda n, a, b: a & b,
    "or": lambda n, a, b: a | b,
    "xor": lambda n, a, b: a ^ b,
    "shl": lambda n, a, b: a << b,
    "srl": lambda n, a, b: a >> b,
    "sra": lambda n, a, b: signed(a, n) >> b,
    "fshl": lambda n, a, b, c: (a << n | b) << c % n >> n,
    "fshr": lambda n, a, b, c: (a << n | b) >> c % n,
    "umin": lambda n, a, b: min(a, b),
    "umax": lambda n, a, b: max(a, b),
    "ucmp": lambda n, a, b: (a > b) - (a < b),
    "uaddsat": lambda n, a, b: min(a + b, mask(n)),
    "usubsat": lambda n, a, b: max(a - b, 0),
    "ushlsat": lambda n, a, b: min(a << b, mask(n)),
    "sshlsat": lambda n, a, b: clamp(signed(a, n) << b, n),
    "ctpop": lambda n, a: a.bit_count(),
    "ctlz": lambda n, a: n - a.bit_length(),
    "cttz": lambda n, a: (a & -a).bit_length() - 1 if a else n,
    "bswap": lambda n, a: int.from_bytes(a.to_bytes(n // 8, "little"), "big"),
    "bitreverse": lambda n, a: int(f"{a:0{n}b}"[::-1], 2),
    "fneg": lambda n, a: a ^ 1 << n - 1,
    "fabs": lambda n, a: a & mask(n - 1),
    "fcopysign": lambda n, a, b: a & mask(n - 1) | b & 1 << n - 1,
    "is_fpclass": lambda n, a, wanted: any(x.start <= a < x.stop for x in float_classes(n, wanted)),
    "build_pair": lambda n, low, high: high << n | low,
    **dict.fromkeys(("truncate", "zero_extend", "any_extend", "bitcast", "freeze"), lambda n, a: a),
}
_SIGNED: dict[str, Callable[..., int]] = {
    "mulhs": lambda n, a, b: a * b >> n,
    "sdiv": lambda n, a, b: _quotient(a, b),
    "srem": lambda n, a, b: a - b * _quotient(a, b),
    "smin": lambda n, a, b: min(a, b),
    "smax": lambda n, a, b: max(a, b),
    "scmp": lambda n, a, b: (a > b) - (a < b),
    "abs": lambda n, a: abs(a),
    "saddsat": lambda n, a, b: clamp(a + b, n),
    "ssubsat": lambda n, a, b: clamp(a - b, n),
    "sign_extend": lambda n, a: a,
}
_FLOAT: dict[str, Callable[..., float]] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": _float_quotient,
    "fsqrt": lambda a: math.sqrt(a) if a >= 0 else math.nan,
    "fminnum": lambda a, b: a if a < b or math.isnan(b) else b,
    "fmaxnum": lambda a, b: a if a > b or math.isnan(b) else b,
    "fp_round": float,
    "fp_extend": float,
}
_CONVERSIONS = ("sint_to_fp", "uint_to_fp", "fp_to_sint", "fp_to_uint", "fp_to_sint_sat", "fp_to_uint_sat")
OPERATIONS = frozenset({*_UNSIGNED, *_SIGNED, *_FLOAT, *_CONVERSIONS})
DIVISIONS = frozenset({"udiv", "urem", "sdiv", "srem"})
SHIFTS = frozenset({"shl", "srl", "sra"})
WITH_OVERFLOW = frozenset({"saddo", "uaddo", "ssubo", "usubo", "smulo", "umulo"})


def compute(opcode: str, operands: Sequence[int], bits: int, result_bits: int) -> int | None:
    """Apply one of OPERATIONS to operands that are `bits` wide. None means that no result is defined."""
    if (opcode in SHIFTS or opcode.endswith("shlsat")) and operands[1] >= bits:
        return None
    if opcode in DIVISIONS:
        too_large = opcode in _SIGNED and tuple(operands) == (1 << bits - 1, mask(bits))
        if operands[1] == 0 or too_large:
            return None
    if opcode in _UNSIGNED:
        return _UNSIGNED[opcode](bits, *operands) & mask(result_bits)
    if opcode in _SIGNED:
        return _SIGNED[opcode](bits, *(signed(each, bits) for each in operands)) & mask(result_bits)
    if opcode in _FLOAT:
        return from_float(_FLOAT[opcode](*(to_float(each, bits) for each in operands)), result_bits)
    is_signed = "sint" in opcode
    if opcode.endswith("_to_fp"):
        return _int_to_float(signed(operands[0], bits) if is_signed else operands[0], result_bits)
    number = to_float(operands[0], bits)
    nearest = 0 if math.isnan(number) else clamp(number, result_bits, is_signed)
    fits = math.isfinite(number) and nearest == int(number)
    return nearest & mask(result_bits) if fits or opcode.endswith("_sat") else None


def _int_to_float(number: int, bits: int) -> int:
    """Going through a double would round twice, so bits beyond its reach collapse into one sticky bit."""
    size = abs(number)
    if bits == 32 and size >> 53 and size & 0x7FF:
        size = size & ~0x7FF | 0x800
    return from_float(math.copysign(size, number), bits)


def compute_with_overflow(opcode: str, a: int, b: int, bits: int) -> tuple[int, int]:
    """The two results of one of WITH_OVERFLOW: the wrapped value, and whether it wrapped."""
    is_signed = opcode.startswith("s")
    exact = _UNSIGNED[opcode[1:-1]](bits, *((signed(a, bits), signed(b, bits)) if is_signed else (a, b)))
    wrapped = exact & mask(bits)
    return wrapped, int(exact != (signed(wrapped, bits) if is_signed else wrapped))


def condition_code(predicate: str) -> str:
    """The SelectionDAG's name for an icmp or fcmp predicate: `slt` is `setlt`, `oeq` is `setoeq`."""
    return "set" + {"ord": "o", "uno": "uo"}.get(predicate, predicate.removeprefix("s"))


def compare(code: str, a: int, b: int, bits: int, is_float: bool = False) -> bool:
    """Apply a condition code. Its `u` means unsigned for integers, and "or unordered" for floats."""
    name = code.removeprefix("set")
    x: float = a
    y: float = b
    if is_float:
        x, y = to_float(a, bits), to_float(b, bits)
        if math.isnan(x) or math.isnan(y):
            return name.startswith("u") or name == "true"
        if name in ("o", "uo", "true", "false"):
            return name in ("o", "true")
    elif not name.startswith("u"):
        x, y = signed(a, bits), signed(b, bits)
    return bool(getattr(operator, name[-2:])(x, y))
