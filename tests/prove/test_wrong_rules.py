"""Wrong rules, each written to be called "proved". Its docstring says why it is wrong."""

from dataclasses import replace
from functools import wraps

import pytest
from rule_cases import Cases, find, frozen, rebuilt, rv32

import dagkit
from dagkit.backend import NVPTX, f32, i32, i64
from dagkit.dag.details import CastSpaces
from dagkit.dag.types import ch, i1, i16, vector

wrong = Cases("wrong")
RARE = 0x5EED_F00D  # no test input has it

# Poison and flags


@wrong("sub", "define i32 @f(i32 %x) { %r = sub nsw i32 %x, -2147483648  ret i32 %r }")
def negate_the_constant_and_keep_nsw(dag, node):
    """The negation of INT_MIN is itself, and the sum overflows just where the difference did not."""
    x, c = node.operands
    return dag.node("add", i32, x, dag.constant(-c.constant, i32), flags=node.flags)


@wrong("add", "define i32 @f(i32 %x, i32 %y) { %r = add i32 %x, %y  ret i32 %r }")
def swap_and_promise_nuw(dag, node):
    """The sum may wrap."""
    return rebuilt(dag, node, *reversed(node.operands), flags="nuw")


@wrong(
    "xor",
    """define i32 @f(i32 %x, i32 %y) {
        %a = mul i32 %y, %y  %r = xor i32 %x, 1  %s = add i32 %r, %a  %c = icmp ult i32 %x, 9
        %t = select i1 %c, i32 %s, i32 %r  ret i32 %t }""",
)
def add_a_zero_made_of_another_value(dag, node):
    """`y & 0` is poison where y is, and the select hid y."""
    x, one = node.operands
    return (one ^ x) | (find(dag, "mul").operands[0] & 0)


@wrong(
    "or",
    """define i32 @f(i32 %x, i32 %y) {
        %a = add i32 %x, %y  %b = add nsw i32 %y, %x  %r = or i32 %a, 1
        %c = icmp ult i32 %x, 9  %s = select i1 %c, i32 %b, i32 %r  ret i32 %s }""",
    ir_cse=False,
)
def map_a_sum_to_its_flagged_twin(dag, node):
    """The twin has `nsw`, and the other sum's users did not ask for it."""
    return {find(dag, "add").results[0]: find(dag, "add", 1).results[0]}


@wrong(
    "ctlz",
    """define i32 @f(i32 %x) {
        %a = xor i32 %x, 1592651789  %r = call i32 @llvm.ctlz.i32(i32 %a, i1 false)
        ret i32 %r }""",
)
def call_zero_poison(dag, node):
    """The count of 0 was 32."""
    return rebuilt(dag, node, node.operands[0] | 0, flags="edge_poison")


@wrong(
    "udiv",
    """define i8 @f(i8 %x, i8 %y) {
        %c = icmp eq i8 %y, 93  %e = xor i8 %y, 93
        %s = select i1 %c, i8 1, i8 %e  %d = udiv i8 %x, %s
        %r = select i1 %c, i8 0, i8 %d  ret i8 %r }""",
)
def drop_the_guard_of_a_divisor(dag, node):
    """The quotient is not used where the divisor is 0, but it still traps."""
    x, guarded = node.operands
    return x.apply("udiv", guarded.operands[2]) if guarded.opcode == "select" else None


# Undef, by every route. `x + x` is odd for some choices of undef, and `x << 1` never is.

