"""Lesson 8's wave agrees with the GCN simulator, and what lesson 9 says of its runs is so."""

from itertools import product

import pytest
from lessons import ROOT

import dagkit
from dagkit.course import filecheck
from dagkit.course import sixty_four_lanes as lesson8
from dagkit.course import which_intrinsics_may_be_merged as lesson9
from dagkit.course.lanes import IRWave, else_, end_cf, if_
from dagkit.course.machinery.control_flow import LEVELS, annotate, excerpt, nest, read

BREAKS = ["break", "if.break", "else.break"]


def results(annotated, rows):
    run = IRWave(read(annotated), rows, left_overs=True)
    assert list(run.moments())[-1].exec == set(range(len(rows)))
    return run.results


@pytest.mark.parametrize("kinds", [*product(LEVELS, repeat=2), ("loop", "else", "loop")], ids="-".join)
def test_sets_of_lanes_give_what_the_ir_and_the_assembly_give(kinds):
    source, x = nest(*kinds), list(range(32))
    compiled = dagkit.compile(source)
    on_sets = results(annotate(source), [(each,) for each in x])
    assert on_sets == compiled.run("f", x, stage="ir") == compiled.run("f", x)


@pytest.mark.parametrize("name", ["early-exit", "two-tries"])
def test_the_two_breaks_of_2016(name):
    source, x = dagkit.example(name), list(range(1, 14))
    compiled = dagkit.compile(source)
    wanted = compiled.run(next(iter(compiled.functions)), x, stage="ir")
    assert results(annotate(source, annotator="2016"), [(each,) for each in x]) == wanted


@pytest.mark.parametrize(("annotator", "wanted"), [("2016", [5, 5]), ("sound", [4, 5])])
def test_sets_of_lanes_show_the_lost_lane(annotator, wanted):
    assert (
        results(annotate(dagkit.example("many-exits"), annotator=annotator), [(100, 0), (100, 1)]) == wanted
    )


def test_an_if_that_returns_the_old_exec_is_told_what_to_return():
    def save_all(wave, condition):
        before, wave.exec = wave.exec, set(wave.exec & condition)
        return before

    def restore_all(wave, before):
        wave.exec = before

    assert "the lanes that it turns off" in lesson8.if_and_end_cf.check([save_all, restore_all]).message


def test_a_wrong_exec_is_told_who_changed_it_and_how():
    def replace_exec(wave, waiting):
        wave.exec = waiting

    feedback = lesson8.if_and_end_cf.check([if_, replace_exec])
    assert "should be `{0, 1}`. Your `end.cf` changed it from `{0, 1}` to `{}`." in feedback.message


@pytest.mark.parametrize(
    ("exercise", "answer", "reply"),
    [
        (lesson8.if_and_end_cf, [lambda wave, condition: None, end_cf], "not a set of lanes"),
        (lesson8.if_and_end_cf, if_, "a list of functions"),
        (lesson8.the_else, [else_], "a function for else"),
        (lesson8.the_restores, {"nowhere": "%5"}, "no block named"),
        (lesson8.the_restores, {"entry": "%5"}, "before the mask for it has been computed"),
        (lesson8.the_restores, {"join": "%4"}, "those are `%phi.broken`, `%2`, `%5`, `%6`."),
        (lesson8.if_and_end_cf, [if_, lambda wave, waiting: wave.exec | waiting], "assign to `wave.exec`"),
        (lesson8.if_and_end_cf, [lambda *each: if_(*each) & set(), end_cf], "should return"),
        (lesson9.the_table, {"nomem": BREAKS}, "with the keys"),
        (lesson9.the_table, {"nomem": ["endcf"], "side_effects": [], "convergent": []}, "a list of names"),
    ],
)
def test_an_answer_of_the_wrong_form_is_told_so(exercise, answer, reply):
    feedback = exercise.check(answer)
    assert feedback.status == "wrong"
    assert reply in repr(feedback)


def test_a_table_that_does_no_harm_passes_and_is_told_where_it_differs():
    feedback = lesson9.the_table.check({"nomem": BREAKS, "side_effects": [], "convergent": "break"})
    assert feedback.passed
    assert "`convergent` and `side_effects`" in feedback.message


@pytest.mark.parametrize(("name", "is_harmful"), [("loop", True), ("end.cf", True), ("if", False)])
def test_the_flips_that_the_grid_suggests(name, is_harmful):
    wave = dagkit.wave(dagkit.example("branch-in-a-loop"), inputs=[8, 5, 4, 3], nomem=[*BREAKS, name])
    assert bool(wave.wrong_lanes) == is_harmful


def test_with_break_in_an_arm_the_even_lanes_count_too_far():
    source, x = dagkit.example("break-before-a-branch"), [2, 3, 4, 5]
    right, wrong = (dagkit.compile(source, convergent=each).run("count_up", x) for each in (["break"], []))
    assert [got > wanted for got, wanted in zip(wrong, right)] == [True, False, True, False]


def test_the_patch_moves_an_or_out_of_the_inner_loop():
    def ors(patch):
        asm = dagkit.compile(dagkit.example("nested-loops"), annotator="2016", cf_cse=patch).asm
        return [repr(excerpt(asm, block)).count("s_or_b64") for block in ("Flow", "Flow1")]

    assert (ors(False), ors(True)) == ([3, 1], [2, 2])


def test_lesson_9s_count_and_its_test_of_the_assembly():
    lesson = (ROOT / "lessons" / "09-which-intrinsics-may-be-merged.md").read_text(encoding="utf-8")
    test = lesson.split('test = r"""')[1].split('"""')[0]
    before, after = (
        dagkit.compile(dagkit.example("many-exits"), "amdgpu", annotator="2016", cf_cse=patch).asm
        for patch in (False, True)
    )
    assert f"The function has {before.count('s_or_b64')} `s_or_b64`" in lesson
    assert filecheck(test, after) and not filecheck(test, before)
