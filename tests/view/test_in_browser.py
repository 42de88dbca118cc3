"""The explorer in JupyterLab and the exported page, used as a learner uses them."""

import re
from pathlib import Path

import pytest
from judges import DATA, MISCOMPILES
from playwright.sync_api import expect
from widget_driver import BYTES, SWAPS

import dagkit
from dagkit.view import static
from dagkit.view.controls import STOPS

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
CLANG = (DATA / "faults" / "numbered-blocks.ll").read_text()
LARGE_DUMP = "t0: ch = EntryToken\n" + "\n".join(
    f"t{n}: i32 = {'ctpop' if n in (300, 500) else 'xor'} t{n - 1}, t{n // 2}" for n in range(1, 629)
)


def start(lab, page, *cells):
    lab.open(page, ["import dagkit", *cells])
    lab.run_all(page)
    expect(page.locator(".dk-bar input").first).to_have_attribute("max", re.compile(".+"))


def press(page, name):
    page.locator(".dk-viewer").get_by_role("button", name=name, exact=True).click()


def go_to_phase(page, name):
    page.locator(".dk-phases").get_by_role("button", name=name, exact=True).click()
    expect(page.locator(".dk-phases [aria-current=true]")).to_have_attribute("aria-label", name)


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
    expect(page.locator(".dk-sign .dk-right")).to_have_text(["✓ tested"] * 2)

    press(page, "Edit the IR")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(SOURCE.replace("add", "ad"))  # key by key: JupyterLab must take none of them
    page.keyboard.press("Shift+Enter")
    expect(output).to_contain_text(":4:8: error:")
    expect(page.locator(".dk-gutter .dk-fault")).to_contain_text(re.compile("^4expected an instruction"))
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


def test_what_a_flip_changes_opens_in_sight(lab, page):
    keywords = "opt_level=0, record_lookups=True, phase='cancel_addition'"
    start(
        lab, page, f"dagkit.explore(dagkit.example('casts-to-two-spaces'), ['addrspacecast_cse'], {keywords})"
    )
    page.get_by_role("checkbox", name="addrspacecast_cse").click()
    tabs = [page.get_by_role("tab", name=name, exact=True) for name in ("Check", "IR")]
    assert len({tab.bounding_box()["y"] for tab in tabs}) == 1
    page.locator(".dk-widget").first.evaluate("widget => widget.scrollIntoView()")
    expect(node(page, "addrspacecast").filter(has_text="replaced by")).to_be_in_viewport(ratio=0.99)


def test_a_hostile_name_in_the_explorer(lab, page):
    start(lab, page, f"dagkit.explore({HOSTILE_SOURCE!r}, llvm=True)")
    check_names_stay_text(page)


def test_a_cell_of_the_matrix_opens_the_walk(lab, page):
    inputs = {HOSTILE: dagkit.example("select-loaded-private").replace("%s", f'%"{HOSTILE}"')}
    start(lab, page, f"dagkit.matrix({inputs}, 'select_check', lambda _: {HOSTILE!r}, passes='instcombine')")
    page.get_by_role("button", name="✗ invalid select").click()
    expect(page.locator("g.node", has_text="cannot be rebuilt")).to_contain_text(f'%"{HOSTILE}" select')
    expect(page.locator(".dk-status")).to_contain_text("invalid select")
    expect(page.locator(".dk-matrix").get_by_text(HOSTILE)).to_have_count(2)
    assert page.locator(".dk-widget img").count() == 0


def check_it_fits(page, *parts):
    """With the widget's top at the top of the notebook's pane, all of it is in sight."""
    page.locator(".dk-widget").first.evaluate("widget => widget.scrollIntoView({block: 'start'})")
    for part in (page.locator(".dk-widget").first, *parts):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.locator(".dk-sheet:visible").last.bounding_box()["height"] > 250


def test_a_switch_and_its_outcome_fit_a_laptop(lab, page):
    stores = "".join(f"%a{n} = getelementptr i8, ptr %p, i64 {n}\nstore i8 1, ptr %a{n}\n" for n in range(8))
    source = f"define void @f(ptr %p) {{\n{stores}ret void\n}}"
    start(lab, page, f"dagkit.explore({source!r}, store_chains='none', phase='combine')")
    check_it_fits(page)
    track = page.locator(".noUi-base").bounding_box()
    page.locator(".noUi-handle").hover()
    page.mouse.down()
    for stop in (4, 3, 2):
        page.mouse.move(track["x"] + track["width"] * stop / (len(STOPS) - 1), track["y"])
        expect(page.locator(".widget-readout")).to_have_text(str(stop))
    page.mouse.up()
    expect(page.locator(".dk-difference")).to_contain_text(re.compile(r"stores 1 → \d"))
    page.get_by_role("tab", name="Why not?").click()
    check_it_fits(page, page.locator(".dk-difference"), page.locator(".dk-declined:visible").first)


