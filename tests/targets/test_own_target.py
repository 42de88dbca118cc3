"""A target that is defined outside the package goes wherever a target's name does."""

import sys

import pytest
from judges import judge, run

import dagkit
from dagkit.backend import AMDGPU, NVPTX, X86, Target, i32, op, pattern, reg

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
    assert not any(each.startswith(("dagkit.run", "dagkit.check", "dagkit.view")) for each in modules)
