"""`promote`: a verified trace becomes the next capture."""

from collections.abc import Sequence
from pathlib import Path

from samewire.baseline import write_from_trace
from samewire.capture import Reader, replacing
from samewire.capture.outputs import prepare_derived
from samewire.events import End
from samewire.judge.offline import diff
from samewire.judge.verdict.additions import allow_additions
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, shortened, some, visible
from samewire.noise import evidence_after
from samewire.rules import Rule, load_rules
from samewire.rules.verbs import ABOUT_THE_LINE, INTENDED_CHANGES


def promote(capture: Path, trace: Path, rule_files: Sequence[Path], out: Path, *, with_additions: bool = False) -> str:
    """Writes the trace as a capture, and returns what to tell the user."""
    if any(out.resolve() == file.resolve() for file in rule_files):
        raise Unverified(f"{out}: the new capture would replace a rule file")
    prepare_derived(out, [capture, trace])
    rules, study = load_rules(rule_files), Study()
    result = diff(capture, trace, rules, allow_best_effort=True, study=study)
    if with_additions:
        allow_additions(result)
    _refuse_unless_whole(trace, study)
    with replacing(out) as temporary:
        write_from_trace(capture, trace, temporary, evidence_after(study, study.plan.evidence))
    lines = [f"Wrote {out}: {plural(len(result.steps), 'step')}, as the candidate answered them."]
    lines += [f"It now has {each.place}, in {some(each.labels)}." for each in result.differences]
    own = [rule for rule in (*rules.all, *rules.accepted) if not rule.shipped]
    if spent := [_spent_line(rule) for rule in own if _spent_verbs(rule)]:
        lines += ["It no longer needs:", *spent]
    lines += [f"warning: {warning}" for warning in result.warnings]
    return "\n".join(map(visible, lines))


def _refuse_unless_whole(trace: Path, study: Study) -> None:
    """Only a verified trace that holds all that the capture does can take its place."""
    result = study.result
    if study.stale:
        raise Unverified(f"{trace}: these rules would have sent another request; replay again")
    if result.verdict != "verified":
        why = plural(len(result.failing()), "difference") if result.failing() else "it has gaps"
        if {each.harm for each in result.failing()} == {"addition"}:
            why += ", and --allow-additions lets additions pass"
        verdict = f"{trace} is {result.verdict} against {result.capture}: {result.reason or why}"
        raise Unverified(f"only a verified trace can be promoted; {verdict}")
    unsent = {event.exchange for event in Reader(trace) if isinstance(event, End) and event.unsent}
    for step, planned in zip(result.steps, study.plan.planned, strict=True):
        if planned.reached and planned.exchange in unsent:
            raise Unverified(f"{trace} lacks step {step.number} ({step.label}), which was skipped in whole or in part")


def _spent_verbs(rule: Rule) -> list[str]:
    """Returns the verbs that name a change from the old capture. `[added, removed]` is a key that comes and goes."""
    comes_and_goes = {"added", "removed"} <= {verb.name for verb in rule.verbs if not verb.argument and not verb.limits}
    changes = [verb for verb in rule.verbs if verb.name in INTENDED_CHANGES or rule.covers.accepted]
    return [verb.text for verb in changes if verb.argument or verb.limits or not comes_and_goes]


def _spent_line(rule: Rule) -> str:
    spent = _spent_verbs(rule)
    line = f"  {rule.source}  {rule.selector}: {shortened(', '.join(spent), 80)}"
    has_others = any(verb.text not in spent and verb.name not in ABOUT_THE_LINE for verb in rule.verbs)
    return f"{line} (keep the rest of the line)" if has_others else line
