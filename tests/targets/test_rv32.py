"""notebooks/rv32.py, judged by LLVM's assembler and linker, by clang's calls and by QEMU."""

import ast
import csv
import random
import re

import pytest
import random_control_flow
import random_ir
from judges import DATA, ROOT, RV32_FLAGS, judge, on_qemu, run, seeds

import dagkit
from dagkit import backend
from dagkit.api.loader import import_file
from dagkit.cli import main
from dagkit.errors import Source
from dagkit.run.executor import Assembly
from dagkit.run.interpreter import initial_memory

PATH = ROOT / "notebooks" / "rv32.py"
rv32 = import_file(PATH)


def ir_of(c, level="-O1", *flags):
    command = [judge("clang"), *RV32_FLAGS, level, *flags]
    return run(*command, "-w", "-S", "-emit-llvm", "-xc", "-", "-o-", stdin=c)


def test_it_needs_only_public_names():
    imports = [each for each in ast.walk(ast.parse(PATH.read_text())) if isinstance(each, ast.ImportFrom)]
    (ours,) = [each for each in imports if each.module.startswith("dagkit")]
    assert ours.module == "dagkit.backend" and {each.name for each in ours.names} <= set(backend.__all__)
    assert "import dagkit" not in PATH.read_text() and not re.search(r"\._(?!_|replace)", PATH.read_text())


def test_the_lessons_ir_is_what_clang_makes_of_its_c():
    def code(source):
        return dagkit.compile(source, target=rv32.RV32).asm

    c = PATH.with_name("rv32-functions.c").read_text()
    assert code(PATH.with_name("rv32-functions.ll").read_text()) == code(
        ir_of(c, "-O1", "-fno-discard-value-names")
    )


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_c_programs_give_the_right_answers(level, tmp_path):
    c = (DATA / "c" / "programs.c").read_text().partition("u32 escape_time")[0]
    table = csv.reader((DATA / "c" / "expected.tsv").read_text().splitlines(), delimiter="\t")
    rows = [(name, *map(int, numbers)) for name, *numbers in table if f"u32 {name}(" in c]
    assert len(rows) == 11 * 21
    source, output = tmp_path / "programs.ll", tmp_path / "programs.s"
    source.write_text(ir_of(c, level))
    assert main(["llc", "--load", str(PATH), str(source), "-o", str(output)]) == 0
    calls = "".join(
        f"unsigned {name}(unsigned, unsigned); put({name}({a}u, {b}u));" for name, a, b, _ in rows
    )
    expected = [row[-1] for row in rows]
    assert on_qemu(tmp_path, f"void test(void) {{ {calls} }}", output.read_text()) == expected
    result = dagkit.compile(source, rv32.RV32)
    assert [result.run(name, a, b) for name, a, b, _ in rows] == expected


class Integers(random_ir.Generator):
    floating = any_float = random_ir.Generator.binary

    def emit(self, text):
        """Past 32 bits, a shift's amount cannot be reduced by a division: that takes a library call."""
        found = re.fullmatch(r"urem i(\d+) (\S+), (\d+)", text)
        if found and int(found[1]) > 32:
            low = self.emit(f"urem i32 {self.resize(found[2], int(found[1]), 32)}, {found[3]}")
            text = f"zext i32 {low} to i{found[1]}"
        if found := re.fullmatch(r"call i(\d+) @llvm.fsh.\.i\d+\(\S+ (\S+), \S+ (\S+), .*", text):
            text = f"xor i{found[1]} {found[2]}, {found[3]}" if 32 < int(found[1]) < 64 else text
        return super().emit(text)

    def divide(self, n):
        return super().divide(n) if n <= 32 else self.resize(super().divide(32), 32, n)


def test_random_programs(tmp_path, monkeypatch):
    """The interpreter, the DAG, the simulator and QEMU agree on each result, and on what is stored."""
    monkeypatch.setattr(random_ir, "Generator", Integers)
    assemblies, calls, expected = [], [], []
    for seed in seeds(16):
        source = random_ir.random_function(seed).replace("@f(", f"@f{seed}(").replace("@table", f"@t{seed}.")
        result = dagkit.compile(source, rv32.RV32, opt_level=2 * (seed % 4 > 0))
        assemblies.append(result.asm)
        for a, b, data in random_ir.random_inputs(seed, 3):
            outcomes = []
            for stage in ("ir", "dag", "asm"):
                memory = bytearray(data)
                outcomes.append((result.run(f"f{seed}", a, b, memory, stage=stage), memory))
            assert outcomes[0] == outcomes[1] == outcomes[2], f"seed {seed}"
            words = ", ".join(f"{word}ull" for word in memoryview(data).cast("Q"))
            calls.append(
                f"{{ u64 f{seed}(u64, u64, u64 *); static _Alignas(16) u64 p[] = {{{words}}};"
                f"put(f{seed}({a}ull, {b}ull, p)); for (int i = 0; i < 8; i++) put(p[i]); }}"
            )
            expected += [outcomes[0][0], *memoryview(outcomes[0][1]).cast("Q")]
    c = f"typedef unsigned long long u64; void test(void) {{ {''.join(calls)} }}"
    assert on_qemu(tmp_path, c, *assemblies) == expected


