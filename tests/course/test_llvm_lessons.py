"""What lessons 14 and 15 rely on, beyond what running them shows."""

import pytest

import dagkit
from dagkit.course.hunting_a_miscompile import case, llvm_reduce
from dagkit.course.machinery.llvm_output import dag_after
from dagkit.course.machinery.upgrade import upgrade
from dagkit.llvm.toolchain import NoToolchain


def test_the_course_folder_has_the_miscompiles(tmp_path):
    upgrade(tmp_path)
    for name in ("two-rotates.ll", "two-rotates.llvm14.txt", "three-bit-field.ll"):
        assert (tmp_path / "notebooks/miscompiles" / name).read_text(encoding="utf-8") == case(name)


def test_a_phase_without_a_printed_dag_is_refused():
    steps = dagkit.read_dump(case("two-rotates.llvm14.txt"))
    with pytest.raises(dagkit.Error, match="only after: build, combine, legalize-types, legalize,"):
        dag_after("combine-lt", steps)


def test_llvm_reduce_says_when_the_test_turns_down_the_input():
    with pytest.raises(dagkit.Error, match="isn't interesting"):
        try:
            llvm_reduce(case("three-bit-field.ll"), "#!/bin/sh\nexit 1\n")
        except NoToolchain:
            pytest.skip("this needs `dagkit toolchain`")
