"""Wrong rules that only an unusual input shows, and right ones that look much like them."""

import runpy

import pytest
from judges import DATA

import dagkit
from dagkit.backend import exactly, i1, i32, op, pattern, reg

TARGETS = ["nvptx", "amdgpu", "x86"]
SHARED = runpy.run_path(str(DATA / "faults" / "blind_spots.py"))
forward_blindly, load_is_five, load_wider = (
    SHARED[name] for name in ("forward_blindly", "load_is_five", "load_wider")
)


def verdict_on(source, target, rule, **keywords):
    result = dagkit.compile(source, target, rules=[rule])
    assert any(step.code is rule.function for step in result.steps)
    return result.check(**keywords)


def assert_caught(source, target, rule):
    for seed in range(2):
        verdict = verdict_on(source, target, rule, seed=seed)
        assert verdict.status == "wrong" and verdict.rule == rule.name, verdict
        assert verdict.counterexample.lanes, "running must show it"
    return str(verdict)


@pytest.mark.parametrize("name", SHARED["CASES"])
def test_the_known_blind_spots(name):
    rule, source = SHARED["CASES"][name]
    verdict = verdict_on(source, "x86", rule)
    assert verdict.counterexample and verdict.rule == rule.name and not verdict.ok
    assert str(dagkit.compile(source, "x86").check()) == "no difference on 32 inputs"


def around(between, place="ptr %p"):
    """A store and a load at one place, with something in between."""
    return f"store i32 1, {place}  {between}  %v = load i32, {place}  ret i32 %v"


ALIASES = {
    "an offset": ("ptr %p, ptr %q", "%r = getelementptr i8, ptr %q, i64 172  store i32 7, ptr %r"),
    "a negative offset": ("ptr %p, ptr %q", "%r = getelementptr i8, ptr %q, i64 -400  store i32 7, ptr %r"),
    "its last byte": ("ptr %p, ptr %q", "%r = getelementptr i8, ptr %q, i64 99  store i8 7, ptr %r"),
    "a loaded pointer": ("ptr %p, ptr %q", "%r = load ptr, ptr %q  store i32 7, ptr %r"),
    "a pointer in a global": ("ptr %p", "%r = load ptr, ptr @held  store i32 7, ptr %r"),
    "a global's element": ("ptr %p", "store i32 7, ptr getelementptr (i32, ptr @row, i64 37)"),
    "an integer": ("ptr %p, i64 %q", "%s = inttoptr i64 %q to ptr  %r = getelementptr i8, ptr %s, i64 172  "
                   "store i32 7, ptr %r"),
    "an index": ("ptr %p, i64 %i", "%q = getelementptr i32, ptr %p, i64 %i  "
                 "%r = getelementptr i32, ptr %q, i64 23  store i32 7, ptr %r"),
}  # fmt: skip


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ALIASES)
def test_a_pointer_may_alias(name, target):
    parameters, between = ALIASES[name]
    source = "@held = global ptr null  @row = global [50 x i32] zeroinitializer\n"
    assert_caught(source + f"define i32 @f({parameters}) {{ {around(between)} }}", target, forward_blindly)


@pytest.mark.parametrize("target", ["nvptx", "amdgpu"])
@pytest.mark.parametrize("space", [1, 3, 5])
def test_a_generic_pointer_may_alias_one_of_another_space(space, target):
    other = f"ptr addrspace({space}) %q"
    source = f"define i32 @f(ptr %p, {other}) {{ {around(f'store i32 7, {other}')} }}"
    assert_caught(source, target, forward_blindly)


@pytest.mark.parametrize(
    ("target", "first", "second"),
    [
        ("x86", "ptr noalias", "ptr"),
        *((each, "ptr addrspace(1)", "ptr addrspace(3)") for each in TARGETS[:2]),
    ],
)
def test_pointers_that_cannot_alias_never_do(target, first, second):
    body = around(f"store i32 7, {second} %q", f"{first.removesuffix(' noalias')} %p")
    source = f"define i32 @f({first} %p, {second} %q) {{ {body} }}"
    assert verdict_on(source, target, forward_blindly).status == "tested"