def test_random_control_flow(tmp_path):
    result = dagkit.compile("".join(map(random_control_flow.ir_function, seeds(10))), rv32.RV32)
    rows = [(f"f{seed}", a, b) for seed in seeds(10) for a, b in random_control_flow.lane_inputs(seed, 4)]
    expected = [result.run(*row, stage="ir") for row in rows]
    assert [result.run(*row) for row in rows] == expected
    calls = "".join(f"unsigned {name}(unsigned, unsigned); put({name}({a}u, {b}u));" for name, a, b in rows)
    assert on_qemu(tmp_path, f"void test(void) {{ {calls} }}", result.asm) == expected


def random_call(seed):
    """The C of a function that hashes its arguments, and of one that calls it."""
    rng = random.Random(seed)
    result, *types = rng.choices(
        ["_Bool", "signed char", "unsigned short", "int", "u64", "u64"], k=2 + seed % 13
    )
    head = f"{result} callee{seed}({', '.join(f'{type} x{index}' for index, type in enumerate(types))})"
    steps = "".join(f"h = h * 31 + x{index};" for index in range(len(types)))
    arguments = ", ".join(f"n * {rng.getrandbits(64)}ull" for _ in types)
    caller = f"{head}; u64 caller{seed}(int n) {{ return n + callee{seed}({arguments}); }}"
    return f"{head} {{ u64 h = 1; {steps} return h; }}", caller


def test_clang_and_we_call_each_other(tmp_path):
    head, numbers = "typedef unsigned long long u64;", seeds(26)
    halves = [head + "".join(half) for half in zip(*map(random_call, numbers))]
    theirs = [run(judge("clang"), *RV32_FLAGS, "-O1", "-S", "-xc", "-", "-o-", stdin=each) for each in halves]
    ours = [dagkit.compile(ir_of(each), rv32.RV32) for each in halves]
    calls = "".join(f"u64 caller{n}(int); put(caller{n}({n + 3}));" for n in numbers)
    c = f"{head} void test(void) {{ {calls} }}"
    expected = on_qemu(tmp_path, c, *theirs)
    assert on_qemu(tmp_path, c, ours[0].asm, theirs[1]) == expected
    assert on_qemu(tmp_path, c, theirs[0], ours[1].asm) == expected
    for result in ours:  # the simulator plays the other half
        assert result.check(count=2).ok


def test_a_large_frame_with_spills_recursion_and_globals(tmp_path):
    names = [f"v{n}" for n in range(40)]
    c = f"""unsigned seen = 5, *where = &seen; unsigned f(unsigned, unsigned);
        static unsigned ten(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {{
          volatile char room[5000]; room[4999] = i; return a + room[4999] * j + ++*where;
        }}
        unsigned (*volatile call)(int, int, int, int, int, int, int, int, int, int) = ten;
        unsigned f(unsigned a, unsigned b) {{
          volatile unsigned big[3000]; big[2999] = a; big[b % 2999] = b;
          unsigned {", ".join(f"{name} = big[2999] * {2 * n + 3}" for n, name in enumerate(names))};
          unsigned r = call(a, 1, 2, 3, 4, 5, 6, 7, b, 9) + (a % 4 ? f(a - 1, b + 7) : big[b % 2999]);
          {"".join(f"r = r * 31 + {name};" for name in names)} return r;
        }}"""
    result = dagkit.compile(ir_of(c), rv32.RV32)
    assert "t6" in result.asm and any(step.rule == "spill" for step in result.steps)
    driver = "unsigned f(unsigned, unsigned); void test(void) { put(f(7, 2998)); }"
    assert on_qemu(tmp_path, driver, result.asm) == [result.run("f", 7, 2998, stage="ir")]
    assert result.run("f", 7, 2998) == result.run("f", 7, 2998, stage="ir")


