"""The import of a GoReplay file, and GoReplay's own speed on the requests that samewire replays."""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import jobs
from benchmarks.captures import Exchange, Script, write_capture, write_gor
from benchmarks.rig import Rig, Row, Skipped
from samewire.capture import Reader

_PATIENCE = 120  # seconds for one run of GoReplay


def imported(bench: Rig) -> Iterator[Row]:
    steps = bench.sized(3000)
    recording = write_gor(bench.folder / "traffic.gor", Script(bench).steps("/small", steps), with_answers=True)
    run = bench.run("samewire", "import", recording, "--out", "imported.jsonl")
    reader = Reader(bench.folder / "imported.jsonl")
    if len(list(reader)) != 2 * steps or reader.gaps:
        sys.exit(f"the import lacks some of the {steps} steps: {reader.gaps}")
    yield Row(
        "import of a GoReplay file", run.seconds, f"{steps:,} steps of 1 KB JSON, {run.megabytes:.0f} MB", unit=" s"
    )


def beside(bench: Rig) -> Iterator[Row | Skipped]:
    gor = shutil.which(os.environ.get("GOR", "gor"))
    if not gor:
        yield Skipped("GoReplay", "Put `gor` on the PATH, or name it in the variable GOR")
        return
    exchanges = list(Script(bench).steps("/small", bench.sized(3000)))
    yield _row(bench, gor, "Replay of 1 KB JSON", exchanges, bench.url, at_once=1)
    with jobs.slow_service(bench) as url:
        exchanges = list(jobs.mostly_reads(bench, bench.sized(1000)))
        yield _row(bench, gor, "--jobs 16 at 20 ms", exchanges, url, at_once=16)


def _row(bench: Rig, gor: str, title: str, exchanges: list[Exchange], url: str, at_once: int) -> Row:
    capture = write_capture(bench.folder / "beside.jsonl", exchanges)
    requests = write_gor(bench.folder / "requests.gor", exchanges, with_answers=False)
    replay = ["samewire", "replay", capture, "--target", url, "--trace", "beside.trace", "--jobs", at_once]
    theirs, ours = bench.alternate(
        lambda: _seconds(gor, requests, len(exchanges), url, at_once), lambda: bench.run(*replay).seconds
    )
    detail = f"{len(exchanges):,} steps in {ours:.2f} s against {theirs:.2f} s"
    return Row(f"{title}, against GoReplay", theirs / ours, detail)


def _seconds(gor: str, requests: Path, count: int, url: str, workers: int) -> float:
    """Returns the time until GoReplay has printed its last answer. It does not wait for those by itself."""
    command = [gor, "--input-file", requests, "--output-http", url, "--output-http-track-response", "--output-stdout"]
    command += ["--output-http-workers", str(workers), "--output-http-workers-min", str(workers)]
    command += ["--input-file-read-depth", str(count + 1)]  # or else it pauses after every 100 requests
    began, answers = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        timer = threading.Timer(_PATIENCE, process.kill)
        timer.start()
        try:
            for line in process.stdout:
                answers += line.startswith(b"HTTP/1.1 200")
                if answers == count:
                    return time.perf_counter() - began
        finally:
            timer.cancel()
            process.kill()
    sys.exit(f"GoReplay got {answers} of {count} answers")
