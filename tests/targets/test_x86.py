"""x86-64: its own lowerings, its instructions, and what it refuses. Behaviour is compared on the CPU."""

from functools import partial

import pytest
from judges import assemble, checked_on_the_cpu, judge

import dagkit
from dagkit.targets.x86 import lowering
from dagkit.targets.x86.lowering import LOWERINGS

ARGUMENTS = "i32 %x, i32 %y, i64 %w, double %d, double %e, ptr %p"


def function(body, result="i32", arguments=ARGUMENTS):
    return f"define {result} @f({arguments}) {{\n{body.replace('|', chr(10))}\nret {result} %r\n}}"


checked = partial(checked_on_the_cpu, count=16)


LOWERED = {
    "lower_compare": "%c = fcmp oeq double %d, %e|%r = zext i1 %c to i32",
    "lower_select": "%c = icmp slt i32 %x, %y|%s = select i1 %c, double %d, double %e|"
    "store double %s, ptr %p|%r = select i1 %c, i32 %x, i32 7",
    "lower_branch": "%c = fcmp une double %d, %e|br i1 %c, label %t, label %u|"
    "t: ret i32 1|u: %r = add i32 %x, 1",
    "lower_extract": "%v = load <16 x i8>, ptr %p|%a = extractelement <16 x i8> %v, i32 13|"
    "%r = sext i8 %a to i32",
    "lower_build_vector": "%v = insertelement <4 x i32> splat (i32 9), i32 %x, i32 2|"
    "store <4 x i32> %v, ptr %p|%r = add i32 %x, %y",
    "lower_address_space": "%q = addrspacecast ptr %p to ptr addrspace(1)|"
    "%i = ptrtoint ptr addrspace(1) %q to i32|%r = and i32 %i, 3",
}


@pytest.mark.parametrize("name", [rule.name for rule in LOWERINGS])
def test_each_lowering_fires_and_keeps_the_behaviour(name):
    assert name in {step.rule for step in checked(function(LOWERED[name])).steps}


@pytest.mark.parametrize(
    ("body", "instruction"),
    [
        ("%i = and i64 %w, 3|%q = getelementptr i32, ptr %p, i64 %i|%s = getelementptr i8, ptr %q, i64 12|"
         "%r = load i32, ptr %s", "movl 12(%rcx,%rdx,4), %eax"),
        ("%a = shl i32 %y, 3|%b = add i32 %x, %a|%r = add i32 %b, 5", "leal 5(%rdi,%rsi,8), %eax"),
        ("%a = add i32 %x, 1|%r = xor i32 %a, %x", "leal 1(%rdi), %eax"),
        ("%a = and i32 %x, 8|%c = icmp eq i32 %a, 0|%r = select i1 %c, i32 %x, i32 %y", "testl $8, %edi"),
        ("%a = load i8, ptr %p|%r = sext i8 %a to i32", "movsbl (%rcx), %eax"),
        ("%a = or i32 %y, 1|%r = srem i32 %x, %a", "cltd"),
        ("%a = and i32 %y, 31|%r = ashr i32 %x, %a", "sarl %cl, "),
        ("%r = udiv i32 %x, 5", "mull "),
        ("%a = fdiv double %d, %e|store double %a, ptr %p|%r = add i32 %x, %y", "divsd %xmm1, %xmm0"),
    ],
)  # fmt: skip
def test_instruction_is_chosen(body, instruction):
    assert instruction in checked(function(body)).asm


@pytest.mark.parametrize("type", ["i8", "i16", "i32", "i64", "float", "double"])
def test_every_lane_of_a_vector(type):
    lanes = {"i8": 16, "i16": 8, "i32": 4, "float": 4}.get(type, 2)
    vector, mask = f"<{lanes} x {type}>", ", ".join(f"i32 {lane}" for lane in reversed(range(lanes)))
    body = f"%r = shufflevector {vector} %v, {vector} poison, <{lanes} x i32> <{mask}>"
    checked(function(body, vector, f"{vector} %v"))


