"""Damaged input gets an answer or one clear refusal: never a traceback, never a hang.

Each round mutates a good sample by its own seed, so a failure repeats. `FUZZ_ROUNDS=3000 pytest tests/test_fuzz.py`
looks further.
"""

import base64
import gzip
import io
import json
import os
import random
import re
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from samewire import reports
from samewire.bodies.compression import Undecodable
from samewire.capture import Header, Reader, Writer
from samewire.events import End, Message
from samewire.events.framing import BodyReader, read_body, stream_of, wire_body
from samewire.events.texts import roots
from samewire.importers import import_files
from samewire.judge import make_plan
from samewire.model.errors import Unverified
from samewire.model.text import to_bytes, to_text
from samewire.rules import check, load_redaction
from samewire.rules.selectors import parse_selector
from samewire.rules.verbs import parse_verb
from samewire.shipped import PRESETS
from samewire.vault import Vault
from support.paper import REDACTION, ask, compared, play, say

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
TOKEN = "Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu0oTi4"
SPICE = [
    *(bytes([code]) for code in b"\"'\\<>&=;:,%+/?#@*$.-[]{}() \n\r\t\0\xff"),
    *b"null true -1 1e999 NaN [] {} \\ud800 \\u0000 %C3 &#0; &amp; <!-- <![CDATA[ </a> \r\n\r\n .. &a *a !!".split(
        b" "
    ),
    *b"password= token: REDACTED: <REDACTED:a:long> <REDACTED:a:hmac-x:9-2> 0000-00-00T99:00:00Z".split(),
    *(text.encode() for text in ("é", "İ", "²", "٣", "\ufeff", "\u2028", "9" * 5000, "[" * 1200, TOKEN)),
]
VALUES = [b"null", b"true", b"-1", b"1e999", b"1.5", b"9" * 30, b'""', b'"\\ud800"', b"[]", b"{}", b"[[1]]", b"[null]"]
JSON_VALUE = re.compile(rb'(?<=:) ?(?:"(?:[^"\\]|\\.)*"|[\w.-]+|\[[^\[\]]*\]|\{[^{}]*\})')


def mutated(rng, samples):
    data = rng.choice(samples)
    data = data if isinstance(data, bytes) else data.encode()
    for _ in range(rng.choice((1, 1, 2, 3, 6))):
        start = rng.randrange(len(data) + 1)
        end = min(start + rng.choice((0, 0, 1, 1, 4, 30)), len(data))
        other = rng.randrange(len(data) + 1)
        new = rng.choice((b"", rng.randbytes(1), data[start:end] * 3, data[other : other + 20], *rng.sample(SPICE, 3)))
        if rng.random() < 0.4 and (values := list(JSON_VALUE.finditer(data))):  # so that it still parses
            (start, end), new = rng.choice(values).span(), rng.choice(VALUES)
        data = data[:start] + new + (data[end:] if rng.random() < 0.97 else b"")
    return data


def saved(folder, data):
    (folder / "input").write_bytes(data)
    return folder / "input"


