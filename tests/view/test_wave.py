"""The wave widget's kernel side."""

import re

import pytest
from widget_driver import BRANCH, drive

import dagkit
from dagkit.targets.amdgpu.attributes import SIGNATURES

SPIN = """define i32 @spin(i32 %n) {
entry:
  br label %loop
loop:
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %loop
exit:
  ret i32 7
}
"""


def test_each_lane_is_on_only_in_its_own_arm():
    run = dagkit.wave(BRANCH, inputs=[6, 7, 8, 9])._player.run
    assert [lane["result"] for lane in run["lanes"]] == ["4", "22", "5", "28"]
    masks = {run["blocks"][block]["name"]: run["moments"][start]["exec"] for start, _, block in run["visits"]}
    assert (masks["%halve"], masks["%grow"], masks["%done"]) == ("1010", "0101", "1111")


def test_without_its_restore_a_lane_stays_off():
    wave = dagkit.wave(BRANCH, "step", [6, 7, 8, 9], ["nomem"])
    wave.controls["nomem"].value = ("end.cf",)
    assert wave.wrong_lanes == [0, 2] and "exec is still off for lanes 0, 2" in repr(wave)
    assert wave.still().startswith(b"\x89PNG")


def test_every_setting_gives_a_run_or_a_reason():
    drive(dagkit.wave(BRANCH, switches=["annotator", "cf_cse", "nomem", "convergent", "side_effects"]))


def test_a_wave_that_never_ends_is_reported():
    wave = dagkit.wave(SPIN, inputs=[0, 1])
    assert "does not end" in repr(wave) and "no answer for lane" in repr(wave)


def test_lanes_are_added_and_bad_inputs_change_nothing():
    wave = dagkit.wave(BRANCH, inputs=[6, 7])
    wave._receive({"lanes": 1})
    wave._receive({"lanes": 64})
    assert len(wave.inputs) == 64 and wave.inputs[1][0] == 7 and not wave.wrong_lanes
    before = repr(wave)
    for message in ({"lanes": 65}, {"lanes": None}, {"lane": 0, "parameter": 0, "text": "x"}):
        wave._receive(message)
    assert repr(wave) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"function": "stop"}, "step"),
        ({"inputs": []}, "1 to 64"),
        ({"inputs": [()]}, "needs a value"),
        ({"target": "nvptx"}, "only AMDGPU"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(dagkit.Error, match=message):
        dagkit.wave(BRANCH, **arguments)


GRID = ["cf_cse", "nomem", "convergent", "side_effects"]
WRITE_EXEC = ("if", "else", "loop", "end.cf")


def flip(wave, attribute, name):
    control = wave.controls[attribute]
    control.value = tuple(each for each in control.options if each in {*control.value} ^ {name})


def expected_effect(attribute, name):
    if attribute != "nomem" and name in WRITE_EXEC:
        return r"No effect: `SI_\w+` writes exec"
    if attribute == "nomem" and name in WRITE_EXEC:
        return rf"goes wrong in lane.*: \d {'moved above' if name in ('if', 'else') else 'deleted'}"
    if (attribute, name) == ("convergent", "if.break"):
        return r"No effect: .*it reads \$exec"
    if attribute == "convergent":
        harm = "is still right" if name == "else.break" else "goes wrong in lane"
        return rf"{harm}.*moved from `finish`.*before"
    if attribute == "nomem":
        return r"still has 22 mask.*: \d merged by machine CSE.*before: \d merged in the DAG"
    return r"from 22 to 2[3-9] mask.*: \d merged in the DAG, \d left alone \(before: .*machine CSE"


def test_each_of_the_21_boxes_shows_its_effect_or_says_why_it_has_none(subtests):
    wave = dagkit.wave(dagkit.example("branch-in-a-loop"), inputs=[8, 5, 4, 3], switches=GRID)
    for attribute in GRID[1:]:
        for name in SIGNATURES:
            with subtests.test(f"{attribute} {name}"):
                flip(wave, attribute, name)
                effect = " ".join(wave.effect)
                flip(wave, attribute, name)
                assert re.search(expected_effect(attribute, name), effect), effect


def test_an_effect_accounts_for_every_call():
    wave = dagkit.wave(BRANCH, switches=GRID)
    flip(wave, "nomem", "if")
    assert "1 moved above other work in its block, 1 left alone (before: 2 left alone)" in wave.effect[-1]


def test_a_set_may_be_given_in_any_order():
    wave = dagkit.wave(BRANCH, switches=GRID)
    wave.controls["nomem"].value = ("end.cf", "else.break", "break", "if.break")
    assert "deleted as unused" in wave.effect[0]


def test_an_effect_depends_on_the_rest_of_the_grid():
    wave = dagkit.wave(BRANCH, switches=GRID, cf_cse=False)
    flip(wave, "convergent", "break")
    assert "No effect" in wave.effect[-1] and "side effects" in wave.effect[-1]


def test_the_function_that_shows_an_effect_can_be_run_and_left():
    wave = dagkit.wave(BRANCH, inputs=[6, 7], switches=GRID)
    flip(wave, "convergent", "break")
    assert not wave.wrong_lanes
    for request in ({"explain": True}, {"open": "showcase"}):
        wave._receive(request)
    assert "@count_up" in repr(wave) and wave.wrong_lanes == [2]
    wave._receive({"open": "own"})
    assert "@step" in repr(wave) and [row[0] for row in wave.inputs] == [6, 7]


@pytest.mark.parametrize("switches", [GRID, ["cf_cse", "nomem"]])
def test_cf_cse_is_ticked_only_over_the_grid_of_the_patch(switches):
    wave = dagkit.wave(BRANCH, switches=switches)
    patch, tick = wave.result.asm, wave.controls["cf_cse"]
    flip(wave, "nomem", "end.cf")
    assert not tick.value and wave.result.options["cf_cse"].convergent  # the rows not shown stay as they are
    flip(wave, "nomem", "end.cf")
    assert tick.value
    flip(wave, "nomem", "end.cf")
    tick.value = True
    assert "end.cf" not in wave.controls["nomem"].value and wave.result.asm == patch
    assert not dagkit.wave(BRANCH, switches=switches, nomem=["loop"]).controls["cf_cse"].value


def test_a_call_that_has_been_deleted_is_not_said_to_be_protected():
    wave = dagkit.wave(BRANCH, switches=GRID)
    flip(wave, "nomem", "loop")
    flip(wave, "convergent", "loop")
    assert "deleted as unused" in wave.effect[-1] and "writes exec" not in wave.effect[-1]
