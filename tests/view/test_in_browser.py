"""The explorer in JupyterLab and the exported page, used as a learner uses them."""

import re
from pathlib import Path

import pytest
from browser import browser, lab, page  # noqa: F401
from judges import DATA
from playwright.sync_api import expect
from widget_driver import BRANCH

import dagkit
from dagkit.errors import Source
from dagkit.view.page import dump_page

# ruff: noqa: F811
HOSTILE = "<img src=x onerror=1>|{"
SOURCE = """target triple = "nvptx64-nvidia-cuda"
define {i32, i32} @pair(i32 %x, i32 %z) {
  %y = mul i32 %x, 8
  %w = add i32 %y, %z
  %r = insertvalue {i32, i32} undef, i32 %w, 1
  ret {i32, i32} %r
}
"""
HOSTILE_SOURCE = f"""target triple = "nvptx64-nvidia-cuda"
define i32 @f(ptr %"{HOSTILE}") {{
"</script>{HOSTILE}":
  %v = load i32, ptr %"{HOSTILE}"
  br label %"b{HOSTILE}"
"b{HOSTILE}":
  ret i32 %v
}}
"""


def start(lab, page, *cells):
    lab.open(page, ["import dagkit", *cells])
    lab.run_all(page)
    expect(page.locator(".dk-viewer")).to_be_visible()


def press(page, name):
    page.locator(".dk-viewer").get_by_role("button", name=name, exact=True).click()


def go_to_phase(page, name):
    page.locator(".dk-phases").get_by_role("button", name=name, exact=True).click()
    expect(page.locator(".dk-phases [aria-current=true]")).to_have_text(name)


def node(page, opcode):
    return page.locator(".dk-side:visible").last.locator("g.node", has_text=re.compile(rf"\s{opcode}\s"))


def check_stepping_and_selection(page):
    counter, why = page.locator(".dk-counter"), page.locator(".dk-why").first
    first = int(counter.inner_text().split()[1])
    press(page, "Next step (→)")
    expect(counter).to_contain_text(f"step {first + 1} ")
    page.keyboard.press("ArrowLeft")
    expect(counter).to_contain_text(f"step {first} ")

    node(page, "mul").click()
    expect(page.locator(".dk-inspector")).to_contain_text("integer product")
    expect(page.locator(".dk-input .dk-selected:visible")).to_have_text("  %y = mul i32 %x, 8")
    expect(page.locator(".dk-output .dk-selected")).to_contain_text("shl.b32")

    press(page, "multiply_by_power_of_two")
    expect(why).to_contain_text("In LLVM: DAGCombiner::visitMUL")
    expect(node(page, "mul")).to_contain_text("replaced by")
    page.get_by_role("tab", name="Rule's source").click()
    expect(page.get_by_role("tabpanel", name="Rule's source")).to_contain_text("def multiply_by_power_of_two")
    go_to_phase(page, "select")
    expect(page.locator(".dk-inspector")).to_contain_text("shl.b32")  # the selection has followed
    page.locator(".dk-bar input").fill("0")
    expect(page.locator(".dk-listing").first).to_contain_text("insertvalue")


def check_names_stay_text(page):
    """On every step. The page fixture would also see the request for an image."""
    page.locator(".dk-bar input").fill("0")
    texts = []
    for step in range(int(page.locator(".dk-bar input").get_attribute("max")) + 1):
        expect(page.locator(".dk-counter")).to_contain_text(f"step {step} ")
        assert page.locator(".dk-viewer img").count() == 0
        texts += page.locator(".dk-sheet").all_text_contents()
        page.keyboard.press("ArrowRight")
    assert any("<img src=x" in text for text in texts)
    expect(page.get_by_role("tabpanel", name="IR")).to_contain_text(HOSTILE)


