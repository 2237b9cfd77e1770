"""Works out which other steps each step needs, if it is to be replayed without the rest of the capture.

A step needs:

- the steps that issued the tokens and ids that it sends;
- the earlier writes that name those ids;
- the steps that set its session up, such as a login, and the sign-up that chose the password which it sends;
- if it is a read, its session's earlier writes at or under its path; if it was refused, all of them, such as a logout.

Where the capture leaves a doubt, a step more is kept. State that no value shows, such as a total, cannot be followed.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from samewire.events import Event, Request
from samewire.judge.plan import resources
from samewire.judge.plan.plan import Plan
from samewire.judge.plan.sessions import Groups, Sessions, credentials_in, find_sessions
from samewire.judge.plan.usage import keys_in, sent_text
from samewire.model.shapes import UUID, looks_random
from samewire.model.tags import tags_in
from samewire.protocols import PLUGINS, answer_id, messages_in

_HANDSHAKES = frozenset(label for plugin in PLUGINS for label in plugin.handshakes)
_LONG_ID = 12  # characters; a shorter word, such as `sha256`, is an id only if an answer gave it
_MAX_READERS = 500_000  # pairs of a value and a session that read it; past this, the first reader serves all
_MAX_DEPTH = 8  # segments of a path


@dataclass
class Links:
    """The needs of all steps, as a graph. Its nodes are the steps, and after them bundles of steps."""

    sessions: Sessions
    steps: int
    needs: list[tuple[int, ...]]  # by node; index 0 is unused
    callers: dict[int, list[int]]  # by the exchange of each of the daemon's calls: the steps that it may belong to

    def with_needs(self, steps: Iterable[int]) -> set[int]:
        """Returns these steps and all that they need, directly or not."""
        return {node for node in self._reached_from(steps) if node <= self.steps}

    def _reached_from(self, steps: Iterable[int]) -> set[int]:
        found = set(steps)
        unvisited = list(found)
        while unvisited:
            for node in self.needs[unvisited.pop()]:
                if node not in found:
                    found.add(node)
                    unvisited.append(node)
        return found

    def independent_groups(self) -> list[list[int]]:
        """Splits the steps into groups that need nothing of each other, without splitting a session."""
        groups = Groups()
        for node in self._reached_from(range(1, self.steps + 1)):  # a bundle that no step needs links nothing
            for other in self.needs[node]:
                groups.join(node, other)
        for session in self.sessions.all:
            for step in session.steps:
                groups.join(session.steps[0], step)
        by_leader: dict[int, list[int]] = {}
        for step in range(1, self.steps + 1):
            by_leader.setdefault(groups.leader(step), []).append(step)
        return list(by_leader.values())


def link_steps(events: Iterable[Event], plan: Plan) -> Links:
    """Goes through `events` twice."""
    linker = _Linker(plan, find_sessions(events, plan))
    numbers = plan.step_numbers()
    for event in events:
        if step := numbers.get(event.exchange):
            linker.add(event, step)
        elif isinstance(event, Request):
            linker.add_call(event)
    return linker.links


class _Issuers:
    """Knows which step gave each secret and generated id that a later request sends."""

    def __init__(self, plan: Plan, sessions: Sessions) -> None:
        self._plan, self._sessions = plan, sessions
        self._first: dict[str, int] = {}  # by the key of a value
        self._read_first: set[str] = set()  # the ids that a read showed first, and that were therefore there before
        self._readers: dict[tuple[str, int], int] = {}  # by such an id and a session: the first step that showed it

    def __contains__(self, key: str) -> bool:
        return key in self._first

    def note(self, answer: Event, step: int) -> None:
        text = answer.text()
        keys, secrets = keys_in(text), {tag.id for tag in tags_in(text)}
        for key in self._plan.usage.first_sent_after(keys, answer.exchange):
            if key not in self._first and (key in secrets or UUID.fullmatch(key) or looks_random(key)):
                self._first[key] = step
                if self._plan.step(step).reads:
                    self._read_first.add(key)
        if len(self._readers) < _MAX_READERS:
            for key in self._read_first & keys:
                self._readers.setdefault((key, self._sessions.of_step(step)), step)

    def of(self, keys: set[str], session: int) -> list[int]:
        """Returns the steps that gave these values. A session that read a value itself does not need another's read."""
        return [self._readers.get((key, session), self._first[key]) for key in self._first.keys() & keys]


