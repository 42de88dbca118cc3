"""The prover: it agrees with the integers, refutes wrong rules, proves right ones, and admits the rest."""

import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import z3

import dagkit
from dagkit.course.your_own_patch import signed_divide_by_power_of_two
from dagkit.dag.rules.algebra import divide_by_constant, merge_shifts
from dagkit.dag.types import integer
from dagkit.ops import OPCODES, compute, mask, signatures
from dagkit.prove import refine, search
from dagkit.prove.logic import names_in
from dagkit.prove.proof import STALLED
from dagkit.prove.steps import prove_steps
from dagkit.prove.terms import of_bits, term

FAULTS = runpy.run_path(str(Path(__file__).parents[1] / "data" / "faults" / "wrong_rules.py"))
ON_INTEGERS = [
    name
    for name, op in OPCODES.items()
    if op.compute and not (op.signature.takes_floats or op.signature.gives_float)
]
CODES = ["seteq", "setne", *(f"set{sign}{order}" for sign in ("", "u") for order in ("lt", "le", "gt", "ge"))]


@pytest.mark.parametrize("opcode", ON_INTEGERS)
def test_integers_and_terms_agree(opcode):
    op, rng = OPCODES[opcode], random.Random(opcode)
    name_count = 1 if op.signature in (signatures.setcc, signatures.integer_and_type) else 0
    for bits in (16, 64) if opcode == "bswap" else (1, 7, 32, 64):
        result_bits = {
            signatures.integer_extension: bits + 5,
            signatures.integer_truncation: bits // 2 + 1,
            signatures.join_halves: 2 * bits,
            signatures.three_way_comparison: 3,
        }.get(op.signature, bits)
        widths = (bits, result_bits) if op.is_cast else (bits,)
        for is_constant in (False, False, True):  # a constant's term knows its range
            variables = [z3.BitVec(f"x{n}", bits) for n in range(op.operand_count - name_count)]
            named = rng.choice(CODES) if opcode == "setcc" else integer(rng.randint(1, bits))
            details = [named] * name_count
            edges = [0, 1, 2, bits - 1, bits, -1, -2, 1 << bits - 1, mask(bits - 1)]
            rows = [
                [
                    rng.choice([*edges, *(rng.getrandbits(bits) for _ in range(4))]) & mask(bits)
                    for _ in variables
                ]
                for _ in range(10)
            ]
            operands = [*map(of_bits, variables), *details]
            if is_constant:
                operands[len(variables) - 1] = term(rows[0][-1])
                rows = [[*row[:-1], rows[0][-1]] for row in rows]
            guards = [*op.undefined.values(), op.poison]
            for definition in filter(None, [op.compute, op.overflow, *guards, *op.flags.values()]):
                symbolic = term(definition(*widths, *operands)).bits(result_bits)
                for row in rows:
                    if (
                        definition in guards
                        or compute(opcode, [*row, *details], bits, result_bits) is not None
                    ):
                        values = [(x, z3.BitVecVal(value, bits)) for x, value in zip(variables, row)]
                        got = z3.simplify(z3.substitute(symbolic, *values)).as_long()
                        assert got == definition(*widths, *row, *details) & mask(result_bits), (bits, row)


def once(opcode, rewrite):
    """A rule from a function of the DAG and the node's operands. It fires on the first node that it can."""

    @dagkit.rule(opcode)
    def mine(dag, node):
        if dag.phase != "combine" or any(step.rule == "mine" for step in dag.log.steps):
            return None
        return rewrite(dag, *node.operands)

    return mine


def proof_of(body, opcode, rewrite, target="nvptx"):
    arguments = "i32 %x, i32 %y, i1 %c, ptr %p, ptr %q, float %f"
    text = f"@g = constant i32 8\ndefine i32 @f({arguments}) {{\n{body.replace('|', chr(10))}\nret i32 %r }}"
    result = dagkit.compile(text, target, rules=[once(opcode, rewrite)], opt_level=0)
    ((_, proof),) = prove_steps(result, [n for n, step in enumerate(result.steps) if step.rule == "mine"])
    return proof


def flagged(opcode, flag):
    return lambda dag, a, b: dag.node(
        opcode, a.type, b if opcode == "add" else a, a if opcode == "add" else b, flags=[flag]
    )


def inner(value):
    return value.operands[0]


