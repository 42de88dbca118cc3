"""Real LLVM in a child process."""

import sys

import pytest
from judges import DATA

import dagkit
from dagkit.llvm import runner
from dagkit.llvm.process import TooSlow, run_program
from dagkit.llvm.runner import Flags, cause_of_death, run_llvm

ADD = "define i32 @f(i32 %x) {\n %y = mul i32 %x, 8\n ret i32 %y\n}"


@pytest.mark.parametrize(
    ("triple", "opt_level", "instruction"),
    [
        ("", 2, "lea"),
        ("nvptx64-nvidia-cuda", 0, "shl.b32"),
        ("amdgcn--", 2, "v_lshlrev_b32"),
        ("aarch64", 2, "lsl"),
    ],
)
def test_it_gives_dags_and_assembly(triple, opt_level, instruction):
    run = run_llvm(ADD, Flags(triple, opt_level=opt_level))
    assert run.message == "" and instruction in run.asm
    assert any("(mul) as" in step.reason and "(shl)" in step.reason for step in run.steps)


def test_bad_ir_and_a_bad_triple_give_llvms_message():
    assert "expected top-level entity" in run_llvm("nonsense", Flags()).message
    assert "refused" in run_llvm(ADD, Flags("nonsense")).message


def test_a_crash_keeps_the_dags_that_came_before_it():
    run = run_llvm(
        "define i32 @f() {\n %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n ret i32 %x\n}", Flags()
    )
    assert "Cannot select" in run.message
    assert run.steps[0].rule == "Initial selection DAG"


def test_a_time_out():
    assert "did not finish" in run_llvm(ADD, Flags(), timeout=0.001).message


def test_time_that_a_program_spends_waiting_does_not_count():
    waits = "import time; time.sleep(0.8); print('a', end='\\r\\n')"
    assert run_program("It", [sys.executable, "-S", "-c", waits], "", 0.4) == (0, "a\n", "")


def test_the_cpu_time_of_a_programs_children_counts_and_what_it_printed_is_kept():
    spins = "import os, sys; print('so far', file=sys.stderr, flush=True); any(iter(int, 1))"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {spins!r}])"
    with pytest.raises(TooSlow, match=r"0\.4 seconds of CPU time") as stopped:
        run_program("It", [sys.executable, "-S", "-c", parent], "", 0.4)
    assert stopped.value.printed == "so far"


@pytest.mark.parametrize(
    "message",
    [
        "Unexpected operand\nUNREACHABLE executed at Lowering.cpp:7!",
        "PromoteIntegerResult #0: t5: i8 = foo t2\nLLVM ERROR: Do not know how to promote this operator!",
        "LLVM ERROR: Cannot select: t5: i8 = foo t2\n  t2: i8 = undef\nIn function: f",
    ],
)
def test_the_cause_of_a_crash_is_all_of_llvms_message(message):
    printed = f"Combining: t1: i8 = undef\n{message}\nPLEASE submit a bug report\nStack dump:\n"
    assert cause_of_death(printed, -6) == message


def test_without_llvmlite(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(dagkit.errors.NoLLVM, match="llvmlite, and that is not installed"):
        dagkit.llc(ADD)
    assert dagkit.read_dump("t3: i8 = add t1, t2")


def test_a_build_without_dumps(tmp_path, monkeypatch):
    (tmp_path / "silent.py").write_text("print('ret')")
    monkeypatch.setattr(runner, "CHILD", tmp_path / "silent.py")
    run = run_llvm(ADD, Flags())
    assert "without assertions" in run.message and run.steps == []


def test_numbered_blocks_have_the_names_that_dagkit_gives_them():
    source = (DATA / "faults" / "numbered-blocks.ll").read_text()
    ours = {(step.function, step.block) for step in dagkit.compile(source).steps if step.root}
    theirs = {(step.function, step.block) for step in run_llvm(source, Flags()).steps if step.root}
    assert len(ours & theirs) > 4 and all(not block.isdecimal() for _, block in theirs - ours)


def test_block_numbers_are_the_files_own_even_with_gaps():
    source = """define void @f(i1 %0, ptr %p) {
      br i1 %0, label %7, label %20
    7:
      store i32 1, ptr %p
      ret void
    20:
      store i8 2, ptr %p
      ret void
    }"""
    stored = {
        step.block: node.detail
        for step in run_llvm(source, Flags()).steps
        for node in step.added
        if node.opcode in ("store", "brcond") and step.phase == "build"
    }
    assert set(stored) == {"1", "7", "20"} and (stored["7"].type.bits, stored["20"].type.bits) == (32, 8)