INDEXED = "%r = getelementptr i32, ptr {}, i32 %i  store i32 7, ptr %r"
NEIGHBOURS = {
    "globals": ("i32 %i", around(INDEXED.format("@row"), "ptr @next")),
    "stack objects": ("i32 %i", f"%a = alloca [4 x i32]  %p = alloca i32  {around(INDEXED.format('%a'))}"),
    "buffers": ("ptr noalias %p, ptr %q",
                around("%r = getelementptr i8, ptr %q, i64 -768  store i32 7, ptr %r")),
}  # fmt: skip


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_an_index_does_not_lead_into_the_next_object(name, target):
    parameters, body = NEIGHBOURS[name]
    source = "@row = global [4 x i32] zeroinitializer  @next = global i32 0\n"
    assert verdict_on(source + f"define i32 @f({parameters}) {{ {body} }}", target, forward_blindly).ok


@dagkit.rule("store")
def drop_first_store(dag, node):
    return node.chain if node.operands[1].constant == 1 else None


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "body",
    ["store i32 1, ptr @g", "%p = alloca i32  store volatile i32 1, ptr %p"],
    ids=["it stores the first value again", "it is volatile"],
)
def test_a_store_may_only_look_dead(body, target):
    assert_caught(f"@g = global i32 1  define void @f() {{ {body}  ret void }}", target, drop_first_store)


SLOT = "%p = alloca i32"
GIVE = "store i32 1, ptr %p  call void @g(ptr %p)"
COPY = "call void @copy(ptr byval(i32) %p)"
BOX = f"{SLOT}  %b = alloca ptr  store ptr %p, ptr %b"
CALLS = {
    "writes a stack object": (forward_blindly, "", f"{SLOT}  {around('call void @g(ptr %p)')}"),
    "kept an address": (forward_blindly, "", f"{SLOT}  call void @g(ptr %p)  {around('call void @h()')}"),
    "writes a global": (forward_blindly, "", around("call void @h()", "ptr @x")),
    "is variadic": (forward_blindly, "", f"{SLOT}  {around('call void (i32, ...) @v(i32 0, ptr %p)')}"),
    "reads": (drop_first_store, "ptr %p", f"{GIVE}  store i32 2, ptr %p  ret i32 0"),
    "is given more": (forward_blindly, "ptr %p", around("call void @two(ptr %p, ptr readonly @x)")),
    "reads a copy": (drop_first_store, "", f"{SLOT}  store i32 1, ptr %p  {COPY}  ret i32 0"),
    "reads a stack object": (drop_first_store, "", f"{SLOT}  {GIVE}  ret i32 0"),
    "follows a pointer": (forward_blindly, "", f"{BOX}  {around('call void @g(ptr %b)')}"),
    "reads through a pointer": (drop_first_store, "",
                                f"{BOX}  store i32 1, ptr %p  call void @g(ptr %b)  ret i32 0"),
    "follows two": (forward_blindly, "ptr %q", f"{BOX}  store ptr %b, ptr %q  {around('call void @h()')}"),
    "follows a copied one": (forward_blindly, "", f"{BOX}  {around('call void @box(ptr byval(ptr) %b)')}"),
    "finds a noalias one": (forward_blindly, "ptr noalias %p, ptr %q",
                            f"store ptr %p, ptr %q  {around('call void @h()')}"),
    "is given an integer": (forward_blindly, "", f"{SLOT}  %n = ptrtoint ptr %p to i64  "
                            + around("call void (i32, ...) @v(i32 0, i64 %n)")),
    "writes far inside": (forward_blindly, "", "%a = alloca [5000 x i32]  "
                          f"%p = getelementptr i32, ptr %a, i64 4000  {around('call void @g(ptr %p)')}"),
    "returns its argument": (forward_blindly, "ptr %p",
                             f"%r = call ptr @find(ptr %p)  {around('store i32 7, ptr %r')}"),
    "returns a global": (forward_blindly, "",
                         f"%r = call ptr @find(ptr null)  {around('store i32 7, ptr %r', 'ptr @x')}"),
}  # fmt: skip
OUTSIDE = "@x = global i32 0\ndeclare void @g(ptr)\ndeclare void @h()\ndeclare void @v(i32, ...)\n"
OUTSIDE += "declare void @two(ptr, ptr readonly)\ndeclare void @copy(ptr byval(i32))\n"
OUTSIDE += "declare void @box(ptr byval(ptr))\ndeclare ptr @find(ptr)\n"


