"""A real gRPC client and server through the recorder, and replays to the same build and to changed ones."""

import queue
import re
import socket
from contextlib import contextmanager
from typing import NamedTuple

import grpc
import pytest

import samewire
from samewire.capture import Reader
from samewire.recorder.proxy.patches import HTTP2_IS_SAFE
from support import HOST, Project, Server, answer, free_port, send, wait_for
from support.library import OPTIONS, PASSWORD, Library, client, descriptor_set, pb, serving
from support.tls import private_pki


def url(port, scheme="http"):
    return f"{scheme}://{HOST}:{port}"


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        result = call(*arguments, **options)
        list(result)
    return caught.value


def borrow(library):
    """Makes every kind of call, and checks that each was answered as it is without a recorder."""
    card = library.Join(pb.Member(name="ann", password=PASSWORD), compression=grpc.Compression.Gzip)
    signed = {"metadata": [("ticket-token-bin", card.access_token.encode())], "timeout": 60}
    assert len(library.Donate(pb.Book(title=title, copies=2) for title in ("Emma", "Kim")).copies) == 2
    loan = library.Lend(pb.Book(title="Emma"), **signed)
    assert library.GetLoan(pb.LoanRef(loan_id=loan.loan_id, branch_id=loan.branch_id)) == loan
    assert refusal(library.Lend, pb.Book(title="Ulysses"), **signed).details() == "“Ulysses” is 100% out"
    assert len(list(library.Browse(pb.Empty()))) == 2
    questions = queue.Queue()
    answers = library.Chat(iter(questions.get, None))
    for title in ("a", "b"):  # each waits for the answer before it, so a proxy that buffers stalls
        questions.put(pb.Book(title=title))
        assert next(answers).title == title.upper()
    questions.put(None)
    assert not list(answers)
    watch = library.Watch(pb.Empty())
    next(watch)
    watch.cancel()


class Recorded(NamedTuple):
    project: Project
    schema: str
    tokens: list[str]


def record(project, schema, workload, **options):
    flags = ["--proto", project.folder / "library.binpb"] if schema == "file" else []
    (project.folder / "library.binpb").write_bytes(descriptor_set())
    build = Library()
    with serving(build, schema == "reflection") as port, project.recording(url(port), *flags, **options) as recording:
        with client(recording.port) as library:
            workload(library)
    return Recorded(project, schema, build.tokens)


@pytest.fixture(scope="module")
def named(tmp_path_factory, home):
    return record(Project(tmp_path_factory.mktemp("named"), home), "reflection", borrow)


@pytest.fixture(scope="module")
def numbered(tmp_path_factory, home):
    return record(Project(tmp_path_factory.mktemp("numbered"), home), "none", borrow, addon=True)


@pytest.fixture
def against(replay):
    def against(recorded, fault="", rules="", **flags):
        build = Library(fault)
        with serving(build, reflects=False) as port:
            result = replay(recorded.project.capture, url(port), rules, **flags)
        assert not any(token in result.written for token in recorded.tokens + build.tokens)
        return result

    return against


def places(result):
    return {
        (label.removeprefix("grpc lib.Library/"), each.place) for each in result.differences for label in each.labels
    }


@pytest.mark.parametrize("fault", ["", "uncompressed", "early head"])
def test_the_same_build_verifies_with_its_tokens_ids_and_times_carried(named, against, fault):
    result = against(named, fault)
    assert result.verdict == "verified" and len(result.steps) == 8, result.report
    assert PASSWORD not in result.written
    assert [each.untried for each in result.coverage] == [("grpc lib.Library/Burn",)]


def test_a_binary_id_stays_readable_so_that_a_stored_one_can_be_sent(named):
    assert re.search(r'branch_id\\": \\"hex_ff[0-9a-f]{30}', named.project.capture.read_text())


def test_the_schema_is_stored_once_and_the_recorders_own_questions_are_no_steps(named):
    text = named.project.capture.read_text()
    assert text.count('"schema":') == 1 and "ServerReflection" not in text
    assert "go by number" not in (named.project.folder / "record.log").read_text()


def test_without_a_schema_the_recorder_warns_and_the_same_build_verifies(numbered, against):
    assert (numbered.project.folder / "record.log").read_text().count("cannot be redacted by its name") == 1
    result = against(numbered)
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report


@pytest.mark.parametrize(
    ("fault", "method", "by_name", "by_number"),
    [
        ("zero", "Browse", "$.copies", "$['2']"),
        ("status", "Lend", "grpc status", "grpc status"),
        ("details", "Lend", "header grpc-status-details-bin", "header grpc-status-details-bin"),
        ("metadata", "Donate", "header branch", "header branch"),
        ("late metadata", "Donate", "header branch", "header branch"),
        ("chat", "Chat", "$.title", "$['1']"),
    ],
)
def test_a_change_is_reported_at_a_place_that_a_rule_can_name(
    named, numbered, against, fault, method, by_name, by_number
):
    for recorded, place in ((named, by_name), (numbered, by_number)):
        assert places(against(recorded, fault)) == {(method, place)}
    assert against(named, fault, f"grpc lib.Library/{method}:\n  {by_name}: ignore\n").verdict == "verified"


