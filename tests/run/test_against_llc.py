"""Our executors on other people's code: what real LLVM emits must behave as the interpreter says."""

import csv

import judges
import pytest
from examples import target_named

from dagkit.api.arguments import make_target
from dagkit.check.comparison import Comparison
from dagkit.errors import Source
from dagkit.ir.parser import parse
from dagkit.ir.source import read
from dagkit.run.executor import Assembly, Endless, Fault, Unavailable
from dagkit.run.interpreter import initial_memory
from dagkit.run.invoke import from_assembly, from_ir, run
from dagkit.targets.nvptx.simulator import PtxSimulator
from dagkit.targets.x86.native import NativeExecutor

C = judges.DATA / "c"
NVPTX = ("-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_80", "-mattr=+ptx73")


def assert_right_answers(subject):
    with open(C / "expected.tsv", encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for name in dict.fromkeys(row["function"] for row in rows):
        a, b, results = (
            [int(row[key]) for row in rows if row["function"] == name] for key in ("a", "b", "result")
        )
        assert run(subject, name, a, b) == results, name


def llc(text, *flags):
    return Source("llc.s", judges.run(judges.judge("llc"), *flags, stdin=text))


@pytest.mark.parametrize("file", ["x86", "x86-O0-debug", "nvptx", "amdgpu"])
def test_the_interpreter_on_clangs_ir(file):
    assert_right_answers(from_ir(parse(read(C / f"{file}.ll")), target_named(file.partition("-")[0])))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_ptx_without_its_ir(level):
    assert_right_answers(
        from_assembly(llc((C / "nvptx.ll").read_text("utf-8"), *NVPTX, level), target_named("nvptx"))
    )


def operations():
    """For each scalar operation and type: the result's type, the arguments' type, and the instruction."""
    for t in ("i8", "i16", "i32", "i33", "i64"):
        for name in (
            "add",
            "sub",
            "mul",
            "udiv",
            "sdiv",
            "urem",
            "srem",
            "shl",
            "lshr",
            "ashr",
            "and",
            "or",
            "xor",
        ):
            yield t, t, f"{name} {t} %a, %b"
        for name in (
            "smin",
            "smax",
            "umin",
            "umax",
            "sadd.sat",
            "uadd.sat",
            "ssub.sat",
            "usub.sat",
            "scmp",
            "ucmp",
        ):
            yield t, t, f"call {t} @llvm.{name}.{t}{f'.{t}' * name.endswith('cmp')}({t} %a, {t} %b)"
        yield from ((t, t, f"call {t} @llvm.{name}.{t}({t} %a, {t} %b, {t} %c)") for name in ("fshl", "fshr"))
        yield from ((t, t, f"call {t} @llvm.{name}.{t}({t} %a, i1 0)") for name in ("abs", "ctlz", "cttz"))
        yield from ((t, t, f"call {t} @llvm.{name}.{t}({t} %a)") for name in ("ctpop", "bitreverse"))
        yield from (("i1", t, f"icmp {name} {t} %a, %b") for name in ("eq", "slt", "sge", "ult", "ugt"))
        for f in ("float", "double"):
            yield from ((f, t, f"{name} {t} %a to {f}") for name in ("sitofp", "uitofp"))
            yield from ((t, f, f"{name} {f} %a to {t}") for name in ("fptosi", "fptoui"))
    for f, suffix in (("float", "f32"), ("double", "f64")):
        yield from ((f, f, f"{name} {f} %a, %b") for name in ("fadd", "fsub", "fmul", "fdiv"))
        yield from (
            (f, f, f"call {f} @llvm.{name}.{suffix}({f} %a, {f} %b)")
            for name in ("minnum", "maxnum", "copysign")
        )
        yield from ((f, f, f"call {f} @llvm.{name}.{suffix}({f} %a)") for name in ("fabs", "sqrt"))
        yield from (
            ("i1", f, f"fcmp {name} {f} %a, %b") for name in ("oeq", "one", "olt", "uge", "une", "ord", "uno")
        )


OPERATIONS = "".join(
    f"define {result} @f{index}({t} %a, {t} %b, {t} %c) {{\n%r = {instruction}\nret {result} %r\n}}\n"
    for index, (result, t, instruction) in enumerate(operations())
)

MEMORY = """
@table = global [3 x i16] [i16 -1, i16 2, i16 3]
@into = global ptr getelementptr (i16, ptr @table, i64 1)
define ptr @globals(i16 %x) {
  %p = load ptr, ptr @into
  store i16 %x, ptr %p
  ret ptr %p
}
define void @copy(ptr %p, ptr %q) {
  %v = load <4 x i32>, ptr %p, align 16
  %w = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  store volatile <4 x i32> %w, ptr %q, align 16
  call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 7, i1 false)
  ret void
}
define i32 @dynamic(i8 %n, i32 %x) {
  %saved = call ptr @llvm.stacksave()
  %p = alloca i32, i8 %n
  store volatile i32 %x, ptr %p
  %r = load volatile i32, ptr %p
  call void @llvm.stackrestore(ptr %saved)
  ret i32 %r
}
define i64 @by_value(i8 signext %n, ptr byval([3 x i64]) align 8 %s) {
  %p = getelementptr i64, ptr %s, i8 %n
  %r = load i64, ptr %p
  ret i64 %r
}
"""


def assert_same(module, target, executor):
    verdict = Comparison(
        module,
        module,
        target_named(target).memory_model,
        None,
        count=400 if len(module.definitions) > 9 else 32,
    ).judge("asm", executor)
    assert verdict.ok and not verdict.notes, verdict


@pytest.mark.parametrize("text", [OPERATIONS, MEMORY], ids=["operations", "memory"])
def test_ptx_agrees_with_the_interpreter(text):
    module = parse(read(text))
    assert_same(module, "nvptx", PtxSimulator(Assembly(llc(text, *NVPTX), module)))


def on_the_cpu(text):
    judges.judge("cc")
    module, target = parse(read(text)), make_target(read(text), "x86")
    assembly = Assembly(llc(text, "-mtriple=x86_64-linux-gnu", "-relocation-model=pic"), module)
    try:
        return module, NativeExecutor(assembly, target)
    except Unavailable:
        judges.missing("x86-64 Linux")


CALLS = """
declare double @outside(i8 signext, ptr, double, i64, i64, i64, i64, i64, i32)
define double @calls(i8 %n, ptr %p, double %x) {
  %a = call double @outside(i8 signext %n, ptr %p, double %x, i64 1, i64 2, i64 3, i64 4, i64 5, i32 6)
  %r = fadd double %a, %x
  ret double %r
}
define ptr @address() { ret ptr @calls }
"""


@pytest.mark.parametrize("text", [OPERATIONS, MEMORY + CALLS], ids=["operations", "memory"])
def test_the_cpu_agrees_with_the_interpreter(text):
    module, executor = on_the_cpu(text)
    assert_same(module, "x86", executor)


def test_a_crash_or_an_endless_loop_ends_only_that_run():
    text = """define i32 @f(i32 %x, ptr %p) {
    entry: br label %loop
    loop:
      %y = load volatile i32, ptr %p
      %same = icmp eq i32 %x, %y
      br i1 %same, label %end, label %loop
    end: ret i32 7
    }"""
    module, executor = on_the_cpu(text)
    memory = initial_memory(module, target_named("x86").memory_model)
    pointer = memory.allocate("zero", 0, 4)
    with pytest.raises(Fault, match="Segmentation fault"):
        executor.run("f", {0: [0, 0]}, memory)
    with pytest.raises(Endless):
        executor.run("f", {0: [1, pointer]}, memory, 100)
    assert executor.run("f", {0: [0, pointer]}, memory) == {0: [7]}
