"""`learn`: rules for noise, from replays of the unchanged build.

It proposes, judges again, and repeats until nothing changes. Causes go first, because one wrong id or one shuffled list
makes many places differ: `carry`, then `any order`, then single values, and only then messages that come and go.
A rule that then forgives nothing is dropped.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from samewire.advice.chatter import is_chatter
from samewire.advice.draft import Draft, counted, rule_at
from samewire.advice.noise import Evidence, ids_in, is_carried, is_noise, is_reordering, is_sent_back
from samewire.judge.offline import diff
from samewire.judge.study import Observation, Study
from samewire.model.errors import Unverified
from samewire.model.places import PAGE, selector_for
from samewire.model.results import RuleLine
from samewire.rules.editor import render
from samewire.rules.headings import EVERYWHERE, parse_heading
from samewire.rules.selectors import parse_selector

_MAX_ROUNDS = 12
_RECURS = 3  # a rule that this many endpoints need moves to `everywhere`
_MAX_LISTED = 20
_COMMON_NAMES = ("id", "value", "text", "data", "name", "message", "count", "total", "result", "status", "body")
Spot = tuple[str, str]  # a heading and a selector


class _Round:
    """All traces, judged under the proposed lines."""

    def __init__(self, capture: Path, traces: Sequence[Path], draft: Draft, lines: list[RuleLine]) -> None:
        self.lines, self.rules = lines, draft.rules(lines)
        self.studies = [Study() for _ in traces]
        self.results = [
            diff(capture, trace, self.rules, allow_best_effort=True, study=study)
            for trace, study in zip(traces, self.studies, strict=True)
        ]

    def useful(self) -> list[RuleLine]:
        used = {use.source for result in self.results for use in result.rules if use.uses}
        spots = {(rule.covers, rule.where) for rule in self.rules.all if rule.source in used}
        return [line for line in self.lines if (parse_heading(line.heading), parse_selector(line.selector)) in spots]

    def observations(self) -> Iterator[Observation]:
        """Those that can be trusted. A step that failed or was sent with a dead id cannot, and after such a write
        the candidate's state is wrong for all but new ids."""
        for study in self.studies:
            assert study.survey
            astray = min((number for number, method in study.stale.items() if method != "GET"), default=math.inf)
            failed = {each.step for each in study.observations if each.mismatch.change in ("status", "errored")}
            for each in study.observations:
                sound = each.step not in failed and each.exchange not in study.stale
                if sound and (each.exchange < astray or is_carried(each, study.survey)):
                    yield each


def learn(capture: Path, traces: Sequence[Path], rule_files: Sequence[Path], out: Path) -> str:
    draft = Draft(out, rule_files)
    first = latest = _Round(capture, traces, draft, [])
    for trace, result in zip(traces, first.results, strict=True):
        if result.verdict == "unverified":
            raise Unverified(f"{trace} has no verdict: {result.reason}")
    evidence: dict[Spot, Evidence] = defaultdict(Evidence)
    for _ in range(_MAX_ROUNDS):
        if (lines := _propose(latest, evidence)) is None:
            break
        latest = _Round(capture, traces, draft, lines)
    if (useful := latest.useful()) != latest.lines:
        latest = _Round(capture, traces, draft, useful)
    lines = latest.lines
    if steady := _steady(latest):  # but not where the same place also holds fresh ids
        trial = _Round(capture, traces, draft, lines + steady)
        broken = {(rule.heading, rule.selector) for each in trial.observations() if (rule := each.mismatch.rule)}
        lines = lines + [line for line in steady if line[:2] not in broken]
    draft.save(lines, "Noise, from `samewire learn`. Anything not listed here must be equal.")
    return _account(lines, latest, out)