BODIES = [
    json.dumps({"id": "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "at": "2027-01-15T08:00:00Z", "v": [1.5, {"pin": 47}]}),
    json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a", "text": '{"token": "é/1"}'}}
    ),
    json.dumps({"query": 'mutation L { login(password: "Quince7781") { id } }', "next": f"http://a:b@c/d?e={TOKEN}"}),
    f'{{"name": "secret", "value": "{TOKEN}"}}\n{{"seen": "{TOKEN[:20]}... at 1800000000"}}\n',
    '<?xml version="1.0"?><s:a xmlns:s="u"><b key="token">x&amp;y</b><c><![CDATA[{"pwd": 1}]]></c><!-- d --><e/></s:a>',
    '<html><form action="/a?b=1&amp;c"><input name=csrf value="f81Kd0aZ3m"><textarea name=t>x</textarea><script>a<b',
    "user%5Bpassword%5D=a+b%C3%A9&next=%2Fa%3Ftoken%3Dabc&A.1.Name=pin&A.1.Value=2",
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\nQuince7781\r\n--b\r\n\r\n{"a": 1}\r\n--b--\r\n',
    'user,password\nann,"Quince,7781"\n',
    f"password: |\n  Quince7781\ntoken = 'a b'\nBearer {TOKEN} Fri, 15 Jan 2027 08:00:00 GMT",
]
TYPES = ["", "application/json", "text/html", "text/xml", "application/x-www-form-urlencoded", "multipart/mixed"]
CHARSETS = ["utf-16", "utf-16be", "utf-32", "latin-1", "shift_jis", "utf-7", "idna", "unicode_escape", "hex", "x"]
HEADERS = {
    "Authorization": [f"Basic {base64.b64encode(b'ann:Quince7781').decode()}", 'Digest username="a", response=b1'],
    "Cookie": [f'lang=en; sid="{TOKEN}"; a=b%3D'],
    "Set_Cookie": [f"sid={TOKEN}; Expires=Fri, 15 Jan 2027 08:00:00 GMT; Max-Age=60; HttpOnly"],
    "Location": [f"http://shop.test:8000/a;b/{TOKEN}?code=1#token=2"],
    "Mcp_Param_A": ["=?base64?w6kgYQ==?="],
    "Content_Type": ['text/plain; charset="utf-8"; a=b'],
}


def bodies(rng, folder):
    charset, data = rng.choice(CHARSETS), mutated(rng, BODIES)
    head = say(Content_Type=rng.choice(TYPES) + rng.choice(("", f"; charset={charset}")))
    if rng.random() < 0.2:
        data = mutated(rng, [rng.choice(BODIES).encode(rng.choice(CHARSETS[:3]))])
    event = read_body(head, data)[0].into(head)
    assert wire_body(event) == data
    assert event.document.format
    for field in (field for root in roots(event) for field in root.walk()):
        start, end, _ = field.locate(0, len(field.value))
        assert 0 <= start <= end <= max(len(event.body), len(event.header("content-type")))


def streams(rng, folder):
    """However the bytes are cut up, the messages are the same."""
    data = mutated(
        rng, ['event: a\r\nid: 1\r\ndata: {"a": "é"}\r\n\r\n: ping\n\ndata\ndata: b\rretry: 5\r\r', BODIES[3]]
    )
    media_type = rng.choice(("text/event-stream", "application/x-ndjson", "multipart/mixed; boundary=b"))
    data = mutated(rng, [BODIES[7]]) if "multipart" in media_type else data
    coding = rng.choice(("", "", "gzip", "deflate", "br", "zstd"))
    head = say(Content_Type=media_type, Content_Encoding=coding)
    head = head.replace(stream=stream_of(head), body=to_text(data))
    data = wire_body(head)
    data = mutated(rng, [data]) if coding and rng.random() < 0.5 else data
    reader, size = BodyReader(head), rng.randrange(1, 9)
    with suppress(Undecodable):
        pieces = [message for at in range(0, len(data), size) for message in reader.feed(data[at : at + size])]
        assert [*pieces, *reader.finish()] == read_body(head, data)


SELECTORS = ["$.a[*]['b c'][0]", "$..a['@href']", "$.v[?@.n == 'a' && match(@.b, 'c+')].id", "$.v[1:3,0]", "*_at"]
SELECTORS += ["header X-*", "cookie sid max-age", "query a", "event id", "request $.id", "http status", "whole body"]
VERBS = ["any number", "matches A-[0-9]{3}", r"mask \d+ ms", "within 30s", "within 0.5%", "any order by id", "ignore"]
VERBS += ["carry as order", 'added {"a": "{id}"}', "removed 1", 'becomes "a {time}" from 2', "exact"]


def selectors(rng, folder):
    selector, verb = to_text(mutated(rng, SELECTORS)), to_text(mutated(rng, VERBS))
    with suppress(ValueError):
        parse_selector(selector)
    with suppress(ValueError):
        parse_verb(verb)
    selector, verb = rng.choice(((selector, rng.choice(VERBS)), (rng.choice(("v", "$.v[*].n", "$..*")), verb)))
    old, new = ({"v": [{"id": n, "n": value} for value in (n, "5 ms", None, [n])]} for n in (1, 2.5))
    with suppress(Unverified):
        compared(old, new, f"{json.dumps(selector)}: {json.dumps(verb)}")


def rule_files(rng, folder):
    samples = [re.sub(rb"(?m)^ *#.*\n", b"", path.read_bytes())[:500] for path in sorted(PRESETS.rglob("*.yaml"))]
    path = saved(
        folder, mutated(rng, [*samples, "include: [mcp]\nGET /a/*: skip\ncall POST /b:\n  a: [exact, carry]\n"])
    )
    for load in (check, load_redaction):
        with suppress(Unverified):
            load([path])


@cache
def capture():
    vault = Vault(REDACTION, {})
    events = [ask("POST /a", BODIES[1]), say("\udcff"), ask("GET /b", Cookie=f"sid={TOKEN}"), say()]
    events[-1] = events[-1].replace(stream="events")
    events += [Message(0, 0, "daemon", body=BODIES[0]), End(0, 0, "peer", error="left")]
    with TemporaryDirectory() as folder:
        with Writer(Path(folder, "capture"), Header(REDACTION.lines[:2], machine="m", started=0)) as writer:
            for exchange, event in zip((1, 1, 2, 2, 2, 2), events, strict=True):
                writer.write(vault.redact(event.replace(exchange=exchange)))
            writer.note_gap("a reason")
        return Path(folder, "capture").read_bytes()


def captures(rng, folder):
    path = saved(folder, mutated(rng, [capture()] * 8 + [capture() * 2, gzip.compress(capture(), mtime=0)]))
    with suppress(Unverified):
        make_plan(Reader(path))
        reports.inspect(path, rng.choice((None, 1, 2)))


@cache
def foreign_files():
    from mitmproxy.io import FlowWriter
    from mitmproxy.test import tflow

    headers = [{"name": "Content-Type", "value": "application/json"}, {"name": "Cookie", "value": "sid=1"}]
    posted = {"mimeType": "a/b", "text": "{}", "params": [{"name": "a", "value": "b"}]}
    packed = {"text": base64.b64encode(zlib.compress(b"{}")).decode(), "encoding": "base64", "size": 2}
    entry = {
        "startedDateTime": "2027-01-15T08:00:00.000+01:00",
        "request": {"method": "POST", "url": "https://a.test:8/b?c=d", "headers": headers, "postData": posted},
        "response": {"status": 200, "headers": headers, "content": packed},
        "timings": {"send": 1, "wait": 20, "receive": 1},
        "_webSocketMessages": [{"type": "send", "time": 1800000000.5, "opcode": 1, "data": "a"}],
    }
    call = {"ts": "2027-01-15T08:00:00Z", "tool": "a", "args": {"token": "<REDACTED>"}, "response": {"token": "b"}}
    flows = io.BytesIO()
    for flow in (tflow.tflow(resp=True), tflow.twebsocketflow()):
        flow.id = flow.client_conn.id = flow.server_conn.id = "a"
        FlowWriter(flows).add(flow)
    return [json.dumps({"log": {"entries": [entry]}}), f"{json.dumps(call)}\n" * 2, flows.getvalue(), capture()]


def imports(rng, folder):
    data = rng.choice(foreign_files())
    if isinstance(data, bytes) and data[:1].isdigit():  # its lengths must still add up
        at = rng.randrange(len(data))
        data = data[:at] + rng.choice((rng.randbytes(1), *(bytes([code]) for code in b"0,;#^!~]}"))) + data[at + 1 :]
    else:
        data = mutated(rng, [data])
    with suppress(Unverified):
        import_files([saved(folder, data)], folder / "out", [], {})


def traffic(rng, folder):
    """Through the vault, the judge and a report."""
    kind, sample = rng.choice(TYPES), rng.choice(BODIES)

    def headers():
        name = rng.choice(list(HEADERS))
        return {"Content_Type": kind, name: to_text(mutated(rng, HEADERS[name]))}

    request = ask("POST /", to_text(mutated(rng, BODIES)), **headers())
    request = request.replace(target=request.target + to_text(mutated(rng, [f"a/token/{TOKEN}?pin=1&b=%2F"])))
    old, new = (say(to_text(mutated(rng, [sample])), **headers()) for _ in range(2))
    vault = Vault(REDACTION, {})
    for event in (request, old, new):
        redacted = vault.redact(event)
        to_bytes(vault.fill(vault.redact_again(redacted)).text())
    reports.text(play((request, old, new), (request, new, old)).result)


TARGETS = {bodies: 25, streams: 25, captures: 10, selectors: 1, rule_files: 1, imports: 1, traffic: 2}  # inputs a round


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_damaged_input_never_gives_a_traceback(target, tmp_path):
    for seed in range(ROUNDS * TARGETS[target]):
        try:
            target(random.Random(seed), tmp_path)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
