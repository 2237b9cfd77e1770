"""However a client sends an operation, a `skip` rule for it holds."""

import json
from urllib.parse import urlencode

import pytest

from samewire.events import End, Message
from samewire.protocols import labels_of, only_reads
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, play, recorded, replayed, say

MUTATION = "mutation SendEmail { sendEmail { ok } }"
PERSISTED = {"persistedQuery": {"version": 1, "sha256Hash": "ab12" * 16}}
RULES = "graphql SendEmail: skip\ngraphql sendEmail: skip\ntool wipe: skip\n"


def post(body, media_type="application/json", target="/graphql"):
    return ask(f"POST {target}", body, Content_Type=media_type)


def upload(operations):
    part = f'--b\r\nContent-Disposition: form-data; name="operations"\r\n\r\n{json.dumps(operations)}\r\n--b--\r\n'
    return post(part, "multipart/form-data; boundary=b")


def call(tool):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}


def is_sent(request):
    return 2 in play((ask("GET /health"), {}, {}), (request, {}, {}), rules=RULES).sent


HELD_BACK = {
    "plain": post({"query": MUTATION}),
    "after a fragment": post({"query": f"# mutation Other {{ a }}\nfragment F on R {{ ok }} {MUTATION}"}),
    "one of two": post({"query": f"query A {{ a }} {MUTATION}", "operationName": "SendEmail"}),
    "named in the URL": post({"query": f"query A {{ a }} {MUTATION}"}, target="/graphql?operationName=SendEmail"),
    "an anonymous one's second field": post({"query": "mutation { a b: sendEmail }"}),
    "through fragments": post({"query": "mutation { ... { ...F } } fragment F on M { ...F sendEmail }"}),
    "with a redacted number": post({"query": "fragment F on R { ok } mutation SendEmail { send(pin: 482913) }"}),
    "in a batch": post([{"query": "{ a }"}, {"query": MUTATION}]),
    "in a form": post(urlencode({"query": MUTATION}), "application/x-www-form-urlencoded"),
    "as the body": post(MUTATION, "application/graphql; charset=utf-8"),
    "in a URL": ask("GET /api?" + urlencode({"query": MUTATION})),
    "in an upload": upload({"query": MUTATION}),
    "in a batch in an upload": upload([{"query": "{ a }"}, {"query": MUTATION}]),
    "persisted": post({"operationName": "SendEmail", "extensions": PERSISTED}, target="/api"),
    "persisted with no name": post({"extensions": PERSISTED}, target="/api"),
    "persisted in a URL": ask("GET /api?" + urlencode({"extensions": json.dumps(PERSISTED)})),
    "stored under an id": post({"id": "17", "variables": {}}),
    "in a syntax that the parser lacks": post({"query": f"query A {{ a! }} {MUTATION}"}),
    "a tool in a batch": post([call("add"), call("wipe")]),
    "a tool in lines": post(f"{json.dumps(call('add'))}\n{json.dumps(call('wipe'))}\n"),
    "a tool with two names": post(json.dumps(call("add")).replace('"add"', '"add", "name": "wipe"')),
}
SENT = {
    "another name": post({"operationName": "SendEmailPreview", "extensions": PERSISTED}),
    "the other of two": post({"query": f"query A {{ a }} {MUTATION}", "operationName": "A"}),
    "the name in a string": post({"query": 'query A { a(text: "mutation SendEmail {") }'}),
    "a search": post({"query": "mutation of SendEmail"}, target="/search"),
    "a search in JSON": post({"query": '{"match": "a"}'}, target="/search"),
    "another API's id": post({"documentId": "17"}, target="/files"),
    "another tool": post([call("add")]),
}


@pytest.mark.parametrize("name", HELD_BACK)
def test_a_skipped_operation_is_never_sent(name):
    assert not is_sent(HELD_BACK[name])


@pytest.mark.parametrize("name", SENT)
def test_other_requests_are_sent(name):
    assert is_sent(SENT[name])


def test_an_unnamed_operation_is_sent_without_such_a_rule_and_no_other_rule_covers_it():
    request = HELD_BACK["persisted with no name"]
    played = play((request, {"n": 1}, {"n": 2}), rules="tool wipe: skip\ngraphql A:\n  n: ignore\n")
    assert labels_of(request) == ["graphql (unnamed)"] and played.outcomes == ["divergent"]


def test_only_a_query_counts_as_a_read():
    requests = [post({"query": "{ a }"}), HELD_BACK["in a batch"], HELD_BACK["persisted"]]
    assert [only_reads(request) for request in requests] == [True, False, False]


def rpc(number, tool):
    return [("peer", call(tool) | {"id": number}), ("daemon", {"jsonrpc": "2.0", "id": number, "result": {}})]


def graphql_ws(number, query):
    frames = [("peer", "subscribe", {"query": query}), ("daemon", "next", {"data": {}}), ("daemon", "complete", {})]
    return [(sender, {"id": str(number), "type": kind, "payload": payload}) for sender, kind, payload in frames]


@pytest.mark.parametrize(
    ("skipped", "kept"),
    [
        (rpc(1, "wipe"), rpc(2, "add")),
        ([("peer", {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "wipe"}})], rpc(2, "add")),
        (graphql_ws(1, MUTATION), graphql_ws(1, "{ a }")),
    ],
)
def test_a_skipped_message_is_held_back_and_the_rest_of_its_websocket_is_replayed(skipped, kept):
    def messages(pairs):
        return [Message(1, 0, sender, body=json.dumps(body)) for sender, body in pairs]

    opening = say(status=101).replace(stream="websocket")
    events = [ask("GET /ws"), opening, *messages(skipped + kept), End(1, 0, "peer")]
    transport = FakeTransport(lambda sent: messages(kept[1:]) if sent.body else [opening], FakeClock(RECORDED_AT))
    played = replayed(recorded(each.replace(exchange=1, time=RECORDED_AT) for each in events), transport, RULES)
    assert [json.loads(each.body) for each in transport.sent if isinstance(each, Message)] == [kept[0][1]]
    assert played.result.verdict == "verified"
    assert [each.partition(";")[0] for each in played.result.warnings] == ["only a part of 1 stream was sent"]