def test_an_edit_in_the_matrix_stays_in_its_own_row(lab, page):
    inputs = {name: dagkit.example(f"select-{name}") for name in ("two-casts", "loaded-private")}
    start(lab, page, f"dagkit.matrix({inputs}, 'select_check', lambda _: 'fine', passes='instcombine')")
    table, failures = page.locator(".dk-matrix"), page.locator(".dk-matrix .dk-failed")
    press(page, "Edit the IR")
    page.keyboard.type("; mine\n")
    table.get_by_role("button", name="✗ invalid select").click()
    expect(page.locator(".dk-editor")).to_have_count(0)
    expect(failures).to_have_count(4)
    check_it_fits(page, page.locator(".dk-status"))

    press(page, "Edit the IR")
    page.locator(".dk-editor").fill(inputs["two-casts"])
    press(page, "Done editing")
    expect(table).to_contain_text("loaded-private (edited)")
    expect(failures).to_have_count(0)
    press(page, "Go back to the IR as it was given")
    expect(failures).to_have_count(4)
    expect(table).not_to_contain_text("(edited)")
    table.get_by_role("button").first.click()
    expect(table.locator(".dk-open")).to_have_text("fine")
    expect(page.locator(".dk-status")).not_to_contain_text("invalid select")
    press(page, "Restore your edit")
    expect(page.locator(".dk-editor")).to_have_value(re.compile("^; mine"))


def test_the_notebooks_keys_a_rerun_a_restart_and_a_reopening(lab, page):
    start(lab, page, f"explorer = dagkit.explore({SOURCE!r})\nexplorer")
    press(page, "Edit the IR")
    page.locator(".dk-editor").fill(SOURCE.replace("add", "xor"))
    press(page, "Done editing")
    expect(node(page, "xor")).to_have_count(1)
    press(page, "Next step (→)")
    page.keyboard.press("ControlOrMeta+s")
    page.wait_for_function("!window.jupyterapp.shell.currentWidget.context.model.dirty")
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-InputPrompt").nth(1)).to_have_text("[3]:")
    expect(node(page, "add")).to_have_count(1)
    press(page, "Restore your edit")
    expect(node(page, "xor")).to_have_count(1)

    expect(page.locator(".dk-saved")).to_be_hidden()
    lab.restart(page)
    expect(page.get_by_role("alert").filter(has_text="Run this cell again")).to_be_visible()
    expect(page.get_by_role("checkbox", name="store_retval_elim")).to_be_disabled()
    lab.reopen(page)
    expect(page.locator(".dk-saved img")).to_be_visible()
    expect(page.locator(".dk-saved")).to_contain_text("Run this cell again")
    expect(page.get_by_text("Error displaying widget")).to_be_hidden()


def test_late_state_a_dark_picture_and_a_crashed_kernel(lab, page):
    late = f"explorer = dagkit.explore({SOURCE!r})\nstate = explorer._browser.overview\n"
    blocks = "from dagkit.course.machinery.control_flow import blocks\nblocks(dagkit.example('one-loop'))"
    late += "explorer._browser.overview = None\nexplorer"
    lab.open(page, ["import dagkit", late, blocks, "explorer.result.dag('build')"], dark=True)
    lab.run_all(page)
    expect(page.locator(".dk-viewer")).to_be_attached()
    for number in range(2):
        expect(page.locator(".dk-picture:visible").nth(number)).to_have_css("filter", re.compile("invert"))
    lab.execute(page, "explorer._browser.overview = state")
    expect(node(page, "mul")).to_have_count(1)
    lab.execute(page, "import os; os._exit(1)")
    expect(page.locator(".dk-gone")).to_contain_text("Run this cell again")


