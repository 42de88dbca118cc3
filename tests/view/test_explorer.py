"""The explorer's kernel side, driven as the controls and the browser drive it."""

import json
from pathlib import Path
from threading import Event

import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from judges import DATA

import dagkit
from dagkit.patches.catalog import SWITCHES
from dagkit.view import runs
from dagkit.view.magic import register

EXAMPLES = Path(dagkit.__file__).parent / "examples"
PAIR = """target triple = "nvptx64-nvidia-cuda"
define {i32, i32} @pair(i32 %x) {
  %y = mul i32 %x, 8
  %r = insertvalue {i32, i32} undef, i32 %y, 1
  ret {i32, i32} %r
}
"""


def shown(explorer):
    """What the browser has been sent, which must be JSON."""
    return json.loads(json.dumps({key: getattr(explorer._browser, key) for key in ("overview", "frame")}))


def go(explorer, **place):
    explorer._receive({"go": place, "serial": explorer._browser.overview["serial"]})


def test_the_result_follows_a_control():
    explorer = dagkit.explore(PAIR, switches=["cse", "store_retval_elim"])
    assert explorer.result.asm.count("st.param") == 1
    explorer.controls["store_retval_elim"].value = False
    assert explorer.result.asm == dagkit.compile(PAIR, store_retval_elim=False).asm
    before, now = shown(explorer)["overview"]["sides"]
    assert (before["title"], now["title"]) == ("Before: store_retval_elim=on", "Now: store_retval_elim=off")
    assert any(row["mark"] == "new" and "st" in row["html"] for row in now["output"])


def test_a_flip_and_back_keeps_the_place():
    steps = dagkit.compile(PAIR).steps
    rule = next(step.rule for step in steps if step.phase == "combine" and "StoreRetval" in step.source)
    explorer = dagkit.explore(PAIR, switches=["store_retval_elim"], phase=rule)
    start = explorer.step
    assert steps[start].rule == rule
    explorer.controls["store_retval_elim"].value = False
    on, off = shown(explorer)["frame"]["panels"]
    assert on["rule"] == rule and "rule" not in off
    explorer.controls["store_retval_elim"].value = True
    assert explorer.step == start


@pytest.mark.parametrize(
    ("name", "keywords"),
    [("undef-returns", {}), ("select-two-casts", {}), ("casts-to-two-spaces", {"opt_level": 0})],
)
def test_every_step_can_be_shown(name, keywords):
    explorer = dagkit.explore(EXAMPLES / f"{name}.ll", **keywords)
    for index, step in enumerate(explorer.result.steps):
        explorer.step = index
        (panel,) = shown(explorer)["frame"]["panels"]
        assert panel["reason"] == step.reason and (panel.get("rows") or panel["nodes"])
        assert "svg" in panel or not step.root


def test_each_kind_of_control_has_its_kind_of_value():
    explorer = dagkit.explore(PAIR, switches=list(SWITCHES), cse="off", alias_depth="6", nomem="if,loop")
    values = {name: control.value for name, control in explorer.controls.items()}
    assert (values["cse"], values["alias_depth"], values["nomem"]) == (False, 6, ("if", "loop"))
    assert values["store_chains"] == "any_order"


def test_the_grid_follows_the_preset_and_the_checkboxes():
    explorer = dagkit.explore(PAIR, switches=["cf_cse", "nomem", "convergent", "side_effects"])
    assert explorer.controls["nomem"].value == ("break", "if.break", "else.break")
    explorer.controls["cf_cse"].value = False
    assert explorer.controls["nomem"].value == ()
    boxes = {getattr(each, "tooltip", None): each for each in explorer._board.rows[1].children}
    assert not boxes["nomem: break"].value
    boxes["nomem: end.cf"].value = True
    assert explorer.result.options["nomem"] == {"end.cf"}


