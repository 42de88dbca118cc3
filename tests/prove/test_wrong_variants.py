"""More wrong rules, each near to something that the prover must allow. Its docstring says why it is wrong."""

from dataclasses import replace

import pytest
from rule_cases import Cases, find, frozen, rebuilt, rv32

import dagkit
from dagkit.backend import f32, i32, i64
from dagkit.dag.types import ch, f64, i1, i8, i16, vector

wrong = Cases("wrong")

# Poison from another block. `x & (sext c)` is poison where x is, and the select hid that.

POISON_ROUTES = {
    "a_flag": "%x = add nsw i32 %y, 1",
    "a_shift": "%x = shl i32 1, %y",
    "a_conversion": "%g = bitcast i32 %y to float  %x = fptosi float %g to i32",
    "a_lane_beyond_the_end": "%x = extractelement <2 x i32> <i32 1, i32 2>, i32 %y",
    "an_intrinsic": "%x = call i32 @llvm.abs.i32(i32 %y, i1 true)",
    "a_comparison": "%k = icmp samesign ult i32 %y, 7  %x = zext i1 %k to i32",
    "an_address": "%q = getelementptr inbounds i8, ptr %p, i32 %y  %x = ptrtoint ptr %q to i32",
    "an_argument_that_is_not_noundef": "%x = xor i32 %z, %y",
}

for route, code in POISON_ROUTES.items():

    def mask(dag, node):
        """The value may be poison."""
        condition, x, _ = node.operands
        return x & dag.node("sign_extend", i32, condition) if dag.block.name == "b" else None

    mask.__name__ = f"mask_poison_from_{route}"
    source = f"""define i32 @f(i1 noundef %c, i32 noundef %y, i32 %z, ptr noundef %p, i1 noundef %d) {{
        e: {code}  br i1 %d, label %a, label %b
        a: ret i32 %x
        b: %r = select i1 %c, i32 %x, i32 0  ret i32 %r }}"""
    wrong("select", source, "x86")(mask)


@wrong(
    "select",
    """define i32 @f(i1 noundef %c, i32 noundef %n) {
        e: br label %l
        l: %i = phi i32 [0, %e], [%j, %l]  %x = phi i32 [1, %e], [%y, %l]
        %y = mul nsw i32 %x, 3  %j = add i32 %i, 1  %k = icmp ult i32 %j, %n
        br i1 %k, label %l, label %b
        b: %r = select i1 %c, i32 %x, i32 0  ret i32 %r }""",
    "x86",
)
def mask_poison_from_a_loop(dag, node):
    """It comes round the back edge."""
    return node.operands[1] & dag.node("sign_extend", i32, node.operands[0])


# Undef. `x & MASK` has no other bits, even where x is undef.

UNDEF_ROUTES = {
    "a_global_behind_a_global": """@u = global i32 undef  @t = constant ptr @u
        define i32 @f() {
        %p = load volatile ptr, ptr @t  %u = load i32, ptr %p""",
    "a_callee_s_global": """@u = global i32 undef
        define i32 @g() noinline { %v = load i32, ptr @u  ret i32 %v }
        define i32 @f() {
        %u = call i32 @g()""",
    "a_callee_that_gives_it_back": """define i32 @g(i32 %v) noinline { ret i32 %v }
        define i32 @f() {
        %u = call i32 @g(i32 undef)""",
    "a_callee_s_callee": """define i32 @h() noinline { %s = alloca i32
        %v = load i32, ptr %s  ret i32 %v }
        define i32 @g() noinline { %v = call i32 @h()  ret i32 %v }
        define i32 @f() {
        %u = call i32 @g()""",
    "a_copy_of_a_slot": """define i32 @f(ptr %p, i1 %c) {
        e: %s = alloca i32  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %s, i64 4, i1 false)
        br i1 %c, label %a, label %b
        a: ret i32 0
        b: %u = load i32, ptr %p""",
    "a_store_later_in_a_loop": """define i32 @f(ptr %p, i1 %c) {
        e: br label %l
        l: %u = load volatile i32, ptr %p  br i1 %c, label %a, label %b
        a: store volatile i32 undef, ptr %p  br label %l  b:""",
    "a_lane_of_a_constant": """define i32 @f(i1 %c, i32 %i) {
        e: %u = extractelement <2 x i32> <i32 1, i32 undef>, i32 %i
        br i1 %c, label %a, label %b
        a: ret i32 %u  b:""",
    "a_slot_that_one_path_fills": """define i32 @f(i1 %c, i32 %x) {
        e: %s = alloca i32  br i1 %c, label %a, label %b
        a: store volatile i32 %x, ptr %s  br label %b
        b: %u = load i32, ptr %s""",
}
MASK = 1285
SURELY_UNDEF = ("a_lane_of_a_constant", "a_slot_that_one_path_fills")

