"""What the recorder stores of each kind of traffic, and that it passes on unchanged."""

import gzip
import json
import signal
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from websockets import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from samewire.capture import Reader
from samewire.model.tags import tags_in
from support import HOST, Server, answer, free_port, listening, send, strain, wait_for
from support.sockets import EVENT_STREAM, chunk

SECRET = "s3cr3t-Wq81mZ0x"


def stored(path):
    reader = Reader(path)
    return list(reader), reader.gaps


def outline(events):
    return [(event.kind, event.sender, event.body) for event in events]


@pytest.mark.parametrize("addon", [False, True])
def test_no_secret_reaches_the_capture_or_the_log(project, addon):
    packed = gzip.compress(json.dumps({"token": SECRET}).encode())
    login = answer(packed, headers={"Content-Encoding": "gzip", "Content-Type": "application/json"})
    with Server(login, f"HTTP/1.1 {SECRET}\r\n\r\n".encode()) as server:
        with project.recording(server.url, addon=addon) as recording:
            assert send(recording.port, f"POST /login?api_key={SECRET[::-1]}").body == packed
            assert send(recording.port).status == 502
            with socket.create_connection((HOST, recording.port)) as client:
                client.sendall(f"GET /?api_key={SECRET} and more HTTP/1.1\r\n\r\n".encode())
                assert b" 400 " in client.recv(100)
    events, _ = stored(project.capture)
    assert (events[0].label, events[0].origin, events[0].client) == ("POST /login", server.url, HOST)
    assert events[1].body.startswith('{"token": "<REDACTED:')
    log = recording.log.read_text()
    assert not any(secret in project.capture.read_text() + log for secret in (SECRET, SECRET[::-1]))
    assert "for query api_key of POST /login" in log
    assert "client connect" not in log


def test_a_value_that_proves_secret_later_is_taken_out_at_stop(project):
    value = str(uuid.UUID(int=0x1234567890ABCDEF1234567890ABCDEF, version=4))
    with Server(answer({"id": value}), answer({})) as server, project.recording(server.url) as recording:
        send(recording.port, "POST /sessions")
        send(recording.port, headers={"Authorization": f"Bearer {value}"})
        assert value in project.capture.read_text()
    events, gaps = stored(project.capture)
    assert value not in project.capture.read_text()
    [issued], [used] = (tags_in(event.text()) for event in events[1:3])
    assert (issued.id, gaps) == (used.id, [])


def test_streams_flow_at_once_and_end_as_they_ended(project):
    seen, never = threading.Event(), threading.Event()
    first = EVENT_STREAM + chunk(b": ping\r\n\r\nid: 7\r\ndata: one\r\n\r\n")
    lines = EVENT_STREAM.replace(b"text/event-stream", b"application/x-ndjson") + chunk(b'{"n":1}\n{"n"')
    answers = [
        [first, seen, chunk(b"data: \xff\n\n"), chunk(b"")],
        [lines, chunk(b":2}\n"), chunk(b"")],
        [first, chunk(b"data: tw"), None],
        [first, never],
    ]
    with Server(*answers) as server, httpx.Client(trust_env=False) as client:
        with project.recording(server.url + "/mcp") as recording:
            url = f"http://{HOST}:{recording.port}/mcp"
            with client.stream("GET", url) as response:
                for _ in response.iter_raw():
                    seen.set()
            client.get(url)
            with pytest.raises(httpx.RemoteProtocolError):
                client.get(url)
            with client.stream("GET", url) as response:
                next(response.iter_raw())
            wait_for(lambda: project.capture.read_text().count('"kind":"end"') == 4)
            left_open = client.send(client.build_request("GET", url), stream=True).iter_raw()
            next(left_open)
    events, gaps = stored(project.capture)
    by_exchange = [[e for e in events if e.exchange == number][2:] for number in range(1, 6)]
    one, closed, left = ("message", "daemon", "one"), ("end", "daemon", ""), ("end", "peer", "")
    assert [outline(each) for each in by_exchange] == [
        [one, ("message", "daemon", "\udcff"), closed],
        [("message", "daemon", '{"n":1}'), ("message", "daemon", '{"n":2}'), closed],
        [one, ("message", "daemon", "tw"), closed],
        [one, left],
        [one, left],
    ]
    assert by_exchange[2][1].header("cut") and by_exchange[2][2].error
    assert (events[0].target, events[2].header("id"), gaps) == ("/mcp", "7", [])


