"""The wave widget's kernel side."""

import pytest
from widget_driver import BRANCH, drive

import dagkit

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