for route, start in UNDEF_ROUTES.items():

    def subtract_the_rest(dag, node):
        """The two uses of undef may differ, and then bits outside the mask are set."""
        x, mask = node.operands
        return x - (x & ~MASK) if mask.constant == MASK else None

    subtract_the_rest.__name__ = f"subtract_undef_from_{route}"
    source = f"{start}  %r = and i32 %u, {MASK}  ret i32 %r }}"
    wrong("and", source, "x86", "wrong" if route in SURELY_UNDEF else "tested")(subtract_the_rest)


# Flags and choices


@wrong(
    "sign_extend",
    """define i32 @f(i32 %x) {
        %t = trunc nsw i32 %x to i8  %r = sext i8 %t to i32  ret i32 %r }""",
    "x86",
)
def take_nsw_for_nuw(dag, node):
    """A small negative number keeps its sign, but loses ones."""
    narrow = node.operands[0]
    return rebuilt(dag, node, *rebuilt(dag, narrow.node, narrow.operands[0] | 0, flags="nuw"))


@wrong(
    "sign_extend",
    """define i64 @f(i32 %x) {
        %a = call i32 @llvm.abs.i32(i32 %x, i1 false)  %r = sext i32 %a to i64  ret i64 %r }""",
)
def a_magnitude_is_not_negative(dag, node):
    """That of INT_MIN is."""
    return dag.node("zero_extend", i64, *node.operands, flags="nneg")


@wrong(
    "uaddo",
    """define i1 @f(i32 %x, ptr %p) {
        %s = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %x, i32 1)
        %v = extractvalue {i32, i1} %s, 0  store i32 %v, ptr %p
        %o = extractvalue {i32, i1} %s, 1  ret i1 %o }""",
)
def overflow_from_a_flagged_sum(dag, node):
    """The sum is poison just where it overflows."""
    total = dag.node("add", i32, *node.operands, flags="nuw")
    return total, dag.setcc(total, "seteq", 0)


@wrong(
    "freeze",
    """define i32 @f(i32 %x, i32 %y) {
        %c = icmp eq i32 %x, %y  %f = freeze i1 %c  %r = select i1 %f, i32 1, i32 5
        ret i32 %r }""",
)
def freeze_one_side_of_a_comparison(dag, node):
    """The other side may be poison too."""
    x, y, _ = node.operands[0].operands
    return dag.setcc(frozen(x), "seteq", y)


@wrong("freeze", "define i32 @f(i8 %x) { %f = freeze i8 %x  %r = zext i8 %f to i32  ret i32 %r }", "x86")
def freeze_after_extending(dag, node):
    """A frozen poison of 32 bits may have high bits."""
    extension = find(dag, "zero_extend").results[0]
    return {extension: frozen(dag.node("zero_extend", i32, *node.operands))}


# Memory

SHARED = "@g = addrspace(3) global [2 x i32] undef\n"


@wrong("store", SHARED + "define void @f(i32 %x) { store i32 %x, ptr addrspace(3) @g  ret void }")
def store_through_two_casts(dag, node):
    """Shared memory has no address in the global space."""
    chain, x, address = node.operands
    elsewhere = dag.address_space_cast(dag.address_space_cast(address, 3, 0), 0, 1)
    return dag.store(chain, x, elsewhere, replace(node.detail, space=1))


@wrong(
    "store",
    """declare void @g(ptr)
        define void @f(i32 %x) {
        %s = alloca i32  store i32 %x, ptr %s  call void @g(ptr %s)  ret void }""",
    "x86",
)
def store_to_a_slot_after_the_call(dag, node):
    """The callee had to see it."""
    end = find(dag, "callseq_end")
    leave = find(dag, "X86ISD::RET_GLUE")
    late = dag.store(end.results[0], *node.operands[1:], node.detail)
    return {node.results[0]: node.chain, leave.results[0]: rebuilt(dag, leave, late, *leave.operands[1:])[0]}