@pytest.mark.parametrize("name", CALLS)
def test_an_outside_function_touches_memory(name):
    rule, parameters, body = CALLS[name]
    source = OUTSIDE + f"define i32 @f({parameters}) {{ {body} }}"
    assert_caught(source, "x86", rule)
    assert dagkit.compile(source, "x86").check().ok


@pytest.mark.parametrize(
    ("declaration", "parameter"),
    [
        ("declare void @h() readonly", "ptr %p"),
        ("declare void @h() #0\nattributes #0 = { nounwind memory(none) }", "ptr %p"),
        ("declare void @h() memory(argmem: readwrite)", "ptr %p"),
        ("declare void @h(\n) #0\nattributes #0 = {\n  memory(read, argmem: readwrite)\n}", "ptr %p"),
        ("declare void @h()", "ptr noalias %p"),
    ],
)
def test_an_outside_function_keeps_its_promises(declaration, parameter):
    source = f"{declaration}\ndefine i32 @f({parameter}) {{ {around('call void @h()')} }}"
    assert verdict_on(source, "x86", forward_blindly).status == "tested"


@pytest.mark.parametrize(
    "rest",
    [
        "; not readonly",
        "memory(read, argmem: readwrite)",
        '#1  attributes #10 = { memory(none) }  attributes #1 = { "frame-pointer"="readonly" }',
    ],
)
def test_what_only_looks_like_a_promise_is_none(rest):
    source = f"declare void @g(ptr) {rest}\ndefine i32 @f(ptr %p) {{ {around('call void @g(ptr %p)')} }}"
    assert_caught(source, "x86", forward_blindly)


@pytest.mark.parametrize(
    "body",
    [
        f"{BOX}  {around('call void @h()')}",
        f"{SLOT}  call void @g(ptr captures(none) %p)  {around('call void @h()')}",
        f"{SLOT}  {around('call void @g(ptr readonly %p)')}",
        around("call void @h() memory(none)", "ptr @x"),
        f"%r = call ptr @malloc(i64 4)  {around('store i32 7, ptr %r', 'ptr @x')}",
    ],
)
def test_an_object_may_be_out_of_a_callees_reach(body):
    source = OUTSIDE + f"declare noalias ptr @malloc(i64)\ndefine i32 @f() {{ {body} }}"
    assert verdict_on(source, "x86", forward_blindly).status == "tested"


def test_a_dangling_pointer_does_not_lead_a_callee_to_a_later_object():
    source = f"""{OUTSIDE}
    define void @leak() {{ {SLOT}  %more = alloca [9 x i64]  store ptr %p, ptr @held  ret void }}
    define i32 @later() {{ {BOX}  {around("call void @h()")} }}
    define i32 @f() {{ call void @leak()  %r = call i32 @later()  ret i32 %r }}
    @held = global ptr null"""
    assert verdict_on(source, "x86", forward_blindly).ok


@pytest.mark.parametrize("target", TARGETS)
def test_only_a_constant_global_keeps_its_value(target):
    source = (
        "@g = addrspace(1) {} i32 5  define i32 @f() {{ %v = load i32, ptr addrspace(1) @g  ret i32 %v }}"
    )
    source = source.replace("addrspace(1) ", "") if target == "x86" else source
    assert "the program has changed it" in assert_caught(source.format("global"), target, load_is_five)
    assert verdict_on(source.format("constant"), target, load_is_five).ok


