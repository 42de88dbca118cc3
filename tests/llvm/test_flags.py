"""No flag is dropped on the way to real LLVM, whichever way that is."""

import pytest
from judges import DATA

import dagkit
from dagkit import cli
from dagkit.llvm import runner
from dagkit.llvm.process import run_program
from dagkit.llvm.runner import Flags, run_llvm

MULTIPLY = (DATA / "faults" / "multiply.ll").read_text()  # for riscv64, which dagkit refuses
COUNT = "define i32 @f(i32 %x) {\n %n = call i32 @llvm.ctpop.i32(i32 %x)\n ret i32 %n\n}"
AS_CLANG_WRITES = COUNT.replace(") {", ') "target-cpu"="x86-64" "target-features"="+sse2" {')


def view(tmp_path, ir, *flags):
    (tmp_path / "f.ll").write_text(ir)
    assert cli.main(["view", "--llvm", str(tmp_path / "f.ll"), "-o", str(tmp_path / "f.html"), *flags]) == 0
    return (tmp_path / "f.html").read_text(encoding="utf-8")


def test_mattr_reaches_llvm_where_dagkit_has_no_such_target(tmp_path):
    assert "__muldi3" in view(tmp_path, MULTIPLY)
    assert "__muldi3" not in (page := view(tmp_path, MULTIPLY, "-mattr=+m")) and "MUL" in page
    assert "\tmul\ta0" in run_llvm(MULTIPLY, Flags(features="+m")).asm


@pytest.mark.parametrize(
    ("ir", "flags", "expected"),
    [
        (COUNT, "-mcpu=skylake", "POPCNT32rr"),
        (AS_CLANG_WRITES, "-mattr=+popcnt", "POPCNT32rr"),
        (COUNT, "-march=x86", "%esp"),
        (COUNT, "-x86-asm-syntax=intel", ".intel_syntax"),
        (MULTIPLY, "-stop-after=finalize-isel", "tracksRegLiveness"),
        (MULTIPLY, "-march=riscv32 -mattr=+m", "MULHU"),
        (MULTIPLY, "-mtriple=x86_64-linux-gnu -march=aarch64", "MADDXrrr"),
    ],
)
def test_the_flags_of_view(tmp_path, ir, flags, expected):
    assert expected in view(tmp_path, ir, *flags.split())


def test_a_flag_that_llvm_does_not_get_is_named(tmp_path, capsys):
    view(tmp_path, MULTIPLY, "-frame-pointer=all")
    assert "not applied: -frame-pointer=all" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ir", "keywords", "expected"),
    [
        (COUNT, {"features": "+popcnt"}, "POPCNT32rr"),
        (MULTIPLY, {"features": "+m"}, "MUL "),
        (MULTIPLY, {"target": "riscv32", "cpu": "sifive-e31"}, "MULHU"),
    ],
)
def test_the_explorers_keywords(monkeypatch, ir, keywords, expected):
    printed = []
    monkeypatch.setattr(
        runner, "run_program", lambda *words: printed.append(run_program(*words)) or printed[-1]
    )
    dagkit.explore(ir, llvm=True, **keywords)
    assert expected in printed[0][2]


def test_the_keywords_of_a_saved_compilation(tmp_path):
    dagkit.compile(COUNT, features="+popcnt").save(tmp_path / "f.html", llvm=True)
    assert "POPCNT32rr" in (tmp_path / "f.html").read_text(encoding="utf-8")


def test_features_take_the_place_of_dagkits_defaults():
    assert ".version 7.3" in run_llvm(COUNT, Flags("nvptx")).asm
    assert ".version 7.0" in run_llvm(COUNT, Flags("nvptx", features="+ptx70")).asm
    assert ".version 8.0" in run_llvm(COUNT, Flags("nvptx", "sm_90", "+ptx80")).asm


@pytest.mark.parametrize("flags", [Flags(cpu="pentium9"), Flags(features="+wings")])
def test_a_name_that_llvm_would_ignore_is_refused(flags):
    assert "is not a recognized" in run_llvm(COUNT, flags).message


def test_a_functions_own_processor_is_not_refused_and_is_said_to_win():
    assert "popcnt" in run_llvm(AS_CLANG_WRITES.replace("+sse2", "+wings"), Flags(features="+popcnt")).asm
    assert "wins over skylake" in dagkit.llc(AS_CLANG_WRITES, cpu="skylake").notes[0]


def test_llc_with_real_llvm_in_dagkits_place(tmp_path, capfd):
    (tmp_path / "f.ll").write_text(MULTIPLY)
    assert cli.main(["llc", "--llvm", str(tmp_path / "f.ll"), "-mattr=+m", "-debug-only=isel"]) == 0
    printed = capfd.readouterr()
    assert "\tmul\t" in printed.out and "Initial selection DAG" in printed.err
