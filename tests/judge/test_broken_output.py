"""What a client would refuse or show differently diverges. Beside each stands a harmless change, which verifies."""

import io
import json
import zipfile
from datetime import UTC, datetime

import pytest

from samewire.bodies.compression import compress
from samewire.events import End, Message
from samewire.events.framing import read_body, stream_of
from samewire.model.text import to_bytes
from samewire.rules.editor import render
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

LATER = 3 * 86400
GET = ask("GET /a")


def wire(media_type, data, ends=True, **headers):
    """Returns the events that are read from an answer's bytes."""
    head = say(Content_Type=media_type, **headers)
    head = head.replace(stream=stream_of(head))
    contents = read_body(head, data if isinstance(data, bytes) else to_bytes(data))
    if not head.stream:
        return [contents[0].into(head)]
    messages = [content.into(Message(0, 0, "daemon")) for content in contents]
    if ends:
        return [head, *messages, End(0, 0, "daemon")]
    return [head, *(each for each in messages if not each.header("cut"))]


def judged(old, new, request=GET, rules=""):
    events = [each.replace(exchange=1, time=RECORDED_AT) for each in [request, *old]]
    if not events[-1].is_last:
        events.append(End(1, RECORDED_AT + 10, "peer"))
    transport = FakeTransport(lambda _: new if new[-1].is_last else [*new, 60.0], FakeClock(RECORDED_AT + LATER))
    return replayed(recorded(events), transport, rules).result


def xml(text):
    return wire("application/xml", text)


def html(text):
    return wire("text/html", f"<!doctype html><body>{text}")


def in_json(text):
    return wire("application/json", json.dumps({"v": text}))


def events(text):
    return wire("text/event-stream", text)


def coded(coding):
    return wire("application/json", compress(b"{}", coding), Content_Encoding=coding)


def parts(*contents, named="b", closed=True, ends=True, **headers):
    body = "".join(f"\r\n--b\r\nContent-Type: application/json\r\n\r\n{each}" for each in contents) + "\r\n--b"
    return wire(f"multipart/mixed; boundary={named}", body + ("--\r\n" if closed and ends else ""), ends, **headers)


def whole_parts(*contents, **more):
    return parts(*contents, Content_Length="1", **more)


def inner(body, status="200 OK"):
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}"


def archive(later, text="a,b", off=0):
    out, now = io.BytesIO(), datetime.fromtimestamp(RECORDED_AT + later + off, UTC)
    with zipfile.ZipFile(out, "w") as made:
        made.writestr(zipfile.ZipInfo("rows.csv", now.timetuple()[:6]), text, zipfile.ZIP_DEFLATED)
        made.writestr("core.xml", f"<created>{now:%Y-%m-%dT%H:%M:%SZ}</created>", zipfile.ZIP_DEFLATED)
    return wire("application/zip", out.getvalue())


def dated(later, form):
    return in_json(datetime.fromtimestamp(RECORDED_AT + later, UTC).strftime(form))


