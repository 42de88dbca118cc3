"""Finding and fetching the toolchain, and doing without it. Nothing here downloads anything."""

import platform

import pytest
from examples import notebook
from lessons import ROOT, read_cells, role

import dagkit
from dagkit import cli
from dagkit.llvm import cpp, toolchain

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="the toolchain is for x86-64 Linux"
)
ADD = "define i32 @f(i32 %x) {\n %y = add i32 %x, 1\n ret i32 %y\n}"


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "llvm" / "bin"))


def fake_llvm(prefix, version="22.1.0"):
    answers = {"version": version, "bindir": prefix / "bin", "includedir": prefix, "shared-mode": "shared"}
    cases = "".join(f"--{option}) echo {answer};; " for option, answer in answers.items())
    for name in ("bin/llvm-config", "bin/llc", "bin/c++", "llvm/CodeGen/SDPatternMatch.h"):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(f"#!/bin/sh\ncase $1 in {cases}esac\n")
        (prefix / name).chmod(0o755)


def test_without_it_a_rule_names_the_command_and_llc_still_works():
    with pytest.raises(dagkit.Error, match="Run `dagkit toolchain`"):
        dagkit.cpp_rule("SDValue combine(SDNode *N, SelectionDAG &DAG);")
    real = dagkit.llc(ADD, "riscv32")
    assert "addi" in real.asm and real.steps and not real.check().proved


def test_a_matching_installation_on_the_path_is_used(tmp_path, monkeypatch, capsys):
    fake_llvm(tmp_path / "llvm")
    fake_llvm(tmp_path / "older", "14.0.6")
    monkeypatch.setenv("PATH", str(tmp_path / "older" / "bin"), prepend=":")
    monkeypatch.setattr(toolchain, "_install", lambda *_: pytest.fail("it downloads"))
    monkeypatch.setattr(cpp, "build_host", lambda _: None)
    assert cli.main(["toolchain"]) == 0
    assert str(tmp_path / "llvm" / "bin") in capsys.readouterr().out


def test_another_version_on_the_path_is_named(tmp_path):
    fake_llvm(tmp_path / "llvm", "21.1.8")
    with pytest.raises(dagkit.Error, match=r"will not do: it is LLVM 21\.1\.8"):
        dagkit.cpp_rule("")


def test_an_interrupted_fetch_is_not_used_and_is_made_good(monkeypatch):
    def interrupted(prefix, downloads):
        fake_llvm(prefix)
        (prefix / "half-written").touch()
        downloads.mkdir()
        raise OSError("connection reset")

    def resumed(prefix, downloads):
        assert downloads.exists() and not prefix.exists()
        fake_llvm(prefix)

    monkeypatch.setattr(toolchain, "_install", interrupted)
    with pytest.raises(dagkit.Error, match=r"connection reset.*again"):
        toolchain.fetch_toolchain()
    with pytest.raises(toolchain.NoToolchain):
        toolchain.find_toolchain()
    monkeypatch.setattr(toolchain, "_install", resumed)
    assert toolchain.fetch_toolchain() == toolchain.find_toolchain()


def test_another_platform_is_told_why(monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    assert cli.main(["toolchain"]) == 1
    assert "this is Windows" in capsys.readouterr().err


def test_each_kind_of_rule_is_sent_to_its_own_compiler():
    with pytest.raises(dagkit.Error, match=r"only rules from dagkit\.cpp_rule"):
        dagkit.llc(ADD, rules=[dagkit.rule("add")(lambda dag, node: None)])


def test_lesson_13_runs_to_its_end_and_names_the_command(tmp_path, monkeypatch):
    cells = read_cells(ROOT / "lessons" / "13-into-real-llvm.md")
    sources = [cell.source for cell in cells if cell.cell_type == "code" and role(cell) in ("", "solution")]
    with notebook(tmp_path, monkeypatch) as run_cell:
        shown = {source: run_cell(source) for source in sources}
    needing = [
        outputs for source, outputs in shown.items() if "cpp_rule" in source or "guards.check" in source
    ]
    assert len(needing) > 3 and all("`dagkit toolchain`" in repr(outputs) for outputs in needing)
