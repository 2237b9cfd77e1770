import base64
import copy
import gzip
import json
import random
import threading

import pytest
from websockets.sync.server import serve

import samewire
from samewire.importers import import_files
from samewire.model.errors import Unverified
from samewire.model.text import to_bytes
from support import HOST, Server, answer
from support.sockets import EVENT_STREAM, chunk

JSON = {"content-type": "application/json"}


def pairs(headers):
    return [{"name": name, "value": value} for name, value in headers.items()]


def entry(url="https://shop.test/a", second=0, sent=(), headers=JSON, status=200, content=None, post=None, **more):
    request = {"method": "POST" if post else "GET", "url": url, "httpVersion": "h2", "headers": pairs(dict(sent))}
    return {
        "startedDateTime": f"2025-03-01T10:00:{second:06.3f}+01:00",
        "request": request | ({"postData": post} if post else {}),
        "response": {"status": status, "headers": pairs(headers), "content": content or {"text": "{}"}},
        "timings": {"blocked": -1, "send": 1, "wait": 20, "receive": 1},
    } | more


def har(*entries):
    return {"log": {"version": "1.2", "entries": list(entries)}}


@pytest.mark.parametrize("saved", [lambda data: b"\xef\xbb\xbf" + data, gzip.compress])
def test_a_byte_order_mark_or_gzip_reads_the_same(imported, saved):
    assert imported(saved(json.dumps(har(entry()), indent=2).encode())).requests[0].label == "GET /a"


def test_pseudo_headers_become_one_host(imported):
    sent = {":authority": "shop.test", ":path": "/a", "accept": "*/*"}
    (request,) = imported(har(entry("https://shop.test:443/a?b=%20#c", sent=sent))).requests
    assert request.headers == (("Host", "shop.test"), ("accept", "*/*"))
    assert (request.origin, request.target, request.protocol) == ("https://shop.test", "/a?b=%20", "HTTP/2.0")


def test_entries_are_ordered_by_time_and_only_a_long_wait_overlaps(imported):
    poll = entry("http://s/poll", 1, timings={"wait": 5000})
    events = imported(har(entry("http://s/c", 2), entry("http://s/b", 0.01), poll, entry("http://s/a", 0))).events
    assert [getattr(event, "target", event.exchange) for event in events] == ["/a", 1, "/b", 2, "/poll", "/c", 4, 3]


def test_bodies_are_taken_as_decompressed_and_decoded(imported):
    packed = entry(headers={"content-encoding": "br"}, content={"text": "/wBh", "encoding": "base64"})
    latin = entry(headers={"content-type": "text/plain; charset=latin-1"}, content={"text": "café"})
    cached = entry(status=304, content={"text": "from the cache"})
    bodies = [(event.body, event.charset) for event in imported(har(packed, latin, cached)).responses]
    assert bodies == [("\udcff\0a", ""), ("café", "iso8859-1"), ("", "")]


def test_params_stand_in_for_text(imported):
    params = pairs({"q": "a b&c", "password": "hunter2hunter2"})
    form = entry(post={"mimeType": "application/x-www-form-urlencoded", "params": params})
    parts = entry(post={"mimeType": "multipart/form-data; boundary=X", "params": params})
    capture = imported(har(form, parts))
    assert capture.requests[0].body.startswith("q=a+b%26c&password=<REDACTED:")
    assert capture.requests[1].body.startswith('--X\r\nContent-Disposition: form-data; name="q"\r\n\r\na b&c\r\n--X')
    assert "hunter2" not in capture.text


def test_what_never_reached_a_server_is_left_out_and_counted(imported):
    never = [entry("data:,x"), entry(_fromCache="memory"), entry(status=0), entry(status=-1)]
    capture = imported(har(entry(), *never))
    assert len(capture.requests) == 1 and not capture.gaps
    assert capture.told.count("Left out: ") == 3 and "failed or were blocked (2)" in capture.told


def test_what_the_file_lacks_is_marked_and_told(imported):
    capture = imported(har(entry(content={"size": 90}), entry(headers={"content-length": "0"}, content={"size": 0})))
    assert [event.lacks for event in capture.responses] == [("body", "cookies"), ("cookies",)]
    assert "Not compared: bodies" in capture.told and "Not compared: cookies" in capture.told


def test_a_request_without_its_body_is_a_gap(imported):
    capture = imported(har(entry(), entry(sent={"content-length": "9000"}, post={"mimeType": "image/png"})))
    assert len(capture.requests) == 1 and "entry 2" in capture.gaps[0] and "best-effort" in capture.told


