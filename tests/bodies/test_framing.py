import gzip
import random
import zlib

import pytest

from samewire.bodies.compression import Undecodable, compress
from samewire.events import Response
from samewire.events.framing import BodyReader, read_body, wire_body

CODINGS = ["gzip", "deflate", "br", "zstd", "gzip, br"]


def head(stream="", **headers):
    return Response(1, 0, "daemon", stream=stream, headers=[(k.replace("_", "-"), v) for k, v in headers.items()])


def in_pieces(event, data, rng):
    reader, found = BodyReader(event), []
    while data:
        size = rng.randrange(1, 9)
        found += reader.feed(data[:size])
        data = data[size:]
    return found + reader.finish()


@pytest.mark.parametrize("coding", CODINGS)
def test_a_body_is_opened_in_any_pieces_and_a_cut_one_is_refused(coding):
    event, data = head(Content_Encoding=coding), compress("grün ".encode() * 99, coding)
    assert in_pieces(event, data, random.Random(1))[0].body == "grün " * 99
    with pytest.raises(Undecodable):
        read_body(event, data[:-3])


@pytest.mark.parametrize("coding", CODINGS)
def test_a_body_that_opens_past_the_limit_is_kept_as_the_digest_of_its_content(coding):
    data = b"a" * 3_000_000
    (opened,) = read_body(head(Content_Encoding=coding), compress(data, coding), limit=1000)
    assert opened.digest.startswith("3000000 bytes") and [opened] == read_body(head(), data, limit=1000)


def test_gzip_members_and_deflate_without_a_header_are_read():
    assert read_body(head(Content_Encoding="gzip"), gzip.compress(b"a") + gzip.compress(b"b"))[0].body == "ab"
    assert read_body(head(Content_Encoding="deflate"), zlib.compress(b"abc", wbits=-15))[0].body == "abc"


@pytest.mark.parametrize(
    ("charset", "data"),
    [
        ("latin-1", b"gr\xfcn"),
        ("utf-8", b"\xff\x00"),
        ("utf-16", "é".encode("utf-16")),
        ("nonsense", b"\xfe"),
        ("hex", b"61"),
    ],
)
def test_bytes_survive_any_charset(charset, data):
    event = head(Content_Type=f"text/plain; charset={charset}")
    assert wire_body(read_body(event, data)[0].into(event)) == data


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_events_do_not_depend_on_line_ends_chunks_or_keep_alives(end):
    data = "\ufeffdata: é\ndata:b\n\n: ping\n\ndata:\n\n\nevent: e\nid: 7\ndata: c\n\ndata: cut".replace(
        "\n", end
    ).encode()
    expected = [("é\nb", []), ("c", [("type", "e"), ("id", "7")]), ("cut", [("cut", "in mid-event")])]
    for seed in range(30):
        assert [
            (each.body, list(each.fields)) for each in in_pieces(head("events"), data, random.Random(seed))
        ] == expected
