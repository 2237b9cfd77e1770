"""A chat over WebSocket, with a third-party client and server."""

import json
import secrets
import threading
import uuid
from contextlib import contextmanager, suppress

import msgpack
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from samewire import advice

TOKENS = []


class Chat:
    subprotocol = "chat.v1"

    def greet(self, peer, welcome):
        peer.send(welcome)

    def transform(self, data):
        return data[::-1]

    def leave(self, peer):
        peer.close(4000, "bye")

    def handle(self, peer):
        TOKENS.append(token := secrets.token_urlsafe(32))
        room = str(uuid.uuid4())
        with suppress(ConnectionClosed):
            self.greet(peer, json.dumps({"resume_token": token, "room": room}))
            for message in peer:
                if message == "quit":
                    self.leave(peer)
                elif isinstance(message, bytes):
                    peer.send(self.transform(message))
                else:
                    peer.send(json.dumps({"known": json.loads(message) == {"proof": token, "to": room}}))
        self.close_codes.append(peer.close_code)

    @contextmanager
    def running(self):
        self.close_codes = []
        with serve(self.handle, "127.0.0.1", 0, subprotocols=[self.subprotocol], close_timeout=1) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


@pytest.fixture(scope="module")
def capture(studio):
    with Chat().running() as url, studio.recording(url) as recording:
        options = {"subprotocols": ["chat.v1", "chat.v2"], "proxy": None}
        with connect(f"ws://127.0.0.1:{recording.port}/chat", **options) as peer:
            welcome = json.loads(peer.recv(30))
            assert peer.ping().wait(30)
            proof = json.dumps({"proof": welcome["resume_token"], "to": welcome["room"]})
            peer.send([proof[:20], proof[20:]])
            assert json.loads(peer.recv(30)) == {"known": True}
            peer.send(b"\x00\xff\x01")
            peer.recv(30)
            peer.send("quit")
            with pytest.raises(ConnectionClosed):
                peer.recv(30)
        with connect(f"ws://127.0.0.1:{recording.port}/visit", **options) as peer:
            peer.recv(30)
            peer.close(1001)
    return studio.capture


class Fragments(Chat):
    def greet(self, peer, welcome):
        peer.send([welcome[:30], welcome[30:]])
        assert peer.ping().wait(30)


@pytest.mark.parametrize("build", [Chat, Fragments])
def test_a_token_from_a_message_is_carried_and_framing_does_not_count(capture, replay, build):
    with (chat := build()).running() as url:
        result = replay(capture, url)
    assert result.verdict == "verified", str(result)
    assert not any(token[:16] in result.written for token in TOKENS)
    assert 4000 in chat.close_codes


class OtherBytes(Chat):
    def transform(self, data):
        return data


class OtherCloseCode(Chat):
    def leave(self, peer):
        peer.close(1011, "bye")


class Extra(Chat):
    def leave(self, peer):
        peer.send("one more")
        super().leave(peer)


class Missing(Chat):
    def transform(self, data):
        return []  # no fragments, so no message


class NeverCloses(Chat):
    def leave(self, peer):
        pass


@pytest.mark.parametrize(
    ("build", "shown"),
    [(OtherBytes, ""), (OtherCloseCode, "1011"), (Extra, "one more"), (Missing, ""), (NeverCloses, "")],
)
def test_a_change_in_one_conversation_diverges_only_there(capture, replay, build, shown):
    with build().running() as url:
        result = replay(capture, url, timeout=1.5)
    assert (result.verdict, result.alarms) == ("diverged", ["GET /chat"]), str(result)
    assert shown in str(result)


class OtherProtocol(Chat):
    subprotocol = "chat.v2"


class Binary(Chat):
    def greet(self, peer, welcome):
        peer.send(welcome.encode())


class Silent(Chat):
    def handle(self, peer):
        with suppress(ConnectionClosed):
            list(peer)


@pytest.mark.parametrize(("build", "shown"), [(OtherProtocol, "chat.v2"), (Binary, "binary"), (Silent, "")])
def test_a_change_in_the_opening_diverges_everywhere(capture, replay, build, shown):
    with build().running() as url:
        result = replay(capture, url, timeout=1)
    assert (result.verdict, result.alarms) == ("diverged", ["GET /chat", "GET /visit"]), str(result)
    assert shown in str(result)


class Chatty(Chat):
    def greet(self, peer, welcome):
        for _ in range(3):
            peer.send(json.dumps({"type": "heartbeat", "beat": str(uuid.uuid4())}))
        peer.send(welcome)


def test_learn_writes_a_rule_for_messages_that_come_and_go_and_others_still_count(capture, replay, tmp_path):
    class ChattyAndExtra(Chatty, Extra):
        pass

    with Chatty().running() as url:
        assert replay(capture, url, timeout=1.5).verdict == "diverged"
    advice.learn(capture, [tmp_path / "trace.jsonl"], [], tmp_path / "learned.yaml")
    learned = (tmp_path / "learned.yaml").read_text()
    assert 'ignore messages with {"type": "heartbeat"}' in learned
    for build, verdict in ((Chatty, "verified"), (ChattyAndExtra, "diverged")):
        with build().running() as url:
            assert replay(capture, url, learned).verdict == verdict


class Packer(Chat):
    def transform(self, data):
        return msgpack.packb({"welcome": list(msgpack.unpackb(data))})


def test_binary_messages_in_messagepack_hide_a_password_and_are_sent_as_bytes(project, replay):
    with Packer().running() as url, project.recording(url) as recording:
        with connect(f"ws://127.0.0.1:{recording.port}/chat", subprotocols=["chat.v1"], proxy=None) as peer:
            peer.recv(30)
            peer.send(msgpack.packb({"password": "Damson-Wharf-6203"}))
            peer.recv(30)
    stored = project.capture.read_text()
    assert "Damson" not in stored and '{\\"welcome\\": [' in stored
    with Packer().running() as url:
        assert replay(project.capture, url).verdict == "verified"
