"""Chain analysis and store merging, under each of the four strategies.

Set DAGKIT_SEEDS to try more random programs.
"""

import ctypes
import random
import re

import pytest
from judges import judge, load_library, run, seeds
from store_programs import STRATEGIES, Program, byte_stores, random_mix

import dagkit
from dagkit.dag import alias
from dagkit.dag.rules import store_merging
from dagkit.patches.catalog import SWITCHES

SEEDS = seeds(40)
LENGTHS = (16, 24, 32, 64, 128, 256)
ROWS = {  # where real LLVM differs, its row is beside ours
    ("ascending", "none"): [2, 5, 6, 12, 25, 49],  # LLVM 7: 2, 5, 6, 13, 25, 53
    ("ascending", "d31068"): [2, 6, 7, 11, 19, 35],
    ("ascending", "r346432"): [2, 3, 4, 8, 16, 32],
    ("descending", "none"): [2, 6, 7, 15, 31, 60],  # LLVM 7: 2, 6, 7, 15, 31, 62
    ("descending", "d31068"): [2, 6, 7, 15, 31, 60],
    ("descending", "r346432"): [2, 6, 7, 11, 24, 86],  # LLVM 8: 2, 6, 7, 11, 25, 100
}
each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def stores(source, **settings):
    return dagkit.compile(str(source), **settings).stats["stores"]


def checked(source, **settings):
    result = dagkit.compile(str(source), **settings)
    assert (verdict := result.check(count=12)), verdict
    return result


def reasons(result):
    return "\n".join(each.reason for each in result.missed)


def fill(offsets, type="i8", base="%p", program=None, volatile=()):
    program = program or Program()
    for offset in offsets:
        program.store(type, f"{offset + 1}{'.5' * (type == 'float')}", base, offset, offset in volatile)
    return program


def copy(count, source="%q", distance=0, batch=1):
    program = Program()
    for start in range(0, count, batch):
        values = {at: program.load("i8", source, at) for at in range(start, start + batch)}
        for at, value in values.items():
            program.store("i8", value, "%p", at + distance)
    return program


# How many stores are left


@pytest.mark.parametrize(("order", "strategy"), ROWS)
def test_rows(order, strategy):
    assert [stores(byte_stores(order, n), store_chains=strategy) for n in LENGTHS] == ROWS[order, strategy]


@pytest.mark.parametrize("order", ["ascending", "descending", "shuffled"])
@pytest.mark.parametrize("count", [*LENGTHS, 2560])
def test_any_order_merges_fully(order, count):
    judge("cc")
    result, memory = dagkit.compile(byte_stores(order, count)), bytearray(count)
    result.run("f", memory, 0)
    assert result.stats["stores"] == count // 8
    assert list(memory) == [(offset * 7 + 1) % 100 for offset in range(count)]


def test_the_record_grows_no_faster_than_the_input():
    def edits(count):
        steps = dagkit.compile(byte_stores("descending", count)).steps
        return sum(len(node.operands) + 1 for step in steps for node in (*step.added, *step.changed))

    assert edits(1280) <= 12 * edits(128)


def test_any_order_beats_real_llvm():
    asm = run(judge("llc"), "-mtriple=x86_64-linux-gnu", stdin=byte_stores("descending", 256))
    assert len(re.findall(r"\(%rdi\)", asm)) == 146


def test_a_deeper_search_merges_more():
    source = byte_stores("ascending", 64)
    assert [stores(source, store_chains="none", alias_depth=n) for n in (2, 6, 18, 64)] == [63, 49, 12, 8]
    assert stores(source, alias_depth=0) == 8


def test_nothing_merges_at_o0():
    assert stores(byte_stores("ascending", 16), opt_level=0) == 16


# What merges


@each_strategy
def test_three_sources_merge(strategy):
    lanes = Program()
    vector = lanes.load("<4 x float>", "%q", 0)
    for lane in range(4):
        lanes.store("float", lanes.define(f"extractelement <4 x float> {vector}, i32 {lane}"), "%p", 4 * lane)
    for program, loads in (fill(range(8)), 0), (fill([0, 4], "float"), 0), (copy(8, batch=8), 1), (lanes, 1):
        stats = checked(program, store_chains=strategy).stats
        assert (stats["loads"], stats["stores"]) == (loads, 1)


@each_strategy
def test_base_plus_index_plus_offset(strategy):
    program = Program()
    index = program.define(f"and i64 {program.load('i64', '%q', 0)}, 15")
    fill(range(4), base=program.address("%p", index), program=program)
    assert checked(program, store_chains=strategy).stats["stores"] == 1


@each_strategy
def test_only_different_objects_are_stepped_over(strategy):
    for first, second, left in ("@a", "@b", 2), ("%p", "%q", 4), ("%p", "@a", 4):
        program = Program()
        for offset in range(2):
            fill([offset], base=second, program=fill([offset], base=first, program=program))
        assert checked(program, store_chains=strategy).stats["stores"] == left


@each_strategy
def test_a_copy_merges_only_if_it_cannot_overlap(strategy):
    assert checked(copy(4, "%p", distance=8), store_chains=strategy).stats["stores"] == 1
    assert checked(copy(4, "%q"), store_chains=strategy).stats["stores"] == 4


def test_only_any_order_mixes_sizes():
    program = fill([1], "i16", program=fill([0, 3]))
    assert checked(program).stats["stores"] == 1
    assert stores(program, store_chains="none") == 3


