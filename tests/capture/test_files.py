import fcntl
import gzip
import json
import stat

import pytest

from samewire.capture import Header, Reader, Writer, lines, repeats, replacing
from samewire.events import End, Message, Request, Response
from samewire.model.errors import Unverified
from samewire.model.text import to_text

REQUEST = Request(1, 1.5, "peer", method="GET", target="/")
RESPONSE = Response(1, 2.5, "daemon", status=200, body="naïve")


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "capture.jsonl", REQUEST, RESPONSE)


def write(path, *events):
    with Writer(path, Header(["token: secret"])) as writer:
        for event in events:
            writer.write(event)
    return path


def read(path):
    reader = Reader(path)
    return list(reader), reader


def edit(path, change):
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))


@pytest.mark.parametrize("text", ["plain", "naïve\u2028\0", to_text(bytes(range(256))), "half \ud83d a pair"])
def test_any_text_comes_back_from_a_file_of_valid_utf8(tmp_path, text):
    event = Response(1, 2.5, "daemon", status=200, headers=(("X", text),), body=text, line=2)
    path = write(tmp_path / "capture.jsonl", event)
    assert read(path)[0] == [event]
    assert ("base64" in json.loads(path.read_text("utf-8").split("\n")[1])) == ("\udc80" in text)


def test_only_the_owner_can_read_it_even_if_the_file_was_there(path):
    path.chmod(0o644)
    assert stat.S_IMODE(write(path).stat().st_mode) == 0o600


@pytest.mark.parametrize("copy", [gzip.compress, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_a_compressed_or_windows_copy_reads_the_same(path, copy):
    events, reader = read(path)
    path.write_bytes(copy(path.read_bytes()))
    assert (read(path)[0], read(path)[1].digest) == (events, reader.digest)


def test_the_exchanges_of_a_later_run_get_new_numbers(path):
    edit(path, lambda old: old * 2)
    events, reader = read(path)
    assert ([event.exchange for event in events], len(reader.headers), reader.gaps) == ([1, 1, 2, 2], 2, [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda old: old[:-1], "no footer"),
        (lambda old: old[:-1] + old, "no footer"),
        (lambda old: [*old, b'{"kind": "hea'], r"a torn line"),
        (lambda old: old[:2] + old[3:], "the footer counts 2 events, but the run has 1"),
    ],
)
def test_what_is_missing_is_a_gap(path, change, reason):
    edit(path, change)
    [gap] = read(path)[1].gaps
    assert reason in gap
    assert f"({path}:" in gap


def test_an_answer_whose_request_was_torn_is_left_out(path):
    edit(path, lambda old: [old[0], old[1][:20] + b"\n", *old[2:]])
    assert read(path)[0] == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda old: [], "is empty"),
        (lambda old: [b"name,price\n"], ":1: not a samewire capture"),
        (lambda old: old[1:], ":1: not a samewire capture"),
        (lambda old: [b"version https://git-lfs.github.com/spec/v1\n"], "git lfs pull"),
        (lambda old: [old[0], b"<<<<<<< HEAD\n"], ":2: a merge conflict"),
        (lambda old: [old[0].replace(b'"version":3', b'"version":4')], "version 4 is newer"),
        (lambda old: [old[0].replace(b'"features":[]', b'"features":["x"]')], "needs the feature 'x'"),
        (lambda old: [*old[:2], old[2].replace(b":200", b':"200"')], ":3: the field 'status'"),
        (lambda old: [*old[:2], old[2].replace(b"2.5", b"NaN")], ":3: the field 'time'"),
        (lambda old: [*old[:2], old[2].replace(b'"body"', b'"base64"')], ":3: the field 'base64'"),
        (lambda old: [old[0], b'{"kind":"request"}\n'], ":2: this request lacks"),
        (lambda old: [old[0], b'{"kind":[]}\n'], ":2: the field 'kind'"),
        (lambda old: [*old, old[1]], ":5: only a header may follow"),
        (lambda old: [gzip.compress(b"".join(old))[:-9]], "cut or damaged"),
    ],
)
def test_what_no_recorder_wrote_is_refused(path, change, complaint):
    edit(path, change)
    with pytest.raises(Unverified, match=complaint):
        read(path)


