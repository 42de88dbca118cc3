"""`minnum` and `maxnum` order -0.0 below +0.0, at every stage and on every target."""

import math

import pytest
from judges import judge

import dagkit


@pytest.mark.parametrize("target", ["x86", "nvptx", "amdgpu"])
@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.parametrize(("intrinsic", "winner"), [("minnum", -0.0), ("maxnum", 0.0)])
def test_the_sign_decides_between_two_zeros(target, type, intrinsic, winner):
    if target == "x86":
        judge("cc")
    source = f"""
    define {type} @pick({type} %a, {type} %b) {{
      %r = call {type} @llvm.{intrinsic}({type} %a, {type} %b)
      ret {type} %r
    }}"""
    result = dagkit.compile(source, target)
    cases = [(-0.0, 0.0, winner), (0.0, -0.0, winner), (-winner, -winner, -winner)]
    cases += [(math.nan, -winner, -winner), (-winner, math.nan, -winner)]
    for stage in ("ir", "dag", "asm"):
        for a, b, expected in cases:
            assert repr(result.run("pick", a, b, stage=stage)) == repr(expected), (stage, a, b)
