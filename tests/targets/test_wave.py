"""The wave simulator on handwritten assembly: where the hardware differs from what one might guess."""

import pytest
from examples import target_named

from dagkit.errors import Error, Source, Unsupported
from dagkit.ir.parser import parse
from dagkit.run.executor import Assembly, Endless, Fault
from dagkit.run.interpreter import initial_memory
from dagkit.run.invoke import from_assembly, run
from dagkit.targets.amdgpu.simulator import WaveSimulator

GARBAGE, ALL = 0xCDCDCDCD, 0xFFFFFFFF


def source(code):
    return Source("test.s", "f:\n  " + code.replace(" / ", "\n  ") + "\n  s_setpc_b64 s[30:31]\n")


def wave(code, *arguments):
    return run(from_assembly(source(code), target_named("amdgpu")), "f", *arguments)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("v_mov_b32 v0, exec_lo", [7, 7, 7]),
        ("v_mov_b32 v0, v9", [GARBAGE] * 3),
        ("v_mov_b32 v0, v31", [0, 1, 2]),
        ("v_mbcnt_lo_u32_b32 v0, -1, 0 / v_mbcnt_hi_u32_b32 v0, -1, v0", [0, 1, 2]),
        ("s_mov_b64 exec, 5 / v_mov_b32 v0, 9", [9, 2, 9]),
        ("s_mov_b64 vcc, -1 / s_mov_b64 exec, 6 / v_cmp_ne_u32 vcc, 0, v0 / v_mov_b32 v0, vcc_lo", [1, 6, 6]),
        ("s_mov_b64 exec, 6 / v_add_co_u32 v0, vcc, -1, v0 / v_mov_b32 v0, vcc_lo", [1, 6, 6]),
        ("s_mov_b64 exec, 6 / v_readfirstlane_b32 s4, v0 / v_mov_b32 v0, s4", [1, 2, 2]),
        ("s_mov_b64 exec, 0 / v_writelane_b32 v0, 8, 2", [1, 2, 8]),
        ("v_cmpx_lt_u32 vcc, 1, v0 / v_mov_b32 v0, 0", [1, 0, 0]),
        ("v_cmp_eq_u32 vcc, 2, v0 / s_and_saveexec_b64 s[4:5], vcc / v_mov_b32 v0, s4", [1, 7, 3]),
        ("v_lshlrev_b32 v0, 33, v0", [2, 4, 6]),
        ("s_mov_b64 s[4:5], -16 / v_mov_b32 v0, s5", [ALL] * 3),
        ("s_mov_b64 s[4:5], -17 / v_mov_b32 v0, s5", [0] * 3),
        ("v_cvt_u32_f32 v0, -4.0", [0] * 3),
        ("v_cvt_i32_f32 v0, 0x7f800000", [0x7FFFFFFF] * 3),
        (
            "buffer_store_dword v0, off, s[0:3], s32 / s_mov_b64 exec, 2 / v_mov_b32 v0, 0"
            " / buffer_store_byte v0, off, s[0:3], s32 / s_mov_b64 exec, 7"
            " / buffer_load_dword v0, off, s[0:3], s32",
            [1, 0, 3],
        ),
    ],
)
def test_lanes_1_2_3(code, expected):
    assert wave(code, [1, 2, 3]) == expected


@pytest.mark.parametrize(
    ("code", "scc"),
    [
        ("s_add_u32 s4, -1, 1", 1),
        ("s_add_i32 s4, -1, 1", 0),
        ("s_add_i32 s4, 0x7fffffff, 1", 1),
        ("s_sub_u32 s4, 1, 2", 1),
        ("s_and_b64 s[4:5], exec, 2", 0),
        ("s_lshl_b32 s4, 2, 31", 0),
        ("s_min_u32 s4, 1, 2", 1),
        ("s_cmp_eq_u32 0, 0 / s_mov_b32 s4, 0 / s_mul_i32 s4, 0, 0", 1),
        ("s_cmp_eq_u32 0, 0 / s_or_b64 s[4:5], 0, 0", 0),
    ],
)
def test_scc(code, scc):
    assert wave(f"{code} / s_cselect_b32 s4, 1, 0 / v_mov_b32 v0, s4", 0) == scc


def test_all_64_lanes():
    code = "v_cmp_lt_u32 vcc, 40, v0 / v_cndmask_b32 v0, v0, v1, vcc"
    assert wave(code, range(64), 7) == [*range(41), *[7] * 23]


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("v_frob_b32 v0, v1", Unsupported, "GCN instruction `v_frob_b32`"),
        ("v_mul_f32_e64 v0, v0, v0 mul:2", Unsupported, "GCN modifier `mul`"),
        ("v_add_u32 v0, v1", Error, "not the operands of v_add_u32"),
        ("s_mov_b32 s4, v1", Error, "not the operands of s_mov_b32"),
        ("v_mov_b32 v300, 0", Error, "there is no register v300"),
        ("s_branch nowhere", Error, "nowhere is not a register, a number or a symbol"),
        ("s_setpc_b64 s[4:5]", Fault, "where there is no code"),
        ("global_load_dword v0, v[0:1], off", Fault, r"outside every object \(lane 0\)"),
    ],
)
def test_a_refusal_points_at_its_line(code, error, message):
    with pytest.raises(error, match=f"test.s:2:3: error: .*{message}"):
        wave(code, [1, 2], 0)


def test_an_unknown_function_lists_the_known():
    with pytest.raises(Error, match=r"does not define g. Its functions are: f"):
        run(from_assembly(source("s_nop 0"), target_named("amdgpu")), "g")


def test_a_wave_that_never_ends_is_reported():
    module = parse(Source("f.ll", "define void @f() { ret void }"))
    simulator = WaveSimulator(Assembly(source("s_cbranch_execnz f"), module), "amdgcn-amd-amdhsa")
    with pytest.raises(Endless, match=r"test.s:2:3"):
        simulator.run("f", {0: []}, initial_memory(module, target_named("amdgpu").memory_model), limit=100)
