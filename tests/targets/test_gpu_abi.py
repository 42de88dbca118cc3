"""The GPU targets keep to the hardware and its ABI. The right values are llc 22's, or the ISA manuals'."""

import math
import re
import struct

import pytest
from examples import target_named
from judges import DATA, assemble, judge, run

import dagkit
from dagkit.errors import Source
from dagkit.run.executor import Assembly, Fault
from dagkit.run.invoke import AssemblyFile, Runnable
from dagkit.run.invoke import run as call


def build(source, target="amdgpu", **settings):
    result = dagkit.compile(source, target, **settings)
    assemble(result)
    return result


def fault(name):
    return build(DATA / "faults" / f"{name}.ll", None)


def llc(result):
    target = result.target
    return run(judge("llc"), f"-mtriple={target.triple}", f"-mcpu={target.cpu}", stdin=result.source.text)


def run_llc(result, *arguments):
    """llc's code for the same input, called in the way that dagkit's is."""
    executor = result.target.executor(Assembly(Source("llc.s", llc(result)), result.original))
    return call(Runnable(result.target, result.original, executor), "f", *arguments)


def gcn(code, *arguments):
    return call(
        AssemblyFile(target_named("amdgpu"), Source("f.s", f"f:\n{code}\ns_setpc_b64 s[30:31]")),
        "f",
        *arguments,
    )


def ptx(code):
    text = f".func (.param .b64 func_retval0) f() {{ {code} st.param.b64 [func_retval0], %r; ret; }}"
    return call(AssemblyFile(target_named("nvptx"), Source("f.ptx", text)), "f")


def bits(number):
    return int.from_bytes(struct.pack("<d", number), "little")


def test_a_flat_access_has_no_offset():
    assert re.search(r"flat_load_dword v\d+, v\[\d+:\d+\]$", fault("flat-offset").asm, re.MULTILINE)


def test_the_simulator_takes_a_flat_segment_from_the_base():
    below_private = "s_mov_b64 s[4:5], src_private_base\nv_mov_b32 v0, -4\nv_add_u32 v1, -1, s5"
    with pytest.raises(Fault, match="leads out of the segment"):
        gcn(f"{below_private}\nflat_load_dword v0, v[0:1] offset:4")


def test_two_halves_share_a_register():
    assert "v_mov_b32 v0, v1" in fault("packed-halves").asm


@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("before", ["", "[29 x i32] %many, "])
@pytest.mark.parametrize(
    ("type", "count"),
    [("<2 x i16>", 2), ("<3 x i16>", 3), ("<1 x i16>", 1), ("<4 x i8>", 4), ("{i16, [2 x <3 x i16>]}", 7)],
)
def test_small_vectors_are_passed_as_llc_passes_them(type, count, before, opt_level):
    result = build(
        f"""define {{ {type}, i32 }} @f({before}{type} %x, i32 %y) {{
          %a = insertvalue {{ {type}, i32 }} poison, {type} %x, 0
          %b = insertvalue {{ {type}, i32 }} %a, i32 %y, 1
          ret {{ {type}, i32 }} %b
        }}""",
        opt_level=opt_level,
    )
    pieces = (*range(200, 200 + count), 7)
    arguments = [0] * 29 * bool(before) + list(pieces)
    assert result.run("f", *arguments) == run_llc(result, *arguments) == pieces
    assert result.check(count=4)


def test_a_shader_returns_all_but_floats_in_scalar_registers():
    source = """define amdgpu_vs { double, float, <2 x i16> } @f(<2 x i16> inreg %h) {
      %r = insertvalue { double, float, <2 x i16> } { double 2.5, float 1.0, <2 x i16> poison },
                       <2 x i16> %h, 2
      ret { double, float, <2 x i16> } %r }"""
    result = build(source, "amdgcn--")
    assert result.run("f", 3, 4) == run_llc(result, 3, 4) == (2.5, 1.0, 3, 4)


def test_a_kernel_without_a_driver_has_its_arguments_at_0x24():
    assert re.search(r"s_load_dwordx2 .*, s\[4:5\], (36|0x24)$", fault("kernel-arguments").asm, re.MULTILINE)