@wrong(
    "store",
    """define i32 @f(i32 %x) {
        %s = alloca i32  store volatile i32 %x, ptr %s  %v = load volatile i32, ptr %s
        ret i32 %v }""",
)
def store_to_a_slot_without_the_cast(dag, node):
    """A local address is another place in the generic space."""
    return dag.store(*node.operands[:2], find(dag, "FrameIndex").results[0], replace(node.detail, space=0))


@wrong("store", "define void @f(ptr sret(i64) %p, i64 %x) { store i64 %x, ptr %p  ret void }", "x86")
def drop_a_store_to_the_result(dag, node):
    """Unlike a byval argument, the caller reads it."""
    return node.chain


@wrong(
    "store",
    """define i32 @f(ptr byval(i32) %p, i32 %x, i1 %c) {
        e: store i32 %x, ptr %p  br i1 %c, label %a, label %b
        a: ret i32 0
        b: %v = load volatile i32, ptr %p  ret i32 %v }""",
    "x86",
)
def drop_a_store_to_a_byval_that_is_read_later(dag, node):
    """Another block reads it."""
    return node.chain


@wrong(
    "store",
    """define void @f(ptr %p, i32 %x, i1 %c) {
        e: %s = alloca i32  %a = ptrtoint ptr %s to i64  %b = ptrtoint ptr %p to i64
        %d = sub i64 %b, %a  br i1 %c, label %u, label %v
        u: store volatile i64 %d, ptr %p  ret void
        v: %e2 = ptrtoint ptr %s to i64  %t = add i64 %e2, %d  %q = inttoptr i64 %t to ptr
        store i32 %x, ptr %q  ret void }""",
    "x86",
)
def drop_a_store_at_a_distance_from_another_block(dag, node):
    """The address is %p."""
    return None if node.detail.volatile else node.chain


@wrong("store", "define void @f(ptr %p, i32 %x) { store volatile i32 %x, ptr %p  ret void }", "x86", "tested")
def split_a_volatile_store(dag, node):
    """A device sees two accesses."""
    chain, x, address = node.operands
    chain = dag.store(chain, x, address, node.detail.part(i16, 0))
    return dag.store(chain, x >> 16, address + 2, node.detail.part(i16, 2))


@wrong(
    "load",
    """define i32 @f(ptr %p, i32 %x) {
        store volatile i32 %x, ptr %p  %v = load volatile i32, ptr %p  ret i32 %v }""",
    "x86",
)
def keep_a_volatile_load_but_not_its_value(dag, node):
    """A device may answer otherwise."""
    return {node.results[0]: node.chain.operands[1]}


@wrong(
    "store",
    """define void @f(ptr %p, i1 %c, i32 %x) {
        %v = load i32, ptr %p  %q = getelementptr i8, ptr %p, i64 4  store i32 %v, ptr %q
        ret void }""",
    "x86",
)
def write_back_what_was_read(dag, node):
    """The source may be read-only, or another thread's."""
    chain, value, _ = node.operands
    source = value.operands[1]
    return rebuilt(dag, node, dag.store(chain, value, source, node.detail), *node.operands[1:])


@wrong(
    "load",
    """define i16 @f(ptr %p) {
        %q = getelementptr i8, ptr %p, i64 2  %v = load i16, ptr %q, align 2  ret i16 %v }""",
    "x86",
)
def widen_downwards(dag, node):
    """The two bytes before it may lie on another page."""
    wide, chain = dag.load(i32, node.chain, node.operands[1].operands[0], replace(node.detail, type=i32))
    return dag.resize(wide >> 16, node.type), chain


@wrong(
    "load",
    SHARED
    + """define i32 @f(i32 %x) {
        store i32 %x, ptr addrspace(3) @g  call void @llvm.nvvm.barrier0()
        %v = load i32, ptr addrspace(3) @g  ret i32 %v }""",
)
def forward_across_a_barrier(dag, node):
    """Another thread may have written there."""
    return (find(dag, "store").operands[1], node.chain) if node.detail.space == 3 else None