WRONG = {
    "one input in four billion": (
        "%r = add i32 %x, %y",
        "add",
        lambda d, x, y: d.select(d.setcc(x, "seteq", 0x1234567), x, y + x),
    ),
    "an invented flag": ("%r = add i32 %x, %y", "add", flagged("add", "nsw")),
    "the other flag": ("%r = add nsw i32 %x, %y", "add", flagged("add", "nuw")),
    "a kept flag": (
        "%r = mul nsw i32 %x, -2147483648",
        "mul",
        lambda d, x, c: d.node("shl", x.type, x, d.constant(31, x.type), flags=["nsw"]),
    ),
    "disjoint bits": (
        "%r = add i32 %x, %y",
        "add",
        lambda d, x, y: d.node("or", x.type, x, y, flags=["disjoint"]),
    ),
    "a missing nuw": ("%a = shl i32 %x, 3|%r = lshr i32 %a, 3", "srl", lambda d, a, c: inner(a)),
    "a missing exact": ("%r = sdiv i32 %x, 4", "sdiv", lambda d, x, c: x.apply("sra", 2)),
    "a new division": ("%r = and i32 %x, %y", "and", lambda d, x, y: (y & x) | (x.apply("udiv", y) & 0)),
    "a new overflow": ("%r = sub i32 0, %x", "sub", lambda d, zero, x: x.apply("sdiv", -1)),
    "a shift too far": (
        "%r = call i32 @llvm.fshl.i32(i32 %x, i32 %x, i32 %y)",
        "fshl",
        lambda d, x, _, y: x << (y & 31) | x >> (32 - (y & 31)),
    ),
    "undef for zero": ("%r = and i32 %x, 0", "and", lambda d, x, zero: d.undef(x.type)),
    "undef for some bits": ("%r = or i32 %x, undef", "or", lambda d, x, undef: undef),
    "undef for an even number": ("%r = mul i32 undef, 2", "mul", lambda d, undef, two: undef + undef),
    "undef, used twice through another node": (
        "%n = trunc i32 %x to i4|%u = xor i4 %n, undef|%m = mul i4 %u, 2|%r = zext i4 %m to i32",
        "mul",
        lambda d, u, two: u + u,
    ),
    "a dropped freeze": ("%r = freeze i32 %x", "freeze", lambda d, x: x),
    "a dropped freeze of undef": ("%r = freeze i32 undef", "freeze", lambda d, undef: undef),
    "poison from the other arm": (
        "%r = select i1 %c, i32 %x, i32 0",
        "select",
        lambda d, c, x, _: d.resize(c, x.type, "sign_extend") & x,
    ),
    "any bits for zeros": (
        "%n = trunc i32 %x to i8|%r = zext i8 %n to i32",
        "zero_extend",
        lambda d, n: d.resize(n, integer(32)),
    ),
    "a user's flag": (
        "%a = or i32 %x, -2147483648|%b = shl nsw i32 %a, 1|%r = add i32 %b, 1",
        "or",
        lambda d, x, c: x & 0x7FFFFFFF,
    ),
    "a second user": (
        "%a = or i32 %x, 256|store i32 %a, ptr %p|%r = and i32 %a, 255",
        "or",
        lambda d, x, c: x,
    ),
    "an address": (
        "%a = or i32 %x, 256|%s = getelementptr i8, ptr %p, i32 %a|store i8 0, ptr %s|%r = and i32 %a, 255",
        "or",
        lambda d, x, c: x,
    ),
    "a loaded value": (
        "%a = load i32, ptr %p|%r = sdiv i32 %a, 4",
        "sdiv",
        lambda d, a, c: a.apply("sra", 2),
    ),
    "the second result": (
        "%s = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %x, i32 %y)|"
        "%o = extractvalue {i32, i1} %s, 1|%r = zext i1 %o to i32",
        "uaddo",
        lambda d, x, y: [x + y, d.setcc(x + y, "setule", x)],
    ),
}
RIGHT = {
    "a dropped flag": ("%r = mul nuw i32 %x, 8", "mul", lambda d, x, c: x << 3),
    "nuw": ("%a = shl nuw i32 %x, 3|%r = lshr i32 %a, 3", "srl", lambda d, a, c: inner(a)),
    "exact": ("%r = sdiv exact i32 %x, 4", "sdiv", lambda d, x, c: x.apply("sra", 2)),
    "known bits": ("%a = lshr i32 %x, 1|%r = sdiv i32 %a, 4", "sdiv", lambda d, a, c: a >> 2),
    "known bits far below": (
        "%a0 = lshr i32 %x, 1|"
        + "".join(f"%a{n + 1} = xor i32 %a{n}, {n + 1}|" for n in range(12))
        + "%r = sdiv i32 %a12, 4",
        "sdiv",
        lambda d, a, c: a >> 2,
    ),
    "bits that nobody sees": ("%a = or i32 %x, 256|%r = and i32 %a, 255", "or", lambda d, x, c: x),
    "bits that no store writes": (
        "%a = or i32 %x, 256|%n = trunc i32 %a to i8|store i8 %n, ptr %p|%r = add i32 %y, 1",
        "or",
        lambda d, x, c: x,
    ),
    "undefined behaviour": (
        "%a = and i32 %x, 255|%r = udiv i32 %a, %a",
        "udiv",
        lambda d, x, _: d.constant(1, x.type),
    ),
    "an overflow that was there": (
        "%r = sdiv i32 %x, -1",
        "sdiv",
        lambda d, x, c: d.node("sub", x.type, d.constant(0, x.type), x, flags=["nsw"]),
    ),
    "a division that was there": (
        "%a = udiv i32 %x, %y|store i32 %a, ptr %p|%r = urem i32 %x, %y",
        "urem",
        lambda d, x, y: x - x.apply("udiv", y) * y,
    ),
    "undef for poison": ("%r = shl i32 %x, 32", "shl", lambda d, x, c: d.undef(x.type)),
    "undef for undef": ("%r = xor i32 %x, undef", "xor", lambda d, x, undef: undef),
    "a choice for undef": ("%r = or i32 %x, undef", "or", lambda d, x, undef: d.constant(-1, x.type)),
    "a choice for a freeze": ("%r = freeze i32 undef", "freeze", lambda d, undef: d.constant(7, undef.type)),
    "a frozen arm": (
        "%r = select i1 %c, i32 %x, i32 0",
        "select",
        lambda d, c, x, _: d.resize(c, x.type, "sign_extend") & x.apply("freeze"),
    ),
    "a frozen value, twice": ("%a = freeze i32 %x|%r = mul i32 %a, 2", "mul", lambda d, a, two: a + a),
    "users that then merge": (
        "%a = shl i32 %x, 1|%b = mul i32 %x, 2|%s = add i32 %a, %y|%t = add i32 %b, %y|%r = xor i32 %s, %t",
        "mul",
        lambda d, x, two: x << 1,
    ),
    "an operand that comes from a float": (
        "%a = fptosi float %f to i32|%r = mul i32 %a, 2",
        "mul",
        lambda d, a, two: a + a,
    ),
    "a stored value": (
        "store i32 8, ptr %p|%a = load i32, ptr %p|%r = mul i32 %x, %a",
        "mul",
        lambda d, x, a: x << 3,
    ),
    "overlapping loads": (
        "%a = load i32, ptr %p|%n = load i8, ptr %p|%b = zext i8 %n to i32|%r = or i32 %a, %b",
        "or",
        lambda d, a, b: a,
    ),
    "a global's alignment": (
        "%a = ptrtoint ptr @g to i32|%r = and i32 %a, 3",
        "and",
        lambda d, a, c: d.constant(0, a.type),
    ),
    "a float's sign": (
        "%g = call float @llvm.fabs.f32(float %f)|%a = bitcast float %g to i32|%r = lshr i32 %a, 31",
        "srl",
        lambda d, a, c: d.constant(0, a.type),
    ),
    "float arithmetic": (
        "%g = fmul float %f, 2.0|%r = bitcast float %g to i32",
        "fmul",
        lambda d, f, two: f.apply("fadd", f),
    ),
    "a dead store": (
        "%s = alloca i32|store i32 1, ptr %s|%r = add i32 %x, 1",
        "store",
        lambda d, chain, value, address: chain,
    ),
}
# Each of these is right, but only by what the prover cannot see. Some inputs that it imagines do not occur.
BEYOND = {
    "a constant global": (
        "%a = load i32, ptr @g|%r = mul i32 %x, %a",
        "mul",
        lambda d, x, a: x << 3,
        "the constant @g",
    ),
}