def test_stepping_selecting_flipping_and_editing(lab, page):
    start(lab, page, f"dagkit.explore({SOURCE!r}, ['cse', 'store_retval_elim'])")
    check_stepping_and_selection(page)

    output = page.get_by_role("tabpanel", name="Output", exact=True)
    go_to_phase(page, "combine")
    expect(node(page, "NVPTXISD::StoreRetval")).to_have_count(1)
    expect(output).not_to_contain_text("func_retval0+0")
    page.get_by_role("checkbox", name="store_retval_elim").click()
    expect(page.locator(".dk-side:visible")).to_have_count(2)
    expect(node(page, "NVPTXISD::StoreRetval")).to_have_count(2)
    expect(output.locator(".dk-new", has_text="func_retval0+0")).to_have_count(1)
    expect(page.locator(".dk-verdict.dk-right")).to_have_count(2)

    press(page, "Edit the IR")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(SOURCE.replace("add", "ad"))  # key by key: JupyterLab must take none of them
    page.keyboard.press("Shift+Enter")
    expect(output).to_contain_text(":4:8: error:")
    page.locator(".dk-editor").fill(SOURCE.replace("add", "xor"))
    press(page, "Done editing")
    expect(output).to_contain_text("xor.b32")
    expect(node(page, "xor")).to_have_count(1)


def test_the_first_wrong_step_and_real_llvm(lab, page):
    example = (Path(dagkit.__file__).parent / "examples" / "casts-to-two-spaces.ll").read_text()
    start(lab, page, f"%%dagkit addrspacecast_cse opt_level=0\n{example}")
    page.get_by_role("checkbox", name="addrspacecast_cse").click()
    press(page, "Go to the first wrong step")
    expect(node(page, "addrspacecast").filter(has_text="replaced by")).to_have_count(1)
    page.get_by_role("combobox", name="Compare with").select_option("llvm")
    expect(page.locator(".dk-title").last).to_contain_text("LLVM 22")
    expect(node(page, "addrspacecast")).to_have_count(2)


def test_a_hostile_name_in_the_explorer(lab, page):
    start(lab, page, f"dagkit.explore({HOSTILE_SOURCE!r}, llvm=True)")
    check_names_stay_text(page)


def test_the_wave_steps_takes_new_inputs_and_loses_lanes(lab, page):
    source = BRANCH.replace("%n", f'%"{HOSTILE}"').replace("%grow,", f'%"g{HOSTILE}",')
    source = source.replace("%grow]", f'%"g{HOSTILE}"]').replace("grow:", f'"g{HOSTILE}":')
    start(lab, page, f"dagkit.wave({source!r}, 'step', [6, 7, 8, 9], ['nomem'])")
    headline, results = (
        page.locator(".dk-wave-headline"),
        page.locator(".dk-wave-result").first.locator("div"),
    )
    expect(results).to_have_text(["result", "4", "22", "5", "28"])
    press(page, "Next change of exec (Shift →)")
    expect(page.locator(".dk-wave-now")).to_contain_text("Lanes 1, 3 go off")
    expect(page.locator(".dk-wave-mask").first.locator(".dk-wave-on")).to_have_text(["0", "2"])
    page.keyboard.press("End")
    expect(page.locator(".dk-wave-graph .dk-wave-current")).to_contain_text("%done")

    field = page.locator(".dk-wave-input input").first
    field.fill("eleven")
    field.press("Enter")
    expect(page.get_by_role("alert").filter(has_text="Not run")).to_contain_text("eleven")
    field.fill("11")
    field.press("Enter")
    expect(results).to_have_text(["result", "34", "22", "5", "28"])
    expect(headline).to_contain_text("Every lane")
    page.locator(".dk-grid input").last.click()  # end.cf
    expect(headline).to_contain_text("Wrong result in lane 2.")

    for part in ("input", "code", "graph"):
        expect(page.locator(f".dk-wave-{part}").first).to_contain_text("<img src=x")
    assert page.locator(".dk-viewer img").count() == 0


def test_a_cell_of_the_matrix_opens_the_walk(lab, page):
    inputs = {HOSTILE: dagkit.example("select-loaded-private").replace("%s", f'%"{HOSTILE}"')}
    start(lab, page, f"dagkit.matrix({inputs}, 'select_check', lambda _: {HOSTILE!r}, passes='instcombine')")
    page.get_by_role("button", name="✗ invalid select").click()
    expect(page.locator("g.node", has_text="cannot be rebuilt")).to_contain_text(f'%"{HOSTILE}" select')
    expect(page.locator(".dk-status")).to_contain_text("invalid select")
    expect(page.locator(".dk-matrix").get_by_text(HOSTILE)).to_have_count(2)
    assert page.locator(".jp-OutputArea img").count() == 0


