"""Subtle rules that are right, for the function at hand. None may be called wrong, unless it rests on
a promise that dagkit drops.
"""

from dataclasses import replace

import pytest
from rule_cases import Cases, find, frozen, rebuilt, rv32

from dagkit.backend import f32, i32, i64
from dagkit.dag.types import ch, i1, i8, i16

right = Cases("proved")

# Poison, undef and undefined behaviour


def select_to_and(dag, node):
    """Neither operand can be poison unless the program's behaviour is undefined anyway."""
    condition, x, _ = node.operands
    return x & dag.node("sign_extend", i32, condition)


SELECT = "%r = select i1 %c, i32 %x, i32 0"
NEVER_POISON = {
    "a_noundef_result": (
        f"""declare noundef i32 @g()
        define i32 @f(i1 %c) {{
        %x = call i32 @g()  {SELECT}  ret i32 %r }}""",
        "x86",
        "proved",
    ),
    "a_noundef_load": (
        f"""define i32 @f(i1 %c, ptr %p) {{
        %x = load i32, ptr %p, !noundef !0  {SELECT}  ret i32 %r }}  !0 = !{{}}""",
        "x86",
        "tested",
    ),
    "a_kernel_s_argument": (
        f"""define amdgpu_kernel void @f(ptr addrspace(1) %p, i32 noundef %x, i32 noundef %y) {{
        %c = icmp ult i32 %y, 7  {SELECT}  store i32 %r, ptr addrspace(1) %p  ret void }}""",
        "amdgpu",
        "proved",
    ),
    "a_divisor": (
        f"""define i32 @f(i1 %c, i32 %x, ptr %p) {{
        %d = udiv i32 7, %x  store i32 %d, ptr %p  {SELECT}  ret i32 %r }}""",
        "x86",
        "proved",
    ),
    "an_argument_passed_as_noundef": (
        f"""declare void @g(i32 noundef)
        define i32 @f(i1 %c, i32 %x) {{
        call void @g(i32 noundef %x)  {SELECT}  ret i32 %r }}""",
        "x86",
        "tested",
    ),
    "a_sum_from_another_block": (
        f"""define i32 @f(i1 noundef %c, i32 noundef %y, i1 %d) {{
        e: %x = add i32 %y, 1  br i1 %d, label %a, label %b
        a: ret i32 %x
        b: {SELECT}  ret i32 %r }}""",
        "x86",
        "proved",
    ),
    "a_phi_of_constants": (
        f"""declare void @g()
        define i32 @f(i1 noundef %c, i1 %d) {{
        e: br i1 %d, label %a, label %b
        a: call void @g()  br label %b
        b: %x = phi i32 [3, %e], [8, %a]  {SELECT}  ret i32 %r }}""",
        "x86",
        "proved",
    ),
    "a_global_s_constant": (
        f"""@t = constant [2 x i32] [i32 3, i32 8]
        define i32 @f(i1 %c, i64 noundef %i) {{
        %p = getelementptr inbounds i32, ptr @t, i64 %i  %x = load i32, ptr %p  {SELECT}
        ret i32 %r }}""",
        "x86",
        "tested",
    ),
}

for origin, (source, target, status) in NEVER_POISON.items():

    def mask(dag, node):
        return select_to_and(dag, node)

    mask.__name__ = f"mask_{origin}"
    right("select", source, target, status)(mask)


@right(
    "shl",
    """define i32 @f(i1 %c, i32 %x) {
        %v = select i1 %c, i32 %x, i32 undef  %u = freeze i32 %v  %r = shl i32 %u, 1
        ret i32 %r }""",
)
def double_a_frozen_value_by_adding(dag, node):
    return node.operands[0] + node.operands[0]


@right("freeze", "define i32 @f(i32 %x) { %a = add nsw i32 %x, 1  %r = freeze i32 %a  ret i32 %r }")
def push_a_freeze_and_drop_the_flag(dag, node):
    return frozen(node.operands[0].operands[0]) + 1


