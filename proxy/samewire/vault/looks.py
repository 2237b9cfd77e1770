"""Tells by its looks alone what a value is: opaque, random, a sentence, or nothing at all. It keeps no state."""

import base64
import re
from functools import lru_cache

from samewire.model.lazy import regex
from samewire.model.literals import as_ascii
from samewire.model.shapes import ID, is_opaque, is_plain_words, reads_like_words
from samewire.model.text import to_text

Span = tuple[int, int]

SHORTEST_RUN = 11  # the base64 of the shortest secret that is looked for
SHORTEST_OPAQUE = 22

_RUN = regex(r"[A-Za-z0-9+/_-]++={0,2}")
_RUN_OUTLINE = bytes(ord("x" if _RUN.match(chr(code)) else " ") for code in range(256))
_URL_SAFE_RUN = regex(rf"[A-Za-z0-9_-]{{{SHORTEST_OPAQUE},}}+={{0,2}}")
_ESCAPED_QUOTE = regex(r"(?<=\\)u002[27]|(?<=%)2[27]")  # in a script, it is no part of the string that it opens
_END_OF_A_HOST = regex(r"(?<=\.)(?:[a-z]{2,}|[a-z]?\d+)/")  # and not a signature after a dot
_TOKEN = regex(r"[\w+/=.:~-]{12,}", re.ASCII)
_UNBROKEN = regex(r"[A-Za-z0-9]{8,}")
_LETTER_THEN_DIGIT = regex(r"[A-Za-z][0-9]")
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/")
_NO_PASSWORD = regex(r"[/.#^<{\[]|\d{4}-\d\d-\d\d|.*(?:[\s]|://|\$\{|\{\{|@[\w-]+\.[A-Za-z])")
_LETTERS_AND_DIGITS = regex(r"(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9]{7,}")
_CHARACTER_CLASSES = tuple(map(regex, ("[a-z]", "[A-Z]", "[0-9]", r"[!#$%&*+=?@^~]")))
_NEVER_SECRET = regex(
    r"(?i)\s*|null|none|nil|undefined|nan|true|false|\[object Object\]|[*•●x.#-]{3,}"
    r"|\W?(?:redacted|hidden|filtered|masked)\W?|include|omit|same-origin"  # the last three: fetch's `credentials`
)
_SENTENCE = regex(r"[A-Z][a-z']*(?: [\w'’,()-]+){2,}[.!]")  # noqa: RUF001
_PHRASE = regex(r"(?:\(?(?:[^\W\d_]++(?:\W?[a-z]++)?|\d{1,4})[,.:!?)]{0,2}(?: |\Z))++")
_COMPLAINT = regex(
    r"(?i)\b(?:required|invalid|missing|expired|incorrect)\b|\b(?:is|are|be|must|should|not|too|your) |n't | password\b"
)


def is_never_secret(value: str) -> bool:
    """Says that a value is nothing, a word for nothing, or a mask. A change to or from one of these must be seen."""
    return len(value) < 64 and bool(_NEVER_SECRET.fullmatch(value))


def is_sentence(value: str) -> bool:
    """Says that a value is a message such as `can't be blank`, and not the random words of a pass phrase."""
    if len(value) >= 300:
        return False
    return bool(_SENTENCE.fullmatch(value) or (_COMPLAINT.search(value) and _PHRASE.fullmatch(value)))


def is_piece_of_text(value: str) -> bool:
    """Says that a value is a few characters, one word, or a word beside a space, such as ` anvil` or `.`."""
    word = value.strip(" \n.,:;!?")
    return len(word) <= 3 or (len(word) < 16 and word.isalpha() and (word != value or is_plain_words(word)))


def is_prose(value: str) -> bool:
    return is_plain_words(value) or (" " in value and not any(map(is_like_a_password, value.split())))


def is_random(value: str) -> bool:
    """Says that a value was drawn and not chosen: it is a UUID, or has 12 characters that are no name and no path."""
    if ID.fullmatch(value):
        return True
    if not _TOKEN.fullmatch(value) or ("/" in value and not (_RUN.fullmatch(value) and _can_be_base64(value))):
        return False
    return _has_random_part(value[:512])


def is_like_a_password(value: str) -> bool:
    """Says that a value is random, or mixes characters as `hunter2` and `Tulip-41` do, and `us-east-1` does not.

    A sentence, a time, a path, a link, a template and an e-mail address are none.
    """
    if len(value) < 6 or _NO_PASSWORD.match(value):
        return False
    classes = sum(bool(each.search(value)) for each in _CHARACTER_CLASSES)
    return classes >= 3 or bool(_LETTERS_AND_DIGITS.fullmatch(value)) or is_random(value)


@lru_cache(maxsize=4096)
def _has_random_part(text: str) -> bool:
    parts = _UNBROKEN.findall(text)
    return any(len(_LETTER_THEN_DIGIT.findall(part)) >= 3 or not reads_like_words(part) for part in parts)


def runs_in(text: str, shortest: int = SHORTEST_RUN) -> list[Span]:
    """Returns the long runs of characters from the base64 alphabets, without their padding.

    Every body is searched for them, and this is ten times as fast as a regular expression.
    """
    outline = as_ascii(text).translate(_RUN_OUTLINE) + b" "
    wanted = b"x" * shortest
    spans = []
    start = outline.find(wanted)
    while start >= 0:
        end = outline.find(b" ", start)
        spans.append((start, end))
        start = outline.find(wanted, end)
    return spans


def with_padding(text: str, run: Span) -> Span:
    """Returns a run together with the one or two `=` that follow it."""
    start, end = run
    after = text[end : end + 2]
    return start, end + len(after) - len(after.lstrip("="))


def opaque_spans(text: str, runs: list[Span] | None = None) -> list[Span]:
    """Returns where a text has opaque values. `runs` saves finding them again."""
    spans = []
    for run in runs_in(text, SHORTEST_OPAQUE) if runs is None else runs:
        if run[1] - run[0] >= SHORTEST_OPAQUE:
            spans += _opaque_parts(text, *with_padding(text, run))
    return spans


def _opaque_parts(text: str, start: int, end: int) -> list[Span]:
    """A run with `/` or `+` in it is one value if it can be base64, and else a path or words."""
    if quote := _ESCAPED_QUOTE.match(text, start):
        start = quote.end()
    run = text[start:end]
    if "/" not in run and "+" not in run:
        return [(start, end)] if is_opaque(run) else []
    if not _END_OF_A_HOST.match(text, start) and _can_be_base64(run) and is_opaque(run):
        return [(start, end)]
    return [part.span() for part in _URL_SAFE_RUN.finditer(text, start, end) if is_opaque(part[0])]


def _can_be_base64(run: str) -> bool:
    if "-" in run or "_" in run:
        return False
    return len(run) > 200 or not any(len(part) > 3 and is_plain_words(part) for part in run.split("/"))


def may_hold_random(text: str) -> bool:
    """Says that some value in a text may be one for which `is_random` holds."""
    words = {text[start:end] for start, end in runs_in(text, 8)}
    return any(len(word) > 512 or ID.search(word) or _has_random_part(word) for word in words)


def is_one_run(text: str) -> bool:
    """Says that a text is a single token, and no path or sentence that could hold one."""
    return bool(_RUN.fullmatch(text)) and ("/" not in text or _can_be_base64(text))


def from_base64(run: str) -> str:
    """Decodes a run of either alphabet, given without its padding."""
    if len(run) % 4 == 1:
        run = run[:-1]  # one character is less than a byte
    return to_text(base64.b64decode(run.translate(_TO_STANDARD_BASE64) + "=="))