def test_the_lesson_on_stores_of_nothing(lab, page):
    lab.open(page, Path(__file__).parents[2] / "notebooks" / "04-stores-of-nothing.ipynb")
    lab.run_all(page)
    cell = page.locator(".jp-Cell", has=page.locator(".dk-viewer")).first
    ptx = cell.get_by_role("tabpanel", name="Output", exact=True).locator(".dk-row", has_text="st.param")
    expect(node(cell, "NVPTXISD::StoreRetval")).to_have_count(3)
    expect(ptx).to_have_count(3)
    cell.get_by_role("checkbox", name="store_retval_elim").click()
    expect(node(cell, "NVPTXISD::StoreRetval")).to_have_count(1)
    expect(ptx.and_(cell.locator(":not(.dk-deleted)"))).to_have_count(1)
    press(cell, "Go to the first difference")
    expect(cell.locator(".dk-why").last).to_contain_text("drop_undefined_result")


def open_page(page, path, source, **options):
    dagkit.compile(source).save(path, **options)
    page.context.set_offline(True)
    page.goto(path.as_uri())


def test_why_not_begins_with_the_selected_node(page, tmp_path):
    stores = "store volatile i8 1, ptr %p  store volatile i8 2, ptr %p"
    open_page(page, tmp_path / "page.html", f"define void @f(ptr %p) {{ {stores} ret void }}")
    page.get_by_role("tab", name="Why not?").click()
    why_not = page.get_by_role("tabpanel", name="Why not?")
    node(page, "CopyFromReg").click()
    expect(why_not).to_contain_text("No rule gave a reason for leaving t2 alone")
    node(page, "store").last.click()
    expect(why_not).to_contain_text(re.compile(r"Declined for (t\d+)\1 .*volatile"))
    expect(page.locator(".dk-inspector")).to_contain_text("Why not")


def test_rules_that_take_turns_are_one_entry_in_the_list(page, tmp_path):
    stores = "".join(
        f"%a{n} = getelementptr i8, ptr %p, i64 {2 * n}\nstore i8 1, ptr %a{n}\n" for n in range(1, 7)
    )
    open_page(page, tmp_path / "page.html", f"define void @f(ptr %p) {{\n{stores}ret void\n}}")
    expect(page.get_by_role("button", name="visit_getelementptr, visit_store")).to_contain_text("×12")


def test_the_exported_page(page, tmp_path):
    open_page(page, tmp_path / "page.html", SOURCE)
    expect(page.locator(".dk-status")).to_contain_text("no difference")
    check_stepping_and_selection(page)


def test_a_hostile_name_in_the_exported_page(page, tmp_path):
    open_page(page, tmp_path / "page.html", HOSTILE_SOURCE, llvm=True)
    check_names_stay_text(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_dump_can_be_zoomed_panned_and_saved(page, tmp_path, scheme):
    dump = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()
    (tmp_path / "page.html").write_text(dump_page(Source("dump.txt", dump)), encoding="utf-8")
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "page.html").as_uri())
    ink = node(page, "sdiv").locator("text", has_text="sdiv")
    expect(ink).to_have_css("fill", "rgb(31, 35, 40)" if scheme == "light" else "rgb(230, 237, 243)")

    press(page, "Fit the whole picture")
    fitted = ink.bounding_box()
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(340, 300)
    page.mouse.up()
    assert ink.bounding_box()["x"] == pytest.approx(fitted["x"] + 40, abs=1)
    press(page, "Zoom out")
    assert ink.bounding_box()["width"] < fitted["width"]
    with page.expect_download() as download:
        press(page, "Save the picture as SVG")
    saved = download.value.path().read_text()
    assert "sdiv" in saved and "var(" not in saved
