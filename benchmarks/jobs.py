"""Measures `--jobs` against a service that takes 20 ms. Run as a module, it is that service: nginx cannot wait."""

import asyncio
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.captures import Exchange, Script, write_capture
from benchmarks.rig import HOST, Rig, Row
from benchmarks.site import item

_LATENCY = 0.02  # seconds
_BODY = json.dumps({"items": [item(number) for number in range(8)]})


def jobs(bench: Rig) -> Iterator[Row]:
    steps = bench.sized(1000)
    capture = write_capture(bench.folder / "jobs.jsonl", mostly_reads(bench, steps))
    with slow_service(bench) as url:
        replay = ("samewire", "replay", capture, "--target", url, "--trace", "jobs.trace")
        serial, together = bench.alternate(
            lambda: bench.run(*replay).seconds, lambda: bench.run(*replay, "--jobs", 16).seconds, rounds=1
        )
    detail = f"{steps:,} steps in {together:.2f} s against {serial:.2f} s"
    yield Row("--jobs 16 at 20 ms and 90% reads, against serial", serial / together, detail, least=4)


@contextmanager
def slow_service(bench: Rig) -> Iterator[str]:
    root, port = Path(__file__).parents[1], bench.free_port()
    with bench.serving(port, "env", f"PYTHONPATH={root}:{root / 'proxy'}", sys.executable, "-m", __name__, port):
        yield f"http://{HOST}:{port}"


def mostly_reads(bench: Rig, steps: int) -> Iterator[Exchange]:
    """Every tenth step is a write, so at most nine reads are neighbours, and the best ratio is five."""
    script = Script(bench)
    for number in range(steps):
        request, response = script.exchange(f"/orders/{number}", [("Content-Type", "application/json")], _BODY)
        yield request.replace(method="GET" if number % 10 else "POST"), response


class _SlowService(asyncio.Protocol):
    """Takes each piece of data for one request, which holds for short requests without a body."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        answer = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}"
        asyncio.get_running_loop().call_later(_LATENCY, self._transport.write, answer.encode())


async def _serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(_SlowService, HOST, port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
