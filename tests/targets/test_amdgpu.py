"""The AMDGPU target: conventions, memory, expansions, register pressure and refusals."""

import random
import struct

import pytest
from judges import assemble

import dagkit


def build(source, target="amdgpu", **settings):
    result = dagkit.compile(source, target, **settings)
    assemble(result)
    return result


def checked(source, **settings):
    result = build(source, **settings)
    verdict = result.check()
    assert verdict and "no difference" in str(verdict) and not verdict.notes, str(verdict)
    return result


def awkward_numbers(bits, count, seed):
    """Near powers of two, and of every length."""
    rng = random.Random(seed)
    near = ((1 << rng.randint(0, bits)) + rng.randint(-2, 2) for _ in range(count))
    return [rng.choice([each, rng.getrandbits(rng.randint(1, bits))]) % (1 << bits) for each in near]


@pytest.mark.parametrize("bits", [8, 32, 33, 64])
@pytest.mark.parametrize("opcode", ["udiv", "urem", "sdiv", "srem"])
def test_division(opcode, bits):
    t = f"i{bits}"
    result = build(f"define {t} @f({t} %a, {t} %b) {{\n  %r = {opcode} {t} %a, %b\n  ret {t} %r\n}}")
    for seed in range(4):
        a, b = awkward_numbers(bits, 64, seed), [each or 1 for each in awkward_numbers(bits, 64, seed + 9)]
        a = [x + (x == 1 << bits - 1) for x in a]  # the one signed quotient that overflows
        assert result.run("f", a, b) == result.run("f", a, b, stage="ir")


@pytest.mark.parametrize("real", ["float", "double"])
@pytest.mark.parametrize("sign", "su")
def test_conversions_of_pairs_round_once(sign, real):
    result = build(f"""
        define {real} @to(i64 %a) {{ %r = {sign}itofp i64 %a to {real}  ret {real} %r }}
        define i64 @back({real} %a) {{ %r = fpto{sign}i {real} %a to i64  ret i64 %r }}""")
    ties = [(1 << top) + (1 << top - 24) + nudge for top in (40, 52, 53, 54, 62) for nudge in (-1, 0, 1)]
    numbers = [*ties, *(2**64 - each for each in ties), *awkward_numbers(64, 34, 0)]
    reals = result.run("to", numbers)
    assert reals == result.run("to", numbers, stage="ir")
    halved = [each / 2 for each in reals]
    assert result.run("back", halved) == [int(each) % 2**64 for each in halved]


@pytest.mark.parametrize("real", ["float", "double"])
def test_constants_in_and_out_of_instructions(real):
    numbers = [sign + size for sign in ("", "-") for size in ("0.0", "0.5", "1.0", "2.0", "4.0", "3.0")]
    numbers += ["0xFFFFFFFFFFFFFFFF", "0x0000000000000040"] * (real == "double")  # -1 and 64, as integers
    functions = (
        f"""define {{ {real}, i1 }} @f{index}({real} %x, i1 %c) {{
          %p = fmul {real} %x, {number}  %d = fsub {real} {number}, %p
          %s = select i1 %c, {real} %d, {real} {number}
          %u = fcmp ult {real} %x, {number}
          %r0 = insertvalue {{ {real}, i1 }} poison, {real} %s, 0
          %r1 = insertvalue {{ {real}, i1 }} %r0, i1 %u, 1
          ret {{ {real}, i1 }} %r1
        }}"""
        for index, number in enumerate(numbers)
    )
    result = build("\n".join(functions))
    for name in result.functions:
        lanes = (name, [7.0, 7.0, -7.0, 0.0], [0, 1, 1, 1])
        assert repr(result.run(*lanes)) == repr(result.run(*lanes, stage="ir"))