def test_widgets_come_up_in_a_browser_that_is_too_busy_for_anywidget(lab, page):
    lab.open(
        page,
        [
            "import dagkit",
            f"dagkit.explore({SOURCE!r})",
            "dagkit.wave(dagkit.example('one-loop'), inputs=[1, 9])",
        ],
    )
    page.evaluate("void (AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 0))")
    lab.run_all(page)
    expect(page.locator(".dk-wave-headline")).to_contain_text("Every lane")
    go_to_phase(page, "select")


def test_a_long_text_is_not_restyled_at_each_change_beside_it():
    """Chromium does that if a rule has :has() on its way to a subject that any element could be."""
    for name in ("viewer.css", "wave.css", "saved.css"):
        assert not re.search(r":has\([^{,]*\) [>+~] [*:]", static(name)), name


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


def test_the_known_bits_of_a_clicked_node_come_into_sight(page, tmp_path):
    source = "define i64 @f(ptr %p) { %v = load i8, ptr %p  %z = zext i8 %v to i64  ret i64 %z }"
    open_page(page, tmp_path / "page.html", source)
    page.add_style_tag(content="body { padding-top: 100px }")  # as if a cell stood above
    go_to_phase(page, "combine")
    node(page, "load").filter(has_text="i64,ch").click()
    expect(page.locator(".dk-known")).to_contain_text("00000000 ????????")
    expect(page.locator(".dk-known")).to_be_in_viewport(ratio=0.99)


def test_rules_that_take_turns_are_one_entry_in_the_list(page, tmp_path):
    stores = "".join(
        f"%a{n} = getelementptr i8, ptr %p, i64 {2 * n}\nstore i8 1, ptr %a{n}\n" for n in range(1, 7)
    )
    open_page(page, tmp_path / "page.html", f"define void @f(ptr %p) {{\n{stores}ret void\n}}")
    expect(page.get_by_role("button", name="visit_getelementptr, visit_store")).to_contain_text("×12")


def test_a_line_leads_to_its_own_node_in_any_function_or_block(page, tmp_path):
    open_page(page, tmp_path / "page.html", CLANG)
    check_lines_lead_to_their_nodes(page)


def check_lines_lead_to_their_nodes(page):
    inspector, assembly = page.locator(".dk-inspector"), page.locator(".dk-output .dk-selected")
    page.locator(".dk-input .dk-row", has_text="%15 = mul").click()
    expect(page.get_by_role("combobox", name="Function")).to_have_value("dot")
    expect(page.get_by_role("combobox", name="Block")).to_have_value("7")
    expect(page.locator("g.node.dk-selected")).to_contain_text("mul")
    expect(assembly).to_contain_text("mad.lo.s32")  # into which the mul was folded
    page.locator(".dk-output .dk-row", has_text="[scale_param_0]").click()  # one of two nodes of its line
    expect(inspector).to_contain_text("scale_param_0")
    expect(page.locator("g.node.dk-selected")).to_contain_text("scale_param_0")
    page.locator(".dk-input .dk-row", has_text="%6 = phi").click()
    expect(page.get_by_role("combobox", name="Block")).to_have_value("5")


def test_a_selection_outlasts_its_node_and_a_zoom_its_step(page, tmp_path):
    open_page(page, tmp_path / "page.html", SOURCE)
    press(page, "multiply_by_power_of_two")
    press(page, "Zoom in (or Ctrl and the wheel)")
    node(page, "mul").click()  # as it is being replaced
    height = node(page, "EntryToken").bounding_box()["height"]
    press(page, "Next step (→)")
    expect(page.locator("g.node.dk-selected")).to_contain_text("shl")
    assert node(page, "EntryToken").bounding_box()["height"] == pytest.approx(height, abs=0.5)
    go_to_phase(page, "machine")
    go_to_phase(page, "build")
    expect(page.locator("g.node.dk-selected")).to_contain_text("mul")
    picture = page.locator(".dk-sheet:visible").bounding_box()
    assert page.locator(".dk-tools").bounding_box()["y"] >= picture["y"] + picture["height"]


def test_real_llvm_has_the_same_block_or_says_that_it_has_none(page, tmp_path):
    open_page(page, tmp_path / "page.html", CLANG, llvm=True)
    ours, real = page.locator(".dk-side").all()
    page.get_by_role("combobox", name="Function").select_option("dot")
    page.get_by_role("combobox", name="Block").select_option("7")
    for side in (ours, real):
        expect(side.locator(".dk-why code").first).to_have_text("%7 ")
    page.get_by_role("button", name="visit_load").first.click()
    expect(real).to_contain_text("It has no step like the one beside it")
    page.get_by_role("combobox", name="Block").select_option("7.preheader")
    expect(ours).to_contain_text("No such block")
    page.get_by_role("combobox", name="Block").select_option("7")
    press(page, "Step through this side")
    go_to_phase(page, "machine")
    for side in (ours, real):
        expect(side).to_contain_text("PHI")
    page.keyboard.press("End")
    expect(real).to_contain_text("only as it leaves instruction selection")