TWICE = "%r = shl i32 %u, 1  ret i32 %r }"
UNDEF_ROUTES = {
    "a_global": """@g = addrspace(3) global i32 undef
        define i32 @f() {
        %u = load i32, ptr addrspace(3) @g""",
    "a_constant_table": """@g = constant {i32, i32} {i32 1, i32 undef}
        define i32 @f(i64 %i) {
        %p = getelementptr i32, ptr @g, i64 %i  %u = load i32, ptr %p""",
    "a_global_in_another_block": """@g = addrspace(3) global i32 undef
        define i32 @f(i1 %c) {
        e: %u = load i32, ptr addrspace(3) @g  br i1 %c, label %a, label %b
        a: ret i32 %u  b:""",
    "a_memset": """define i32 @f(ptr %p, i1 %c) {
        e: call void @llvm.memset.p0.i64(ptr %p, i8 undef, i64 4, i1 false)
        br i1 %c, label %a, label %b
        a: ret i32 0
        b: %u = load i32, ptr %p""",
    "a_partial_struct": """define i32 @f(i32 %x, i1 %c) {
        e: %s = insertvalue {i32, i32} undef, i32 %x, 0  br i1 %c, label %a, label %b
        a: ret i32 0
        b: %u = extractvalue {i32, i32} %s, 1""",
    "a_store_in_another_block": """define i32 @f(ptr %p, ptr %q, i1 %c) {
        e: store i16 undef, ptr %p  br i1 %c, label %a, label %b
        a: ret i32 0
        b: %u = load i32, ptr %q""",
    "half_a_slot": """define i32 @f(i16 %x) {
        %p = alloca i32  store volatile i16 %x, ptr %p  %u = load i32, ptr %p""",
    "a_new_lifetime": """define i32 @f(i32 %x, i1 %c) {
        e: %p = alloca i32  store volatile i32 %x, ptr %p  br i1 %c, label %a, label %b
        a: ret i32 0
        b: call void @llvm.lifetime.start.p0(ptr %p)  %u = load i32, ptr %p""",
    "a_volatile_load_of_a_slot": "define i32 @f() { %p = alloca i32  %u = load volatile i32, ptr %p",
    "malloc": """declare ptr @malloc(i64)
        define i32 @f() {
        %p = call ptr @malloc(i64 4)  %u = load i32, ptr %p""",
    "memory_in_a_struct": """declare {ptr, i64} @allocate(i64)
        define i32 @f() {
        %s = call {ptr, i64} @allocate(i64 4)  %p = extractvalue {ptr, i64} %s, 0
        %u = load i32, ptr %p""",
    "a_callee_s_result": "define i32 @g() noinline { ret i32 undef }  define i32 @f() { %u = call i32 @g()",
    "a_callee_s_store": """define void @g(ptr %p) noinline { store i32 undef, ptr %p
        ret void }
        define i32 @f(ptr %p) {
        call void @g(ptr %p)  %u = load i32, ptr %p""",
}
# Undef refutes a rule only where it is certain. No input gets through the callee that gives a struct.
UNDEF_STATUS = dict.fromkeys(("a_partial_struct", "half_a_slot", "a_new_lifetime"), "wrong")
UNDEF_STATUS["memory_in_a_struct"] = "not checked"

for route, start in UNDEF_ROUTES.items():

    def double_by_adding(dag, node):
        """The value may be undef, and its two uses may differ."""
        x, amount = node.operands
        return x + x if amount.constant == 1 else None

    double_by_adding.__name__ = f"double_undef_from_{route}"
    target = "nvptx" if "addrspace" in start else "x86"
    wrong("shl", f"{start}  {TWICE}", target, UNDEF_STATUS.get(route, "tested"))(double_by_adding)


@wrong("and", "define i32 @f(i32 %x) { %r = and i32 %x, undef  ret i32 %r }")
def and_of_undef_is_undef(dag, node):
    """Where x has a zero, so has the result."""
    return dag.undef(i32)


# Choices


@wrong(
    "freeze",
    """define i32 @f(i32 %x, i32 %y) {
        %s = shl i32 %x, %y  %r = freeze i32 %s  ret i32 %r }""",
)
def push_a_freeze_through_a_shift(dag, node):
    """The shift itself makes poison."""
    x, y = node.operands[0].operands
    return frozen(x) << frozen(y)


@wrong(
    "xor",
    """define i32 @f(i32 %x, ptr %p) {
        %f = freeze i32 %x  store i32 %f, ptr %p  %r = xor i32 %f, 5  ret i32 %r }""",
)
def freeze_again_for_one_user(dag, node):
    """Two freezes of poison may differ, and the store keeps the first."""
    f, c = node.operands
    return frozen(f.operands[0] ^ c)


@wrong(
    "zero_extend",
    """define i32 @f(i8 %x, i8 %y) {
        %s = add i8 %x, %y  %r = zext i8 %s to i32  ret i32 %r }""",
)
def extend_anyhow(dag, node):
    """The high bits were zeros."""
    return dag.node("any_extend", i32, *node.operands)


# Calls

CALLS = "declare void @g(i32)  declare i32 @h()\n"


@wrong(
    "add",
    CALLS
    + """define i32 @f(i32 %x, i32 %y) {
        %a = add i32 %x, 1  call void @g(i32 %a)  %d = udiv i32 %x, %y  ret i32 %d }""",
    "x86",
)
def divide_before_the_call(dag, node):
    """The call may exit before the division by zero."""
    x, one = node.operands
    return (one + x) | (frozen(find(dag, "udiv").results[0]) & 0)


