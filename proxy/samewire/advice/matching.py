"""`check --capture`: finds the valid rules that can never apply to a capture, and says what was likely meant."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from samewire.bodies.values import ABSENT, Tree, literal
from samewire.capture import Reader
from samewire.events import Event, Message, Request, Response
from samewire.events.rows import AT_START_UP, Table, place_of
from samewire.events.texts import roots
from samewire.judge.places import Placed, head_values, members, plain_tree
from samewire.model.errors import Unverified, closest
from samewire.model.phrases import plural, shortened, visible
from samewire.model.places import ASSET, BODY, STREAM, Place, name_of, selector_for
from samewire.protocols import PLUGINS, answer_id, asks_in, endpoint_of, labels_of, messages_in
from samewire.rules import Rule, Rules, Subject, load_rules
from samewire.rules.checking import is_redaction_file
from samewire.rules.headings import START_UP
from samewire.rules.verbs import ASKS_FOR_A_FIT, WHERE_IT_VARIED, Verb

_MAX_NAMES = 5_000  # that are kept for suggestions, for each rule


def check_against(capture: Path, rule_files: Sequence[Path]) -> str:
    """Returns a line that says all is well, or raises Unverified with a line for each rule that matches nothing."""
    rules = load_rules([file for file in rule_files if not is_redaction_file(file)])
    search = _Search(rules)
    reader, steps = Reader(capture), {AT_START_UP: (Subject("", "", (START_UP,)), START_UP)}
    for subject, name, event in _attributed(reader):
        steps.setdefault(event.exchange, (subject, name))
        search.add(subject, name, event)
    for event in reader.rows:
        if event.exchange in steps:
            search.add(*steps[event.exchange], event)
    by_line: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for rule, progress in search.progress.items():
        by_line[rule.source, rule.selector].append(_complaint(rule, progress, search.headings))
    # A line that an alias repeats under several headings needs to match under only one.
    mistakes = [f"{source}: {complaints[0]}" for (source, _), complaints in by_line.items() if all(complaints)]
    if mistakes:
        raise Unverified("\n".join(map(visible, mistakes)))
    return f"{capture}: {plural(len(by_line), 'rule')} checked, and each matches something in it"


def _attributed(events: Iterable[Event]) -> Iterator[tuple[Subject, str, Event]]:
    """Yields each event with the step or call whose rules apply to it, and with a heading for that."""
    waiting: dict[int, list[Event]] = {}  # by exchange, until the response gives its status
    subjects: dict[int, tuple[Subject, str]] = {}
    askers: defaultdict[str, set[tuple[Subject, str]]] = defaultdict(set)  # by the id that their answer will have
    for event in events:
        if isinstance(event, Request):
            waiting[event.exchange] = [event]
            continue
        if event.exchange in waiting and isinstance(event, Message):
            waiting[event.exchange].append(event)
            continue
        earlier = waiting.pop(event.exchange, [])
        if earlier:
            subjects[event.exchange] = _subject(earlier[0], event.status if isinstance(event, Response) else 0)
        for each in (*earlier, event) if event.exchange in subjects else ():
            for subject, name in _owners(each, subjects[event.exchange], askers):
                yield subject, name, each
        if event.is_last:
            subjects.pop(event.exchange, None)
    for request, *_ in waiting.values():
        yield *_subject(request, 0), request


def _subject(request: Event, status: int) -> tuple[Subject, str]:
    """Returns a request as headings see it, and the heading that a user would write for it."""
    assert isinstance(request, Request)
    labels = labels_of(request)
    subject = Subject(request.method, request.path, tuple(labels), status, request.sender == "daemon")
    return subject, labels[0] if labels else endpoint_of(request)


def _owners(
    event: Event, own: tuple[Subject, str], askers: defaultdict[str, set[tuple[Subject, str]]]
) -> set[tuple[Subject, str]]:
    """Returns the steps whose rules may apply to an event: its own, and those of the requests that it holds or answers.

    An answer on a shared stream counts for every request that had its id, which at worst spares a useless rule.
    """
    owners = {own}
    if event.sender == "peer":
        if isinstance(event, Message) and (
            labels := [each for plugin in PLUGINS for each in plugin.message_labels(event)]
        ):
            own = own[0]._replace(labels=tuple(labels)), labels[0]
            owners.add(own)
        for ask in asks_in(event):
            askers[ask.id].add(own)
    elif isinstance(event, Message) and own[0].method == "GET":
        owners.update(*[askers[answer_id(message)] for message in messages_in(event)])
    return owners


@dataclasses.dataclass
class _Progress:
    """How far one rule has been found to match."""

    heading: bool = False
    place: bool = False
    value: bool = False  # one of its verbs could forgive a change of some value there
    example: Tree = None  # a value at its place
    places: dict[str, None] = dataclasses.field(default_factory=dict)  # others under its heading, as selectors


class _Search:
    """Looks at events until each of the user's rules has matched."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.progress = {rule: _Progress() for rule in rules.all if not rule.shipped}
        self.headings: defaultdict[str, set[int]] = defaultdict(set)  # each with the statuses that were recorded

    def add(self, subject: Subject, name: str, event: Event) -> None:
        for heading in (name, *subject.labels):
            self.headings[heading].add(subject.status)
        unmatched = []
        for rule in self._rules.scope(subject).all:
            progress = self.progress.get(rule)
            if progress and not progress.value:
                progress.heading = True
                # What only the candidate will have cannot be found in a capture.
                if not rule.where or rule.verb("added") or rule.verb("ignore rows") or rule.where.selects(ASSET):
                    progress.place = progress.value = True
                elif rule.where.request == (event.sender == "peer"):
                    unmatched.append(rule)
        placed = list(_values(event)) if unmatched else []
        for rule in unmatched:
            self._try(rule, event, placed)

    def _try(self, rule: Rule, event: Event, placed: list[Placed]) -> None:
        """Notes how far a rule matches the values of one event."""
        assert rule.where
        progress, document = self.progress[rule], event.document
        picked = rule.where.find([plain_tree(document.tree, document, 0)]) if rule.where.filtered else None
        for place, value in placed:
            if rule.where.selects(place) and (picked is None or place in picked):
                progress.place, progress.example = True, value
                progress.value = progress.value or any(_may_apply(verb, place, value) for verb in rule.verbs)
            elif not progress.place and len(progress.places) < _MAX_NAMES:
                progress.places[selector_for(place)] = None


