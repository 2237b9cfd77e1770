"""Works out which other steps each step needs, if it is to be replayed without the rest of the capture.

For its request to work as recorded, a step *needs*:

- the steps that issued the tokens and ids that it sends;
- the earlier writes that name those ids;
- the steps that set its session up, such as a login, and the sign-up that chose the password which it sends;
- its session's PUTs at or above its path, such as the one that made a bucket;
- if it is a read, its session's earlier writes at or under its path; if it was refused, all of them, such as a logout.

Its answer may also show what no value links it to, such as the next number of a counter. So its *context* is:

- its session's earlier writes, but for those about something else with a generated id;
- if its session was turned away, everybody's earlier writes, since one may have taken its rights;
- if it is a login, the earlier writes that name its user;
- the first step that sends back an opaque token from its answer, since only a token that is used may be a new one.

A shard is split by needs alone, or a counter would tie all steps together. In doubt, a step more is kept.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from samewire.events import Event, Request, Response
from samewire.judge.plan import resources
from samewire.judge.plan.plan import Plan
from samewire.judge.plan.sessions import Groups, Sessions, credentials_in, find_sessions
from samewire.judge.plan.usage import keys_in, sent_text
from samewire.model.shapes import UUID, looks_random
from samewire.model.tags import tags_in
from samewire.protocols import HANDSHAKES, answer_id, messages_in

_LONG_ID = 12  # characters; a shorter word, such as `sha256`, is an id only if an answer gave it
_MAX_READERS = 500_000  # pairs of a value and a session that read it; past this, the first reader serves all
_REFUSALS = (401, 403)
_REDIRECTS = (302, 303, 307)  # a site with pages refuses by a redirect to its login
_MAX_DEPTH = 8  # segments of a path


@dataclass
class Links:
    """What the steps depend on, as a graph. Its nodes are the steps, and after them bundles of steps."""

    sessions: Sessions
    steps: int
    needs: list[tuple[int, ...]]  # by node; index 0 is unused
    context: list[tuple[int, ...]]  # by step
    bare_needs: list[tuple[int, ...]]  # by step: its needs, but with the first write to each id in place of the last
    callers: dict[int, list[int]]  # by the exchange of each of the daemon's calls: the steps that it may belong to

    def with_needs(self, steps: Iterable[int], *, context: bool = False) -> set[int]:
        """Returns these steps and all that they need, directly or not. With `context`, each brings its context too."""
        return {node for node in self._reached_from(steps, context=context) if node <= self.steps}

    def _reached_from(self, steps: Iterable[int], *, context: bool = False) -> set[int]:
        found = set(steps)
        unvisited = list(found)
        while unvisited:
            visited = unvisited.pop()
            linked = self.needs[visited]
            if context and visited <= self.steps:
                linked += self.context[visited]
            unvisited += [node for node in linked if node not in found]
            found.update(linked)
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
    """Finds the sessions of a capture and the links between its steps. It goes through `events` twice."""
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
        self._secrets: set[str] = set()  # those of the keys that are ids of tags
        self.unused_tokens: set[str] = set()  # those of them that are opaque, until a request sends them

    def __contains__(self, key: str) -> bool:
        return key in self._first

    def gave_id(self, key: str) -> bool:
        return key in self._first and key not in self._secrets

    def note(self, answer: Event, step: int) -> None:
        text = answer.text()
        keys, tags = keys_in(text), {tag.id: tag for tag in tags_in(text)}
        for key in self._plan.usage.first_sent_after(keys, answer.exchange):
            if key not in self._first and (key in tags or UUID.fullmatch(key) or looks_random(key)):
                self._first[key] = step
                if self._plan.step(step).reads:
                    self._read_first.add(key)
                if key in tags:
                    self._secrets.add(key)
                    if tags[key].opaque:
                        self.unused_tokens.add(key)
        if len(self._readers) < _MAX_READERS:
            for key in self._read_first & keys:
                self._readers.setdefault((key, self._sessions.of_step(step)), step)

    def of(self, keys: set[str], session: int) -> list[int]:
        """Returns the steps that gave these values. A session that read a value itself does not need another's read."""
        return [self._readers.get((key, session), self._first[key]) for key in self._first.keys() & keys]


