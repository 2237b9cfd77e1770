"""Finds the sessions of a capture.

A session is the steps linked by credentials: a login, and all that use what it issued.
This takes a pass of its own, so only those who need the sessions pay for them.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from samewire.events import Event, Request
from samewire.judge.plan.needs import is_credential
from samewire.judge.plan.plan import Plan
from samewire.judge.plan.resources import user_in
from samewire.model.tags import tags_in


@dataclass
class Session:
    number: int  # sessions are numbered from 1, by their first step
    steps: list[int] = field(default_factory=list)
    login: int = 0  # the step at which it logged in; 0 if its credential is older than the capture


@dataclass
class Sessions:
    all: list[Session]
    numbers: list[int]  # of each step's session, so step 1 is at index 0; 0 for a step without credentials

    def of_step(self, step: int) -> int:
        return self.numbers[step - 1]


class Groups:
    """Joins numbers into groups. A group is known by its lowest number, which is its leader."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def __contains__(self, number: int) -> bool:
        return number in self._parents

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.leader(one), self.leader(other)))
        self._parents[second] = first

    def leader(self, number: int) -> int:
        while self._parents.setdefault(number, number) != number:
            self._parents[number] = self._parents[self._parents[number]]  # shortens the way for the next time
            number = self._parents[number]
        return number


def find_sessions(events: Iterable[Event], plan: Plan) -> Sessions:
    numbers = plan.step_numbers()
    finder = _SessionFinder(plan)
    for event in events:
        if step := numbers.get(event.exchange):
            finder.add(event, step)
    return finder.sessions(plan.steps)


def credentials_in(text: str) -> list[str]:
    """Returns the ids of the tags that can say who a client is."""
    return [tag.id for tag in tags_in(text) if not tag.opaque and is_credential(tag)]


class _SessionFinder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._groups = Groups()
        self._issuers: dict[str, int] = {}  # by a credential's id: the step whose answer first showed it
        self._used_issuers: set[int] = set()
        self._unissued: set[str] = set()  # the credentials that a client was the first to show
        self._brought: dict[int, tuple[str, ...]] = {}  # by step: those of them that it sent
        self._in_a_head: set[str] = set()  # those of them that were sent in a header or a URL
        self._connections: dict[str, int] = {}  # the first step on each

    def add(self, event: Event, step: int) -> None:
        """Notes the credentials that an answer issues, or joins a step to those that issued the ones it sends."""
        if event.sender == "daemon":
            for tag in tags_in(event.text()):
                if tag.id not in self._unissued:
                    self._issuers.setdefault(tag.id, step)
            return
        if isinstance(event, Request) and event.connection:  # such as a process, which is one client's
            self._groups.join(self._connections.setdefault(event.connection, step), step)
        for credential in credentials_in(event.text()):
            issuer = self._issuers.get(credential)
            if not issuer:
                self._note_brought(credential, event, step)
            elif not self._is_cursor(credential, issuer, event):
                self._groups.join(issuer, step)
                self._used_issuers.add(issuer)

    def sessions(self, steps: int) -> Sessions:
        self._join_by_brought_credentials()
        by_leader: dict[int, Session] = {}
        numbers = [0] * steps
        for step in range(1, steps + 1):
            if step in self._groups:
                leader = self._groups.leader(step)
                if leader not in by_leader:
                    by_leader[leader] = Session(len(by_leader) + 1)
                by_leader[leader].steps.append(step)
                numbers[step - 1] = by_leader[leader].number
        for session in by_leader.values():
            session.login = self._login_among(session.steps)
        return Sessions(list(by_leader.values()), numbers)

    def _is_cursor(self, credential: str, issuer: int, event: Event) -> bool:
        """Says whether a token is for paging: a read gave it, and an authorized request has it in its query."""
        in_query = isinstance(event, Request) and credential in event.query
        return in_query and self._plan.step(issuer).reads and bool(event.header("authorization"))

    def _note_brought(self, credential: str, event: Event, step: int) -> None:
        """Notes that a step sent a credential which no answer had issued, such as a password or an API key."""
        self._unissued.add(credential)
        if credential in event.body:
            credential = f"{credential} of {user_in(event)}"  # test users often share one password
        else:
            self._in_a_head.add(credential)
        if credential not in self._brought.get(step, ()):
            self._brought[step] = (*self._brought.get(step, ()), credential)

    def _join_by_brought_credentials(self) -> None:
        """Links the remaining steps by a credential that is older than the capture.

        All users may share one key beside a token of their own, so a step goes by the credential that the fewest steps
        share. One that no other step has may be a nonce, or the password of a sign-up.
        """
        remaining = {step: sent for step, sent in self._brought.items() if step not in self._groups}
        uses = Counter(credential for sent in remaining.values() for credential in sent)
        first_users: dict[str, int] = {}
        for step, sent in remaining.items():
            choices = [each for each in sent if uses[each] > 1] or [each for each in sent if each in self._in_a_head]
            if choices:
                self._groups.join(first_users.setdefault(min(choices, key=uses.__getitem__), step), step)

    def _login_among(self, steps: list[int]) -> int:
        """Returns the first step that sent a password, or else the first that issued a credential which was used."""
        issuers = [step for step in steps if step in self._used_issuers]
        if not issuers:
            return 0
        with_password = (step for step in steps if not self._in_a_head.issuperset(self._brought.get(step, ())))
        return next(with_password, issuers[0])
