"""dagkit's own rules are proved: those on integers at every width, and those on floats, memory and chains."""

import re
from pathlib import Path

import float_templates
import memory_templates
import pytest
from integer_templates import FOR_COMBINES, FOR_EXPANSIONS, function

import dagkit
from dagkit.backend import NVPTX, i64
from dagkit.dag.legalizer import expand_floats, expand_integers, expand_pairs, promote
from dagkit.dag.legalizer import memory as awkward_accesses
from dagkit.dag.rule import rules_of
from dagkit.dag.rules import algebra, chains, constants, extensions, memory, selects, store_merging
from dagkit.patches import store_merging as patched_merging
from dagkit.patches import store_retval
from dagkit.prove.proof import WORK
from dagkit.prove.steps import prove_steps

COMBINES, EXPANSIONS = rules_of(algebra, constants, extensions, selects), rules_of(expand_integers)
# The narrowest width at which the solver may stall on a rule's step for an opcode. docs/proofs.md lists them.
TOO_HARD = {
    ("expand_signed_division", "sdiv"): 16,
    ("expand_signed_high_product", "mulhs"): 16,
    ("expand_unsigned_high_product", "mulhu"): 64,
    ("expand_multiply_with_overflow", "smulo"): 32,
    ("expand_multiply", "mul"): 64,
    ("promote_operation", "sdiv"): 16,
    ("promote_operation", "srem"): 16,
    ("expand_pair_to_float", "sint_to_fp"): 64,
    ("expand_pair_to_float", "uint_to_fp"): 64,
    ("expand_float_to_pair", "fp_to_sint"): 64,
    ("expand_float_to_pair", "fp_to_uint"): 64,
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
    ours = {rule.function for rule in (*COMBINES, *EXPANSIONS, *rules_of(promote, expand_pairs))}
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
                if key not in seen and is_easy and not any(type.is_float for type in (*old.types, *types)):
                    seen.add(key)
                    indices.append(index)
            nodes.update((node.id, node) for node in (*step.added, *step.changed))
        for index, proof in prove_steps(result, indices, 9 * WORK):
            if not proof:
                yield result.steps[index].rule, bits, template, proof


def test_every_integer_rule_is_proved_at_every_width():
    seen = set()
    assert [step for bits in (8, 16, 32, 64) for step in stalled_or_wrong(bits, seen)] == []
    names = {rule.name for rule in (*COMBINES, *EXPANSIONS, *rules_of(promote, expand_pairs))}
    assert names.difference(NOT_ON_INTEGERS.split(), (key[0] for key in seen)) == {"expand_multiply"}


def proved_rules(results, rules):
    """The names of these rules that made a step. Each such step must be proved."""
    functions, names = {rule.function for rule in rules}, set()
    for result in results:
        indices = [index for index, step in enumerate(result.steps) if step.code in functions]
        for index, proof in prove_steps(result, indices, 9 * WORK):
            assert proof, (result.steps[index].rule, result.source)
            names.add(result.steps[index].rule)
    return names


def test_every_rule_on_memory_and_chains_is_proved():
    rules = rules_of(memory, chains, store_merging, awkward_accesses, patched_merging)
    rules += [promote.promote_load, promote.promote_store]
    results = (
        dagkit.compile(text, target, **switches) for text, target, switches in memory_templates.compilations()
    )
    assert proved_rules(results, rules) == {rule.name for rule in rules}


def test_the_store_of_an_undefined_result_may_be_dropped():
    text = "define {i32, i64} @f(i32 %x) { %r = insertvalue {i32, i64} undef, i32 %x, 0 ret {i32, i64} %r }"
    assert proved_rules([dagkit.compile(text, "nvptx")], store_retval.AFTER) == {"drop_undefined_result"}


def test_accesses_of_64_bits_are_proved_on_a_target_without_such_registers():
    rules = [expand_pairs.lower_extending_load, expand_pairs.lower_truncating_store]
    text = "define void @f(ptr %p) { %v = load i33, ptr %p %w = xor i33 %v, 1 store i33 %w, ptr %p ret void }"
    assert proved_rules([dagkit.compile(text, Narrow)], rules) == {rule.name for rule in rules}


@pytest.mark.parametrize("type", ["float", "double"])
def test_every_rule_on_floats_is_proved(type):
    expansions = rules_of(expand_floats)  # as combines, they meet every type
    rules = [*expansions, promote.promote_int_to_float, promote.promote_float_to_int]
    texts = float_templates.functions(type)
    results = (dagkit.compile(text, "nvptx", rules=expansions, opt_level=0) for text in texts)
    assert proved_rules(results, rules) == {rule.name for rule in rules}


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