@pytest.mark.parametrize("target", ["nvptx", "x86"])
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rule_is_refuted(name, target):
    assert proof_of(*WRONG[name], target).status == "refuted"


@pytest.mark.parametrize("target", ["nvptx", "x86"])
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rule_is_proved(name, target):
    proof = proof_of(*RIGHT[name], target)
    assert proof, proof


@pytest.mark.parametrize("name", BEYOND)
def test_what_the_prover_cannot_see_is_neither_proved_nor_refuted(name):
    *case, reason = BEYOND[name]
    proof = proof_of(*case, "x86")
    assert proof.status == "unknown" and reason in proof.reason, proof


def test_a_rule_may_rely_on_what_lies_far_below():
    links = "".join(f"%a{n + 1} = mul i32 %a{n}, %y|" for n in range(30))
    proof = proof_of(
        f"%a0 = shl i32 %x, 1|{links}%r = and i32 %a30, 1", "and", lambda d, a, one: d.constant(0, a.type)
    )
    assert proof.status == "proved"


@pytest.mark.parametrize("target", ["nvptx", "amdgpu", "x86"])
@pytest.mark.parametrize(("rule", "text", "shows_it"), FAULTS["CASES"])
def test_rules_that_seeded_inputs_passed_are_refuted_and_replayed(rule, text, shows_it, target):
    result = dagkit.compile(text, target, rules=[rule])
    verdict = result.check()
    assert verdict.status == "wrong" and verdict.rule == rule.name
    ((x,),) = verdict.counterexample.lanes.values()
    assert result.run("f", x, stage="ir") != result.run("f", x, stage="dag")


