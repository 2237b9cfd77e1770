"""Relative times and render times, which only the runs of the old build can show to be noise."""

import pytest

from support import answer

HEADERS = {"Content-Type": "text/html"}


def pages(*bodies):
    return [answer(f"<html><body>{body}</body></html>", headers=HEADERS) for body in bodies]


def verdicts(builds, runs, *candidates):
    """Each run, and each candidate, is the bodies of some pages."""
    lines = [f"GET /{name}" for name in ("orders", "stock", "help")[: len(runs[0])]]
    builds.record(*((line, f"<html><body>{body}</body></html>") for line, body in zip(lines, runs[0], strict=True)))
    results = [builds.compare(lambda run: pages(*runs[run]), lambda _, each=each: pages(*each)) for each in candidates]
    return [result.verdict for result in results]


def test_a_relative_time_that_grows_evenly_is_noise_and_the_rest_of_its_page_is_not(builds):
    def order(age, by="ann", backup="2 hours ago"):
        return [f"<p>Packed by {by} {age}</p><p>Last backup {backup}</p>"]

    runs = [order(f"{minutes} minutes ago") for minutes in (2, 3, 4)]
    changed = [order("4 minutes ago", by="bob"), order("4 minutes ago", backup="7 hours ago")]
    assert verdicts(builds, runs, order("an hour ago"), *changed) == ["verified", "diverged", "diverged"]


@pytest.mark.parametrize(
    "footer", ["<p>Rendered in {}, on {}</p>", "<footer>Page: <b>{}</b> on {}</footer>", "<!-- {} to render on {} -->"]
)
def test_a_render_time_that_varied_on_one_page_is_noise_on_all_and_nothing_else_is(builds, footer):
    def site(first, others="3ms", host="east", load=0, limit="30ms"):
        contents = ("<h1>Orders</h1>", f"<p>Load {load}</p>", f"<p>Answers in {limit}</p><p><b>{limit}</b></p>")
        return [each + footer.format(time, host) for each, time in zip(contents, (first, others, others), strict=True)]

    runs = [site("120ms", load=7), site("3ms", load=2), site("47ms", load=5)]
    candidates = site("980µs", "11ms", load=9), site("3ms", host="west"), site("3ms", limit="90ms")
    assert verdicts(builds, runs, *candidates) == ["verified", "diverged", "diverged"]


def test_times_in_a_table_are_no_footer(builds):
    def site(measured, limit="250ms"):
        return [f"<table><tr><td>{time}</td></tr></table>" for time in (measured, limit)]

    runs = [site("3ms"), site("9ms"), site("4ms")]
    assert verdicts(builds, runs, site("7ms"), site("7ms", "500ms")) == ["verified", "diverged"]
