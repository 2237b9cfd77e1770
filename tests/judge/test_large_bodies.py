"""A large body is judged like a small one, though the parts that both sides share are not parsed."""

import json
import random
import string
import uuid
from datetime import UTC, datetime

import pytest

from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import folding
from samewire.judge.comparison.trees import Comparer
from support.paper import RECORDED_AT, ask, play, say

A, X, Y = (str(uuid.UUID(int=random.Random(seed).getrandbits(128))) for seed in range(3))
PADDING = "filler " * 1300
RULES = [
    *[""] * 8,
    *("$.id: ignore", "id: exact", "$.rows[*].owner: exact", "$.rows: exact", "at: ignore", "id: carry"),
    *("$.rows: any order", "$.data: ignore", "$.data: exact", "title: ignore", "whole body: ignore"),
    *("$.rows[-1]: ignore", "$[20:].at: exact", "$.rows: any order by n"),
    *(
        "$..p['#text']: exact",
        "$..tbody.tr.td['#text']: exact",
        "$..b['#text']: exact",
        "$.data.rows[?@.title]: ignore",
    ),
]


def drawn(rng, shift):
    values = {name: str(uuid.UUID(int=rng.getrandbits(128))) for name in ("id", "owner", "sha256", "etag")}
    values["token"] = "".join(rng.choices(string.ascii_letters + string.digits, k=32))
    values["ref"] = "".join(rng.choices(string.ascii_letters, k=8)) + "73"
    return values | {"at": datetime.fromtimestamp(RECORDED_AT + shift, UTC).isoformat(), "title": "Tea"}


def as_json(layout, names, values):
    rows = json.dumps([{name: values[name]} for name in names])
    padding = layout.choice([json.dumps(PADDING), json.dumps(list(range(2000))), json.dumps({"a": [PADDING], "n": 1})])
    members = [
        f'"padding": {padding}',
        layout.choice(
            [f'"rows": {rows}', f'"data": {{"rows": {rows}, "more": {padding}}}', f'"s": {json.dumps(rows)}']
        ),
        layout.choice([f'"padding": "{values[names[0]]}"', f'"{values["owner"]}": {padding}', f'"again": {padding}']),
        f'"id": "{values["id"]}"',
    ]
    return say("{" + ", ".join(layout.sample(members, len(members))) + "}")


def as_list(layout, names, values):
    rows = [{"n": number, "title": "filler " * 30} for number in range(40)]
    for name in [*names, "id"]:
        rows.insert(layout.randint(0, len(rows)), {name: values[name]})
    if layout.random() < 0.2:
        rows = [{"jsonrpc": "2.0", "id": number, "result": row} for number, row in enumerate(rows)]
    if values["title"] != "Tea":
        rows.insert(layout.randrange(len(rows)), rows.pop())
    body = layout.choice([rows, {"rows": rows}, {"data": {"rows": rows}}])
    return say(json.dumps(body, indent=layout.choice([None, 1])))


BLOCKS = [
    "<div><p>{}</div>",
    "<ul><li>{}<li><img src=a></ul>",
    "<table><tbody><tr><td>{}</td></tr></tbody></table>",
    "<section><div><b>{}</div></section>",
    "<div><script>'</div>'</script>{}</div>",
    "<!-- <div><!-- a -->{}</div> -->",
    "<SCRIPT>'<div>'</SCRIPT><div>{}</div>",
    "<div><tr><td>{}</td></tr></div>",
    "<nav><form>{}</nav>",
    "<pre><div>{}</div>",
]
FORMS = [
    '<input name="{}" value="{}">',
    '<a class="{}" href="/x/{}">a</a>',
    "<p>{} {}</p>",
    "<table><tr><td>{} {}</td></tr></table>",
    "<div><i>{}</i>{}</div>",
    "<form>{}  {}</form>",
    "<script>{} = '{}'</script>",
]


def as_page(layout, names, values):
    parts = [FORMS[0 if name == "token" else layout.randrange(len(FORMS))].format(name, values[name]) for name in names]
    parts += [f"<div>{PADDING * 2}</div>", layout.choice(BLOCKS).format(PADDING), f"<b>{values['id']}</b>"]
    page = layout.choice(["<html>{}</html>", "<main>{}</main>"]).format("".join(layout.sample(parts, len(parts))))
    return say(page, Content_Type="text/html")


def judged(steps, rules, monkeypatch):
    """Returns all that a replay found, bound, counted and sent."""
    proposals, adopt = [], TargetState.adopt
    with monkeypatch.context() as patch:
        patch.setattr(TargetState, "adopt", lambda target, each: proposals.append(each) or adopt(target, each))
        played = play(*steps, rules=rules)
    result = played.result
    bound = [([table.own for table in each.tables], each.explanations, each.new_ids) for each in proposals]
    sent = [request.target for request in played.sent.values()]
    return played.outcomes, result.differences, result.explained, result.guesses, result.strictness, bound, sent


@pytest.mark.parametrize("write", [as_json, as_list, as_page])
def test_what_is_found_bound_and_counted_does_not_depend_on_folding(write, monkeypatch):
    matches, taken = Comparer._match_when_folded, []
    monkeypatch.setattr(Comparer, "_match_when_folded", lambda self: taken.append(matches(self)) or taken[-1])
    for seed in range(150):
        rng = random.Random(seed)
        old, new = drawn(rng, 0), drawn(rng, 1000)
        names, wrong = rng.sample(sorted(old), 3), rng.choice(sorted(old))
        new[wrong] = rng.choice([new[wrong], new[wrong], old[wrong], new["id"], old["at"][:-5] + "01:00", "Tee"])
        answers = [write(random.Random(seed), names, values) for values in (old, new)]
        if rng.random() < 0.1:
            answers[1] = answers[1].replace(body=answers[1].body.replace("filler ", "filler  ", rng.choice([1, 1500])))
        steps = (ask(rng.choice(["GET /a", "POST /a"])), *answers), (ask(f"GET /a/{old['id']}/{old['ref']}"), {}, {})
        rule, outcomes = rng.choice(RULES), []
        for large in (4000, 1 << 30):
            monkeypatch.setattr(folding, "LARGE", large)
            outcomes.append(judged(steps, f"everywhere:\n  {rule}\n" if rule else "", monkeypatch))
        assert outcomes[0] == outcomes[1], seed
    assert taken.count(True) >= 20


@pytest.mark.parametrize("padding", ["", PADDING], ids=["small", "large"])
@pytest.mark.parametrize(("second", "places"), [(X, []), (Y, [("$.etag", "changed")])])
def test_an_etag_must_stay_if_the_recorded_one_did(padding, second, places):
    reads = [(ask("GET /a"), {"etag": A, "text": padding}, {"etag": live, "text": padding}) for live in (X, second)]
    assert play(*reads).places == places


@pytest.mark.parametrize("padding", ["", PADDING * 2], ids=["small", "large"])
def test_each_fresh_id_counts_as_a_guess_at_its_own_place(padding):
    old, new = ([{"id": str(uuid.uuid4()), "n": number} for number in range(100)] for _ in range(2))
    result = play((ask("GET /a"), {"rows": old, "text": padding}, {"rows": new, "text": padding})).result
    assert (result.strictness.guessed, result.strictness.strict) == (100, 103)
    assert [guess.place for guess in result.guesses] == ["$.rows[*].id"]
