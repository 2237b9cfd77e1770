"""`accept`: writes the report's rules for some differences, once it has proved that they forgive no other."""

import re
from collections.abc import Sequence
from pathlib import Path

from samewire.advice.draft import Draft
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified, did_you_mean
from samewire.model.phrases import plural, some, visible
from samewire.model.results import Difference, EndpointPart, Result, RuleLine, ValuePair
from samewire.rules import load_rules
from samewire.rules.editor import render

_NUMBERS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_OPENING = "Intended changes, from `samewire accept`. They can go after `samewire promote`."

Choice = Difference | ValuePair | EndpointPart
Occurrence = tuple[str, int]  # the id of a pair, or of a difference that has none, and a step that shows it


def accept(capture: Path, trace: Path, choices: Sequence[int | str], rule_files: Sequence[Path], out: Path) -> str:
    """Each choice is the id of a difference or of a pair, a number in the report, or a range of numbers."""
    reported = diff(capture, trace, load_rules(rule_files), allow_best_effort=True)
    if reported.verdict == "unverified":
        raise Unverified(f"{trace} has no verdict: {reported.reason}")
    ids = _chosen_ids(reported, choices)
    # The output may hold rules already, which the report was made without. The new ones have to go on top of them.
    draft, study = Draft(out, rule_files), Study()
    before = diff(capture, trace, draft.rules([]), allow_best_effort=True, study=Study()) if out.exists() else reported
    chosen = [found for id, found in _by_id(before).items() if id in ids]
    if not chosen:
        return f"Nothing to add: {out} accepts that already."
    lines = [line for found in chosen for line in _lines_for(found)]
    after = diff(capture, trace, draft.rules(lines), allow_best_effort=True, study=study)
    _prove(chosen, before, after)
    draft.save(lines, _OPENING)
    return (
        f"{render(lines)}\nAccepted {_counted(chosen)} in {out}. With `--rules {out}`, {_what_remains(after, study)}."
    )


def _by_id(result: Result) -> dict[str, Choice]:
    pairs = {each.id: each for whole in result.differences for each in whole.pairs}
    parts = {each.id: each for whole in result.differences for each in whole.parts}
    return {**{difference.id: difference for difference in result.differences}, **pairs, **parts}


def _chosen_ids(result: Result, choices: Sequence[int | str]) -> set[str]:
    """Turns choices such as `2-5` and `kcggst.wfxb` into ids. Refuses one that the report lacks."""
    known, ids = _by_id(result), set()
    for choice in (part for each in choices for part in str(each).lower().split(",") if part):
        if numbers := _NUMBERS.fullmatch(choice):
            ids.update(_numbered(result, int(numbers[1]), int(numbers[2] or numbers[1])))
        elif choice in known:
            ids.add(choice)
        else:
            hint = did_you_mean(choice, known) or "; it may be accepted already, or be from another replay"
            raise Unverified(f"no difference has the id '{visible(choice)}'{hint}")
    # A blocked step is an effect: it has no rule of its own, and is sent once the candidate gives what it needs.
    ids -= {each.id for each in result.differences if each.change == "blocked"}
    if not ids:
        raise Unverified("no rule can accept a blocked step; it needs a value that the candidate did not give")
    return ids


def _numbered(result: Result, first: int, last: int) -> list[str]:
    """Returns the ids of the differences with the numbers from `first` to `last`."""
    if first > last:
        raise Unverified(f"the range {first}-{last} is empty; did you mean {last}-{first}?")
    for number in (first, last):
        if not 1 <= number <= len(result.differences):
            has = plural(len(result.differences), "difference")
            raise Unverified(f"no difference {number}: the report has {has}. Pass the same --rules as for the report")
    return [difference.id for difference in result.differences[first - 1 : last]]


def _lines_for(found: Choice) -> list[RuleLine]:
    if not found.remedy:
        raise Unverified(f"no rule can accept {_name(found)}: {_why_no_rule(found)}")
    return [line._replace(comment=f"accepted: {found.id}, first at step {found.steps[0]}") for line in found.remedy]


def _name(found: Choice) -> str:
    return f"difference {found.number} ({found.id})" if isinstance(found, Difference) else found.id


def _why_no_rule(found: Choice) -> str:
    if not isinstance(found, Difference) or found.place:
        return "it has too many different values; write a wider rule"
    return visible(found.candidate)


def _occurrences(found: Choice, result: Result) -> set[Occurrence]:
    if isinstance(found, EndpointPart):
        whole = next(each for each in result.differences if found in each.parts)
        return {(id, step) for id, step in _occurrences(whole, result) if step in found.steps}
    parts = found.pairs if isinstance(found, Difference) and found.pairs else [found]
    return {(part.id, step) for part in parts for step in part.steps}


def _prove(chosen: list[Choice], before: Result, after: Result) -> None:
    """Raises Unverified unless all that was chosen has gone, nothing else has, and nothing has come."""
    had = _all_occurrences(before)
    wanted = had.difference(*(_occurrences(each, before) for each in chosen))
    # Where a difference had more pairs than a result lists, those that move up are not new.
    overfull = {each.id for each in before.differences if each.unlisted and each not in chosen}
    for difference in _causes(after):
        unwanted = _occurrences(difference, after) - wanted
        if difference.id in overfull:
            unwanted &= had
        if unwanted:
            step = min(step for _, step in unwanted)
            blamed = f" under the rule {difference.rule[:200]}" if difference.rule else ""
            raise Unverified(visible(f"nothing accepted: {difference.place} would differ at step {step}{blamed}"))
    if swept := sorted({id for id, _ in wanted - _all_occurrences(after)}):
        raise Unverified(f"nothing accepted: the same rules would forgive {some(swept, 20)} as well; name them too")


def _causes(result: Result) -> list[Difference]:
    """Returns the differences without blocked steps, which stand alone only once their cause is accepted."""
    return [difference for difference in result.differences if difference.change != "blocked"]


def _all_occurrences(result: Result) -> set[Occurrence]:
    return {each for difference in _causes(result) for each in _occurrences(difference, result)}


def _counted(chosen: list[Choice]) -> str:
    nouns = {"difference": Difference, "pair": ValuePair, "part": EndpointPart}
    counts = {noun: sum(isinstance(found, kind) for found in chosen) for noun, kind in nouns.items()}
    return " and ".join(plural(count, noun) for noun, count in counts.items() if count)


def _what_remains(after: Result, study: Study) -> str:
    """Says what the user has to do next, now that the chosen differences are accepted."""
    if study.stale:
        return "replay sends other requests than it did: replay again"
    if after.differences and not _causes(after):
        blocked = plural(after.counts()["blocked"], "step")
        return f"{blocked} still cannot be sent, for want of a value that the candidate no longer gives: record again"
    if after.differences:
        return (
            f"the report has {plural(len(after.differences), 'difference')}; their numbers change, and their ids stay"
        )
    return f"the trace is now {after.verdict}"