XHTML = "application/xhtml+xml"
DECLARED = '<?xml version="1.0" encoding="{}"?><a>é</a>'
# The recorded answer, a harmless change, a regression, and the place at which that is reported.
CASES = {
    "a bare ampersand": (xml("<a>&amp;</a>"), xml("<a>&#38;</a>"), xml("<a>&</a>"), "whole body"),
    "an undeclared prefix": (xml("<a/>"), xml("<a></a>"), xml("<x:a/>"), "$.a"),
    "a declared encoding": (
        *(xml(DECLARED.format(each)) for each in ("utf-8", "UTF-8", "ISO-8859-1")),
        "$['#encoding']",
    ),
    "ill-formed XHTML": (*(wire(XHTML, f"<html>{each}</html>") for each in ("<br/>", "<br />", "<br>")), "whole body"),
    "an escaped comment": (html("&lt;!-- a --&gt;"), html("&#60;!-- a -->"), html("<!-- a -->"), "$..body['#text']"),
    "an escaped tag": (html("a<br>"), html("a<BR/>"), html("a&lt;br&gt;"), "whole body"),
    "a space in a page": (html("a <b>c</b>"), html("\n a\n <b>c</b>\n"), html("a<b>c</b>"), "$..b['#text']"),
    "a space before a control": (html("a <input>"), html("a\n<input>\n"), html("a<input>"), "$..body.input"),
    "a space in a snippet": (
        *(in_json(f"<p><b>Hello there</b>{gap}<i>dear Ann</i></p>") for gap in (" ", "\n  ", "")),
        "$.v.p['#text']",
    ),
    "UTF-16": (
        *(wire("application/json", "[]".encode(each)) for each in ("utf-8", "utf-8-sig", "utf-16")),
        "whole body",
    ),
    "a coding": (coded(""), coded("gzip"), coded("br"), "header content-encoding"),
    "a boundary": (whole_parts(1), whole_parts(1, named='"b"'), whole_parts(1, named="c"), "header content-type"),
    "a boundary in a stream": (parts(1), parts(1, named='"b"'), parts(1, named="c"), None),
    "an event with no data": (
        *(events(f"event: a\n{each}\n") for each in ("data:\n", "data\n", "")),
        "event dispatched",
    ),
    "a part": (*(parts(*each, ends=False) for each in (['{"n":1}'], ["{}", '{"n": 1}'], ['{"n":2}'])), "$.part.n"),
    "parts of a stated length": (whole_parts(1, 2), parts(1, 2), parts(1, 2, closed=False), "whole stream"),
    "an answer in a batch": (
        *(whole_parts(inner(each)) for each in ('{"n":1}', '{"n": 1}', '{"n":2}')),
        "$.part.body.n",
    ),
    "a status in a batch": (*(parts(inner("", each)) for each in ("200 OK", "200", "404 OK")), "$.part['#status']"),
    "a file in an archive": (archive(0), archive(LATER), archive(LATER, "a,c"), "$['rows.csv']"),
    "a time in an archive": (archive(0), archive(LATER), archive(LATER, off=3600), "$['core.xml']"),
    "the order in a date": (dated(0, "%d/%m/%Y %T"), dated(LATER, "%d/%m/%Y %T"), dated(LATER, "%m/%d/%Y %T"), "$.v"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_regression_is_reported_and_can_be_accepted(name):
    old, harmless, broken, place = CASES[name]
    request = ask("GET /a", Accept_Encoding="gzip;q=0.5, br;q=0")
    assert judged(old, harmless, request).verdict == "verified"
    result = judged(old, broken, request)
    assert result.verdict == "diverged"
    if place:
        assert result.differences[0].place == place
        remedy = render([line for each in result.differences for line in each.remedy])
        assert judged(old, broken, request, remedy).verdict == "verified"


def test_a_header_matches_in_any_spelling_and_a_rule_sees_it_as_it_was_sent():
    def verdict(value, rules=""):
        old, new = ([say({}, Content_Disposition=each)] for each in ('inline; filename="a-1.csv"', value))
        return judged(old, new, rules=rules).verdict

    assert [verdict("inline;filename=a-1.csv"), verdict('inline; filename="a-2.csv"')] == ["verified", "diverged"]
    rules = 'everywhere:\n  header Content-Disposition: matches inline; filename="a-[0-9].csv"\n'
    assert verdict('inline; filename="a-2.csv"', rules) == "verified"


def test_secrets_in_a_message_inside_a_batch_are_redacted():
    secrets = ["Vq3Zr8Lm1Xc", "Hx6Tb2Nw9QkR4", "Quince7781"]
    message = 'POST /a HTTP/1.1\r\nAuthorization: Bearer {}\r\nCookie: sid={}\r\n\r\n{{"password": "{}"}}'
    (stored,) = recorded(whole_parts(message.format(*secrets)))
    assert [secret for secret in secrets if secret in stored.body] == []


def test_the_report_says_where_xml_is_ill_formed():
    (difference,) = judged(xml("<a>&amp;</a>"), xml("<a>&</a>")).differences
    assert "not well-formed XML" in difference.hints[0] and "line 1, column 4" in difference.hints[0]


def test_an_event_from_a_capture_that_does_not_say_whether_it_had_data_matches_both():
    head, message, end = events("event: a\n\n")
    old = [head, message.replace(headers=(("type", "a"),)), end]
    assert [judged(old, events(f"event: a\n{each}\n")).verdict for each in ("", "data:\n")] == ["verified"] * 2


PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
PONG = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {}})


@pytest.mark.parametrize(
    ("stream", "accept", "verdict"),
    [
        (f"id: 1\ndata:\n\nid: 2\ndata: {PONG}\n\n", "application/json, text/event-stream", "verified"),
        (f"data: {PONG}\n", "*/*", "diverged"),
        (f"event: other\ndata: {PONG}\n\n", "*/*", "diverged"),
        (f"data: {PONG}\n\n", "image/png", "diverged"),
    ],
)
def test_an_answer_may_move_into_or_out_of_a_stream_only_if_the_client_still_gets_it(stream, accept, verdict):
    body, request = wire("application/json", PONG), ask("POST /mcp", PING, Accept=accept)
    assert [judged(*sides, request).verdict for sides in ((body, events(stream)), (events(stream), body))] == [
        verdict
    ] * 2


@pytest.mark.parametrize(("message", "verdict"), [('{"ready": true}', "diverged"), (PONG, "verified")])
def test_a_stream_that_a_client_listened_to_must_stay_open_until_it_has_answered(message, verdict):
    listening = wire("text/event-stream", f"data: {message}\n\n", ends=False)
    assert judged(listening, listening, ask("POST /mcp", PING)).verdict == "verified"
    assert judged(listening, events(f"data: {message}\n\n"), ask("POST /mcp", PING)).verdict == verdict


def test_messages_are_not_compared_where_the_recorded_client_left_before_any_answer():
    assert not judged([End(0, 0, "peer")], events("data: a\n\n")).differences
