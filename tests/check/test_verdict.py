"""A verdict says what is known, and no more: proved, tested, or not checked."""

import runpy
import subprocess
import sys

import pytest
from judges import DATA

import dagkit
from dagkit.backend import i32, op, pattern, reg
from dagkit.prove import search

TARGETS = ["nvptx", "amdgpu", "x86"]
WRONG_RULES = runpy.run_path(str(DATA / "faults" / "wrong_rules.py"))["CASES"]
RARELY = "%m = mul i32 %x, %x  %c = icmp eq i32 %m, 1000000"  # no made-up input makes %c true
TRIPLE = "define i32 @f(i32 %x) { %r = mul i32 %x, 3  ret i32 %r }"


@dagkit.rule("mul")
def triple(dag, node):
    x, factor = node.operands
    return (x << 1) + x if factor.constant == 3 else dag.decline("the factor is not 3")


@dagkit.rule("fmul")
def double(dag, node):
    return dag.node("fadd", node.type, node.operands[0], node.operands[0])


def check(source, *rules, target="nvptx", **keywords):
    return dagkit.compile(source, target, rules=rules, **keywords).check()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("index", range(len(WRONG_RULES)))
def test_a_rule_that_is_seldom_wrong_is_refuted_and_replayed(index, target):
    rule, source, _ = WRONG_RULES[index]
    result = dagkit.compile(source, target, rules=[rule])
    verdict = result.check()
    assert not verdict.proved
    if index < 3 or not verdict.ok:
        assert (verdict.status, verdict.rule, verdict.rules[0].status) == ("wrong", rule.name, "wrong")
        (x,) = verdict.counterexample.lanes[0]
        assert result.run("f", x, stage="dag") != result.run("f", x, stage="ir")


@pytest.mark.parametrize("target", TARGETS)
def test_a_right_rule_is_proved(target):
    verdict = check(TRIPLE, triple, target=target)
    assert verdict.ok and verdict.proved and verdict.status == "proved"
    assert str(verdict).splitlines() == [
        "no difference on 32 inputs",
        "  triple: proved for all inputs (1 step)",
        "  the proof takes %x not to be undef, since a step repeats a use",
    ]
    assert not check(TRIPLE.replace("(i32 %x", "(i32 noundef %x"), triple, target=target).notes


def test_a_lowering_is_proved_or_refuted():
    source = "define i32 @f(i32 %x) { %r = call i32 @llvm.abs.i32(i32 %x, i1 false)  ret i32 %r }"

    def lowering(spoilt):
        @dagkit.rule("abs")
        def lower(dag, node):
            x = node.operands[0]
            sign = x.apply("sra", 31)
            is_spoilt = dag.setcc(x, "seteq", dag.constant(123456, x.type))
            return dag.select(is_spoilt, x + spoilt, (x ^ sign) - sign)

        return lower

    assert check(source, target="x86", lowerings=[lowering(0)]).proved
    assert check(source, target="x86", lowerings=[lowering(1)]).counterexample.inputs == ("%x = 123456",)


def test_nothing_is_proved_without_a_rule_of_ones_own():
    verdict = check(TRIPLE)
    assert (verdict.ok, verdict.proved, verdict.status, verdict.rules) == (True, False, "tested", ())


def test_a_check_without_rules_does_not_load_the_solver():
    script = f"import dagkit, sys; dagkit.compile({TRIPLE!r}, 'nvptx').check(); print('z3' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.fixture
def stalled(monkeypatch):
    """A solver that settles nothing, so that a step rests on tests."""
    monkeypatch.setattr(search, "solve", lambda conditions, work: search.Answer("unknown"))


def test_what_is_not_proved_is_tested(stalled):
    verdict = check("define float @f(float %x) { %r = fmul float %x, 2.0  ret float %r }", double)
    assert (verdict.ok, verdict.proved, verdict.status) == (True, False, "tested")
    assert "double: tested, not proved: the solver could not settle it in time" in str(verdict)


def test_a_rule_that_did_nothing_is_named():
    misspelt = dagkit.rule("mull")(triple.function)
    verdict = check(TRIPLE.replace("3 ", "5 "), triple, double)
    assert verdict.ok and not verdict.proved
    assert list(map(str, verdict.rules)) == [
        "triple: never fired: the factor is not 3",
        "double: never called: it met no fmul node",
    ]
    assert not check(TRIPLE, triple, double).proved
    assert "did you mean 'mul'?" in str(check(TRIPLE, misspelt))


