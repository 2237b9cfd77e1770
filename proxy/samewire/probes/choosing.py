"""Picks the probes for a baseline: each change once for each endpoint, made from a step that succeeded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from samewire.baseline import Evidence
from samewire.events import Event, Request
from samewire.judge.plan import Plan, Sessions, find_sessions
from samewire.judge.plan.resources import created_by
from samewire.judge.plan.sessions import credentials_in
from samewire.judge.verdict.causes import is_error
from samewire.model.lazy import regex
from samewire.model.phrases import plural, some
from samewire.probes import changes
from samewire.probes.changes import KINDS, Change, Credentials, account_in, credentials_of
from samewire.protocols import HANDSHAKES, arguments_of, asks_in, only_reads
from samewire.vault.find.assets import is_asset

MAX_PROBES = 1000
_USERS = 4  # whose credentials are tried
_PER_USER, _PER_ENDPOINT = 5, 30  # steps that are looked at
_LOGOUT = regex(r"(?i)(?:log|sign)[-_]?o(?:ut|ff)|DELETE .*/(?:sessions?(?:/current)?|mcp)$")
_WHY_NONE = {
    changes.NO_CREDENTIALS: "no request has a credential",
    changes.OTHER_USER: "that takes the sessions of two users",
    changes.UNKNOWN_ID: "no request has an id",
    changes.NEGATIVE: "no request has a number in a query, a form or JSON",
    changes.EMPTY: "no request has a text in a query, a form or JSON",
}


@dataclass(eq=False)
class User:
    """One login, or a credential that is older than the capture."""

    name: str
    session: int
    held: dict[int, Credentials] = field(default_factory=dict)  # by the step from which on
    last_step: int = 0  # the last that succeeded, or the logout
    logout: Request | None = None


@dataclass(eq=False)
class Probe:
    change: Change
    source: int  # the step that it was made from
    before: int  # the step before which it is sent; past the last, it is sent at the end
    user: User | None  # whose credentials it has
    unrenamed: Change | None = None  # if it has been given a name of its own
    must_succeed: bool = False  # in the next run, to show that such names are valid


def choose(baseline: Iterable[Event], plan: Plan, evidence: Evidence) -> tuple[list[Probe], set[int], list[str]]:
    """Returns the probes in the order of sending, the steps that end a login, and sentences on what cannot be tried."""
    survey = _Survey(find_sessions(baseline, plan))
    for number, request, answers in _successes(baseline, plan, evidence):
        survey.add(number, request, answers)
    found = _by_turns(survey.probes_for(steps) for steps in survey.steps.values())
    for probe in found:
        if probe.source in survey.dialogues:  # the probe would leave a question open, and shift the ids of the next
            probe.before = max(probe.before, probe.user.last_step) if probe.user else plan.steps + 1
        if wait := plan.waits.get(probe.before):  # until then, the answer would depend on how far the job is
            probe.before = wait.last_step + 1
    kinds = {probe.change.kind for probe in found}
    notes = [f"Not tried: {kind}, since {why}." for kind, why in _WHY_NONE.items() if kind not in kinds]
    if len(found) > MAX_PROBES:
        notes.append(f"Not tried: {plural(len(found) - MAX_PROBES, 'probe')} beyond the limit of {MAX_PROBES:,}.")
    if failed := [label for label in plan.labels if label not in survey.steps]:
        notes.append(f"Not probed, since each step was skipped, failed or fetched a static file: {some(failed)}.")
    chosen = sorted(found[:MAX_PROBES], key=lambda each: (each.source, KINDS.index(each.change.kind)))
    return chosen, survey.users.endings() if changes.OTHER_USER in kinds else set(), notes


def _successes(baseline: Iterable[Event], plan: Plan, evidence: Evidence) -> Iterator[tuple[int, Request, list[Event]]]:
    """Yields the steps in which the old build did the recorded work: the number, the request and its answers."""
    numbers, unanswered = plan.step_numbers(), dict[int, tuple[Request, list[Event]]]()
    for event in baseline:
        if isinstance(event, Request):
            is_answered = event.exchange in numbers and plan.step(numbers[event.exchange]).status
            if is_answered and event.id not in evidence.lost and event.id not in evidence.unstable:
                unanswered[event.exchange] = event, []
        elif is_error(event) or _is_static(event):
            unanswered.pop(event.exchange, None)
        elif event.exchange in unanswered:
            unanswered[event.exchange][1].append(event)
            if event.is_last:
                yield numbers[event.exchange], *unanswered.pop(event.exchange)


def _is_static(answer: Event) -> bool:
    """A script, style sheet or font is the same for everybody. An image or a recording may be one user's own."""
    return is_asset(answer) and not answer.header("content-type").lower().startswith(("image", "audio", "video"))


def _by_turns(groups: Iterable[list[Probe]]) -> list[Probe]:
    """Puts the first probe of each group before the second of any, so that the limit cuts no endpoint or kind off."""
    return [probe for probe in chain(*zip_longest(*groups)) if probe]


