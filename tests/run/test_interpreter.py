"""The IR interpreter, through `run`."""

import struct

import pytest
from examples import target_named

from dagkit.errors import Error, Unsupported
from dagkit.ir.parser import parse
from dagkit.ir.source import read
from dagkit.run.executor import Endless, Fault
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.invoke import from_ir, run, run_words


def program(text, target="x86"):
    return from_ir(parse(read(text)), target_named(target))


def returning(type, body, target="x86"):
    """A function without arguments that returns %r."""
    return program(f"define {type} @f() {{\n{body}\nret {type} %r\n}}", target)


@pytest.mark.parametrize(
    ("type", "body", "printed"),
    [
        ("i8", "%r = add i8 127, 1", "128"),
        ("i8", "%r = add nsw i8 127, 1", "poison"),
        ("i8", "%r = add nuw i8 127, 1", "128"),
        ("i8", "%r = sub nuw i8 0, 1", "poison"),
        ("i8", "%r = shl nsw i8 -64, 1", "128"),
        ("i8", "%r = shl nsw i8 64, 1", "poison"),
        ("i8", "%r = shl i8 1, 8", "poison"),
        ("i8", "%r = lshr exact i8 3, 1", "poison"),
        ("i8", "%r = sdiv exact i8 -6, 3", "254"),
        ("i8", "%r = or disjoint i8 3, 1", "poison"),
        ("i8", "%r = trunc nuw i16 256 to i8", "poison"),
        ("i16", "%r = zext nneg i8 -1 to i16", "poison"),
        ("i1", "%r = icmp samesign ult i8 1, -1", "poison"),
        ("i8", "%r = fptoui float 256.0 to i8", "poison"),
        ("i8", "%r = call i8 @llvm.ctlz.i8(i8 0, i1 true)", "poison"),
        ("i8", "%r = call i8 @llvm.ctlz.i8(i8 0, i1 false)", "8"),
        ("i8", "%r = and i8 undef, 0", "0"),
        ("i8", "%r = and i8 poison, 0", "poison"),
        ("i8", "%r = select i1 true, i8 1, i8 poison", "1"),
        ("i8", "%x = freeze i8 poison\n%r = sub i8 %x, %x", "0"),
        ("i8", "%p = alloca i8\n%r = load i8, ptr %p", "undef"),
        ("i8", "%r = extractelement <2 x i8> <i8 1, i8 2>, i32 2", "poison"),
        ("<2 x i8>", "%r = shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>, "
         "<2 x i32> <i32 3, i32 poison>", "4 poison"),
        ("<2 x i8>", "%r = bitcast i16 513 to <2 x i8>", "1 2"),
        ("i4", "%r = bitcast <4 x i1> <i1 1, i1 0, i1 0, i1 1> to i4", "9"),
        ("i8", "%p = alloca i8\nstore <8 x i1> splat (i1 1), ptr %p\n%r = load i8, ptr %p", "255"),
        ("i8", "%r = call i8 @llvm.vector.reduce.smin.v3i8(<3 x i8> <i8 1, i8 -2, i8 3>)", "254"),
        ("i2", "%r = call i2 @llvm.scmp.i2.i8(i8 -1, i8 1)", "3"),
        ("{i8, i1}", "%r = call {i8, i1} @llvm.umul.with.overflow.i8(i8 16, i8 17)", "16 1"),
        ("i8", "%n = fdiv float 0.0, 0.0\n%r = call i8 @llvm.fptosi.sat.i8.f32(float %n)", "0"),
        ("i1", "%n = fdiv float 0.0, 0.0\n%r = call i1 @llvm.is.fpclass.f32(float %n, i32 3)\n"
         "call void @llvm.assume(i1 %r)", "1"),
        ("i1", "%r = call i1 @llvm.is.fpclass.f64(double poison, i32 8)", "poison"),
        ("i8", "%r = call i8 @llvm.sshl.sat.i8(i8 -65, i8 1)", "128"),
        ("float", "%r = fdiv float 1.0, 10.0", "0.1"),
        ("i1", "%n = fdiv float 0.0, 0.0\n%m = fadd float %n, 1.0\n%r = fcmp uno float %m, %m", "1"),
    ],
)  # fmt: skip
def test_values(type, body, printed):
    assert run_words(returning(type, body), "f", []) == [printed]


