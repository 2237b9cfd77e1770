"""What the page holds of each exchange, and its budget."""

import base64
import json

import pytest

import samewire
from samewire.capture import Header, Writer
from samewire.events import End, Message
from samewire.model.results import Difference, Result, Step, ValuePair
from samewire.reports.page import exchanges
from samewire.vault import Vault
from support import Server, answer
from support.paper import REDACTION, ask, compared, say


@pytest.fixture
def shown(tmp_path):
    """Takes the events of both files as (exchange, event), and the differences."""

    def shown(recorded, live, *differences):
        for name, events in (("capture", recorded), ("trace", live)):
            vault = Vault(REDACTION, {})
            with Writer(tmp_path / name, Header(REDACTION.lines)) as writer:
                for exchange, event in events:
                    writer.write(vault.redact(event.replace(exchange=exchange, time=1_700_000_000)))
        count = sum(event.kind == "request" and event.sender == "peer" for _, event in recorded)
        steps = [Step(number, "GET /a") for number in range(1, count + 1)]
        files = {"capture": str(tmp_path / "capture"), "trace": str(tmp_path / "trace")}
        return exchanges.exchanges(Result("diverged", **files, steps=steps, differences=list(differences)))

    return shown


def at(place, step=1, label="GET /a"):
    return Difference(place, "changed", "a", "b", 1, 1, [step], [label], pairs=[ValuePair("id", "a", "b", [step])])


def steps(*bodies):
    return [(number, event) for number, body in enumerate(bodies, 1) for event in (ask("GET /a"), say(body))]


def rows(part, kind):
    return [(row.left and row.left.strip(), row.right and row.right.strip()) for row in part.rows if row.kind == kind]


def test_only_the_lines_at_a_difference_are_marked_as_reported(shown):
    old, new = ({"load": n, "text": json.dumps({"n": n, "m": n})} for n in (1, 2))
    answer = shown(steps(old), steps(new), at("$.text.n"))[1].parts[-1]
    assert rows(answer, "reported") == [('"n": 1', '"n": 2')]
    assert rows(answer, "explained") == [('"load": 1', '"load": 2'), ('"m": 1', '"m": 2')]


def test_if_no_line_stands_at_a_difference_every_changed_line_is_marked(shown):
    answer = shown(steps({"a": 1}), steps({"a": 2}), at("$.elsewhere"))[1].parts[-1]
    assert (rows(answer, "reported"), rows(answer, "explained")) == ([('"a": 1', '"a": 2')], [])


def test_a_page_on_one_line_is_broken_between_its_tags(shown):
    old, new = (f"<html><body><p>same</p><p>{word}</p></body></html>" for word in ("old", "new"))
    answer = shown(steps(old), steps(new), at("$..p['#text']"))[1].parts[-1]
    assert rows(answer, "reported") == [("<p>old</p></body></html>", "<p>new</p></body></html>")]


def test_the_claims_of_a_token_stand_under_its_tag(shown):
    def token(role):
        parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, {"role": role})] + [b"s" * 32]
        return {"access_token": ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)}

    answer = shown(steps(token("viewer")), steps(token("admin")), at("$.access_token.role"))[1].parts[-1]
    assert rows(answer, "reported") == [('"role": "viewer"', '"role": "admin"')]


def test_the_messages_of_a_stream_are_aligned(shown):
    def stream(*texts):
        messages = [Message(0, 0, "daemon", body=text) for text in texts]
        return [(1, event) for event in (ask("GET /a"), say().replace(stream="events"), *messages, End(0, 0, "daemon"))]

    answer = shown(stream("one", "two", "three"), stream("one", "three"), at("whole stream"))[1].parts[-1]
    assert set(rows(answer, "reported")) == {("two", None), ("--- a message from the service", None)}


def test_a_step_shows_its_calls_as_they_were_paired(shown):
    def call(cents, **more):
        return ask("POST /charges", {"cents": cents}).replace(sender="daemon", **more)

    recorded = [(1, ask("GET /a")), (2, call(5)), (2, say({"receipt": 1}).replace(sender="peer")), (1, say({}))]
    live = [(1, ask("GET /a")), (3, call(6, pairs=2)), (4, call(7)), (1, say({}))]
    *_, paired, receipt, extra = shown(recorded, live, at("$.cents", label="call POST /charges"))[1].parts
    assert rows(paired, "reported") == [('"cents": 5', '"cents": 6')]
    assert ('"receipt": 1', None) in rows(receipt, "equal")
    assert (None, '"cents": 7') in rows(extra, "reported")