class _Linker:
    def __init__(self, plan: Plan, sessions: Sessions) -> None:
        self.links = Links(sessions, plan.steps, [()] * (plan.steps + 1), {})
        self._plan, self._sessions = plan, sessions
        self._issuers = _Issuers(plan, sessions)
        self._last_writes: dict[str, int] = {}  # by the key of an id; each such write needs the one before it
        self._numbers_given: dict[tuple[int, str], int] = {}  # by session and number: the last write that gave it
        self._last_setups: dict[int, int] = {}  # by session
        self._last_connection_setups: dict[str, int] = {}
        self._bundles: dict[
            tuple[int, str], int
        ] = {}  # of writes: by session and path, or by a password that they sent
        self._password_uses: dict[tuple[str, str], dict[str, int]] = {}  # by password and user: a step for each label
        self._open: dict[int, tuple[str, set[str]]] = {}  # by step: the path, and the ids that it names

    def add(self, event: Event, step: int) -> None:
        if event.sender == "peer":
            self._add_sent(event, step)
        else:
            self._add_answer(event, step)
        if event.is_last:
            self._open.pop(step, None)

    def add_call(self, call: Request) -> None:
        """Of several steps that were under way, prefers those that name an id which the call names too."""
        steps = self._plan.calls[call.exchange].steps
        ids = self._ids_named(call) if len(steps) > 1 else set()
        sharing = [step for step in steps if step in self._open and ids & self._open[step][1]]
        self.links.callers[call.exchange] = sharing or steps

    def _add_sent(self, event: Event, step: int) -> None:
        session, ids = self._sessions.of_step(step), self._ids_named(event)
        needed = self._issuers.of(keys_in(sent_text(event)), session)
        needed += [self._last_writes[key] for key in ids if key in self._last_writes]
        needed += self._givers_of_bare_numbers(event, session)
        if isinstance(event, Request):
            self._open[step] = (event.path, ids)
            needed += self._setup_for(event, step, session)
            needed.append(self._connection_setup_for(event, step))
            needed += self._sign_ups_for(event, step)
            needed += self._writes_by_path(event, step, session)
            self._note_reply(event, step, session)
        if self._may_write(event, step):
            self._last_writes.update(dict.fromkeys(ids, step))
        self.links.needs[step] = tuple({*self.links.needs[step], *needed} - {0, step})

    def _may_write(self, event: Event, step: int) -> bool:
        """A message can change something, even on a WebSocket that a GET opened."""
        return not self._plan.step(step).reads or event.kind == "message"

    def _add_answer(self, answer: Event, step: int) -> None:
        """Notes what an answer issued or created. A key is an id with its noun, and is empty if no noun is known."""
        self._issuers.note(answer, step)
        if step in self._open and self._may_write(answer, step) and self._plan.step(step).status < 400:
            for value, key in resources.created_by(self._open[step][0], answer):
                if key:
                    self._last_writes.setdefault(key, step)
                if value.isdigit():
                    self._numbers_given[self._sessions.of_step(step), value] = step

    def _ids_named(self, event: Event) -> set[str]:
        """Returns the keys of the ids in a target and a body. A credential in a header only says who is asking."""
        text = sent_text(event.replace(headers=()))
        passwords = {key for key in credentials_in(text) if key not in self._issuers}
        ids = {key for key in keys_in(text) - passwords if key in self._issuers or _is_long_id(key)}
        ids.update(key for _, key in resources.keys_in_fields(event) if key)
        if isinstance(event, Request):
            in_path = resources.keys_in_path(event.path)
            ids.update(key for member, key in in_path if member.isdigit() or key in self._last_writes)
            if event.method == "PUT" and in_path:  # the client chose the name
                ids.add(in_path[-1][1])
        return ids

    def _givers_of_bare_numbers(self, event: Event, session: int) -> list[int]:
        """Returns, for each number whose noun no write has given, the last write of the session that gave it at all."""
        numbers = resources.keys_in_fields(event)
        if isinstance(event, Request):
            numbers += resources.keys_in_path(event.path)
        return [self._numbers_given.get((session, value), 0) for value, key in numbers if key not in self._last_writes]

    def _setup_for(self, request: Request, step: int, session: int) -> list[int]:
        """Returns the steps that prepared the session or the account. A step that does so is noted for later ones."""
        needed = [self._last_setups.get(session, 0)]
        passwords = [key for key in credentials_in(request.body) if key not in self._issuers]
        for password in passwords:
            uses = self._password_uses.setdefault((password, resources.user_in(request)), {})
            needed += [other for label, other in uses.items() if label != request.label]  # a sign-up, not a login
            uses.setdefault(request.label, step)
        shakes_hands = request.label in _HANDSHAKES and not request.connection
        if session and (passwords or shakes_hands):
            self._last_setups[session] = step
        return needed

    def _connection_setup_for(self, request: Request, step: int) -> int:
        """Returns the last step that prepared a connection with a state of its own. A session may have several."""
        last = self._last_connection_setups.get(request.connection, 0)
        if request.connection and (not last or request.label in _HANDSHAKES):
            self._last_connection_setups[request.connection] = step
        return last

    def _sign_ups_for(self, request: Request, step: int) -> list[int]:
        """Returns the writes that chose a password which this step sends in a header, as with Basic authentication."""
        headers = " ".join(value for _, value in request.headers)
        needed = [self._bundles.get((0, f"password {key}"), 0) for key in credentials_in(headers)]
        if not self._plan.step(step).reads:
            for key in credentials_in(request.body):
                if key not in self._issuers:
                    self._add_to_bundle((0, f"password {key}"), step)
        return needed

    def _note_reply(self, request: Request, step: int, session: int) -> None:
        """A server may ask its client something in mid-answer. That answer then needs the step with the reply."""
        if not any(answer_id(message) for message in messages_in(request)):
            return
        for waiting in self._open:
            if waiting != step and self._sessions.of_step(waiting) == session:
                self.links.needs[waiting] += (step,)

    def _writes_by_path(self, request: Request, step: int, session: int) -> list[int]:
        """Returns the bundles of its session's writes that a step may have seen. A write joins those of its path."""
        planned, segments = self._plan.step(step), resources.segments_of(request.path)[:_MAX_DEPTH]
        needed = []
        if session and planned.status in (401, 403):
            needed.append(self._bundles.get((session, ""), 0))
        if planned.reads and segments:
            needed.append(self._bundles.get((session, "/".join(segments)), 0))
        if not planned.reads:
            for depth in range(len(segments) + 1):
                self._add_to_bundle((session, "/".join(segments[:depth])), step)
        return needed

    def _add_to_bundle(self, place: tuple[int, str], step: int) -> None:
        """Makes a bundle of a step and the bundle so far, so that the graph grows in step with the capture."""
        if earlier := self._bundles.get(place):
            self._bundles[place] = len(self.links.needs)
            self.links.needs.append((earlier, step))
        else:
            self._bundles[place] = step


def _is_long_id(key: str) -> bool:
    return len(key) >= _LONG_ID and bool(UUID.fullmatch(key) or looks_random(key))
