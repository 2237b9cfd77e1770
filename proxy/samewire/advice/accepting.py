"""`accept`: rules for the chosen differences, and the proof that they forgive no other."""

from collections.abc import Sequence
from pathlib import Path

from samewire.advice.draft import Draft, counted, rule_at
from samewire.judge.offline import diff
from samewire.judge.study import Study
from samewire.model.errors import Unverified
from samewire.model.places import selector_for
from samewire.model.results import Difference, Result, RuleLine
from samewire.rules import load_rules
from samewire.rules.editor import render
from samewire.rules.headings import EVERYWHERE


def accept(capture: Path, trace: Path, numbers: Sequence[int], rule_files: Sequence[Path], out: Path) -> str:
    reported = diff(capture, trace, load_rules(rule_files), allow_best_effort=True)
    if reported.verdict == "unverified":
        raise Unverified(f"{trace} has no verdict: {reported.reason}")
    # A blocked step is an effect: it has no rule of its own, and is sent once its cause is accepted.
    chosen = [_numbered(reported, number) for number in sorted(set(numbers))]
    if not (chosen := [each for each in chosen if each.change != "blocked"]):
        raise Unverified("no rule can accept a blocked step; accept the difference that caused it")
    draft, study, trial = Draft(out, rule_files), Study(), Study()
    before = diff(capture, trace, draft.rules([]), allow_best_effort=True, study=study)
    lines = _lines(chosen, study)
    after = diff(capture, trace, draft.rules(lines), allow_best_effort=True, study=trial)
    _prove(reported, chosen, before, after)
    draft.save(lines, "Intended changes, from `samewire accept`. They can go after `samewire promote`.")
    remain = f"the trace is now {after.verdict}"
    if trial.stale:
        remain = "replay sends other requests than it did: replay again"
    elif after.differences:
        remain = f"the report has {counted(len(after.differences), 'difference')}, numbered anew"
    return f"{render(lines)}\nAccepted {counted(len(chosen), 'difference')} in {out}. With that file, {remain}."


def _prove(reported: Result, chosen: list[Difference], before: Result, after: Result) -> None:
    """Raises Unverified unless just the chosen differences went."""
    had, has = (
        {_identity(each): each for each in result.differences if each.change != "blocked"} for result in (before, after)
    )
    wanted = had.keys() - set(map(_identity, chosen))
    if stubborn := next((each for key, each in has.items() if key not in wanted), None):
        blamed = f" under the rule {stubborn.rule[:200]}" if stubborn.rule else ""
        raise Unverified(f"nothing accepted: {stubborn.place} would differ at step {stubborn.steps[0]}{blamed}")
    if swept := [str(each.number) for each in reported.differences if _identity(each) in wanted - has.keys()]:
        raise Unverified(f"nothing accepted: the same rules would forgive {', '.join(swept)} as well; name them too")


def _identity(difference: Difference) -> tuple[object, ...]:
    return difference.place, difference.change, difference.recorded, difference.candidate, tuple(difference.steps)


def _numbered(result: Result, number: int) -> Difference:
    if not 1 <= number <= len(result.differences):
        has = counted(len(result.differences), "difference")
        raise Unverified(f"no difference {number}: the report has {has}. Pass the same --rules as for the report")
    difference = result.differences[number - 1]
    if not difference.remedy and difference.change != "blocked":
        why = "it has too many different values; write a wider rule" if difference.place else difference.candidate
        raise Unverified(f"no rule can accept difference {number}: {why}")
    return difference


def _lines(chosen: list[Difference], study: Study) -> list[RuleLine]:
    """The remedies. Only one rule wins at a place, so each also says what the rules that it hides said."""
    verbs: dict[tuple[str, str], list[str]] = {}
    comments = {}
    for difference in chosen:
        for line in difference.remedy:
            verbs.setdefault((line.heading, line.selector), []).extend(line.verbs)
            comments[line.heading, line.selector] = f"accepted: first at step {difference.steps[0]}"
    for seen in study.observations:
        if rule := rule_at(seen.mismatch):
            selector = selector_for(seen.mismatch.place)
            own, wide = (seen.label, selector), (EVERYWHERE, selector)
            hidden = [verb.text for verb in rule.verbs]
            if wide in verbs and rule.covers.everywhere:
                verbs[wide][:0] = hidden
            elif own in verbs or wide in verbs:
                verbs.setdefault(own, [])[:0] = hidden
    return [
        RuleLine(*key, tuple(dict.fromkeys(own + verbs.get((EVERYWHERE, key[1]), []))), comments.get(key, ""))
        for key, own in verbs.items()
    ]
