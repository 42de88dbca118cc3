"""The small displays that lessons use."""

import pytest

import dagkit
from dagkit.view import show
from dagkit.view.text import diff_rows, highlight
from dagkit.view.widget import Bundled, progress

HOSTILE = "<img src=x onerror=1>|{"


def test_source_is_highlighted_and_its_text_is_plain():
    shown = show.source(progress)
    assert repr(shown).startswith("def progress(")
    assert '<span class="k">def</span>' in shown._repr_html_()


def test_users_text_stays_text():
    for shown in (
        show.ir(HOSTILE),
        show.asm(HOSTILE),
        show.diff("", HOSTILE),
        show.table([HOSTILE], [[HOSTILE]]),
    ):
        assert "<img" not in shown._repr_html_()
        assert HOSTILE in repr(shown)


def test_highlighting_keeps_every_line_in_its_place():
    assert len(highlight('\n\n; a\n@s = constant [1 x i8] c"\n"\n\n', "llvm")) == 6


def test_renumbered_registers_are_told_from_other_changes():
    rows = diff_rows("not %r1, %r0\nadd %r2, 1\nret", "neg %r1, %r0\nnot %r2, %r1\nadd %r3, 2\nret", "ptx")
    assert [row["mark"] for row in rows] == ["new", "edited", "deleted", "new", ""]
    assert rows[1]["was"] == "not %r1, %r0"


def test_a_diff():
    assert repr(show.diff("a\nb\n", "a\nc\n", ("off", "on"))) == "--- off\n+++ on\n...\n a\n-b\n+c"
    assert repr(show.diff("a", "a")) == "No difference."


def test_a_table_aligns_numbers_to_the_right():
    assert repr(show.table(["name", "stores"], [("off", 73), ("on", 5)])) == (
        "name  stores\noff       73\non         5"
    )


def test_a_plot_is_a_picture_with_its_numbers_as_text():
    plot = show.plot([1, 2], {"on": [5, 5], "off": [10, 20]}, x="size", y="stores")
    assert plot._repr_png_().startswith(b"\x89PNG")
    assert repr(plot) == "stores\nsize  on  off\n   1   5   10\n   2   5   20"


def test_a_widget_bundles_its_view_a_picture_and_a_text():
    class Example(Bundled):
        def still(self):
            return b"picture"

        def summary(self):
            return "text"

    bundle = Example([])._repr_mimebundle_()
    assert (bundle["image/png"], bundle["text/plain"]) == (b"picture", "text")
    assert "application/vnd.jupyter.widget-view+json" in bundle


def test_progress_is_silent_outside_a_notebook(capsys):
    assert list(progress([1, 2, 3])) == [1, 2, 3]
    assert capsys.readouterr().out == ""


def test_source_finds_dagkits_own_definitions_by_name():
    shown = repr(show.source("multiply_by_power_of_two", "CSEMap.find"))
    assert shown.startswith('@rule("mul")\ndef multiply_by_power_of_two(')
    assert "\ndef find(self" in shown
    with pytest.raises(dagkit.Error, match="'nonesuch' is not defined"):
        show.source("nonesuch")


@pytest.mark.parametrize("target", ["nvptx", "amdgpu", "x86"])
def test_source_finds_the_rule_of_every_step(target):
    steps = dagkit.compile(dagkit.example("one-loop"), target).steps
    for step in {step.rule: step for step in steps}.values():
        assert step.source.strip().split("\n")[-1].strip() in repr(show.source(step.rule))
