"""GoReplay's files."""

import gzip
import json
import random

import pytest

import samewire
from samewire.capture import Reader
from samewire.importers import import_files
from samewire.model.errors import Unverified
from support import Server, answer

TOKEN, PASSWORD = "Zq4mV8xK1nR7tB3wY6cH9dLs2fGj5pAe", "correct-horse-9"
MONKEYS = "\n🐵🙈🙉\n".encode()


def http(first_line, body=b"", *headers):
    if isinstance(body, dict):
        body, headers = json.dumps(body).encode(), (*headers, "Content-Type: application/json")
    if not first_line.startswith("HTTP"):
        first_line, headers = f"{first_line} HTTP/1.1", ("Host: shop.test", *headers)
    if not any(header.startswith(("Content-Length", "Transfer-Encoding")) for header in headers):
        headers = (*headers, f"Content-Length: {len(body)}")
    return "\r\n".join([first_line, *headers, "", ""]).encode() + body


def ok(body=b"", *headers):
    return http("HTTP/1.1 200 OK", body, *headers)


def message(kind, exchange, millisecond, data, latency=" 0"):
    return f"{kind} {exchange:024x} {1_750_000_000 * 10**9 + millisecond * 10**6}{latency}\n".encode() + data + MONKEYS


def in_turn(*data, one_id=False):
    """Returns requests and answers, which alternate, as messages."""
    return [message(n % 2 + 1, 0 if one_id else n // 2, n, each) for n, each in enumerate(data)]


def pages(count, **how):
    return in_turn(*(each for n in range(count) for each in (http(f"GET /{n}"), ok(b"page %d" % n))), **how)


def exchanges(events):
    bodies = {event.exchange: event.body for event in events if event.kind == "response"}
    return [(event.target, bodies.get(event.exchange)) for event in events if event.kind == "request"]


def whole(count):
    return [(f"/{n}", f"page {n}") for n in range(count)]


@pytest.mark.parametrize(("price", "verdict"), [(120, "verified"), (121, "diverged")])
def test_a_login_is_redacted_and_its_token_is_carried(imported, price, verdict):
    packed = gzip.compress(json.dumps({"token": TOKEN}).encode())
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
    messages = in_turn(
        http("POST /login", {"user": "ann", "password": PASSWORD}),
        ok(chunked, "Content-Type: application/json", "Content-Encoding: gzip", "Transfer-Encoding: chunked"),
        http("GET /prices", b"", f"Authorization: Bearer {TOKEN}"),
        ok({"bolt": 120}),
    )
    capture = imported(b"".join(messages))
    assert TOKEN not in capture.text and PASSWORD not in capture.text and not capture.gaps
    fresh = TOKEN[::-1]
    with Server(
        answer({"token": fresh}), lambda got: answer({"bolt": price} if fresh in got.headers["Authorization"] else {})
    ) as server:
        assert samewire.replay(capture.path, target=server.url, strict=False).verdict == verdict


@pytest.mark.parametrize("one_id", [False, True], ids=["an id for each exchange", "an id for the connection"])
def test_parts_are_one_recording_in_any_order(tmp_path, one_id):
    messages, paths = pages(30, one_id=one_id), []
    random.Random(1).shuffle(messages)
    for number in range(12):
        data = b"".join(messages[number::12])
        paths.append(tmp_path / (f"requests.gor_{number}.gz" if number % 2 else f"requests_{number}.gor"))
        paths[-1].write_bytes(gzip.compress(data) if number % 2 else data)
    import_files([*sorted(paths), paths[0]], tmp_path / "out", [], {})
    reader = Reader(tmp_path / "out")
    assert exchanges(list(reader)) == whole(30) and not reader.gaps


def test_a_lost_answer_does_not_shift_the_others_on_its_connection(imported):
    messages = pages(3, one_id=True)
    capture = imported(b"".join(messages[:1] + messages[2:]))
    assert exchanges(capture.events) == [("/0", None), *whole(3)[1:]]
    assert "Not compared: answers that the file does not hold (1)" in capture.told


def test_a_lost_request_is_a_gap(imported):
    messages = pages(3, one_id=True)
    capture = imported(b"".join(messages[:2] + messages[3:]))
    assert exchanges(capture.events) == whole(3)[::2]
    assert "an answer without its request" in capture.gaps[0]


def test_interim_and_replayed_answers_are_passed_over(imported):
    proceed = b"HTTP/1.1 100 Continue\r\n\r\n"
    messages = [
        message(1, 1, 0, http("POST /0", b"x", "Expect: 100-continue")),
        message(2, 1, 1, proceed),
        message(2, 9, 1, proceed),
        message(3, 1, 2, ok(b"of another server")),
        message(2, 1, 3, ok(b"page 0")),
        message(1, 2, 4, http("POST /1", b"x", "Expect: 100-continue")),
        message(2, 2, 5, proceed + ok(b"page 1")),
    ]
    capture = imported(b"".join(messages))
    assert exchanges(capture.events) == whole(2) and not capture.gaps


def test_first_lines_of_early_versions_are_read(imported):
    early = message(1, 1, 0, http("GET /0"), latency="") + b"2 %024x 1231\n" % 1 + ok(b"page 0") + MONKEYS
    assert exchanges(imported(early).events) == whole(1)


def test_a_file_that_an_editor_saved_gives_the_same(imported):
    data = b"\n".join(pages(2)).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    capture = imported(b"\xef\xbb\xbf" + data.rstrip())
    assert exchanges(capture.events) == whole(2) and not capture.gaps


def test_bodies_arrive_as_they_were_sent(imported):
    binary = bytes([0, *range(128, 256)]) + "\n🐵🙈🙉!\r\n\n".encode()
    messages = in_turn(
        *(http("PUT /a", binary), ok(binary)),
        *(http("HEAD /a"), ok(b"", "Content-Length: 300")),
        *(http("GET /a"), b"HTTP/1.0 200 OK\r\n\r\nuntil it closes\n"),
        *(http("GET /a"), ok(b"only the start", "Content-Length: 300")),
    )
    capture = imported(b"".join(messages))
    text = binary.decode(errors="surrogateescape")
    assert capture.requests[0].body == text and not capture.gaps
    answers = [(each.body, each.lacks) for each in capture.responses]
    assert answers == [(text, ()), ("", ()), ("until it closes\n", ()), ("", ("body",))]


@pytest.mark.parametrize(
    "lost",
    [
        in_turn(http("POST /a", b"hunter2", "Content-Length: 300"), ok()),
        in_turn(b"\x16\x03hunter2", ok()),
        in_turn(http("GET /a", b"", "Upgrade: websocket"), http("HTTP/1.1 101 Switching Protocols")),
        [b"hunter2" + MONKEYS],
    ],
    ids=["a truncated request", "TLS", "a WebSocket", "no message"],
)
def test_what_cannot_be_sent_again_is_a_gap_with_its_line(imported, lost):
    capture = imported(b"".join([*pages(2)[2:], *lost]))
    assert exchanges(capture.events) == whole(2)[1:]
    assert len(capture.gaps) == 1 and "source:14)" in capture.gaps[0] and "hunter2" not in capture.text


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)], ids=["plain", "gzip"])
def test_a_file_cut_anywhere_gives_its_whole_exchanges_and_a_gap(imported, pack):
    messages = pages(3)
    data = pack(b"".join(messages))
    start = data.index(messages[4])
    for end in [*range(start + 1, start + len(messages[4] + messages[5]) - 1, 23), start + len(messages[4])]:
        capture = imported(data[:end])
        assert exchanges(capture.events) == whole(2) and len(capture.gaps) == 1


def test_a_last_part_that_is_cut_at_its_start_is_a_gap(tmp_path):
    paths = [tmp_path / "requests_0.gor", tmp_path / "requests_1.gor.gz"]
    paths[0].write_bytes(b"".join(pages(1)))
    paths[1].write_bytes(gzip.compress(pages(2)[2])[:12])
    assert f"cut or damaged ({paths[1]}:1)" in import_files(paths, tmp_path / "out", [], {})


@pytest.mark.parametrize("rest", [b"", message(3, 0, 9, ok()), b"1 00"], ids=["whole", "replayed answers", "cut"])
def test_a_file_without_answers_is_refused_with_the_flag_that_records_them(imported, rest):
    with pytest.raises(Unverified, match="--input-raw-track-response"):
        imported(b"".join(pages(2)[::2]) + rest)
