"""Writes `mask` and `matches` verbs for text that varies.

A pattern covers only the pieces that varied, and is anchored on the text beside them: `done in 5 ms` and
`done in 71 ms` give `mask in [0-9]+ ms`. It is as narrow as can be expected to hold on the next run: digits stay
digits, and of two words, one stays. Prose that differs is not noise, and gets no pattern.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from samewire.model import elapsed, tags
from samewire.model.lazy import regex
from samewire.model.shapes import ID, ID_PATTERN, is_plain_words
from samewire.model.times import EPOCH_PATTERN, TIME_PATTERN, parse_time
from samewire.rules.patterns import MASKED

_NUMBER = r"[0-9]+(?:[.,:][0-9]+)*"

_OPEN_SET = 3  # after this many different words in one place, expect another
_ALPHABETS = (r"[\w+/=-]", r"[\w+/=.:~-]")
_LONGEST = 20_000  # characters; aligning is quadratic
_NEAR = 16  # two varying pieces this close share one pattern, or the first would use up the anchor of the second
_FRESH = regex(rf"{tags.PATTERN}|{ID_PATTERN}|{TIME_PATTERN}|{EPOCH_PATTERN}|{MASKED}")  # the judge may explain these
_TOKEN = regex(rf"{_FRESH.pattern}|{_NUMBER}(?=(?:[mnµu]?s|[kKMG]i?B)?(?![^\W_]))|[^\W_]+|.", re.S)
_RELATIVE_TIME = regex(f"(?<![.,:])(?:{elapsed.RELATIVE_TIME})")
_TOKEN_OR_AGE = regex(f"{_FRESH.pattern}|{_RELATIVE_TIME.pattern}|{_TOKEN.pattern}", re.S)
_RENDER_TIME = regex(rf"(?<![\w.,])(?=[0-9]+(?:[.,]| ?[mnuµμ]s))({elapsed.PLACEHOLDERS['{duration}']})")  # below 1 s
_TWO_WORDS = re.compile(r"(?:[^\s0-9]+\s*){0,2}\Z")
_COMMON_BY_CHANCE = re.compile(r"[+/_=-][A-Za-z0-9+/_=-]{0,3}")  # in the middle of two random strings
_LEFT_ANCHOR = re.compile(r"[^\W\d_]{0,20}[^\w\n]{0,3}_?\Z")
_RIGHT_ANCHOR = re.compile(r"[^\w\n]{0,3}[^\W\d_]{0,20}")
_NOT_IN_PATTERNS = regex(rf"{_FRESH.pattern}|[\ud800-\udfff\n]")

Frame = tuple[str, ...]  # the patterns for the steady text before, between and after some varying pieces
_WHOLE_TEXT: Frame = ("^", "$")


class _Stretch(NamedTuple):
    """A span of the recorded text, and the span that the live text has in its place."""

    start: int
    end: int
    live_start: int
    live_end: int


def verbs_for(pairs: Iterable[tuple[str, str]], *, whole: bool, fresh_too: bool, few: bool = False) -> list[str]:
    """Returns the verbs that explain pairs of a recorded and a live text, as far as any can.

    `whole` says that the texts are whole values, and not lines or a body. `fresh_too` says that their ids and times are
    noise too, which the judge has failed to explain. For `few`, see `_pattern_for`.
    """
    values_by_frame: dict[Frame, list[set[str]]] = {}  # for each slot in the frame, all that stood there
    for old, new in pairs:
        if max(len(old), len(new)) > _LONGEST:
            continue
        pieces = _varying_pieces(old, new, fresh_too) or _varying_pieces(old, new, fresh_too=True)
        for frame, values in _framed(old, new, pieces):
            slots = values_by_frame.setdefault(frame, [set() for _ in values])
            for slot, both in zip(slots, values, strict=True):
                slot.update(both)
    verbs = (_verb(frame, slots, whole, few) for frame, slots in values_by_frame.items())
    return [verb for verb in verbs if verb]


def verbs_for_render_times(old: str, new: str) -> list[str]:
    """Returns a verb such as `mask Rendered in {duration}` for each time like `3ms` or `0.02 s` that differs."""
    ours, theirs, verbs = _RENDER_TIME.split(old), _RENDER_TIME.split(new), []
    for index in range(1, len(ours), 2):
        if len(ours) == len(theirs) and ours[index] != theirs[index]:
            words = _TWO_WORDS.search(_NOT_IN_PATTERNS.split(ours[index - 1])[-1][-40:])
            before = _escaped(words[0]) if words else ""
            after = "" if any(map(str.isalpha, before)) else _right_anchor(ours[index + 1]).rstrip()
            verbs.append(f"mask {before}{{duration}}{after}")
    return verbs


def _verb(frame: Frame, slots: list[set[str]], whole: bool, few: bool) -> str:
    """Writes the verb for a frame, with a pattern in each slot for all that stood there. It is empty if none fits."""
    patterns = [_pattern_for(values, alone=frame == _WHOLE_TEXT, few=few) for values in slots]
    if not all(patterns):
        return ""
    if frame == _WHOLE_TEXT:
        return f"matches {patterns[0]}" if whole else ""
    pattern = "".join(steady + varying for steady, varying in zip(frame, [*patterns, ""], strict=True))
    pattern = re.sub(r"\A\s|\s\Z", r"[\g<0>]", pattern)  # YAML would drop a bare space at either end
    if not whole and (pattern.startswith("^") or pattern.endswith("$")):
        return f"mask (?m){pattern}"
    return f"mask {pattern}"


def _varying_pieces(old: str, new: str, fresh_too: bool) -> list[_Stretch]:
    """Returns where two texts differ. Pieces that touch, or that only a chance likeness parts, are one."""
    token = _TOKEN_OR_AGE if len(_RELATIVE_TIME.findall(old)) == len(_RELATIVE_TIME.findall(new)) else _TOKEN
    (ours, our_starts), (theirs, their_starts) = (_tokens(list(token.finditer(each)), fresh_too) for each in (old, new))
    pieces: list[_Stretch] = []
    for first, end, live_first, live_end in _differing_tokens(ours, theirs):
        piece = _Stretch(our_starts[first], our_starts[end], their_starts[live_first], their_starts[live_end])
        if pieces and (pieces[-1].end == piece.start or _COMMON_BY_CHANCE.fullmatch(old, pieces[-1].end, piece.start)):
            previous = pieces.pop()
            piece = piece._replace(start=previous.start, live_start=previous.live_start)
        pieces.append(piece)
    return pieces


def _tokens(found: list[re.Match[str]], fresh_too: bool) -> tuple[list[str], list[int]]:
    """Returns the words, numbers and signs of a text, and where each begins. The last position is the text's end."""
    tokens = [MASKED if not fresh_too and _FRESH.fullmatch(token[0]) else token[0] for token in found]
    return tokens, [0, *(token.end() for token in found)]