@pytest.mark.parametrize("promise", ["", "align 8", "dereferenceable(8)"])
def test_a_wider_load_needs_a_promise(promise):
    source = f"define i32 @f(ptr {promise} %p) {{ %v = load i32, ptr %p, align 4  ret i32 %v }}"
    assert verdict_on(source, "x86", load_wider).ok == bool(promise)


def test_a_wider_load_is_caught_though_other_accesses_may_lie_behind_it():
    source = "define void @f(ptr %p, ptr %q) { %v = load i32, ptr %q  store i32 %v, ptr %p  ret void }"
    assert "runs past the end" in assert_caught(source, "x86", load_wider)


@pytest.mark.parametrize("target", TARGETS)
def test_an_address_may_lie_above_4_gib(target):
    done = []

    @dagkit.rule("load")
    def shorten_the_address(dag, node):
        chain, address = node.operands
        if not done:
            done.append(node)
            return dag.load(node.type, chain, address & 0xFFFF_FFFF, node.detail)

    source = "define i16 @f(ptr %p) { %v = load i16, ptr %p  ret i16 %v }"
    assert "above 4 GiB" in str(verdict_on(source, target, shorten_the_address))


def reassociate(dag, node):
    inner, c = node.operands
    if inner.opcode == "fadd":
        return dag.node(
            "fadd", node.type, inner.operands[0], dag.node("fadd", node.type, inner.operands[1], c)
        )


FLOATS = {
    "infinity": ("fsub", "%r = fsub T %a, %a", lambda dag, node: dag.constant(0, node.type)),
    "minus zero": ("fadd", "%r = fadd T %b, 0.0", lambda dag, node: node.operands[0]),
    "NaN": ("setcc", "%e = fcmp oeq T %c, %c  %r = select i1 %e, T %a, T %b",
            lambda dag, node: dag.constant(1, node.type)),
    "an overflow": ("fdiv", "%s = fmul T %a, 2.0  %r = fdiv T %s, 2.0",
                    lambda dag, node: node.operands[0].operands[0]),
    "an underflow": ("fmul", "%s = fdiv T %a, 2.0  %r = fmul T %s, 2.0",
                     lambda dag, node: node.operands[0].operands[0]),
    "an inexact sum": ("fadd", "%s = fadd T %a, %b  %r = fadd T %s, %c", reassociate),
}  # fmt: skip


@pytest.mark.parametrize("type", ["float", "double"])
@pytest.mark.parametrize("name", FLOATS)
def test_memory_holds_awkward_floats(name, type):
    opcode, body, rewrite = FLOATS[name]
    loads = (
        "%q = getelementptr T, ptr %p, i64 5  %a = load T, ptr %p  %b = load T, ptr %q  %c = load T, ptr @g"
    )
    source = f"@g = global T 1.0  define T @f(ptr %p) {{ {loads}  {body}  ret T %r }}".replace("T", type)
    assert_caught(source, "nvptx", dagkit.rule(opcode)(rewrite))


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        ("nvptx", "nvvm.read.ptx.sreg.ctaid.x", 0),
        ("nvptx", "nvvm.read.ptx.sreg.nctaid.z", 1),
        ("nvptx", "nvvm.read.ptx.sreg.ntid.x", 64),
        ("nvptx", "nvvm.read.ptx.sreg.tid.y", 0),
        ("amdgpu", "amdgcn.workgroup.id.y", 0),
        ("amdgpu", "amdgcn.workitem.id.y", 0),
    ],
)
def test_a_thread_may_be_anywhere_in_the_grid(target, name, value):
    source = f"define i32 @f() {{ %r = call i32 @llvm.{name}()  ret i32 %r }}"
    rule = dagkit.rule(f"llvm.{name}")(lambda dag, node: dag.constant(value, node.type))
    assert "this is block" in assert_caught(source, target, rule)
    assert dagkit.compile(source, target).check().ok