def test_a_websocket_is_kept_as_whole_messages_and_its_close(project):
    def echo(peer):
        peer.send(json.dumps({"token": SECRET}))
        peer.send(peer.recv())
        peer.send(peer.recv())
        peer.close(4001, "done")

    with serve(echo, HOST, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with project.recording(f"http://{HOST}:{server.socket.getsockname()[1]}") as recording:
            with connect(f"ws://{HOST}:{recording.port}/", proxy=None) as client:
                client.recv()
                client.ping(SECRET).wait()
                client.send(["I have ", SECRET])
                client.recv()
                client.send(b"\xff\x00")
                assert client.recv() == b"\xff\x00"
                with pytest.raises(ConnectionClosed, match="4001"):
                    client.recv()
    events, gaps = stored(project.capture)
    said = "I have " + json.loads(events[2].body)["token"].replace(":json", "")
    assert (events[1].status, events[1].stream, gaps) == (101, "websocket", [])
    assert outline(events[3:5]) == [("message", "peer", said), ("message", "daemon", said)]
    assert [(event.binary, event.body) for event in events[5:7]] == [(True, "\udcff\0")] * 2
    assert (outline(events[7:]), events[7].status) == ([("end", "daemon", "done")], 4001)
    assert SECRET not in project.capture.read_text() + recording.log.read_text()


def test_bodies_of_unknown_length_are_kept_whole_even_if_the_answer_comes_first(project):
    with socket.create_server((HOST, 0)) as daemon:
        with project.recording(f"http://{HOST}:{daemon.getsockname()[1]}") as recording:
            with socket.create_connection((HOST, recording.port), timeout=60) as client:
                client.sendall(b"PUT / HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(b"up"))
                with daemon.accept()[0] as peer, client.makefile("rb") as answers:
                    peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(b"down") + chunk(b""))
                    assert b"down\r\n" in iter(answers.readline, b"")
                    client.sendall(chunk(b"load") + chunk(b""))
                    assert b"0\r\n" in iter(answers.readline, b"")
    events, gaps = stored(project.capture)
    assert (outline(events), gaps) == ([("request", "peer", "upload"), ("response", "daemon", "down")], [])


def test_a_filtered_request_is_counted_and_is_no_gap(project):
    flags = ["--filter", "!~u /health", "--status-every", "0.1", "--log-format", "json"]
    with Server(answer("ok")) as server, project.recording(server.url, *flags) as recording:
        assert [send(recording.port, line).body for line in ("GET /health", "GET /a")] == [b"ok", b"ok"]
        wait_for(lambda: '"steps": 1' in recording.log.read_text(), "a status line")
    reader = Reader(project.capture)
    assert ([event.kind for event in reader], reader.filtered, reader.gaps) == (["request", "response"], 1, [])
    assert list(strain.answered(project.capture)) == ["/a"]
    status = [line for line in map(json.loads, recording.log.read_text().splitlines()) if line["event"] == "status"][-1]
    assert (status["steps"], status["filtered"], status["escapes"]) == (1, 1, 0)


@pytest.mark.parametrize("addon", [False, True])
def test_calls_are_recorded_in_both_forms_with_the_senders_swapped(project, addon):
    fixed, proxy = free_port(), free_port()

    def daemon(_):
        httpx.get(f"http://{HOST}:{fixed}/rates", trust_env=False)
        return answer(httpx.get(f"{bank.url}/terms", proxy=f"http://{HOST}:{proxy}").content)

    with Server(lambda _: answer({"next": f"{bank.url}/terms"}), answer("terms")) as bank, Server(daemon) as server:
        flags = []
        for listener in (f"{HOST}:{fixed}={bank.url}", f"{HOST}:{proxy}"):
            flags += ["--set", f"record_dependency={listener}"] if addon else ["--dependency", listener]
        with project.recording(server.url, *flags, addon=addon) as recording:
            wait_for(lambda: listening(fixed) and listening(proxy))
            assert send(recording.port).body == b"terms"
    events, gaps = stored(project.capture)
    assert [event.sender for event in events] == ["peer", "daemon", "peer", "daemon", "peer", "daemon"]
    calls = [(event.label, event.origin) for event in (events[1], events[3])]
    assert (calls, gaps) == ([("call GET /rates", bank.url), ("call GET /terms", bank.url)], [])
    assert recording.log.read_text().count("goes round the listener") == 1


def test_rotation_under_load_loses_and_splits_no_exchange(project):
    release, got, stop = threading.Event(), [], threading.Event()
    with Server([release, answer("late")], answer("ok")) as server, ThreadPoolExecutor() as pool:
        with project.recording(server.url) as recording:
            slow = pool.submit(send, recording.port, "GET /slow")
            wait_for(lambda: server.received)
            numbers = (number for number, _ in enumerate(iter(stop.is_set, True)))
            clients = pool.submit(strain.load, recording.port, 4, numbers, got)
            for times in (1, 2):
                wait_for(lambda enough=len(got) + 10: len(got) > enough)  # noqa: B008 - taken now
                if times == 2:
                    project.capture.rename(project.folder / "capture.moved.jsonl")  # as logrotate does
                recording.process.send_signal(signal.SIGHUP)
                wait_for(lambda times=times: recording.log.read_text().count("rotated") == times)
            stop.set()
            release.set()
            assert (slow.result().body, clients.result()) == (b"late", None)
            wait_for(lambda: recording.log.read_text().count("samewire: finished") == 2)
    files = sorted(project.folder.glob("capture*.jsonl"))
    assert [stored(file)[1] for file in files] == [[], [], []]
    assert "/slow" in strain.answered(files[0])
    assert sorted(target for file in files for target in strain.answered(file).elements()) == sorted([*got, "/slow"])