def test_the_simulator_agrees_with_qemu_on_every_instruction(tmp_path):
    """Also where the IR has no answer: a division by zero, or a shift by 32 or more."""
    bodies = [f"{name} a0, a0, a1" for name in (*rv32.OPERATIONS, "sgt", "sgtu")]
    bodies += [
        f"{name} a0, a0, {n}" for name in rv32.IMMEDIATES for n in (31, 1 if name[1] in "lr" else -2048)
    ]
    bodies += [f"{name} a0, a1" for name in ("mv", "not", "neg", "seqz", "snez")]
    bodies += ["lui a0, 1048575", "li a0, -305419896", "add zero, a0, a1\nmv a0, x0"]
    branches = [f"{name} a0, a1" for name in (*rv32.CONDITIONS, "bgt", "ble", "bgtu", "bleu")]
    bodies += [
        f"{each}, .L{n}\naddi a0, a0, 9\n.L{n}:" for n, each in enumerate([*branches, "beqz a1", "bnez a1"])
    ]
    bodies += [
        f"addi sp, sp, -16\nsw a0, 4(sp)\n{store} a1, 4(sp)\n{load} a0, 4(sp)\naddi sp, sp, 16"
        for store in ("sb", "sh", "sw")
        for load in ("lb", "lbu", "lh", "lhu", "lw")
    ]
    names = [f"f{n}" for n in range(len(bodies))]
    asm = "".join(f".globl {name}\n{name}:\n{body}\nret\n" for name, body in zip(names, bodies))
    edges = [0, 1, 33, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0xDEADBEEF]
    c = f"""unsigned {", ".join(f"{name}(unsigned, unsigned)" for name in names)};
        unsigned (*all[])(unsigned, unsigned) = {{{", ".join(names)}}}, edges[] = {{{str(edges)[1:-1]}}};
        void test(void) {{ for (int f = 0; f < {len(names)}; f++)
          for (int i = 0; i < 49; i++) put(all[f](edges[i / 7], edges[i % 7])); }}"""
    stubs = dagkit.optimize(
        "".join(f"define i32 @{n}(i32, i32) {{ ret i32 0 }}" for n in names), "", rv32.RV32
    )
    hart = stubs.target.executor(Assembly(Source("all.s", asm), stubs.module))
    memory = initial_memory(stubs.module, rv32.RV32.memory_model)
    lanes = dict(enumerate([a, b] for a in edges for b in edges))
    simulated = [result for name in names for (result,) in hart.run(name, lanes, memory).values()]
    assert simulated == on_qemu(tmp_path, c, asm)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("define float @f(float %x) { ret float %x }", "floating-point"),
        (
            "define i32 @f(i32 %x) { %y = sitofp i32 %x to float %r = fptosi float %y to i32 ret i32 %r }",
            "f32",
        ),
        (
            "define void @f(ptr %p) { %x = load double, ptr %p %y = fadd double %x, %x"
            " store double %y, ptr %p ret void }",
            "f64",
        ),
        ("define i64 @f(i64 %x, i64 %y) { %r = udiv i64 %x, %y ret i64 %r }", "div"),
        ("define i40 @f(i40 %x, i40 %y) { %r = srem i40 %x, %y ret i40 %r }", "div|rem"),
        ("define ptr @f(i32 %n) { %r = alloca i8, i32 %n ret ptr %r }", "frame pointer"),
        ("define ptr @f() { %r = alloca i8, align 64 ret ptr %r }", "more than 16 bytes"),
        ("declare void @g(...) define void @f() { call void (...) @g(i32 1) ret void }", "variadic"),
        ("define void @f(ptr byval(i32) %p) { ret void }", "byval"),
        ("define [3 x i32] @f() { ret [3 x i32] zeroinitializer }", "returning"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(dagkit.Unsupported, match=cause) as caught:
        dagkit.compile(source, rv32.RV32)
    assert "Cannot select" not in caught.value.cause


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("%r = call i32 @f(i32 %x)", "stack overflow"),
        ("%p = inttoptr i32 %x to ptr %r = load i32, ptr %p", "outside every object"),
        ("call void @llvm.trap() %r = add i32 %x, 1", "traps"),
    ],
)
def test_faults(body, cause):
    with pytest.raises(dagkit.Error, match=cause):
        dagkit.compile(f"define i32 @f(i32 %x) {{ {body} ret i32 %r }}", rv32.RV32).run("f", 8)