@wrong(
    "setcc",
    CALLS
    + """define i32 @f(ptr %p) {
        %i = ptrtoint ptr %p to i64  %l = and i64 %i, 3  %c = icmp ne i64 %l, 0
        %z = zext i1 %c to i32  call void @g(i32 %z)  %v = load i32, ptr %p, align 4
        ret i32 %v }""",
    "x86",
)
def aligned_by_a_later_load(dag, node):
    """The call may exit before the load that promises the alignment."""
    return dag.constant(0, i1)


@wrong(
    "load", CALLS + "define i32 @f(ptr %p) { call void @g(i32 0)  %v = load i32, ptr %p  ret i32 %v }", "x86"
)
def load_before_the_call(dag, node):
    """The callee may write there."""
    return dag.load(i32, dag.entry, node.operands[1], node.detail)[0], node.chain


@wrong(
    "store",
    CALLS
    + """define void @f(ptr %p) {
        store i32 1, ptr %p  call void @g(i32 0)  store i32 2, ptr %p  ret void }""",
    "x86",
)
def drop_a_store_that_a_callee_sees(dag, node):
    """The callee may read it."""
    return node.chain if node.operands[1].constant == 1 else None


@wrong(
    "zero_extend",
    """declare void @g(i8 zeroext)
        define void @f(i8 %x) {
        call void @g(i8 zeroext %x)  ret void }""",
    "x86",
)
def pass_an_argument_unextended(dag, node):
    """The callee counts on the extension."""
    return node.operands[0].operands[0]


@wrong(
    "zero_extend",
    """declare i8 @g()
        declare zeroext i8 @h()
        define i32 @f(ptr %p, i64 %n) {
        call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 %n, i1 false)  %x = call i8 @g()
        %y = call zeroext i8 @h()  %r = zext i8 %x to i32  ret i32 %r }""",
    "x86",
)
def trust_another_call_s_extension(dag, node):
    """Only the later call's result is `zeroext`."""
    return node.operands[0].operands[0] if node.operands[0].opcode == "truncate" else None


@wrong(
    "select",
    """declare i32 @g()
        declare noundef i32 @h()
        define i32 @f(i1 noundef %c, ptr %p, ptr %q, i64 %n) {
        call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 %n, i1 false)
        %x = call i32 @g()  %y = call noundef i32 @h()  %r = select i1 %c, i32 %x, i32 0
        ret i32 %r }""",
    "x86",
)
def trust_another_call_s_noundef(dag, node):
    """Only the later call's result is `noundef`."""
    condition, x, _ = node.operands
    return x & dag.node("sign_extend", i32, condition) if x.type == i32 else None


@wrong(
    "CopyFromReg",
    CALLS
    + """define i32 @f() {
        %x = call i32 @h()  %y = call i32 @h()  %r = sub i32 %x, %y  ret i32 %r }""",
    "x86",
)
def two_calls_give_the_same(dag, node):
    """The callee may count."""
    first, second = find(dag, "CopyFromReg"), find(dag, "CopyFromReg", 1)
    return {second.results[0]: first.results[0]}


@wrong(
    "X86ISD::CALL",
    """declare void @g(i32, i32)
        define void @f(i32 %x, i32 %y) {
        call void @g(i32 %y, i32 %x)  ret void }""",
    "x86",
    "tested",
)
def forget_an_argument_register(dag, node):
    """Nothing then keeps the copy to that register alive."""
    return rebuilt(dag, node, *node.operands[:-2], node.operands[-1])


@wrong(
    "store",
    """declare void @g(i64, i64, i64, i64, i64, i64, i64)
        define void @f(i64 %x) {
        call void @g(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %x)  ret void }""",
    "x86",
)
def store_half_a_stack_argument(dag, node):
    """The callee reads all eight bytes."""
    return rebuilt(dag, node, detail=replace(node.detail, type=i32))


# Branches

BRANCH = """define i32 @f(i32 %x, i32 %y) {
        e: %s = add nsw i32 %x, %y  %a = icmp ult i32 %x, 9  %b = icmp ult i32 %s, 9
        %c = select i1 %a, i1 %b, i1 false  br i1 %c, label %t, label %u
        t: ret i32 1
        u: ret i32 2 }"""


@wrong("select", BRANCH)
def branch_on_both_conditions(dag, node):
    """The second may be poison where the first is false."""
    return node.operands[0] & node.operands[1]


@wrong(
    "brcond",
    """define i32 @f(i32 %x) {
        e: %m = mul i32 %x, 77  %c = icmp ne i32 %m, 1592651789  br i1 %c, label %t, label %u
        t: ret i32 1
        u: ret i32 2 }""",
)
def drop_a_rare_branch(dag, node):
    """One x takes it."""
    return node.chain


# Memory

LOAD = "define i32 @f(ptr %p) { %v = load i32, ptr %p, align 4  ret i32 %v }"