def test_sixteen_bits_are_all_tried_where_the_solver_stalls(monkeypatch):
    solve = search.solve

    def stall(conditions, work):
        is_given_inputs = any(z3.is_eq(search.as_z3(condition)) for condition in conditions[1:])
        is_ground = not names_in(z3.And(*conditions))
        return solve(conditions, work) if is_given_inputs or is_ground else search.Answer("unknown")

    def proof(rule, bits):
        result = dagkit.compile(FAULTS["division"](f"i{bits}", 100), "nvptx", rules=[rule])
        return next(prove_steps(result, [n for n, x in enumerate(result.steps) if x.rule == rule.name]))[1]

    monkeypatch.setattr(search, "solve", stall)
    monkeypatch.setattr(refine, "is_impossible", lambda formula, work: False)
    assert proof(divide_by_constant, 16).status == "proved"
    assert proof(FAULTS["multiply_by_reciprocal"], 16).counterexample.inputs["%x"] % 100 == 99
    assert proof(divide_by_constant, 32)[:2] == ("unknown", STALLED)


def test_a_sweep_says_what_it_covered():
    proof = dagkit.prove(signed_divide_by_power_of_two, "%r = sdiv $T %x, $C", widths=[8, 16])
    assert repr(proof).splitlines() == [
        "proved: every step is right for all inputs, in these cases",
        "  i8, all 256 constants: fired on 7, proved on 7",
        "  i16, 107 constants: fired on 15, proved on 15",
    ]


def test_a_sweep_finds_the_one_wrong_constant():
    @dagkit.rule("sdiv")
    def nearly(dag, node):
        x, c = node.operands
        return x.apply("sra", 20) if c.constant == 1 << 20 else None

    proof = dagkit.prove(nearly, "%r = sdiv $T %x, $C", widths=32)
    assert (proof.status, proof.reason) == ("refuted", "nearly is wrong with $T = i32, $C = 1048576")
    assert proof.counterexample.inputs == {"%x": mask(32)} and not proof


def test_a_sweep_over_two_constants():
    template = "%t = mul $T %x, $C ; %r = icmp eq $T %t, $D  ; a comment on %z"
    assert dagkit.prove(FAULTS["divide_both_sides"], template).status == "refuted"
    assert dagkit.prove(merge_shifts, "%a = shl i4 %x, $C\n%r = shl i4 %a, $D").status == "proved"


def test_a_sweep_that_proves_nothing_says_why():
    rule = signed_divide_by_power_of_two
    assert dagkit.prove(rule, "%r = sdiv $T %x, 3")[:2] == (
        "never fired",
        "the divisor is not a power of two",
    )
    late = dagkit.prove(rule, "%r = sdiv $T %x, $C", timeout=0)
    assert late.status == "unknown" and "seconds ran out" in late.reason and not late.covered
    narrow = dagkit.prove(rule, "%a = zext i8 %x to $T  %r = sdiv $T %a, 2", widths=[8, 16])
    assert narrow and narrow.covered[-1] == "i8: left out, since zext cannot turn i8 into i8"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("", "a few instructions"),
        ("sdiv $T %x, $C", "a few instructions"),
        ("%r = sdiv $T %x, $E", r"not \$E"),
        ("%r = sdif $T %x, $C", "sdif"),
        ("%r = sdiv %x, $C", r"not \$C"),
        ("define i8 @f(i8 %x) { %r = sdiv i8 %x, 2 ret i8 %r }", "a few instructions"),
        ("%r = sdiv $T %x, $C  ret $T %r", "without `ret`"),
        (None, "a template"),
    ],
)
def test_a_bad_template_is_refused(template, cause):
    with pytest.raises(dagkit.Error, match=cause):
        dagkit.prove(signed_divide_by_power_of_two, template)


@pytest.mark.parametrize(
    "template",
    ["%1 = sdiv $T %0, 4", "%r = sdiv <2 x $T> %x, splat ($T 4)", "%r = sdiv $T %x, 4  store $T %r, ptr %p"],
)
def test_a_template_may_be_any_straight_code(template):
    assert dagkit.prove(signed_divide_by_power_of_two, template, widths=[16], timeout=None)


def test_z3_loads_only_for_a_proof():
    code = "import dagkit, sys; dagkit.compile('define void @f() { ret void }', 'nvptx').check()"
    code += "; print('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
