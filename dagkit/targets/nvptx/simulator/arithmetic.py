"""What PTX's register-to-register instructions compute. Unlike the IR's, all of them are total."""

import math
import re
from collections.abc import Callable

from dagkit.ops import compare, compute, from_float, mask, to_float
from dagkit.run.simulator import NumberType

# Instructions that are a SelectionDAG operation: for unsigned, signed and floating-point types.
_SAME = {
    "add": ("add", "add", "fadd"), "sub": ("sub", "sub", "fsub"), "mul": ("", "", "fmul"),
    "mul.lo": ("mul", "mul", ""), "mul.hi": ("mulhu", "mulhs", ""), "div": ("udiv", "sdiv", "fdiv"),
    "rem": ("urem", "srem", ""), "min": ("umin", "smin", "fminnum"), "max": ("umax", "smax", "fmaxnum"),
    "abs": ("", "abs", "fabs"), "neg": ("", "", "fneg"), "sqrt": ("", "", "fsqrt"), "and": ("and", "", ""),
    "or": ("or", "", ""), "xor": ("xor", "", ""), "popc": ("ctpop", "", ""), "clz": ("ctlz", "", ""),
    "brev": ("bitreverse", "", ""), "fma": ("", "", "fma"),
}  # fmt: skip
_CONDITIONS = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge", "num": "o", "nan": "uo"}
_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "rzi": math.trunc, "rni": round, "rmi": math.floor, "rpi": math.ceil,
}  # fmt: skip


def kind_of(word: str) -> NumberType | None:
    if word == "pred":
        return NumberType("b", 1)
    return NumberType(word[0], int(word[1:])) if re.fullmatch(r"[bus](8|16|32|64)|f32|f64", word) else None


def arithmetic(words: list[str]) -> Callable[..., int] | None:
    """The function from an instruction's source operands to its result, or None if it is not known."""
    kinds = [kind for word in words if (kind := kind_of(word))]
    name = ".".join(word for word in words if not kind_of(word) and word != "rn")
    if not kinds:
        return None
    kind, bits = kinds[-1], kinds[-1].bits
    if words[0] == "cvt":
        return _convert(name.removeprefix("cvt").lstrip("."), kinds[0], kind)
    if words[0] == "setp":
        return _setp(name.removeprefix("setp."), kind)
    if opcode := _SAME.get(name, ("", "", ""))[{"s": 1, "f": 2}.get(kind.letter, 0)]:
        return lambda *operands: _total(opcode, bits, *operands)
    read = kind.read
    others: dict[str, Callable[..., int]] = {
        "mov": lambda a: a,
        "not": lambda a: ~a,
        "neg": lambda a: -a,
        "selp": lambda a, b, predicate: a if predicate & 1 else b,
        "shl": lambda a, amount: a << min(amount & mask(32), bits) & mask(bits),
        "shr": lambda a, amount: read(a) >> min(amount & mask(32), bits),
        "mul.wide": lambda a, b: read(a) * read(b),
        "mad.wide": lambda a, b, c: read(a) * read(b) + c,
        "mad.lo": lambda a, b, c: a * b + c & mask(bits),
        "mad.hi": lambda a, b, c: (read(a) * read(b) >> bits) + c,
        "shf.l.wrap": lambda low, high, amount: _total("fshl", 32, high, low, amount),
        "shf.r.wrap": lambda low, high, amount: _total("fshr", 32, high, low, amount),
        "shf.l.clamp": lambda low, high, amount: (high << 32 | read(low)) << min(read(amount), 32) >> 32,
        "shf.r.clamp": lambda low, high, amount: (high << 32 | read(low)) >> min(read(amount), 32),
        "bfe": lambda a, start, size: _extract(read(a) >> (start & 255), size & 255, kind),
        "bfi": lambda a, b, start, size: b ^ (b ^ a << (start & 255)) & mask(size & 255) << (start & 255),
        "prmt": lambda a, b, selectors: _permute(b << 32 | read(a), selectors),
        "copysign": lambda sign, size: _total("fcopysign", bits, size, sign),
        "rcp": lambda a: _total("fdiv", bits, from_float(1, bits), a),
    }
    return others.get(name)


def _total(opcode: str, bits: int, *operands: int) -> int:
    """Division by zero does not trap: it gives some value."""
    result = compute(opcode, [operand & mask(bits) for operand in operands], bits, bits)
    return mask(bits) if result is None else result


def _setp(condition: str, kind: NumberType) -> Callable[..., int] | None:
    if re.fullmatch(r"(eq|ne|lt|le|gt|ge)u?", condition):
        prefix = "u" if condition[2:] else {"f": "o", "s": ""}.get(kind.letter, "u")
        code = prefix + condition[:2]
    elif not (code := _CONDITIONS.get(condition, "")):
        return None
    whole = mask(kind.bits)
    return lambda a, b: int(compare(f"set{code}", a & whole, b & whole, kind.bits, kind.letter == "f"))


def _convert(mode: str, to: NumberType, source: NumberType) -> Callable[..., int] | None:
    if source.letter != "f" and to.letter != "f":
        return {"": lambda a: to.read(source.read(a)), "sat": lambda a: to.clamp(source.read(a))}.get(mode)
    if not mode and to.letter == "f":
        opcode = {"f": "fp_round", "s": "sint_to_fp"}.get(source.letter, "uint_to_fp")
        return lambda a: compute(opcode, [a & mask(source.bits)], source.bits, to.bits) or 0
    if mode not in _ROUNDINGS or source.letter != "f":
        return None

    def to_whole_number(value: int) -> int:
        number = to_float(source.read(value), source.bits)
        whole = math.copysign(_ROUNDINGS[mode](number), number) if math.isfinite(number) else number
        if to.letter == "f":
            return from_float(whole, to.bits)
        if math.isnan(whole):
            return to.read(1 << to.bits - 1) if 64 in (source.bits, to.bits) else 0
        return int(to.clamp(whole))

    return to_whole_number


def _extract(value: int, size: int, kind: NumberType) -> int:
    return NumberType(kind.letter, size).read(value) if size else 0


def _permute(pair: int, selectors: int) -> int:
    """Each of four hex digits picks a byte. Its top bit asks for that byte's sign instead."""
    result = 0
    for index in range(4):
        selector = selectors >> 4 * index & 15
        byte = pair >> 8 * (selector & 7) & 255
        result |= (255 * (byte >> 7) if selector & 8 else byte) << 8 * index
    return result
