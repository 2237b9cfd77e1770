"""`check --capture`."""

import pytest

from samewire.advice import check_against
from samewire.capture import Header, Writer
from samewire.events import End, Message
from samewire.model.errors import Unverified
from samewire.vault import Vault
from support.paper import REDACTION, ask, say, text

CALL = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "search"}}
ORDER = {"order": {"total": 5, "state": "open", "items": [{"sku": "a"}]}, "note": '{"took_ms": 3}'}
EVENTS = [
    (1, ask("GET /orders/17")),
    (1, say(ORDER, X_Cache="hit", Set_Cookie="lang=en; Max-Age=5")),
    (2, ask("POST /refunds?why=x", {"selected": 17})),
    (3, ask("POST /charges?since=1", {"cents": 5}).replace(sender="daemon")),
    (3, say({"receipt": 1}).replace(sender="peer")),
    (2, say("<html><footer>By host-1</footer></html>", 201, Content_Type="text/html")),
    (4, ask("GET /sse")),
    (4, say(Content_Type="text/event-stream").replace(stream="events")),
    (5, ask("POST /messages", CALL)),
    (5, say("", 202)),
    (4, Message(0, 0, "daemon", headers=(("id", "1"),), body=text({"jsonrpc": "2.0", "id": 7, "result": {"hits": 1}}))),
    (4, End(0, 0, "daemon")),
]


@pytest.fixture
def check(tmp_path):
    vault = Vault(REDACTION, {})
    with Writer(tmp_path / "capture.jsonl", Header(REDACTION.lines)) as writer:
        for exchange, event in EVENTS:
            writer.write(vault.redact(event.replace(exchange=exchange, time=1_700_000_000)))

    def check(rules):
        (tmp_path / "r.yaml").write_text(rules)
        return check_against(tmp_path / "capture.jsonl", [tmp_path / "r.yaml"])

    return check


def test_rules_of_every_kind_match(check):
    rules = """
include: [mcp]
GET /orders/{id} -> 200: &shared
  $.order.total: within 1
  "*_ms": any number
  $.order.items: any order by sku
  $.order.items[?@.sku == 'a'].sku: any string
  $.order.currency: added
  header X-Cache: matches hit|miss
  cookie lang Max-Age: any number
  http status: becomes 201 from 200
POST /refunds:
  <<: *shared
  request selected: carry as order
  request why: carry as reason
  $..footer['#text']: mask host-[0-9]+
call POST /charges:
  query since: any number
  cents: within 1
  whole call: any count
GET /sse:
  whole stream: any order
  event id: ignore
tool search:
  $.result.hits: any number
POST /messages: skip
"""
    assert "18 rules checked" in check(rules)


MISTAKES = {
    "GET /order/{id}: skip": "matches no step; did you mean 'GET /orders/{id}'?",
    "GET /orders/{id}/: skip": "did you mean 'GET /orders/{id}'?",
    "PUT /refunds: skip": "did you mean 'POST /refunds'?",
    "POST /refunds -> 200: skip": "did you mean 'POST /refunds -> 201'?",
    "POST /charges: skip": "did you mean 'call POST /charges'?",
    "tool serach: skip": "did you mean 'tool search'?",
    "everywhere:\n  totl: ignore": "'totl' matches no place under 'everywhere'; did you mean 'total'?",
    "everywhere:\n  Total: ignore": "did you mean 'total'?",
    "everywhere:\n  $.total: ignore": "did you mean '$.order.total'?",
    "everywhere:\n  $.order.items.sku: ignore": "did you mean '$.order.items[*].sku'?",
    "everywhere:\n  header X-Cach: ignore": "did you mean 'header x-cache'?",
    "everywhere:\n  X-Cache: ignore": "did you mean 'header x-cache'?",
    "everywhere:\n  request selectd: carry": "did you mean 'request selected'?",
    "everywhere:\n  $.order.items[?@.sku == 'b']: ignore": "matches no place",
    "GET /sse:\n  zzz: ignore": "for what only the candidate has, write 'added'",
    "everywhere:\n  items: any order by skuu": "did you mean 'any order by sku'?",
    "everywhere:\n  state: any number": "'any number' fits no recorded value of 'state', such as \"open\"",
    "everywhere:\n  state: mask [0-9]+": "fits no recorded value",
}


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_rule_that_matches_nothing_is_named_with_its_line_and_a_suggestion(check, rule):
    with pytest.raises(Unverified, match=rf"r\.yaml:{rule.count(chr(10)) + 1}: ") as caught:
        check(rule)
    assert MISTAKES[rule] in str(caught.value)