@pytest.mark.parametrize("triple", ["amdgcn--", "amdgcn-amd-amdhsa", "amdgcn-amd-amdpal"])
def test_kernel_arguments_lie_where_llc_reads_them(triple):
    source = """define amdgpu_kernel void @f(i8 %a, <4 x i32> %v, ptr addrspace(1) %out,
                                             ptr addrspace(4) byref(i64) %held) {
      %slot = alloca i32, addrspace(5)
      %x = extractelement <4 x i32> %v, i32 3
      store volatile i32 %x, ptr addrspace(5) %slot
      %y = load volatile i32, ptr addrspace(5) %slot
      %long = load i64, ptr addrspace(4) %held
      %z = trunc i64 %long to i32
      %sum = add i32 %y, %z
      store i32 %sum, ptr addrspace(1) %out
      ret void }"""
    result, ours, theirs = build(source, triple), bytearray(4), bytearray(4)
    result.run("f", 1, (2, 3, 4, 5), ours, bytes([10, *[0] * 7]))
    assert ours[0] == 15 and result.check(count=4)
    assert ("SCRATCH_RSRC" in result.asm) == ("amdhsa" not in triple)
    if "amdpal" not in triple:  # there llc finds the stack through a table that the simulator lacks
        run_llc(result, 1, (2, 3, 4, 5), theirs, bytes([10, *[0] * 7]))
        assert theirs == ours


def test_a_triple_with_an_environment_is_still_hsa():
    assert ".amdhsa_kernel" in build(DATA / "faults/kernel-arguments.ll", "amdgcn-amd-amdhsa-opencl").asm


def test_a_trap_ends_the_wave_where_there_is_no_handler():
    result = build("define void @f() { call void @llvm.trap()  unreachable }", "amdgcn--")
    assert "s_endpgm" in result.asm and "s_endpgm" in llc(result)


def test_a_volatile_load_goes_past_the_cache():
    assert re.search(r"global_load_dword .* glc$", fault("volatile-load").asm, re.MULTILINE)


@pytest.mark.parametrize("volatile", ["", "volatile"])
@pytest.mark.parametrize("space", [0, 1, 3, 5])
def test_volatile_accesses_are_marked_as_llc_marks_them(space, volatile):
    p = f"ptr addrspace({space})"
    result = build(f"""define void @f({p} %p, {p} %q) {{
      %x = load {volatile} i16, {p} %p
      store {volatile} i16 %x, {p} %q
      store i16 0, {p} %p
      ret void }}""")

    def marks(text):
        return " glc" in text, bool(
            re.search(r"_store_short.*\n\s*s_waitcnt vmcnt\(0\).*\n[^.]*_store", text)
        )

    assert marks(result.asm) == marks(llc(result)) == (bool(volatile) and space != 3,) * 2


@pytest.mark.parametrize("convention", ["", "ptx_kernel"])
def test_ptx_parameters_are_aligned_as_llc_aligns_them(convention):
    arguments = "ptr byval({i64}) align 4 %a, ptr byval(i8) align 16 %b, <32 x i64> %c, <3 x i16> %d"
    result = build(f"define {convention} void @f({arguments}) {{ ret void }}", "nvptx")
    assert re.findall(r"\.align \d+", result.asm) == re.findall(r"\.align \d+", llc(result))


@pytest.mark.parametrize(
    ("target", "head"),
    [
        ("amdgpu", "amdgpu_kernel void @f(<4 x i1> %m, i8 %b)"),
        ("nvptx", "ptx_kernel void @f(<4 x i1> %m, i8 %b)"),
        ("nvptx", "void @f({<4 x i1>, i8} %m)"),
    ],
)
def test_lanes_that_share_bytes_are_not_passed_in_memory(target, head):
    with pytest.raises(dagkit.Unsupported, match="lanes share bytes"):
        dagkit.compile(f"define {head} {{ ret void }}", target)


STACK = "define ptr @f() { %p = call ptr @llvm.stacksave()  ret ptr %p }"
ROTATE = "define i32 @f(i32 %x, i32 %n) { %r = call i32 @llvm.fshl(i32 %x, i32 %x, i32 %n)  ret i32 %r }"


