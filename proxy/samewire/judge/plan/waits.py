"""Finds where a client waited for a job: equal reads, with no write between them, that end in another answer.

Answers are told apart by their facts. `{"status": "queued"}` and then `{"status": "done"}` make a wait for the fact
`$.status done`. A fact is a place and one word there, or a place with an empty word, which only says that it has a
value. Numbers, ids and times are no words, so a counter is no wait.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from samewire.bodies.values import Tree
from samewire.events import Event, Request, Response
from samewire.judge.places import members
from samewire.judge.values import ID_OR_TAG, runs_in
from samewire.model.lazy import regex
from samewire.model.places import BODY, Place, name_of, selector_for
from samewire.model.tags import tags_in
from samewire.protocols import is_refusal, messages_in

_MAX_RUNS = 256  # that are watched at one time
_MAX_BODY = 30_000  # characters; of a longer answer, only the status is a fact
_CACHE_BUSTER = regex(r"(?i)(?<=[?&])(?:(?:_|cb|rand\w*|\w*cache\w*)=[^&]*|(?:(?:[rtv]|ts|time\w*)=)?[\d.]{10,}(?!\w))")
_NEW_EACH_TIME = regex(r"(?i)^if-|^content-|^authorization|^baggage|(?:request|correlation|invocation)-?id|trace|date")
_STAGE_AS_A_NUMBER = regex(r'(?i)(?P<progress>progress|percent)|(?:status|state|phase)(?:\Z|"\s*:\s*-?\d)')
_BUSY = regex(r"(?i)pending|queued|running|process|progress|wait")  # a wait leaves one of these, or reaches `_DONE`
_DONE = regex(r"(?i)status|state|phase|done|ready|complet|finish")
_UNDER_WAY = regex(  # the stages that a job may show though the recording missed them
    r"(?i)ing\Z|\A(?:new|active)|queue|progress|partial|wait|start|creat|submit|accept|receiv|schedul|init|retry|busy"
)
_TROUBLE = regex(r"(?i)fail|error|exception|cancel|abort|\Astatus ")  # in a fact that no recorded answer had
_REFUSED = {"status 401", "status 403", "status 429"}  # what follows these is no end of a job
_WORD = regex(r"(?<![\w-])[^\W\d]++(?:-[^\W\d]++)*+(?![\w-])")


@dataclass
class Wait:
    first: Response  # the answer to its first poll
    answer: Response  # and to its last
    last_step: int = 0
    awaits: frozenset[str] = frozenset()  # the facts that end the wait
    stages: set[str] = field(default_factory=set)  # the recorded facts that say how far the job is

    def is_over(self, answer: Response) -> bool:
        return self.awaits <= _facts_of(answer)

    def goes_on_after(self, answer: Response) -> bool:
        """Says that a job is still under way: it is at a recorded stage, or at one such as `starting`."""
        facts = _facts_of(answer)
        if self.awaits <= facts or any(map(_TROUBLE.search, facts - self.stages)):
            return False
        stage = _at_the_places_of(self.awaits, facts)
        return stage <= self.stages or any(_UNDER_WAY.search(fact.rpartition(" ")[2]) for fact in stage)


class _Run:
    """A series of equal reads, which may turn out to be the polls of a wait."""

    def __init__(self, request: Request, answer: Response) -> None:
        self._request = request
        self.answer, self.wait = answer, Wait(answer, answer)
        self.steps: list[int] = []  # those that are not yet known to be polls
        self.earlier: set[str] = set()  # the facts of the answers before the latest
        self.repeats = False  # two answers in a row had the same words
        self.disturbed = False  # another session has written since the latest answer

    @cached_property
    def session(self) -> set[str]:
        return {tag.id for tag in tags_in(self._request.head_text())}

    @cached_property
    def id(self) -> str:
        """The last id in the path, such as 7 in `/jobs/7/log`."""
        return next((each for each in reversed(runs_in(self._request.path)) if not each.isalpha()), "")

    def facts_that_end_it(self, answer: Response) -> set[str]:
        """Takes the next answer. Returns the facts with which it ends a wait, or none if it ends none."""
        if _reads_alike(self.answer, answer):
            self.repeats |= answer is not self.answer
            return set()
        self.earlier |= _facts_of(self.answer)
        facts = _facts_of(answer)
        new, gone = facts - self.earlier, self.earlier - facts
        if answer.status >= 400 or answer.status == 304 or gone & _REFUSED or self.disturbed:
            return set()
        has_grown = self.repeats and not any(map(_is_bare_place, gone))
        names_a_stage = _BUSY.search(" ".join(gone)) or _DONE.search(" ".join(new))
        if not has_grown and not names_a_stage:
            return set()
        # Other data gives other words. So where a word took another's place, or a key came, only that is awaited.
        return _at_the_places_of(gone, new) or set(filter(_is_bare_place, new)) or new


class WaitSurvey:
    def __init__(self) -> None:
        self.waits: dict[int, Wait] = {}  # by the step of each poll
        self._runs: dict[Hashable, _Run] = {}
        self._open: dict[int, tuple[int, Request, list[Event]]] = {}  # reads by exchange: step, request and answer
        self._accepted = ""  # the text of the latest answers with status 202

    def add(self, event: Event, number: int, *, reads: bool) -> None:
        """Takes an event of a step. `number` and `reads` describe the latest step."""
        if not isinstance(event, Request):
            self._add_answer(event)
        elif reads:
            self._open[event.exchange] = number, event, []
        elif self._runs:
            self._add_write(event)

    def _add_write(self, request: Request) -> None:
        """Ends each run of the writer's session, and each that reads an id which the write names."""
        session = {tag.id for tag in tags_in(request.head_text())}
        named = set(runs_in(f"{request.target} {request.body[:_MAX_BODY]}"))
        for key, run in list(self._runs.items()):
            if session == run.session or session & run.session or run.id in named:
                del self._runs[key]
            run.disturbed = True

    def _add_answer(self, event: Event) -> None:
        if isinstance(event, Response) and event.status == 202:
            self._accepted = (event.text() + self._accepted)[:2000]
        if event.exchange not in self._open:
            return
        number, request, events = self._open[event.exchange]
        events.append(event)
        if event.is_last or len(events) > _MAX_RUNS:
            del self._open[event.exchange]
            if event.is_last and (answer := whole_answer(events)):
                self._add_read(number, request, answer if len(answer.body) <= _MAX_BODY else answer.replace(body=""))

    def _add_read(self, number: int, request: Request, answer: Response) -> None:
        key = _key_of(request)
        run = self._runs.pop(key, None)
        if run is None or (run.answer.status == 304 and not run.earlier):  # a first 304 shows no stage
            run = _Run(request, answer)
        self._runs[key], wait = run, run.wait
        if len(self._runs) > _MAX_RUNS:
            del self._runs[next(iter(self._runs))]
        run.steps.append(number)
        if run.disturbed and (run.answer.status == 202 or (run.id and run.id in runs_in(self._accepted))):
            run.disturbed = False  # a job that was accepted ends by itself
        awaits = run.facts_that_end_it(answer)
        if request.awaits:  # the old build may have been done at once, so a baseline says what the recording showed
            awaits = _facts_of(answer).intersection(request.awaits) or awaits
            wait.stages.update(request.stages)
        if awaits:
            wait.last_step, wait.answer, wait.awaits = number, answer, frozenset(awaits)
            facts = run.earlier | _facts_of(answer)
            wait.stages.update(_at_the_places_of(awaits, facts), filter(_TROUBLE.search, facts))
            self.waits.update(dict.fromkeys(run.steps, wait))
            run.steps.clear()
        run.answer, run.disturbed = answer, False


