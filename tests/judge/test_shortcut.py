"""A large body is passed unparsed only where the full comparison would pass it."""

import json
import random
import string
import uuid
from datetime import UTC, datetime

import pytest

from samewire.judge.comparison import shortcut
from support.paper import RECORDED_AT, ask, play, say

PADDING = "filler " * 1300
RULES = ["", "", "$.id: ignore", "id: exact", "$.rows[*].owner: exact", "$.rows: exact", "at: ignore", "id: carry"]


def drawn(rng, shift):
    values = {name: str(uuid.UUID(int=rng.getrandbits(128))) for name in ("id", "owner", "sha256")}
    values["token"] = "".join(rng.choices(string.ascii_letters + string.digits, k=32))
    return values | {"at": datetime.fromtimestamp(RECORDED_AT + shift, UTC).isoformat(), "title": "Tea"}


def as_json(names, values):
    rows = [{name: values[name]} for name in names]
    return say(json.dumps({"padding": PADDING, "rows": rows, "id": values["id"]}))


def as_page(names, values):
    forms = ('<input name="{}" value="{}">', '<a class="{}" href="/x/{}">a</a>', "<p>{} {}</p>")
    rows = "".join(forms[len(name) % 3 if name != "token" else 0].format(name, values[name]) for name in names)
    return say(f"<html><p>{PADDING}</p>{rows}<b>{values['id']}</b></html>", Content_Type="text/html")


@pytest.mark.parametrize("write", [as_json, as_page])
def test_the_verdict_and_what_is_carried_do_not_depend_on_the_shortcut(write, monkeypatch):
    rng, passed, taken = random.Random(1), shortcut.passes_unparsed, []
    monkeypatch.setattr(shortcut, "passes_unparsed", lambda comparer: taken.append(passed(comparer)) or taken[-1])
    for _ in range(60):
        old, new = drawn(rng, 0), drawn(rng, 1000)
        names, wrong = rng.sample(sorted(old), 3), rng.choice(sorted(old))
        new[wrong] = rng.choice([new[wrong], new[wrong], old[wrong], new["id"], old["at"][:-5] + "01:00", "Tee"])
        steps = (ask("GET /a"), write(names, old), write(names, new)), (ask(f"GET /a/{old['id']}"), {}, {})
        rule, outcomes = rng.choice(RULES), []
        for large in (8 << 10, 1 << 30):
            monkeypatch.setattr(shortcut, "LARGE", large)
            played = play(*steps, rules=f"everywhere:\n  {rule}\n" if rule else "")
            outcomes.append((played.outcomes, played.places, played.sent[2].target if 2 in played.sent else ""))
        assert outcomes[0] == outcomes[1], (rule, names, old, new)
    assert taken.count(True) >= 5
