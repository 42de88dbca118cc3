"""r281786: what the control-flow intrinsics' attributes allow, and what goes wrong when they lie."""

import random
import re

import pytest
from judges import assemble, shared

import dagkit
from dagkit.targets.amdgpu.attributes import SIGNATURES

BREAKS = "break,if.break,else.break"
ANNOTATED, MANY_EXITS = dagkit.example("many-exits.annotated"), dagkit.example("many-exits")
TWO_LANES = [(100, 0, bytearray(4)), (100, 1, bytearray(4))]
ONE_ARM = """
define i32 @f(i32 %x) {
entry:
  %small = icmp ult i32 %x, 4
  br i1 %small, label %arm, label %join
arm:
  %triple = mul i32 %x, 3
  br label %join
join:
  %chosen = phi i32 [ %triple, %arm ], [ 7, %entry ]
  %result = add i32 %chosen, 1
  ret i32 %result
}"""


def build(source, **settings):
    result = dagkit.compile(source, "amdgpu", **settings)
    assemble(result)
    return result


def ors(result):
    return result.asm.count("s_or_b64")


def reasons(records, rule):
    return " ".join(each.reason for each in records if each.rule == rule)


def exit_rounds(result, xs, ys):
    """many_exits returns its counter's bits as a float."""
    return [round(each / 2.0**-149) for each in result.run("many_exits", xs, ys, bytearray(4))]


@pytest.mark.parametrize(
    ("source", "annotator"), [(ANNOTATED, "sound"), (MANY_EXITS, "2016")], ids=["llvm5", "ours"]
)
def test_the_patch_removes_four_ors_and_changes_no_result(source, annotator):
    on, off = (build(source, annotator=annotator, cf_cse=each) for each in (True, False))
    assert ors(off) - ors(on) >= 4
    assert "it has side effects" in reasons(off.missed, "machine_cse")
    rng = random.Random(0)
    xs, ys = ([rng.randrange(12) for _ in range(64)] for _ in "xy")
    assert exit_rounds(on, xs, ys) == exit_rounds(off, xs, ys)


@pytest.mark.parametrize(
    ("settings", "merged_by"),
    [
        ({"cf_cse": False, "nomem": BREAKS}, "the DAG"),
        ({"nomem": ""}, "machine_cse"),
        ({"nomem": "", "machine_cse": False}, None),
        ({"nomem": "", "side_effects": "if.break"}, None),
    ],
)
def test_either_attribute_lets_the_five_merge(settings, merged_by):
    result = build(ANNOTATED, **settings)
    assert ors(result) - ors(build(ANNOTATED)) == (0 if merged_by else 4)
    assert bool(reasons(result.steps, "machine_cse")) == (merged_by == "machine_cse")


@pytest.mark.parametrize("cf_cse", [True, False])
def test_the_2016_annotator_loses_a_lane(cf_cse):
    old, sound = (build(MANY_EXITS, annotator=each, cf_cse=cf_cse) for each in ("2016", "sound"))
    assert exit_rounds(old, [100, 100], [0, 1]) == exit_rounds(build(ANNOTATED), [100, 100], [0, 1]) == [5, 5]
    assert exit_rounds(old, [100], [0]) == [4]
    assert exit_rounds(sound, [100, 100], [0, 1]) == [4, 5]
    assert "in lane 0" in str(old.check(inputs=TWO_LANES))
    assert sound.check(inputs=TWO_LANES) and sound.check()


def test_without_a_chain_end_cf_vanishes_and_lanes_stay_off():
    right, wrong = build(ONE_ARM), build(ONE_ARM, nomem=f"{BREAKS},end.cf")
    assert "s_or_b64 exec, exec" in right.asm and "s_or_b64 exec, exec" not in wrong.asm
    assert right.run("f", [1, 9]) == [4, 8]
    assert wrong.run("f", [1, 9])[0] == 4 and wrong.run("f", [1, 9])[1] != 8
    assert re.search(r"differs: +the result, in lane \d", str(wrong.check()))