def test_a_timestamp_is_held_to_the_clock(named, numbered, against):
    assert ("Lend", "$.due") in places(against(named, "clock"))
    assert ("Lend", "$['4'].timestamp") in places(against(numbered, "clock"))


def test_a_stream_that_the_client_cancelled_may_not_end_in_an_error(named, against):
    assert against(named, "hangs up").alarms == ["grpc lib.Library/Watch"]


def test_old_against_new_needs_no_rule(numbered):
    def build(fault):
        @contextmanager
        def running():
            with serving(Library(fault), reflects=False) as port:
                yield url(port)

        return running

    result = samewire.compare(numbered.project.capture, old=build(""), new=build("status"), confirm=0, strict=False)
    assert places(result) == {("Lend", "grpc status")} and "100% of the steps" in result.report, result.report


def test_a_schema_that_comes_only_at_replay_is_said_to_be_too_late(numbered, against):
    result = against(numbered, proto=[numbered.project.folder / "library.binpb"])
    assert result.verdict == "verified" and "recorded without a schema" in result.report


def test_skip_keeps_a_call_with_its_messages_from_the_candidate(named, against):
    result = against(named, "chat", "grpc lib.Library/Chat: skip\n")
    assert result.verdict == "verified" and [step.outcome for step in result.steps].count("skipped") == 1


def test_a_candidate_that_speaks_no_http2_is_said_to(named):
    with Server(b"HTTP/1.1 505 No\r\n\r\n") as server, pytest.raises(samewire.Unverified, match="not speak HTTP/2"):
        samewire.replay(named.project.capture, server.url)


def test_deadlines_large_messages_and_a_descriptor_set(project, against):
    def workload(library):
        library.Join(pb.Member(password=PASSWORD))
        assert refusal(library.Watch, pb.Empty(), timeout=1).code() == grpc.StatusCode.DEADLINE_EXCEEDED
        books = [pb.Book(title="long shelf " * 100_000)] * 6  # more than any window of flow control
        assert len(list(library.Chat(iter(books)))) == 6

    recorded = record(project, "file", workload)
    result = against(recorded)
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report


def test_what_cannot_be_read_passes_and_is_a_gap(project):
    build = Library()
    with serving(build) as port, project.recording(url(port), "--body-limit", "1KB") as recording:
        with client(recording.port) as library:
            damaged = library.channel.unary_unary("/lib.Library/Join")
            assert refusal(damaged, b"\x12\x7f" + PASSWORD.encode()).code() == grpc.StatusCode.INTERNAL
            assert library.Join(pb.Member(name="n" * 2000)).access_token
            assert (
                refusal(library.channel.unary_unary("/lib.Library/Nope"), b"").code() == grpc.StatusCode.UNIMPLEMENTED
            )
    reader = Reader(project.capture)
    assert [event.label for event in reader if event.kind == "request"] == ["grpc lib.Library/Nope"]
    for said in ("damaged, nested too deep, or no lib.Member", "a gRPC message is over the body limit"):
        assert said in recording.log.read_text() and said in " ".join(reader.gaps)
    assert PASSWORD not in project.capture.read_text()


def test_a_server_that_is_not_up_yet_is_asked_again_and_no_call_is_stored_by_number(project):
    port = free_port()
    with project.recording(url(port)) as recording, client(recording.port) as library:
        refusal(library.Join, pb.Member(password=PASSWORD))
        with Server(None, port=port):  # as a container's port is open before its server is
            refusal(library.Join, pb.Member(password=PASSWORD))
        with serving(Library(), port=port):
            library.Join(pb.Member(password=PASSWORD))
        with socket.create_connection((HOST, recording.port)) as redis:
            redis.sendall(b"*1\r\n$4\r\nPING\r\n")
            wait_for(lambda: "a client spoke Redis" in recording.log.read_text())
    text = project.capture.read_text()
    assert "could not be reached" in text and "did not answer in HTTP/2" in text
    assert text.count('"kind":"request"') == 1 and PASSWORD not in text


