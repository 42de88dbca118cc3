"""Real LLVM in a child process."""

import re

import pytest
from judges import DATA

import dagkit
from dagkit.dag.snapshot import snapshot_at
from dagkit.llvm import runner
from dagkit.llvm.dump import BANNERS
from dagkit.llvm.runner import Flags, run_llvm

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


@pytest.mark.parametrize("path", sorted((DATA / "c").glob("**/*x86*.ll"))[:2], ids=lambda path: path.stem)
def test_compiled_c_is_read_with_every_operand_resolved(path):
    run = run_llvm(path.read_text(), Flags())
    dags = [snapshot_at(run.steps, index) for index, step in enumerate(run.steps) if step.rule in BANNERS]
    assert len(dags) == len(re.findall("SelectionDAG has", run.dump)) > 0
    assert all(node.types != ("?",) for dag in dags for node in dag.nodes.values())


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
    assert set(stored) == {"1", "7", "20"} and "s32" in stored["7"] and "s8" in stored["20"]
