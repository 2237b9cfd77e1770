"""Captures that were made over stdio, replayed to the same server and to faulty ones."""

import asyncio
import re
import shlex

import pytest

import samewire
from samewire.replayer.transports.stdio import Process


def test_each_request_is_a_step_and_the_same_build_verifies_without_a_token_in_any_file(session):
    result = session.replayed()
    assert result.verdict == "verified" and not result.warnings, str(result)
    tools = [f"tool {name}" for name in ("login", "pin", "pin", "index", "take", "title")]
    assert [step.label for step in result.steps] == [
        "stdio process",
        "rpc initialize",
        "rpc notifications/initialized",
        *tools,
    ]
    assert session.token not in result.written


@pytest.mark.parametrize(
    ("fault", "label", "shown"),
    [
        ("reverses", "tool take", "lunch"),
        ("fast", "tool index", "progress"),
        ("prints", "stdio process", "taking the notes"),
        ("blank", "stdio process", '""'),
        ("exits", "stdio process", "exited with code 4"),
    ],
)
def test_a_fault_counts_against_the_step_that_it_belongs_to(session, fault, label, shown):
    result = session.replayed(fault)
    assert (result.verdict, result.alarms) == ("diverged", [label]), str(result)
    assert shown in str(result)


def test_a_line_that_is_printed_at_the_very_start_is_not_lost(session, monkeypatch):
    start = Process.start

    async def slow_start(*arguments):
        await start(*arguments)
        await asyncio.sleep(0.3)  # as on a busy machine

    monkeypatch.setattr(Process, "start", slow_start)
    with pytest.raises(samewire.Diverged, match="a banner"):
        samewire.replay(session.capture, trace=session.folder / "trace", start=f"echo a banner; {session.command()}")


def test_the_rerun_command_of_a_stray_line_shows_it_again(session):
    until = re.search(r"--until (\d+)", str(session.replayed("prints")))[1]
    assert session.replayed("prints", until=until).alarms == ["stdio process"]


def test_a_rule_under_the_process_forgives_a_stray_line(session):
    result = session.replayed("prints", 'stdio process:\n  whole stream: ignore messages with "taking the notes"')
    assert result.verdict == "verified", str(result)


@pytest.mark.parametrize("tool", ["index", "title"])
def test_what_a_skipped_tool_had_the_server_say_is_not_awaited(session, tool):
    result = session.replayed(rules=f"tool {tool}: skip", timeout=5)
    assert result.verdict == "verified", str(result)


def test_a_server_that_dies_is_not_waited_for_and_its_last_words_are_shown_without_secrets(session):
    result = session.replayed("dies", timeout=3600)
    assert result.alarms == ["stdio process", "tool take", "tool title"]
    assert "process 1 exited with code 1" in str(result) and "lost the notes of <REDACTED" in str(result)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"start": "echo no such module >&2; exit 3"}, r"(?s)answered no request on stdio.*code 3.*no such module"),
        ({"start": "echo listening >&2; sleep 300", "timeout": 0.5}, r"(?s)stayed silent.*listening"),
        ({}, "no target.*give --start"),
        ({"start": "true", "header": "X-Test: 1"}, "has no headers"),
        ({"start": "true", "target": "http://127.0.0.1:9"}, "takes no --target"),
    ],
)
def test_a_command_that_is_no_server_gives_no_judgement(session, flags, message):
    with pytest.raises(samewire.Unverified, match=message):
        samewire.replay(session.capture, **flags)


def test_answers_pair_by_id_and_a_cancelled_request_is_not_waited_for(board):
    with board.client() as client:
        client.begin("slow")
        client.begin("never")
        client.tell(method="notifications/cancelled", params={"requestId": client.last_id})
        client.begin("ping")
        assert [client.answer(), client.answer()] == [{}, "slow"]
        client.begin("slow")  # its answer comes after the end of the input
    assert board.replayed(timeout=3600).verdict == "verified"


def test_an_answer_over_the_body_limit_is_compared_by_its_digest(board):
    with board.client("--body-limit", "400") as client:
        for text in "abcde":
            client.call("pin", text=text * 100)
        client.call("take")
    assert '"digest"' in board.capture.read_text()
    assert board.replayed().verdict == "verified"
    assert board.replayed("reverses").alarms == ["tool take"]


def test_a_slice_keeps_each_process_that_it_speaks_to_though_they_share_a_session(board):
    with board.client() as first:
        first.call("pin", text="first")
    with board.client() as second:
        second.token = first.token
        assert second.call("take") == {"refused": True}
    assert board.samewire("slice", board.capture, "--step", 10, "--out", "slice.jsonl").code == 0
    board.capture = board.folder / "slice.jsonl"
    result = board.replayed()
    assert result.verdict == "verified", str(result)
    assert [step.label for step in result.steps].count("stdio process") == 2
    assert [step.label for step in result.steps].count("rpc notifications/initialized") == 2


def test_two_clients_of_one_configuration_merge_and_replay_in_their_order_with_their_signals(board):
    with board.client() as ann:
        with board.client() as bob:
            ann.call("pin", text="first")
            bob.call("pin", text="second")
            assert ann.call("take") == ["first", "second"]
            bob.process.terminate()
            assert bob.process.wait(60) == 143
        assert ann.call("take") == ["signed off"]
    beside = board.folder / "capture.2.jsonl"
    assert f"recorded to {beside}" in bob.stderr
    assert board.samewire("import", board.capture, beside, "--out", board.capture).code == 0

    assert board.replayed().verdict == "verified"
    assert board.replayed("reverses").alarms == ["tool take"]

    started = board.folder / "started"
    command = f"echo $SAMEWIRE_PROCESS >> {shlex.quote(str(started))}; {board.command('lingers')}; exit $?"
    assert board.samewire("replay", board.capture, "--start", command).code == 0
    assert started.read_text() == "1\n2\n"


@pytest.mark.parametrize("live", ["tulip-in-the-rain", "another-of-its-own"])
def test_a_secret_in_the_servers_environment_is_hidden_where_it_repeats_it(board, monkeypatch, live):
    board.env |= {"DB_HOST": "db.example.test", "DB_PASSWORD": "tulip-in-the-rain"}
    with board.client() as client:
        assert "tulip-in-the-rain" in client.call("status")
    monkeypatch.setenv("DB_HOST", "db.example.test")
    monkeypatch.setenv("DB_PASSWORD", live)
    result = board.replayed()
    assert result.verdict == "verified"
    assert [value in result.written for value in ("tulip-in-the-rain", live, "db.example.test")] == [False, False, True]