def test_a_bad_edit_is_a_result_and_a_good_one_recovers():
    explorer = dagkit.explore(PAIR)
    explorer.source = PAIR.replace("mul", "mull")
    assert explorer.result is None and ":3:" in str(explorer.error)
    assert shown(explorer)["overview"]["sides"][0]["message"] == str(explorer.error)
    assert explorer.still().startswith(b"\x89PNG") and "error" in repr(explorer)
    explorer.source = PAIR.replace("mul", "xor")
    assert "xor" in explorer.result.asm and explorer.error is None


def test_a_rule_that_raises_after_an_edit_is_shown():
    @dagkit.rule("xor")
    def careless(dag, node):
        return node.operands[5]

    explorer = dagkit.explore(PAIR, rules=[careless])
    explorer.source = PAIR.replace("mul", "xor")
    assert "IndexError" in shown(explorer)["overview"]["sides"][0]["message"]


def test_a_miscompile_gets_a_verdict_with_its_step():
    explorer = dagkit.explore(EXAMPLES / "casts-to-two-spaces.ll", ["addrspacecast_cse"], opt_level=0)
    explorer.controls["addrspacecast_cse"].value = False
    assert explorer._browser.verdicts == []
    explorer._receive({"check": True})
    explorer._checker.join()
    on, off = explorer._browser.verdicts
    assert (on["status"], off["status"]) == ("tested", "wrong")
    assert off["step"] == explorer.verdict.step is not None


def test_real_llvm_stands_beside_dagkit_at_the_same_phase():
    explorer = dagkit.explore(PAIR, llvm=True, phase="select")
    ours, real = shown(explorer)["frame"]["panels"]
    assert ours["phase"] == real["phase"] == "select" and real["function"] == "pair"
    both, alone = (each.still()[16:20] for each in (explorer, dagkit.explore(PAIR, [], phase="select")))
    assert int.from_bytes(both) > int.from_bytes(alone)  # the widths of the PNGs


def test_real_llvm_shows_ir_that_dagkit_refuses():
    ir = "define x86_fp80 @f(x86_fp80 %x) {\n %y = fadd x86_fp80 %x, %x\n ret x86_fp80 %y\n}"
    explorer = dagkit.explore(ir, llvm=True)
    frame = shown(explorer)["frame"]
    assert explorer.error and frame["lead"] == 1 and "f80" in frame["panels"][1]["svg"]


def test_the_output_means_something_without_a_kernel():
    first, second = (dagkit.explore(PAIR, ["cse"])._repr_mimebundle_() for _ in range(2))
    assert first["text/plain"] == second["text/plain"] and "cse=on" in first["text/plain"]
    assert first["image/png"].startswith(b"\x89PNG")


def test_it_opens_on_a_block_and_stays_there_after_a_flip():
    explorer = dagkit.explore(EXAMPLES / "many-exits.ll", ["cf_cse"], target="amdgpu", block="%retry")
    explorer.controls["cf_cse"].value = False
    assert [(each["block"], each["phase"]) for each in shown(explorer)["frame"]["panels"]] == [
        ("retry", "build")
    ] * 2
    explorer._receive({"unfold": True})
    explorer.controls["cf_cse"].value = True
    assert not any(each["folds"] for each in shown(explorer)["frame"]["panels"])
    assert "%exit" in shown(dagkit.explore(PAIR, block="exit"))["overview"]["notice"]


def test_wrong_arguments_are_named():
    with pytest.raises(dagkit.Error, match="store_retval_elim"):
        dagkit.explore(PAIR, switches=["retval"])
    with pytest.raises(dagkit.Error, match="retval"):
        dagkit.explore(PAIR, retval=False)
    assert "pair" in shown(dagkit.explore(PAIR, function="pear"))["overview"]["notice"]
    assert "combine" in shown(dagkit.explore(PAIR, phase="combin"))["overview"]["notice"]


def test_the_cell_magic():
    shell = InteractiveShell()
    register(shell, dagkit.explore)
    explorer = shell.run_cell_magic("dagkit", "cse store_retval_elim=off opt_level=0", PAIR)
    assert list(explorer.controls) == ["cse"] and explorer.result.asm.count("st.param") == 2
    explorer = shell.run_cell_magic("dagkit", "annotator=2016 record_lookups=False", PAIR)
    assert explorer.controls["annotator"].value == "2016" and not explorer.result.options["record_lookups"]