def test_without_a_chain_loop_vanishes_and_the_loop_runs_once():
    wrong = build(MANY_EXITS, nomem=f"{BREAKS},loop")
    assert "s_cbranch_execnz" not in wrong.asm
    assert exit_rounds(wrong, [100], [0]) == [1]
    assert "lower_divergent_branch" in str(wrong.check())


def test_without_a_chain_if_turns_lanes_off_too_early():
    assert build(ONE_ARM, nomem=f"{BREAKS},if").run("f", [1, 9])[1] != 8


@pytest.mark.parametrize("seed", range(12))
def test_every_setting_compiles(seed):
    rng = random.Random(seed)
    settings = {
        name: rng.sample(list(SIGNATURES), rng.randint(0, 7))
        for name in ("nomem", "convergent", "side_effects")
    }
    for source in (ANNOTATED, MANY_EXITS, dagkit.example("break-before-a-branch")):
        assert build(source, annotator="2016", **settings).stats["instructions"] > 10


def test_convergent_keeps_break_out_of_an_arm():
    source = dagkit.example("break-before-a-branch")
    guarded, unguarded = build(source), build(source, convergent="")
    assert "break is convergent" in reasons(guarded.missed, "sink_into_arm")
    assert "break may touch memory" in reasons(build(source, cf_cse=False).missed, "sink_into_arm")
    assert guarded.run("count_up", [2, 3]) == [1, 101] and guarded.check()
    assert unguarded.run("count_up", [2, 3]) == [2, 101] and not unguarded.check()
    assert "moves there" in reasons(unguarded.steps, "sink_into_arm")


def test_convergent_changes_nothing_for_what_the_annotator_writes():
    assert build(MANY_EXITS, annotator="2016", convergent="").asm == build(MANY_EXITS, annotator="2016").asm


def test_what_writes_exec_stays_in_place_even_without_side_effects():
    assert build(ANNOTATED, side_effects="").asm == build(ANNOTATED).asm


EARLY = """
define i32 @f(i32 %x, i32 %y) {
entry:
  %triple = mul i32 %x, 3
  %small = icmp ult i32 %y, 4
  br i1 %small, label %arm, label %join
arm:
  %again = mul i32 %x, 3
  %sum = add i32 %again, %triple
  br label %join
join:
  %result = phi i32 [ %sum, %arm ], [ 7, %entry ]
  ret i32 %result
}"""


def test_a_vector_instruction_reads_exec_so_it_is_neither_merged_nor_moved():
    result = build(EARLY, ir_cse=False)
    assert result.asm.count("v_mul_lo_u32") == 2
    assert all("it reads $exec" in reasons(result.missed, rule) for rule in ("machine_cse", "machine_sink"))


def test_a_scalar_instruction_sinks_into_the_arm_that_needs_it():
    result = build(EARLY.replace("@f(i32 %x", "@f(i32 inreg %x"))
    assert re.search(r"%arm\n\ts_mul_i32", result.asm) and result.check()


def inner_loop_ors(result):
    """In multi_else_break, from the inner loop's join to its branch."""
    return re.search(r"(?s); %Flow\n(.*?)s_cbranch_execnz", result.asm)[1].count("s_or_b64")


def test_the_patch_own_test_is_about_sinking():
    source = shared("patches/multilevel-break.ll")
    on, off = (build(source, annotator="2016", cf_cse=each) for each in (True, False))
    assert list(on.functions) == list(build(source).functions) == ["multi_else_break", "multi_if_break_loop"]
    calls = [each.intrinsic for each in on.module.functions["multi_else_break"].instructions()]
    assert calls.count("amdgcn.else.break") == 2
    assert (inner_loop_ors(on), inner_loop_ors(off)) == (2, 3)
    assert re.search(
        "SI_ELSE_BREAK[^`]*` is only needed .* leaves the loop", reasons(on.steps, "machine_sink")
    )
    assert "but it has side effects" in reasons(off.missed, "machine_sink")
    assert inner_loop_ors(build(source, annotator="2016", nomem="", machine_cse=False)) == 2
    assert inner_loop_ors(build(source, annotator="2016", side_effects="else.break")) == 3