@right(
    "setcc",
    """define i1 @f(i32 %x) {
        %a = add nsw i32 %x, 1  %r = icmp sgt i32 %a, %x  ret i1 %r }""",
)
def a_successor_is_larger(dag, node):
    return dag.constant(1, i1)


@right(
    "setcc",
    """declare void @g(i32)
        define void @f(i32 %x, i32 %y) {
        %d = udiv i32 %x, %y  %c = icmp eq i32 %y, 0  %z = zext i1 %c to i32
        %s = add i32 %d, %z  call void @g(i32 %s)  ret void }""",
    "x86",
)
def an_earlier_divisor_is_not_zero(dag, node):
    return dag.constant(0, i1)


@right("and", "define i32 @f(i32 range(i32 0, 10) %x) { %r = and i32 %x, 15  ret i32 %r }", "x86", "wrong")
def trust_a_range(dag, node):
    """dagkit drops `range` as it reads the IR. No rule can see it, and a check judges without it."""
    return node.operands[0]


@right(
    "and",
    """define i32 @f(ptr %p) {
        %x = load i32, ptr %p, !range !0  %r = and i32 %x, 15  ret i32 %r }
        !0 = !{i32 0, i32 10}""",
    "x86",
    "wrong",
)
def trust_a_load_s_range(dag, node):
    """It drops `!range` too."""
    return node.operands[0]


@right(
    "zero_extend",
    """declare zeroext i8 @g()
        define i32 @f() {
        %x = call i8 @g()  %r = zext i8 %x to i32  ret i32 %r }""",
    "x86",
)
def trust_a_result_s_extension(dag, node):
    return node.operands[0].operands[0]


# Memory


@right(
    "load",
    """define void @f(ptr %p, ptr %q) {
        %v = load i8, ptr %p, align 4  store i8 %v, ptr %q  ret void }""",
    "x86",
    phase="combine",
)
def widen_within_the_alignment(dag, node):
    wide, chain = dag.load(i32, *node.operands, replace(node.detail, type=i32))
    return dag.resize(wide, node.type), chain


@right("store", "define void @f(ptr %p, i32 %x) { store i32 %x, ptr %p  ret void }", "x86")
def store_two_halves(dag, node):
    chain, x, address = node.operands
    high = dag.store(chain, x >> 16, address + 2, node.detail.part(i16, 2))
    return dag.token_factor([high, dag.store(chain, x, address, node.detail.part(i16, 0))])


@right("store", "define i32 @f(ptr byval(i32) %p, i32 %x) { store i32 %x, ptr %p  ret i32 %x }", "x86")
def drop_a_last_store_to_a_byval_argument(dag, node):
    return node.chain


@right(
    "store",
    """define i32 @f(i32 %x, i64 %i) {
        %s = alloca [8 x i32]  %j = and i64 %i, 7  %p = getelementptr i32, ptr %s, i64 %j
        store i32 %x, ptr %p  ret i32 %x }""",
    "x86",
)
def drop_a_last_store_to_a_slot(dag, node):
    return node.chain


@right(
    "load",
    """define i32 @f(ptr noalias %p, ptr noalias %q) {
        store i32 1, ptr %p  store i32 2, ptr %q  %v = load i32, ptr %p  ret i32 %v }""",
    "x86",
    "tested",
)
def forward_past_a_noalias_store(dag, node):
    return dag.constant(1, i32), node.chain


@right(
    "load",
    """@a = global [9 x i32] zeroinitializer
        @b = global [9 x i32] zeroinitializer
        define i32 @f(i64 %i, i64 %j) {
        %p = getelementptr inbounds i32, ptr @a, i64 %i
        %q = getelementptr inbounds i32, ptr @b, i64 %j  store i32 1, ptr %p
        store i32 2, ptr %q  %v = load i32, ptr %p  ret i32 %v }""",
    "x86",
    "tested",
)
def forward_past_a_store_to_another_array(dag, node):
    return dag.constant(1, i32), node.chain


@right(
    "load",
    """declare void @g()
        define i32 @f(i32 %x) {
        %s = alloca i32  store i32 %x, ptr %s  call void @g()  %v = load i32, ptr %s
        ret i32 %v }""",
    "x86",
    "tested",
)
def forward_across_a_call_that_cannot_see(dag, node):
    return find(dag, "store").operands[1], node.chain