@pytest.mark.parametrize(
    ("target", "thread", "block"),
    [
        ("nvptx", "nvvm.read.ptx.sreg.tid", "nvvm.read.ptx.sreg.ctaid"),
        ("amdgpu", "amdgcn.workitem.id", "amdgcn.workgroup.id"),
    ],
)
def test_a_block_and_a_grid_may_be_as_large_as_the_hardware_allows(target, thread, block):
    source = "define i32 @f() {{ %i = call i32 @llvm.{}.x()  %r = and i32 %i, {}  ret i32 %r }}"
    drop_mask = dagkit.rule("and")(lambda dag, node: node.operands[0])
    assert_caught(source.format(block, 65535), target, drop_mask)
    assert_caught(source.format(thread, 511), target, drop_mask)
    assert verdict_on(source.format(thread, 1023), target, drop_mask).ok


RECIPROCAL = runpy.run_path(str(DATA / "faults" / "wrong_rules.py"))["multiply_by_reciprocal"]


@dagkit.rule("X86ISD::CMP")
def add_to_both_sides(dag, node):
    left, right = node.operands
    if left.opcode == "add":
        return dag.node(node.opcode, node.type, left.operands[0], right + left.operands[1])


@dagkit.rule("setcc")
def or_equal(dag, node):
    left, right, code = node.operands
    return dag.setcc(left, "setole", right) if code.detail == "setolt" else None


RARE = {
    "a target's node": (add_to_both_sides, "i1 @f(i32 %x)",
                        "%t = add i32 %x, 1000  %r = icmp eq i32 %t, 5000"),
    "a float": (or_equal, "i1 @f(float %x)", "%r = fcmp olt float %x, 1234.5"),
    "a vector": (RECIPROCAL, "<2 x i32> @f(<2 x i32> %x)", "%r = udiv <2 x i32> %x, splat (i32 100000)"),
    "two loads": (RECIPROCAL, "i32 @f(ptr %p, ptr %q)", "%a = load i32, ptr %p  %b = load i32, ptr %q  "
                  "%x = add i32 %a, %b  %r = udiv i32 %x, 100000"),
}  # fmt: skip


@pytest.mark.parametrize("name", RARE)
def test_a_rare_operand_is_solved_for_where_the_prover_does_not_reach(name):
    rule, signature, body = RARE[name]
    assert_caught(f"define {signature} {{ {body}  ret {signature.partition(' @')[0]} %r }}", "x86", rule)


def test_a_pattern_is_tried_at_the_edge_of_its_comparison():
    tree = op("setcc", i1, reg(i32), reg(i32), exactly("setlt"))
    source = "define i1 @f(i32 %x) { %t = mul i32 %x, 3  %r = icmp slt i32 %t, 30000  ret i1 %r }"
    result = dagkit.compile(source, "nvptx", patterns=[pattern("LESS", "setp.le.s32 {d}, {0}, {1};", tree)])
    assert result.check().counterexample.inputs == ("%x = 10000",)


@pytest.mark.parametrize(
    "guard",
    [
        "%m = mul i32 %n, 3  %c = icmp eq i32 %m, 3000  br i1 %c, label %t, label %k",
        "%m = mul i32 %n, 6  switch i32 %m, label %k [ i32 98, label %t ]",
    ],
)
def test_a_block_that_is_hard_to_reach_is_tested_as_well_as_any(guard):
    def guarded(base):
        body = around(f"%r = getelementptr i8, ptr {base}, i64 172  store i32 7, ptr %r")
        return f"define i32 @f(i32 %n, ptr %p, ptr %q) {{ {guard}  t: {body}  k: ret i32 0 }}"

    assert_caught(guarded("%q"), "nvptx", forward_blindly)
    assert verdict_on(guarded("%p"), "nvptx", forward_blindly).status == "proved"
