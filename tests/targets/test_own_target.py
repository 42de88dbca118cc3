"""A target that is defined outside the package goes wherever a target's name does."""

import re
import shutil
import sys

import pytest
from judges import ROOT, assemble, judge, run

import dagkit
from dagkit.backend import AMDGPU, NVPTX, X86, Target, i1, i32, imm, op, pattern, reg
from dagkit.cli import main

SOURCE = """define i32 @f(i32 %x, i32 %y) {
  %not = xor i32 %y, -1
  %a = and i32 %x, %not
  %b = add i32 %a, %y
  %r = sub i32 %b, %x
  ret i32 %r
}"""
SUBTRACT = op("sub", i32, reg(i32), reg(i32))


class Negating(X86):
    name, triple = "negating", "negating-unknown-linux"
    patterns = (pattern("NEGADD", "negl {d}\naddl {0}, {d}", SUBTRACT, tied=1), *X86.patterns)


class Wrapping(NVPTX):
    patterns = (pattern("MAD", "mad.lo.s32 {d}, {1}, -1, {0};", SUBTRACT), *NVPTX.patterns)


class Renamed(AMDGPU):
    name = "renamed"


@pytest.mark.parametrize(("target", "text"), [(Negating, "negl"), (Wrapping, "mad.lo"), (Renamed, "v_sub")])
def test_it_compiles_runs_checks_and_draws(target, text, tmp_path):
    judge("cc")
    result = dagkit.compile(SOURCE, target)
    assert text in result.asm and target.name in repr(result)
    assert [result.run("f", 12, 10, stage=stage) for stage in ("ir", "dag", "asm")] == [2, 2, 2]
    assert result.check(count=8).ok
    assert "sub" in result.dag().to_graphviz().source
    result.save(tmp_path / "page.html")
    explorer = dagkit.explore(SOURCE, target=target)
    assert explorer.result.asm == result.asm and set(explorer.controls) == set(target.switches)


def test_an_unfinished_target_is_told_what_it_lacks():
    class Empty(Target):
        name = "empty"

    with pytest.raises(dagkit.Error, match="Empty must still define triple, register_classes, convention"):
        dagkit.compile(SOURCE, Empty)
    with pytest.raises(dagkit.Error, match="a name, a triple or a subclass of Target"):
        dagkit.compile(SOURCE, int)


@pytest.mark.parametrize(
    ("wanted", "folder"), [("x86_64", "x86"), ("amdgcn", "amdgpu"), ("nvptx64", "nvptx")]
)
def test_only_the_target_in_use_is_imported(wanted, folder):
    code = f"import sys, dagkit; dagkit.compile({SOURCE!r}, {wanted!r}); print(*sys.modules)"
    modules = run(sys.executable, "-c", code).split()
    assert [each for each in modules if each.endswith(".target") and "targets" in each] == [
        f"dagkit.targets.{folder}.target"
    ]
    assert not any(each.startswith(("dagkit.run", "dagkit.view", "z3")) for each in modules)


# Patterns of your own


def test_a_real_ticket_multiplying_booleans_on_nvptx():
    """LLVM's #57404: NVPTX could not select `mul i1`. #80166 mended that with a pattern."""
    source = """define i32 @f(i32 %x, i32 %y) {
      %a = icmp ult i32 %x, 9  %b = icmp sgt i32 %y, 2  %c = mul i1 %a, %b
      %r = select i1 %c, i32 %x, i32 %y  ret i32 %r }"""
    product = op("mul", i1, reg(i1), reg(i1))
    result = dagkit.compile(source, "nvptx", patterns=[pattern("MUL1", "and.pred {d}, {0}, {1};", product)])
    assert "and.pred" in result.asm and result.check().ok
    assert result.stats["instructions"] < dagkit.compile(source, "nvptx").stats["instructions"]
    assemble(result)
    wrong = dagkit.compile(source, "nvptx", patterns=[pattern("MUL1", "or.pred {d}, {0}, {1};", product)])
    verdict = wrong.check()
    assert not verdict.ok and verdict.stage == "asm" and verdict.counterexample


@pytest.mark.parametrize(
    ("target", "right", "wrong", "properties"),
    [
        ("x86", "negl {d}\naddl {0}, {d}", "subl {0}, {d}", {"tied": 1}),
        ("nvptx", "mad.lo.s32 {d}, {1}, -1, {0};", "mad.lo.s32 {d}, {0}, -1, {1};", {}),
        ("amdgpu", "v_subrev_u32 {d}, {1}, {0}", "v_subrev_u32 {d}, {0}, {1}", {}),
    ],
)
def test_the_check_runs_a_patterns_text(target, right, wrong, properties):
    judge("cc")
    for text, ok in ((right, True), (wrong, False), ("no_such_instruction {d}, {0}, {1};", False)):
        result = dagkit.compile(SOURCE, target, patterns=pattern("MINE", text, SUBTRACT, **properties))
        assert text.split()[0] in result.asm and result.check(count=8).ok == ok, text
    assert "MINE" not in dagkit.compile(SOURCE, target).dag("select").to_graphviz().source


