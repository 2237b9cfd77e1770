"""Whatever a standard parser reads differently is reported.

Each round damages a realistic answer by its own seed. An oracle here reads both versions with the parser that clients
use, and takes out only what `docs/reference/comparison.md` says has no meaning. `FUZZ_ROUNDS=3000` looks further.
"""

import base64
import json
import os
import random
import re
from decimal import Decimal
from xml.etree import ElementTree

import jwt
import pytest
from selectolax.lexbor import LexborHTMLParser

from samewire.events import End, Message
from samewire.events.framing import read_body, stream_of
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, ask, recorded, replayed, say

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
REFUSED = "the parser refuses it"
INSERTS = [*"\"'\\<>&=;:,/-{}[] \n\r\t\0é\xa0a1", "&amp;", "&lt;", "<!--", "-->", "<br>", "<b>", "</b>", "\n\n", "null"]
SWAPS = [
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&amp;", "&"),
    ("&quot;", '"'),
    ("<", "&lt;"),
    (" ", ""),
    ("true", "1"),
    ("x:", ""),
]

JSON = '{"order": 17, "paid": true, "total": 19.50, "note": "caf\\u00e9 \\"au\\" lait", "lines": [{"n": 1}, [], null]}'
XML = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<o:Order xmlns:o="urn:shop" xmlns:x="urn:more" x:rush="true">\n'
    '  <o:Note lang="fr">salt &amp; <o:Em>é</o:Em> <o:Em>&lt;b&gt;</o:Em></o:Note>\n'
    "  <Line><![CDATA[a < b]]></Line>\n  <Line/>\n  <Total>19.50</Total>\n</o:Order>"
)
HTML = (
    '<!doctype html><html><head><title>Tea &amp; cake</title></head><body><p class="a b">Hello <b>Ann</b>, '
    "<i>you</i> <u>wrote</u> &lt;br&gt; &lt;!-- so --&gt;</p>"
    "<pre>a  b</pre><table><tr><td>1</td><td>2</td></tr></table>"
    '<form><input name="q" value="a &quot;b&quot;" required> Go</form><!-- so --><script>if (a < b) c("d e")</script>'
)
EVENTS = 'event: add\nid: 1\ndata: one\ndata: two\n\n: ping\n\nevent: done\ndata:\n\ndata: {"n": 1}\n\n'
LINES = '{"n": 1, "state": "open"}\n{"n": 2, "tags": ["a b"]}\n'
CLAIMS = '{"sub": "ann", "role": "viewer", "admin": false, "groups": ["a", "b"], "level": 3}'


def mutated(rng, text):
    if rng.random() < 0.3:
        old, new = rng.choice(SWAPS)
        spots = [found.start() for found in re.finditer(re.escape(old), text)] or [len(text)]
        at = rng.choice(spots)
        return text[:at] + text[at:].replace(old, new, rng.choice((1, 2)))
    start = rng.randrange(len(text))
    end = start + rng.choice((0, 1, 1, 2, 6))
    piece = text[start:end]
    return (
        text[:start]
        + rng.choice(("", "", piece * 2, piece.swapcase(), piece[::-1], *rng.sample(INSERTS, 4)))
        + text[end:]
    )


def read_json(text):
    def number(digits):
        return ("number", Decimal(digits))

    try:
        return json.loads(text, parse_int=number, parse_float=number)
    except ValueError:
        return REFUSED


def read_xml(text):
    def read(element):
        texts = [element.text or "", *(child.tail or "" for child in element)]
        if len(element) and not "".join(texts).strip(" \t\r\n"):
            texts = []  # the white space between elements
        elif len(element):
            texts = [
                each if each.strip(" \t\r\n") else bool(each) and 0 < at < len(element) for at, each in enumerate(texts)
            ]
            texts = [each or False for each in texts]
        return element.tag, element.attrib, texts, [read(child) for child in element]

    try:
        return read(ElementTree.fromstring(text.encode()))
    except (ElementTree.ParseError, LookupError, ValueError):
        return REFUSED


def read_html(text):
    """Returns the nodes without their white space, and the words that the page shows."""
    document = LexborHTMLParser(text)
    nodes = []
    for node in document.root.traverse(include_text=True):
        depth, parent = 0, node
        while parent := parent.parent:
            depth += 1
        if node.is_element_node:
            nodes.append((depth, node.tag, {name: value or "" for name, value in node.attributes.items()}))
        elif content := node.html if node.parent.tag in ("pre", "script") else re.sub(r"[ \t\r\n\f]", "", node.html):
            nodes.append((depth, content))
    shown = re.sub(r"(?s)<script.*?</script>|<!--.*?-->", "", document.root.html)
    shown = re.sub(r"</?(?:html|head|title|body|p|pre|table|tbody|tr|td|th|form|br|hr)(?: [^>]*)?>", " ", shown)
    shown = re.sub(r"<[^>]*>", "", re.sub(r"<input[^>]*>", "[input]", shown))
    return nodes, re.findall(r"[^ \t\r\n\f]+", shown)


def read_events(text):
    """Returns the events that a browser dispatches, by the steps of the HTML standard. Empty ones are keep-alives."""
    events, kind, data, last_id = [], "", [], ""
    for line in re.split(r"\r\n|\n|\r", text)[:-1]:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            if data and (any(data) or kind):
                content = "\n".join(data)
                events.append(
                    (kind or "message", last_id, content if read_json(content) is REFUSED else read_json(content))
                )
            kind, data = "", []
        elif name == "data":
            data.append(value)
        elif name == "event":
            kind = value
        elif name == "id" and "\0" not in value:
            last_id = value
    return events


def read_lines(text):
    return [read_json(line) for line in text.split("\n") if line.strip()]


def as_token(claims):
    parts = ('{"alg":"HS256"}', claims, "a signature that nobody checks..")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def read_token(body):
    try:
        return json.dumps(jwt.decode(json.loads(body)["token"], options={"verify_signature": False}), sort_keys=True)
    except jwt.PyJWTError:
        return REFUSED


def answer(media_type, text):
    head = say(Content_Type=media_type)
    head = head.replace(stream=stream_of(head))
    contents = read_body(head, text.encode())
    if not head.stream:
        return [contents[0].into(head)]
    return [head, *(content.into(Message(0, 0, "daemon")) for content in contents), End(0, 0, "daemon")]


def verdict(media_type, old, new):
    capture = recorded(each.replace(exchange=1, time=RECORDED_AT) for each in [ask("GET /a"), *answer(media_type, old)])
    transport = FakeTransport(lambda _: answer(media_type, new), FakeClock(RECORDED_AT + 1000))
    return replayed(capture, transport).result.verdict


KINDS = {
    "JSON": ("application/json", JSON, str, read_json),
    "XML": ("application/xml", XML, str, read_xml),
    "HTML": ("text/html", HTML, str, read_html),
    "events": ("text/event-stream", EVENTS, str, read_events),
    "lines": ("application/x-ndjson", LINES, str, read_lines),
    "JWT": ("application/json", CLAIMS, lambda claims: json.dumps({"token": as_token(claims)}), read_token),
}


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_standard_parser_reads_differently_is_reported(kind):
    media_type, sample, wrap, read = KINDS[kind]
    old = wrap(sample)
    assert read(old) is not REFUSED and verdict(media_type, old, old) == "verified"
    changed = [wrap(mutated(random.Random(seed), sample)) for seed in range(ROUNDS)]
    changed = [new for new in dict.fromkeys(changed) if read(new) != read(old)]
    assert len(changed) > min(ROUNDS, 1000) // 4
    assert [new for new in changed if verdict(media_type, old, new) != "diverged"] == []