class _Users:
    """Tells who sent each step. Sessions cannot: an admin who makes a token for Bob puts both users in one session.

    A credential belongs to the account that was named when it was issued, as `bob` is in a login or an invitation.
    """

    def __init__(self, sessions: Sessions) -> None:
        self.tried: list[User] = []
        self.claims: dict[str, str] = {}  # of their JWTs
        self._sessions, self._all = sessions, set[User]()
        self._owners: dict[str, tuple[int, User]] = {}  # by credential, with the step that issued it
        self._unnamed: dict[str, User] = {}  # by name

    def add(self, step: int, request: Request, answers: list[Event]) -> User | None:
        """Takes the next step that succeeded. Returns its user, if one was logged in."""
        account = "" if only_reads(request) else account_in(request)
        sent = credentials_in(request.text())
        user = self._sender(step, request, sent, account)
        if user and user.logout:
            user = None
        named = User(account, self._sessions.of_step(step)) if account else user
        for answer in answers:
            for credential in set(credentials_in(answer.text())).difference(sent):
                # A user who only names an account, say to invite it, may get a new cookie or CSRF token.
                is_own = user and (credential not in answer.body or "html" in answer.header("content-type"))
                if owner := user if is_own else named:
                    self._owners.setdefault(credential, (step, owner))
        if user:
            self._note(user, step, request)
        return user

    def _sender(self, step: int, request: Request, sent: list[str], account: str) -> User | None:
        """Goes by the newest credential that an answer issued, else by a key among the arguments, else by session."""
        if owners := [self._owners[each] for each in sent if each in self._owners]:
            return max(owners, key=lambda each: each[0])[1]
        session, keys = self._sessions.of_step(step), credentials_in(request.body)
        if keys and arguments_of(request) and not request.header("authorization"):
            # Each call may bring another key. Beside an account it is a password.
            return None if account else self._unnamed.setdefault(keys[0], User(keys[0], session))
        if sent and session and step > self._sessions.all[session - 1].login and request.label not in HANDSHAKES:
            return self._unnamed.setdefault(str(session), User(f"session {session}", session))
        return None

    def _note(self, user: User, step: int, request: Request) -> None:
        if len(self.tried) < _USERS and all(user.name != other.name for other in self.tried):
            self.tried.append(user)
        if user in self.tried:
            before = user.held[max(user.held)] if user.held else {}
            if (now := {**before, **credentials_of(request)}) != before:
                user.held[step] = now
            self.claims |= request.claims
        self._all.add(user)
        user.last_step = step
        if _LOGOUT.search(request.label):
            user.logout = request

    def has_own_session(self, user: User) -> bool:
        return bool(user.session) and sum(each.session == user.session for each in self._all) == 1

    def endings(self) -> set[int]:
        """Returns the logouts that can wait, each with the rest of its session. A shared browser's cannot."""
        steps: set[int] = set()
        for user in self.tried:
            if user.logout and self.has_own_session(user):
                steps.update(step for step in self._sessions.all[user.session - 1].steps if step >= user.last_step)
            elif user.logout and not user.logout.header("cookie"):
                steps.add(user.last_step)
        return steps


class _Survey:
    """Keeps a few steps of each endpoint."""

    def __init__(self, sessions: Sessions) -> None:
        self.steps: dict[str, dict[int, Request]] = defaultdict(dict)  # by endpoint and number
        self.users = _Users(sessions)
        self.dialogues: set[int] = set()  # the steps in which the daemon asks the client something
        self._counts: Counter[tuple[str, User | None]] = Counter()
        self._senders: dict[int, User | None] = {}  # by step
        self._slugs: set[str] = set()  # the names that writes gave to what they made
        self._deleted: set[str] = set()  # paths
        self._doubtful: set[int] = set()  # a page that answers a form may be that form again, with its errors

    def add(self, number: int, request: Request, answers: list[Event]) -> None:
        user, label, answer = self.users.add(number, request, answers), request.label, answers[0]
        self._counts[label, user] += 1
        is_wanted = len(self.steps[label]) < _PER_ENDPOINT and self._counts[label, user] <= _PER_USER
        if is_wanted and label not in HANDSHAKES and not (request.digest or request.stream):
            self.steps[label][number], self._senders[number] = request, user
        if any(map(asks_in, answers)):
            self.dialogues.add(number)
        if request.method == "POST":
            self._slugs.update(name for name, _ in created_by(request.path, answer))
            if "html" in answer.header("content-type") and not answer.header("location"):
                self._doubtful.add(number)
        if request.method == "DELETE":
            self._deleted.add(request.path)

    def probes_for(self, steps: dict[int, Request]) -> list[Probe]:
        """Makes each change from the first of an endpoint's steps that allows it."""
        steps = {step: request for step, request in steps.items() if step not in self._doubtful} or steps
        by_words: dict[str, Probe] = {}
        for number, request in steps.items():
            for change in changes.changes_to(request, self._slugs):
                by_words.setdefault(change.words, Probe(change, number, number, self._senders[number]))
        others = (self._as_user(steps, user) for user in self.users.tried if user.held)
        found = [*by_words.values(), *filter(None, others)]
        return _by_turns([each for each in found if each.change.kind == kind] for kind in KINDS)

    def _as_user(self, steps: dict[int, Request], user: User) -> Probe | None:
        """Prefers a step from when that user had such credentials. From an earlier one, the probe is sent later."""

        def when(step: int) -> int:
            needed = credentials_of(steps[step]).keys()  # a CSRF token comes only with the first form
            return max(step, next((at for at, held in user.held.items() if needed <= held.keys()), min(user.held)))

        def drawbacks(step: int) -> tuple[bool, bool]:
            is_gone = step < when(step) and any(steps[step].path.startswith(path) for path in self._deleted)
            return is_gone, not when(step) == step <= user.last_step

        strangers = [step for step in steps if (sender := self._senders[step]) and sender.name != user.name]
        if not strangers or _LOGOUT.search(steps[strangers[0]].label):
            return None
        source = min(strangers, key=drawbacks)
        theirs = user.held[max(step for step in user.held if step <= when(source))]
        own, number = self.users.has_own_session(user), self.users.tried.index(user) + 1
        words = f"as the user of session {user.session}" if own else f"as user {number} of the capture"
        change = changes.as_user(steps[source], words, theirs, self.users.claims)
        return Probe(change, source, when(source), user) if change.request.text() != steps[source].text() else None
