"""What `check()` and `dagkit.prove` say of rules on booleans, floats, memory, calls and known bits."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from judges import DATA, ROOT

import dagkit
from dagkit.api.loader import import_file
from dagkit.backend import NVPTX, X86, f32, i32
from dagkit.check import own_steps

HARD = runpy.run_path(str(DATA / "faults" / "verdicts.py"))


@pytest.mark.parametrize("name", HARD["CASES"])
def test_the_hard_cases(name):
    right, source, keywords = HARD["CASES"][name]
    assert HARD["status"](source, keywords) in right


def test_prove_stays_a_function():
    dagkit.prove(HARD["double_by_adding"], "%r = shl i8 %x, 1")
    assert callable(dagkit.prove)


def once(opcode, rewrite):
    """A rule that fires on the first node for which `rewrite` gives anything."""

    @dagkit.rule(opcode)
    def mine(dag, node):
        return None if any(step.rule == "mine" for step in dag.log.steps) else rewrite(dag, node)

    return mine


def check(source, opcode, rewrite, target="x86", **keywords):
    verdict = dagkit.compile(source, target, rules=[once(opcode, rewrite)], **keywords).check()
    assert verdict.status == "wrong" or verdict.rules[0].steps == 1, verdict
    return verdict


def test_a_wide_condition_that_is_no_boolean_is_blamed_on_the_rule():
    rv32 = import_file(ROOT / "notebooks" / "rv32.py").RV32
    source = """define i32 @f(i32 %x, i32 %a, i32 %b) {
        %c = icmp ne i32 %x, 0  %r = select i1 %c, i32 %a, i32 %b  ret i32 %r }"""

    def on_the_number(dag, node):
        condition, a, b = node.operands
        return dag.select(condition.operands[0], a, b)

    verdict = check(source, "select", on_the_number, rv32)
    assert (verdict.status, verdict.rule) == ("wrong", "mine")
    assert [str(report) for report in dagkit.compile(source, rv32).check().rules] == [
        "lower_select: proved for all inputs (1 step)"
    ]


def test_a_rule_in_a_targets_table_is_proved_where_it_fires():
    class Mine(NVPTX):
        rules = (HARD["select_to_and"], HARD["double_by_adding"])

    source = "define i32 @f(i1 %c, i32 {} %x) {{ %r = select i1 %c, i32 %x, i32 0  ret i32 %r }}"
    assert dagkit.compile(source.format(""), Mine).check().rule == "select_to_and"
    assert dagkit.compile(source.format("noundef"), Mine).check().status == "proved"


def test_known_bits_are_proved_also_in_a_targets_table():
    def both_zero(dag, node):
        a, b = (dag.known_bits(operand) for operand in node.operands)
        return a.zero & b.zero, 0

    class Mine(X86):
        known_bits = {"add": both_zero}

    source = HARD["CASES"]["false known bits that no rule uses"][1]
    assert dagkit.compile(source, Mine).check().rule == "the known bits of add"
    verdict = dagkit.compile(source.replace("add", "xor"), "x86", known_bits={"xor": both_zero}).check()
    assert str(verdict.rules[0]).startswith("the known bits of xor: proved for all inputs")


SLOT = """define i32 @f(i32 %x, i1 %c) {{ %s = alloca i32  {}  br label %b
    b: %v = load i32, ptr %s  %r = shl i32 %v, 1  ret i32 %r }}"""


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ("", "wrong"),
        ("store i32 undef, ptr %s", "wrong"),
        ("store i16 1, ptr %s", "wrong"),
        ("br i1 %c, label %t, label %b  t: store i32 %x, ptr %s", "wrong"),
        ("store i32 %x, ptr %s", "proved"),
        ("call void @fill(ptr %s)", "tested"),
    ],
)
def test_a_second_use_of_what_may_be_uninitialised(setting, status):
    source = "declare void @fill(ptr)\n" + SLOT.format(setting)
    assert dagkit.compile(source, "x86", rules=[HARD["double_by_adding"]]).check().status == status


@pytest.mark.parametrize(
    ("attribute", "status"), [("zeroext", "proved"), ("signext", "wrong"), ("", "wrong")]
)
def test_a_caller_may_have_extended_an_argument(attribute, status):
    source = f"define i32 @f(i8 {attribute} %x) {{ %r = zext i8 %x to i32  ret i32 %r }}"
    assert check(source, "zero_extend", lambda dag, node: node.operands[0].operands[0]).status == status


@pytest.mark.parametrize(("flag", "status"), [("true", "proved"), ("false", "wrong")])
def test_the_poison_flag_of_abs(flag, status):
    source = f"define i8 @f(i8 %x) {{ %r = call i8 @llvm.abs.i8(i8 %x, i1 {flag})  ret i8 %r }}"

    def never_negative(dag, node):
        return node.operands[0].apply("smax", -node.operands[0]) & 127

    assert check(source, "abs", never_negative).status == status


def reassociate(dag, node):
    inner, c = node.operands
    return (
        inner.operands[0].apply("fadd", inner.operands[1].apply("fadd", c))
        if inner.opcode == "fadd"
        else None
    )


FAST_MATH = {
    "nsz": ("%r = fadd FLAGS float %x, 0.0", "fadd", lambda dag, node: node.operands[0]),
    "nnan ninf": ("%r = fsub FLAGS float %x, %x", "fsub", lambda dag, node: dag.constant(0, f32)),
    "reassoc nsz": ("%s = fadd FLAGS float %x, 1.0  %r = fadd FLAGS float %s, 2.0", "fadd", reassociate),
}


@pytest.mark.parametrize("flags", FAST_MATH)
def test_a_fold_that_a_fast_math_flag_allows_is_not_wrong(flags):
    body, opcode, rewrite = FAST_MATH[flags]
    source = f"define float @f(float %x) {{ {body}  ret float %r }}"
    assert check(source.replace("FLAGS", ""), opcode, rewrite).status == "wrong"
    allowed = check(source.replace("FLAGS", flags), opcode, rewrite)
    assert allowed.status == "proved" or ("reassoc" in flags and not allowed.counterexample)


TWO_STORES = "define void @f(ptr %p, ptr %q) { store i32 1, ptr %p  store i32 2, ptr %q  ret void }"


def test_a_wrong_chain_names_the_store_that_is_lost():
    def from_the_start(dag, node):
        return dag.store(dag.entry, *node.operands[1:], node.detail)

    assert re.search(r"the store t\d+, to %p, is lost", str(check(TWO_STORES, "store", from_the_start)))


def test_a_wrong_chain_names_the_accesses_that_are_no_longer_ordered():
    def side_by_side(dag, node):
        return dag.token_factor([node.chain, dag.store(dag.entry, *node.operands[1:], node.detail)])

    verdict = check(TWO_STORES, "store", side_by_side)
    assert re.search(r"the store t\d+ and the store t\d+ overlap.*no chain orders them", str(verdict))
    assert verdict.counterexample.lanes, "running shows it too"
    apart = TWO_STORES.replace(
        "store i32 2, ptr %q", "%r = getelementptr i8, ptr %p, i64 4  store i32 2, ptr %r"
    )
    assert check(apart, "store", side_by_side).status == "proved"


@pytest.mark.parametrize(("align", "status"), [(4, "proved"), (1, "wrong")])
def test_a_load_may_be_as_wide_as_its_alignment(align, status):
    def wider(dag, node):
        word, chain = dag.load(i32, *node.operands, replace(node.detail, type=i32))
        return dag.resize(word, node.type), chain

    source = (
        f"define void @f(ptr %p) {{ %v = load i8, ptr %p, align {align}  store i8 %v, ptr @g  ret void }}"
    )
    assert check(f"@g = global i8 0  {source}", "load", wider).status == status
    # Here the other bytes are seen, if only as bits that nobody cares about, and they may be poison.
    returned = f"define i8 @f(ptr %p) {{ %v = load i8, ptr %p, align {align}  ret i8 %v }}"
    assert check(returned, "load", wider).ok == (status == "proved")


def test_a_counterexample_shows_floats_as_numbers_and_memory_by_address():
    source = "define float @f(ptr %p) { %x = load float, ptr %p  %r = fadd float %x, 0.0  ret float %r }"
    proof = dagkit.prove(fold_zero, source[source.index("%x") : source.index("ret")], target="x86")
    assert proof.counterexample.given == "%p = 0x1000, the f32 at %p = -0.0"
    assert (proof.counterexample.expected, proof.counterexample.got) == ("0.0", "-0.0")


@dagkit.rule("fadd")
def fold_zero(dag, node):
    x, zero = node.operands
    return x if zero.constant is not None and zero.constant & (node.type.ones >> 1) == 0 else None


def test_a_template_may_be_of_floats():
    double = HARD["double_a_float_by_adding"]
    assert dagkit.prove(double, "%r = fmul $T %x, 2.0").covered == (
        "float, no constants: fired on 1, proved on 1",
        "double, no constants: fired on 1, proved on 1",
    )
    assert dagkit.prove(double, "%r = fmul $T %x, 2.0", widths=f32)
    wrong = dagkit.prove(fold_zero, "%r = fadd $T %x, $C", widths=["float"])
    assert wrong.reason == "fold_zero is wrong with $T = float, $C = 0.0"


def or_minus_and(compares):
    @dagkit.rule("sub")
    def to_xor(dag, node):
        either, both = node.operands
        if (either.opcode, both.opcode) == ("or", "and") and compares(either.operands, both.operands):
            return either.operands[0] ^ either.operands[1]

    return dagkit.prove(to_xor, "%a = or $T %x, %y\n%b = and $T %x, %y\n%r = sub $T %a, %b")


def test_a_rule_that_forgets_to_compare_operands_fails_on_a_look_alike():
    assert or_minus_and(lambda a, b: a == b).covered[-1] == "look-alikes: fired on 0, proved on 0"
    assert "on the look-alike `%a = or i8 %x.other, %y`" in or_minus_and(lambda a, b: True).reason
    assert or_minus_and(lambda a, b: a[0] is b[0]).status == "refuted"


@pytest.mark.parametrize("timeout", ["5", -1, float("nan")])
def test_a_timeout_is_a_number(timeout):
    with pytest.raises(dagkit.Error, match="timeout is a number of seconds"):
        dagkit.prove(fold_zero, "%r = fadd $T %x, $C", timeout=timeout)


def test_a_check_keeps_to_its_budget(monkeypatch):
    monkeypatch.setattr(own_steps, "PROVING_SECONDS", -1)
    monkeypatch.setattr(own_steps, "NOTICING_SECONDS", -1)
    source = "define i8 @f(i8 %x) { %a = shl i8 %x, 1  %b = xor i8 %a, 3  %r = shl i8 %b, 1  ret i8 %r }"
    verdict = dagkit.compile(source, "x86", rules=[HARD["double_by_adding"]]).check()
    assert verdict.status == "not checked" and "too many to test" in str(verdict)


def test_checks_may_run_in_several_threads():
    cases = [HARD["CASES"][name] for name in ("poison, from two loads", "the StoreRetval patch")] * 4
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda case: HARD["status"](*case[1:]), cases))
    assert statuses == ["wrong", "proved"] * 4