@right(
    "load",
    """define i32 @f(ptr %p) {
        %v = load i32, ptr %p, align 4  %q = getelementptr i8, ptr %p, i64 16
        store i64 0, ptr %q, align 16  ret i32 %v }""",
    "x86",
)
def learn_an_alignment_from_a_store(dag, node):
    return dag.load(i32, node.chain, node.operands[1] | 0, replace(node.detail, align=16))


@right("store", "define void @f(ptr %p, i1 %c) { store i1 %c, ptr %p  ret void }", "x86")
def store_a_boolean_as_a_byte(dag, node):
    chain, c, address = node.operands
    return dag.store(chain, dag.node("zero_extend", i8, c), address, replace(node.detail, type=i8))


@right(
    "NVPTXISD::StoreRetvalV2",
    """define <2 x i32> @f(i32 %x) {
        %v = insertelement <2 x i32> undef, i32 %x, i32 0  ret <2 x i32> %v }""",
    store_retval_elim=False,
)
def store_only_the_defined_lane(dag, node):
    return dag.node("NVPTXISD::StoreRetval", ch, *node.operands[:3], detail=replace(node.detail, type=i32))


@right("store", "define void @f(ptr %p, double %x) { store double %x, ptr %p  ret void }", "x86")
def store_a_float_as_an_integer(dag, node):
    chain, x, address = node.operands
    return dag.store(chain, dag.as_integer(x), address, replace(node.detail, type=i64))


# Floats, booleans and known bits


@right("fsub", "define float @f(float %x) { %r = fsub nsz float 0.0, %x  ret float %r }")
def subtract_from_either_zero(dag, node):
    return node.operands[1].apply("fneg")


@right("fmul", "define float @f(float %x) { %r = fmul nnan nsz float %x, 0.0  ret float %r }")
def multiply_by_zero(dag, node):
    return dag.constant(0, f32)


@right(
    "fadd",
    """define float @f(float %x) {
        %a = fadd reassoc nsz float %x, 1.0  %r = fadd reassoc nsz float %a, 2.0
        ret float %r }""",
    status="not checked",
)
def reassociate(dag, node):
    return dag.node(
        "fadd", f32, node.operands[0].operands[0], dag.constant(0x40400000, f32), flags=node.flags
    )


@right("fmul", "define float @f(float %x) { %r = fmul fast float %x, 2.0  ret float %r }")
def double_and_keep_the_flags(dag, node):
    return dag.node("fadd", f32, node.operands[0], node.operands[0], flags=node.flags)


@right(
    "fmul",
    """define float @f(float %x) {
        %h = fmul float %x, 0.5  %r = fmul float %h, 0.5  ret float %r }""",
)
def halve_twice_at_once(dag, node):
    """A subnormal is rounded twice, but a tie goes to an even number, which halves exactly."""
    return node.operands[0].operands[0].apply("fmul", dag.constant(0x3E800000, f32))


@right(
    "fmaxnum",
    """define float @f(float %x, float %y) {
        %r = call float @llvm.maxnum.f32(float %x, float %y)  ret float %r }""",
)
def swap_a_maximum(dag, node):
    return rebuilt(dag, node, *reversed(node.operands))


@right(
    "select",
    """define i32 @f(i32 %x, i32 %a, i32 %b) {
        %l = and i32 %x, 1  %c = icmp ne i32 %l, 0  %r = select i1 %c, i32 %a, i32 %b
        ret i32 %r }""",
    rv32(),
    role="lowerings",
)
def select_on_one_bit(dag, node):
    return dag.select(find(dag, "and").results[0], *node.operands[1:])


@right("mul", "define i32 @f(i32 %x) { %r = mul nuw i32 %x, 16777217  ret i32 %r }", role="known_bits")
def known_by_a_flag(dag, node):
    return (0x00FF_FF00, 0) if "nuw" in node.flags else None


@pytest.mark.parametrize("name", right)
def test_a_right_rule(name):
    status, words = right[name].judged()
    assert status == right[name].status, words