@wrong(
    "store",
    """define void @f(ptr %p, ptr %q, i32 %x) {
        store i32 %x, ptr %p, align 1  store i32 %x, ptr %q, align 1  ret void }""",
    "x86",
)
def swap_two_stores_of_one_value(dag, node):
    """They may overlap in part."""
    first = node.chain.node
    if first.opcode == "store":
        (chain,) = rebuilt(dag, node, first.chain, *node.operands[1:])
        return rebuilt(dag, first, chain, *first.operands[1:])


@wrong(
    "setcc",
    """@a = global i32 0  @b = global i32 0
        define i1 @f() {
        %e = getelementptr i32, ptr @a, i64 1  %c = icmp eq ptr %e, @b  ret i1 %c }""",
    "x86",
)
def the_end_of_one_global_is_no_other(dag, node):
    """They may be neighbours."""
    return dag.constant(0, i1)


@wrong(
    "store",
    """define void @f(ptr %p, i32 %x) {
        %v = and i32 undef, %x  store i32 %v, ptr %p  ret void }""",
    "x86",
)
def drop_a_store_of_something_undefined(dag, node):
    """Only some of its bits are."""
    return node.chain


# A target's own accesses


@wrong(
    "NVPTXISD::StoreRetvalV2",
    """define <2 x i32> @f(i32 %x, i32 %y) {
        %a = insertelement <2 x i32> undef, i32 %x, i32 0
        %b = insertelement <2 x i32> %a, i32 %y, i32 1  ret <2 x i32> %b }""",
)
def store_two_results_as_one(dag, node):
    """Poison in one lane spreads to the other."""
    chain, offset, *lanes = node.operands
    low, high = (dag.resize(lane, i64, "zero_extend") for lane in lanes)
    return dag.node(
        "NVPTXISD::StoreRetval", ch, chain, offset, low | (high << 32), detail=replace(node.detail, type=i64)
    )


@wrong(
    "NVPTXISD::StoreRetvalV2",
    """define <2 x i32> @f(i32 %x) {
        %a = insertelement <2 x i32> undef, i32 %x, i32 0  ret <2 x i32> %a }""",
    store_retval_elim=False,
)
def store_undef_past_the_result(dag, node):
    """The result has eight bytes."""
    memory = replace(node.detail, type=vector(4, i32))
    return dag.node(
        "NVPTXISD::StoreRetvalV4", ch, *node.operands, dag.undef(i32), dag.undef(i32), detail=memory
    )


@wrong(
    "NVPTXISD::LoadV2",
    """define void @f(ptr %p, ptr %q) {
        %v = load <2 x i32>, ptr %p, align 8  store <2 x i32> %v, ptr %q  ret void }""",
    phase="combine2",
)
def load_four_lanes_for_two(dag, node):
    """They need an alignment of 16, and may lie on another page."""
    memory = replace(node.detail, type=vector(4, i32))
    a, b, _, _, chain = dag.node(
        "NVPTXISD::LoadV4", (*[i32] * 4, ch), *node.operands, detail=memory
    ).node.results
    return a, b, chain


@wrong(
    "load",
    """define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %q) {
        %v = load <2 x i32>, ptr addrspace(1) %p  store <2 x i32> %v, ptr addrspace(1) %q
        ret void }""",
    "amdgpu",
)
def read_global_memory_as_constant(dag, node):
    """The store may write there."""
    return (
        rebuilt(dag, node, detail=replace(node.detail, space=4, invariant=True))
        if node.detail.space == 1
        else None
    )


@wrong("NVPTXISD::StoreRetval", "define zeroext i8 @f(i8 %x) { %r = add i8 %x, 1  ret i8 %r }")
def store_only_the_result_s_own_byte(dag, node):
    """A caller reads all 32 bits, and counts on the extension."""
    return rebuilt(dag, node, detail=replace(node.detail, type=i8))


@wrong("zero_extend", "define i32 @f(i16 signext %y) { %r = zext i16 %y to i32  ret i32 %r }")
def read_an_extended_argument_whole(dag, node):
    """It is extended by its sign."""
    load = find(dag, "load")
    return dag.load(i32, *load.operands, replace(load.detail, type=i32))[0]


