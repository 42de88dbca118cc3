"""Small DAGs on which a prover can easily say too much. The brute-force judge confirms each verdict."""

import random

import pytest
from brute_force import Setting, fault
from random_dags import ENTRY, POINTER, Builder
from small_proofs import proofs_of

from dagkit.dag.details import BlockName, MemOperand
from dagkit.dag.types import ch, i1, i8, i16, integer
from dagkit.prove.steps import TOO_LARGE, StepProver
from dagkit.prove.window import Rewrite, changes_in_place
from dagkit.prove.world import World

i2 = integer(2)


@pytest.fixture
def dag():
    builder = Builder(random.Random(0))
    builder.type = i2
    return builder


def observed(dag, value):
    return dag.node("CopyToReg", [ch], ENTRY, dag.register(dag.type_of(value)), value)


def verdicts(dag, root, replaced, may_be_undef="", booleans="zero_or_one"):
    """Of the judge, of the whole claim and, if that proves it, of the shortcut."""
    setting = Setting(dag.names, frozenset("xy"), frozenset(may_be_undef), booleans, is_big_endian=False)
    step = dag.step(dag.snapshot(dag.nodes, root), replaced, setting)
    judged = "refuted" if fault(step.before, step.after, setting, is_lenient=False) else "proved"
    return {judged, *(proof.status for proof in proofs_of(step).values())}


@pytest.mark.parametrize(("extension", "verdict"), [("any_extend", "refuted"), ("zero_extend", "proved")])
def test_a_condition_that_depends_on_undef_must_still_be_a_boolean(dag, extension, verdict):
    x, y = dag.read("x", i2), dag.read("y", i2)
    condition = dag.compare("seteq", i1, x, dag.apply("undef", i2))
    old = dag.apply("select", i2, condition, x, y)
    new = dag.apply("select", i2, dag.apply(extension, i2, condition), x, y)
    assert verdicts(dag, observed(dag, old), {old: new}) == {verdict}


def test_a_load_may_grow_to_the_bytes_of_an_old_store(dag):
    pointer = dag.address("p", 0)
    old, wide = dag.load(ENTRY, pointer, i8), dag.load(ENTRY, pointer, i16)
    store = dag.store((old[0], 1), dag.constant(0, i16), pointer, i16)
    root = dag.node("TokenFactor", [ch], store, observed(dag, old))
    replaced = {old: dag.apply("truncate", i8, wide), (old[0], 1): (wide[0], 1)}
    assert verdicts(dag, root, replaced) == {"proved"}


def test_two_reads_of_a_register_that_is_undef_may_differ(dag):
    x, zero = dag.read("x", i2), dag.constant(0, i2)
    old = dag.apply("and", i2, x, zero)
    again = dag.variant(dag.nodes[x[0]])[x]
    new = dag.apply("xor", i2, x, again)
    assert verdicts(dag, observed(dag, old), {old: new}, may_be_undef="x") == {"refuted"}


def test_a_branch_keeps_the_freeze_of_undef(dag):
    undef = dag.apply("undef", i1)
    frozen = dag.apply("freeze", i1, undef)
    taken, other = (dag.node("BasicBlock", [ch], detail=BlockName(name, 0)) for name in ("then", "else"))
    root = dag.node("br", [ch], dag.node("brcond", [ch], ENTRY, frozen, taken), other)
    assert verdicts(dag, root, {frozen: undef}) == {"refuted"}


def test_the_shortcut_is_not_taken_by_a_step_that_also_raises_an_alignment(dag):
    old = dag.apply("or", i2, dag.read("x", i2), dag.constant(0, i2))
    load = dag.load(ENTRY, dag.address("p", 0), i8)
    root = dag.node("TokenFactor", [ch], observed(dag, old), observed(dag, load))
    step = dag.step(dag.snapshot(dag.nodes, root), {old: dag.read("x", i2)}, setting=None)
    assert changes_in_place(Rewrite(*step[:4]))
    step.after.nodes[load[0]] = dag.nodes[load[0]]._replace(detail=MemOperand("load", i8, align=2))
    assert not changes_in_place(Rewrite(step.before, step.after, step.replaced, [*step.edited, load[0]]))


@pytest.mark.parametrize(("forwarded", "verdict"), [(1, "refuted"), (2, "proved")])
def test_a_volatile_store_overwrites_an_earlier_plain_one(dag, forwarded, verdict):
    pointer, volatile = dag.address("p", 0), MemOperand("store", i8, volatile=True)
    plain = dag.store(ENTRY, dag.constant(1, i8), pointer, i8)
    last = dag.node("store", [ch], plain, dag.constant(2, i8), pointer, detail=volatile)
    load = dag.load(last, pointer, i8)
    root = dag.node("TokenFactor", [ch], (load[0], 1), observed(dag, load))
    assert verdicts(dag, root, {load: dag.constant(forwarded, i8), (load[0], 1): last}) == {verdict}


def test_the_shortcut_does_not_choose_an_address_to_suit_what_is_loaded_from_it(dag):
    address = dag.apply("freeze", POINTER, dag.apply("undef", POINTER))
    loaded = dag.apply("truncate", POINTER, dag.load(ENTRY, address, i8))
    old, zero = dag.apply("xor", POINTER, loaded, address), dag.constant(0, POINTER)
    step = dag.step(dag.snapshot(dag.nodes, observed(dag, old)), {old: zero}, setting=None)
    assert not StepProver(World()).holds_nearby(Rewrite(*step[:4]), has_undef=True)


def test_a_wrong_value_is_not_followed_through_a_large_block(dag):
    x = dag.read("x", i2)
    value = old = dag.apply("xor", i2, x, dag.constant(1, i2))
    for _ in range(100):
        value = dag.apply("mul", i2, value, x)
    step = dag.step(dag.snapshot(dag.nodes, observed(dag, value)), {old: x}, setting=None)
    assert StepProver(World()).prove(Rewrite(*step[:4]), has_undef=False)[:2] == ("unknown", TOO_LARGE)


def test_poison_may_not_become_a_condition_that_is_no_boolean(dag):
    x, y = dag.apply("freeze", i2, dag.read("x", i2)), dag.read("y", i2)
    old = dag.apply("or", i2, x, x, flags=["disjoint"])  # 0, or poison
    root = observed(dag, dag.apply("select", i2, old, x, y))
    assert verdicts(dag, root, {old: dag.apply("add", i2, x, x)}) == {"refuted"}
