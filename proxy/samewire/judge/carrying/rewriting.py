"""Turns what a peer sent into what it would send to the candidate: the same bytes, with bound values replaced."""

from collections.abc import Iterator
from typing import NamedTuple

from samewire.bodies import escapes
from samewire.bodies.layers import Field
from samewire.events import Redacted, Request, Response
from samewire.events.texts import CONTENT, TARGET, Splice, root, spliced
from samewire.judge.carrying.bindings import Proposal, small_id_key, without_kind
from samewire.judge.carrying.target import TargetState
from samewire.judge.explanation import Explanation
from samewire.judge.operation import Operation
from samewire.judge.values import ID_OR_TAG, binding_key, read_name
from samewire.model.lazy import regex
from samewire.model.places import name_of
from samewire.model.tags import parse_tag, tags_in
from samewire.model.times import DAY, TIME_PATTERN, parse_epoch, parse_time, written_like
from samewire.protocols import pairing_keys
from samewire.rules import Rule

_TIME = regex(TIME_PATTERN)
_MAY_HOLD_TIME = regex(r"\d\d(?::|%3[aA])\d\d|(?<![0-9A-Za-z])[1-3]\d{9}")
_ETAG_CONDITIONS = ("if-match", "if-none-match", "if-range")
# A time in these that is older than the recording is a `Last-Modified`, and no reading of the client's clock.
_TIME_CONDITIONS = tuple(("header", name) for name in ("if-modified-since", "if-unmodified-since", "if-range"))
_NOT_SEARCHED = regex(r"accept.*|content-(?:type|length|encoding)|host|user-agent|connection|authorization|cookie")
_ETAG_IN_LIST = regex(r'"([^"]*)"|^([^",]+)$')
_ONLY_NUMBERS = regex(r"[\d, ]+|\d+\.[a-z]+")  # `7,8` or `7.json`
_NUMBER = regex(r"(?<![\w.-])\d+(?![\w-]|\.\d)")
_SHORTEST_ID_OR_TAG = 16


class Rewritten(NamedTuple):
    event: Redacted
    proposal: Proposal  # to be adopted if the event is sent
    lacks_from: list[int]  # the steps whose values it needs, and the candidate never gave
    lacks_cookies_from: list[int]  # the same for cookies, which are left out instead


class _Edit(NamedTuple):
    start: int  # in the decoded value of a field
    end: int
    text: str


def rewrite(event: Redacted, operation: Operation, target: TargetState, now: float) -> Rewritten:
    """Rewrites a peer's event for one target, as of `now` by the replay's clock. The target is not changed."""
    return _Rewriter(event, operation, target, now).run()