def check_nodes_are_found(page):
    page.locator(".dk-viewer").focus()
    for keys, name in (("t24", "t24"), ("ctpop", "t300"), ("", "t500")):
        if keys:
            page.keyboard.press("/")
            page.keyboard.type(keys)
        page.keyboard.press("Enter")
        expect(page.locator("g.node.dk-selected")).to_contain_text(re.compile(rf"{name} (xor|ctpop)"))
        expect(page.locator("g.node.dk-selected")).to_be_in_viewport()
        if name != "t300":
            page.keyboard.press("Escape")


def test_a_node_of_a_large_dump_is_found_in_the_notebook_and_in_the_page_that_it_saves(lab, page):
    start(lab, page, f"dagkit.explore({LARGE_DUMP!r})")
    check_nodes_are_found(page)
    press(page, "Give each node its own box, or not")
    expect(page.locator("g.node")).to_have_count(300)
    with page.expect_download() as download:
        press(page, "Save all the steps as one HTML page")
    download.value.save_as(lab.folder / "saved.html")
    saved = page.context.browser.new_page(viewport=page.viewport_size)
    saved.goto((lab.folder / "saved.html").as_uri())
    expect(saved.locator("g.node")).to_have_count(300)
    expect(saved.locator("g.node.dk-selected")).to_contain_text("t500 ctpop")
    expect(saved.locator("g.node.dk-selected")).to_be_in_viewport()
    expect(saved.locator(".dk-finder")).to_have_value("ctpop")
    check_nodes_are_found(saved)
    saved.close()


def test_a_line_of_a_dump_leads_to_its_own_block_and_phase(lab, page):
    dump = "".join(
        f"{heading} selection DAG: %bb.{number} 'f:{block}'\nSelectionDAG has 2 nodes:\n"
        f"  t0: ch = EntryToken\n  t{id}: i32 = {block}_{heading[0]} t0\n\n"
        for number, block in enumerate(("first", "second"))
        for id, heading in enumerate(("Initial", "Legalized"), 1)
    )
    start(lab, page, f"dagkit.explore({dump!r})")
    for opcode in ("second_L", "first_I", "second_I"):
        page.locator(".dk-input .dk-row:visible", has_text=opcode).click()
        expect(page.locator("g.node.dk-selected")).to_contain_text(opcode)


def test_a_failure_is_marked_and_an_unread_line_is_reported(page, tmp_path):
    dump = (
        (DATA / "faults" / "dump-old-suffix.txt")
        .read_text()
        .replace("i32 = undef", "i32 = add 0x51a0800, ?!")
    )
    dagkit.explore(dump).save(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("g.node", has_text="failed")).to_contain_text(re.compile("ctpop.*0x51a0c40"))
    expect(page.get_by_role("combobox", name="Function")).to_have_value("count_flags")
    expect(page.locator(".dk-notes")).to_contain_text("?!")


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
    dagkit.explore(dump).save(tmp_path / "page.html")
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
    assert saved.count('xml:space="preserve"') == saved.count("<text")


def edit(page, text):
    press(page, "Edit the IR")
    page.locator(".dk-editor").fill(text)
    page.keyboard.press("Shift+Enter")


def test_no_edit_is_lost(lab, page):
    start(lab, page, f"%%dagkit\n{SOURCE}")
    for_x86 = SOURCE.replace("nvptx64-nvidia-cuda", "x86_64-unknown-linux-gnu").replace("add", "xor")
    edit(page, for_x86)
    expect(page.get_by_role("checkbox", name="store_retval_elim")).to_have_count(0)
    expect(node(page, "xor")).to_have_count(1)
    expect(page.locator(".dk-editor")).to_be_focused()  # though the switches are another target's

    cell = "window.jupyterapp.shell.currentWidget.content.widgets[1].model.sharedModel"
    page.evaluate(f"text => {cell}.setSource(text)", f"%%dagkit\n{SOURCE.replace('add', 'sub')}")
    lab.run_all(page)
    expect(node(page, "sub")).to_have_count(1)
    expect(page.locator(".dk-offer")).to_contain_text("Your edit from before this cell changed")

    press(page, "Edit the IR")
    page.keyboard.type(";")
    press(page, "Restore your edit")
    expect(page.locator(".dk-editor")).to_have_value(for_x86)
    expect(node(page, "xor")).to_have_count(1)
    press(page, "Restore your edit")
    expect(page.locator(".dk-editor")).to_have_value(re.compile("^;target"))


