"""What each arithmetic instruction computes for one lane, on numbers of the types in its name.

A result is exact here, and is then wrapped or rounded to its type. Where the hardware only approximates
(`v_rcp`, `v_sqrt`, `v_rsq`), the simulator gives the nearest float.
"""

import math
import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from dagkit.ops import compute, from_float, mask, signed, to_float
from dagkit.run.simulator import NumberType
from dagkit.targets.amdgpu.simulator.state import B32

Function = Callable[..., Any]


def _like(opcode: str, bits: int) -> Function:
    """An integer operation that the SelectionDAG has too."""
    return lambda *operands: compute(opcode, operands, bits, bits)


def _like_float(opcode: str, bits: int = 64) -> Function:
    kind = NumberType("f", bits)
    return lambda *operands: to_float(compute(opcode, kind.encode(list(operands)), bits, bits) or 0, bits)


_divide, _root = _like_float("fdiv"), _like_float("fsqrt")


def _single(number: float) -> float:
    """Round to a float as `v_mad_f32` does, which flushes denormals to zero."""
    rounded = to_float(from_float(number, 32), 32)
    return rounded * 0 if abs(rounded) < 2.0**-126 else rounded


def _fix_quotient(reach: float) -> Function:
    """A division's last step. `v_div_scale` does not scale here, so extreme operands are divided anew."""
    return lambda quotient, b, a: (
        quotient if all(1 / reach < abs(x) < reach for x in (a, b)) else _divide(a, b)
    )


def _ldexp(a: float, exponent: int) -> float:
    try:
        return math.ldexp(a, exponent)
    except OverflowError:
        return a * math.inf


def _whole(rounding: Function) -> Function:
    return lambda a: math.copysign(rounding(a), a) if math.isfinite(a) else a


def _field(value: int, offset: int, width: int) -> int:
    return value >> offset & mask(width)


def _signed_field(value: int, offset: int, width: int) -> int:
    return signed(_field(value, offset, width), width) if width else 0


def _permute(high: int, low: int, selectors: int) -> int:
    data = (high << 32 | low).to_bytes(8, "little")
    choices = [*data, *(255 * (byte >> 7) for byte in data[1::2]), 0, 255]
    chosen = bytes(choices[min(selector, 13)] for selector in selectors.to_bytes(4, "little"))
    return int.from_bytes(chosen, "little")


def _shifts(bits: int) -> dict[str, Function]:
    """Only the low bits of a shift count matter. A `rev` instruction takes the count first."""
    return {
        f"s_lshl_b{bits}": lambda a, n: a << n % bits,
        f"s_lshr_b{bits} s_ashr_i{bits}": lambda a, n: a >> n % bits,
        f"v_lshlrev_b{bits}": lambda n, a: a << n % bits,
        f"v_lshrrev_b{bits} v_ashrrev_i{bits}": lambda n, a: a >> n % bits,
    }


