"""Finds the values that were the same in every run of the old build, though they look like fresh ones.

The judge would let another UUID, id, secret, ETag or time stand for a recorded one. For these it must not.
"""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from samewire.judge.carrying.kinds import numbered
from samewire.judge.evidence import Evidence
from samewire.judge.values import longest_run
from samewire.judge.verdict.study import Study
from samewire.model.shapes import looks_random

T = TypeVar("T")

_KEYED_TAG = re.compile("k[0-9a-f]{16}")  # the id of a secret that could be guessed from a plain digest


def agreed_values(studies: Sequence[Study], *, small_ids: bool) -> Evidence:
    """Takes the studies of the baseline's replays to the old build.

    `small_ids` says whether ids under `carry` count. They do not if the user has asked for that rule.
    """
    if not studies:
        return Evidence()
    keys = _in_all(_unchanged(study.bindings.live.own) for study in studies)
    secrets = set(filter(_KEYED_TAG.fullmatch, keys))
    ids = {key for key in keys - secrets if small_ids or not numbered(key)}
    etags = (entry for study in studies for entry in study.bindings.live_etags.own.items())
    return Evidence(
        ids=tuple(sorted(ids)),
        secrets=tuple(sorted(secrets)),
        words=_agreed_words(studies),
        fresh_etags=frozenset(recorded for recorded, live in etags if recorded != live),
        moved_times=frozenset(recorded for study in studies for recorded, _ in study.bindings.moved_times.own),
    )


def for_answers_of(study: Study, agreed: Evidence) -> Evidence:
    """Fits the evidence about a baseline to a capture of one more replay of it, which has other fresh values."""
    return msgspec.structs.replace(
        agreed,
        fresh_etags=frozenset(live for recorded, live in study.bindings.live_etags.own.items() if recorded != live),
        moved_times=frozenset(live for _, live in study.bindings.moved_times.own),
    )


def _agreed_words(studies: Sequence[Study]) -> tuple[str, ...]:
    """The judge knows a word by its longest run of letters and digits, which a fresh word may have too."""
    fresh = {longest_run(word) for study in studies for word in study.bindings.words.own}
    runs = _in_all(study.shared_runs | study.bindings.steady_runs.own.keys() for study in studies)
    return tuple(sorted(filter(looks_random, runs - fresh)))


def _unchanged(bound: dict[str, str]) -> set[str]:
    return {recorded for recorded, live in bound.items() if recorded == live}


def _in_all(sets: Iterable[set[T]]) -> set[T]:
    first, *others = sets
    return first.intersection(*others)
