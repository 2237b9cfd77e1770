"""All that the judge carries from step to step for one target."""

from collections.abc import Mapping

from samewire.baseline import Evidence
from samewire.events import Event
from samewire.events.texts import roots
from samewire.judge.carrying.bindings import Bindings, Proposal, is_small_id, small_id_key, without_kind
from samewire.judge.carrying.clock import ServerClock
from samewire.judge.carrying.kinds import Kinds
from samewire.judge.carrying.origins import Origins
from samewire.judge.carrying.states import SignedStates
from samewire.judge.operation import Operation
from samewire.judge.plan import Plan
from samewire.judge.values import ids_and_tags_in, longest_run, read_name, runs_in
from samewire.model.places import Place, name_of
from samewire.model.shapes import NIL_UUID, looks_random
from samewire.model.tags import tags_in
from samewire.rules import Rule, Rules


class TargetState:
    def __init__(self, plan: Plan, rules: Rules, origins: Mapping[str, str], evidence: Evidence | None = None) -> None:
        """`origins` says which live origin stands for each recorded one."""
        evidence = evidence or Evidence()
        self.usage, self.evidence = plan.usage, evidence
        self._rules, self._collections = rules, plan.collections
        self.kinds = Kinds(rules, plan.collections)
        self.origins = Origins(origins)
        self.clock = ServerClock(plan.stamping.skew)
        self.moves, self.cached = plan.moves, plan.cached
        self.around_edits = {*plan.moves, *(move.earlier for move in plan.moves.values())}  # exchanges
        self.bindings = Bindings()
        self.states = SignedStates(self.bindings.ids, plan.usage)
        # By recorded value: the step at which the daemon gave it. No request can use it until it is bound.
        self.pending: dict[str, int] = {}
        self.skipped_cookies = SkippedCookies()
        # Each of these is the `longest_run` of a recorded value. A text that has none of them need not be parsed.
        self.carried_runs: set[str] = set()  # of the values that a request may have to be rewritten for
        self.changed_runs: set[str] = set()  # of the ids with no pattern that are bound to other values
        ids = self.bindings.ids
        ids.pair(NIL_UUID, NIL_UUID)
        ids.stored.own.update(dict.fromkeys(evidence.ids | evidence.secrets, True))
        ids.steady_runs.own.update(dict.fromkeys(evidence.words, True))

    def add_rules(self, added: list[Rule]) -> None:
        """Adds `carry` rules, which apply from now on."""
        self._rules.extend(added)
        self.kinds = Kinds(self._rules, self._collections)

    def adopt(self, proposal: Proposal) -> None:
        """Adds a proposal to the target's bindings, for all later steps."""
        self.bindings.adopt(proposal)
        bound = proposal.ids.live.own
        for recorded in bound:
            self.pending.pop(recorded, None)
        for live, recorded_time in proposal.times.recorded.own.items():
            self.clock.note_shown(recorded_time, live)
        self.changed_runs.update(proposal.changed_runs())
        for key in (*proposal.searched.values.own, *proposal.etags.live.own, *filter(is_small_id, bound)):
            self.carried_runs.add(longest_run(without_kind(key)))

    def may_hold_carried_value(self, text: str) -> bool:
        """Says quickly, and errs towards yes, whether a text holds an ETag or an id with no pattern that is carried."""
        if not self.carried_runs:
            return False
        has_escapes = "%" in text or "\\" in text or "&#" in text  # which can join a run, or hide one
        return has_escapes or not self.carried_runs.isdisjoint(["", *runs_in(text)])

    def await_ids_and_tags(self, recorded: Event, step: int) -> None:
        """Notes that the daemon gave the UUIDs and secrets in a recorded event. They are pending until bound."""
        for key in ids_and_tags_in(recorded):
            if key not in self.bindings.ids.live:
                self.pending.setdefault(key, step)

    def await_named_ids(self, recorded: Event, operation: Operation) -> None:
        """Makes pending the ids that only their name marks, as in `"order_id": "aK3x9Zq1"`, if a later step uses them.

        It parses the whole event, so it is called only for a step that failed or was not sent.
        """
        if operation.is_borrowed or not (operation.may_create or self.kinds):
            return
        for root in roots(recorded):
            for field in root.walk():
                if field.key or not self.usage.used_after(field.value, operation.request.exchange + 1):
                    continue
                key = self._key_of_id(field.place, field.value, operation)
                if not key or key in self.bindings.ids.live:
                    continue
                self.pending.setdefault(key, operation.step.number)
                self.carried_runs.add(longest_run(field.value))
                if not is_small_id(key):
                    self.bindings.searched.add(key)

    def _key_of_id(self, place: Place, value: str, operation: Operation) -> str:
        """Returns the key under which a value would have been bound, or nothing if it is no new id."""
        rule = operation.scope.carry_at(place, request=False)
        if rule:
            return small_id_key(self.kinds.under_rule(rule, place, operation.label), value)
        if self.usage.sent_by(value, operation.request.exchange) or longest_run(value) in self.bindings.ids.steady_runs:
            return ""
        return value if operation.may_create and read_name(name_of(place)).id and looks_random(value) else ""


class SkippedCookies:
    """Says what a browser would send in place of a cookie that a skipped step set.

    A client sends a cookie with every request, whether the server needs it or not, and many servers renew theirs in
    every answer. If each of those steps were skipped too, one `skip` rule would leave the rest of a session untested.
    """

    def __init__(self) -> None:
        self._earlier: dict[str, str] = {}  # by tag id: the recorded value that the cookie had before, if any

    def note(self, request: Event, answer: Event, *, may_log_in: bool) -> None:
        """Takes a skipped step. A new cookie from what may be a login is not noted: later steps do need that one."""
        sent = dict(_name_and_value(each) for header in request.header_values("cookie") for each in header.split(";"))
        for header in answer.header_values("set-cookie"):
            name, value = _name_and_value(header.partition(";")[0])
            earlier = sent.get(name)
            if earlier is None and may_log_in:
                continue
            earlier = self.earlier_value(earlier or "")
            for tag in tags_in(value):
                self._earlier.setdefault(tag.id, earlier)

    def earlier_value(self, value: str) -> str:
        """Returns what a cookie held before skipped steps set this value. That is empty if it did not exist."""
        return next((self._earlier[tag.id] for tag in tags_in(value) if tag.id in self._earlier), value)


def _name_and_value(cookie: str) -> tuple[str, str]:
    name, _, value = cookie.partition("=")
    return name.strip(), value.strip()
