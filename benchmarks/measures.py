"""Whole processes, as a user runs them: samewire beside stock mitmdump, and beside itself at ten times the steps."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.captures import Script, write_capture, write_flows
from benchmarks.rig import HOST, Rig, Row, Timed
from benchmarks.site import BEARER, KINDS
from samewire.capture import Reader
from samewire.shipped import PRESETS


def _load(bench: Rig, port: int, kind: str) -> tuple[int, float]:
    """How many requests were answered, and how many a second."""
    connections = 6 if kind == "script" else 32  # a browser opens six, and 32 scripts at once overfill the backlog
    flags = ["-t1", f"-c{connections}", f"-d{bench.sized(3)}s", "--timeout=30", "-H", f"Authorization: Bearer {BEARER}"]
    output = bench.run("wrk", *flags, f"http://{HOST}:{port}/{kind}").output
    figures = re.search(r"(?s)(\d+) requests in.*Requests/sec: *([\d.]+)", output)
    if not figures or figures[1] == "0" or "Non-2xx" in output or "Socket errors" in output:
        sys.exit(f"requests failed under load:\n{output}")
    return int(figures[1]), float(figures[2])


def _recording(bench: Rig, kind: str, least: float) -> Row:
    def bare() -> float:
        port = bench.free_port()
        with bench.serving(port, "mitmdump", "-q", "--mode", f"reverse:{bench.url}", "--listen-host", HOST, "-p", port):
            return _load(bench, port, kind)[1]

    def ours() -> float:
        port, capture = bench.free_port(), bench.folder / "recorded.jsonl"
        capture.unlink(missing_ok=True)
        flags = ["--upstream", bench.url, "--listen", f"{HOST}:{port}", "--capture", capture]
        with bench.serving(port, "samewire", "record", *flags):
            answered, rate = _load(bench, port, kind)
        reader = Reader(capture)
        if sum(event.kind == "response" for event in reader) < answered or reader.gaps:
            sys.exit(f"the capture lacks some of the {answered} answers: {reader.gaps}")
        return rate

    stock, recorded = bench.alternate(bare, ours)
    detail = f"{recorded:,.0f} against {stock:,.0f} requests a second"
    return Row(f"Recording {KINDS[kind]}, against bare mitmdump", recorded / stock, detail, least)


def _capture(bench: Rig, kind: str, steps: int) -> Path:
    path = bench.folder / f"{kind}-{steps}.jsonl"
    return path if path.exists() else write_capture(path, Script(bench).steps(f"/{kind}", steps))


def _replay(bench: Rig, capture: Path, *flags: object) -> Timed:
    trace = capture.with_suffix(".trace")
    return bench.run("samewire", "replay", capture, "--target", bench.url, "--trace", trace, *flags)


def _replaying(bench: Rig, kind: str, steps: int, least: float, preset: str = "") -> Row:
    rules = bench.folder / "rules.yaml"
    rules.write_text(f"include: [{preset}]\n" if preset else "")
    capture = _capture(bench, kind, steps)
    if not (flows := capture.with_suffix(".flows")).exists():
        write_flows(flows, Script(bench).steps(f"/{kind}", steps))
    stock, ours = bench.alternate(
        lambda: bench.run("mitmdump", "-q", "-n", "-C", flows).seconds,
        lambda: _replay(bench, capture, "--rules", rules).seconds,
    )
    detail = f"{steps:,} steps in {ours:.2f} s against {stock:.2f} s"
    what = f"{KINDS[kind]} under [{preset}]" if preset else KINDS[kind]
    return Row(f"Replay of {what}, against mitmdump -C", stock / ours, detail, least)


def record(bench: Rig) -> Iterator[Row]:
    yield _recording(bench, "small", least=0.85)


def replay(bench: Rig) -> Iterator[Row]:
    yield _replaying(bench, "small", bench.sized(3000), least=3)


def long(bench: Rig) -> Iterator[Row]:
    steps = bench.sized(3000)
    few, many = _capture(bench, "small", steps), _capture(bench, "small", 10 * steps)
    before, run, after = _replay(bench, few), _replay(bench, many), _replay(bench, few)
    seconds = (before.seconds + after.seconds) / 2
    detail = f"{10 * steps:,} steps in {run.seconds:.2f} s against {seconds:.2f} s"
    yield Row("Replay of 10 times the steps: time", run.seconds / seconds, detail, most=12)
    detail = f"against {after.megabytes:.0f} MB"
    yield Row("Replay of 10 times the steps: peak memory", run.megabytes, detail, most=200, unit=" MB")
    offline = bench.run("samewire", "diff", many, many.with_suffix(".trace"))
    detail = f"{10 * steps:,} steps in {offline.seconds:.2f} s against {run.seconds:.2f} s"
    yield Row("diff, against the time of its replay", offline.seconds / run.seconds, detail, most=1)


def start(bench: Rig) -> Iterator[Row]:
    commands = [("mitmdump", "--version"), ("samewire", "--help"), ("samewire", "check", PRESETS / "default.yaml")]
    sides = [lambda words=words: bench.run(*words).seconds for words in commands]
    bench.alternate(*sides, rounds=1)  # writes bytecode
    stock, *ours = bench.alternate(*sides)
    for words, seconds in zip(commands[1:], ours, strict=True):
        detail = f"{seconds:.2f} s against {stock:.2f} s"
        yield Row(f"samewire {words[1]}, against mitmdump --version", seconds / stock, detail, most=0.3)


def large(bench: Rig) -> Iterator[Row]:
    for kind, steps in (("large", 500), ("page", 500), ("script", 100)):
        yield _recording(bench, kind, least=0.5)
        yield _replaying(bench, kind, bench.sized(steps), least=1.5)
    yield _replaying(bench, "large", bench.sized(500), least=1.5, preset="mcp")