@pytest.mark.parametrize(("front", "back"), [("https", "https"), ("https", "http"), ("http", "https")])
def test_tls_on_either_side_is_recorded_or_says_what_is_needed(project, replay, front, back):
    pki = private_pki(project.folder)
    pem = pki.pem if back == "https" else None
    with (
        serving(Library(), pem=pem) as port,
        project.recording(url(port, back), "--ca", pki.ca, "--cert", pki.pem) as recording,
    ):
        with client(recording.port, pki.ca if front == "https" else None) as library:
            if HTTP2_IS_SAFE:
                borrow(library)
            else:
                refusal(library.Join, pb.Member(password=PASSWORD))
    if not HTTP2_IS_SAFE:
        assert "Python 3.12" in recording.log.read_text() and "Python 3.12" in project.capture.read_text()
        return
    with serving(Library(), pem=pem) as port:
        result = replay(project.capture, url(port, back), ca=pki.ca)
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report


def test_a_candidate_behind_tls_is_reached_by_alpn(named, replay, tmp_path):
    pki = private_pki(tmp_path)
    with serving(Library(), pem=pki.pem) as port:
        assert replay(named.project.capture, url(port, "https"), ca=pki.ca).verdict == "verified"


@contextmanager
def front_desk(port, options=OPTIONS, title="Emma"):
    """Yields the URL of an HTTP daemon that answers from what it asks the library at `port`."""

    def visit(_):
        with client(port, options=options) as library:
            card = library.Join(pb.Member(name="desk", password=PASSWORD), timeout=20)
            signed = {"metadata": [("ticket-token-bin", card.access_token.encode())]}
            library.Donate(pb.Book(title=each, copies=1) for each in ("Emma", "Kim"))
            missing = refusal(library.Lend, pb.Book(title="Ulysses"), **signed)
            details = pb.Status.FromString(dict(missing.trailing_metadata())["grpc-status-details-bin"])
            lent = library.Lend.future(pb.Book(title=title), **signed)
            shelf = [book.title for book in library.Browse(pb.Empty())]
            return answer({"lent": not lent.exception(), "shelf": shelf, "missing": [missing.details(), details.code]})

    with Server(visit) as server:
        yield server.url


@pytest.mark.parametrize(("form", "reflects"), [("listener", True), ("proxy", False)])
def test_the_daemons_own_calls_are_answered_from_the_capture(project, replay, confdir, form, reflects):
    listener = free_port()
    with serving(Library(), reflects) as real:
        dependency = f"{HOST}:{listener}" + (f"={url(real)}" if form == "listener" else "")
        reach = (listener, OPTIONS) if form == "listener" else (real, [("grpc.http_proxy", url(listener))])
        with front_desk(*reach) as daemon, project.recording(daemon, "--dependency", dependency) as recording:
            wait_for(lambda: "recording to" in recording.log.read_text())
            assert send(recording.port, "POST /visit").status == 200
    flags = {"dependency": [dependency], "settle": 0.3, "confdir": confdir}
    with front_desk(*reach) as daemon:
        result = replay(project.capture, daemon, **flags)
    assert result.verdict == "verified" and PASSWORD not in result.written, result.report
    with front_desk(*reach, title="Kim") as daemon:
        report = replay(project.capture, daemon, **flags).report
    assert re.search(r"call POST /lib.Library/Lend.*\$(\.title|\['1'\])", report)


def test_a_call_of_the_daemon_that_streams_both_ways_says_so(project):
    listener = free_port()
    with (
        serving(Library()) as real,
        project.recording(url(free_port()), "--dependency", f"{HOST}:{listener}={url(real)}"),
    ):
        with client(listener) as library:
            questions = queue.Queue()
            answers = library.Chat(iter(questions.get, None), wait_for_ready=True)
            questions.put(pb.Book(title="a"))
            assert next(answers).title == "A"
            questions.put(None)
    assert "answered while it still sent" in project.capture.read_text()


def test_compare_judges_one_build_against_another(named):
    @contextmanager
    def running():
        with serving(Library(), reflects=False) as port:
            yield url(port)

    result = samewire.compare(named.project.capture, running, running, runs=2)
    assert (result.old_runs.reproduced, result.counts()["identical"]) == (100, 8)


@pytest.mark.parametrize("flags", [[], ["--keep-host"]])
@pytest.mark.parametrize("authority", ["http://library.test:2379", "/run/library.sock"])
def test_a_client_may_send_what_it_dialled_as_its_authority(project, against, authority, flags):
    build = Library()
    with serving(build, reflects=True) as port, project.recording(url(port), *flags) as recording:
        with client(recording.port, options=[*OPTIONS, ("grpc.default_authority", authority)]) as library:
            borrow(library)
    result = against(Recorded(project, "reflection", build.tokens))
    assert result.verdict == "verified" and len(result.steps) == 8, result.report


def test_an_authority_with_a_space_is_still_refused(project):
    with serving(Library(), reflects=True) as port, project.recording(url(port)) as recording:
        with client(recording.port, options=[*OPTIONS, ("grpc.default_authority", "library test")]) as library:
            refusal(library.Browse, pb.Empty(), timeout=60)
    assert not list(Reader(project.capture))
