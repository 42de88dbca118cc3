"""dagkit's own integer rules are proved at every width, and wrong variants of them are refuted."""

import ast
import copy
import inspect
import os
import random
import re
import sys
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import pytest
from integer_templates import FOR_COMBINES, FOR_EXPANSIONS, LOOK_ALIKES, function

import dagkit
from dagkit.backend import NVPTX, i64
from dagkit.dag.legalizer import expand_integers, expand_pairs, promote
from dagkit.dag.rule import Rule, rules_of
from dagkit.dag.rules import algebra, constants, extensions, selects
from dagkit.ops import mask
from dagkit.prove.proof import WORK
from dagkit.prove.steps import prove_steps

COMBINES, EXPANSIONS = rules_of(algebra, constants, extensions, selects), rules_of(expand_integers)
# The narrowest width at which the solver may stall on a rule's step for an opcode. docs/proofs.md lists them.
TOO_HARD = {
    ("divide_by_constant", "udiv"): 32,
    ("divide_by_constant", "urem"): 32,
    ("expand_signed_division", "sdiv"): 16,
    ("expand_signed_high_product", "mulhs"): 16,
    ("expand_unsigned_high_product", "mulhu"): 64,
    ("expand_saturating_shift", "sshlsat"): 64,
    ("expand_multiply_with_overflow", "smulo"): 32,
    ("expand_multiply", "mul"): 64,
    ("expand_count", "ctpop"): 64,
    ("promote_operation", "sdiv"): 16,
    ("promote_operation", "srem"): 16,
}
NOT_ON_INTEGERS = """bitcast_once expand_pair_to_float expand_float_to_pair promote_int_to_float
    promote_float_to_int promote_load promote_store promote_branch lower_extending_load lower_truncating_store
    refuse_long_division"""


class Narrow(NVPTX):
    """A target without 64-bit registers."""

    triple = "nvptx-nvidia-cuda"

    def __init__(self, *arguments):
        self.register_classes = {type: cls for type, cls in self.register_classes.items() if type != i64}
        super().__init__(*arguments)


