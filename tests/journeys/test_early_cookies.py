"""A browser uses a page's cookie for an image while the page still loads."""

import socket
import threading

import pytest

from samewire.capture.early_cookies import issuers_first
from support import HOST, Server, answer, send
from support.paper import ask, recorded, say
from support.sockets import chunk

OLD, NEW, OTHER = (
    "Zk3vQ8rT1mWc5XyB7nLp2HdF9sJa4GeU",
    "pR6wN2cV8bKq4YtM1xLd7ZfH3sGj9AeT",
    "Mh5tB9wX2qLc7VnK4rYd8PfZ1sGj6EaU",
)


def page(cookie, pause):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: sid={cookie}\r\n"
    head += "Transfer-Encoding: chunked\r\n\r\n"
    return [head.encode() + chunk(b"<html><img src=/avatar>"), pause, chunk(b"</html>") + b"0\r\n\r\n", None]


@pytest.mark.parametrize(("used", "is_carried"), [(OLD, True), (OTHER, False)])
def test_a_cookie_that_is_used_before_its_page_ends_is_carried(project, replay, used, is_carried):
    image_loaded = threading.Event()
    with (
        Server(page(OLD, image_loaded), answer({})) as server,
        project.recording(server.url) as recording,
        socket.create_connection((HOST, recording.port)) as browser,
    ):
        browser.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
        loaded = browser.recv(4096)
        send(recording.port, "GET /avatar", headers={"Cookie": f"sid={used}"})
        image_loaded.set()
        while not loaded.endswith(b"0\r\n\r\n"):
            loaded += browser.recv(4096)
    assert ("never issued" in recording.log.read_text()) != is_carried
    with Server(page(NEW, 0.3), answer({})) as candidate:
        assert replay(project.capture, candidate.url).verdict == "verified"
    assert (candidate.received[1].headers["Cookie"] == f"sid={NEW}") == is_carried


def test_a_page_comes_before_its_image_while_a_poll_and_a_scripts_cookie_are_still_unexplained():
    events = [
        (1, ask("GET /poll")),
        (2, ask("GET /", Cookie=f"visitor={OTHER}")),
        (3, ask("GET /avatar", Cookie=f"visitor={OTHER}; sid={OLD}")),
        (3, say()),
        (2, say(Set_Cookie=f"sid={OLD}")),
        (1, say()),
    ]
    capture = recorded([event.replace(exchange=exchange) for exchange, event in events])
    assert [event.exchange for event in issuers_first(capture)] == [1, 2, 2, 3, 3, 1]
