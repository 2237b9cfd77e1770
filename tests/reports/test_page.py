"""The HTML report in a real browser."""

import yaml

from samewire.model.results import Result, Step


def shown(page):
    """The numbers of the differences and of the steps."""
    differences = page.locator("article:visible").evaluate_all("all => all.map(each => +each.dataset.number)")
    return differences, list(map(int, page.locator("#steps td:first-child").all_text_contents()))


def test_filters_narrow_differences_and_steps(show, diverged):
    diverged.differences[3].labels = ["call POST /charge"]
    page = show(diverged)
    assert shown(page) == ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6, 7])
    page.select_option("#endpoint", label="GET /orders/{id}")
    assert shown(page) == ([1, 3], [2, 3])
    page.select_option("#outcome", "identical")
    assert shown(page) == ([], [3])
    page.select_option("#outcome", "")
    page.select_option("#endpoint", label="call POST /charge")
    assert shown(page) == ([4], [5, 6])


def test_the_changed_part_is_marked(show, diverged):
    assert show(diverged).locator("#cdfghj mark").all_text_contents() == ["Monday", "Friday"]


def test_the_keyboard_filters_and_copies_a_rule(show, diverged):
    page = show(diverged)
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert shown(page) == ([1, 2, 3, 5], [2, 4])
    page.locator("#dfghjk > .accepting summary").press("Enter")
    page.locator("#dfghjk > .accepting .rule .copy").press("Enter")
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert yaml.safe_load(copied) == {"everywhere": {"$.items[*].currency": "added"}}


def test_recorded_text_stays_text_and_fits_a_phone(show, hostile):
    page = show(hostile)
    page.set_viewport_size({"width": 360, "height": 700})
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.locator("#steps td").nth(1).text_content().startswith("</script><script>alert(1)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_50000_steps_are_drawn_a_page_at_a_time(show, diverged):
    diverged.steps += [Step(number, f"GET /{number % 50}") for number in range(8, 50_001)]
    diverged.steps[41_233].outcome = "errored"
    page = show(diverged)
    assert page.locator("*").count() < 2000
    page.click("#next")
    assert shown(page)[1] == list(range(101, 201))
    page.locator("#timeline .errored").last.click()
    assert page.locator("tr:focus td").first.text_content() == "41234"


def test_no_judgement_shows_its_reason(show):
    assert "c.jsonl is empty" in show(Result("unverified", "c.jsonl", "c.jsonl is empty")).inner_text("header")