def open_explorer(page, folder, explorer):
    explorer.save(folder / "page.html")
    page.goto((folder / "page.html").as_uri())


def test_of_a_long_dump_only_the_rows_in_sight_are_drawn(page, tmp_path):
    dump = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()
    open_explorer(page, tmp_path, dagkit.explore("a line of some other pass\n" * 43_000 + dump))
    pane = page.get_by_role("tabpanel", name="IR")
    expect(pane.locator(".dk-row").first).to_be_visible()
    assert page.locator(".dk-row").count() < 1000
    pane.evaluate("pane => pane.scrollTop = 15 * 21_000")
    expect(pane.locator("[data-number='21002']")).to_be_in_viewport()
    page.get_by_title("Find a line of this text").first.fill("= sdiv")
    page.keyboard.press("Enter")
    expect(pane.locator(".dk-found")).to_be_in_viewport()
    pane.locator(".dk-found").click()
    expect(page.locator("g.node.dk-selected")).to_contain_text("sdiv")


def test_two_sides_are_named_in_full_on_the_page_and_in_its_picture(page, tmp_path):
    source = dagkit.example("casts-to-two-spaces")
    explorer = dagkit.explore(source, ["addrspacecast_cse"], opt_level=0, phase="cancel_addition")
    explorer.controls["addrspacecast_cse"].value = False
    open_explorer(page, tmp_path, explorer)
    page.add_style_tag(content="body { width: 900px }")  # as wide as in JupyterLab
    cut_off = "parts => parts.filter(p => p.scrollHeight > p.clientHeight || p.scrollWidth > p.clientWidth)"
    for _ in range(8):
        assert not page.locator(".dk-why, .dk-title, .dk-title > b").evaluate_all(cut_off)
        page.keyboard.press("ArrowLeft")
    assert len({sheet.bounding_box()["y"] for sheet in page.locator(".dk-sheet").all()}) == 1
    with page.expect_download() as download:
        press(page, "Save the picture as SVG")
    assert re.search(
        "Before: addrspacecast_cse=on.*Now: addrspacecast_cse=off", download.value.path().read_text()
    )


def test_a_first_difference_in_a_listing_is_marked(page, tmp_path):
    body = "%a = add i32 %x, 1\n%b = add i32 %x, 1\n%r = mul i32 %a, %b\nret i32 %r"
    explorer = dagkit.explore(f"define i32 @f(i32 %x) {{\n{body}\n}}", ["ir_cse"])
    explorer.controls["ir_cse"].value = False
    open_explorer(page, tmp_path, explorer)
    press(page, "Go to the first difference")
    before, now = page.locator(".dk-listing").all()
    expect(before.locator(".dk-unlike")).to_have_text(["  %r = mul i32 %a, %a"])
    expect(now.locator(".dk-unlike")).to_have_text(["  %b = add i32 %x, 1", "  %r = mul i32 %a, %b"])


def test_two_dumps_lead_to_their_first_difference_and_each_line_to_its_own_side(page, tmp_path):
    dump = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()
    start = dump.index("Legalized selection DAG", dump.index("= sdiv"))
    open_explorer(
        page, tmp_path, dagkit.explore((dump, dump[:start] + dump[start:].replace("= sdivrem", "= udivrem")))
    )
    expect(page.locator(".dk-difference")).to_contain_text("first differ in legalize")
    press(page, "Go to the first difference")
    expect(page.locator(".dk-phases [aria-current=true]")).to_contain_text("legalize")
    expect(node(page, "udivrem").first).to_be_in_viewport()
    for pane in (".dk-input", ".dk-output"):
        expect(page.locator(f"{pane} .dk-row", has_text=re.compile("^Legalized")).first).to_be_in_viewport()
    page.locator(".dk-output .dk-row", has_text="= udivrem").first.click()
    expect(page.locator(".dk-side").last.locator("g.node.dk-selected")).to_contain_text("udivrem")


