"""Where PTX differs from the IR, and what the simulator says about text that it cannot run."""

import pytest
from examples import target_named

from dagkit.errors import Error, Source, Unsupported
from dagkit.run.executor import Fault
from dagkit.run.invoke import from_assembly, run


def function(body):
    """f(%a, %b) returns %r."""
    text = f""".version 7.3
.target sm_80
.address_size 64
.global .align 4 .b8 table[8] = {{1, 2, 3, 255}};
.visible .func (.param .b32 func_retval0) f(.param .b32 f_param_0, .param .b32 f_param_1)
{{
  ld.param.u32 %a, [f_param_0];  // a comment; with a semicolon
  ld.param.u32 %b, [f_param_1];
  {body}
  st.param.b32 [func_retval0+0], %r;
  ret;
}}"""
    return from_assembly(Source("f.ptx", text), target_named("nvptx"))


@pytest.mark.parametrize(
    ("body", "a", "b", "result"),
    [
        ("shl.b32 %r, %a, %b;", 1, 33, 0),
        ("shr.s32 %r, %a, %b;", -8, 99, 0xFFFFFFFF),
        ("cvt.s32.s8 %r, %a;", 0x180, 0, 0xFFFFFF80),
        ("cvt.rzi.s32.f32 %r, %a;", 1e20, 0, 0x7FFFFFFF),
        ("cvt.rzi.u32.f32 %r, %a;", -5.0, 0, 0),
        ("bfe.s32 %r, %a, 4, 4;", 0xF0, 0, 0xFFFFFFFF),
        ("prmt.b32 %r, %a, %b, 0x4123;", 0x04030201, 9, 0x09020304),
        ("setp.lt.s32 %p, %a, %b; mov.u32 %r, 1; @!%p mov.u32 %r, 2;", 0, -1, 2),
        ("ld.global.s8 %r, [table+3];", 0, 0, 0xFFFFFFFF),
        ("mov.u64 %g, table; cvta.global.u64 %x, %g; add.s64 %x, %x, 6; ld.u16 %r, [%x+-6];", 0, 0, 0x0201),
        ("st.global.v2.u32 [table], {%a, %b}; ld.global.u64 %x, [table]; mov.b64 {%l, %r}, %x;", 1, 2, 2),
    ],
)
def test_instructions(body, a, b, result):
    assert run(function(body), "f", a, b) == result


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ("ld.global.u32 %r, [table+2];", Fault, "not aligned to 4"),
        ("ld.global.v2.u16 {%r, %s}, [table+2];", Fault, "not aligned to 4"),
        ("mov.u64 %g, table; ld.u32 %r, [%g];", Fault, "outside every object"),
        ("sin.approx.f32 %r, %a;", Unsupported, "sin.approx.f32"),
        ("add.s32 %r, %a;", Error, "not the operands"),
        ("bra nowhere;", Error, "not the operands"),
    ],
)
def test_refusals_point_at_the_line(body, kind, cause):
    with pytest.raises(kind, match=cause) as caught:
        run(function(body), "f", 0, 0)
    assert caught.value.position.line == 9


def test_other_text_is_refused():
    with pytest.raises(Error, match="not PTX"):
        run(from_assembly(Source("f.ptx", "define i32 @f() { ret i32 0 }"), target_named("nvptx")), "f")
