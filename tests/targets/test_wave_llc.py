"""The wave simulator, judged by code that LLVM wrote."""

import csv
import random

import pytest
from examples import target_named
from judges import DATA, judge, run

from dagkit.check.inputs import STYLES, InputMaker
from dagkit.check.reference import Reference
from dagkit.errors import Source
from dagkit.ir.parser import parse
from dagkit.run.arguments import GivenCase
from dagkit.run.executor import Assembly
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.targets.amdgpu.simulator import WaveSimulator

HEADER = 'target datalayout = "p3:32:32-p5:32:32-i64:64-A5"\ntarget triple = "amdgcn-amd-amdhsa"\n'
with (DATA / "c" / "expected.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))


def simulate(ir, *flags):
    module = parse(Source("test.ll", ir))
    text = run(judge("llc"), "-mcpu=gfx900", *flags, stdin=ir)
    return module, WaveSimulator(Assembly(Source("llc.s", text), module), module.triple or "amdgcn")


@pytest.fixture(scope="module", params=["-O2", "-O0"])
def programs(request):
    return simulate((DATA / "c" / "amdgpu.ll").read_text(), request.param)


@pytest.mark.parametrize("function", dict.fromkeys(row["function"] for row in ROWS))
def test_c_programs_give_the_expected_results(programs, function):
    module, simulator = programs
    rows = {3 * index: row for index, row in enumerate(row for row in ROWS if row["function"] == function)}
    lanes = {lane: [int(row["a"]), int(row["b"])] for lane, row in rows.items()}
    expected = {lane: [int(row["result"])] for lane, row in rows.items()}
    assert (
        simulator.run(function, lanes, initial_memory(module, target_named("amdgpu").memory_model))
        == expected
    )


def assert_agrees_with_interpreter(ir, *flags):
    module, simulator = simulate(HEADER + ir, *flags)
    for function in module.definitions:
        maker = InputMaker(
            module, function, initial_memory(module, target_named("amdgpu").memory_model), seed=0
        )
        reference, compared = Reference(Interpreter(module), function), 0
        for style in STYLES:
            case = maker.case(style, sorted(random.Random(style).sample(range(64), 6)))
            if expected := reference.outcome(case, 10_000):
                memory = expected.case.memory.copy()
                results = simulator.run(function.name, expected.case.lanes, memory)
                difference = reference.difference(expected, results, memory, volatile=False)
                assert difference is None, (function.name, expected.case.lanes)
                compared += 1
        assert compared, function.name


def operations(type):
    """The result type and text of each operation on %a, %b and %c."""
    a, both = f"{type} %a", f"{type} %a, {type} %b"
    if type.startswith("i"):
        plain, test = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr", "icmp"
        predicates = "eq ne slt sle sgt sge ult ule ugt uge"
        calls = dict.fromkeys(("smin", "smax", "umin", "umax", "uadd.sat", "ssub.sat"), both)
        calls |= dict.fromkeys(("ctlz", "cttz", "abs"), f"{a}, i1 false") | {"ctpop": a, "bitreverse": a}
        calls |= {"fshl": f"{both}, {type} %c"} | ({"bswap": a} if type != "i8" else {})
        casts = [(cast, to) for cast in ("sitofp", "uitofp") for to in ("float", "double")]
    else:
        plain, test = "fadd fsub fmul fdiv", "fcmp"
        predicates = "oeq one olt ole ogt oge ord uno ueq une ult ule ugt uge"
        calls = dict.fromkeys(("minnum", "maxnum", "copysign"), both) | {"fabs": a, "sqrt": a}
        casts = [(cast, to) for cast in ("fptosi", "fptoui") for to in ("i32", "i64")]
    yield from ((type, f"{opcode} {a}, %b") for opcode in plain.split())
    yield from (("i1", f"{test} {predicate} {a}, %b") for predicate in predicates.split())
    yield from ((type, f"call {type} @llvm.{name}({arguments})") for name, arguments in calls.items())
    yield from ((to, f"{cast} {a} to {to}") for cast, to in casts)


@pytest.mark.parametrize("inreg", ["", "inreg"])
@pytest.mark.parametrize("type", ["i8", "i16", "i32", "i64", "float", "double"])
def test_operations_on_the_vector_and_scalar_units(type, inreg):
    suffix = {"float": "f32", "double": "f64"}.get(type, type)
    functions = (
        f"define {result} @f{number}({', '.join(f'{type} {inreg} %{name}' for name in 'abc')}) {{\n"
        f"  %r = {text.replace('(', f'.{suffix}(')}\n  ret {result} %r\n}}\n"
        for number, (result, text) in enumerate(operations(type))
    )
    assert_agrees_with_interpreter("".join(functions))


@pytest.mark.parametrize("space", [0, 1, 3, 5])
def test_memory_of_every_width(space):
    pointer = f"ptr addrspace({space})"
    moves = (
        f"""define void @move{number}({pointer} %p, {pointer} %q) {{
              %from = getelementptr i8, {pointer} %p, i32 16
              %v = load {type}, {pointer} %from, align {align}
              store {type} %v, {pointer} %q, align {align}
              ret void
            }}\n"""
        for number, (type, align) in enumerate(
            [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 4), ("i64", 8), ("<3 x i32>", 16), ("<4 x i32>", 16)]
        )
    )
    extensions = (
        f"define i32 @{cast}{type}({pointer} %p) {{\n%v = load {type}, {pointer} %p\n"
        f"%r = {cast} {type} %v to i32\nret i32 %r\n}}\n"
        for cast in ("sext", "zext")
        for type in ("i8", "i16")
    )
    assert_agrees_with_interpreter("".join([*moves, *extensions]))