def test_lines_lead_both_ways_through_phis_labels_and_merges(page, tmp_path):
    open_page(
        page, tmp_path / "page.html", SWAPS.replace("exit:\n", f"exit:\n%p = inttoptr i32 %m to ptr\n{BYTES}")
    )
    ir, assembly = (page.get_by_role("tabpanel", name=name, exact=True) for name in ("IR", "Output"))
    selected, block = page.locator("g.node.dk-selected"), page.get_by_role("combobox", name="Block")
    for line, opcode, code in (
        ("srem", "srem", "idivl"),
        ("br i1", "brcond", "jge"),
        ("icmp", "setcc", "cmpl"),
    ):
        ir.locator(".dk-row", has_text=line).click()
        expect(selected).to_contain_text(opcode)
        expect(assembly.locator(".dk-selected", has_text=code)).to_be_in_viewport()
    assembly.locator(".dk-row", has_text="$77").click()
    expect(ir.locator(".dk-selected")).to_have_text(re.compile("%n = phi"))
    assembly.locator(".dk-row", has_text="# %exit").click()
    expect(block).to_have_value("exit")
    assembly.locator(".dk-row", has_text="movw").click()
    expect(ir.locator(".dk-selected", has_text="store")).to_have_count(2)

    ir.locator(".dk-row", has_text="%a = phi").click()
    copy = assembly.locator(".dk-selected").last
    text = copy.inner_text()
    ir.locator(".dk-row", has_text="exit:").click()
    expect(block).to_have_value("exit")
    assembly.locator(".dk-row", has_text=text).last.click()
    expect(block).to_have_value("loop")
    expect(ir.locator(".dk-selected")).to_have_text(re.compile("%a = phi"))
    expect(assembly.locator(".dk-selected")).to_have_text(text)


def test_a_dumps_remarks_lead_to_their_rewrites(page, tmp_path):
    dump = dagkit.llc(SOURCE.replace("mul", "udiv"), "x86").dump
    open_explorer(page, tmp_path, dagkit.explore(dump))
    for line, opcode, caption in (
        (r"Combining: .* = udiv", "udiv", "The combiner rewrote"),
        (r"Morphed node: .* = SHR32ri", "SHR32ri", "A pattern matched"),
        (r"into: .* = srl", "srl", "The combiner rewrote"),
        (r"Combining: .* = add", "add", ""),  # which changes nothing
    ):
        page.get_by_title("Find a line of this text").first.fill(re.search(line, dump)[0])
        page.keyboard.press("Enter")
        page.locator(".dk-found").click()
        expect(page.locator("g.node.dk-selected")).to_contain_text(opcode)
        expect(page.locator(".dk-why").first).to_contain_text(caption)


ROTATES = MISCOMPILES / "two-rotates.llvm14.txt"


def check_the_wrong_step_is_on_show(page):
    expect(page.locator(".dk-status")).to_contain_text("refuted")
    expect(page.locator(".dk-phases [aria-current=true]")).to_have_text("combine ✗")
    expect(page.locator(".dk-finding").first).to_contain_text(re.compile("This rewrite is wrong.*should be"))
    expect(page.locator("g.node", has_text="replaced by")).to_be_in_viewport()


def test_a_page_opens_on_the_wrong_step_with_the_counterexample_on_its_nodes(page, tmp_path):
    open_explorer(page, tmp_path, dagkit.explore(ROTATES))
    check_the_wrong_step_is_on_show(page)
    (finding,) = [finding for finding in dagkit.audit(ROTATES).findings if finding.status == "refuted"]
    expect(page.locator(".dk-counter")).to_contain_text(f"step {finding.step} ")
    replaced = page.locator("g.node", has_text="replaced by")
    right, wrong = (page.locator(".dk-finding code").nth(number).inner_text() for number in (1, 2))
    assert right != wrong
    expect(page.locator(f".dk-tag[data-of='{replaced.get_attribute('data-box')}']")).to_have_text(
        f"= {right}"
    )
    replaced.click()
    expect(page.locator(".dk-inspector")).to_contain_text(f"In the counterexample: {right}")
    go_to_phase(page, "select")
    expect(page.locator(".dk-tag")).to_have_count(0)


def test_an_explorer_goes_to_the_wrong_step_once_the_audit_has_found_it(lab, page):
    start(lab, page, f"dagkit.explore({ROTATES.read_text()!r})")
    check_the_wrong_step_is_on_show(page)
