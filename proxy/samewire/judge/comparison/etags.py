"""Compares two ETags. One may differ from the recorded one, but it must change exactly when that did."""

import re

from samewire.judge.comparison import secrets
from samewire.judge.comparison.context import Position
from samewire.judge.comparison.times import echo
from samewire.judge.explanation import Reason
from samewire.model.lazy import regex
from samewire.model.shapes import is_plain_words, looks_random
from samewire.model.tags import TAG

_ETAG = regex(r'(?P<weak>W/)?(?P<quote>"?)(?P<value>.+?)(?P=quote)', re.S)


def are_same(here: Position, recorded: str, live: str) -> bool:
    ours, theirs = _ETAG.fullmatch(recorded), _ETAG.fullmatch(live)
    if not ours or not theirs or ours.group("weak", "quote") != theirs.group("weak", "quote"):
        return recorded == live
    old, new, bindings = ours["value"], theirs["value"], here.bindings
    if TAG.fullmatch(old) and TAG.fullmatch(new):
        return secrets.are_same(here._replace(carried=True), old, new)
    if old != new and (
        is_plain_words(new) or here.context.target.evidence.holds_etag(here.context.operation.step.id, old)
    ):
        return False
    # A digest stands for one content wherever it is served. A counter or a time can be the same on two paths.
    key = "" if new.isalnum() and not new.isdigit() and looks_random(new) else here.context.operation.path, new
    if bindings.live_etags.get(old) not in (None, new) or bindings.recorded_etags.get(key) not in (None, old):
        return False
    bindings.live_etags[old], bindings.recorded_etags[key] = new, old
    if old == new:
        return True
    echo(here, old, new)
    return here.explain(Reason.ETAG, recorded, live)