@pytest.mark.parametrize(
    ("target", "source", "cpu", "features", "cause"),
    [
        ("amdgpu", ROTATE, "gfx1030", "", "gfx1030"),
        ("amdgpu", ROTATE, "", "+wavefrontsize32", "wavefrontsize32"),
        ("amdgpu", ROTATE, "", "+wavefrontsize64,+nonsense", "nonsense"),
        ("nvptx", ROTATE, "sm_999", "", "sm_999"),
        ("nvptx", ROTATE, "sm_80a", "", "sm_80a"),
        ("nvptx", ROTATE, "", "+sm_90", "sm_90"),
        ("nvptx", ROTATE, "", "+ptx99", "ptx99"),
        ("nvptx", ROTATE, "", "+ptx60", "sm_80 needs PTX 7.0"),
        ("nvptx", STACK, "", "+ptx70", "needs PTX 7.3"),
        ("nvptx", STACK, "sm_35", "", "sm_52"),
    ],
)
def test_a_processor_or_feature_that_cannot_be_honoured_is_refused(target, source, cpu, features, cause):
    with pytest.raises(dagkit.Error, match=cause):
        dagkit.compile(source, target, cpu=cpu, features=features)


def test_processors_and_features_are_honoured():
    assert dagkit.compile(ROTATE, "nvptx", cpu="sm_35", features="+ptx42").asm.startswith(".version 4.2")
    assert build(ROTATE, "nvptx", cpu="sm_100f").asm.startswith(".version 8.8\n.target sm_100f")
    old = dagkit.compile(ROTATE, "nvptx", cpu="sm_20")
    assert "shf" not in old.asm and old.run("f", 0x8000_0001, 1) == 3
    assert build(ROTATE, features="+wavefrontsize64").asm == build(ROTATE).asm


@pytest.mark.parametrize(
    ("a", "b", "c", "fused"),
    [
        (1e308, 2, -1e308, 1e308),
        (1e308, 1e308, -math.inf, -math.inf),
        (1.7e308, 1, 1e292, 1.7e308 + 1e292),
        (1 + 2**-30, 1 - 2**-30, -1, -(2**-60)),
        (-0.0, 1, -0.0, -0.0),
    ],
)
def test_both_simulators_fuse_with_one_rounding(a, b, c, fused):
    operands = [bits(each) for each in (a, b, c)]
    assert ptx(f"fma.rn.f64 %r, {', '.join(f'0d{each:016X}' for each in operands)};") == bits(fused)
    words = [word for each in operands for word in (each % 2**32, each >> 32)]
    fma = "v_fma_f64 v[0:1], v[0:1], v[2:3], v[4:5]"
    assert gcn(fma, *words) + (gcn(f"{fma}\nv_mov_b32 v0, v1", *words) << 32) == bits(fused)


@pytest.mark.parametrize(
    ("types", "result"),
    [("s32.f32", 0), ("u16.f32", 0), ("u64.f32", 1 << 63), ("u32.f64", 1 << 31), ("s64.f64", 1 << 63)],
)
def test_ptx_converts_a_nan_as_the_manual_says(types, result):
    nan = "0f7FC00000" if types.endswith("32") else "0d7FF8000000000000"
    assert ptx(f"cvt.rzi.{types} %r, {nan};") == result


def test_a_saturating_conversion_of_a_nan_is_still_zero():
    source = "define i64 @f(double %x) { %r = call i64 @llvm.fptosi.sat.i64.f64(double %x)  ret i64 %r }"
    assert build(source, "nvptx").run("f", math.nan) == 0


@pytest.mark.parametrize(("simulate", "code"), [(ptx, "bar.sync 0;"), (gcn, "s_barrier")])
def test_the_simulators_refuse_a_barrier_by_name(simulate, code):
    with pytest.raises(dagkit.Unsupported, match=code.split()[0]):
        simulate(code)


@pytest.mark.parametrize(
    ("name", "instruction"), [("barrier-nvptx", "bar.sync"), ("barrier-amdgpu", "s_barrier")]
)
def test_a_barrier_compiles(name, instruction):
    assert instruction in fault(name).asm