def test_kernels_globals_calls_and_the_stack():
    many = ", ".join(f"i32 %a{number}" for number in range(34))
    assert_agrees_with_interpreter(f"""
        @table = addrspace(1) global [3 x i16] [i16 -7, i16 300, i16 9]
        @"odd name" = addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @table, i64 2)
        @zeros = internal addrspace(1) global [4 x i32] zeroinitializer
        declare i32 @llvm.amdgcn.workitem.id.x()
        define i16 @through_a_global() {{
          %p = load ptr addrspace(1), ptr addrspace(1) @"odd name"
          %v = load i16, ptr addrspace(1) %p
          store i16 %v, ptr addrspace(1) @zeros
          ret i16 %v
        }}
        define amdgpu_kernel void @kernel(i8 %small, ptr addrspace(1) %out, i64 %wide) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %a = sext i8 %small to i32
          %b = trunc i64 %wide to i32
          %sum = add i32 %a, %b
          %v = mul i32 %sum, %id
          store i32 %v, ptr addrspace(1) %at
          ret void
        }}
        define amdgpu_kernel void @three_words(i32 %a, i32 %b, i32 %c) {{
          %ab = add i32 %a, %b
          %abc = add i32 %ab, %c
          store i32 %abc, ptr addrspace(1) @zeros
          ret void
        }}
        define i32 @on_the_stack({many}, ptr addrspace(5) byval([2 x i32]) align 4 %s) {{
          %at = getelementptr i32, ptr addrspace(5) %s, i32 1
          %v = load i32, ptr addrspace(5) %at
          %r = sub i32 %a33, %v
          ret i32 %r
        }}
        define internal i32 @callee(ptr %p) {{
          %v = load i32, ptr %p
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %r = add i32 %v, %id
          ret i32 %r
        }}
        define i32 @caller(i32 %x) {{
          %slot = alloca i32, addrspace(5)
          store i32 %x, ptr addrspace(5) %slot
          %flat = addrspacecast ptr addrspace(5) %slot to ptr
          %r = call i32 @callee(ptr %flat)
          ret i32 %r
        }}
    """)


def test_a_shader_runs_off_its_end():
    module, simulator = simulate(
        """define amdgpu_ps {i32, float} @shader(float %x, i32 inreg %n) {
             %twice = fadd float %x, %x
             %next = add i32 %n, 1
             %half = insertvalue {i32, float} undef, i32 %next, 0
             %both = insertvalue {i32, float} %half, float %twice, 1
             ret {i32, float} %both
           }
           define i32 @next() { ret i32 0 }""",
        "-mtriple=amdgcn",
    )
    case = GivenCase(
        module.functions["shader"],
        [[1.0, 6], [-2.0, 6]],
        initial_memory(module, target_named("amdgpu").memory_model),
    ).case
    assert simulator.run("shader", case.lanes, case.memory) == {0: [7, 0x4000_0000], 1: [7, 0xC080_0000]}
