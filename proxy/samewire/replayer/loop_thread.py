"""The event loop of a replay, which runs in a thread of its own.

So the caller may have a running loop already, and may block in its own code while the candidate's calls are answered.
Signals reach only the caller's thread. An exception there, from a signal or from the caller's code, cancels the replay.
"""

import asyncio
import concurrent.futures
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

T = TypeVar("T")

_SIGNAL_CHECK = 0.2  # seconds; a signal that the system hands to another thread does not wake the waiting one


class LoopThread:
    def __init__(self) -> None:
        self._loop = asyncio.SelectorEventLoop()
        self._loop.set_exception_handler(self._fail)
        self._thread = threading.Thread(target=self._loop.run_forever, name="samewire", daemon=True)
        self._for_caller: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._task: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._start(_cancel_other_tasks()).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def run(self, work: Awaitable[T]) -> T:
        """Runs `work` on the loop and returns its result. Meanwhile, this thread runs what `in_caller` is given."""
        outcome = self._start(work)
        try:
            while not outcome.done():
                with suppress(Empty):
                    self._for_caller.get(timeout=_SIGNAL_CHECK)()
        except BaseException:
            self._loop.call_soon_threadsafe(self._cancel)
            concurrent.futures.wait([outcome])  # so that the work can end what it has started
            raise
        return outcome.result()

    @contextmanager
    def holding(self, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
        """Keeps an asynchronous context open on the loop, round code that runs in this thread."""
        value = self.run(manager.__aenter__())
        try:
            yield value
        finally:
            self._start(manager.__aexit__(None, None, None)).result()

    async def in_caller(self, function: Callable[[], T]) -> T:
        """Runs `function` in the caller's thread. If it raises, `run` raises that, and the work is cancelled."""
        returned: concurrent.futures.Future[T] = concurrent.futures.Future()
        returned.set_running_or_notify_cancel()
        self._for_caller.put(lambda: returned.set_result(function()))
        return await asyncio.wrap_future(returned)

    def _start(self, work: Awaitable[T]) -> concurrent.futures.Future[T]:
        """Unlike that of `run_coroutine_threadsafe`, this future is done only once cancelled work has cleaned up."""
        outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

        async def report() -> None:
            try:
                outcome.set_result(await work)
            except BaseException as error:
                outcome.set_exception(error)
            self._for_caller.put(lambda: None)  # wakes `run`

        def begin() -> None:
            self._task = self._loop.create_task(report())

        self._loop.call_soon_threadsafe(begin)
        return outcome

    def _cancel(self) -> None:
        if self._task:
            self._loop.call_soon(self._task.cancel)  # after its first step, or it would never report

    def _fail(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """Ends the replay on an error in a callback. asyncio would log it, secrets and all, and go on."""

        def reraise() -> None:
            raise context["exception"]

        if "exception" in context:
            self._for_caller.put(reraise)


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, asyncio.sleep(0), return_exceptions=True)  # sockets close in the loop's next turn
