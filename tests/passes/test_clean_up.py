"""CSE, dead code, the load vectorizer and memory loops."""

import re

import pytest
from one_pass import run_pass

from dagkit.passes.clean_up import early_cse, remove_dead_instructions, remove_unreachable_blocks
from dagkit.passes.load_vectorizer import vectorize_loads
from dagkit.passes.lower_memory_intrinsics import lower_memory_intrinsics


def names(outcome):
    return [each.name for each in outcome.after.definitions[0].instructions() if each.name]


def test_cse_follows_dominance_and_keeps_only_shared_flags():
    outcome = run_pass(
        early_cse,
        """define i32 @f(i32 %x, i1 %c) {
  %a = add nsw nuw i32 %x, 1
  br i1 %c, label %l, label %r
l:
  %b = add nuw i32 %x, 1
  %m = mul i32 %b, %b
  %m2 = mul i32 %a, %a
  ret i32 %m2
r:
  %n = mul i32 %a, %a
  ret i32 %n
}""",
    )
    assert names(outcome) == ["a", "m", "n"]
    assert "%a = add nuw i32" in outcome.text
    outcome.assert_same_behaviour()


def test_cse_leaves_loads_control_flow_intrinsics_and_different_operations():
    outcome = run_pass(
        early_cse,
        """define void @f(ptr %p, i1 %c, i64 %m) {
  %a = load i32, ptr %p  %b = load i32, ptr %p
  %d = call i64 @llvm.amdgcn.if.break(i1 %c, i64 %m)  %e = call i64 @llvm.amdgcn.if.break(i1 %c, i64 %m)
  %f = addrspacecast ptr %p to ptr addrspace(1)  %g = addrspacecast ptr %p to ptr addrspace(3)
  %h = getelementptr i8, ptr %p, i32 1  %i = getelementptr i16, ptr %p, i32 1
  %j = icmp ult i32 %a, 1  %k = icmp slt i32 %a, 1
  ret void
}""",
    )
    assert len(names(outcome)) == 10
    assert not outcome.log.steps


def test_unreachable_blocks_leave_their_phis():
    outcome = run_pass(
        remove_unreachable_blocks,
        """define i32 @f(i32 %x) {
entry: br label %end
dead: %y = add i32 %y, %x  br label %end
end: %p = phi i32 [%y, %dead], [%x, %entry]  ret i32 %p
}""",
    )
    assert "phi i32 [ %x, %entry ]\n" in outcome.text
    assert len(outcome.after.definitions[0].arguments[0].users) == 1


def test_dead_cycles_go_and_volatile_loads_stay():
    outcome = run_pass(
        remove_dead_instructions,
        """define void @f(ptr %p, i1 %c) {
entry: %a = load i32, ptr %p  %b = load volatile i32, ptr %p  br label %loop
loop: %i = phi i32 [%a, %entry], [%j, %loop]  %j = add i32 %i, 1  br i1 %c, label %loop, label %end
end: ret void
}""",
    )
    assert names(outcome) == ["b"]


def loads(type, order, align, between=""):
    lines = []
    for n in order:
        lines += [
            f"%p{n} = getelementptr {type}, ptr %p, i32 {n}",
            f"%v{n} = load {type}, ptr %p{n}",
            between,
        ]
    lines += [f"store volatile {type} %v{n}, ptr %out" for n in sorted(order)]
    return f"define void @f(ptr align {align} %p, ptr %out) {{\n" + "\n".join(lines) + "\nret void }"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (loads("i32", [0, 1, 2, 3], 16), ["<4 x i32>"]),
        (loads("i32", [2, 0, 3, 1], 16), ["<4 x i32>"]),
        (loads("float", [0, 1, 2, 3], 8), ["<2 x float>"] * 2),
        (loads("i32", [1, 2, 3], 16), ["i32", "<2 x i32>"]),
        (loads("i64", [0, 1, 2, 3], 32), ["<2 x i64>"] * 2),
        (loads("i32", [0, 1], 4), ["i32"] * 2),
        (loads("i32", [0, 2], 16), ["i32"] * 2),
        (loads("i32", [0, 1], 16, "store i32 0, ptr %out"), ["i32"] * 2),
        (loads("i32", [0, 1], 16).replace("load", "load volatile"), ["volatile i32"] * 2),
    ],
    ids=lambda each: "" if isinstance(each, str) else ",".join(each),
)
def test_vectorize_loads(source, expected):
    outcome = run_pass(vectorize_loads, source)
    assert re.findall(r"= load ([^,]*)", outcome.text) == expected
    outcome.assert_same_behaviour(count=4)


@pytest.mark.parametrize("length", ["i64 %wide", "i8 %n", "i32 136", "i64 131", "i32 128"])
@pytest.mark.parametrize(
    "call",
    [
        "memcpy(ptr align 8 %far, ptr align 4 %low",
        "memmove(ptr align 8 %high, ptr align 8 %low",
        "memmove(ptr %low, ptr %high",
        "memmove(ptr addrspace(1) %global, ptr %low",
        "memset(ptr align 8 %high, i8 %n",
        "memset(ptr align 2 %high, i8 -85",
    ],
)
def test_memory_intrinsics_become_loops(call, length):
    text = "".join(f"\\{n * 7 % 251:02X}" for n in range(600))
    outcome = run_pass(
        lower_memory_intrinsics,
        f"""@bytes = addrspace(1) global [600 x i8] c"{text}", align 8
define i8 @f(i8 %n) {{
entry:
  %low = addrspacecast ptr addrspace(1) @bytes to ptr
  %high = getelementptr i8, ptr %low, i32 8
  %far = getelementptr i8, ptr %low, i32 304
  %global = addrspacecast ptr %high to ptr addrspace(1)
  %wide = zext i8 %n to i64
  call void @llvm.{call}, {length}, i1 false)
  %late = alloca i8, addrspace(5)
  br label %end
end:
  %r = phi i8 [%n, %entry]
  ret i8 %r
}}""",
    )
    assert ("call" in outcome.text) == (length == "i32 128")
    assert "late" in [each.name for each in outcome.after.definitions[0].blocks[0].instructions]
    outcome.assert_same_behaviour(inputs=[[0], [9], [200]])
