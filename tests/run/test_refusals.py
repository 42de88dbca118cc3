"""What `run` and `check` cannot do, they refuse by name."""

import numpy
import pytest
from judges import DATA

import dagkit

STAGES = ["ir", "dag", "asm"]
PLAIN = "\ndefine i32 @plain(i32 %x) { ret i32 %x }"


@pytest.mark.parametrize("target", ["nvptx", "amdgpu"])
def test_a_barrier_is_neither_run_nor_checked(target):
    result = dagkit.compile((DATA / "faults" / f"barrier-{target}.ll").read_text("utf-8") + PLAIN)
    for stage in STAGES:
        with pytest.raises(dagkit.Unsupported, match=r"barrier `llvm\.\S*barrier"):
            result.run("mirror", [10, 11, 12, 13], stage=stage)
    for verdict in (result.check(), result.check("mirror")):
        assert not verdict.ok and str(verdict).startswith("not checked: @mirror uses llvm.")
    assert result.check("plain").ok and result.run("plain", 3) == 3


def test_deleting_a_barrier_does_not_pass():
    @dagkit.rule("llvm.nvvm.barrier0")
    def delete(dag, node):
        return node.chain

    result = dagkit.compile(DATA / "faults" / "barrier-nvptx.ll", rules=[delete])
    assert "bar.sync" not in result.asm and not result.check().ok


@pytest.mark.parametrize(
    "call",
    [
        "nvvm.bar.sync(i32 0)",
        "nvvm.bar.warp.sync(i32 -1)",
        "nvvm.barrier.cta.sync.aligned.all(i32 0)",
        "amdgcn.wave.barrier()",
        "amdgcn.s.barrier.signal(i32 -1)",
    ],
)
def test_any_barrier_counts_even_in_a_callee_that_no_input_reaches(call):
    source = f"""define void @wait() {{ call void @llvm.{call}  ret void }}
    define void @f() {{ br i1 false, label %a, label %b  a: call void @wait()  br label %b  b: ret void }}"""
    verdict = dagkit.optimize(source, "early-cse", "nvptx").check("f")
    assert not verdict.ok and call.partition("(")[0] in str(verdict)


@pytest.mark.parametrize("stage", STAGES)
def test_calls_past_a_block_fill_the_next_one(stage):
    def read(register):
        call = f"call i32 @llvm.nvvm.read.ptx.sreg.{register}.x()"
        source = f"define i32 @f(i32 %x) {{ %r = {call}  ret i32 %r }}"
        return dagkit.compile(source, "nvptx").run("f", range(130), stage=stage)

    assert read("tid") == [*range(64), *range(64), 0, 1]
    assert read("ctaid") == [0] * 64 + [1] * 64 + [2] * 2
    assert (set(read("ntid")), set(read("nctaid"))) == ({64}, {3})


SUMS = "".join(f"%x{n + 1} = mul i32 %x{n}, %x0\n" for n in range(300))
OVERFLOWS = {
    "recursion": "%r = call i32 @f(i32 %x0)",
    "slow recursion": SUMS + "%r = call i32 @f(i32 %x300)",
    "large frames": "%a = alloca [9999 x i8]  store volatile i8 0, ptr %a  %r = call i32 @f(i32 %x0)",
    "one huge object": "%a = alloca i8, i32 %x0  %r = load volatile i32, ptr %a, align 1",
}


@pytest.mark.parametrize("stage", ["ir", "dag"])
@pytest.mark.parametrize("name", OVERFLOWS)
def test_a_stack_overflow_is_named(name, stage):
    result = dagkit.compile(f"define i32 @f(i32 %x0) {{ {OVERFLOWS[name]}  ret i32 %r }}", "x86")
    with pytest.raises(dagkit.Error, match="stack overflow"):
        result.run("f", 2**31 - 1, stage=stage)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"inputs": 5}, "inputs must be a list"),
        ({"inputs": "1,2"}, "inputs must be a list"),
        ({"inputs": {"x": 1}}, "inputs must be a list"),
        ({"inputs": [(1, 2)]}, "takes 1 value, not 2"),
        ({"inputs": ["1"]}, "'1' does not fit %x"),
        ({"count": "8"}, "count must be a whole number"),
        ({"count": 0}, "at least 1"),
        ({"seed": [1]}, "seed must be a whole number"),
        ({"function": ["plain"]}, "no function named"),
        ({"function": 5}, "no function named 5"),
    ],
)
def test_a_bad_argument_of_check_is_named(keywords, cause):
    for result in (dagkit.compile(PLAIN, "nvptx"), dagkit.optimize(PLAIN, "early-cse")):
        with pytest.raises(dagkit.Error, match=cause):
            result.check(**keywords)


@pytest.mark.parametrize("arguments", [(["plain"], 1), ("plain", "1"), ("plain", {}), ("plain", [[1]])])
def test_a_bad_argument_of_run_is_refused(arguments):
    with pytest.raises(dagkit.Error, match=r"no function named|does not fit"):
        dagkit.compile(PLAIN, "nvptx").run(*arguments)


@pytest.mark.parametrize("inputs", [range(3), numpy.arange(3), list(numpy.arange(3)), {1, 2, 3}])
def test_inputs_may_be_any_collection(inputs):
    assert dagkit.compile(PLAIN, "nvptx").check(inputs=inputs).inputs == 3