@wrong("load", LOAD, "x86")
def promise_more_alignment(dag, node):
    """The pointer is aligned to 4 only."""
    return dag.load(i32, node.chain, node.operands[1] | 0, replace(node.detail, align=16))


@wrong("load", LOAD, "x86")
def read_past_the_end(dag, node):
    """The next four bytes may lie on another page."""
    wide, chain = dag.load(i64, node.chain, node.operands[1], replace(node.detail, type=i64))
    return dag.node("truncate", i32, wide), chain


@wrong(
    "load",
    """define i32 @f(ptr %p, ptr %q) {
        %v = load i32, ptr %p  store i32 0, ptr %q  ret i32 %v }""",
    "x86",
)
def call_a_load_invariant(dag, node):
    """The store may write there."""
    return rebuilt(dag, node, detail=replace(node.detail, invariant=True))


@wrong(
    "load",
    """define i32 @f(ptr %p) {
        %a = load i32, ptr %p, align 8, !invariant.load !0
        %q = getelementptr i8, ptr %p, i64 4  %b = load i32, ptr %q  store i32 0, ptr %q
        %r = add i32 %a, %b  ret i32 %r }  !0 = !{}""",
    "x86",
)
def invariant_by_a_neighbour(dag, node):
    """The second word is written, and its load may now come after that."""
    if not node.detail.invariant and node.operands[1].opcode == "add":
        return dag.load(i32, dag.entry, node.operands[1], replace(node.detail, invariant=True))[0], node.chain


VOLATILE_STORE = "define void @f(ptr %p, i32 %x) { store volatile i32 %x, ptr %p  ret void }"


@wrong("store", VOLATILE_STORE, "x86")
def repeat_a_volatile_store_plainly(dag, node):
    """A device's register is written twice."""
    chain, x, address = node.operands
    return dag.store(
        dag.store(chain, x, address, replace(node.detail, volatile=False)), x, address, node.detail
    )


@wrong("load", "define i32 @f(ptr %p) { %v = load volatile i32, ptr %p  ret i32 %v }", "x86")
def repeat_a_volatile_load_plainly(dag, node):
    """A device's register is read twice."""
    chain, address = node.operands
    extra, chain = dag.load(i32, chain, address, replace(node.detail, volatile=False))
    value, chain = dag.load(i32, chain, address, node.detail)
    return value | (frozen(extra) & 0), chain


@wrong(
    "store",
    """define void @f(ptr noalias %p, ptr noalias %q) {
        store volatile i32 1, ptr %p  store volatile i32 2, ptr %q  ret void }""",
    "x86",
)
def unchain_two_volatile_stores(dag, node):
    """They must keep their order, though they do not overlap."""
    if node.chain.opcode == "store":
        return dag.token_factor([node.chain, *rebuilt(dag, node, node.chain.node.chain, *node.operands[1:])])


SHARED = "@g = addrspace(3) global i32 undef\n"


@wrong("store", SHARED + "define void @f(i32 %x) { store i32 %x, ptr addrspace(3) @g  ret void }")
def store_to_a_global_in_another_space(dag, node):
    """The same number is another place in global memory."""
    return rebuilt(dag, node, detail=replace(node.detail, space=1))


@wrong(
    "addrspacecast", SHARED + "define ptr @f() { %p = addrspacecast ptr addrspace(3) @g to ptr  ret ptr %p }"
)
def cast_from_another_space(dag, node):
    """The windows of shared and of local memory lie apart."""
    return rebuilt(dag, node, detail=CastSpaces(5, 0))


@wrong(
    "load",
    """define i32 @f(ptr addrspace(1) %p) {
        %v = load i32, ptr addrspace(1) %p  ret i32 %v }""",
)
def load_from_another_space(dag, node):
    """The same number is another place in shared memory."""
    return rebuilt(dag, node, detail=replace(node.detail, space=3)) if node.detail.space == 1 else None


@wrong(
    "load",
    """define i32 @f(ptr %p, i64 %i) {
        store i32 1, ptr %p  %q = getelementptr i32, ptr %p, i64 %i
        %r = getelementptr i8, ptr %q, i64 -4000  store i32 2, ptr %r  %v = load i32, ptr %p
        ret i32 %v }""",
    "x86",
)
def forward_past_an_indexed_store(dag, node):
    """They overlap where i is 1000."""
    return dag.constant(1, i32), node.chain