def test_a_bit_field_in_fresh_memory_is_defined():
    body = """%p = alloca i32
    %old = load i32, ptr %p
    %hole = and i32 %old, -241
    %new = or i32 %hole, 80
    store i32 %new, ptr %p
    %all = load i32, ptr %p
    %high = shl i32 %all, 24
    %r = ashr i32 %high, 28"""
    result = run(returning("i32", body), "f")
    assert (result, type(result)) == (5, int)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%r = udiv i8 1, 0", "division by zero"),
        ("%r = srem i8 -128, -1", "overflows"),
        ("%r = load i8, ptr null", "outside every object"),
        ("%p = alloca i8\n%q = getelementptr i8, ptr %p, i8 1\n%r = load i8, ptr %q", "outside every object"),
        ("%p = alloca i32, align 4\n%q = getelementptr i8, ptr %p, i8 1\n"
         "%r = load i8, ptr %q, align 2", "aligned"),
        ("%r = add i8 0, 0\nbr i1 poison, label %a, label %a\na:", "depends on poison"),
        ("%r = add i8 0, 0\ncall void @llvm.trap()", "traps"),
        ("%s = call ptr @llvm.stacksave()\n%p = alloca i8, i8 4\ncall void @llvm.stackrestore(ptr %s)\n"
         "%r = load i8, ptr %p", "outside every object"),
    ],
)  # fmt: skip
def test_undefined_behaviour_is_a_fault_with_a_position(body, cause):
    with pytest.raises(Fault, match=cause) as caught:
        run(returning("i8", body), "f")
    assert caught.value.position is not None


SUM = """define i32 @f(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %stop, label %go
stop: ret i32 0
go:
  %m = sub i32 %n, 1
  %s = call i32 @f(i32 %m)
  %r = add i32 %s, %n
  ret i32 %r
}"""


def test_deep_recursion_runs_and_endless_recursion_is_refused():
    assert run(program(SUM), "f", 5000) == 5000 * 5001 // 2
    with pytest.raises(Fault, match="endless recursion"):
        run(program(SUM), "f", -1)


def test_an_endless_loop_is_refused():
    module = parse(read("define void @f() {\ne: br label %l\nl: br label %l\n}"))
    with pytest.raises(Endless, match="1,000 steps"):
        Interpreter(module).run("f", {0: []}, initial_memory(module, target_named("x86").memory_model), 1000)


def test_calls_without_a_body_and_unknown_intrinsics_are_named():
    with pytest.raises(Fault, match="@g is called, but has no body"):
        run(program("declare i8 @g()\ndefine i8 @f() {\n%r = call i8 @g()\nret i8 %r\n}"), "f")
    with pytest.raises(Unsupported, match=r"llvm\.readcyclecounter"):
        text = "declare i64 @llvm.readcyclecounter()\n"
        run(program(text + "define i64 @f() {\n%r = call i64 @llvm.readcyclecounter()\nret i64 %r\n}"), "f")


def test_globals_hold_constant_expressions():
    text = """@table = constant [3 x i16] [i16 10, i16 20, i16 30]
    @last = global {i8, ptr} {i8 1, ptr getelementptr (i16, ptr @table, i64 2)}
    define i16 @f() {
      %p = load ptr, ptr getelementptr ({i8, ptr}, ptr @last, i32 0, i32 1)
      %r = load i16, ptr %p
      ret i16 %r
    }"""
    assert run(program(text), "f") == 30


def test_a_bytearray_shows_stores_unless_it_is_passed_by_value():
    text = "define void @f(ptr {} %p) {{\nstore i32 7, ptr %p\nret void\n}}"
    shared, copied = bytearray(4), bytearray(4)
    run(program(text.format("")), "f", shared)
    run(program(text.format("byval(i32)")), "f", copied)
    assert (shared, copied) == (struct.pack("<i", 7), bytes(4))


def test_each_space_is_its_own_window():
    text = """@s = addrspace(3) global i8 5
    define i8 @f() {{
      %generic = addrspacecast ptr addrspace(3) @s to ptr
      %p = addrspacecast ptr %generic to ptr addrspace({0})
      %r = load i8, ptr addrspace({0}) %p
      ret i8 %r
    }}"""
    assert run(program(text.format(3), "nvptx"), "f") == 5
    with pytest.raises(Fault, match="not an address in address space 1"):
        run(program(text.format(1), "nvptx"), "f")


def test_lanes_know_their_numbers():
    text = "define i32 @f(i32 %x) {\n%id = call i32 @llvm.amdgcn.workitem.id.x()\n"
    text += "%r = add i32 %id, %x\nret i32 %r\n}"
    assert run(program(text, "amdgpu"), "f", [10, 10, 10]) == [10, 11, 12]
    with pytest.raises(Error, match="64 lanes"):
        run(program(text, "amdgpu"), "f", list(range(65)))


SCALE = (
    "define float @f(i8 %n, float %x) {\n%y = sitofp i8 %n to float\n%r = fmul float %x, %y\nret float %r\n}"
)


def test_words_of_the_command_line():
    assert run_words(program(SCALE), "f", ["-2,0x10,010,255", "1.5"]) == ["-3.0", "24.0", "15.0", "-1.5"]


@pytest.mark.parametrize(
    ("function", "words", "cause"),
    [
        ("g", ["1", "2"], "The functions are: f"),
        ("f", ["1"], "takes 2 values, not 1"),
        ("f", ["256", "2"], "256 does not fit %n"),
        ("f", ["1.5", "2"], "1.5 does not fit %n"),
        ("f", ["one", "2"], "'one' is not a number"),
        ("f", ["1,2", "1,2,3"], "one length"),
    ],
)
def test_bad_arguments(function, words, cause):
    with pytest.raises(Error, match=cause):
        run_words(program(SCALE), function, words)
