"""The wave widget in JupyterLab, on a laptop's screen."""

from playwright.sync_api import expect
from widget_driver import BRANCH

HOSTILE = "<img src=x onerror=alert(1)>"
GRID = ["cf_cse", "nomem", "convergent", "side_effects"]
LOOP = "dagkit.example('branch-in-a-loop')"


def start(lab, page, call, dark=False):
    lab.open(page, [f"import dagkit\n{call}"], dark)
    lab.run_all(page)
    expect(page.locator(".dk-wave-headline")).to_contain_text("lane")


def results(page):
    return page.locator(".dk-wave-result").first.locator("div:not(.dk-wave-head)")


def fields(page):
    return page.locator(".dk-wave-input").first.locator("input")


def values(page):
    return fields(page).evaluate_all("fields => fields.map((each) => each.value)")


def box(page, row, column):
    return page.locator(".dk-grid input").nth(7 * row + column)


def is_on_top(locator):
    """Whether a click in the middle of an element would reach it."""
    return locator.evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2)); }""")


def test_the_wave_steps_takes_new_inputs_and_loses_lanes(lab, page):
    source = BRANCH.replace("%n", f'%"{HOSTILE}"').replace("%grow,", f'%"g{HOSTILE}",')
    source = source.replace("%grow]", f'%"g{HOSTILE}"]').replace("grow:", f'"g{HOSTILE}":')
    start(lab, page, f"dagkit.wave({source!r}, 'step', [6, 7, 8, 9], ['nomem'])")
    expect(results(page)).to_have_text(["4", "22", "5", "28"])
    page.get_by_title("Next change of exec (Shift →)").click()
    expect(page.locator(".dk-wave-now")).to_contain_text("Lanes 1, 3 go off")
    expect(page.locator(".dk-wave-mask").first.locator(".dk-wave-on")).to_have_text(["0", "2"])
    page.keyboard.press("End")
    expect(page.locator(".dk-wave-graph .dk-wave-current")).to_contain_text("%done")

    fields(page).first.fill("eleven")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").filter(has_text="Not run")).to_contain_text("eleven")
    expect(fields(page).first).to_have_value("6")  # which is what the results are for
    fields(page).first.fill("11")
    page.keyboard.press("Enter")
    expect(results(page)).to_have_text(["34", "22", "5", "28"])
    box(page, 0, 6).click()  # end.cf
    expect(page.locator(".dk-wave-headline")).to_contain_text("Wrong result in lane 2.")
    for part in ("input", "code", "graph", "legend"):
        expect(page.locator(f".dk-wave-{part}").first).to_contain_text("<img src=x")
    assert page.locator(".dk-viewer img").count() == 0


def test_typing_goes_on_while_the_wave_runs_and_stops_with_the_kernel(lab, page):
    start(lab, page, f"dagkit.wave({BRANCH!r}, inputs=[6, 7, 8, 9])")
    for numbers, pause in (([10, 12, 14], 400), ([20, 22, 24], 0)):
        fields(page).first.click(click_count=3)
        for number in numbers:
            page.keyboard.type(str(number), delay=pause / 4)
            page.keyboard.press("Tab")
            page.wait_for_timeout(pause)  # with a pause, the answer comes between Tab and the next digit
        expect(results(page)).to_have_text([*(str(each // 2 + 1) for each in numbers), "28"])
        assert values(page) == [*map(str, numbers), "9"]

    lab.run_all(page)
    expect(results(page)).to_have_text(["4", "22", "5", "28"])
    page.get_by_role("button", name="Restore your input").click()
    expect(results(page)).to_have_text(["11", "12", "13", "28"])
    expect(page.locator(".dk-offer")).to_be_hidden()

    fields(page).last.click()
    page.keyboard.type("5")
    lab.restart(page)
    expect(page.locator(".dk-gone")).to_contain_text("Run this cell again")
    expect(fields(page).first).to_be_disabled()
    assert values(page) == ["20", "22", "24", "9"]


def test_a_box_of_the_grid_shows_its_effect_on_one_screen(lab, page):
    start(lab, page, f"dagkit.wave({LOOP}, inputs=[8, 5, 4, 3], switches={GRID})")
    effect, patch = page.locator(".dk-wave-effect"), page.get_by_role("checkbox", name="cf_cse")
    box(page, 0, 0).click()  # if has no chain, which takes the most words to tell
    expect(effect).to_contain_text("goes wrong in lane 1")
    page.locator(".dk-widget").first.evaluate("(widget) => widget.scrollIntoView()")
    assert is_on_top(patch) and is_on_top(results(page).last)
    patch.click()
    box(page, 1, 2).click()  # break is no longer convergent
    expect(effect).to_contain_text("1 moved from finish to bonus")
    expect(patch).not_to_be_checked()
    page.get_by_role("button", name="Run that function here").click()
    expect(page.locator(".dk-wave-headline")).to_contain_text("Wrong result in lane 2")
    page.locator(".dk-widget").first.evaluate("(widget) => widget.scrollIntoView()")
    for part in (
        patch,
        effect,
        results(page).last,
        page.locator(".dk-wave-now"),
        page.locator(".dk-wave-code"),
    ):
        assert is_on_top(part)
    page.get_by_role("button", name="Back to @collatz_sum").click()
    expect(fields(page).first).to_have_value("8")
    patch.click()
    expect(box(page, 1, 2)).to_be_checked()
    box(page, 2, 0).click()  # if has no side effects
    expect(effect).to_contain_text("No effect: SI_IF writes exec")


def test_64_lanes_keep_their_heads_and_block_names_in_the_dark(lab, page):
    start(lab, page, f"dagkit.wave({LOOP}, inputs=[2 + lane % 12 for lane in range(64)])", dark=True)
    page.locator(".dk-widget").first.evaluate("(widget) => widget.scrollIntoView()")
    results(page).last.scroll_into_view_if_needed()
    heads = page.locator(".dk-wave-head")
    assert all(is_on_top(heads.filter(has_text=text).first) for text in ("lane", "%x", "result", "expected"))
    assert is_on_top(results(page).last) and is_on_top(page.locator(".dk-wave-code"))
    color = "(each) => getComputedStyle(each).backgroundColor"
    for name in ("%halve", "%grow"):
        key = page.locator(".dk-wave-legend code", has_text=name)
        assert is_on_top(key) and key.evaluate(color) == heads.get_by_title(name).first.evaluate(color)
    assert page.locator(".dk-wave-inputs").evaluate(color) == "rgb(21, 24, 29)"
