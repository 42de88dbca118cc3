"""The def-use graph of PointerReplacer's walk, and the matrix of inputs against select checks."""

import pytest

import dagkit
from dagkit.view.def_use import looked_at, pointer_values

NAMES = ("cast-or-loaded", "two-casts", "foreign-arm", "loaded-private")
INPUTS = {name: dagkit.example(f"select-{name}") for name in NAMES}


def fate(result):
    return "left alone" if "alloca" in result.ir else "rewritten"


def spaces(steps, index):
    return {value.name or value.opcode: value.space for value in pointer_values(steps, index)}


def test_pointers_change_their_space_as_they_are_rewritten():
    steps = dagkit.optimize(INPUTS["cast-or-loaded"], "instcombine").steps
    moved = {"%g1": 5, "%g2": 5, "%m": 5, "memcpy": None}
    kept = {"%arg": 4, "%a": 0, "%b": 0, "%s": 0, "%v": None}
    assert spaces(steps, 0) == kept | moved
    assert spaces(steps, len(steps) - 1) == kept | {"%g1": 4, "%g2": 4}
    assert spaces(steps, len(steps) - 2)["%m"] == 5  # though nothing uses it any more
    for index, step in enumerate(steps):
        if "now points into" in step.reason:
            assert (
                spaces(steps, index - 1)[f"%{step.focus[0]}"],
                spaces(steps, index)[f"%{step.focus[0]}"],
            ) == (5, 4)


def test_the_walk_visits_every_user_once():
    steps = dagkit.optimize(INPUTS["cast-or-loaded"], "instcombine").steps
    visits = [looked_at(pointer_values(steps, i), s)[0] for i, s in enumerate(steps) if s.rule == "collect"]
    assert sorted(each.name or each.opcode for each in visits) == [
        "%a",
        "%b",
        "%g1",
        "%g2",
        "%s",
        "%v",
        "memcpy",
    ]


def test_a_phi_has_its_arms_and_a_hostile_name_stays_text():
    ir = INPUTS["loaded-private"].replace(
        "%s = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %b",
        "br i1 %c, label %x, label %y\nx: br label %y\ny: %s = phi ptr addrspace(5) [%a, %x], [%b, %0]",
    )
    ir = ir.replace("%b,", '%"<img src=x>|{",').replace("%b =", '%"<img src=x>|{" =')
    explorer = dagkit.explore(ir, passes="instcombine")
    (phi,) = (each for each in pointer_values(explorer.result.steps, 0) if each.opcode == "phi")
    assert phi.operands == ["%a", '%"<img src=x>|{"']
    svg = explorer._browser.frame["panels"][0]["svg"]
    assert "&lt;img" in svg and "<img" not in svg


def test_a_crash_is_a_result_that_marks_the_select():
    explorer = dagkit.explore(INPUTS["loaded-private"], ["select_check"], passes="instcombine")
    explorer.controls["select_check"].value = "pr98987"
    assert explorer.result is None and "invalid select" in explorer.error.cause
    sound, landed = (panel["svg"] for panel in explorer._browser.frame["panels"])
    assert "cannot follow" in sound and "cannot be rebuilt" in landed
    assert explorer.still().startswith(b"\x89PNG")


def test_the_matrix_follows_an_edit_and_takes_a_learners_check():
    matrix = dagkit.matrix(INPUTS, "select_check", fate, passes="instcombine", select_check=lambda *_: False)
    assert matrix.cells["loaded-private"] == {
        "yours": "left alone",
        "sound": "left alone",
        "pr98987": "✗ invalid select",
        **dict.fromkeys(["pr98456_rev3", "pr98456_rev1", "none"], "✗ null arm"),
    }
    frames = []
    matrix.explorer._browser.observe(frames.append, "frame")
    matrix._buttons["loaded-private", "none"].click()
    assert len(frames) == 1
    assert "null arm" in matrix.explorer.error.cause
    matrix.explorer.source = INPUTS["two-casts"]
    assert matrix.cells["loaded-private"] == matrix.cells["two-casts"]
    assert matrix._buttons["loaded-private", "none"].description == "rewritten"


def test_a_matrix_needs_inputs_and_a_switch_with_values():
    with pytest.raises(dagkit.Error, match="at least one"):
        dagkit.matrix({}, "cse", fate)
    with pytest.raises(dagkit.Error, match="no list of values"):
        dagkit.matrix(INPUTS, "alias_depth", fate, passes="instcombine")
