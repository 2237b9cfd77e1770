"""`promote`: a verified trace becomes the next capture."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from samewire.capture import Reader, Writer, replacing
from samewire.events import Redacted, Request, Response
from samewire.judge.offline import diff
from samewire.model.errors import Unverified
from samewire.model.phrases import plural, shortened, visible
from samewire.model.results import Result
from samewire.rules import Rule, load_rules
from samewire.rules.verbs import AS_BEFORE, INTENDED_CHANGES


def promote(capture: Path, trace: Path, rule_files: Sequence[Path], out: Path) -> str:
    """Writes the trace as a capture, and returns what to tell the user."""
    if any(out.resolve() == file.resolve() for file in rule_files):
        raise Unverified(f"{out}: the new capture would replace a rule file")
    rules = load_rules(rule_files)
    result = diff(capture, trace, rules, allow_best_effort=True)
    _refuse_unless_whole(result)
    reader = Reader(trace)
    with replacing(out) as file, Writer(file, dataclasses.replace(reader.header, trace={})) as writer:
        for event in reader:
            writer.write(_as_recorded(event))
    lines = [f"Wrote {out}: {plural(len(result.steps), 'step')}, as the candidate answered them."]
    if spent := [_spent_line(rule) for rule in rules.all if not rule.shipped and _spent_verbs(rule)]:
        lines += ["It no longer needs:", *spent]
    lines += [f"warning: {warning}" for warning in result.warnings]
    return "\n".join(map(visible, lines))


def _refuse_unless_whole(result: Result) -> None:
    """Only a verified trace that holds every step can be a baseline."""
    trace = result.trace
    if result.verdict != "verified":
        why = plural(len(result.differences), "difference") if result.differences else "it has escapes"
        verdict = f"{trace} is {result.verdict} against {result.capture}: {result.reason or why}"
        raise Unverified(f"only a verified trace can be promoted; {verdict}")
    if skipped := [step for step in result.steps if step.outcome == "skipped"]:
        raise Unverified(f"{trace} lacks step {skipped[0].number} ({skipped[0].label}), which was skipped")


def _as_recorded(event: Redacted) -> Redacted:
    """Takes out what only a trace holds."""
    if isinstance(event, Request):
        return event.replace(walked=0, supplied=(), pairs=0, extra=False)
    if isinstance(event, Response):
        return event.replace(walked=0, retries=0)
    return event.replace(walked=0, supplied=())


def _spent_verbs(rule: Rule) -> list[str]:
    """Returns the verbs that name a change from the old capture. `[added, removed]` is a key that comes and goes."""
    comes_and_goes = {"added", "removed"} <= {verb.name for verb in rule.verbs if not verb.argument}
    changes = [verb for verb in rule.verbs if verb.name in INTENDED_CHANGES]
    return [verb.text for verb in changes if verb.argument or not comes_and_goes]


def _spent_line(rule: Rule) -> str:
    spent = _spent_verbs(rule)
    line = f"  {rule.source}  {rule.selector}: {shortened(', '.join(spent), 80)}"
    has_others = any(verb.text not in spent and verb.name != AS_BEFORE for verb in rule.verbs)
    return f"{line} (keep the rest of the line)" if has_others else line