@each_strategy
def test_volatile_stores_stay_as_they_are(strategy):
    offsets = [3, 1, 2, 0, 0]
    result = checked(fill(offsets, volatile=offsets), store_chains=strategy)
    assert [int(each or 0) for each in re.findall(r"movb .*, (\d*)\(%rdi\)", result.asm)] == offsets
    assert "a volatile store is never merged" in reasons(result)


def test_every_rule_fires_and_keeps_the_behaviour():
    program, fired = fill(range(24)), set()
    program.store("i8", program.load("i8", "%p", 20), "%p", 40)
    for strategy in STRATEGIES:
        for source in program, fill([5, 4, 3, 9, 1], program=copy(4, "%p", 8)):
            fired |= {step.rule for step in checked(source, store_chains=strategy).steps}
    switch = SWITCHES["store_chains"]
    wanted = {rule.name for strategy in STRATEGIES for rule in switch.resolve(strategy)}
    assert wanted | {"forward_distant_store", "simplify_token_factor"} <= fired


# Giving up, refusing, and going wrong


def test_giving_up_is_recorded():
    source = byte_stores("descending", 32)
    assert "more steps than alias_depth, which is 18" in reasons(dagkit.compile(source, store_chains="none"))
    assert "not below all those seen" in reasons(dagkit.compile(source, store_chains="r346432"))
    assert not dagkit.compile(source).missed


@each_strategy
def test_the_cycle_check_is_needed(strategy, monkeypatch):
    result = checked(dagkit.example("store-cycle"), store_chains=strategy)
    assert result.stats["stores"] == 3
    assert "would make a cycle" in reasons(result)
    monkeypatch.setattr(store_merging.CycleCheck, "permits", lambda self, stores: True)
    with pytest.raises(dagkit.Error, match="cycle"):
        dagkit.compile(dagkit.example("store-cycle"), store_chains=strategy)


def across_a_load():
    program = fill([0])
    value = program.load("i16", "%q", 0)
    fill([1], program=program).store("i16", value, "%p", 9)
    return str(program)


def test_a_store_merged_across_an_aliasing_load_is_caught_and_named():
    @dagkit.rule("store")
    def merge_across_load(dag, node):
        load = node.operands[0].node
        if load.opcode != "load" or load.chain.opcode != "store" or node.operands[1].constant is None:
            return None
        first = load.chain.node
        wide = first.detail.type._replace(bits=16)
        value = dag.constant(node.operands[1].constant << 8 | first.operands[1].constant, wide)
        merged = dag.store(first.chain, value, first.operands[2], first.detail.part(wide, 0))
        return {first.results[0]: merged, node.results[0]: node.chain}

    assert checked(across_a_load()).stats["stores"] == 3
    verdict = dagkit.compile(across_a_load(), rules=[merge_across_load]).check()
    assert (verdict.ok, verdict.rule) == (False, "merge_across_load")


def test_alias_analysis_that_is_too_hopeful_is_caught(monkeypatch):
    monkeypatch.setattr(alias.BaseIndexOffset, "may_overlap", lambda self, other: self == other)
    verdict = dagkit.compile(across_a_load(), store_chains="r346432").check()
    assert (verdict.ok, verdict.rule) == (False, "parallelize_chained_stores")


# A learner's walk in place of D31068's


def test_a_walk_that_ignores_order_helps_descending_stores():
    def whole_chain(store):
        found = []
        while store := store.previous:
            found.append(store)
        return found

    assert checked(byte_stores("descending", 64), store_chains=whole_chain).stats["stores"] == 11


def never_ends(store):
    while store.previous:
        pass


@pytest.mark.parametrize(
    ("walk", "message"),
    [(never_ends, "never ends"), (lambda s: s.next, "AttributeError"), (lambda s: 3, "must return a list")],
)
def test_a_broken_walk_is_refused_by_name(walk, message):
    with pytest.raises(dagkit.Error, match=f"the chain walk {walk.__name__}.*{message}"):
        dagkit.compile(byte_stores("ascending", 32), store_chains=walk)


# Random programs


def bytes_left(library, seed, distance):
    memory = ctypes.create_string_buffer(random.Random(seed).randbytes(256), 256)
    library[f"f{seed}"](ctypes.byref(memory, 64), ctypes.byref(memory, 64 + distance))
    return memory.raw


@each_strategy
def test_random_mixes_leave_the_same_bytes_as_real_llvm(strategy, tmp_path):
    source = "".join(random_mix(seed).function(f"f{seed}") for seed in SEEDS)
    ours = load_library(dagkit.compile(source, store_chains=strategy).asm, tmp_path / "ours.so")
    real = load_library(run(judge("llc"), "-mtriple=x86_64-linux-gnu", stdin=source), tmp_path / "real.so")
    for seed in SEEDS:
        for distance in (*range(-17, 18), 100):
            assert bytes_left(ours, seed, distance) == bytes_left(real, seed, distance), (seed, distance)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_mixes_keep_every_chain_that_matters(seed):
    """The DAG runs in any order that its chains allow, and the order of volatile accesses is compared."""
    bases = [("%p",), ("%p", "%q"), ("@a", "@b", "%s"), ("%p", "@a")][seed // 4 % 4]
    checked(
        random_mix(seed, bases),
        store_chains=STRATEGIES[seed % 4],
        alias_depth=(18, 4, 99)[seed % 3],
        cse=seed % 5 > 0,
    )