def test_a_pattern_for_constants_leaves_the_rest_to_the_legalizer():
    source = """define i32 @f(i32 %x, i32 %y) {
      %a = call i32 @llvm.umax.i32(i32 %x, i32 9)
      %r = call i32 @llvm.umax.i32(i32 %a, i32 %y)  ret i32 %r }"""
    text = "cmpl {1}, {d}\njae 1f\nmovl {1}, {d}\n1:"
    result = dagkit.compile(
        source, "x86", patterns=[pattern("MAX", text, op("umax", i32, reg(i32), imm(i32)), tied=0)]
    )
    assert result.asm.count("jae") == 1 == result.asm.count("cmov")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: [pattern("P", "subl {1}, {d}", op("subb", i32))], "no opcode 'subb': did you mean 'sub'"),
        (lambda: [pattern("P", "sete {d}", op("seteq", i32))], "'seteq' is a condition code"),
        (lambda: [pattern("P", "subl {2}, {d}", SUBTRACT, tied=0)], "can only use {d}, {0}, {1}"),
        (lambda: [pattern("P", "subl {a}, {d}", SUBTRACT, tied=0)], "can only use"),
        (lambda: [pattern("P", "", op("sub", i32, reg(i32), op("load", i32)))], "one chain"),
        (lambda: [pattern("P", "", op("sub", i32, reg(i32), 1))], "op takes"),
        (lambda: [pattern("P", SUBTRACT, "")], "pattern takes"),
        (lambda: [SUBTRACT], "not a Tree"),
    ],
)
def test_a_malformed_pattern_is_named(make, cause):
    with pytest.raises(dagkit.Error, match=re.escape(cause)):
        dagkit.compile(SOURCE, "x86", patterns=make())


# --load

MINE = """
import dagkit
from dagkit.backend import i32, op, pattern, reg
from beside import TEXT

@dagkit.rule("and")
def wrongly_or(dag, node):
    return node.operands[0] | node.operands[1]

@dagkit.rule("add")
def as_subtraction(dag, node):
    return node.operands[0] - -node.operands[1]

lowerings = [as_subtraction]
patterns = [pattern("MAD", TEXT, op("sub", i32, reg(i32), reg(i32)))]
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.ll").write_text(SOURCE)
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "beside.py").write_text('TEXT = "mad.lo.s32 {d}, {1}, -1, {0};"')
    shutil.copy(ROOT / "notebooks" / "rv32.py", tmp_path)
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_load_applies_a_files_rules_lowerings_and_patterns(command):
    status, asm = command("llc f.ll --load mine.py -march=nvptx64")
    assert status == 0 and "or.b32" in asm and "mad.lo" in asm and "and.b32" not in asm
    assert command("run f.ll f 12 10 --load mine.py -march=nvptx64") == (0, f"{((12 | ~10) - 2) % 2**32}\n")
    assert command("run f.ll f 12 10 --load mine.py --stage ir") == (0, "2\n")
    status, page = command("view f.ll -o - -load=mine.py -march=nvptx64")
    assert status == 0 and "wrongly_or" in page and "as_subtraction" in page


def test_load_finds_a_files_target_by_its_triple(command, tmp_path):
    (tmp_path / "riscv.ll").write_text(f'target triple = "riscv32-unknown-linux-gnu"\n{SOURCE}')
    for words in ("f.ll", "riscv.ll", "f.ll -march=riscv32", "f.ll -mtriple=rv32"):
        assert "sub a0" in command(f"llc {words} --load rv32.py")[1]
    assert "subl" in command("llc f.ll --load rv32.py -mtriple=x86_64")[1]
    assert command("run riscv.ll f 12 10 --load rv32.py") == (0, "2\n")
    assert "rv32 (riscv32-unknown-elf), nvptx" in command("llc f.ll --load rv32.py -mtriple=sparc")[1]
    assert "unsupported: the target 'riscv32" in command("llc riscv.ll")[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no Python file bad.py"),
        ("x = 1\ny = x / 0", "bad.py, line 2: ZeroDivisionError"),
        ("def f(:", "bad.py: SyntaxError"),
        ("def my_rule(dag, node): pass", "defines no rule"),
        ("lowerings = [len]", "len is not a rule"),
    ],
)
def test_load_says_what_is_wrong_with_a_file(text, cause, command, tmp_path):
    if text:
        (tmp_path / "bad.py").write_text(text)
    status, message = command("llc f.ll --load bad.py")
    assert status == 1 and cause in message
