"""`slice --cover`: picks one step for each outline that an endpoint had with each status, and keeps what it needs."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from samewire.baseline import Evidence
from samewire.bodies import forms
from samewire.bodies.document import Document
from samewire.bodies.pages import Page
from samewire.bodies.values import MAX_DEPTH, Tree, literal, type_of
from samewire.events import Event, Request
from samewire.judge.plan.resources import user_in
from samewire.model.lazy import regex
from samewire.model.phrases import visible
from samewire.protocols import is_refusal, labels_of, looks_like_id
from samewire.slicing.slicer import Slicer

Outline = tuple[str, ...]  # the sorted traits of all that a step shows, such as `.lines[].price number`

_FEW, _MANY = 8, 30
_DIGITS = regex(r"\d+")
# The value of such a field says what is asked for, or how that went, if it is a few words or a short number.
_TELLING_PLACE = regex(r"(?i)\.(?:ok|success|status|error|(?:err\w*)?code|type|action|op|event|method|class)$")
_TELLING_VALUE = regex(r'"[A-Za-z_. -]{0,40}"|true|false|-?\d{1,5}')


def cover(slicer: Slicer, among: set[int]) -> tuple[set[int], list[str]]:
    """Returns the steps that cover those `among`, with all that they need, and a line for each endpoint."""
    plan, sessions, outlines = slicer.plan, slicer.links.sessions, _outlines_of(slicer)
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


def _outlines_of(slicer: Slicer) -> list[Outline]:
    """Returns the outline of each step, at the step's number. Equal outlines are one object."""
    numbers = slicer.plan.step_numbers()
    outlines: list[Outline] = [()] * (slicer.plan.steps + 1)
    known: dict[Outline, Outline] = {}
    for event in chain(slicer.reader, slicer.reader.rows):
        own = numbers.get(event.exchange)
        for step in [own] if own else slicer.links.callers.get(event.exchange, []):
            outline = tuple(sorted({*outlines[step], *map(sys.intern, _traits(event))}))
            outlines[step] = known.setdefault(outline, outline)
    return outlines


def _traits(event: Event) -> Iterator[str]:
    part, media_type = f"{event.sender} {event.kind}", event.header("content-type").partition(";")[0]
    fields = [getattr(event, name, "") for name in ("status", "origin", "change")]
    yield f"{part} {fields} {media_type} {event.header('type')} {is_refusal(event)}"
    if isinstance(event, Request):
        yield event.label if event.sender == "daemon" else str(labels_of(event))
        yield from _traits_in(forms.tree(event.query), f"{part}?")
    yield from _traits_in(event.document.tree, part)


def _traits_in(value: Tree, place: str, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("{", "[")):  # JSON in a string, as in an MCP tool's result
        value = Document(value).tree
    is_telling = _TELLING_PLACE.search(place) and _TELLING_VALUE.fullmatch(literal(value))
    yield f"{place} {literal(value) if is_telling else type_of(value)}"
    members: list[tuple[str, Tree]] = []
    if isinstance(value, Page):
        members = [(f"<{piece.tag} {piece.text}>", piece.attributes) for piece in value if piece.tag]
    elif isinstance(value, list):
        members = [("[]", item) for item in value]
    elif isinstance(value, dict):
        members = [(".0" if looks_like_id(key) else f".{key}", each) for key, each in value.items()]
    for key, member in members if depth < MAX_DEPTH else ():
        yield from _traits_in(member, place + _DIGITS.sub("0", key), depth + 1)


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
        """Returns what a step would add. Context is followed only twice, or all earlier writes would come."""
        filler = self._fillers.get(self._plan.step(step).label.removeprefix("GET "), step)
        found = self._with_needs([step, min(filler, step)])
        for _ in range(2):
            context = [each for one in sorted({step, *found}) for each in self._linked(one, self._links.context)]
            found |= self._with_needs(context)
        return found

    def _with_needs(self, steps: list[int]) -> set[int]:
        """Follows the needs, the nearest first. As a day's writes may all name one id, few of those are followed."""
        found: set[int] = set()
        for step in steps:  # the list grows
            if step not in found and step not in self.steps:
                found.add(step)
                steps += self._linked(step, self._links.bare_needs)
                for each in self._linked(step, self._links.needs) if len(found) < 2 * _FEW else ():
                    is_same_call = self._plan.step(each).label == self._plan.step(step).label
                    if not is_same_call or self._session_of(each) == self._session_of(step):
                        steps.append(each)
        return found

    def _linked(self, step: int, links: list[tuple[int, ...]]) -> Iterator[int]:
        """Yields the steps that a step is linked to. Of a long bundle, only the first and each endpoint's latest."""
        most = 1 if self._plan.step(step).status in (401, 403) else 2 * _FEW  # a refusal is linked to all writes
        for node in sorted(links[step]):
            writes: list[int] = []
            while node > self._plan.steps and len(writes) < most:
                node, write = self._links.needs[node]
                writes.append(write)
            latest = {self._plan.step(write).label: write for write in reversed(writes)}
            yield from [self._firsts[node], *(latest.values() if node > self._plan.steps else writes)]
