"""All that the judge carries from step to step for one target."""

from collections.abc import Mapping

from samewire.baseline import Evidence
from samewire.events import Event
from samewire.events.texts import roots
from samewire.judge.carrying.bindings import Bindings, Proposal
from samewire.judge.carrying.clock import ServerClock
from samewire.judge.carrying.cookies import SkippedCookies
from samewire.judge.carrying.kinds import Kinds, numbered, value_of
from samewire.judge.carrying.origins import Origins
from samewire.judge.operation import Operation
from samewire.judge.plan import Plan
from samewire.judge.values import ids_and_tags_in, longest_run, read_name, runs_in
from samewire.model.places import Place, name_of
from samewire.model.shapes import NIL_UUID, looks_random
from samewire.rules import Rule, Rules


class TargetState:
    def __init__(self, plan: Plan, rules: Rules, origins: Mapping[str, str], evidence: Evidence | None = None) -> None:
        """`origins` says which live origin stands for each recorded one."""
        evidence = evidence or Evidence()
        self.usage, self.evidence = plan.usage, evidence
        self._rules, self._collections = rules, plan.collections
        self.kinds = Kinds(rules, plan.collections)
        self.origins = Origins(origins)
        self.clock = ServerClock()
        self.bindings = Bindings()
        # By recorded value: the step at which the daemon gave it. No request can use it until it is bound.
        self.pending: dict[str, int] = {}
        self.skipped_cookies = SkippedCookies()
        # These hold runs (see `values.longest_run`), with which a text can be cleared before it is parsed.
        self.carried_runs: set[str] = set()  # of the words that a request may have to be rewritten for
        self.changed_runs: set[str] = set()  # of the words that are bound to other words
        nil = self.bindings.propose()
        nil.pair(NIL_UUID, NIL_UUID)
        self.adopt(nil)
        self.bindings.stored.own.update(dict.fromkeys(evidence.ids | evidence.secrets, True))
        self.bindings.steady_runs.own.update(dict.fromkeys(evidence.words, True))

    def add_rules(self, added: list[Rule]) -> None:
        """Adds `carry` rules, which apply from now on."""
        self._rules.extend(added)
        self.kinds = Kinds(self._rules, self._collections)

    def adopt(self, proposal: Proposal) -> None:
        """Makes what was proposed last."""
        self.bindings.adopt(proposal)
        for recorded in proposal.live.own:
            self.pending.pop(recorded, None)
        if "recorded_times" in proposal.tables:
            self.clock.latest_shown = max([self.clock.latest_shown, *proposal.recorded_times.own])
        if not self.kinds and "words" not in proposal.tables and "live_etags" not in proposal.tables:
            return  # as most do, it binds only ids_and_tags
        self.changed_runs.update(changed_runs(proposal))
        for word in (*proposal.words.own, *proposal.live_etags.own, *filter(numbered, proposal.live.own)):
            self.carried_runs.add(longest_run(value_of(word)))

    def may_hold_carried_word(self, text: str) -> bool:
        if not self.carried_runs:
            return False
        has_escapes = "%" in text or "\\" in text or "&#" in text  # which can join a run, or hide one
        return has_escapes or not self.carried_runs.isdisjoint(["", *runs_in(text)])

    def await_ids_and_tags(self, recorded: Event, step: int) -> None:
        """Notes that the daemon gave the ids and secrets in an event, and that the candidate has yet to."""
        for key in ids_and_tags_in(recorded):
            if key not in self.bindings.live:
                self.pending.setdefault(key, step)

    def await_named_ids(self, recorded: Event, operation: Operation) -> None:
        """Does the same for ids that only their place makes ids. It parses the event, so it is for failed steps."""
        if not operation.may_create and not self.kinds:
            return
        proposal = self.bindings.propose()
        for root in roots(recorded):
            for field in root.walk():
                if field.key or not self.usage.used_after(field.value, operation.request.exchange + 1):
                    continue
                key = self._key_of_id(field.place, field.value, operation)
                if not key or key in self.bindings.live:
                    continue
                self.pending.setdefault(key, operation.step.number)
                self.carried_runs.add(longest_run(field.value))
                if not numbered(key):
                    proposal.look_for(key)
        self.adopt(proposal)

    def _key_of_id(self, place: Place, value: str, operation: Operation) -> str:
        """Returns the key under which a value would have been bound, or nothing if it is no new id."""
        rule = operation.scope.carry_at(place, request=False)
        if rule:
            return self.kinds.key(self.kinds.under_rule(rule, place, operation.label), value)
        is_id = operation.may_create and read_name(name_of(place)).id and looks_random(value)
        is_old = (
            self.usage.sent_by(value, operation.request.exchange) or longest_run(value) in self.bindings.steady_runs
        )
        return value if is_id and not is_old else ""


def changed_runs(proposal: Proposal) -> set[str]:
    """Returns the runs of the words that a proposal binds to other words."""
    if "words" not in proposal.tables and not any(map(numbered, proposal.live.own)):
        return set()
    words = (key for key, live in proposal.live.own.items() if key != live and (numbered(key) or key in proposal.words))
    return {longest_run(value_of(word)) for word in words}