_GROUPS: dict[str, Function] = {
    "v_mov_b32 s_mov_b32 s_mov_b64 s_movk_i32 s_sext_i32_i8 s_sext_i32_i16": lambda a: a,
    "v_add_u32 v_add_i32 v_add_i16 v_add_u16 v_add_co_u32 s_add_u32 s_add_i32 s_addk_i32": operator.add,
    "v_sub_u32 v_sub_i32 v_sub_i16 v_sub_u16 v_sub_f32 v_sub_co_u32 s_sub_u32 s_sub_i32": operator.sub,
    "v_subrev_u32 v_subrev_u16 v_subrev_f32 v_subrev_co_u32": lambda a, b: b - a,
    "v_addc_co_u32 s_addc_u32 v_add3_u32": lambda a, b, c: a + b + c,
    "v_subb_co_u32 s_subb_u32": lambda a, b, borrow: a - b - borrow,
    "v_subbrev_co_u32": lambda a, b, borrow: b - a - borrow,
    "v_mul_lo_u32 v_mul_lo_u16 v_mul_u32_u24 v_mul_i32_i24 s_mul_i32 s_mulk_i32": operator.mul,
    "v_mul_hi_u32 v_mul_hi_i32 v_mul_hi_u32_u24 v_mul_hi_i32_i24 s_mul_hi_u32 s_mul_hi_i32": (
        lambda a, b: a * b >> 32
    ),
    "v_mad_u32_u24 v_mad_i32_i24 v_mad_u64_u32 v_mad_i64_i32 v_mad_legacy_u16": lambda a, b, c: a * b + c,
    "v_min_i32 v_min_u32 v_min_i16 v_min_u16 v_min3_i32 v_min3_u32 s_min_i32 s_min_u32": min,
    "v_max_i32 v_max_u32 v_max_i16 v_max_u16 v_max3_i32 v_max3_u32 s_max_i32 s_max_u32": max,
    "v_med3_i32 v_med3_u32": lambda a, b, c: sorted((a, b, c))[1],
    "s_abs_i32": abs,
    "v_cndmask_b32": lambda a, b, flag: b if flag else a,
    "s_cselect_b32 s_cselect_b64": lambda a, b, scc: a if scc else b,
    # Bits.
    "v_and_b32 s_and_b32 s_and_b64": operator.and_,
    "v_or_b32 s_or_b32 s_or_b64": operator.or_,
    "v_xor_b32 s_xor_b32 s_xor_b64": operator.xor,
    "v_not_b32 s_not_b32 s_not_b64": operator.invert,
    "s_andn2_b32 s_andn2_b64": lambda a, b: a & ~b,
    "s_orn2_b32 s_orn2_b64": lambda a, b: a | ~b,
    "s_nand_b32 s_nand_b64": lambda a, b: ~(a & b),
    "s_nor_b32 s_nor_b64": lambda a, b: ~(a | b),
    "s_xnor_b32 s_xnor_b64": lambda a, b: ~(a ^ b),
    **{names: shift for names, shift in _shifts(16).items() if names.startswith("v_")},
    **_shifts(32),
    **_shifts(64),
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_lshl_or_b32": lambda a, n, c: a << n % 32 | c,
    "v_lshl_add_u32": lambda a, n, c: (a << n % 32) + c,
    "v_add_lshl_u32": lambda a, b, n: a + b << n % 32,
    "v_alignbit_b32": _like("fshr", 32),
    "v_bfe_u32": lambda a, offset, width: _field(a, offset % 32, width % 32),
    "v_bfe_i32": lambda a, offset, width: _signed_field(a, offset % 32, width % 32),
    "s_bfe_u32": lambda a, field: _field(a, field % 32, field >> 16 & 127),
    "s_bfe_i32": lambda a, field: _signed_field(a, field % 32, field >> 16 & 127),
    "s_bfe_i64": lambda a, field: _signed_field(a, field % 64, field >> 16 & 127),
    "v_bfi_b32": lambda chosen, a, b: a & chosen | b & ~chosen,
    "v_bfm_b32 s_bfm_b32": lambda width, offset: mask(width % 32) << offset % 32,
    "s_bitset0_b32": lambda a, n: a & ~(1 << n % 32),
    "s_bitset1_b32": lambda a, n: a | 1 << n % 32,
    "v_perm_b32": _permute,
    "v_bfrev_b32 s_brev_b32": _like("bitreverse", 32),
    "s_brev_b64": _like("bitreverse", 64),
    "v_bcnt_u32_b32": lambda a, b: a.bit_count() + b,
    "s_bcnt1_i32_b32 s_bcnt1_i32_b64": int.bit_count,
    "v_ffbh_u32 s_flbit_i32_b32": lambda a: 32 - a.bit_length() if a else -1,
    "s_flbit_i32_b64": lambda a: 64 - a.bit_length() if a else -1,
    "v_ffbh_i32 s_flbit_i32": lambda a: 32 - max(a, ~a).bit_length() if max(a, ~a) else -1,
    "v_ffbl_b32 s_ff1_i32_b32 s_ff1_i32_b64": lambda a: (a & -a).bit_length() - 1,
    "v_mbcnt_lo_u32_b32": lambda a, b, lane: (a & mask(lane)).bit_count() + b,
    "v_mbcnt_hi_u32_b32": lambda a, b, lane: (a << 32 & mask(lane)).bit_count() + b,
    # Floats.
    "v_add_f32 v_add_f64": operator.add,
    "v_mul_f32 v_mul_f64": operator.mul,
    "v_min_f32 v_min_f64": _like_float("fminnum"),
    "v_max_f32 v_max_f64": _like_float("fmaxnum"),
    "v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32": (
        lambda a, b, c: _single(_single(_single(a) * _single(b)) + _single(c))
    ),
    "v_fma_f32 v_div_fmas_f32": _like_float("fma", 32),
    "v_fma_f64 v_div_fmas_f64": _like_float("fma"),
    "v_rcp_f32 v_rcp_iflag_f32 v_rcp_f64": lambda a: _divide(1, a),
    "v_sqrt_f32 v_sqrt_f64": _root,
    "v_rsq_f32 v_rsq_f64": lambda a: _divide(1, _root(a)),
    "v_div_scale_f32 v_div_scale_f64": lambda a, denominator, numerator: a,
    "v_div_fixup_f32": _fix_quotient(2.0**40),
    "v_div_fixup_f64": _fix_quotient(2.0**400),
    "v_ldexp_f32 v_ldexp_f64": _ldexp,
    "v_frexp_mant_f32 v_frexp_mant_f64": lambda a: math.frexp(a)[0],
    "v_frexp_exp_i32_f32 v_frexp_exp_i32_f64": lambda a: math.frexp(a)[1],
    "v_trunc_f32 v_trunc_f64": _whole(math.trunc),
    "v_floor_f32 v_floor_f64": _whole(math.floor),
    "v_ceil_f32 v_ceil_f64": _whole(math.ceil),
    "v_rndne_f32 v_rndne_f64": _whole(round),
    "v_cvt_f32_i32 v_cvt_f32_u32 v_cvt_f64_i32 v_cvt_f64_u32 v_cvt_f32_f64 v_cvt_f64_f32": float,
    "v_cvt_i32_f32 v_cvt_i32_f64": NumberType("i", 32).clamp,
    "v_cvt_u32_f32 v_cvt_u32_f64": NumberType("u", 32).clamp,
    **{f"v_cvt_f32_ubyte{n}": lambda a, n=n: _field(a, 8 * n, 8) for n in range(4)},
}
ARITHMETIC = {name: function for names, function in _GROUPS.items() for name in names.split()}

