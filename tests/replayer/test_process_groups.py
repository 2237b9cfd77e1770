import asyncio
import os
import select
import subprocess
import sys
from contextlib import suppress

import pytest

from samewire.replayer.processes import started


class Family:
    """A command with a child. Both hold a pipe open, so its end shows that both are gone."""

    def __init__(self, path):
        os.mkfifo(path)
        self.command = f"exec 3>'{path}'; sleep 100 & echo up >&3; sleep 100"
        self.pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def read(self):
        assert select.select([self.pipe], [], [], 30)[0]
        return os.read(self.pipe, 99)


@pytest.fixture
def family(tmp_path):
    yield (family := Family(tmp_path / "pipe"))
    os.close(family.pipe)


@pytest.mark.parametrize("prefix", ["", "trap '' TERM; "], ids=["obeys TERM", "ignores TERM"])
@pytest.mark.parametrize("interrupted", [False, True])
def test_the_whole_group_ends_on_any_way_out(family, monkeypatch, prefix, interrupted):
    monkeypatch.setattr("samewire.replayer.processes.GRACE", 0.1)

    async def run():
        async with started(prefix + family.command) as candidate:
            assert family.read() == b"up\n"
            assert candidate.code is None
            if interrupted:
                asyncio.current_task().cancel()
                await asyncio.sleep(30)

    with suppress(asyncio.CancelledError):
        asyncio.run(run())
    assert family.read() == b""


def test_the_group_ends_even_if_samewire_is_killed(family):
    code = """
import asyncio, sys, samewire.replayer.processes
async def run():
    async with samewire.replayer.processes.started(sys.argv[1]):
        print(flush=True), input()
asyncio.run(run())"""
    argv = [sys.executable, "-c", code, family.command]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as samewire:
        samewire.stdout.readline()
        assert family.read() == b"up\n"
        samewire.kill()
    assert family.read() == b""


def test_a_command_that_dies_shows_the_end_of_its_output_without_secrets(monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")

    def hide(text):
        return text.replace("s3cret", "<hidden>")

    async def run():
        async with started("seq 100000; echo bad $KEY >&2; exit 3", hide) as candidate:
            return await candidate.describe_end()

    lines = asyncio.run(run()).splitlines()
    assert lines[0] == "the --start command exited with code 3; its output ends with:"
    assert (len(lines), lines[-2:]) == (21, ["  100000", "  bad <hidden>"])