def test_every_float_comparison():
    codes = [f"{kind}{code}" for kind in "ou" for code in ("eq", "ne", "lt", "le", "gt", "ge")]
    result = dagkit.compile(
        "".join(
            function(f"%r = fcmp {code} double %d, %e", "i1", "double %d, double %e").replace(
                "@f", f"@{code}"
            )
            for code in codes
        )
    )
    judge("cc")
    for code in codes:
        ordered = {"eq": "010", "ne": "101", "lt": "100", "le": "110", "gt": "001", "ge": "011"}[code[1:]]
        assert result.run(code, [1.0, 2.0, 3.0, float("nan")], 2.0) == [*map(int, ordered), code[0] == "u"]


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_division_by_constants(bits):
    divisors = [3, 5, 7, 10, 14, 641, 1000, 2**bits - 1, 2 ** (bits - 1) + 1]
    source = "".join(
        function(f"%r = udiv i{bits} %x, {c}", f"i{bits}", f"i{bits} %x").replace("@f", f"@by{c}")
        for c in divisors
    )
    result = dagkit.compile(source)
    judge("cc")
    for c in divisors:
        last_multiple = (2**bits - 1) // c * c
        values = [0, c - 1, c, last_multiple - 1, last_multiple, 2**bits - 1]
        assert result.run(f"by{c}", values) == [each // c for each in values]


def test_glue_holds_a_call_together():
    source = "declare i32 @g(i32, i32)\n" + function("%r = call i32 @g(i32 %y, i32 %x)")
    built = [node for step in checked(source).steps if step.phase == "build" for node in step.added]
    by_id = {node.id: node for node in built}
    node, glued = [each for each in built if each.opcode == "CopyFromReg"][-1], []
    while str(by_id[node.operands[-1][0]].types[node.operands[-1][1]]) == "glue":
        node = by_id[node.operands[-1][0]]
        glued.append(node.opcode)
    assert glued == ["callseq_end", "X86ISD::CALL", "CopyToReg", "CopyToReg"]


def test_each_node_has_a_meaning_and_can_be_run():
    assert lowering.MEANINGS.keys() == lowering.SEMANTICS.keys()


def test_a_leaf_needs_no_frame():
    assert "%rbp" not in checked(function("%r = add i32 %x, %y")).asm


@pytest.mark.parametrize(
    "name", ["rax", "%rax", ".L0", ".text", "a b", "1st", "é", "$x", "a\\0A", "a\\22b", "a@PLT", "."]
)
def test_any_name_assembles_and_runs(name):
    source = f"""@"{name}.data" = global i32 7
        define i32 @"{name}"() {{ %r = load i32, ptr @"{name}.data" ret i32 %r }}
        define i32 @f() {{ %r = call i32 @"{name}"() ret i32 %r }}"""
    result = dagkit.compile(source)
    assemble(result)
    assert result.run("f") == 7


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('target triple = "x86_64-pc-windows-msvc"', "System V and ELF"),
        ("define win64cc void @f() { ret void }", "calling convention win64cc"),
        ("define [4 x i64] @f() { ret [4 x i64] zeroinitializer }", "too large for registers"),
        ("define void @f(<4 x i1> %v) { ret void }", "passing or returning <4 x i1>"),
        ("define void @f(ptr byval(i32) align 32 %p) { ret void }", "aligned to more than 16"),
        (
            "define i8 @f(ptr addrspace(256) %p) { %r = load i8, ptr addrspace(256) %p ret i8 %r }",
            "space 256",
        ),
        ('target triple = "x86_64-unknown-none-macho"', "System V and ELF"),
        ("define void @f(ptr %p, ...) { call void @llvm.va_start(ptr %p) ret void }", "defining a variadic"),
        ("@t = thread_local global i32 0", "thread-local"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(dagkit.Unsupported, match=cause):
        dagkit.compile(source)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"cpu": "pentium4"}, "32-bit processor"),
        ({"features": "+sse4.2,-sse2"}, "'-sse2'"),
        ({"features": "+soft-float"}, "soft-float"),
        ({"cpu": "skylake"}, "AVX"),
        ({"features": "+popcnt,+avx2"}, "AVX"),
    ],
)
def test_flags_that_would_change_the_answer_are_refused(flags, cause):
    source = "define <8 x i32> @f(<8 x i32> %v) { ret <8 x i32> %v }"
    assert dagkit.compile(source, cpu="x86-64", features="+sse4.2,-avx").asm == dagkit.compile(source).asm
    with pytest.raises(dagkit.Unsupported, match=cause):
        dagkit.compile(source, **flags)


VARIADIC = """declare void @report(i32, ...)
define void @f(i32 %x, double %y) {
  %z = sub i32 9, %x
  call void (i32, ...) @report(i32 0, i32 %z, double %y)
  ret void
}"""


@pytest.mark.parametrize(("old", "new"), [("subl", "addl"), ("movb $1, %al", "movb $0, %al")])
def test_the_check_sees_a_variadic_calls_last_arguments(old, new):
    judge("cc")
    result = dagkit.compile(VARIADIC)
    assert result.check(count=8).ok and old in result.asm
    result.asm = result.asm.replace(old, new)
    assert result.check(count=8).stage == "asm"


@pytest.mark.parametrize("frame", [8, 3_000_000, 16_000_000])
def test_a_stack_overflow_on_the_cpu_is_named(frame):
    judge("cc")
    body = (
        f"%s = alloca [{frame} x i8]|store volatile i8 1, ptr %s|%a = call i32 @f(i32 %x)|%r = mul i32 %a, %x"
    )
    with pytest.raises(dagkit.Error, match="stack overflow"):
        dagkit.compile(function(body, arguments="i32 %x")).run("f", 1)


def test_a_frame_beyond_the_reach_of_a_displacement_is_refused():
    slots = "|".join(f"%s{n} = alloca [16000000 x i8]|store volatile i8 1, ptr %s{n}" for n in range(70))
    with pytest.raises(dagkit.Unsupported, match="more than 1 GiB"):
        dagkit.compile(function(f"{slots}|%r = add i32 %x, %y"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%r = udiv i32 7, %x", "the CPU stops the program"),
        ("%r = load volatile i32, ptr null", "the CPU stops the program"),
        ("call void @llvm.trap()|%r = add i32 %x, 1", "the CPU stops the program"),
        ("%q = getelementptr i8, ptr %p, i64 2|store i32 0, ptr %q|%r = add i32 %x, 1", "past the end of"),
    ],
)
def test_a_crash_on_the_cpu_is_an_error(body, cause):
    judge("cc")
    with pytest.raises(dagkit.Error, match=cause):
        dagkit.compile(function(body, arguments="i32 %x, ptr %p")).run("f", 0, bytearray(4))


def test_an_endless_loop_on_the_cpu_is_stopped():
    judge("cc")
    with pytest.raises(dagkit.Error, match="3 s"):
        dagkit.compile("define void @f() { br label %l\nl: br label %l }").run("f")