# For each comparison, the relations that satisfy it. `?` is unordered.
_HOLDS = {"lt": "<", "eq": "=", "le": "<=", "gt": ">", "lg": "<>", "ne": "<>", "ge": ">=", "o": "<=>"}
_HOLDS |= {
    f"n{name}": "".join(outcome for outcome in "<=>?" if outcome not in _HOLDS[name]) for name in _HOLDS
}
_HOLDS |= {"f": "", "u": "?", "t": "<=>", "tru": "<=>?"}


@cache
def comparison(name: str) -> Function | None:
    """What an instruction such as `v_cmp_nlt_f32` or `s_cmp_eq_u32` tests."""
    if name in ("v_cmp_class_f32", "v_cmp_class_f64"):
        bits = int(name[-2:])
        return lambda a, classes: compute("is_fpclass", (from_float(a, bits), classes & mask(10)), bits, 1)
    found = re.fullmatch(r"(?:v_cmpx?|s_cmpk?)_(\w+)_(?:[iu]16|[iuf]32|[iuf]64)", name)
    if not found or found[1] not in _HOLDS:
        return None
    less, equal, greater, unordered = (outcome in _HOLDS[found[1]] for outcome in "<=>?")
    return lambda a, b: less if a < b else equal if a == b else greater if a > b else unordered


@cache
def kinds(name: str) -> tuple[NumberType, ...]:
    """The kinds of an instruction's result and three sources. `v_cvt_f32_i32` makes an f32 from an i32."""
    named = [NumberType(letter, int(bits)) for letter, bits in re.findall(r"_([biuf])(\d+)", name)]
    result, source = named[0], B32 if "ubyte" in name else named[-1]
    second = NumberType("i", 32) if "ldexp" in name or "class" in name else source
    if re.match(r"s_(mov|add|mul|cmp)k_", name):  # the constant has 16 bits
        second = NumberType(source.letter, 16)
    return result, second if name == "s_movk_i32" else source, second, result
