import gzip

import pytest

from samewire.events import Request, Response
from samewire.model.errors import Unverified
from samewire.model.text import to_text
from samewire.replayer.http1_bytes import request_bytes, response_bytes
from samewire.replayer.origins import join_origin, split_origin


def written(*headers, method="GET", target="/", body="", protocol="HTTP/1.1"):
    request = Request(1, 0, "peer", method=method, target=target, protocol=protocol, body=body)
    return request_bytes(request.replace(headers=headers), "new:1")


def test_target_and_headers_go_out_as_recorded():
    odd = to_text(b"\xff\xc3\xa9")
    sent = written(("x-b", "1"), ("HOST", "new:1"), ("X-A", odd), ("x-b", "2"), target=f"//a/../%2f{odd}?")
    assert (
        sent == b"GET //a/../%2f\xff\xc3\xa9? HTTP/1.1\r\nx-b: 1\r\nHOST: new:1\r\nX-A: \xff\xc3\xa9\r\nx-b: 2\r\n\r\n"
    )


def test_what_http2_recorded_gets_one_host_one_cookie_and_a_length():
    sent = written((":path", "/"), ("cookie", "a=1"), ("cookie", "b=2"), method="POST", protocol="HTTP/2.0")
    assert sent == b"POST / HTTP/1.1\r\nHost: new:1\r\ncookie: a=1; b=2\r\nContent-Length: 0\r\n\r\n"


@pytest.mark.parametrize(
    "framing", [("Content-Length", ""), ("Content-Length", "99"), ("Transfer-Encoding", "chunked")]
)
def test_the_length_is_recomputed_and_connection_headers_are_left_out(framing):
    sent = written(framing, ("Expect", "100-continue"), ("Connection", "close"), ("Upgrade", "h2c"), body="é")
    assert sent == b"GET / HTTP/1.1\r\nHost: new:1\r\nContent-Length: 2\r\n\r\n\xc3\xa9"


def test_a_body_is_compressed_again():
    assert gzip.decompress(written(("Content-Encoding", "gzip"), body="hi").partition(b"\r\n\r\n")[2]) == b"hi"


def test_an_unknown_coding_is_the_captures_fault():
    with pytest.raises(Unverified, match="unknown charset or Content-Encoding"):
        written(("Content-Encoding", "zip"), body="hi")


def test_a_carried_value_cannot_split_a_line():
    sent = written(("X-Token", "a\r\nX-More: 1"), target="/a b\r\n")
    assert sent == b"GET /a%20b%0D%0A HTTP/1.1\r\nHost: new:1\r\nX-Token: a  X-More: 1\r\n\r\n"


def test_an_answer_to_head_keeps_its_recorded_length():
    response = Response(1, 0, "peer", status=200, headers=(("Content-Length", "7"),))
    assert response_bytes(response, "HEAD", chunked=True, last=False) == b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n"


@pytest.mark.parametrize(
    ("url", "origin"),
    [("HTTP://Shop.test:80/mcp", "http://shop.test"), ("https://u:p@[::1]:80", "https://[::1]:80")],
)
def test_an_origin_has_no_path_user_or_default_port(url, origin):
    assert join_origin(*split_origin(url)) == origin


def test_trailers_are_asked_for_and_sent_as_the_client_did():
    headers = (("TE", "gzip, trailers"), ("Content-Length", "2"))
    request = Request(1, 0, "peer", method="PUT", target="/", headers=headers, body="hi", trailers=(("X-Sum", "7"),))
    assert request_bytes(request, "new:1") == (
        b"PUT / HTTP/1.1\r\nHost: new:1\r\nTE: trailers\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sum\r\n"
        b"Connection: TE\r\n\r\n2\r\nhi\r\n0\r\nX-Sum: 7\r\n\r\n"
    )