def test_a_flip_finds_the_first_step_that_differs():
    explorer = dagkit.explore(PAIR, ["store_retval_elim", "machine_cse"])
    for setting, side in ((False, 0), (True, 1)):
        explorer.controls["store_retval_elim"].value = setting
        fork = shown(explorer)["overview"]["fork"]
        go(explorer, **fork)
        assert shown(explorer)["frame"]["panels"][side]["rule"] == "drop_undefined_result"
    explorer.controls["machine_cse"].value = False
    assert shown(explorer)["overview"]["fork"] is None


def test_a_slow_verdict_does_not_hold_up_a_step_or_outlive_its_run(monkeypatch):
    explorer, may_finish = dagkit.explore(PAIR, ["cse"]), Event()
    monkeypatch.setattr(explorer._comparison, "verdicts", lambda: [may_finish.wait()])
    explorer._receive({"check": True})
    checker = explorer._checker
    explorer.step = 2
    assert shown(explorer)["frame"]["panels"][0]["index"] == 2
    explorer.controls["cse"].value = False
    may_finish.set()
    checker.join()
    assert explorer._browser.verdicts == []


def test_a_number_has_a_slider_and_can_go_beyond_its_end():
    explorer = dagkit.explore(PAIR, ["alias_depth"])
    number, slider, _ = explorer._board.rows[0].children[0].children
    assert slider.value == 18 and slider.options.index(4) / len(slider.options) > 0.15
    slider.value = 3
    assert explorer.result.options["alias_depth"] == number.value == 3
    number.value = 1000
    assert explorer.result.options["alias_depth"] == 1000 == slider.value
    assert shown(explorer)["overview"]["sides"][0]["title"] == "Before: alias_depth=3"


def test_each_side_has_its_own_table_of_lookups():
    keywords = {"opt_level": 0, "record_lookups": True, "phase": "cancel_addition"}
    explorer = dagkit.explore(EXAMPLES / "casts-to-two-spaces.ll", ["addrspacecast_cse"], **keywords)
    explorer.controls["addrspacecast_cse"].value = False
    on, off = (panel["lookups"][2] for panel in shown(explorer)["frame"]["panels"])
    assert on == ["(addrspacecast, i64, t2, [0 -> 3])", "none", "miss: keep the edited node"]
    assert off == ["(addrspacecast, i64, t2)", "t11 (addrspacecast, i64, t2)", "hit: merge into t11"]


def test_a_pasted_dump_is_explored_and_its_pictures_are_saved(tmp_path):
    dump = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()
    explorer = dagkit.explore(dump)
    assert explorer.result is explorer.error is None and not explorer.controls
    assert "sdiv" in shown(explorer)["frame"]["panels"][0]["svg"]
    for name, start in (("a.svg", b"<?xml"), ("a.png", b"\x89PNG"), ("a.dot", b"digraph")):
        explorer.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


def test_what_was_not_read_of_llvms_dump_is_reported_beside_it(monkeypatch):
    real = runs.run_llvm(PAIR, runs.Flags())
    real.dump = real.dump.replace("= shl ", "= shl ?! ", 1)
    monkeypatch.setattr(runs, "run_llvm", lambda *_: real)
    _, llvm = shown(dagkit.explore(PAIR, llvm=True))["overview"]["sides"]
    assert "?!" in " ".join(llvm["notes"])


def test_a_picture_is_the_same_whoever_runs_the_cell():
    bundle, _ = DisplayFormatter().format(dagkit.compile(PAIR).dag())
    assert 'class="dk-picture"' in bundle["text/html"] and "image/png" in bundle


def test_without_llvmlite_dagkits_side_is_still_shown(monkeypatch):
    monkeypatch.setattr("dagkit.llvm.runner.has_llvm", lambda: False)
    explorer = dagkit.explore(PAIR, llvm=True)
    assert explorer.result.asm and "llvmlite" in shown(explorer)["overview"]["sides"][1]["message"]