def _reads_alike(old: Response, new: Response) -> bool:
    """Says that two answers have one status and the same words, which are quicker to find than their facts."""
    if old.status != new.status:
        return False
    if old.body == new.body:
        return True
    return _words_in(old.body) == _words_in(new.body) and not _STAGE_AS_A_NUMBER.search(new.body)


@lru_cache(maxsize=_MAX_RUNS)  # an answer is compared with the one before it, and then with the next
def _words_in(body: str) -> str:
    return " ".join(_WORD.findall(body))


def _is_bare_place(fact: str) -> bool:
    return fact.endswith(" ")


def _at_the_places_of(others: Iterable[str], facts: set[str]) -> set[str]:
    places = {fact.rpartition(" ")[0] for fact in others}
    return {fact for fact in facts if fact.rpartition(" ")[0] in places}


def whole_answer(events: Sequence[Event]) -> Response | None:
    """Returns an answer as one event. Where a stream answers a request by its id, its last message is the body."""
    head = events[0]
    if isinstance(head, Response) and head.stream == "events" and len(events) > 2 and messages_in(events[-2]):
        return head.replace(stream="", body=events[-2].body)
    return head if isinstance(head, Response) and not head.stream else None


def _facts_of(answer: Response) -> set[str]:
    tree = answer.document.tree if len(answer.body) <= _MAX_BODY else ""
    ending = f"{answer.status}-with-an-error" if answer.status < 400 and is_refusal(answer) else answer.status
    return {f"status {ending}", *_facts_at(BODY, tree, answer)}


def _facts_at(place: Place, value: Tree, answer: Response) -> Iterator[str]:
    words: list[str] = []
    if inner := members(place, value, answer):
        yield from (fact for each in inner for fact in _facts_at(*each, answer))
    elif isinstance(value, str | bool):
        words = _WORD.findall(ID_OR_TAG.sub("", str(value)))
    elif isinstance(value, bytes) and (name := _STAGE_AS_A_NUMBER.search(name_of(place))):
        progress = "full" if value in (b"100", b"100.0", b"1.0") else "partial"
        words = [progress if name["progress"] else value.decode()]
    if value is not None:
        yield from (f"{ID_OR_TAG.sub('', selector_for(place))} {word}" for word in ["", *words])


@lru_cache(maxsize=256)
def _is_new_each_time(header: str) -> bool:
    return bool(_NEW_EACH_TIME.search(header))


def _key_of(request: Request) -> Hashable:
    """Returns what equal reads share. Of `Authorization` only the first secret counts, since a signature may follow."""
    headers = tuple(pair for pair in request.headers if not _is_new_each_time(pair[0]))
    body = str([message | {"id": None} for message in messages_in(request)] or request.body)
    user = request.header("authorization").partition(">")[0]
    return request.method, _CACHE_BUSTER.sub("", request.target), request.connection, headers, user, body
