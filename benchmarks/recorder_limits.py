"""The recorder's limits at full size, and its cost beside bare mitmdump. Linux only. Takes about three minutes.

python benchmarks/recorder_limits.py [NAME]...
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import HOST, Project, Server, answer, free_port, listening, send, strain, wait_for

REQUESTS, ROUNDS = 3000, 3


def throughput(project: Project) -> dict[str, object]:
    """Requests for each second of the proxy's own CPU, which a busy machine disturbs least: 32 connections, 1 KB."""

    def rate(port: int, pid: int) -> float:
        strain.load(port, 32, range(200), [])
        before = strain.cpu_seconds(pid)
        strain.load(port, 32, range(REQUESTS), [])
        return REQUESTS / (strain.cpu_seconds(pid) - before)

    rates: dict[str, list[float]] = {"bare mitmdump": [], "samewire record": [], "the addon": []}
    with Server(strain.KILOBYTE) as server:
        for _ in range(ROUNDS):
            port = free_port()
            bare = ["mitmdump", "-q", "--mode", f"reverse:{server.url}", "--listen-host", HOST, "-p", port]
            with project.started(*bare) as process:
                wait_for(partial(listening, port))
                rates["bare mitmdump"].append(rate(port, process.pid))
            for name in ("samewire record", "the addon"):
                with project.recording(server.url, addon=name == "the addon") as recording:
                    rates[name].append(rate(recording.port, recording.process.pid))
                project.capture.unlink()
    medians = {name: statistics.median(each) for name, each in rates.items()}
    return {name: f"{each:.0f}/s ({each / medians['bare mitmdump']:.2f})" for name, each in medians.items()}


def largest_stored_body(project: Project) -> dict[str, object]:
    """JSON just under the body limit, with one secret in it: the most that the vault ever has to read at once."""
    body = answer({"items": strain.ITEMS * 15_000, "token": strain.token_of(1)})
    with Server(body) as server, project.recording(server.url) as recording:
        began = time.monotonic()
        send(recording.port)
        took, peak = time.monotonic() - began, strain.peak_memory(recording.process.pid)
    assert strain.token_of(1) not in project.capture.read_text()
    return {"MB": len(body) >> 20, "seconds": round(took, 1), "peak MB": peak}


CHECKS: dict[str, Callable[[Project], dict[str, object]]] = {
    "tokens": partial(strain.many_tokens, tokens=2000),
    "more-tokens": partial(strain.many_tokens, tokens=20_000),
    "download": partial(strain.large_download, megabytes=200),
    "gzip": partial(strain.gzip_bomb, megabytes=500),
    "event": partial(strain.huge_event, megabytes=100),
    "stream": partial(strain.long_stream, thousands=200),
    "body": largest_stored_body,
    "kills": partial(strain.kills, times=20),
    "throughput": throughput,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            figures = CHECKS[name](Project(Path(folder), Path(folder)))
        print(f"{name}:", "; ".join(f"{what}: {value}" for what, value in figures.items()), flush=True)
