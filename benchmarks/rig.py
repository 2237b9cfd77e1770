"""What measures share: a folder, nginx on loopback, timed processes, and the row that each figure becomes.

A figure counts only if its run did the work: an unexpected exit code fails its measure.
"""

import math
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import site
from samewire.replayer.ports import free_port

HOST = "127.0.0.1"
_PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"], "/usr/sbin"])
# A child's peak memory starts at its parent's, so a small process stands between.
_TIMER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
print(f"\\n{time.perf_counter() - began} {usage.ru_utime + usage.ru_stime} {megabytes}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Row(NamedTuple):
    title: str
    figure: float
    detail: str
    least: float = 0
    most: float = math.inf
    unit: str = "x"

    @property
    def passes(self) -> bool:
        return self.least <= self.figure <= self.most

    @property
    def bound(self) -> str:
        return (
            f">= {self.least:g}{self.unit}" if self.least else f"<= {self.most:g}{self.unit}" * (self.most < math.inf)
        )


class Skipped(NamedTuple):
    """Stands for figures that this machine cannot give."""

    title: str
    reason: str


class Timed(NamedTuple):
    seconds: float
    cpu: float  # seconds
    megabytes: float
    output: str


@dataclass
class Rig:
    folder: Path
    port: int  # of nginx
    scale: float
    rounds: int
    claims: ExitStack  # of ports, until the benchmark ends

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        dropped = ("SAMEWIRE_", "PYTHONDONTWRITEBYTECODE")  # without bytecode, a start takes three times as long
        kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        return kept | {"HOME": str(self.folder), "PATH": _PATH}

    def free_port(self) -> int:
        return self.claims.enter_context(free_port())

    def sized(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def run(self, *words: object, exits: int = 0) -> Timed:
        command = [sys.executable, "-Sc", _TIMER, *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode != exits:
            sys.exit(f"{' '.join(command[3:])} exited {done.returncode}:\n{done.stdout[:3000]}{done.stderr[-3000:]}")
        output, _, figures = done.stdout.rstrip().rpartition("\n")
        seconds, cpu, megabytes = map(float, figures.split())
        return Timed(seconds, cpu, megabytes, output)

    @contextmanager
    def serving(self, port: int, *words: object) -> Iterator[None]:
        command, log = list(map(str, words)), self.folder / f"{words[0]}.log"
        with log.open("w") as out:
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=out, stderr=out)
        try:
            deadline = time.monotonic() + 60
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{words[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield
        finally:
            process.terminate()
            process.wait()

    def alternate(self, *sides: Callable[[], float], rounds: int = 0) -> list[float]:
        """The median of each side. They take turns, so that a change in the machine's load meets all."""
        turns = [[side() for side in sides] for _ in range(rounds or self.rounds)]
        return [median(figures) for figures in zip(*turns, strict=True)]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def rig(scale: float, rounds: int, keep: bool) -> Iterator[Rig]:
    if missing := [name for name in ("nginx", "wrk") if not shutil.which(name, path=_PATH)]:
        sys.exit(f"The benchmark needs {' and '.join(missing)}: apt-get install nginx-light wrk, or brew install both")
    folder = Path(tempfile.mkdtemp(prefix="samewire-bench-"))
    with ExitStack() as stack:
        if not keep:
            stack.callback(shutil.rmtree, folder)
        bench = Rig(folder, stack.enter_context(free_port()), scale, rounds, stack)
        configuration = site.write(folder, f"{HOST}:{bench.port}")
        with bench.serving(bench.port, "nginx", "-p", folder, "-e", "stderr", "-c", configuration):
            yield bench
