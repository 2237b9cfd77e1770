"""Has two events compared for one target, and enters the outcome."""

from samewire.events import Event
from samewire.judge.carrying.clock import ClockOffset
from samewire.judge.carrying.target import TargetState
from samewire.judge.comparison import Comparer, Comparison, Context, Mismatch, compare_events
from samewire.judge.operation import Operation
from samewire.judge.verdict.ledger import Ledger
from samewire.judge.verdict.study import observations_of
from samewire.model.places import BODY
from samewire.rules import Rule, Scope


class Examiner:
    def __init__(self, target: TargetState, ledger: Ledger) -> None:
        self.target, self.ledger = target, ledger
        self._added_rules: list[Rule] = []

    def compare(
        self, operation: Operation, old: Event, new: Event, offset: ClockOffset, unheeded: frozenset[str] = frozenset()
    ) -> Comparison:
        """Compares a recorded event with a live one. This changes nothing, so a pairing can be tried and dropped."""
        context, study = Context(operation, self.target, old, new, offset), self.ledger.study
        return compare_events(context, unheeded=unheeded, studied=bool(study and study.lists_new_ids))

    def comparer(self, operation: Operation, old: Event, new: Event) -> Comparer:
        """Returns a comparer for single values of two events."""
        context = Context(operation, self.target, old, new, self.target.clock.offset(old, new))
        return Comparer(context, self.target.bindings.propose())

    def settle(self, operation: Operation, comparison: Comparison, line: int) -> list[Mismatch]:
        """Adopts what a comparison proposes, and enters it in the ledger. Returns the mismatches not accepted."""
        if operation.is_borrowed and comparison.events:
            return self.ledger.report(operation, comparison.mismatches, line, comparison.events)
        if self.ledger.study and comparison.events:
            self.ledger.study.note_answers(operation, *comparison.events)
            comparison = self._under_added_rules(operation, comparison, *comparison.events)
        self.target.adopt(comparison.proposal)
        forgiven = (each for each in comparison.proposal.explanations if isinstance(each.reason, Rule))
        if comparison.events and (comparison.mismatches or any(each.place[:1] == BODY for each in forgiven)):
            self.target.states.note(*comparison.events)
        self.ledger.explain(operation, comparison.proposal.explanations)
        self.ledger.note_new_ids(operation, comparison.proposal.new_ids)
        return self.ledger.report(operation, comparison.mismatches, line, comparison.events)

    def _under_added_rules(self, operation: Operation, comparison: Comparison, old: Event, new: Event) -> Comparison:
        """Lets a study add `carry` rules for what differs, and compares again under those."""
        study = self.ledger.study
        if not (comparison.mismatches and study and study.rules_to_add):
            return comparison
        added = study.rules_to_add(observations_of(operation, comparison.mismatches))
        if added:
            self.target.add_rules(added)
            self._added_rules += added
        # A step that overlapped the one which called for a rule was begun without it too.
        lacking = [
            each for each in self._added_rules if each.heading == operation.label and each not in operation.scope.all
        ]
        if not lacking:
            return comparison
        operation.scope = Scope([*operation.scope.all, *lacking])
        again = self.compare(operation, old, new, self.target.clock.offset(old, new))
        places = {each.place for each in comparison.mismatches}  # the first comparison knew which headers count
        return again._replace(mismatches=[each for each in again.mismatches if each.place in places])