def _differing_tokens(ours: list[str], theirs: list[str]) -> list[tuple[int, int, int, int]]:
    """Returns ranges of tokens, on both sides. Texts that have their words in the same places pair word by word."""
    if [token.isalnum() for token in ours] == [token.isalnum() for token in theirs]:
        return [(at, at + 1, at, at + 1) for at in range(len(ours)) if ours[at] != theirs[at]]
    return [edit[1:] for edit in SequenceMatcher(None, ours, theirs).get_opcodes() if edit[0] != "equal"]


def _framed(old: str, new: str, pieces: list[_Stretch]) -> Iterator[tuple[Frame, list[tuple[str, str]]]]:
    """Groups the pieces that are near each other. Yields the frame of each group, and both values of each piece."""
    edges = [0, *(edge for piece in pieces for edge in (piece.start, piece.end)), len(old)]
    steady = [old[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    frame: list[str] = []
    values = []
    for index, piece in enumerate(pieces):
        before, after, is_last = steady[index], steady[index + 1], index == len(pieces) - 1
        if not frame:
            frame.append(_left_anchor(before, opens_text=index == 0))
        values.append((old[piece.start : piece.end], new[piece.live_start : piece.live_end]))
        if not is_last and len(after) <= _NEAR and not _NOT_IN_PATTERNS.search(after):
            frame.append(_escaped(after))
            continue
        frame.append("$" if is_last and not after else _right_anchor(after))
        if any(frame):
            yield tuple(frame), values
        frame, values = [], []


def _left_anchor(before: str, *, opens_text: bool) -> str:
    """Returns a pattern for the last word before a varying piece: `in ` of `done in `."""
    found = _LEFT_ANCHOR.search(_NOT_IN_PATTERNS.split(before)[-1])
    anchor = found[0] if found else ""
    return f"^{_escaped(anchor)}" if opens_text and anchor == before else _escaped(anchor)


def _right_anchor(after: str) -> str:
    """Returns a pattern for the first word after a varying piece: ` ms` of ` ms (cached)`."""
    found = _RIGHT_ANCHOR.match(_NOT_IN_PATTERNS.split(after)[0])
    return _escaped(found[0]) if found else ""


def _escaped(text: str) -> str:
    """Escapes only what must be, since people read these patterns."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _pattern_for(values: Collection[str], *, alone: bool, few: bool) -> str:
    """Returns a pattern for some values and their like, such as `[0-9a-f]{8}`, or an empty text if none fits.

    A value that stands `alone` also keeps its length. If only `few` were drawn, the next may well be another word, or
    be a character longer or shorter.
    """
    if any(map(tags.TAG.search, values)):
        return _for_secrets(values)
    if all(map(ID.fullmatch, values)):
        return "[0-9A-Za-z-]{26,36}"
    if all(map(parse_time, values)):
        return _either({_form_of_time(value) for value in values})
    if _all_match(f"-?{_NUMBER}", values):
        signs = "".join(sign for sign in ".,:-" if sign in "".join(values))
        return f"[0-9{signs}]+"
    if placeholder := elapsed.placeholder_for(values):
        return placeholder
    if all(map(is_plain_words, values)):
        return _either(values) if len(values) < _OPEN_SET and not few else "[A-Za-z_-]+"
    return _for_generated(values, _count(set(map(len, values)), few) if alone else "+")


def _all_match(pattern: str, values: Collection[str]) -> bool:
    return all(re.fullmatch(pattern, value, re.ASCII) for value in values)


def _either(patterns: Collection[str]) -> str:
    return f"({'|'.join(sorted(patterns))})" if len(patterns) > 1 else min(patterns)


def _form_of_time(time: str) -> str:
    """Turns `3 May 2027` into `[0-9]+ [A-Za-z]+ [0-9]+`."""
    return re.sub("[0-9]+", "[0-9]+", re.sub("[A-Za-z]{3,}", "[A-Za-z]+", _escaped(time)))


def _for_secrets(values: Collection[str]) -> str:
    """Returns a pattern for values of which some are tags."""
    if _all_match(rf"{tags.PATTERN}|[^<]{{16,}}", values):
        return r"(<REDACTED:[^>]+>|[\w+/=-]{16,})"  # the next draw may fall short of opaque, and stand as it is
    return r"(<REDACTED:[^>]+>|[\w+/=-])+"  # a stand-in's echo, where the secret was too short to be looked for


def _for_generated(values: Collection[str], count: str) -> str:
    """Covers names with a number, such as `worker7`, and random strings."""
    is_hex = _all_match("[0-9a-f]{6,}", values)
    stem = re.match("[A-Za-z]{2,}(?=[0-9])", min(values))
    if stem and _all_match(f"{stem[0]}[0-9]+", values):
        return f"{stem[0]}[0-9]+"
    if is_hex:
        return f"[0-9a-f]{count}"
    return next((alphabet + count for alphabet in _ALPHABETS if _all_match(f"{alphabet}+", values)), "")


def _count(lengths: set[int], few: bool) -> str:
    """Returns a count such as `{8}` that allows the lengths which were seen, and those that are likely next."""
    shortest = min(lengths)
    if len(lengths) > 1:
        return f"{{{(shortest + 1) // 2},}}"
    return f"{{{max(shortest - 1, 1)},{shortest + 1}}}" if few else f"{{{shortest}}}"