def test_a_change_at_the_end_of_a_large_body_is_shown_within_the_budget(shown):
    old, new = ({"items": ["a word " * 10] * 2000, "z": n} for n in (1, 2))
    answer = shown(steps(old), steps(new), at("$.z"))[1].parts[-1]
    assert rows(answer, "reported") == [('"z": 1', '"z": 2')]
    assert len(answer.rows) < 20 and "not on this page" in answer.rows[0].left


def test_a_change_beyond_many_lines_and_many_other_changes_is_shown(shown):
    old, new = ({"items": [n] * 21_000, "z": n} for n in (1, 2))
    answer = shown(steps(old), steps(new), at("$.items[*]"), at("$.z"))[1].parts[-1]
    assert rows(answer, "reported")[-1] == ('"z": 1', '"z": 2')
    assert any("some of them changed" in text for text, _ in rows(answer, "note"))


def test_the_step_of_a_difference_comes_before_all_others(shown, monkeypatch):
    monkeypatch.setattr(exchanges, "BUDGET", 10_000)
    bodies = [{"n": "a word " * 70}] * 50
    found = shown(steps(*bodies), steps(*bodies[:-1], {"n": "y"}), at("$.n", step=50))
    assert list(found)[:3] == [50, 1, 2] and len(found) < 20


def test_an_answer_on_a_listening_stream_is_shown_with_the_step_that_asked(shown):
    def session(result):
        answer = Message(0, 0, "daemon", body=json.dumps({"jsonrpc": "2.0", "id": 7, "result": result}))
        asking = ask("POST /messages", {"jsonrpc": "2.0", "id": 7, "method": "ping"})
        return [(1, ask("GET /sse")), (1, say().replace(stream="events")), (2, asking), (2, say("", 202)), (1, answer)]

    answer = shown(session(1), session(2), at("$.result", step=2))[2].parts[-1]
    assert rows(answer, "reported") == [('"result": 1', '"result": 2')]


@pytest.mark.parametrize("lost", range(3))
@pytest.mark.parametrize("side", [0, 1], ids=["lost", "added"])
def test_the_item_that_the_judge_found_is_marked_and_no_other(shown, lost, side):
    def items(load):
        return [{"id": f"0b9c1d52-7f0e-4c55-9a31-6d2f8e4b7a1{n}", "load": load, "unit": "kg"} for n in range(3)]

    bodies = [{"items": items(load)} for load in (1, 2)]
    item = bodies[1 - side]["items"].pop(lost)
    differences = compared(*bodies, "load: any number").result.differences
    answer = shown(*map(steps, bodies), *differences)[1].parts[-1]
    marked = rows(answer, "reported")
    assert json.loads("{" + ",".join(row[side] for row in marked[1:-1]) + "}") == item | {"load": side + 1}
    assert {row[1 - side] for row in marked} == {None}
    assert rows(answer, "explained") == [('"load": 1', '"load": 2')] * 2


@pytest.mark.parametrize("lost", range(3))
def test_the_message_that_the_judge_missed_is_marked_whole_and_no_other(tmp_path, lost):
    def bodies(load):
        return [json.dumps({"load": load, "name": name}) for name in ("ann", "bob", "cyd")]

    (tmp_path / "rules.yaml").write_text("everywhere:\n  load: any number\n")
    head = say("", Content_Type="text/event-stream").replace(stream="events")
    messages, vault = [Message(0, 0, "daemon", body=body) for body in bodies(1)], Vault(REDACTION, {})
    with Writer(tmp_path / "capture", Header(REDACTION.lines)) as writer:
        for event in (ask("GET /a"), head, *messages, End(0, 0, "daemon")):
            writer.write(vault.redact(event.replace(exchange=1, time=1_700_000_000)))
    stream = "".join(f"data: {body}\n\n" for n, body in enumerate(bodies(2)) if n != lost)
    with Server(answer(stream, headers={"Content-Type": "text/event-stream"})) as server:
        files = {"rules": [tmp_path / "rules.yaml"], "trace": tmp_path / "trace"}
        result = samewire.replay(tmp_path / "capture", server.url, strict=False, **files)
    alone = [left for left, right in rows(exchanges.exchanges(result)[1].parts[-1], "reported") if right is None]
    name = f'"name": "{("ann", "bob", "cyd")[lost]}"'
    assert alone == ["--- a message from the service", "{", '"load": 1', name, "}"]
