"""The recorder's limits at full size, and its cost beside bare mitmdump. Linux only. Takes several minutes.

python benchmarks/recorder_limits.py [NAME]...
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import HOST, Project, Server, answer, free_port, listening, send, strain, wait_for

REQUESTS, ROUNDS = 1000, 9


def throughput(project: Project) -> dict[str, object]:
    """32 connections and 1 KB of JSON. The proxies take short turns, so that a busy machine disturbs them alike."""
    other = Project(project.folder / "addon", project.folder)
    other.folder.mkdir()
    port = free_port()
    with ExitStack() as stack:
        url = stack.enter_context(Server(strain.KILOBYTE)).url
        bare = ["mitmdump", "-q", "--mode", f"reverse:{url}", "--listen-host", HOST, "-p", port]
        proxies = {"bare mitmdump": (port, stack.enter_context(project.started(*bare)))}
        wait_for(partial(listening, port))
        proxies["samewire record"] = stack.enter_context(project.recording(url))[:2]
        proxies["the addon"] = stack.enter_context(other.recording(url, addon=True))[:2]
        rates: dict[str, list[tuple[float, float]]] = {name: [] for name in proxies}
        for _ in range(ROUNDS):
            for name, (port, process) in proxies.items():
                began, cpu = time.monotonic(), strain.cpu_seconds(process.pid)
                strain.load(port, 32, range(REQUESTS), [])
                rates[name].append((time.monotonic() - began, strain.cpu_seconds(process.pid) - cpu))
    medians = {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in rates.items()}
    bare_wall, bare_cpu = medians["bare mitmdump"]
    return {
        name: f"{REQUESTS / wall:.0f}/s ({bare_wall / wall:.2f}, by CPU {bare_cpu / cpu:.2f})"
        for name, (wall, cpu) in medians.items()
    }


def largest_stored_body(project: Project) -> dict[str, object]:
    """JSON just under the body limit, with one secret in it: the most that the vault ever has to read at once."""
    body = answer({"items": strain.ITEMS * 15_000, "token": strain.token_of(1)})
    with Server(body, strain.KILOBYTE) as server, project.recording(server.url) as recording:
        began, waits = time.monotonic(), []
        while not waits or project.capture.stat().st_size < len(body):
            asked = time.monotonic()
            send(recording.port)
            waits.append(time.monotonic() - asked)
        took, peak = time.monotonic() - began, strain.peak_memory(recording.process.pid)
    assert strain.token_of(1) not in project.capture.read_text()
    return {"MB": len(body) >> 20, "seconds": round(took, 1), "longest wait": round(max(waits), 1), "peak MB": peak}


def waits_beside_a_large_body(project: Project) -> dict[str, object]:
    """How long small requests take, from when another client asks for 5 MB of JSON until that is on the disk."""
    bodies = [answer({"items": strain.ITEMS * 5_400, "token": strain.token_of(n)}) for n in range(ROUNDS)]
    longest_waits = []
    with (
        Server(lambda got: bodies[int(got.target[1:])] if got.target[1:] else strain.KILOBYTE) as server,
        project.recording(server.url) as recording,
        ThreadPoolExecutor() as pool,
    ):
        for number, body in enumerate(bodies):
            stored, waits = project.capture.stat().st_size + len(body), []
            large = pool.submit(send, recording.port, f"GET /{number}")
            while not large.done() or project.capture.stat().st_size < stored:
                asked = time.monotonic()
                send(recording.port)
                waits.append(round(1000 * (time.monotonic() - asked)))
            longest_waits.append(max(waits))
    return {"longest wait in ms, median of the rounds": statistics.median(longest_waits), "worst": max(longest_waits)}


CHECKS: dict[str, Callable[[Project], dict[str, object]]] = {
    "tokens": partial(strain.many_tokens, tokens=2000),
    "more-tokens": partial(strain.many_tokens, tokens=20_000),
    "download": partial(strain.large_download, megabytes=200),
    "gzip": partial(strain.gzip_bomb, megabytes=500),
    "event": partial(strain.huge_event, megabytes=100),
    "stream": partial(strain.long_stream, thousands=200),
    "body": largest_stored_body,
    "stall": waits_beside_a_large_body,
    "kills": partial(strain.kills, times=20),
    "throughput": throughput,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        with tempfile.TemporaryDirectory() as folder:
            figures = CHECKS[name](Project(Path(folder), Path(folder)))
        print(f"{name}:", "; ".join(f"{what}: {value}" for what, value in figures.items()), flush=True)
