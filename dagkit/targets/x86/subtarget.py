"""The processors and features that plain x86-64 code with SSE2 is right for.  In LLVM: X86Subtarget."""

import re

from dagkit.errors import Position, Unsupported
from dagkit.ir.layout import DataLayout
from dagkit.ir.values import Function

_WITHOUT_64_BITS = (
    r"i[3-6]86|pentium.*|k6.*|athlon(-(4|mp|tbird|xp))?|c3.*|winchip.*|geode|lakemont|prescott|yonah"
)
# Features that take away what the code relies on, or that ask for code of another kind.
_OTHER_CODE = (
    r"-(sse2?|cmov|64bit(-mode)?)"
    r"|\+?(soft-float|(16|32)bit-mode|x32|retpoline.*|lvi-.*|seses|harden-.*|tagged-globals|reserve-.*)"
)
_WITH_AVX = r"(?<![-\w])(avx|fma|f16c|xop|vaes|vpc|sm\d|sha5)"
_WITHOUT_AVX = ("", "generic", "x86-64", "x86-64-v2")


def check_processor(cpu: str, features: str, position: Position | None = None) -> None:
    if re.fullmatch(_WITHOUT_64_BITS, cpu):
        raise Unsupported(f"the 32-bit processor '{cpu}'; x86 code is for x86-64", position)
    for feature in features.split(","):
        if re.fullmatch(_OTHER_CODE, feature.strip()):
            raise Unsupported(f"the feature '{feature}'; x86 code is for plain x86-64, with SSE2", position)


def check_wide_vectors(signature: Function, cpu: str, features: str, layout: DataLayout) -> None:
    """AVX passes a vector of more than 128 bits in one register, where SSE takes several."""
    may_have_avx = cpu not in _WITHOUT_AVX or re.search(_WITH_AVX, features)
    for type in signature.passed_vectors:
        if may_have_avx and layout.size(type) > 16:
            raise Unsupported(f"passing {type} where there may be AVX, which uses ymm", signature.position)
