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


def _served(bench: Rig, body: str, suffix: str = "") -> str:
    """The path at which the candidate now gives this answer."""
    name = f"case-{len(list((bench.folder / 'files').iterdir()))}{suffix}"
    (bench.folder / "files" / name).write_text(body)
    return f"/{name}"


def _changed(bench: Rig, script: Script, recorded: object, live: object) -> Exchange:
    return _changed_text(bench, script, json.dumps(recorded), json.dumps(live))


def _changed_text(bench: Rig, script: Script, recorded: str, live: str, suffix: str = "") -> Exchange:
    path = _served(bench, live, suffix)
    return script.exchange(path, script.fetch(path)[0], recorded)


def _body(bench: Rig, script: Script, size: int) -> Case:
    return Case(list(script.steps(_served(bench, site.order(size)), 5)))


def _shuffled(bench: Rig, script: Script, size: int) -> Case:
    items = list(map(site.item, range(size)))
    exchange = _changed(bench, script, {"items": items}, {"items": random.Random(1).sample(items, size)})
    return Case([exchange], "everywhere:\n  items: any order\n")


def _inserted(bench: Rig, script: Script, size: int) -> Case:
    items = list(map(site.item, range(size)))
    return Case([_changed(bench, script, items, [*items[:1], site.item(size), *items[1:]])], verdict="diverged")


def _every_other_item(bench: Rig, script: Script, size: int) -> Case:
    items = list(map(site.item, range(size)))
    changed = [item | {"price": 0} if number % 2 else item for number, item in enumerate(items)]
    return Case([_changed(bench, script, items, changed)], verdict="diverged")


def _added_cells(bench: Rig, script: Script, size: int) -> Case:
    def table(more: str) -> str:
        rows = "".join(f"<tr><td>Tin {number}</td><td>{number % 40}.50</td>{more}</tr>\n" for number in range(size))
        return f"<html><body><table>{rows}</table></body></html>"

    return Case([_changed_text(bench, script, table(""), table("<td>new</td>"), ".html")], verdict="diverged")


def _every_other_line(bench: Rig, script: Script, size: int) -> Case:
    def lines(shift: int) -> str:
        return "".join(f"tea-{number},Tin {number},{number % 40 + shift * (number % 2)}\n" for number in range(size))

    return Case([_changed_text(bench, script, lines(0), lines(1))], verdict="diverged")


def _reversed_tree(bench: Rig, script: Script, size: int) -> Case:
    def node(number: int, order: int) -> dict[str, object]:
        children = [node(child, order) for child in (2 * number, 2 * number + 1) if child <= size]
        return {"label": f"node {number}", "children": children[::order]}

    return Case([_changed(bench, script, node(1, 1), node(1, -1)) for _ in range(5)], verdict="diverged")


def _issued(key: str, fresh: Callable[[], str], bench: Rig, script: Script, size: int) -> Case:
    """One answer issues all the values, and then each is used."""
    recorded, live = ([{key: fresh()} for _ in range(size)] for _ in range(2))
    exchanges, path = [_changed(bench, script, recorded, live)], _served(bench, site.order(8, ""))
    headers, body = script.fetch(path)
    for each in recorded:
        target, token = (path, each[key]) if key == "token" else (f"{path}?of={each[key]}", site.BEARER)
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
    "changed": partial(_measure, "items, every other changed", 800, _every_other_item),
    "table": partial(_measure, "rows, each with a new cell", 240, _added_cells),
    "csv": partial(_measure, "lines, every other changed", 800, _every_other_line),
    "tree": partial(_measure, "nodes, with children reversed", 51, _reversed_tree),
    "bindings": partial(_measure, "bindings", 300, partial(_issued, "id", lambda: str(uuid.uuid4()))),
    "secrets": partial(_measure, "secrets", 200, partial(_issued, "token", secrets.token_urlsafe)),
    "rules": partial(_measure, "rules", 100, _rules),
}