def test_a_line_has_a_limit_both_ways(path, monkeypatch):
    long = Message(1, 1.0, "daemon", body="x" * 1000)
    write(path, long)
    monkeypatch.setattr(lines, "MAX_LINE", 500)
    with pytest.raises(Unverified, match=":2: a line is longer"):
        read(path)
    assert "too long" in read(write(path, long))[1].gaps[0]


def test_a_failure_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(KeyError), replacing(path) as temporary, Writer(temporary, Header()):
        raise KeyError
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_every_field_of_every_kind_comes_back(tmp_path):
    samples = {str: "utf-16", int: 7, bool: True, float: 2.5, tuple: (("a", "b"),), dict: {"a": "b"}}
    chosen = {"sender": "daemon", "stream": "events", "unsent": "blocked", "lacks": ("body",), "line": 2}
    chosen |= {"supplied": ("k1",), "awaits": ("status 200",), "stages": ("202",)}
    for kind in (Request, Response, Message, End):
        blank = kind(1, 1.0, "peer")
        fields = {name: chosen.get(name) or samples[type(getattr(blank, name))] for name in kind.__struct_fields__}
        assert read(write(tmp_path / "capture.jsonl", kind(**fields)))[0] == [kind(**fields)]


def test_a_complaint_never_quotes_a_value(path):
    edit(path, lambda old: [old[0], old[1].replace(b'"peer"', b'"hunter2 - at `$.hunter2`"')])
    with pytest.raises(Unverified, match="the field 'sender'") as refusal:
        read(path)
    assert "hunter2" not in str(refusal.value)


def test_each_run_is_lifted_from_its_own_version(path):
    edit(path, lambda old: [*old, old[0].replace(b'"version":3', b'"version":1'), *old[1:]])
    assert [event.raw for event in Reader(path) if event.kind == "request"] == [False, True]


def answers(*bodies):
    for number, body in enumerate(bodies, 1):
        yield REQUEST.replace(exchange=number)
        yield RESPONSE.replace(exchange=number, body=body)


def bodies_in(path):
    return [event.body for event in Reader(path) if event.kind == "response"]


SCRIPT, IMAGE = "naïve(); " * 5000, to_text(bytes(range(256))) * 100


@pytest.mark.parametrize("copy", [bytes, gzip.compress, lambda data: data.replace(b"\n", b"\r\n\r\n ")])
def test_a_large_body_that_repeats_is_stored_once(path, copy, monkeypatch):
    monkeypatch.setattr(repeats, "CACHED", 1)
    first_run = write(path, *answers(SCRIPT, IMAGE, SCRIPT, "small", IMAGE, SCRIPT)).read_bytes()
    assert len(first_run) < 1.5 * (len(SCRIPT) + len(IMAGE))
    path.write_bytes(copy(first_run + write(path, *answers(IMAGE, IMAGE)).read_bytes()))
    assert bodies_in(path) == [SCRIPT, IMAGE, SCRIPT, "small", IMAGE, SCRIPT, IMAGE, IMAGE]


def test_a_repeat_of_a_body_that_is_lost_is_a_gap(path):
    write(path, *answers(SCRIPT, SCRIPT))
    edit(path, lambda old: old[:1] + old[3:])
    assert "body is missing" in read(path)[1].gaps[0]
    assert bodies_in(path) == []


@pytest.mark.parametrize(
    ("terms", "last", "reason"),
    [({"until": 1}, [], "--until cut after step 1"), ({"until": 0}, [End(2, 3.0, "peer", unsent="blocked")], "1 of")],
)
def test_a_trace_that_lacks_steps_is_best_effort_as_a_capture(path, terms, last, reason):
    with Writer(path, Header(trace=terms)) as writer:
        for event in (REQUEST, RESPONSE, *last):
            writer.write(event)
    events, trace = read(path)
    assert (len(events), trace.gaps) == (2 + len(last), [])
    capture = Reader(path, as_capture=True)
    assert len(list(capture)) == 2
    assert reason in capture.gaps[0]


def test_a_file_that_a_recorder_holds_is_not_replaced(path):
    before = path.read_bytes()
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(Unverified, match="a recorder is writing it"), replacing(path):
            pass
        with pytest.raises(Unverified, match="a recorder is writing it"):
            write(path)
    assert path.read_bytes() == before
