"""Tells the operator why the recorder has not stopped yet."""

import time

from samewire.logs import Logger

EVERY = 2.0  # seconds


class Progress:
    """Logs how far a long task has come, every few seconds. A short task logs nothing."""

    def __init__(self, log: Logger, task: str) -> None:
        self._log, self._task = log, task
        self._due = time.monotonic() + EVERY

    def report(self, done: int, total: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + EVERY
            self._log.info(f"still {self._task}", percent=100 * done // max(total, 1))
