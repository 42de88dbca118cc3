"""The behaviour check, on pairs of hand-made modules: it finds real differences, and no others."""

import pytest
from examples import target_named

from dagkit.check.compare import compare_modules
from dagkit.ir.parser import parse
from dagkit.ir.source import read


def compared(header, before, after, target="x86", **keywords):
    modules = (
        parse(read(f"declare i32 @g(ptr)\ndefine {header} {{\n{body}\n}}")) for body in (before, after)
    )
    return compare_modules(*modules, target_named(target).memory_model, **keywords)


INTEGER = "i32 @f(i32 %x)"
POINTERS = "i32 @f(ptr %p, ptr %q)"
LOAD_FIRST = "%r = load i32, ptr %p\nstore i32 1, ptr %q\nret i32 %r"
STORE_FIRST = "store i32 1, ptr %q\n%r = load i32, ptr %p\nret i32 %r"
READS = "%a = load volatile i32, ptr {}\n%b = load volatile i32, ptr {}\nret i32 0"

ALLOWED = {
    "undef is refined": (INTEGER, "ret i32 undef", "ret i32 %x"),
    "a flag is dropped": (INTEGER, "%r = add nsw i32 %x, 1\nret i32 %r", "%r = add i32 %x, 1\nret i32 %r"),
    "freeze picks": (INTEGER, "%r = freeze i32 poison\nret i32 %r", "ret i32 7"),
    "undefined inputs": (INTEGER, "%r = udiv i32 %x, %x\nret i32 %r", "ret i32 1"),
    "noalias": ("i32 @f(ptr noalias %p, ptr %q)", LOAD_FIRST, STORE_FIRST),
    "NaN payloads": ("float @f()", "%r = fdiv float 0.0, 0.0\nret float %r", "ret float 0x7FFC000000000000"),
    "the sign of zero": (
        "float @f()",
        "%r = call float @llvm.minnum.f32(float -0.0, float 0.0)\nret float %r",
        "ret float -0.0",
    ),
    "stack addresses": (
        "ptr @f(ptr %p)",
        "%a = alloca i32\nstore ptr %a, ptr %p\ncall i32 @g(ptr %a)\nret ptr %a",
        "%b = alloca [999 x i8]\n%a = alloca i32\nstore ptr %a, ptr %p\ncall i32 @g(ptr %a)\nret ptr %a",
    ),
    "a split volatile store": (
        POINTERS,
        "store volatile i64 1, ptr %p\nret i32 0",
        "%h = getelementptr i8, ptr %p, i8 4\n"
        "store volatile i32 0, ptr %h\nstore volatile i32 1, ptr %p\nret i32 0",
    ),
}  # fmt: skip

WRONG = {
    "poison is added": (INTEGER, "%r = add i32 %x, 1\nret i32 %r", "%r = add nsw i32 %x, 1\nret i32 %r"),
    "undef is added": (INTEGER, "ret i32 0", "ret i32 undef"),
    "one constant": (INTEGER, "%c = icmp eq i32 %x, 12345\n%r = zext i1 %c to i32\nret i32 %r", "ret i32 0"),
    "minus zero": ("float @f(float %x, float %y)", "%r = fadd float %x, 0.0\nret float %r", "ret float %x"),
    "overlapping pointers": (POINTERS, LOAD_FIRST, STORE_FIRST),
    "the sign of the smaller zero": (
        "float @f()",
        "%r = call float @llvm.minnum.f32(float 0.0, float -0.0)\nret float %r",
        "ret float 0.0",
    ),
    "a lost store": (POINTERS, "store i8 1, ptr %p\nret i32 0", "ret i32 0"),
    "volatile order": (POINTERS, READS.format("%p", "%q"), READS.format("%q", "%p")),
    "a lost call": (POINTERS, "call i32 @g(ptr %p)\nret i32 0", "ret i32 0"),
    "another argument": (POINTERS, "call i32 @g(ptr %p)\nret i32 0", "call i32 @g(ptr %q)\nret i32 0"),
    "a loaded pointer": (POINTERS, "%s = load ptr, ptr %p\n%r = load i32, ptr %s\nret i32 %r", "ret i32 0"),
    "a new fault": (INTEGER, "ret i32 0", "%r = load i32, ptr null\nret i32 0"),
    "a new endless loop": (INTEGER, "ret i32 0", "br label %l\nl: br label %l"),
}  # fmt: skip


@pytest.mark.parametrize("target", ["x86", "amdgpu"])
@pytest.mark.parametrize("name", ALLOWED)
def test_no_false_alarm(name, target):
    assert str(compared(*ALLOWED[name], target)) == "no difference on 32 inputs"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRONG)
def test_a_difference_is_found(name, seed):
    verdict = compared(*WRONG[name], seed=seed)
    assert verdict.counterexample and not verdict.ok


def test_the_counterexample_is_small_and_always_the_same():
    pair = (INTEGER, "%r = sdiv i32 %x, 4\nret i32 %r", "%r = ashr i32 %x, 2\nret i32 %r")
    assert str(compared(*pair)).splitlines() == [
        "@f behaves differently after the IR passes",
        "  inputs:   %x = -1",
        "  differs:  the result",
        "  expected: 0",
        "  got:      -1",
    ]
    assert str(compared(*pair, inputs=[4, 8])) == "no difference on 2 inputs"


def test_nothing_to_compare_is_not_success():
    verdict = compared(INTEGER, "unreachable", "ret i32 0")
    assert not verdict.ok and "no difference" not in str(verdict) and "unreachable" in str(verdict)


def test_racing_lanes_are_left_out():
    kernel = "amdgpu_kernel void @f(ptr %p)"
    body = "%a = load i32, ptr %p\n%b = add i32 %a, 1\nstore i32 %b, ptr %p\nret void"
    assert compared(kernel, body, body, "amdgpu", inputs=[[None]] * 8).inputs == 1