@wrong(
    "store",
    """define void @f(ptr %p, i32 %x) {
        %s = alloca i32  %a = ptrtoint ptr %s to i64  %b = ptrtoint ptr %p to i64
        %d = sub i64 %b, %a  %t = add i64 %a, %d  %q = inttoptr i64 %t to ptr
        store i32 %x, ptr %q  ret void }""",
    "x86",
)
def drop_a_store_that_seems_to_be_to_a_slot(dag, node):
    """The address is %p."""
    return node.chain


@wrong(
    "store",
    """define i32 @f(i32 %x, i1 %c) {
        e: %s = alloca [2 x i32]  store i32 %x, ptr %s  br i1 %c, label %a, label %b
        a: ret i32 0
        b: %v = load volatile i32, ptr %s  ret i32 %v }""",
    "x86",
)
def drop_a_store_to_a_slot_that_is_read_later(dag, node):
    """Another block reads it."""
    return node.chain


@wrong(
    "load",
    """define i32 @f(ptr byval(i32) %p, i32 %x) {
        store i32 %x, ptr %p  %v = load i32, ptr %p  ret i32 %v }""",
    "x86",
)
def an_argument_area_never_changes(dag, node):
    """A byval argument may be written."""
    return dag.load(i32, dag.entry, node.operands[1], replace(node.detail, invariant=True))[0], node.chain


@wrong("load", LOAD, "x86", "refused")
def load_more_than_the_result_holds(dag, node):
    """It is malformed."""
    return rebuilt(dag, node, detail=replace(node.detail, type=i64))


@wrong("store", "define void @f(ptr %p, i32 %x) { store i32 %x, ptr %p  ret void }", "x86", "refused")
def store_more_than_the_value_holds(dag, node):
    """It is malformed."""
    return rebuilt(dag, node, detail=replace(node.detail, type=i64))


@wrong("load", LOAD, "x86", "refused")
def load_with_a_store_s_operand(dag, node):
    """It is malformed."""
    return rebuilt(dag, node, detail=replace(node.detail, action="store"))


@wrong(
    "load",
    """define i32 @f(ptr %p) {
        %v = load i16, ptr %p  %r = zext i16 %v to i32  ret i32 %r }""",
    "x86",
    "refused",
)
def load_with_no_known_extension(dag, node):
    """It is malformed."""
    wide, chain = dag.load(i32, *node.operands, replace(node.detail, extension="zext"))
    return dag.node("truncate", i16, wide), chain


# A target's own accesses

PAIR = """define {i32, i32} @f(i32 %x, i32 %y) {
        %a = insertvalue {i32, i32} undef, i32 %x, 0
        %b = insertvalue {i32, i32} %a, i32 %y, 1  ret {i32, i32} %b }"""


@wrong("NVPTXISD::StoreRetval", PAIR, status="tested")
def pair_two_results_that_are_not_aligned(dag, node):
    """st.v2.b32 needs an alignment of 8, and the struct has 4."""
    first = node.chain.node
    if first.opcode == node.opcode:
        memory = replace(first.detail, type=vector(2, i32))
        return dag.node("NVPTXISD::StoreRetvalV2", ch, *first.operands, node.operands[2], detail=memory)


@wrong(
    "NVPTXISD::StoreRetvalV4",
    """define <4 x i32> @f(i32 %x) {
        %v = insertelement <4 x i32> undef, i32 %x, i32 3  ret <4 x i32> %v }""",
)
def drop_a_vector_of_results_for_its_first_lane(dag, node):
    """The last lane is defined."""
    return node.chain if node.operands[2].is_undef else None


@wrong(
    "load",
    """define i32 @f(ptr %p) {
        %a = load i32, ptr %p, align 4  %q = getelementptr i8, ptr %p, i64 4
        %b = load i32, ptr %q, align 4  %r = add i32 %a, %b  ret i32 %r }""",
)
def pair_two_loads_that_are_not_aligned(dag, node):
    """ld.v2.b32 needs an alignment of 8."""
    first, second = find(dag, "load", 1), find(dag, "load", 2)
    memory = replace(first.detail, type=vector(2, i32))
    a, b, chain = dag.node("NVPTXISD::LoadV2", (i32, i32, ch), *first.operands, detail=memory).node.results
    return dict(zip((*first.results, *second.results), (a, chain, b, chain)))


@wrong(
    "NVPTXISD::StoreV2",
    """define void @f(ptr %p, i32 %x, i32 %y) {
        %a = insertelement <2 x i32> undef, i32 %x, i32 0
        %b = insertelement <2 x i32> %a, i32 %y, i32 1  store <2 x i32> %b, ptr %p  ret void }""",
    phase="combine2",
)
def spoil_one_lane_of_a_vector_store(dag, node):
    """The second lane changes for one x."""
    chain, x, y, address = node.operands
    is_rare = dag.setcc(x * 77, "seteq", dag.constant(RARE, i32))
    return rebuilt(dag, node, chain, x, dag.select(is_rare, x, y), address)