KERNEL = """
@table = internal addrspace(4) constant [4 x i16] [i16 -5, i16 7, i16 -11, i16 13]
@shared = internal addrspace(3) global [64 x i64] undef

define amdgpu_kernel void @k(i8 %small, ptr addrspace(1) %out, i64 %wide, ptr addrspace(4) byref(i32) %held) {
  %stack = alloca [4 x i64], align 64, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %row = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.z()
  %zero = or i32 %row, %group
  %slot = and i32 %id, 3
  %entry = getelementptr i16, ptr addrspace(4) @table, i32 %slot
  %factor = load i16, ptr addrspace(4) %entry
  %long = sext i16 %factor to i64
  %product = mul i64 %long, %wide
  %private = getelementptr i64, ptr addrspace(5) %stack, i32 %slot
  store volatile i64 %product, ptr addrspace(5) %private
  %flat = addrspacecast ptr addrspace(5) %private to ptr
  %again = load volatile i64, ptr %flat
  %local = getelementptr i64, ptr addrspace(3) @shared, i32 %id
  store volatile i64 %again, ptr addrspace(3) %local
  %value = load volatile i64, ptr addrspace(3) %local
  %extra = load i32, ptr addrspace(4) %held
  %byte = sext i8 %small to i32
  %both = add i32 %extra, %byte
  %all = add i32 %both, %zero
  %more = sext i32 %all to i64
  %sum = add i64 %value, %more
  %place = getelementptr i64, ptr addrspace(1) %out, i32 %id
  store i64 %sum, ptr addrspace(1) %place
  ret void
}"""


@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa", "amdgcn--"])
def test_a_kernel_reaches_every_address_space(triple):
    result = build(KERNEL, triple)
    assert "s_load_dwordx2" in result.asm and (".amdhsa_kernel" in result.asm) == triple.endswith("hsa")
    for stage in ("ir", "dag", "asm"):
        out = bytearray(8 * 6)
        result.run("k", [-2] * 6, out, 1 << 40, bytearray([100, 0, 0, 0]), stage=stage)
        assert struct.unpack("6q", out) == tuple((x << 40) + 98 for x in (-5, 7, -11, 13, -5, 7))


def test_a_shader_has_scalar_inputs_and_results_and_a_stack():
    result = checked("""
        define amdgpu_vs { i32, float, i64 } @f(i32 inreg %a, i64 inreg %b, float %x, i1 %c) {
          %slot = alloca float, addrspace(5)
          store volatile float %x, ptr addrspace(5) %slot
          %y = load volatile float, ptr addrspace(5) %slot
          %z = select i1 %c, float %y, float -2.0
          %n = udiv i32 %a, 7
          %m = mul i64 %b, %b
          %r0 = insertvalue { i32, float, i64 } poison, i32 %n, 0
          %r1 = insertvalue { i32, float, i64 } %r0, float %z, 1
          %r2 = insertvalue { i32, float, i64 } %r1, i64 %m, 2
          ret { i32, float, i64 } %r2
        }""")
    assert result.run("f", 50, 3, [1.5, 1.5], [1, 0]) == [(7, 1.5, 9), (7, -2.0, 9)]


def test_arguments_on_the_stack_and_in_odd_pairs():
    checked("""
        define { i64, i32, double } @f(i32 %a, i64 %b, [28 x i32] %many, double %c,
                                       ptr addrspace(5) byval([3 x i16]) %held, i8 signext %last) {
          %p = getelementptr i16, ptr addrspace(5) %held, i32 2
          %h = load i16, ptr addrspace(5) %p
          %x = zext i16 %h to i32
          %y = sext i8 %last to i32
          %z = extractvalue [28 x i32] %many, 27
          %xy = add i32 %x, %y
          %xyz = xor i32 %xy, %z
          %sum = sub i32 %xyz, %a
          %r0 = insertvalue { i64, i32, double } poison, i64 %b, 0
          %r1 = insertvalue { i64, i32, double } %r0, i32 %sum, 1
          %r2 = insertvalue { i64, i32, double } %r1, double %c, 2
          ret { i64, i32, double } %r2
        }""")


def test_halves_change_places():
    result = build(
        "define i64 @f(i64 %a) { %r = call i64 @llvm.fshl.i64(i64 %a, i64 %a, i64 32)  ret i64 %r }"
    )
    assert result.run("f", [0x1_0000_0002]) == [0x2_0000_0001]


@pytest.mark.parametrize("space", [3, 5])
def test_null_stays_null_through_a_cast(space):
    result = build(f"""
        define i64 @up(i32 %n) {{
          %p = inttoptr i32 %n to ptr addrspace({space})  %q = addrspacecast ptr addrspace({space}) %p to ptr
          %r = ptrtoint ptr %q to i64  ret i64 %r
        }}
        define i32 @down(i64 %n) {{
          %p = inttoptr i64 %n to ptr  %q = addrspacecast ptr %p to ptr addrspace({space})
          %r = ptrtoint ptr addrspace({space}) %q to i32  ret i32 %r
        }}""")
    flat = [0, (space << 32) + 16]
    for stage in ("ir", "dag", "asm"):
        assert result.run("up", [-1, 16], stage=stage) == flat
        assert result.run("down", flat, stage=stage) == [2**32 - 1, 16]


