"""The bytes of gRPC, gRPC-Web and Connect as events, and back."""

import base64
import gzip
import json
import random

import pytest

from samewire.bodies.compression import Undecodable
from samewire.computed.refusals import Refusal
from samewire.events import End, Message, Request, Response
from samewire.judge import make_plan
from samewire.model.text import to_bytes
from samewire.protocols import is_refusal, label_of, only_reads
from samewire.protocols.codecs import Codecs
from samewire.protocols.grpc.frames import frame
from support.library import descriptor_set, pb

CODECS = Codecs([base64.b64encode(descriptor_set()).decode()])
EMMA = pb.Book(title="Emma", copies=2).SerializeToString()
OK = (("grpc-status", "0"),)


def request(method, media_type="application/grpc", codecs=CODECS, **headers):
    headers = (("content-type", media_type), *((name.replace("_", "-"), value) for name, value in headers.items()))
    return codecs.with_schema(Request(1, 0, "peer", method="POST", target=f"/lib.Library/{method}", headers=headers))


def head_for(asked, *headers):
    return Response(1, 0, "daemon", status=200, headers=(asked.headers[0], *headers))


def read(asked, head, data, trailers=(), limit=0, piece=1 << 20):
    reader = CODECS.reader(asked, head, limit)
    events = reader.begin()
    for start in range(0, len(data), piece):
        events += reader.feed(data[start : start + piece])
    return [event.replace(time=0) for event in (*events, *reader.finish(trailers))]


def written(asked, events):
    wire = [each for event in events for each in CODECS.to_wire(asked, events[0], event)]
    return wire[0], b"".join(to_bytes(each.body) for each in wire), wire[-1].trailers


STREAMS = {
    "application/grpc": (frame(EMMA) + frame(b""), OK),
    "application/grpc-web+proto": (frame(EMMA) + frame(b"") + frame(b"Grpc-Status: 0\r\n", 0x80), ()),
    "application/grpc-web-text": (
        b"".join(map(base64.b64encode, (frame(EMMA), frame(b""), frame(b"grpc-status:0", 0x80)))),
        (),
    ),
    "application/connect+proto": (frame(EMMA) + frame(b"") + frame(b"{}", 2), ()),
}


@pytest.mark.parametrize("media_type", STREAMS)
def test_every_form_gives_the_same_messages_in_pieces_of_any_size_and_is_written_back(media_type):
    asked = request("Browse", media_type)
    events = read(asked, head_for(asked), *STREAMS[media_type])
    assert [json.loads(each.body) for each in events[1:3]] == [
        {"title": "Emma", "copies": 2},
        {"title": "", "copies": 0},
    ]
    assert events[-1].trailers == (() if "connect" in media_type else (("grpc-status", "OK"),))
    assert read(asked, head_for(asked), *STREAMS[media_type], piece=1) == events
    assert read(asked, *written(asked, events)) == events
    assert label_of(asked) == "grpc lib.Library/Browse"


@pytest.mark.parametrize("media_type", STREAMS)
def test_damaged_frames_are_read_or_refused_with_a_reason(media_type):
    draw, asked, refused = random.Random(3), request("Browse", media_type), 0
    for _ in range(500):
        data = bytearray(STREAMS[media_type][0])
        for _ in range(draw.randrange(1, 4)):
            at = draw.randrange(len(data))
            data[at : at + draw.randrange(2)] = draw.randbytes(draw.randrange(3))
        head = head_for(asked, ("grpc-encoding", "gzip"))
        try:
            events = read(asked, head, bytes(data), OK, limit=1000, piece=draw.randrange(1, 20))
        except Undecodable:
            refused += 1
        else:
            assert isinstance(events[-1], End)
            written(asked, events)
    assert 100 < refused < 500


@pytest.mark.parametrize(
    ("data", "coding", "said"),
    [
        (frame(EMMA)[:-1], "", "cut short"),
        (b"\x04" + frame(EMMA)[1:], "", "frame is damaged"),
        (b"\0\xff\xff\xff\xff", "", "over the body limit"),
        (frame(gzip.compress(bytes(5000)), 1), "gzip", "over the body limit"),
        (frame(EMMA, 1), "snappy", "compressed with snappy"),
        (frame(EMMA, 1), "gzip", "could not be decompressed"),
        (frame(b"\x0a\x09"), "", "no lib.Book"),
    ],
)
def test_what_cannot_be_read_says_why(data, coding, said):
    asked = request("Browse")
    with pytest.raises(Undecodable, match=said):
        read(asked, head_for(asked, ("grpc-encoding", coding)), data, OK, limit=1000)