class _Rewriter:
    def __init__(self, event: Redacted, operation: Operation, target: TargetState, now: float) -> None:
        self._event, self._operation, self._target, self._now = event, operation, target, now
        self._bindings = target.bindings.propose()
        self._lacks_from: list[int] = []
        self._lacks_cookies_from: list[int] = []

    def run(self) -> Rewritten:
        """Replaces times and ids with no pattern field by field, since each must be escaped as its field is.

        UUIDs, tags and the server's address are then replaced in the raw text.
        """
        splices: list[Splice] = []
        for slot, text in self._texts_to_search():
            if _MAY_HOLD_TIME.search(text) or self._target.may_hold_carried_value(text):
                for field in root(self._event, slot).walk():
                    splices += self._splices(field)
        live = spliced(self._event, splices)
        if isinstance(live, Request) and isinstance(self._event, Request):
            path, query = self._event.path, self._event.target.removeprefix(self._event.path)
            for link, renamed in (self._bindings.searched.queries.get(query) or {}).items():
                if path.endswith(f"/{link}") or link.endswith(path):  # a link may be relative, or have a host
                    live = live.replace(target=live.path + renamed)
            live = live.replace(target=self._with_live_ids_and_tags(live.target))
        headers = []
        for name, value in live.headers:
            if name.lower() == "cookie":
                value = self._cookies_to_send(value)
                if not value:
                    continue
            headers.append((name, self._with_live_ids_and_tags(value)))
        body = self._with_live_ids_and_tags(live.body)
        live = live.replace(headers=tuple(headers), body=body, time=self._now, line=0)
        live = self._target.states.put_into(live, self._event)
        return Rewritten(live, self._bindings, self._lacks_from, self._lacks_cookies_from)

    def _texts_to_search(self) -> Iterator[tuple[int, str]]:
        """Yields the slot and the text of each part of the event that may hold a time or an id with no pattern."""
        event = self._event
        if isinstance(event, Request):
            yield TARGET, event.target
        if event.body:
            yield CONTENT, event.body
        for slot, (name, value) in enumerate(event.headers):
            if value and (event.kind == "message" or not _NOT_SEARCHED.fullmatch(name.lower())):
                yield slot, value

    def _cookies_to_send(self, header: str) -> str:
        """Leaves out the cookies that the candidate never set, as a browser would."""
        pending, kept = self._target.pending, []
        for cookie in header.split(";"):
            name, equals, value = cookie.partition("=")
            if any(tag.id in pending for tag in tags_in(value)):
                value = self._target.skipped_cookies.earlier_value(value)
                if not value:
                    continue
            sources = [pending[tag.id] for tag in tags_in(value) if tag.id in pending]
            self._lacks_cookies_from += sources
            if not sources:
                name = name.replace(name.strip(), self._bindings.ids.live.get(name.strip()) or name.strip())
                kept.append(self._target.origins.cookie_name(name) + equals + value)
        return ";".join(kept).strip()

    def _with_live_ids_and_tags(self, text: str) -> str:
        if len(text) >= _SHORTEST_ID_OR_TAG:
            text = ID_OR_TAG.sub(lambda found: self._live_id_or_tag(found[0]), text)
        return self._target.origins.live(text)

    def _live_id_or_tag(self, token: str) -> str:
        key = binding_key(token)
        if key not in self._bindings.ids.live and key not in self._target.pending:
            self._bindings.ids.pair(key, key)  # what a peer sends first must come back unchanged
        live = self._live(key)
        if live == key:
            return token
        if token[0] == "<":
            return str(parse_tag(token)._replace(id=live))
        if live[0] == "<":  # a plain value that is bound to a tag has been replaced with its field
            return token
        return live.upper() if token.isupper() else live

    def _live(self, key: str) -> str:
        """Returns the value that a recorded one is bound to. If it is still pending, the event cannot be sent."""
        live = self._bindings.ids.live.get(key)
        if live is not None:
            return live
        if key in self._target.pending:
            self._lacks_from.append(self._target.pending[key])
        return key

    def _splices(self, field: Field) -> Iterator[Splice]:
        """Turns the edits of a field into splices. Of two that overlap, the earlier wins, and then the longer."""
        reached = 0
        for start, end, text in sorted(self._edits(field), key=lambda edit: (edit.start, -edit.end)):
            if start < reached:
                continue
            reached = end
            if text == field.value[start:end]:
                continue
            first, last, spellings = field.locate(start, end)
            if tags := tags_in(text):  # the vault will spell the secret
                yield Splice(field.slot, first, last, str(tags[0]._replace(encodings=spellings)))
            else:
                yield Splice(field.slot, first, last, escapes.encode(text, spellings))

    def _edits(self, field: Field) -> Iterator[_Edit]:
        if self._target.kinds and not field.key:
            yield from self._small_ids(field)
        etags, url = self._bindings.etags, self._event.target if isinstance(self._event, Request) else ""
        if field.name.lower() in _ETAG_CONDITIONS or read_name(field.name).etag:
            for found in _ETAG_IN_LIST.finditer(field.value):
                group = found.lastindex or 0
                live = etags.served.get((url, found[group])) or etags.live.get(found[group])
                yield _Edit(*found.span(group), live or found[group])
        if field.place in _TIME_CONDITIONS and (date := etags.served.get((url, field.value))):
            yield _Edit(0, len(field.value), date)
        for start, end in self._bindings.searched.spans_in(field.value):
            recorded = field.value[start:end]
            yield _Edit(start, end, self._bindings.searched.echoes.get(recorded) or self._live(recorded))
        if not isinstance(self._event, Response):  # a dependency's times are its own
            yield from self._times(field)

    def _times(self, field: Field) -> Iterator[_Edit]:
        text = field.value
        for found in _TIME.finditer(text) if ":" in text else ():
            moment = parse_time(found[0])
            if moment is None:
                continue
            if not (field.place in _TIME_CONDITIONS and self._target.clock.is_before_recording(moment.seconds)):
                yield _Edit(*found.span(), self._live_time(found[0], moment.seconds))
        epoch = parse_epoch(text)
        if epoch and read_name(name_of(field.place)).time:
            yield _Edit(0, len(text), self._live_time(text, epoch.seconds))

    def _live_time(self, text: str, seconds: float) -> str:
        """Returns the time to send. A client's reading of its own clock moves with the replay, and no other does."""
        moved = self._target.clock.live_reading(seconds, self._event.time, self._now)
        if moved is not None:
            return written_like(text, moved) or text
        if text not in self._bindings.searched.echoes and seconds > DAY:
            self._bindings.times.chosen[seconds] = True
        return text

    def _small_ids(self, field: Field) -> Iterator[_Edit]:
        kinds, text = self._target.kinds, field.value
        rule = self._operation.scope.carry_at(field.place, request=True)
        if self._is_request_number(field) or (not rule and field.codec == "bare" and kinds.is_count(field.place)):
            return
        for (start, end), kind in self._possible_ids(field, rule):
            key = small_id_key(kind, text[start:end])
            live = self._live(key)
            if key in self._bindings.ids.live:
                if rule:
                    self._bindings.explanations.append(Explanation(rule))
                yield _Edit(start, end, without_kind(live))

    def _possible_ids(self, field: Field, rule: Rule | None) -> Iterator[tuple[tuple[int, int], str]]:
        """Yields each span of a value that may be a small id, with the kind that it would have."""
        kinds, text = self._target.kinds, field.value
        label = "" if isinstance(self._event, Response) else self._operation.label
        own_kind = kinds.under_rule(rule, field.place, label) if rule else kinds.at(field.place, label)
        yield (0, len(text)), own_kind
        for span, kind in kinds.in_text(text):
            if kind or rule:
                yield span, kind or own_kind
        if rule or _ONLY_NUMBERS.fullmatch(text):
            for found in _NUMBER.finditer(text):
                yield found.span(), own_kind

    def _is_request_number(self, field: Field) -> bool:
        """Says whether a field is the `id` by which a client numbers its own requests. No `carry` rule changes that."""
        return field.place[:-1] == ("body",) and field.place[-1] in pairing_keys(self._event.document.tree)
