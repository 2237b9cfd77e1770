"""Does cost grow linearly? Each case is replayed at one size and at ten times that.

The replay runs in this process and its CPU time is taken, so that neither Python's start nor nginx hides a trend.
"""

import json
import random
import secrets
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import samewire
from benchmarks import site
from benchmarks.captures import Exchange, Script, write_capture
from benchmarks.rig import Rig, Row

MOST = 15  # linear is 10 and quadratic 100; sorting and the processor's caches add a little


class Case(NamedTuple):
    exchanges: list[Exchange]
    rules: str = ""
    verdict: str = "verified"


def _served(bench: Rig, body: str) -> str:
    """The path at which the candidate now gives this answer."""
    name = f"case-{len(list((bench.folder / 'files').iterdir()))}"
    (bench.folder / "files" / name).write_text(body)
    return f"/{name}"


def _changed(bench: Rig, script: Script, recorded: object, live: object) -> Exchange:
    path = _served(bench, json.dumps(live))
    return script.exchange(path, script.fetch(path)[0], json.dumps(recorded))


def _body(bench: Rig, script: Script, size: int) -> Case:
    return Case(list(script.steps(_served(bench, site.order(size)), 5)))


def _shuffled(bench: Rig, script: Script, size: int) -> Case:
    items = list(map(site.item, range(size)))
    exchange = _changed(bench, script, {"items": items}, {"items": random.Random(1).sample(items, size)})
    return Case([exchange], "everywhere:\n  items: any order\n")


def _inserted(bench: Rig, script: Script, size: int) -> Case:
    items = list(map(site.item, range(size)))
    return Case([_changed(bench, script, items, [*items[:1], site.item(size), *items[1:]])], verdict="diverged")


def _issued(key: str, fresh: Callable[[], str], bench: Rig, script: Script, size: int) -> Case:
    """One answer issues all the values, and then each is used."""
    recorded, live = ([{key: fresh()} for _ in range(size)] for _ in range(2))
    exchanges, path = [_changed(bench, script, recorded, live)], _served(bench, site.order(8, "{}"))
    headers, body = script.fetch(path)
    for each in recorded:
        target, token = (path, each[key]) if key == "token" else (f"{path}?of={each[key]}", "")
        exchanges.append(script.exchange(target, headers, body, token))
    return Case(exchanges)


def _rules(bench: Rig, script: Script, size: int) -> Case:
    """A rule for each field, and each field differs."""
    recorded, live = ({f"field_{number}": number + shift for number in range(size)} for shift in (0, 1))
    rules = "".join(f"  {'$.' * (number % 2)}field_{number}: any number\n" for number in range(size))
    return Case([_changed(bench, script, recorded, live) for _ in range(5)], f"everywhere:\n{rules}")


def _measure(title: str, size: int, build: Callable[[Rig, Script, int], Case], bench: Rig) -> Iterator[Row]:
    def prepared(size: int) -> Callable[[], float]:
        case = build(bench, Script(bench), size)
        capture = write_capture(bench.folder / f"{title.replace(' ', '-')}-{size}.jsonl", case.exchanges)
        rules = capture.with_suffix(".yaml")
        rules.write_text(case.rules)

        def replay() -> float:
            began = time.process_time()
            result = samewire.replay(capture, bench.url, [rules], strict=False, trace=capture.with_suffix(".trace"))
            if result.verdict != case.verdict:
                sys.exit(f"{title}: expected {case.verdict}\n{str(result)[:3000]}")
            return time.process_time() - began

        return replay

    size = bench.sized(size)
    small, big = prepared(size), prepared(10 * size)
    small()  # imports what the case needs
    one, ten = bench.alternate(small, big)
    yield Row(f"10 times the {title}", ten / one, f"{10 * size:,} in {ten:.2f} s against {one:.2f} s", most=MOST)


MEASURES = {
    "body": partial(_measure, "items in a body", 500, _body),
    "order": partial(_measure, "items in any order", 1000, _shuffled),
    "insert": partial(_measure, "items around an inserted one", 1000, _inserted),
    "bindings": partial(_measure, "bindings", 300, partial(_issued, "id", lambda: str(uuid.uuid4()))),
    "secrets": partial(_measure, "secrets", 200, partial(_issued, "token", secrets.token_urlsafe)),
    "rules": partial(_measure, "rules", 100, _rules),
}