def _propose(latest: _Round, evidence: dict[Spot, Evidence]) -> list[RuleLine] | None:
    """Adds what is still unexplained to the evidence. Returns the lines for it, or None if they would be the same."""
    survey = latest.studies[0].survey
    assert survey
    ours = {line[:2] for line in latest.lines}
    found = [each for each in latest.observations() if is_noise(each.mismatch) and not _is_pinned(each)]
    bound = {ids_in(sample) for here in evidence.values() if here.carry for sample in here.samples}
    ids: dict[tuple[str, str], Observation] = {}  # where each first shows: once bound, the judge explains it elsewhere
    for each in found:
        if _spot(each) not in evidence and (is_carried(each, survey) or ids_in(each.mismatch) in bound):
            ids.setdefault(ids_in(each.mismatch), each)
    carried = list(ids.values())
    reordered = [each for each in found if is_reordering(each.mismatch)]
    for stage in (carried, reordered, [each for each in found if not is_chatter(each.mismatch)], found):
        by_spot = defaultdict(list)
        for each in stage:
            by_spot[_spot(each)].append(each)
        for spot, seen in by_spot.items():
            here = evidence[spot]
            here.add(seen)
            sent_back = here.carry and any(is_sent_back(each, survey) for each in seen)
            here.carry = stage is carried or sent_back  # any other rule would leave later requests with a dead id
            for rule in filter(None, (rule_at(each.mismatch) for each in seen)):
                if (rule.heading, rule.selector) not in ours and not rule.shipped:
                    here.kept.update(dict.fromkeys(verb.text for verb in rule.verbs))
        if (lines := _lines(evidence)) and [line[:3] for line in lines] != [line[:3] for line in latest.lines]:
            return lines
    return None


def _spot(seen: Observation) -> Spot:
    return seen.label, selector_for(seen.mismatch.place)


def _is_pinned(seen: Observation) -> bool:
    rule = seen.mismatch.rule
    return bool(rule and rule.verb("exact") and not rule.shipped)


def _lines(evidence: dict[Spot, Evidence]) -> list[RuleLine]:
    """One line for each spot, or for all those that share a selector or a key, and need the same kind of rule."""
    groups: dict[tuple[str, ...], list[Spot]] = defaultdict(list)
    for spot, here in evidence.items():
        if verbs := here.verbs():
            kinds = sorted({verb if verb.startswith("any") else verb.partition(" ")[0] for verb in verbs})
            groups[(*spot, *kinds) if here.kept else (_key(here) or spot[1], *kinds)].append(spot)
    lines = []
    for (name, *_), spots in groups.items():
        labels, selectors = (Counter(column) for column in zip(*spots, strict=True))
        if len(spots) < _RECURS:
            lines += [_line(spot, [evidence[spot]]) for spot in spots]
            continue
        selector = name if len(selectors) > 1 else spots[0][1]
        if len(labels) >= _RECURS:
            lines.append(_line((EVERYWHERE, selector), [evidence[spot] for spot in spots]))
        else:
            lines += [_line((label, selector), [evidence[s] for s in spots if s[0] == label]) for label in labels]
    return sorted(lines, key=lambda line: line.heading != EVERYWHERE)


def _key(evidence: Evidence) -> str:
    """The bare name that could stand for its selector, if that says enough about a value."""
    place = evidence.samples[0].place
    name = place[-1] if place[0] == "body" and PAGE not in place else ""
    return name if isinstance(name, str) and name.isidentifier() and name.lower() not in _COMMON_NAMES else ""


def _line(spot: Spot, parts: list[Evidence]) -> RuleLine:
    samples, steps = [each for part in parts for each in part.samples], set().union(*(part.steps for part in parts))
    whole = Evidence(samples, steps, parts[0].kept, parts[0].carry, any(part.stubborn for part in parts))
    verbs = whole.verbs() or [verb for part in parts for verb in part.verbs()]
    return RuleLine(*spot, tuple(dict.fromkeys([*whole.kept, *verbs])), whole.summary())


def _steady(latest: _Round) -> list[RuleLine]:
    """Ids that were the same in every run. Without `exact`, a new one would pass as a fresh id."""
    spots: dict[Spot, None] = {}
    for label, place in latest.studies[0].steady:
        ruled = any(rule.where and rule.where.selects(place) for rule in latest.rules.all)
        if not ruled and all(study.steady.get((label, place)) for study in latest.studies):
            spots[label, selector_for(place)] = None
    return [RuleLine(*spot, ("exact",), "the same id in every run") for spot in spots]


def _account(lines: list[RuleLine], latest: _Round, out: Path) -> str:
    said = [render(lines)] * bool(lines)
    said.append(f"Wrote {counted(len(lines), 'rule')} to {out}, from {counted(len(latest.results), 'trace')}.")
    if any(study.stale for study in latest.studies):
        said.append("These rules change the requests that replay sends. Replay again with them, then learn again.")
    left = {
        f"  {each.labels[0]}  {each.place or each.candidate}: {each.change}, first at step {each.steps[0]}": None
        for result in latest.results
        for each in result.differences
    }
    if left:
        said += ["Not explained. Did the candidate start from the recorded state?", *list(left)[:_MAX_LISTED]]
        said += [f"  and {len(left) - _MAX_LISTED} more"] * (len(left) > _MAX_LISTED)
    return "\n".join(said)
