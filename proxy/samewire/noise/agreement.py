"""Finds the values that were the same in every run of the old build, though they look like fresh ones.

The judge would let another UUID, id, secret, ETag or time stand for a recorded one. For these it must not.
"""

from collections.abc import Sequence

import msgspec

from samewire.baseline import Evidence, InferredRule
from samewire.judge.carrying.bindings import BindingSummary
from samewire.judge.values import ID_OR_TAG, binding_key, longest_run
from samewire.judge.verdict.study import Study
from samewire.model.places import selector_for
from samewire.model.results import RuleLine
from samewire.model.shapes import looks_random
from samewire.noise.mismatches import Spot
from samewire.rules.literals import digest_of


def agreed_values(runs: Sequence[Study], *, user_carries: bool) -> Evidence:
    """Returns the evidence from the baseline's replays to the old build.

    Small ids under `carry` do not count if the user has asked for that rule, since those may then be others.
    """
    summaries = [run.bindings.summary() for run in runs]
    ids = (each.same_ids if user_carries else each.same_ids | each.same_small_ids for each in summaries)
    return Evidence(
        ids=frozenset.intersection(*ids),
        secrets=frozenset.intersection(*(each.same_secrets for each in summaries)),
        words=_agreed_runs(runs, summaries),
        fresh_etags=frozenset(recorded for each in summaries for recorded, _ in each.moved_etags),
        moved_times=frozenset(recorded for each in summaries for recorded, _ in each.moved_times),
    )


def evidence_after(run: Study, evidence: Evidence) -> Evidence:
    """Fits the evidence about a baseline to the capture that is made of one more run of it.

    Each value of that run takes over what was known of the recorded one: that it varies, or that it is stored.
    """
    summary = run.bindings.summary()
    changes = [(each.old, each.new) for forgiven in run.forgiven.values() for each in forgiven]
    texts = [(old, new) for old, new in changes if isinstance(old, str) and isinstance(new, str)]
    return evidence.replace(
        ids=evidence.ids | {binding_key(new) for old, new in texts if _id_in(old) in evidence.ids and _id_in(new)},
        words=evidence.words | {longest_run(new) for old, new in texts if longest_run(old) in evidence.words},
        fresh_etags=evidence.fresh_etags | {live for _, live in summary.moved_etags},
        moved_times=evidence.moved_times | {live for _, live in summary.moved_times},
        limits=tuple(_with_live_values(limit, run) for limit in evidence.limits),
    )


def _id_in(text: str) -> str:
    """Returns the key of a text that is one id or tag, and else an empty text."""
    return binding_key(text) if ID_OR_TAG.fullmatch(text) else ""


def _with_live_values(limit: InferredRule, run: Study) -> InferredRule:
    """Lets a rule that is limited to some recorded values forgive those that stood for them in a run too."""
    if not limit.values:
        return limit
    live = {digest_of(each.new) for rule, forgiven in run.forgiven.items() if limit.is_in(rule) for each in forgiven}
    return msgspec.structs.replace(limit, values=limit.values | live)


def exact_lines(replays: Sequence[Study]) -> list[RuleLine]:
    """Returns `exact` for the places whose ids were the same in every replay, and that have no rule yet.

    That is how `learn` says what a baseline says in its evidence.
    """
    spots: dict[Spot, None] = {}
    for label, place in replays[0].steady:
        has_rule = any(rule.where and rule.where.selects(place) for rule in replays[0].rules.all)
        if not has_rule and all(replay.steady.get((label, place)) for replay in replays):
            spots[label, selector_for(place)] = None
    return [RuleLine(*spot, ("exact",), "the same id in every run") for spot in spots]


def _agreed_runs(studies: Sequence[Study], summaries: Sequence[BindingSummary]) -> frozenset[str]:
    """Returns the ids without a pattern that every run gave, each as its longest stretch of letters and digits."""
    fresh = {run for each in summaries for run in each.fresh_runs}
    runs = (each.steady_runs | study.shared_runs for study, each in zip(studies, summaries, strict=True))
    return frozenset(filter(looks_random, frozenset.intersection(*runs) - fresh))