class _Linker:
    def __init__(self, plan: Plan, sessions: Sessions) -> None:
        none: list[tuple[int, ...]] = [()] * (plan.steps + 1)
        self.links = Links(sessions, plan.steps, none.copy(), none.copy(), none, {})
        self._plan, self._sessions = plan, sessions
        self._issuers = _Issuers(plan, sessions)
        self._last_writes: dict[str, int] = {}  # by the key of an id; each such write needs the one before it
        self._first_writes: dict[str, int] = {}  # of the ids that a request has named
        self._numbers_given: dict[tuple[int, str], int] = {}  # by session and number: the last write that gave it
        self._last_setups: dict[int | str, int] = {}  # by a session's number, or a connection's name
        # The node for all writes so far with something in common, by that: ("under", 2, "cart") or ("user", "ann").
        self._bundles: dict[tuple[str | int, ...], int] = {}
        self._password_labels: dict[tuple[str, str], set[str]] = {}  # by password and user: the endpoints that got it
        self._open: dict[int, tuple[str, set[str]]] = {}  # by step: the path, and the ids that it names

    def add(self, event: Event, step: int) -> None:
        if event.sender == "peer":
            self._add_sent(event, step)
        else:
            self._add_answer(event, step)
        if event.is_last:
            self._open.pop(step, None)

    def add_call(self, call: Request) -> None:
        """Notes the steps that a call may belong to. Of several, it picks those that name one of its ids, if any do."""
        steps = self._plan.calls[call.exchange].steps
        ids = self._ids_named(call) if len(steps) > 1 else set()
        sharing = [step for step in steps if step in self._open and ids & self._open[step][1]]
        self.links.callers[call.exchange] = sharing or steps

    def _add_sent(self, event: Event, step: int) -> None:
        session, ids, keys = self._sessions.of_step(step), self._ids_named(event), keys_in(sent_text(event))
        needed = self._issuers.of(keys, session)
        writes = {key: self._last_writes[key] for key in ids if key in self._last_writes}
        needed += self._givers_of_bare_numbers(event, session)
        if isinstance(event, Request):
            self._open[step] = (event.path, ids)
            self._add_context(event, step, session)
            needed += self._setup_for(event, step, session)
            needed += self._sign_ups_for(event, step)
            needed += self._writes_by_path(event, step, session)
            self._note_reply(event, step, session)
        if self._may_write(event, step):
            self._last_writes.update(dict.fromkeys(ids, step))
        self.links.needs[step] = tuple({*self.links.needs[step], *needed, *writes.values()} - {0, step})
        needed += [self._first_writes.setdefault(key, write) for key, write in writes.items()]
        self.links.bare_needs[step] = tuple({*self.links.bare_needs[step], *needed} - {0, step})
        for issuer in self._issuers.of(keys & self._issuers.unused_tokens, session):
            self.links.context[issuer] += (step,)
        self._issuers.unused_tokens -= keys

    def _add_context(self, request: Request, step: int, session: int) -> None:
        """Links a step to the earlier writes that its answer may show. A write that names a user is noted."""
        reads, status = self._plan.step(step).reads, self._plan.step(step).status
        context = [self._bundles.get(("no id", session), 0)]
        if session and (status in _REFUSALS or (reads and status in _REDIRECTS)):
            context.append(self._bundles.get(("all",), 0))
        if not reads:
            self._add_to_bundle(("all",), step)
        if reads and request.path == "/":
            context.append(self._bundles.get(("under", session, ""), 0))
        if user := resources.user_in(request):
            if self._passwords_in(request.body):
                context.append(self._bundles.get(("user", user), 0))
            elif not reads:
                self._add_to_bundle(("user", user), step)
        self.links.context[step] = tuple(node for node in context if node)

    def _may_write(self, event: Event, step: int) -> bool:
        """Says whether an event may change something. Any message may, even on a WebSocket that a GET opened."""
        return not self._plan.step(step).reads or event.kind == "message"

    def _add_answer(self, answer: Event, step: int) -> None:
        """Notes what an answer issued or created."""
        self._issuers.note(answer, step)
        if step not in self._open:
            return
        (path, ids), planned, session = self._open[step], self._plan.step(step), self._sessions.of_step(step)
        created = resources.created_by(path, answer) if self._may_write(answer, step) and planned.status < 400 else []
        for value, key in created:
            if key:  # it is empty if the id has no noun
                self._last_writes.setdefault(key, step)
            if value.isdigit():
                self._numbers_given[session, value] = step
        # A write without a generated id may bear on any later step of its session.
        has_generated_id = any(map(self._issuers.gave_id, ids)) or any(_is_long_id(value) for value, _ in created)
        if isinstance(answer, Response) and not planned.reads and not has_generated_id:
            self._add_to_bundle(("no id", session), step)

    def _passwords_in(self, text: str) -> list[str]:
        """Returns the ids of the credentials in a text that no answer has issued."""
        return [key for key in credentials_in(text) if key not in self._issuers]

    def _ids_named(self, event: Event) -> set[str]:
        """Returns the keys of the ids in a target and a body. A credential in a header only says who is asking."""
        text = sent_text(event.replace(headers=()))
        keys = keys_in(text).difference(self._passwords_in(text))
        ids = {key for key in keys if key in self._issuers or _is_long_id(key)}
        ids.update(key for _, key in resources.keys_in_fields(event) if key)
        if isinstance(event, Request):
            in_path = resources.keys_in_path(event.path)
            ids.update(key for member, key in in_path if member.isdigit() or key in self._last_writes)
            if event.method == "PUT" and in_path:  # the client chose the name
                ids.add(in_path[-1][1])
        return ids

    def _givers_of_bare_numbers(self, event: Event, session: int) -> list[int]:
        """For each id such as `task_id=7` that no write is known by, returns the session's last write that gave a 7."""
        numbers = resources.keys_in_fields(event)
        if isinstance(event, Request):
            numbers += resources.keys_in_path(event.path)
        return [self._numbers_given.get((session, value), 0) for value, key in numbers if key not in self._last_writes]

    def _setup_for(self, request: Request, step: int, session: int) -> list[int]:
        """Returns the latest login or handshake of a step's session, and of its connection. It may be the next one."""
        needed = [self._last_setups.get(session, 0), self._last_setups.get(request.connection, 0)]
        shakes_hands = request.label in HANDSHAKES
        if session and (self._passwords_in(request.body) or (shakes_hands and not request.connection)):
            self._last_setups[session] = step
        if request.connection and (shakes_hands or request.connection not in self._last_setups):
            self._last_setups[request.connection] = step
        return needed

    def _sign_ups_for(self, request: Request, step: int) -> list[int]:
        """Returns the steps that may have chosen a password which this step sends.

        For one in a header, as with Basic authentication, those are the writes that had it in their body. For one in a
        body, they are the steps that sent it for the same user to another endpoint: a login needs no earlier login.
        """
        headers = " ".join(value for _, value in request.headers)
        needed = [self._bundles.get(("password", key), 0) for key in credentials_in(headers)]
        for password in self._passwords_in(request.body):
            account = password, resources.user_in(request)
            labels = self._password_labels.setdefault(account, set())
            needed += [self._bundles["account", *account, label] for label in labels - {request.label}]
            labels.add(request.label)
            self._add_to_bundle(("account", *account, request.label), step)
            if not self._plan.step(step).reads:
                self._add_to_bundle(("password", password), step)
        return needed

    def _note_reply(self, request: Request, step: int, session: int) -> None:
        """If a step replies to something that the server asked in mid-answer, the steps that still wait need it."""
        if not any(map(answer_id, messages_in(request))):
            return
        for waiting in self._open:
            if waiting != step and self._sessions.of_step(waiting) == session:
                self.links.needs[waiting] += (step,)

    def _writes_by_path(self, request: Request, step: int, session: int) -> list[int]:
        """Returns the writes of its session that a step needs for its path. A write is noted for later steps."""
        planned, segments = self._plan.step(step), resources.segments_of(request.path)[:_MAX_DEPTH]
        paths = ["/".join(segments[:depth]) for depth in range(len(segments) + 1)]  # from the root down to its own
        needed = [self._bundles.get(("put", session, path), 0) for path in paths[1:]]
        if session and planned.status in _REFUSALS:
            needed.append(self._bundles.get(("under", session, ""), 0))
        if planned.reads and segments:
            needed.append(self._bundles.get(("under", session, paths[-1]), 0))
        if not planned.reads:
            for path in paths:
                self._add_to_bundle(("under", session, path), step)
        if request.method == "PUT":
            self._add_to_bundle(("put", session, paths[-1]), step)
        return needed

    def _add_to_bundle(self, name: tuple[str | int, ...], step: int) -> None:
        """Makes a node that needs a step and the bundle so far. One link to it then stands for all of their steps."""
        if earlier := self._bundles.get(name):
            self._bundles[name] = len(self.links.needs)
            self.links.needs.append((earlier, step))
        else:
            self._bundles[name] = step


def _is_long_id(key: str) -> bool:
    return len(key) >= _LONG_ID and bool(UUID.fullmatch(key) or looks_random(key))