def _values(event: Event) -> Iterator[Placed]:
    """Yields each value of an event, also the lists and objects that hold the others."""
    if isinstance(event, Table):
        yield from (((*place_of(event.name), *column), ABSENT) for column in ((), *zip(event.columns)))
    if event.sender == "peer":
        yield from ((field.place, field.value) for root in roots(event) for field in root.walk())
    yield from head_values(event)
    yield from ((("header", name.lower()), value) for name, value in event.headers)  # some are compared in other ways
    if isinstance(event, Message) or (isinstance(event, Response) and event.stream):
        yield STREAM, []
    pending: list[Placed] = [(BODY, event.document.tree)]
    while pending:
        place, value = pending.pop()
        yield place, value
        pending += members(place, value, event)


def _may_apply(verb: Verb, place: Place, value: Tree) -> bool:
    """Says that a verb could forgive some change of this recorded value. It errs towards yes."""
    if verb.name == WHERE_IT_VARIED:
        return False
    if verb.name == "any order" and verb.argument and isinstance(value, list):
        return not value or any(not isinstance(item, dict) or verb.argument in item for item in value)
    if value is ABSENT or verb.name not in ASKS_FOR_A_FIT or _is_compared_in_parts(place, value):
        return True
    if verb.mask:
        return isinstance(value, str) and verb.mask.masked(value) != value
    return bool(verb.test and verb.test(value, value))


def _is_compared_in_parts(place: Place, value: Tree) -> bool:
    """Says whether a verb is tried on the parts of a value too: messages, lines, or the document in a string."""
    if place in (BODY, STREAM):
        return True
    return isinstance(value, str) and ("\n" in value or value.startswith(("{", "[", "<")))


def _complaint(rule: Rule, progress: _Progress, headings: dict[str, set[int]]) -> str:
    """Says why a rule can never apply, or returns an empty text."""
    if not progress.heading:
        return f"the heading '{rule.heading}' matches no step{_other_heading(rule, headings)}"
    if not progress.place:
        hint = _other_selector(rule, list(progress.places)) or "; for what only the candidate has, write 'added'"
        return f"'{rule.selector}' matches no place under '{rule.heading}'{hint}"
    if not progress.value:
        example = shortened(literal(progress.example), 80)
        return (
            f"'{rule.text}' fits no recorded value of '{rule.selector}', such as {example}{_other_key(rule, progress)}"
        )
    return ""


def _other_heading(rule: Rule, headings: dict[str, set[int]]) -> str:
    """Suggests the recorded heading that is closest to the rule's, with a status that it was recorded with."""
    name = closest(rule.heading.partition("->")[0].strip(), headings)
    if not name:
        return "; `samewire inspect` lists the endpoints and tools"
    if rule.covers.status and rule.covers.status not in headings[name]:
        name += f" -> {min(headings[name] - {0}, default=rule.covers.status)}"
    elif rule.covers.status:
        name += f" -> {rule.covers.status}"
    return f"; did you mean '{name}'?"


def _other_selector(rule: Rule, selectors: list[str]) -> str:
    """Suggests the selector of a recorded place that the rule's author may have meant, or returns an empty text."""
    assert rule.where
    written = rule.selector.split(" ", 1)[1] if rule.where.request else rule.selector
    key = (rule.where.last_key or "").lower()
    same_key = [selector for selector in selectors if _last_word(selector).lower() == key]
    if rule.where.part == "name":  # a like key, or else the same name in a header or a cookie
        keys = [_last_word(selector) for selector in selectors if rule.where.request or selector.startswith("$")]
        meant = closest(written, keys) or next(iter(same_key), "")
    else:  # the same key at another depth, or else a like spelling
        meant = closest(written, same_key) or next(iter(same_key), "") or closest(written, selectors)
    if not meant:
        return ""
    return f"; did you mean 'request {meant}'?" if rule.where.request else f"; did you mean '{meant}'?"


def _last_word(selector: str) -> str:
    return name_of(tuple(filter(None, re.split(r"[ .\[\]'*$]+", selector))))


def _other_key(rule: Rule, progress: _Progress) -> str:
    """Suggests a key for `any order by`."""
    verb, items = rule.verb("any order"), progress.example
    if not verb or not isinstance(items, list):
        return ""
    key = closest(verb.argument, {key for item in items if isinstance(item, dict) for key in item})
    return f"; did you mean 'any order by {key}'?" if key else ""