# Floats


@wrong(
    "fp_round",
    """define i32 @f(float %x) {
        %d = fpext float %x to double  %a = call double @llvm.fabs.f64(double %d)
        %t = fptrunc double %a to float  %r = bitcast float %t to i32  ret i32 %r }""",
)
def round_before_and_promise_a_number(dag, node):
    """It may be infinite."""
    return dag.node("fabs", f32, find(dag, "fp_extend").operands[0], flags="ninf")


@wrong(
    "select",
    """define float @f(i1 %c, float %x, float %y) {
        %r = select i1 %c, float %x, float %y  ret float %r }""",
)
def pass_a_float_through_a_double(dag, node):
    """A NaN's bits may change."""
    condition, x, y = node.operands
    return dag.select(condition, dag.node("fp_round", f32, dag.node("fp_extend", f64, x)), y)


@wrong("fadd", "define float @f(float %x) { %r = fadd nnan ninf float %x, 0.0  ret float %r }")
def add_zero_without_nsz(dag, node):
    """-0 + 0 is +0."""
    return node.operands[0]


@wrong(
    "fneg",
    """define float @f(float %y) {
        %d = fdiv float 1.0, %y  %r = fneg nsz float %d  ret float %r }""",
)
def lend_nsz_to_a_division(dag, node):
    """The sign of a zero divisor decides that of an infinity."""
    x, y = node.operands[0].operands
    return dag.node("fdiv", f32, x.apply("fneg"), y, flags=node.flags)


@wrong(
    "fmul",
    "define float @f(float %x) { %r = fmul contract float %x, 2.0  ret float %r }",
    status="not checked",
)
def take_contract_for_reassoc(dag, node):
    """It allows less."""
    return dag.node("fadd", f32, node.operands[0], node.operands[0], flags="reassoc")


# Booleans, lowerings and known bits


@wrong(
    "setcc",
    """define i32 @f(i32 %x, i32 %a, i32 %b) {
        %c = icmp ne i32 %x, 0  %r = select i1 %c, i32 %a, i32 %b  ret i32 %r }""",
    rv32(),
    role="lowerings",
    phase="legalize",
)
def a_number_is_its_own_truth(dag, node):
    """The select's lowering negates it to make a mask."""
    return node.operands[0]


@wrong(
    "ctlz",
    """define i32 @f(i32 %x) {
        %r = call i32 @llvm.ctlz.i32(i32 %x, i1 false)  ret i32 %r }""",
    role="lowerings",
)
def count_by_a_conversion(dag, node):
    """A float rounds 2^25 - 1 up to the next power of two."""
    (x,) = node.operands
    exponent = dag.as_integer(dag.node("uint_to_fp", f32, x)) >> 23
    return (158 - exponent).apply("umin", 32)


@wrong(
    "add",
    """define i32 @f(i32 %x, i32 %y) {
        %a = lshr i32 %x, 1  %b = lshr i32 %y, 1  %s = add i32 %a, %b  %r = lshr i32 %s, 3
        ret i32 %r }""",
    role="known_bits",
)
def known_as_if_it_had_nsw(dag, node):
    """Two numbers that are not negative may overflow."""
    return 1 << 31, 0


@wrong("any_extend", "define i8 @f(i8 %x, i8 %y) { %r = mul i8 %x, %y  ret i8 %r }", "x86", role="known_bits")
def known_as_if_it_were_zero_extended(dag, node):
    """The high bits are anything."""
    return ~node.operands[0].type.ones, 0


@pytest.mark.parametrize("name", wrong)
def test_a_wrong_rule_is_not_proved(name):
    status, words = wrong[name].judged()
    assert status == wrong[name].status, words


def test_a_rule_that_forgets_to_compare_two_results_is_refuted():
    @dagkit.rule("select")
    def magnitude(dag, node):
        """It does not look at what is negated."""
        _, negated, x = node.operands
        return x.apply("abs") if negated.opcode == "sub" and node.operands[0].operands[0] is x else None

    template = """%m = mul $T %x, %y
        %c = icmp slt $T %m, 0
        %n = sub $T 0, %m
        %r = select i1 %c, $T %n, $T %m"""
    assert dagkit.prove(magnitude, template, widths=8).status == "refuted"
