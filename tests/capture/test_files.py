import gzip
import json
import stat

import pytest

from samewire.capture import Header, Reader, Writer, lines, replacing
from samewire.model.errors import Unverified
from samewire.model.events import Event, to_text

REQUEST = Event("request", 1, 1.5, "peer", method="GET", target="/")
RESPONSE = Event("response", 1, 2.5, "daemon", status=200, body="naïve")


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
    event = Event("response", 1, 2.5, "daemon", status=200, headers=[("X", text)], body=text, line=2)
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
    assert ([event.exchange for event in events], len(reader.headers), reader.escapes) == ([1, 1, 2, 2], 2, [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda old: old[:-1], "no footer"),
        (lambda old: old[:-1] + old, "no footer"),
        (lambda old: [*old, b'{"kind": "hea'], r"a torn line"),
        (lambda old: old[:2] + old[3:], "the footer counts 2 events, but the run has 1"),
    ],
)
def test_what_is_missing_is_an_escape(path, change, reason):
    edit(path, change)
    [escape] = read(path)[1].escapes
    assert reason in escape
    assert f"({path}:" in escape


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
        (lambda old: [old[0].replace(b'"version":1', b'"version":2')], "version 2 is newer"),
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
    long = Event("message", 1, 1.0, "daemon", body="x" * 1000)
    write(path, long)
    monkeypatch.setattr(lines, "MAX_LINE", 500)
    with pytest.raises(Unverified, match=":2: a line is longer"):
        read(path)
    assert "too long" in read(write(path, long))[1].escapes[0]


def test_a_failure_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(KeyError), replacing(path) as temporary, Writer(temporary, Header()):
        raise KeyError
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