@dagkit.rule("urem")
def by_way_of_halves(dag, node):
    """No IR gives these nodes, nor a whole that is at once taken apart."""
    x, y = node.operands
    if dag.phase != "combine":
        return None
    half = x.type._replace(bits=x.type.bits // 2)
    low, high = (dag.node("extract_element", half, x, dag.constant(n, half)) for n in (0, 1))
    again = dag.node(
        "extract_element", half, dag.node("build_pair", x.type, high, low), dag.constant(1, half)
    )
    whole = dag.node("build_pair", x.type, again, high)
    for opcode in ("rotl", "rotr", "abds", "abdu", "avgflooru", "avgceilu"):
        whole ^= x.apply(opcode, y)
    return whole ^ x.apply("ctlz_zero_undef") ^ y.apply("cttz_zero_undef")


def through_memory(text):
    """NVPTX's convention needs 64-bit registers, so the arguments are loaded and the result is stored."""
    type, arguments, body = re.match(r"(?s)define (.*?) @f\((.*?)\) \{(.*)ret ", text).groups()
    loads = [f"{name} = load volatile {its}, ptr %p" for its, name in map(str.split, arguments.split(", "))]
    return f"define void @f(ptr %p) {{ {' '.join(loads)} {body} store {type} %r, ptr %p ret void }}"


def compilations(bits):
    for template in FOR_COMBINES:
        yield template, "nvptx", []
    for template in FOR_EXPANSIONS:
        yield template, "nvptx", EXPANSIONS  # as combines, they meet every width
        for target in {8: ["nvptx"], 16: ["amdgpu"], 32: [], 64: ["amdgpu", Narrow]}[bits]:
            yield template, target, []
    yield "%r = urem $T %x, %y", "nvptx", [by_way_of_halves, expand_integers.expand_as_recorded]
    yield "%r = urem $T %x, %y", "nvptx", [by_way_of_halves, expand_pairs.take_half]


def stalled_or_wrong(bits, seen):
    """A legalizer's step is proved once for each opcode and types."""
    ours = {each.function for each in (*COMBINES, *EXPANSIONS, *rules_of(promote, expand_pairs))}
    for template, target, rules in compilations(bits):
        text = function(template, bits) or ""
        try:
            result = dagkit.compile(
                through_memory(text) if target is Narrow else text, target, rules=rules, opt_level=0
            )
        except dagkit.Unsupported:
            continue
        nodes, indices = {}, []
        for index, step in enumerate(result.steps):
            if step.code in ours and step.rule not in NOT_ON_INTEGERS.split():
                old = nodes[step.replaced[0][0][0]]
                types = [nodes[id].types[n] for id, n in old.operands]
                is_combine = template in FOR_COMBINES and step.phase == "combine"
                key = (step.rule, old.opcode, old.types, *types, is_combine and template)
                is_easy = old.types[0].bits < TOO_HARD.get(key[:2], 65)
                if key not in seen and is_easy and not any(each.is_float for each in (*old.types, *types)):
                    seen.add(key)
                    indices.append(index)
            nodes.update((node.id, node) for node in (*step.added, *step.changed))
        for index, proof in prove_steps(result, indices, 3 * WORK):
            if not proof:
                yield result.steps[index].rule, bits, template, proof


def test_every_integer_rule_is_proved_at_every_width():
    seen = set()
    assert [each for bits in (8, 16, 32, 64) for each in stalled_or_wrong(bits, seen)] == []
    names = {each.name for each in (*COMBINES, *EXPANSIONS, *rules_of(promote, expand_pairs))}
    assert names.difference(NOT_ON_INTEGERS.split(), (key[0] for key in seen)) == {"expand_multiply"}


def test_the_docs_list_what_is_too_hard():
    text = (Path(__file__).parents[2] / "docs" / "proofs.md").read_text()
    rows = [line for line in text.splitlines() if line.startswith("| `")]
    for (name, opcode), bits in TOO_HARD.items():
        assert any(f"`{name}`" in row and f"`{opcode}`" in row and f"i{bits}" in row for row in rows)


@pytest.mark.parametrize("target", ["nvptx", "amdgpu", "x86"])
@pytest.mark.parametrize("type", ["i1", "i8", "i64", "float", "double", "ptr"])
def test_the_arm_that_stands_for_undef_is_frozen(type, target):
    text = (
        f"define {type} @f(i1 %c, {type} %x) {{ %r = select i1 %c, {type} undef, {type} %x ret {type} %r }}"
    )
    result = dagkit.compile(text, target)
    assert "freeze" in str(result.dag("combine")) and result.check(count=4).ok


def mutations(node):
    """Wrong variants of one piece of syntax: operands swapped, a constant off by one, a condition dropped."""
    match node:
        case ast.BinOp(op=ast.Sub() | ast.LShift() | ast.RShift()):
            yield "swap", ast.BinOp(node.right, node.op, node.left)
        case ast.IfExp():
            yield "swap", ast.IfExp(node.test, node.orelse, node.body)
            yield "drop", node.body
        case ast.Call(func=ast.Attribute(attr="select"), args=[condition, a, b]):
            yield "swap", ast.Call(node.func, [condition, b, a], [])
        case ast.Call(func=ast.Attribute(attr="setcc"), args=[a, code, ast.Name() as b, *rest]):
            yield "swap", ast.Call(node.func, [b, code, a, *rest], [])
        case ast.Tuple(elts=[ast.Name() as a, ast.Name() as b, *rest], ctx=ast.Store()):
            yield "swap", ast.Tuple([b, a, *rest], node.ctx)
        case ast.Constant(value=int(number)):
            yield from (("constant", ast.Constant(number + step)) for step in (-1, 1))
        case ast.BoolOp():
            for index in range(len(node.values)):
                yield "drop", ast.BoolOp(node.op, [*node.values[:index], *node.values[index + 1 :]] * 2)
        case ast.If(orelse=[]):
            yield "drop", ast.Pass()


def mutants(rule):
    tree = ast.parse(inspect.getsource(rule.function))
    tree.body[0].decorator_list = []
    for position, node in enumerate(ast.walk(tree)):
        for kind, variant in mutations(node):
            mutant = copy.deepcopy(tree)
            victim = list(ast.walk(mutant))[position]
            victim.__class__, victim.__dict__ = type(variant), vars(variant)
            namespace = dict(vars(sys.modules[rule.function.__module__]))
            exec(ast.unparse(ast.fix_missing_locations(mutant)), namespace)
            change = f"{kind}: {ast.unparse(node).splitlines()[0]}  ->  {ast.unparse(variant)}"
            yield Rule(namespace[rule.name], rule.opcodes), change


@cache
def programs():
    """Each function, with the opcodes that it has when a rule is tried on it."""
    texts = filter(None, (function(each, 8) for each in (*FOR_COMBINES, *FOR_EXPANSIONS, *LOOK_ALIKES)))
    results = [(text, dagkit.compile(text, "nvptx", rules=EXPANSIONS)) for text in texts]
    return [(text, {node.opcode for step in result.steps for node in step.added}) for text, result in results]


def runs_wrong(result):
    """The judge that knows nothing of the prover: the interpreter against the assembly, on many inputs."""
    arguments = [each.type.bits for each in result.module.functions["f"].arguments]
    rng = random.Random(0)
    pools = [
        [*range(9), -1, -2, mask(n - 1), 1 << n - 1, *(rng.getrandbits(n) for _ in range(9))]
        for n in arguments
    ]
    inputs = [tuple(each & mask(n) for each, n in zip(row, arguments)) for row in product(*pools)]
    return result.check(inputs=rng.sample(inputs, min(len(inputs), 200)) or None).counterexample is not None


def fate(mutant):
    """What the prover makes of a mutant. If it finds nothing, the mutant is run."""
    fired = []
    for text, opcodes in programs():
        if opcodes.isdisjoint(mutant.opcodes):
            continue
        try:
            result = dagkit.compile(text, "nvptx", rules=[mutant, *EXPANSIONS])
        except Exception:
            return "crashes"
        indices = [index for index, step in enumerate(result.steps) if step.code is mutant.function]
        if any(proof.status == "refuted" for _, proof in prove_steps(result, indices, work=300_000)):
            return "refuted"
        fired += [result] * bool(indices)
    return "missed" if any(map(runs_wrong, fired[:: len(fired) // 6 + 1])) else "harmless"


def test_wrong_variants_of_our_rules_are_refuted(monkeypatch):
    """`DAGKIT_MUTANTS=1000 pytest -s` tries them all, and prints the share."""
    monkeypatch.setattr("dagkit.check.own_steps.OwnSteps.prove", lambda own: None)
    rules = [each for each in (*COMBINES, *EXPANSIONS) if not re.match("bitcast|build_|extract_", each.name)]
    everyone = [each for rule in rules for each in mutants(rule)]
    count = min(int(os.environ.get("DAGKIT_MUTANTS", 20)), len(everyone))
    fates = Counter()
    for mutant, change in random.Random(1).sample(everyone, count):
        fates[outcome := fate(mutant)] += 1
        if outcome in ("missed", "harmless"):
            print(outcome, mutant.name, change)
    print(f"{dict(fates)}: {fates['refuted'] / (fates['refuted'] + fates['missed']):.0%} caught")
    assert fates["refuted"] >= count // 4 and not fates["missed"]