def test_compression_leaves_no_trace_in_an_answer_and_is_kept_for_a_request():
    asked = request("Lend", grpc_encoding="gzip", grpc_accept_encoding="snappy,deflate")
    loan = pb.Loan(loan_id=1).SerializeToString()
    packed = read(asked, head_for(asked, ("grpc-encoding", "deflate")), frame(loan, coding="deflate"), OK)
    assert packed == read(asked, head_for(asked), frame(loan), OK)
    (whole,) = read(asked, asked, frame(EMMA))
    wire = CODECS.wire_request(whole)
    assert gzip.decompress(to_bytes(wire.body)[5:]) == EMMA
    assert wire.header("grpc-accept-encoding") == "deflate"


@pytest.mark.parametrize("method", ["Lend", "Browse"])
def test_a_status_among_the_headers_equals_one_in_the_trailers(method):
    asked, status = request(method), (("grpc-status", "5"), ("grpc-message", "100%25 %C3%A9"), ("why-bin", "AP8"))
    events = read(asked, head_for(asked, *status), b"")
    assert events == read(asked, head_for(asked), b"", status)
    assert events[-1].trailers == (("grpc-status", "NOT_FOUND"), ("grpc-message", "100% é"), ("why-bin", "hex_00ff"))
    assert is_refusal(events[-1])
    head, _, trailers = written(asked, events)
    assert head.headers[1:] + trailers == status


def test_a_message_after_a_status_among_the_headers_is_refused():
    asked = request("Browse")
    with pytest.raises(Undecodable, match="after the status"):
        read(asked, head_for(asked, *OK), frame(EMMA))


def test_a_request_with_several_messages_is_a_list_or_a_stream():
    asked, data = request("Donate"), frame(EMMA) * 2
    (whole,) = read(asked, asked, data)
    assert len(json.loads(whole.body)) == 2 and to_bytes(CODECS.wire_request(whole).body) == data
    reader = CODECS.reader(asked, asked)
    events = [*reader.feed(frame(EMMA)), *reader.start_streaming(), *reader.feed(frame(EMMA)), *reader.finish(())]
    assert [type(each) for each in events] == [Request, Message, Message, Message] and not events[-1].body
    assert written(asked, events)[1] == data


@pytest.mark.parametrize("message", [b'{"password":  "x"}', b"[1]", b"\0\xff", b""])
def test_messages_in_another_format_are_sent_as_they_came(message):
    asked = request("Lend", "application/grpc+json")
    (whole,) = read(asked, asked, frame(message))
    assert to_bytes(CODECS.wire_request(whole).body) == frame(message)


def test_a_plain_body_gets_its_type_from_the_path_or_from_its_content_type():
    by_path = request("Lend", "application/protobuf")
    by_header = request("x/y.bin", 'application/x-protobuf; messageType="lib.Book"')
    for asked in (by_path, by_header):
        (whole,) = read(asked, asked, EMMA)
        assert json.loads(whole.body)["title"] == "Emma" and to_bytes(CODECS.wire_request(whole).body) == EMMA
    assert label_of(by_path) == "POST /lib.Library/Lend"


def test_a_raw_exchange_keeps_its_bytes():
    old, asked = Codecs(), request("Lend", "application/protobuf", Codecs()).replace(raw=True)
    reader = old.reader(asked, head_for(asked))
    assert [to_bytes(each.body) for each in (*reader.feed(EMMA), *reader.finish(()))] == [EMMA]


def test_only_a_method_without_side_effects_counts_as_a_read():
    assert only_reads(request("GetLoan")) and not only_reads(request("Browse"))


@pytest.mark.parametrize(("said", "refusal"), [("bad signature", Refusal.SIGNATURE), ("expired", Refusal.NONE)])
def test_a_call_that_was_refused_for_its_credential_is_known_like_a_401(said, refusal):
    asked = request("Browse")
    answer = read(asked, head_for(asked), b"", (("grpc-status", "16"), ("grpc-message", said)))
    assert make_plan([asked, *answer]).step(1).refusal is refusal
