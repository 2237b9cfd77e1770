"""Compares the content of an asset as a whole, since no reader is helped by the lines of a minified script."""

from collections.abc import Callable

from samewire.bodies.values import ABSENT, literal
from samewire.events import Event, Response
from samewire.judge.comparison import releases
from samewire.judge.comparison.context import Mismatch, Position
from samewire.judge.comparison.trees import Comparer
from samewire.judge.values import ID_OR_TAG
from samewire.model.lazy import regex
from samewire.model.places import ASSET, BODY
from samewire.model.times import TIME_PATTERN
from samewire.rules.literals import digest_of
from samewire.vault.find.assets import LARGE, is_asset

_UNTYPED = regex(r"\.(?:(?:js|css)\.map|woff2?|[ot]tf|eot|wasm|ico)\Z")  # servers give these any media type
_PAGE = regex(r"(?i)[\ufeff\s]*<(?:!doctype html|html)")
_OF_ONE_RUN = regex(rf"{ID_OR_TAG.pattern}|{TIME_PATTERN}|(?:localhost|\.\d+):\d+")
_READABLE = 160  # characters; a longer change is not quoted


def _is_static(path: str, answer: Event) -> bool:
    """Says that an answer is a script, style sheet, source map or font, or an image that has a file's name."""
    is_untyped = "." in path and _UNTYPED.search(path)
    if not (is_untyped or is_asset(answer)) or not isinstance(answer, Response):
        return False
    if answer.status != 200 or answer.stream or _PAGE.match(answer.body):
        return False
    is_media = answer.header("content-type").lower().startswith(("image", "audio", "video"))
    return bool(is_untyped or not is_media or releases.IMAGE.search(path))


def compare(comparer: Comparer, in_full: Callable[[], list[Mismatch]]) -> list[Mismatch]:
    """Compares two bodies with `in_full`, unless a GET got an asset. All that differs in one is a single mismatch."""
    context = comparer.context
    old, new, path = context.old, context.new, context.operation.path
    differs = (old.body, old.digest) != (new.body, new.digest) and "body" not in old.lacks
    if not differs or context.operation.may_create or not (_is_static(path, old) or _is_static(path, new)):
        return in_full()
    was, now = ("an asset" if _is_static(path, each) else "no asset" for each in (old, new))
    if was != now:
        said = f"the candidate sent {new.header('content-type') or 'no media type'}"
        return [each._replace(note=said) for each in comparer.forgivable(BODY, was, now)]
    texts = releases.without_renamed(Position(context, comparer.bindings, BODY), old.body, new.body)
    parts = in_full() if old.digest or new.digest or context.rule_at(BODY) else _changes(comparer, *texts)
    if not parts:
        return []
    note = " became ".join("nothing" if side is ABSENT else literal(side) for side in (parts[0].old, parts[0].new))
    if len(note) > _READABLE or not note.isprintable():
        note = f"length {len(old.body):,}, now {len(new.body):,}"
    changed = literal([each.old if each.new is ABSENT else each.new for each in parts])
    revision = f"revision {digest_of(_OF_ONE_RUN.sub('', changed))}"  # a rule names this, so it accepts no other change
    if pinned := context.operation.scope.users_exact_at(BODY):
        return [Mismatch(ASSET, "changed", path, revision, rule=pinned, note=note)]
    return [each._replace(parts=tuple(parts), note=note) for each in comparer.forgivable(ASSET, path, revision)]


def _changes(comparer: Comparer, old: str, new: str) -> list[Mismatch]:
    """Compares two large texts only up to the first statement that differs. No id or time holds a semicolon."""
    if len(old) < LARGE:
        return comparer.values(BODY, old, new)
    ours, theirs = old.split(";"), new.split(";")
    same = (a == b or comparer.scalar(BODY, a, b) for a, b in zip(ours, theirs, strict=True))
    return [] if len(ours) == len(theirs) and all(same) else [Mismatch(BODY, "changed", old, new)]
