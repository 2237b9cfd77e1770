from collections import Counter

import pytest

from samewire import reports
from samewire.model.results import (
    Coverage,
    Difference,
    Guess,
    Result,
    RuleLine,
    RuleUse,
    Slowdown,
    Step,
    Strictness,
    ValuePair,
)
from support.browser import chromium

HOSTILE = '</script><script>alert(1)</script><img src="/x"> | ``` `a` @name ]]> \x00\x1b[31m\u202e\udcff\ufffe\n# end'


@pytest.fixture
def diverged() -> Result:
    """Something for every part of a report."""
    outcomes = [
        ("POST /login", "identical"),
        ("GET /orders/{id}", "divergent"),
        ("GET /orders/{id}", "identical"),
        ("tool search", "divergent"),
        ("POST /orders", "errored"),
        ("DELETE /orders/{id}", "blocked"),
        ("POST /shutdown", "skipped"),
    ]
    steps = [Step(n, *each, 2 * n, n / 10, 0.004, 0.003 * n) for n, each in enumerate(outcomes, 1)]
    prose = 'string "' + "The order is on its way. " * 12 + "It arrives on {}. " + "Thank you. " * 20 + '"'
    both = ["GET /orders/{id}", "tool search"]
    differences = [
        Difference("$.total", "type", "number 19.99", 'string "19.99"', 4, 1, [2], both[:1]),
        Difference("$.note", "changed", prose.format("Monday"), prose.format("Friday"), 8, 2, [4], both[1:]),
        Difference("$.items[*].currency", "added", "nothing", 'string "EUR"', 4, 3, [2, 4], both, ["tea", "cup"]),
        Difference("", "errored", "status 201", "no complete answer within --timeout", 10, 4, [5], ["POST /orders"]),
        Difference("http status", "status", "number 200", "number 500", 8, 5, [4], both[1:], refused=True),
    ]
    for difference, id in zip(differences, ("bcdfgh", "cdfghj", "dfghjk", "fghjkm", "ghjkmn"), strict=True):
        difference.id = id
    differences[2].pairs = [
        ValuePair(
            "dfghjk.bbbb", "nothing", 'string "EUR"', [2], both[:1], [RuleLine(both[0], "$.a", ('added "EUR"',))]
        ),
        ValuePair("dfghjk.cccc", "nothing", "null", [4], both[1:]),
    ]
    differences[3].blocked, differences[3].hints = [6], ["a pause of 3 s before step 5 was dropped; --pace keeps it"]
    differences[4].error, differences[4].effects = "no such column: total", ["$.id", "$.error"]
    differences[0].rule = "my rules.yaml:15  within 0.01"
    differences[2].remedy = [RuleLine("everywhere", "$.items[*].currency", ("added",))]
    return Result(
        "diverged",
        "capture.jsonl",
        target="http://127.0.0.1:8000",
        trace="trace.jsonl",
        rule_files=["my rules.yaml"],
        rerun=["samewire", "replay", "capture.jsonl", "--until", "7", "--start", "./serve --port 8000"],
        steps=steps,
        differences=differences,
        explained=Counter({"ids, by bindings": 12, "times, by the clock": 1400}),
        rules=[
            RuleUse("default.yaml:3", "header Date: ignore", 5, True, "everywhere", (1, 2, 3, 4), "Mon -> Tue"),
            RuleUse("default.yaml:4", "header X-Request-Id: ignore", 0, True),
            RuleUse("my rules.yaml:2", "uptime: any number", 0, False, "GET /health"),
        ],
        warnings=["the target is the recorded origin itself"],
        slowdowns=[Slowdown("POST /login", 40, 0.0121, 0.0633)],
        strictness=Strictness(880, 60, 2, 40, 18),
        guesses=[Guess("GET /orders/{id}", "$.owner", "ids", (2, 3), '"a" -> "b"', "the rule `$.owner: exact`")],
        coverage=[Coverage("openapi.yaml", 6, ("PUT /orders/{id}",))],
        until=6,
        recorded_at=1_800_000_000,
        replayed_at=1_800_090_000,
        elsewhere=True,
    )


@pytest.fixture
def hostile() -> Result:
    """Markup and control characters wherever recorded text can stand."""
    text = HOSTILE
    remedy = [RuleLine(text, text, (text,), text)]
    difference = Difference(
        text, "changed", text, f"x{text}", 2, 1, [1], [text, f"{text}2"], [text], text, [text], remedy
    )
    difference.id, difference.effects, difference.error = "bcdfgh", [text], text
    difference.pairs = [
        ValuePair(f"bcdfgh.{id}", text, f"x{text}", [1], [text], remedy, text) for id in ("bbbb", "cccc")
    ]
    return Result(
        "diverged",
        *[text] * 4,
        rule_files=[text],
        rerun=[text],
        steps=[Step(1, text, "divergent")],
        differences=[difference],
        explained=Counter({text: 1}),
        rules=[RuleUse(text, text, 0, False, text), RuleUse(text, "used", 1, False, text, (1,), text)],
        guesses=[Guess(text, text, text, (1,), text, text)],
        coverage=[Coverage(text, 2, (text,))],
        warnings=[text],
        slowdowns=[Slowdown(text, 9, 1, 2)],
    )


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def show(context, tmp_path):
    """Opens the page of a result in Chromium. The test also fails on a console error, a dialog or a request."""
    page, file, trouble = context.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url.partition("#")[0] == file.as_uri() or trouble.append(request))

    def show(result):
        file.write_text(reports.FORMATS["html"](result), "utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert not trouble