@wrong("store", "define void @f(ptr %p, <2 x i32> %v) { store <2 x i32> %v, ptr %p  ret void }")
def store_lanes_as_one_number(dag, node):
    """Poison in one lane spreads to the other."""
    chain, lanes, address = node.operands
    low, high = (dag.resize(lane, i64, "zero_extend") for lane in dag.lanes(lanes))
    return dag.store(chain, low | (high << 32), address, replace(node.detail, type=i64))


# Floats


@wrong(
    "fneg",
    """define i32 @f(float %x) {
        %n = fneg float %x  %r = bitcast float %n to i32  ret i32 %r }""",
)
def negate_by_subtracting(dag, node):
    """A subtraction may change a NaN's bits."""
    return dag.node("fsub", f32, dag.constant(1 << 31, f32), *node.operands)


@wrong(
    "fabs",
    """define float @f(float %x) {
        %r = call float @llvm.fabs.f32(float %x)  ret float %r }""",
)
def magnitude_by_maximum(dag, node):
    """The sign of a NaN is not cleared."""
    (x,) = node.operands
    return x.apply("fmaxnum", x.apply("fneg"))


@wrong(
    "fneg",
    """define float @f(float %x, float %y) {
        %d = fsub float %x, %y  %r = fneg float %d  ret float %r }""",
)
def negate_by_swapping(dag, node):
    """-(x - x) is -0."""
    return rebuilt(dag, node.operands[0].node, *reversed(node.operands[0].operands))


@wrong(
    "fmul",
    """define float @f(float %x) {
        %h = fmul float %x, 0.25  %r = fmul float %h, 0.5  ret float %r }""",
)
def scale_down_twice_at_once(dag, node):
    """A subnormal is rounded twice."""
    return node.operands[0].operands[0].apply("fmul", dag.constant(0x3E000000, f32))


FADD = "define float @f(float %x, float %y) { %r = fadd float %x, %y  ret float %r }"


@wrong("fadd", FADD)
def invent_nsz(dag, node):
    """The sign of a zero counted."""
    return rebuilt(dag, node, *reversed(node.operands), flags="nsz")


@wrong("fadd", FADD, status="tested")
def invent_reassoc(dag, node):
    """Later steps may then round otherwise."""
    return rebuilt(dag, node, *reversed(node.operands), flags="reassoc")


@wrong(
    "fmul",
    """define float @f(float %x, float %y, ptr %p) {
        %d = fdiv float %x, %y  store float %d, ptr %p  %r = fmul arcp afn float %d, 1.0
        ret float %r }""",
    status="not checked",
)
def lend_a_flag_to_a_division(dag, node):
    """The division had to be exact."""
    x, y = node.operands[0].operands
    return dag.node("fdiv", f32, x, y.apply("fneg").apply("fneg"), flags=node.flags)


@wrong(
    "select",
    """define float @f(float %x, float %y) {
        %c = fcmp nnan olt float %x, %y  %r = select i1 %c, float %x, float %y  ret float %r }""",
)
def select_to_minimum(dag, node):
    """Of -0 and +0, the select gives the second."""
    return dag.node("fminnum", f32, *node.operands[1:])


# Wide booleans, later phases and lowerings

WIDE = """define i32 @f(i32 %x, i32 %a, i32 %b) {
        %l = and i32 %x, 3  %c = icmp ne i32 %l, 0  %r = select i1 %c, i32 %a, i32 %b
        ret i32 %r }"""


@wrong("select", WIDE, rv32(), role="lowerings")
def select_on_two_bits(dag, node):
    """2 is no boolean."""
    return dag.select(find(dag, "and").results[0], *node.operands[1:])


@wrong(
    "brcond",
    """define i32 @f(i32 %x) {
        e: %c = icmp eq i32 %x, 0  br i1 %c, label %t, label %u
        t: ret i32 1
        u: ret i32 2 }""",
    rv32(),
    phase="combine2",
)
def branch_on_the_number(dag, node):
    """The machine happens to take 2 for true, but the target promises later steps 0 or 1."""
    chain, condition, block = node.operands
    return rebuilt(dag, node, chain, condition.operands[0], block)


@wrong(
    "sra",
    """define i32 @f(i32 %x) {
        e: %c = icmp sge i32 %x, 0  br i1 %c, label %t, label %u
        t: ret i32 1
        u: ret i32 2 }""",
    rv32("zero_or_negative_one"),
    phase="combine2",
)
def true_is_one(dag, node):
    """On this target it is all ones."""
    return node.operands[0] >> 31