DOUBLED = "%d = fmul float %y, 2.0"
BRANCH = f"{RARELY}  br i1 %c, label %t, label %k"
UNMET = {
    "its block is not reached": f"{BRANCH}  t: {DOUBLED}  ret float %d  k: ret float %y",
    "its user is not reached": f"{DOUBLED}  {BRANCH}  t: ret float %d  k: ret float %y",
    "it is never selected": f"{DOUBLED}  {RARELY}  %r = select i1 %c, float %d, float %y  ret float %r",
    "no input is usable": f"{DOUBLED}  store volatile float %d, ptr null  ret float %d",
}  # fmt: skip


@pytest.mark.parametrize("name", UNMET)
def test_a_step_that_no_input_depends_on_is_not_checked(name, stalled):
    source = f"define void @other() {{ ret void }}  define float @f(i32 %x, float %y) {{ {UNMET[name]} }}"
    result = dagkit.compile(source, "nvptx", rules=[double])
    verdict = result.check()
    assert (verdict.ok, verdict.status, verdict.rules[0].status) == (False, "not checked", "not checked")
    assert str(verdict).startswith("not checked: double") and not verdict.counterexample
    assert result.check("other").ok
    assert result.check("f", inputs=[(1000, 1.5)]).ok == ("usable" not in name)


def test_a_proof_needs_no_input():
    source = "define void @f(i32 %x) { %r = mul i32 %x, 3  store volatile i32 %r, ptr null  ret void }"
    verdict = check(source, triple)
    assert verdict.proved and verdict.inputs == 0 and "no difference" not in str(verdict)


def test_a_step_that_is_refuted_but_not_reached_is_wrong():
    rule, source = runpy.run_path(str(DATA / "faults" / "blind_spots.py"))["CASES"].popitem()[1]
    verdict = dagkit.compile(source, "nvptx", rules=[rule]).check(inputs=[(1, 2)])
    assert verdict.status == "wrong" and "no run has shown it" in str(verdict)


@pytest.mark.parametrize("target", TARGETS)
def test_undef_in_place_of_zero_is_blamed_on_its_rule(target):
    @dagkit.rule("and")
    def to_undef(dag, node):
        return dag.undef(node.type)

    source = "define i32 @f(i32 %x) { %r = and i32 %x, 0  ret i32 %r }"
    verdict = check(source, to_undef, target=target)
    assert (verdict.stage, verdict.rule) == ("dag", "to_undef")


def test_a_flag_that_is_broken_shows_in_a_run():
    @dagkit.rule("add")
    def promise_too_much(dag, node):
        x, y = node.operands
        return dag.node("sub", node.type, x, ~y + 1, flags={"nuw"}) if y.constant is None else None

    source = "define i32 @f(i32 %x, i32 %y) { %r = add i32 %x, %y  ret i32 %r }"
    verdict = check(source, promise_too_much)
    assert verdict.rule == "promise_too_much" and verdict.counterexample.got.startswith("poison")


def test_wrong_known_bits_are_refuted_where_a_combine_trusts_them():
    source = """define i32 @f(i32 %x) {
      %a = call i32 @llvm.abs.i32(i32 %x, i1 false)  %r = and i32 %a, 2147483647  ret i32 %r }"""
    result = dagkit.compile(source, "nvptx", known_bits={"abs": lambda dag, node: (1 << 31, 0)})
    verdict = result.check(inputs=[1])
    assert verdict.counterexample.inputs == ("%x = -2147483648",) and "known bits of abs" in str(verdict)


XOR = "define i32 @f(i32 %x, i32 %y) { %r = xor i32 %x, %y  ret i32 %r }"


def xor_as(text):
    return [pattern("MY_XOR", text + " {d}, {0}, {1};", op("xor", i32, reg(i32), reg(i32)))]


def test_a_pattern_is_judged_by_its_text():
    right = check(XOR, patterns=xor_as("xor.b32"))
    assert (right.status, right.rules[0].status) == ("tested", "tested")
    wrong = check(XOR, patterns=xor_as("or.b32"))
    assert (wrong.status, wrong.stage, wrong.rule) == ("wrong", "asm", "MY_XOR")
    assert str(check(TRIPLE, patterns=xor_as("or.b32"))).endswith("MY_XOR: never fired")


@pytest.mark.parametrize("target", TARGETS)
def test_text_that_cannot_be_run_is_not_a_pass(target):
    verdict = check(XOR, target=target, patterns=xor_as("frobnicate"))
    assert verdict.status == "not checked" and not verdict.ok and "frobnicate" in str(verdict)


def test_a_pattern_is_not_checked_on_a_machine_that_cannot_run_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert check(XOR, target="x86", patterns=xor_as("xorl")).status == "not checked"
    assert check(TRIPLE, triple, target="x86").proved
