"""Picks the probes for a baseline: each change once for each endpoint, made from a step that succeeded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from samewire.baseline import Evidence
from samewire.events import Event, Request, Response
from samewire.judge.plan import Plan, Sessions, find_sessions
from samewire.judge.plan.resources import user_in
from samewire.judge.verdict.causes import is_error
from samewire.model.lazy import regex
from samewire.model.phrases import plural, some
from samewire.model.places import Place
from samewire.probes import changes
from samewire.probes.changes import KINDS, Change, Credentials
from samewire.protocols import HANDSHAKES

MAX_PROBES = 1000
_USERS = 3  # whose credentials are tried
_PER_SESSION, _PER_ENDPOINT = 5, 30  # steps that are looked at
_STATIC = regex(r"javascript|text/css|font")  # the types of files that are the same for everybody
_WHY_NONE = {
    changes.NO_CREDENTIALS: "no request has a credential",
    changes.OTHER_USER: "that takes the sessions of two users",
    changes.UNKNOWN_ID: "no request has an id",
    changes.NEGATIVE: "no request has a number in a query, a form or JSON",
    changes.EMPTY: "no request has a text in a query, a form or JSON",
}


@dataclass(eq=False)
class Probe:
    change: Change
    source: int  # the step that it was made from
    before: int  # the step before which it is sent; past the last, it is sent at the end
    session_ends: int  # the last step of the source's session that succeeded, such as its logout


@dataclass
class _User:
    """The credentials of one session over time."""

    name: str
    held: dict[int, Credentials] = field(default_factory=dict)  # by the step from which on
    claims: dict[str, str] = field(default_factory=dict)
    last_step: int = 0

    def note(self, step: int, request: Request) -> None:
        before: dict[Place, str] = dict(self.held[max(self.held)]) if self.held else {}
        now = before | dict(changes.credentials_of(request))
        if now != before:
            self.held[step] = now
        self.claims |= request.claims
        self.last_step = step


def choose(baseline: Iterable[Event], plan: Plan, evidence: Evidence) -> tuple[list[Probe], list[str]]:
    """Returns the probes in the order of sending, and sentences on what cannot be tried."""
    survey = _Survey(find_sessions(baseline, plan))
    for number, request, answer in _successes(baseline, plan, evidence):
        survey.add(number, request, answer)
    by_endpoint = [_by_turns(survey.probes_for(steps)) for steps in survey.steps.values()]
    found = [probe for probe in chain(*zip_longest(*by_endpoint)) if probe]
    for probe in found:
        if wait := plan.waits.get(probe.before):  # until then, the answer would depend on how far the job is
            probe.before = wait.last_step + 1
    kinds = {probe.change.kind for probe in found}
    notes = [f"Not tried: {kind}, since {why}." for kind, why in _WHY_NONE.items() if kind not in kinds]
    if len(found) > MAX_PROBES:
        notes.append(f"Not tried: {plural(len(found) - MAX_PROBES, 'probe')} beyond the limit of {MAX_PROBES:,}.")
    if failed := [label for label in plan.labels if label not in survey.steps]:
        notes.append(f"Not probed, since each step was skipped, failed or fetched a static file: {some(failed)}.")
    return sorted(found[:MAX_PROBES], key=lambda each: (each.source, KINDS.index(each.change.kind))), notes


def _successes(baseline: Iterable[Event], plan: Plan, evidence: Evidence) -> Iterator[tuple[int, Request, Event]]:
    """Yields the steps in which the old build did the recorded work: the number, the request and the last event."""
    numbers, unanswered = plan.step_numbers(), {}
    for event in baseline:
        if isinstance(event, Request):
            is_answered = event.exchange in numbers and plan.step(numbers[event.exchange]).status
            if is_answered and event.id not in evidence.lost and event.id not in evidence.unstable:
                unanswered[event.exchange] = event
        elif is_error(event) or (isinstance(event, Response) and _STATIC.search(event.header("content-type"))):
            unanswered.pop(event.exchange, None)
        elif event.is_last and (request := unanswered.pop(event.exchange, None)):
            yield numbers[event.exchange], request, event


def _by_turns(probes: list[Probe]) -> list[Probe]:
    """Puts the first probe of each kind before the second of any, so that the limit cuts no kind off."""
    by_kind = [[each for each in probes if each.change.kind == kind] for kind in KINDS]
    return [probe for probe in chain(*zip_longest(*by_kind)) if probe]


class _Survey:
    """Keeps a few steps of each endpoint, and the credentials of a few users."""

    def __init__(self, sessions: Sessions) -> None:
        self.steps: dict[str, dict[int, Request]] = defaultdict(dict)  # by endpoint and number
        self._sessions = sessions
        self._counts: Counter[tuple[str, int]] = Counter()
        self._names: dict[int, str] = {}  # by session: the user that its login names
        self._users: dict[int, _User] = {}  # by session
        self._deleted: set[str] = set()  # paths
        self._last_steps: dict[int, int] = {}  # by session
        self._doubtful: set[int] = set()  # a page that answers a form may be that form again, with its errors

    def add(self, number: int, request: Request, answer: Event) -> None:
        session, label = self._sessions.of_step(number), request.label
        self._counts[label, session] += 1
        is_wanted = len(self.steps[label]) < _PER_ENDPOINT and self._counts[label, session] <= _PER_SESSION
        if is_wanted and label not in HANDSHAKES and not (request.digest or request.stream):
            self.steps[label][number] = request
        self._last_steps[session] = number
        if request.method == "POST" and "html" in answer.header("content-type") and not answer.header("location"):
            self._doubtful.add(number)
        if request.method == "DELETE":
            self._deleted.add(request.path)
        if session and number == self._sessions.all[session - 1].login:
            self._names[session] = user_in(request)
        elif self._is_logged_in(number):
            self._note_user(session, number, request)

    def _is_logged_in(self, step: int) -> bool:
        session = self._sessions.of_step(step)
        return bool(session) and step > self._sessions.all[session - 1].login

    def _name_of(self, session: int) -> str:
        return self._names.get(session) or f"session {session}"

    def _note_user(self, session: int, number: int, request: Request) -> None:
        name = self._name_of(session)
        if len(self._users) < _USERS and all(name != user.name for user in self._users.values()):
            self._users[session] = _User(name)
        if session in self._users:
            self._users[session].note(number, request)

    def probes_for(self, steps: dict[int, Request]) -> list[Probe]:
        """Makes each change from the first of an endpoint's steps that allows it."""
        steps = {step: request for step, request in steps.items() if step not in self._doubtful} or steps
        by_words: dict[str, Probe] = {}
        for number, request in steps.items():
            for change in changes.changes_to(request):
                by_words.setdefault(change.words, self._probe(change, number, number))
        others = (self._as_user(steps, session, user) for session, user in self._users.items() if user.held)
        return [*by_words.values(), *filter(None, others)]

    def _as_user(self, steps: dict[int, Request], session: int, user: _User) -> Probe | None:
        """Prefers a step from a time when that user was logged in. From an earlier one, the probe is sent later."""
        first = min(user.held)

        def drawbacks(step: int) -> tuple[bool, bool]:
            is_gone = step < first and any(steps[step].path.startswith(path) for path in self._deleted)
            return not first <= step <= user.last_step, is_gone

        ours = (step for step in steps if self._is_logged_in(step) and changes.credentials_of(steps[step]))
        strangers = [step for step in ours if self._name_of(self._sessions.of_step(step)) != user.name]
        if not strangers:
            return None
        source = min(strangers, key=drawbacks)
        before = max(source, first)
        theirs = user.held[max(step for step in user.held if step <= before)]
        return self._probe(changes.as_user(steps[source], session, theirs, user.claims), source, before)

    def _probe(self, change: Change, source: int, before: int) -> Probe:
        session = self._sessions.of_step(source)
        return Probe(change, source, before, self._last_steps[session] if session else 0)
