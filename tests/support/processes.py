"""samewire as its users run it: real processes, in a folder and a home of their own, ended by their ids."""

import contextlib
import json
import os
import shutil
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from samewire.shipped import ADDONS
from support.server import HOST, Answer, Server, free_port, listening, send

Word = str | Path | int | float
SCRIPTS = sysconfig.get_path("scripts")
PATIENCE = 120  # seconds: only a hang takes this long, even on a loaded machine
# For a process whose files are limited in size. Python would leave a cut .pyc file, which breaks every later import.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


def program(name: str) -> str:
    """A command of the environment that runs the tests, whether or not it is activated."""
    return shutil.which(name, path=SCRIPTS) or name


def wait_for(condition: Callable[[], object], what: str = "a condition") -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Ran(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class Recording(NamedTuple):
    port: int
    process: subprocess.Popen[str]
    log: Path  # its stdout and stderr


class Project:
    """A user's folder. Commands run in it, and the capture is `capture.jsonl`."""

    def __init__(self, folder: Path, home: Path) -> None:
        self.folder, self.capture = folder, folder / "capture.jsonl"
        dropped = ("SAMEWIRE_", "PYTEST_", "NO_COLOR", "MAKE", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        self.env |= {"HOME": str(home), "TMPDIR": str(folder), "PATH": SCRIPTS + os.pathsep + os.environ["PATH"]}

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text())

    @contextlib.contextmanager
    def started(self, *words: Word, env: Mapping[str, str] | None = None, **popen: Any) -> Iterator[subprocess.Popen]:
        """A command that is killed at the end of the block, if it still runs."""
        popen = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | popen
        argv, env = [str(word) for word in words], self.env | dict(env or {})
        with subprocess.Popen(argv, cwd=self.folder, env=env, text=True, errors="replace", **popen) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *words: Word, env: Mapping[str, str] | None = None) -> Ran:
        with self.started(*words, env=env) as process:
            stdout, stderr = process.communicate(timeout=PATIENCE)
        return Ran(process.returncode, stdout, stderr)

    def samewire(self, *words: Word, env: Mapping[str, str] | None = None) -> Ran:
        return self.run("samewire", *words, env=env)

    def replay(self, *answers: Answer, flags: Iterable[Word] = (), env: Mapping[str, str] | None = None) -> Ran:
        """Replays the capture to a scripted candidate."""
        with Server(*answers) as server:
            return self.samewire("replay", self.capture.name, "--target", server.url, *flags, env=env)

    @contextlib.contextmanager
    def recording(
        self, upstream: str, *flags: Word, addon: bool = False, env: Mapping[str, str] | None = None
    ) -> Iterator[Recording]:
        """`samewire record`, or the addon under mitmdump. It is stopped cleanly, unless the test ended it."""
        port, log = free_port(), self.folder / "record.log"
        words = ["samewire", "record", "--upstream", upstream, "--listen", f"{HOST}:{port}", "--capture", self.capture]
        if addon:
            words = ["mitmdump", "-s", ADDONS / "record.py", "--mode", f"reverse:{upstream}", "--listen-host", HOST]
            words += ["-p", port, "--set", f"record_capture={self.capture}"]
        with log.open("a") as out, self.started(*words, *flags, env=env, stdout=out, stderr=out) as process:
            wait_for(lambda: listening(port) or process.poll() is not None, "the recorder")
            assert process.poll() is None, log.read_text()
            yield Recording(port, process, log)
            if process.poll() is None:
                process.terminate()
                assert process.wait(PATIENCE) == 0, log.read_text()

    def record(self, steps: Mapping[str, Answer] | Iterable[tuple[str, Answer]]) -> Path:
        """Records requests without bodies: `project.record({"GET /a": answer({"n": 1})})`."""
        lines, answers = zip(*(steps.items() if isinstance(steps, Mapping) else steps), strict=True)
        with Server(*answers) as server, self.recording(server.url) as recording:
            for line in lines:
                send(recording.port, line)
        return self.capture
