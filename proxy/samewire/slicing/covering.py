"""`slice --cover`: picks one step for each outline that an endpoint had with each status, and keeps what it needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from samewire.baseline import Evidence
from samewire.events import Event
from samewire.judge.plan.resources import user_in
from samewire.model.phrases import visible
from samewire.slicing.outlines import Outline, outlines_of
from samewire.slicing.slicer import Slicer

_FEW, _MANY = 8, 30  # docs/slicing.md states these


def cover(slicer: Slicer, among: set[int]) -> tuple[set[int], list[str]]:
    """Returns the steps that cover those `among`, with all that they need, and a line for each endpoint."""
    plan, sessions, outlines = slicer.plan, slicer.links.sessions, outlines_of(slicer)
    endpoints = _without_slugs({step: plan.step(step).label for step in sorted(among)}, outlines)
    cases: defaultdict[object, dict[Outline, list[int]]] = defaultdict(dict)
    for step, endpoint in endpoints.items():
        cases[endpoint, plan.step(step).status, not sessions.of_step(step)].setdefault(outlines[step], []).append(step)
    keeper = _Keeper(slicer)
    for steps in sorted(chain.from_iterable(map(_worth_keeping, cases.values())), key=len):  # the rarest first
        keeper.keep_one_of(steps)
    keeper.keep_second_user((step for step in endpoints if plan.step(step).status < 400), slicer.reader)
    kept, counts = Counter(endpoints[step] for step in keeper.steps & among), Counter(endpoints.values())
    return keeper.steps, [f"{kept[name]:>6,} of {counts[name]:<7,} {visible(name)}" for name in sorted(counts)]


def _worth_keeping(by_outline: Mapping[Outline, list[int]]) -> Iterator[list[int]]:
    """Yields the steps of each outline. Of more than a few, it yields enough to show each trait, and its absence."""
    in_any: set[str] = set()
    in_all = set(chain(*by_outline))
    for outline in sorted(by_outline, key=len, reverse=True):
        if len(by_outline) <= _FEW or not in_any.issuperset(outline) or not in_all.issubset(outline):
            in_any.update(outline)
            in_all.intersection_update(outline)
            yield by_outline[outline]


def _without_slugs(labels: dict[int, str], outlines: list[Outline]) -> dict[int, str]:
    """Writes `GET /posts/{name}` for `GET /posts/tea`, if `tea` is one of many words there with no rare trait."""
    paths = {label: label.split("/") for label in labels.values()}
    for depth in range(1, _FEW):
        siblings: defaultdict[tuple[str, ...], dict[str, set[Outline]]] = defaultdict(dict)
        for step, label in labels.items():
            if len(path := paths[label]) > depth:
                siblings[tuple(path[1:depth])].setdefault(path[depth], set()).add(outlines[step])
        slugs: set[tuple[str, ...]] = set()
        for parent, words in siblings.items():
            shown = Counter(trait for each in words.values() for trait in set(chain(*each)))
            plain = [word for word, each in words.items() if all(shown[trait] > _FEW for trait in chain(*each))]
            slugs.update((*parent, word) for word in plain if len(plain) > _MANY)
        for path in paths.values():
            if len(path) > depth and tuple(path[1 : depth + 1]) in slugs:
                path[depth] = "{name}"
    return {step: "/".join(paths[label]) for step, label in labels.items()}


class _Keeper:
    """Collects steps. Of those that would do, it takes the one that brings the fewest others along."""

    def __init__(self, slicer: Slicer) -> None:
        self.steps: set[int] = set()
        self._plan, self._links, self._session_of = slicer.plan, slicer.links, slicer.links.sessions.of_step
        self._logins = {session.number: session.login for session in slicer.links.sessions.all}
        self._firsts = list(range(slicer.plan.steps + 1))  # by node: the first step of a bundle, or the step itself
        for earlier, _ in slicer.links.needs[slicer.plan.steps + 1 :]:
            self._firsts.append(self._firsts[earlier])
        evidence = Evidence.of(slicer.reader.headers)
        self._lost = evidence.lost.keys() | evidence.unstable.keys()
        self._fillers: dict[str, int] = {}  # by path: anybody's first write there, which a list there may show
        for step, planned in enumerate(slicer.plan.planned, 1):
            if not planned.reads and planned.status < 400 and self._is_sound(step):
                self._fillers.setdefault(planned.label.partition(" ")[2], step)

    def _is_sound(self, step: int) -> bool:
        """Says that the old build did not fail at a step, and that its user, if any, logged in within the capture."""
        return self._plan.step(step).id not in self._lost and self._logins.get(self._session_of(step)) != 0

    def keep_one_of(self, steps: list[int]) -> None:
        steps = list(filter(self._is_sound, steps)) or steps
        near = [step for step in steps if self._logins.get(self._session_of(step)) in self.steps]
        choices = sorted(self.steps.intersection(steps))[:_FEW] or near[:_FEW] + steps[:_FEW]
        self.steps |= min(map(self._with_context, choices), key=len)

    def keep_second_user(self, steps: Iterable[int], events: Iterable[Event]) -> None:
        """Keeps a step in which another user's credential works, if all that are kept are of one user."""
        logins = {self._plan.step(login).exchange: number for number, login in self._logins.items() if login}
        names = {logins.pop(event.exchange): user_in(event) for event in events if event.exchange in logins}
        signed_in = (step for step in steps if self._logins.get(self._session_of(step), step) != step)
        users = {step: names.get(self._session_of(step)) or self._session_of(step) for step in signed_in}
        kept = {users[step] for step in self.steps & users.keys()}
        if len(kept) == 1 and (others := [step for step, user in users.items() if user not in kept]):
            self.keep_one_of(others)

    def _with_context(self, step: int) -> set[int]:
        """Returns what a step would add. Its context comes without a context of its own, or all writes would come."""
        filler = self._fillers.get(self._plan.step(step).label.removeprefix("GET "), step)
        needed = [step, *self._with_needs([step, min(filler, step)])]
        return self._with_needs([*needed, *(each for one in needed for each in self._linked(one, self._links.context))])

    def _with_needs(self, steps: list[int]) -> set[int]:
        """Follows the needs, the nearest first. Bare needs do for the far ones: a day's writes may all name one id."""
        found: set[int] = set()
        for step in steps:  # the list grows
            if step not in found and step not in self.steps:
                found.add(step)
                steps += self._linked(step, self._links.bare_needs)
                steps += self._linked(step, self._links.needs) if len(found) < 2 * _FEW else ()
        return found

    def _linked(self, step: int, links: list[tuple[int, ...]]) -> Iterator[int]:
        """Yields the steps that a step is linked to. Of a bundle of writes, it yields the first and the last few."""
        for node in sorted(links[step]):
            latest: dict[str, int] = {}
            for _ in range(1 if self._plan.step(step).status in (401, 403) else _FEW):
                if node > self._plan.steps:
                    node, write = self._links.needs[node]
                    latest.setdefault(self._plan.step(write).label, write)
            yield from latest.values()
            yield self._firsts[node]