def test_streams_become_messages(imported):
    frames = [
        ("send", 1, '{"token": "s3cr3t-t0ken"}'),
        ("receive", 9, ""),
        ("receive", 2, base64.b64encode(b"\xff").decode()),
    ]
    messages = [{"type": kind, "opcode": code, "data": data, "time": 1740819601} for kind, code, data in frames]
    socket = entry("wss://shop.test/live", status=101, _webSocketMessages=messages)
    events = entry(second=5, headers={"content-type": "text/event-stream"}, content={"text": "data: a\n\ndata: b\n\n"})
    capture = imported(har(socket, events))
    found = [(event.sender, event.binary, event.body[:1]) for event in capture.events if event.kind == "message"]
    assert found == [("peer", False, "{"), ("daemon", True, "\udcff"), ("daemon", False, "a"), ("daemon", False, "b")]
    assert "s3cr3t" not in capture.text


@pytest.mark.parametrize(("reply", "verdict"), [("pong", "verified"), ("gone", "diverged")])
def test_a_websocket_replays(imported, reply, verdict):
    frames = [("send", "ping"), ("receive", "pong")]
    messages = [{"type": kind, "opcode": 1, "data": data, "time": 1740819600.5} for kind, data in frames]
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    sent = upgrade | {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Version": "13"}
    headers = upgrade | {"Date": "Sat, 01 Mar 2025 09:00:00 GMT"}
    capture = imported(har(entry("ws://shop.test/", 0, sent, headers, 101, _webSocketMessages=messages)))
    with serve(lambda socket: [socket.send(reply) for _ in socket], HOST, 0, server_header=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, trace = f"http://{HOST}:{server.socket.getsockname()[1]}", capture.path.with_name("trace.jsonl")
        assert samewire.replay(capture.path, url, strict=False, trace=trace).verdict == verdict


def test_a_value_that_proves_secret_later_is_tagged_from_the_start(imported):
    value = "3f1c9a52-7b0e-4d6a-9c38-5e2f8a41b7d0"
    issued, used = (
        entry(content={"text": f'{{"id": "{value}"}}'}),
        entry(second=1, sent={"authorization": f"Bearer {value}"}),
    )
    capture = imported(har(issued, used))
    assert value not in capture.text and "SAMEWIRE_SECRET" not in capture.told


def test_a_damaged_entry_is_refused_without_quoting_it(imported):
    sound = har(entry(sent={"a": "b"}, post={"mimeType": "text/plain", "text": "x"}))
    rng = random.Random(1)
    for _ in range(80):
        node = damaged = copy.deepcopy(sound)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or rng.random() < 0.1:
                break
            node = node[key]
        node[key] = rng.choice([None, "hunter2", -1, 1e308, float("nan"), [], {}, [[]], True, "\udcff"])
        try:
            imported(damaged)
        except Unverified as error:
            assert "hunter2" not in str(error) and "\n" not in str(error) and "/source" in str(error)


def text_answer(kind, text, length=None, size=-1):
    headers = {"content-type": kind} | ({"content-length": str(length)} if length else {})
    return entry(headers=headers, content={"text": text, "size": size})


@pytest.mark.parametrize(
    ("exported", "wire"),
    [
        (text_answer("text/csv; charset=utf-8", "a,é", 7), "a,é".encode("utf-8-sig")),
        (text_answer("text/csv; charset=utf-8", "a,é", size=7), "a,é".encode("utf-8-sig")),
        (text_answer("text/csv", "a,é", 8), "a,é".encode("utf-16")),
        (text_answer("text/plain", "cafÃ© Ã\x81", 8), "café Á".encode()),
        (text_answer("text/plain", "cafÃ©", size=7), "café".encode()),  # Playwright gives the size of its own text
        (text_answer("text/html", "café", size=5), "café".encode()),
        (text_answer("text/plain; charset=iso-8859-1", "5 €", 3), b"5 \x80"),
        (text_answer("application/json", '{"a": "edited"}', 90), b'{"a": "edited"}'),
        (text_answer("text/plain; charset=utf-8", "\ufffd", 3), "\ufffd".encode()),
        (text_answer("text/plain; charset=utf-8", "a\ufffd", 2), None),
        (text_answer("text/html", "日本語です", 10), None),
        (text_answer("text/plain", "the start", size=5000), None),
        (entry(content={"text": "/wBh", "encoding": "base64", "size": 5000}), None),
    ],
)
def test_a_text_gets_its_bytes_back_or_is_not_compared(imported, exported, wire):
    capture = imported(har(exported))
    [stored] = capture.responses
    assert (None if "body" in stored.lacks else to_bytes(stored.body, stored.charset)) == wire
    assert ("Not compared: bodies that the browser cut" in capture.told) == (wire is None)


@pytest.mark.parametrize("packed", [False, True])
def test_a_binary_upload_in_latin_1_is_sent_as_it_was(imported, packed):
    wire = gzip.compress(b"\x08\x96\xff") if packed else b"\x08\x96\xff"
    sent = {"content-length": str(len(wire))} | ({"content-encoding": "gzip"} if packed else {})
    whole, lossy = (entry(sent=sent, post={"text": wire.decode(codec, "replace")}) for codec in ("latin-1", "utf-8"))
    capture = imported(har(whole, lossy))
    assert [to_bytes(request.body) for request in capture.requests] == [b"\x08\x96\xff"]
    assert "lost some of its bytes" in capture.gaps[0]


def test_an_odd_entry_spoils_no_other(imported):
    odd_write = entry(post={"params": [{"name": "visit", "value": {"count": 0}}]})
    capture = imported(har(entry(), "hunter2", entry(startedDateTime=None), entry(content={"text": 7}), odd_write))
    assert [event.kind for event in capture.events] == ["request", "response", "request", "end"]
    assert "entries that are not valid HAR, at entry 2, 3, 5" in capture.told
    assert "answers that are not valid HAR, at entry 4" in capture.told
    assert len(capture.gaps) == 1 and "entry 5" in capture.gaps[0]


def test_an_image_from_the_cache_of_firefox_is_left_out(imported):
    assert len(imported(har(entry(), entry(headers={}, timings={}))).requests) == 1


def test_chromes_list_of_server_sent_events_becomes_messages(imported):
    listed = [("message", "", "a"), ("tick", "7", "b"), ("message", "7", "c")]
    messages = [{"time": 1740819601, "eventName": name, "eventId": id, "data": data} for name, id, data in listed]
    stream = entry(headers={"content-type": "text/event-stream"}, content={"size": -1}, _eventSourceMessages=messages)
    found = [(dict(event.headers), event.body) for event in imported(har(stream)).events if event.kind == "message"]
    assert found == [({}, "a"), ({"id": "7", "type": "tick"}, "b"), ({}, "c")]


def test_only_playwrights_own_files_are_read_from_beside_the_har(imported, tmp_path):
    names = ["a" * 40 + ".txt", "notes.txt"]
    for name in names:
        (tmp_path / name).write_text("tea")
    capture = imported(har(*(entry(content={"_file": name}) for name in names)))
    assert [(each.body, "body" in each.lacks) for each in capture.responses] == [("tea", False), ("", True)]


def test_a_stream_whose_messages_the_file_lacks_is_not_compared(imported):
    capture = imported(
        har(entry(), entry(second=1, headers={"content-type": "text/event-stream"}, content={"size": -1}))
    )
    with Server(answer({}), EVENT_STREAM + chunk(b"data: one\n\n") + chunk(b"")) as server:
        assert samewire.replay(capture.path, server.url).verdict == "verified"


@pytest.mark.parametrize(
    ("stream", "verdict"),
    [
        ("retry: 500\ndata: a\n\n", "verified"),
        ("retry: 500\n\ndata: a\n\n", "verified"),
        ("retry: 500\ndata: b\n\n", "diverged"),
    ],
)
def test_the_retry_that_chrome_does_not_list_is_not_compared(tmp_path, stream, verdict):
    messages = [{"time": 1740819601, "eventName": "message", "eventId": "", "data": "a"}]
    kind = {"content-type": "text/event-stream"}
    file, capture = tmp_path / "visit.har", tmp_path / "capture.jsonl"
    file.write_text(json.dumps(har(entry(headers=kind, content={"size": -1}, _eventSourceMessages=messages))))
    import_files([file], capture, [], {})
    with Server(answer(stream, headers=kind)) as server:
        result = samewire.replay(capture, server.url, strict=False)
    assert result.verdict == verdict, str(result)


PHOTO = b"\xff\xd8\xff\xe0\x00\x10\x80\x93 JFIF\xff\xd9"
FORM = b'--X\r\nContent-Disposition: form-data; name="f"; filename="a.jpg"\r\n\r\n%s\r\n--X--\r\n'


def upload(body, post, length=True):
    kind = "multipart/form-data; boundary=X" if body.startswith(b"--") else "image/jpeg"
    return entry(sent={"content-length": str(len(body))} if length else {}, post={"mimeType": kind} | post)


@pytest.mark.parametrize("body", [PHOTO, FORM % PHOTO], ids=["alone", "in a form"])
def test_a_binary_upload_arrives_whole_in_any_encoding_or_is_a_gap(imported, body):
    encoded = base64.b64encode(body).decode()
    whole = [{"text": text} for text in (body.decode("latin-1"), body.decode("cp1252"), encoded)]
    whole.append({"text": encoded, "encoding": "base64"})
    lossy = [{"text": body.decode(errors="replace")}, {"text": encoded[:-4], "encoding": "base64"}]
    if body != PHOTO:
        whole.append({"params": [{"name": "f", "fileName": "a.jpg", "value": PHOTO.decode("latin-1")}]})
        lossy.append({"text": (FORM % base64.b64encode(PHOTO)).decode()})
    entries = [upload(body, post) for post in whole + lossy]
    capture = imported(har(*entries, upload(body, whole[0], length=False)))
    assert [to_bytes(request.body) for request in capture.requests] == [body] * len(whole)
    assert all("a request's" in gap for gap in capture.gaps) and capture.gaps
