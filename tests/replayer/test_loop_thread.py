import asyncio
import threading

import pytest

from samewire.replayer.loop_thread import LoopThread


def test_the_callers_code_runs_in_its_thread_while_the_loop_goes_on():
    ticked = threading.Event()

    async def work(loop):
        asyncio.get_running_loop().call_later(0.01, ticked.set)
        return await loop.in_caller(lambda: (ticked.wait(30), threading.current_thread()))

    with LoopThread() as loop:
        assert loop.run(work(loop)) == (True, threading.current_thread())


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("where", ["in the caller", "in a callback"])
def test_an_error_cancels_the_work_and_is_raised_once_that_has_cleaned_up(where, caplog):
    cleaned = []

    async def work(loop):
        try:
            if where == "in the caller":
                await loop.in_caller(interrupt)
            asyncio.get_running_loop().call_soon({}.pop, "s3cret")
            await asyncio.sleep(30)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(True)

    with LoopThread() as loop:
        with pytest.raises(KeyboardInterrupt if where == "in the caller" else KeyError):
            loop.run(work(loop))
        assert cleaned
    assert "s3cret" not in caplog.text
    assert "samewire" not in [thread.name for thread in threading.enumerate()]
