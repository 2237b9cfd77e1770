from collections import Counter

import pytest

from samewire.model.results import Difference, Result, RuleLine, RuleUse, Slowdown, Step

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
        Difference("", "blocked", "", "", 12, 5, [6], ["DELETE /orders/{id}"], hints=["it needs a value from step 5"]),
    ]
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
            RuleUse("default.yaml:3", "header Date: ignore", 5, True),
            RuleUse("default.yaml:4", "header X-Request-Id: ignore", 0, True),
            RuleUse("my rules.yaml:2", "uptime: any number", 0, False),
        ],
        warnings=["the target is the recorded origin itself"],
        slowdowns=[Slowdown("POST /login", 40, 0.0121, 0.0633)],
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
    return Result(
        "diverged",
        *[text] * 4,
        rule_files=[text],
        rerun=[text],
        steps=[Step(1, text, "divergent")],
        differences=[difference],
        explained=Counter({text: 1}),
        rules=[RuleUse(text, text, 0, False)],
        warnings=[text],
        slowdowns=[Slowdown(text, 9, 1, 2)],
    )