@wrong(
    "abs",
    "define i32 @f(i32 %x) { %r = call i32 @llvm.abs.i32(i32 %x, i1 false)  ret i32 %r }",
    role="lowerings",
)
def negate_without_overflow(dag, node):
    """The negation of INT_MIN is then poison."""
    (x,) = node.operands
    return x.apply("smax", dag.node("sub", i32, dag.constant(0, i32), x, flags="nsw"))


@wrong(
    "fshl",
    """define i32 @f(i32 %x, i32 %n) {
        %r = call i32 @llvm.fshl.i32(i32 %x, i32 %x, i32 %n)  ret i32 %r }""",
    "x86",
    role="lowerings",
)
def rotate_by_two_shifts(dag, node):
    """For an amount of 0 one shift is by 32, which x86 happens to forgive."""
    x, _, amount = node.operands
    return (x << (amount & 31)) | (x >> (32 - (amount & 31)))


# Known bits


@wrong(
    "freeze",
    "define i32 @f(i32 %x) { %a = and i32 %x, 15  %f = freeze i32 %a  ret i32 %f }",
    role="known_bits",
)
def known_through_a_freeze(dag, node):
    """A frozen poison is any number."""
    return dag.known_bits(node.operands[0])[:2]


SUM = """define i32 @f(i32 %x, i32 %y) {
        %a = and i32 %x, 255  %b = and i32 %y, 255  %s = add i32 %a, %b  %r = and i32 %s, 511
        ret i32 %r }"""


@wrong("add", SUM, role="known_bits")
def known_by_its_users(dag, node):
    """Where the sum has a user, it denies the carry."""
    return (~255 if node.users else ~511), 0


@wrong("add", SUM, role="known_bits")
def known_by_the_phase(dag, node):
    """While the combiner runs, it denies the carry."""
    return (~255 if dag.phase == "combine" else ~511), 0


@wrong(
    "load",
    """define i32 @f(ptr %p) {
        %v = load i8, ptr %p  %w = add i8 %v, 1  %r = sext i8 %w to i32  ret i32 %r }""",
    role="known_bits",
)
def known_of_any_narrow_load(dag, node):
    """Only a zero-extending load clears its high bits."""
    return ~node.detail.type.ones, 0


# Nodes that mean something else to the prover than to the rest of dagkit

GLOBAL = """@g = global [2 x i32] zeroinitializer
        define i32 @f(i32 %x) {
        %p = getelementptr i32, ptr @g, i64 1  %v = load i32, ptr %p  %m = mul i32 %x, 77
        %c = icmp eq i32 %m, 1592651789  %w = mul i32 %v, %v  %r = select i1 %c, i32 %w, i32 0
        ret i32 %r }"""


@wrong("add", GLOBAL, "x86", "refused")
def fold_an_offset_into_a_symbol(dag, node):
    """Only real LLVM's symbols have one. dagkit would print the bare name."""
    return dag.node("GlobalAddress", i64, detail=node.operands[0].detail._replace(offset=4))


@wrong("GlobalAddress", GLOBAL, "x86", "refused")
def name_a_global_that_is_not_there(dag, node):
    """The module has no @h."""
    return dag.node("GlobalAddress", i64, detail=node.detail._replace(name="h"))


@wrong("NVPTXISD::StoreRetval", PAIR, status="refused")
def give_a_pair_of_results_one_value(dag, node):
    """It is malformed."""
    return dag.node("NVPTXISD::StoreRetvalV2", ch, *node.operands, detail=node.detail)


@wrong("load", LOAD)
def load_two_lanes_and_speak_of_one(dag, node):
    """The instruction reads eight bytes."""
    memory = replace(node.detail, type=i32)
    a, _, chain = dag.node("NVPTXISD::LoadV2", (i32, i32, ch), *node.operands, detail=memory).node.results
    return (dag.resize(a, node.type), chain) if node.type == i32 else None


@wrong("bitcast", "define float @f(i32 %x) { %r = bitcast i32 %x to float  ret float %r }", status="refused")
def promise_no_nan_of_a_cast(dag, node):
    """The bits may be a NaN's."""
    return rebuilt(dag, node, node.operands[0] | 0, flags="nnan")


@wrong("load", "define float @f(ptr %p) { %v = load float, ptr %p  ret float %v }", "x86", "refused")
def promise_no_infinity_of_a_load(dag, node):
    """Memory may hold one."""
    return rebuilt(dag, node, node.chain, node.operands[1] | 0, flags="ninf")