def crowded(type, count, inreg=""):
    """So many values that are all live across a divergent branch."""
    if type == "i1":
        values = [f"%v{n} = icmp ugt i32 %a, {n * 4_000_000_000 // count}" for n in range(count)]
    else:
        values = ["%v0 = or i32 %a, 1" if type == "i32" else "%v0 = sext i32 %a to i64"]
        values += [f"%v{n} = {'mul' if n % 2 else 'add'} {type} %v{n - 1}, %v0" for n in range(1, count)]
    sums = [f"%s{n + 1} = {'sub' if n % 2 else 'xor'} {type} %s{n}, %v{n}" for n in range(count)]
    return f"""
        define {type} @f(i32 {inreg} %a, i1 %c) {{
        entry:
          {"  ".join(values)}
          br i1 %c, label %arm, label %join
        arm:
          %s0 = add {type} %v0, 1
          {"  ".join(sums)}
          br label %join
        join:
          %p = phi {type} [ %s{count}, %arm ], [ %v1, %entry ]
          %r = xor {type} %p, %v{count // 2}
          ret {type} %r
        }}"""


@pytest.mark.parametrize(
    ("type", "count", "inreg", "spill"),
    [
        ("i32", 200, "", "buffer_store"),
        ("i64", 90, "", "buffer_store"),
        ("i1", 60, "", "v_writelane"),
        ("i32", 100, "inreg", "v_writelane"),
    ],
)
def test_high_register_pressure(type, count, inreg, spill):
    result = build(crowded(type, count, inreg))
    assert spill in result.asm
    a, c = [0x9E3779B9] * 16 if inreg else awkward_numbers(32, 16, 1), [0, 1, 1, 0] * 4
    assert result.run("f", a, c) == result.run("f", a, c, stage="ir")


@pytest.mark.parametrize(
    "name", ["v0", "s12", "exec", "off", "abs", "f.kd", ".Lx", "a b", "é", "1st", "src_scc"]
)
def test_names_that_the_assembler_could_mistake(name):
    result = build(f"""
        @"{name}" = addrspace(1) global i32 41
        @pointer = addrspace(1) global ptr addrspace(1) @"{name}"
        define amdgpu_kernel void @f() {{ ret void }}
        define i32 @g() {{
          %p = load ptr addrspace(1), ptr addrspace(1) @pointer
          %x = load i32, ptr addrspace(1) %p
          %y = load i32, ptr addrspace(1) @"{name}"
          %r = add i32 %x, %y
          ret i32 %r
        }}""")
    assert result.run("g") == 82


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("define float @f(float %a) { %r = fdiv float 1.0, %a  ret float %r }", "floating-point division"),
        ("define void @f() { call void @f()  ret void }", "calls on amdgpu"),
        ("define amdgpu_ps i32 @f(i32 %a) { ret i32 %a }", "may differ between lanes"),
        ("define amdgpu_gfx void @f() { ret void }", "the calling convention amdgpu_gfx"),
        ("define [33 x i32] @f() { ret [33 x i32] zeroinitializer }", "does not fit in 32 registers"),
        ("define void @f([30 x i32] %a, i64 %b) { ret void }", "does not fit in the registers"),
        (
            "define void @f(ptr addrspace(2) %p) { store i8 0, ptr addrspace(2) %p  ret void }",
            "address space 2",
        ),
        ("define ptr @f() { %p = alloca [200000 x i8]  ret ptr %p }", "more than 128 KiB"),
        ("define ptr @f() { ret ptr @f }", "the address of the function @f"),
        ("@g = addrspace(3) global i32 1", "an initial value in local memory"),
        ("define i1 @f(i64 %m) { %r = call i1 @llvm.amdgcn.loop(i64 %m)  ret i1 %r }", "llvm.amdgcn.loop"),
        pytest.param(crowded("i32", 1200), "more than 4 KiB of spills", id="spills"),
    ],
)
def test_refusals(source, cause):
    with pytest.raises(dagkit.Unsupported, match=cause):
        dagkit.compile(source, "amdgpu")
