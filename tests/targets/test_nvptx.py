"""NVPTX, and the two patches that are shown on it."""

import os
import subprocess

import pytest
from judges import judge, run, shared

import dagkit


def assemble(ptx):
    run(judge("ptxas"), "-arch=sm_80", "-c", "-o", os.devnull, "--input-as-string", ptx)


def passes_filecheck(test, output):
    done = subprocess.run([judge("filecheck"), test], input=output, text=True, capture_output=True)
    return done.returncode == 0


@pytest.mark.parametrize(("setting", "stores"), [("on", [5, 5, 5]), ("off", [73, 74, 76])])
def test_the_store_retval_patchs_own_test(setting, stores):
    test = shared("patches/store-retval.ll")
    llc = (judge("dagkit"), "llc", "--set", f"store_retval_elim={setting}")
    ptx = run(*llc, "--mtriple=nvptx-unknown-unknown", stdin=test.read_text())
    assert [function.count("st.param") for function in ptx.split(".func")[1:]] == stores
    assert passes_filecheck(test, ptx) == (setting == "on")
    assemble(run(*llc, "-mtriple=nvptx64-nvidia-cuda", test))


def test_partly_undefined_results_keep_their_stores():
    part, small, word, zero = dagkit.compile(dagkit.example("undef-returns")).asm.split(".func")[1:]
    assert "st.param.v4.b32" in part and "st.param" in small and "st.param" not in word
    assert zero.count("st.param") == 1 and "[func_retval0+4]" in zero


@pytest.mark.parametrize("setting", ["on", "off"])
def test_the_addrspacecast_patchs_own_run_line(setting):
    test = shared("patches/addrspacecast-cse.ll")
    line = test.read_text().splitlines()[0].removeprefix("; RUN: llc").replace("%s", str(test))
    line = line.replace("FileCheck", judge("filecheck"))
    line = f"{judge('dagkit')} llc --set addrspacecast_cse={setting} {line}"
    assert (subprocess.run(line, shell=True, capture_output=True).returncode == 0) == (setting == "on")


@pytest.mark.parametrize("patched", [True, False])
def test_casts_to_two_spaces_merge_without_the_patch(patched):
    result = dagkit.compile(dagkit.example("casts-to-two-spaces"), opt_level=0, addrspacecast_cse=patched)
    assert result.asm.count("cvta.to") == (2 if patched else 1)
    verdict = result.check()
    assert verdict.ok == patched
    assert patched or verdict.rule == "cancel_addition"


@pytest.mark.parametrize(
    ("settings", "casts"),
    [
        ({"ir_cse": False, "machine_cse": False}, 2),
        ({"opt_level": 0}, 2),
        ({"ir_cse": False}, 1),
        ({"machine_cse": False}, 1),
        ({"opt_level": 0, "addrspacecast_cse": True}, 1),
    ],
)
def test_each_other_cse_hides_the_missed_merge(settings, casts):
    result = dagkit.compile(dagkit.example("identical-casts"), **{"addrspacecast_cse": False, **settings})
    assert result.asm.count("cvta.to") == casts


def test_the_cse_log_shows_a_key_that_no_profile_matches():
    source = dagkit.example("identical-casts")
    result = dagkit.compile(source, opt_level=0, addrspacecast_cse=False, record_lookups=True)
    _, second = [each for step in result.steps for each in step.lookups if "addrspacecast" in each.key]
    ((_, profile),) = second.residents
    assert "[0 -> 3]" in second.key and "->" not in profile and second.hit is None


PROGRAMS = {
    "byval that is written": """define i32 @f(ptr byval({i32, i32}) align 4 %s, i32 %i) {
        %one = and i32 %i, 1  %q = getelementptr i32, ptr %s, i32 %one  store i32 7, ptr %q
        %r = load i32, ptr %s  ret i32 %r }""",
    "mixed result": """define {i8, i1, double, <4 x i8>, i33, [2 x i16]}
        @f({i8, i1, double, <4 x i8>, i33, [2 x i16]} %s) {
        ret {i8, i1, double, <4 x i8>, i33, [2 x i16]} %s }""",
    "signext result": "define signext i8 @f(i8 %x) { ret i8 %x }",
    "kernel": """define ptx_kernel void @f(ptr addrspace(1) %p, i8 %v, float %x) {
        %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  %q = getelementptr i8, ptr addrspace(1) %p, i32 %t
        store i8 %v, ptr addrspace(1) %q  ret void }""",
    "globals that hold addresses": """@p = global ptr getelementptr (i8, ptr @a, i64 4)
        @a = constant [2 x i32] [i32 5, i32 6]
        define i32 @f() { %q = load ptr, ptr @p  %r = load i32, ptr %q  ret i32 %r }""",
    "awkward names": """@"π.1" = addrspace(4) constant i32 3
        define i32 @add() { ret i32 1 }   define i32 @WARP_SZ() { ret i32 1 }   define i32 @_() { ret i32 1 }
        define i32 @"1 a\\0A"() { br label %"x\\0Atrap;"
        "x\\0Atrap;": %r = load i32, ptr addrspace(4) @"π.1"  ret i32 %r }""",
    "trap": "define void @f(i1 %c) { br i1 %c, label %a, label %b  b: ret void "
    "a: call void @llvm.trap() unreachable }",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_assembles_and_behaves(name):
    result = dagkit.compile(PROGRAMS[name], "nvptx")
    assemble(result.asm)
    for triple in ("nvptx64", "nvptx-nvidia-cuda"):
        verdict = dagkit.compile(PROGRAMS[name], triple).check()
        assert verdict.ok, verdict


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("declare void @g()\ndefine void @f() { call void @g() ret void }", "calls on nvptx"),
        (
            "define void @f(ptr addrspace(4) %p) { store i8 0, ptr addrspace(4) %p ret void }",
            "store in address",
        ),
        ("define float @f(float %x) { %r = frem float %x, %x ret float %r }", "frem"),
        ("define float @f(float %x) { %r = call float @llvm.sin.f32(float %x) ret float %r }", "llvm.sin"),
        ("@s = addrspace(3) global i32 1", "initial value in shared memory"),
    ],
)
def test_refusals_name_the_feature(text, feature):
    with pytest.raises(dagkit.Unsupported, match=feature) as refusal:
        dagkit.compile(text, "nvptx")
    assert refusal.value.position