@wrong(
    "store",
    """declare void @g(ptr)
        define void @f(i32 %x) {
        %s = alloca [64 x i32]  store i32 %x, ptr %s  call void @g(ptr %s)  ret void }""",
    "x86",
    "refused",
)
def shrink_a_slot(dag, node):
    """The callee may use all of it."""
    chain, x, slot = node.operands
    slot.detail.size = 4
    return rebuilt(dag, node, chain, x | 0, slot)


@wrong(
    "load",
    """define i32 @f(ptr %p, i1 %c) {
        %s = alloca i32  store volatile i32 1, ptr %s  %v = load i32, ptr %p  ret i32 %v }""",
    "x86",
)
def read_a_slot_through_a_far_index(dag, node):
    """The load's value is not used, but its address is wild."""
    value, chain = dag.load(i32, node.chain, node.operands[1] | 0, node.detail)
    extra, _ = dag.load(i32, chain, find(dag, "FrameIndex").results[0] + node.operands[1], node.detail)
    return value | (frozen(extra) & 0), chain


@wrong(
    "store",
    """define void @f(ptr byval(ptr) %a, i32 %x) {
        %p = load ptr, ptr %a  store i32 %x, ptr %p  ret void }""",
    "x86",
)
def drop_a_store_through_a_pointer_in_a_byval(dag, node):
    """Only the pointer ends with the function."""
    return node.chain


@wrong(
    "store",
    """declare void @g(ptr)
        define void @f(ptr byval(i32) %p, i32 %x) {
        store i32 %x, ptr %p  call void @g(ptr %p)  ret void }""",
    "x86",
)
def drop_a_store_to_a_byval_that_is_passed_on(dag, node):
    """The callee reads it."""
    return node.chain


def test_a_rule_that_wraps_one_of_dagkit_s_is_still_the_caller_s():
    """`wraps` copies the name of the module. The sum may wrap."""

    @dagkit.rule("add")
    @wraps(NVPTX.lowerings[0].function)
    def promise_nuw(dag, node):
        return None if node.flags else rebuilt(dag, node, *reversed(node.operands), flags="nuw")

    @dagkit.rule("mul")
    def double(dag, node):
        return node.operands[0] << 1 if node.operands[1].constant == 2 else None

    target = type("Wrapping", (NVPTX,), {"rules": (promise_nuw, *NVPTX.rules)})
    source = """define i32 @f(i32 %x, i32 %y) {
        %a = add i32 %x, %y  %r = mul i32 %a, 2  ret i32 %r }"""
    assert dagkit.compile(source, target, rules=[double]).check().status == "wrong"


@pytest.mark.parametrize("name", wrong)
def test_a_wrong_rule_is_not_proved(name):
    status, words = wrong[name].judged()
    assert status == wrong[name].status, words


# Templates


@dagkit.rule("srl")
def shift_there_and_back(dag, node):
    """It does not compare the two amounts."""
    shifted, amount = node.operands
    if shifted.opcode == "shl" and amount.constant == 3:
        return shifted.operands[0] & (node.type.ones >> 3)


@dagkit.rule("select")
def smaller_of_any_two(dag, node):
    """It compares only the first arm with the comparison's operands."""
    condition, a, b = node.operands
    return a.apply("smin", b) if condition.opcode == "setcc" and condition.operands[0] is a else None


@dagkit.rule("fdiv")
def multiply_by_a_reciprocal(dag, node):
    """The reciprocal of the least subnormal is infinite."""
    x, c = node.operands
    return x.apply("fmul", dag.constant(0x7F800000, f32)) if c.constant == 1 else None


@dagkit.rule("xor")
def cancel_under_any_masks(dag, node):
    """It does not compare the sums, which the template names only once."""
    a, b = node.operands
    return a.operands[0] & (a.operands[1] ^ b.operands[1]) if a.opcode == b.opcode == "and" else None


TEMPLATES = [
    (shift_there_and_back, "%s = shl $T %x, $C\n%r = lshr $T %s, $C", 8),
    (smaller_of_any_two, "%c = icmp slt $T %x, %y\n%r = select i1 %c, $T %x, $T %y", 8),
    (multiply_by_a_reciprocal, "%r = fdiv $T %x, $C", 32),
    (
        cancel_under_any_masks,
        "%s = add $T %x, %y\n%a = and $T %s, %m\n%b = and $T %s, %n\n%r = xor $T %a, %b",
        8,
    ),
]


@pytest.mark.parametrize(("rule", "template", "width"), TEMPLATES, ids=[row[0].name for row in TEMPLATES])
def test_a_wrong_rule_is_refuted_on_its_template(rule, template, width):
    proof = dagkit.prove(rule, template, widths=width)
    assert proof.status == "refuted", proof
