"""What `compare` costs beyond its four replays, which is the baseline and its noise."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from benchmarks import site
from benchmarks.captures import Script, write_capture
from benchmarks.rig import HOST, Rig, Row

_NOISE = "add_header X-Load $msec;"  # another number in each answer, for which a rule must be inferred


def measure(bench: Rig) -> Iterator[Row]:
    with ExitStack() as stack:
        urls = [stack.enter_context(_instance(bench, number)) for number in range(4)]
        for kind, steps in (("small", 5000), ("large", 500)):
            yield _comparing(bench, urls, kind, bench.sized(steps))


@contextmanager
def _instance(bench: Rig, number: int) -> Iterator[str]:
    folder, port = bench.folder / f"instance-{number}", bench.free_port()
    folder.mkdir()
    configuration = site.write(folder, f"{HOST}:{port}")
    configuration.write_text(configuration.read_text().replace("root files;", f"root files; {_NOISE}"))
    with bench.serving(port, "nginx", "-p", folder, "-e", "stderr", "-c", configuration):
        yield f"http://{HOST}:{port}"


def _comparing(bench: Rig, urls: list[str], kind: str, steps: int) -> Row:
    """The replays are of the files that `compare` saved, so they verify, and do the same work as its last run."""
    capture = write_capture(bench.folder / "staging.jsonl", Script(bench).steps(f"/{kind}", steps))
    builds = [word for pair in zip(("--old", "--old", "--old", "--new"), urls, strict=True) for word in pair]

    def compare() -> float:
        saving = ["--save-capture", "old.jsonl", "--save-rules", "noise.yaml"]
        return bench.run("samewire", "compare", capture, *builds, *saving).seconds

    def replays() -> float:
        return sum(
            bench.run("samewire", "replay", "old.jsonl", "--rules", "noise.yaml", "--target", url).seconds
            for url in urls
        )

    ours, plain = bench.alternate(compare, replays)
    detail = f"{steps:,} steps in {ours:.2f} s against {plain:.2f} s"
    return Row(f"compare of {site.KINDS[kind]}, against its 4 replays", ours / plain, detail, most=1.3)
