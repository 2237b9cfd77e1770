"""`accept`: writes the rules that the report offers for some differences, and says what is left."""

import re
from collections.abc import Sequence
from pathlib import Path

from samewire.advice.draft import Draft
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Study
from samewire.model.errors import Unverified, did_you_mean
from samewire.model.phrases import plural, shortened, visible
from samewire.model.results import Difference, EndpointPart, Result, RuleLine, ValuePair
from samewire.rules import Rules, load_rules
from samewire.rules.editor import render
from samewire.rules.verbs import AS_SHOWN

_NUMBERS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_OPENING = "Intended changes, from `samewire accept`. They can go after `samewire promote`."
_NOUNS = {Difference: "difference", ValuePair: "pair", EndpointPart: "part"}
_WHERE_TO_NAME_IT = "\nName it after your other rule files. If samewire.yaml lists those, add it to that list."

Choice = Difference | ValuePair | EndpointPart


def accept(capture: Path, trace: Path, choices: Sequence[int | str], rule_files: Sequence[Path], out: Path) -> str:
    """Each choice is the id of a difference, a pair or a part, a number in the report, or a range of numbers."""

    def judged(rules: Rules) -> Study:
        diff(capture, trace, rules, allow_best_effort=True, study=(study := Study()))
        return study

    rules, draft = load_rules(rule_files), Draft(out, rule_files)
    reported = judged(rules).result
    if reported.verdict == "unverified":
        raise Unverified(f"{trace} has no verdict: {reported.reason}")
    known, ids = _by_id(reported), _chosen_ids(reported, choices)
    # An earlier command from the same report may have accepted some of them.
    ever = known | _by_id(judged(Rules(rules.all)).result) if rules.accepted and ids - known.keys() else known
    if unknown := min(ids - ever.keys(), default=""):
        hint = did_you_mean(unknown, ever) or "; it may be from another replay, or from a report with other --rules"
        raise Unverified(f"no difference has the id '{visible(unknown)}'{hint}")
    # A blocked step is an effect: it has no rule of its own, and is sent once the candidate gives what it needs.
    ids -= {each.id for each in reported.differences if each.change == "blocked"}
    if not ids:
        raise Unverified("no rule can accept a blocked step; it needs a value that the candidate did not give")
    chosen = [found for id, found in known.items() if id in ids]
    lines = [line for found in chosen for line in _lines_for(found)]
    if not draft.is_changed_by(lines):
        return f"Nothing to add: {out} accepts that already."
    remains = _what_remains(judged(draft.rules(lines)))
    draft.save(lines, _OPENING)
    kinds = [_NOUNS[type(found)] for found in chosen]
    counted = " and ".join(plural(kinds.count(noun), noun) for noun in dict.fromkeys(kinds))
    where = _WHERE_TO_NAME_IT if rule_files and out not in rule_files else ""
    return f"{render(lines)}\nAccepted {counted} in {out}. With `--rules {out}`, {remains}.{where}"


def _by_id(result: Result) -> dict[str, Choice]:
    choices: list[Choice] = [*result.differences]
    for difference in result.differences:
        choices += [*difference.pairs, *difference.parts]
    return {each.id: each for each in choices}


def _chosen_ids(result: Result, choices: Sequence[int | str]) -> set[str]:
    """Turns choices such as `2-5` and `kcggst.wfxb` into ids."""
    ids = set()
    for choice in (part for each in choices for part in str(each).lower().split(",") if part):
        numbers = _NUMBERS.fullmatch(choice)
        ids.update(_numbered(result, int(numbers[1]), int(numbers[2] or numbers[1])) if numbers else [choice])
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
    if not found.remedy and isinstance(found, Difference):
        why = "it has too many changed values; write a wider rule" if found.place else visible(found.candidate)
        raise Unverified(f"no rule can accept difference {found.number} ({found.id}): {why}")
    if not found.remedy:
        raise Unverified(f"no rule can accept {found.id} alone; name its whole difference")
    said = f"{found.id}, first at step {found.steps[0]}"  # for the reader, to whom digests say nothing
    if not isinstance(found, EndpointPart):
        said += f", where {shortened(found.recorded, 60)} became {shortened(found.candidate, 60)}"
    return [line._replace(comment=said) if line.verbs[-1].startswith(AS_SHOWN) else line for line in found.remedy]


def _what_remains(study: Study) -> str:
    """Says what the user has to do next, now that the chosen differences are accepted."""
    after = study.result
    if study.stale:
        return "replay sends other requests than it did: replay again"
    if after.differences and all(each.change == "blocked" for each in after.differences):
        blocked = plural(after.counts()["blocked"], "step")
        return f"{blocked} still cannot be sent, for want of a value that the candidate no longer gives: record again"
    if after.differences:
        return (
            f"the report has {plural(len(after.differences), 'difference')}; their numbers change, and their ids stay"
        )
    return f"the trace is now {after.verdict}"
