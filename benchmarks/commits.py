"""`compare` and `bisect` on a repository: with and without a cache, with probes, and after a difference.

Each build is nginx, which starts at once, so the figures are samewire's own. A real service adds its start to each run.
"""

import json
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from benchmarks import site
from benchmarks.captures import Script, write_capture
from benchmarks.rig import HOST, Rig, Row, Timed

_STEPS = 200
_ENDPOINTS = ("teas", "tins", "pots", "cups", "carts", "orders", "users", "shops", "bills", "notes")
_COMMITS, _FIRST_BAD = 16, 11


class _Repository:
    """Each commit has a file that names its configuration of nginx. The bad one changes a value in every answer."""

    def __init__(self, bench: Rig, name: str) -> None:
        served, address = bench.folder / f"{name}-nginx", f"{HOST}:{bench.free_port()}"
        served.mkdir()
        good = site.write(served, address).read_text()
        (served / "good").write_text(good)
        (served / "bad").write_text(good.replace('"status": "open"', '"status": "shut"'))
        prefix = shlex.quote(str(served))
        start = f"exec nginx -p {prefix} -e stderr -c {prefix}/$(cat configuration)"
        self.build = ["--start", start, "--target", f"http://{address}"]
        self.bench = replace(bench, folder=bench.folder / name)  # nginx, run as root, gives its folder to another user
        self.bench.folder.mkdir()
        self.bench.run("git", "init", "-q")
        self.commit("good", "Begin")
        self.bench.run("git", "tag", "old")

    def commit(self, configuration: str, subject: str) -> None:
        (self.bench.folder / "configuration").write_text(configuration)
        self.bench.run("git", "add", "configuration")
        author = ["-c", "user.name=B", "-c", "user.email=b@example.test"]
        self.bench.run("git", *author, "commit", "--allow-empty", "-m", subject)

    def record(self, steps: int) -> int:
        """Writes a capture of about so many steps, at several endpoints. Returns how many it has."""
        script, each = Script(self.bench), max(self.bench.sized(steps) // len(_ENDPOINTS), 2)
        exchanges = chain.from_iterable(script.steps(f"/small/{name}", each) for name in _ENDPOINTS)
        write_capture(self.bench.folder / "staging.jsonl", exchanges)
        return each * len(_ENDPOINTS)

    def compare(self, *flags: object, exits: int = 0) -> Timed:
        return self.bench.run(
            "samewire", "compare", "staging.jsonl", "--old", "git:old", *self.build, *flags, exits=exits
        )


def cached(bench: Rig) -> Iterator[Row]:
    repository = _Repository(bench, "cached")
    for steps in (_STEPS, 3000):
        yield from _cold_and_warm(repository, repository.record(steps))


def _cold_and_warm(repository: _Repository, steps: int) -> Iterator[Row]:
    bench = repository.bench
    cold = repository.compare("--cache", "cache", "--save-capture", "old.jsonl", "--save-rules", "noise.yaml")
    yield Row(f"compare of {steps:,} steps, with nothing cached", cold.seconds, "one run", unit=" s")
    replay = ["samewire", "replay", "old.jsonl", "--rules", "noise.yaml", *repository.build]
    warm, plain = bench.alternate(
        lambda: repository.compare("--cache", "cache").seconds, lambda: bench.run(*replay).seconds
    )
    detail = f"{warm:.2f} s against {plain:.2f} s"
    yield Row(f"warm --cache, {steps:,} steps, against one replay", warm / plain, detail, most=1.3)


def probed(bench: Rig) -> Iterator[Row]:
    repository = _Repository(bench, "probed")
    steps = repository.record(_STEPS)
    plain, probing = repository.compare(), repository.compare("--probe", "--json", "result.json")
    probes = json.loads((repository.bench.folder / "result.json").read_text())["total"] - steps
    if probes <= 0:
        sys.exit("--probe sent no probes")
    detail = f"{steps} steps and {probes} probes in {probing.seconds:.2f} s against {plain.seconds:.2f} s"
    yield Row("compare --probe, against compare", probing.seconds / plain.seconds, detail)


def confirmed(bench: Rig) -> Iterator[Row]:
    repository = _Repository(bench, "confirmed")
    steps = repository.record(_STEPS)
    repository.commit("bad", "Shut all orders")
    plain, confirming = repository.compare("--confirm", 0, exits=1), repository.compare(exits=1)
    detail = f"{steps} steps in {confirming.seconds:.2f} s against {plain.seconds:.2f} s"
    yield Row("A confirmed difference, against --confirm 0", confirming.seconds / plain.seconds, detail)


def bisected(bench: Rig) -> Iterator[Row]:
    repository = _Repository(bench, "bisected")
    steps = repository.record(_STEPS)
    for number in range(1, _COMMITS + 1):
        repository.commit("good" if number < _FIRST_BAD else "bad", f"Change number {number}")
    run = repository.bench.run("samewire", "bisect", "staging.jsonl", "--good", "old", *repository.build, exits=1)
    if f"Change number {_FIRST_BAD}" not in run.output:
        sys.exit(f"bisect named the wrong commit:\n{run.output}")
    yield Row(f"bisect over {_COMMITS} commits", run.seconds, f"{steps} steps", unit=" s")
