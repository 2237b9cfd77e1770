"""Patterns for text that varies. A pattern covers only what varied, and is anchored on the text beside it.

It is as narrow as can be expected to hold on the next run: digits stay digits, and of two words, one stays.
Prose that differs is not noise, and gets no pattern.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from samewire.model import tags
from samewire.model.shapes import ID, ID_PATTERN, is_plain_words
from samewire.model.times import TIME_PATTERN, parse_time
from samewire.rules.patterns import MASKED

_LONGEST = 20_000  # characters; aligning is quadratic
_NEAR = 16  # two varying pieces this close share one pattern, or the first would use up the anchor of the second
_OPEN_SET = 3  # after this many different words in one place, expect another
_FRESH = re.compile(rf"{tags.PATTERN}|{ID_PATTERN}|{TIME_PATTERN}|{MASKED}")  # the judge may explain these itself
_NUMBER = r"[0-9]+(?:[.,:][0-9]+)*"
_TOKEN = re.compile(rf"{_FRESH.pattern}|{_NUMBER}(?=(?:[mnµu]?s|[kKMG]i?B)?(?![^\W_]))|[^\W_]+|.", re.S)
_JOINT = re.compile(r"[+/_=-][A-Za-z0-9+/_=-]{0,3}")  # what two random strings have in common by chance
_LEFT, _RIGHT = re.compile(r"[^\W\d_]{0,20}[^\w\n]{0,3}_?\Z"), re.compile(r"[^\w\n]{0,3}[^\W\d_]{0,20}")
_NOT_IN_PATTERNS = re.compile(rf"{_FRESH.pattern}|[\ud800-\udfff\n]")


class _Piece(NamedTuple):
    start: int  # in the recorded text
    end: int
    live_start: int
    live_end: int


def verbs_for(pairs: Iterable[tuple[str, str]], *, whole: bool, fresh_too: bool) -> list[str]:
    """`whole`: the texts are whole values, not lines or a body. `fresh_too`: their ids and times are noise too."""
    slots: dict[tuple[str, ...], list[set[str]]] = {}  # by the literal text around and between them
    for old, new in pairs:
        if max(len(old), len(new)) <= _LONGEST:
            pieces = _varying(old, new, fresh_too) or _varying(old, new, True)
            for literals, values in _clusters(old, new, pieces):
                for slot, seen in zip(slots.setdefault(literals, [set() for _ in values]), values, strict=True):
                    slot.update(seen)
    verbs = []
    for literals, seen_in in slots.items():
        classes = [_class(values, alone=literals == ("^", "$")) for values in seen_in]
        pattern = "".join(literal + each for literal, each in zip(literals, [*classes, ""], strict=True))
        if not all(classes):
            continue
        if literals == ("^", "$"):
            verbs += [f"matches {classes[0]}"] * whole
        else:
            by_line = not whole and (pattern.startswith("^") or pattern.endswith("$"))
            # A bare space at either end would go with the white space around the rule.
            verbs.append("mask " + "(?m)" * by_line + re.sub(r"\A\s|\s\Z", r"[\g<0>]", pattern))
    return verbs


def _varying(old: str, new: str, fresh_too: bool) -> list[_Piece]:
    sides = [list(_TOKEN.finditer(text)) for text in (old, new)]
    ours, theirs = ([MASKED if not fresh_too and _FRESH.fullmatch(t[0]) else t[0] for t in side] for side in sides)
    here, there = (
        [*(token.start() for token in side), len(text)] for side, text in zip(sides, (old, new), strict=True)
    )
    if [token.isalnum() for token in ours] == [token.isalnum() for token in theirs]:
        spans = [(at, at + 1, at, at + 1) for at in range(len(ours)) if ours[at] != theirs[at]]
    else:
        spans = [each[1:] for each in difflib.SequenceMatcher(None, ours, theirs).get_opcodes() if each[0] != "equal"]
    pieces: list[_Piece] = []
    for a, b, c, d in spans:
        piece = _Piece(here[a], here[b], there[c], there[d])
        if pieces and (pieces[-1].end == piece.start or _JOINT.fullmatch(old, pieces[-1].end, piece.start)):
            last = pieces.pop()
            piece = piece._replace(start=last.start, live_start=last.live_start)
        pieces.append(piece)
    return pieces


def _clusters(old: str, new: str, pieces: list[_Piece]) -> Iterator[tuple[tuple[str, ...], list[tuple[str, str]]]]:
    """Runs of pieces that are near each other: the patterns for the text around them, and both values of each."""
    bounds = [0, *(edge for piece in pieces for edge in piece[:2]), len(old)]
    gaps = [old[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    literals: list[str] = []
    values = []
    for index, piece in enumerate(pieces):
        before, after, last = gaps[index], gaps[index + 1], index == len(pieces) - 1
        if not literals:
            anchor = _anchor(_LEFT.search(_NOT_IN_PATTERNS.split(before)[-1]))
            literals.append("^" * (index == 0 and anchor == before) + _escaped(anchor))
        values.append((old[piece.start : piece.end], new[piece.live_start : piece.live_end]))
        if not last and len(after) <= _NEAR and not _NOT_IN_PATTERNS.search(after):
            literals.append(_escaped(after))
            continue
        anchor = _anchor(_RIGHT.match(_NOT_IN_PATTERNS.split(after)[0]))
        literals.append(_escaped(anchor) + "$" * (last and not after))
        if any(literals):
            yield tuple(literals), values
        literals, values = [], []


def _anchor(found: re.Match[str] | None) -> str:
    return found[0] if found else ""


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def _class(values: Collection[str], alone: bool) -> str:
    """A pattern for these values and their like, or nothing."""

    def each(pattern: str) -> bool:
        return all(re.fullmatch(pattern, value) for value in values)

    if any(map(tags.TAG.search, values)):
        if all(tags.TAG.fullmatch(value) or len(value) >= 16 for value in values) and each(rf"{tags.PATTERN}|[^<]+"):
            return r"(<REDACTED:[^>]+>|[\w+/=-]{16,})"  # the next draw may fall short of opaque, and stand as it is
        return r"(<REDACTED:[^>]+>|[\w+/=-])+"  # a stand-in's echo, where the secret was too short to be looked for
    if all(map(ID.fullmatch, values)):
        return "[0-9A-Za-z-]{26,36}"
    if all(map(parse_time, values)):
        shapes = {re.sub("[A-Za-z]{3,}", "[A-Za-z]+", _escaped(value)) for value in values}
        return _either({re.sub("[0-9]+", "[0-9]+", shape) for shape in shapes})
    if each(f"-?{_NUMBER}"):
        return f"[0-9{''.join(sign for sign in '.,:-' if any(sign in value for value in values))}]+"
    if all(map(is_plain_words, values)):
        return _either(values) if len(values) < _OPEN_SET else "[A-Za-z_-]+"
    if (stem := re.match("[A-Za-z]{2,}(?=[0-9])", min(values))) and each(f"{stem[0]}[0-9]+"):
        return f"{stem[0]}[0-9]+"
    lengths = set(map(len, values))
    count = "+" if not alone else f"{{{min(lengths)}}}" if len(lengths) == 1 else f"{{{(min(lengths) + 1) // 2},}}"
    if each("[0-9a-f]{6,}"):
        return f"[0-9a-f]{count}"
    return (
        rf"[\w+/=-]{count}" if each(r"(?a)[\w+/=-]+") else rf"[\w+/=.:~-]{count}" if each(r"(?a)[\w+/=.:~-]+") else ""
    )


def _either(patterns: Collection[str]) -> str:
    return f"({'|'.join(sorted(patterns))})" if len(patterns) > 1 else min(patterns)
