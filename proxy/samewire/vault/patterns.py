"""What a secret looks like in plain text: its format or its opacity. No state, only spans."""

import re
from collections.abc import Iterable, Iterator

import re2

from samewire.model import tags
from samewire.model.shapes import JWT_PATTERN, UUID, is_opaque, is_plain_words

Span = tuple[int, int]

_PREFIXES = (
    r"gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(?:live|test)_|whsec_|sk-|npm_|pypi-|hf_|AIza|ya29\.|shpat_"
)
_FORMATS = re.compile(
    rf"(?<![\w-])(?P<jwt>{JWT_PATTERN})"
    r"|(?P<pem>-----BEGIN [A-Z\d ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
    rf"|(?<![\w-])(?P<prefixed>(?:{_PREFIXES})(?=[\w-]{{0,64}}[0-9A-Z])[\w-]{{16,}}+|A[KS]IA[0-9A-Z]{{16}}(?!\w))"
    r"|://[^\s/:@<>\"']{0,200}+:(?P<password>[^\s/<>\"']{1,200})@"
    r"|\b[Bb]earer +(?P<bearer>(?=[\w.~+/-]{0,64}[0-9])[\w.~+/-]{8,}+=*+)(?![\"\w])",
    re.ASCII,
)
_PERSONAL = {
    "email": re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b"),
    "phone": re.compile(
        r"(?<![\w+:.-])(?:\+\d(?:[ ().-]{0,2}\d){7,14}|\(?\d{3}(?:\) ?|[ .-])\d{3}[ .-]\d{4})(?![\w-])"
    ),
    "card": re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,15}(?![\w-])"),
}
_RUN = re.compile(r"[A-Za-z0-9+/_-]++={0,2}")
_IN_RUN = bytes(ord("x" if _RUN.match(chr(code)) else " ") for code in range(256))
_URL_SAFE_RUN = re.compile(r"[A-Za-z0-9_-]{22,}+={0,2}")
_INNER_CAPITAL = re.compile(r".[A-Z]")
_NEVER = re.compile(
    r"(?i)\s*|null|none|nil|undefined|nan|true|false|\[object Object\]|[*•●x.#-]{3,}"
    r"|\W?(?:redacted|hidden|filtered|masked)\W?|include|omit|same-origin"  # the last three: fetch's `credentials`
)
_SENTENCE = re.compile(r"[A-Z][a-z']*(?: [\w'’,()-]+){2,}[.!]")  # noqa: RUF001
_PHRASE = re.compile(r"(?:\(?(?:[^\W\d_]++(?:\W?[a-z]++)?|\d{1,4})[,.:!?)]{0,2}(?: |\Z))++")
_COMPLAINT = re.compile(
    r"(?i)\b(?:required|invalid|missing|expired|incorrect)\b|\b(?:is|are|be|must|should|not|too|your) |n't | password\b"
)


def is_never_secret(value: str) -> bool:
    """Nothing, a word for nothing, or a mask. A change to or from one of these must be seen."""
    return len(value) < 64 and bool(_NEVER.fullmatch(value))


def is_sentence(value: str) -> bool:
    """Such as `This field is required.` or `can't be blank`, but not the random words of a pass phrase."""
    return len(value) < 300 and bool(
        _SENTENCE.fullmatch(value) or (_COMPLAINT.search(value) and _PHRASE.fullmatch(value))
    )


def formatted(text: str, personal: Iterable[str]) -> Iterator[tuple[Span, str]]:
    """Spans whose format says that they are secret, and the name of the format."""
    for found in _FORMATS.finditer(text):
        assert found.lastgroup
        yield found.span(found.lastgroup), found.lastgroup
    for name in personal:
        for found in _PERSONAL[name].finditer(text):
            if name != "card" or passes_luhn(re.sub(r"\D", "", found[0])):
                yield found.span(), name


def passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0


def _runs(text: str, shortest: int) -> Iterator[re.Match[str]]:
    """Of the base64 alphabets. Every body is searched for them, and this is ten times as fast as a pattern."""
    outline, wanted, position = text.encode("ascii", "replace").translate(_IN_RUN), b"x" * shortest, 0
    while (position := outline.find(wanted, position)) >= 0 and (run := _RUN.match(text, position)):
        yield run
        position = run.end()


def opaque_spans(text: str) -> list[Span]:
    """A run with `/` in it is one value if it can be base64, and else a path."""
    spans = []
    for found in _runs(text, 22):
        run = found[0]
        if "/" not in run and "+" not in run:
            if is_opaque(run):
                spans.append(found.span())
        elif _can_be_base64(run) and text[found.start() - 1 : found.start()] != "." and is_opaque(run):
            spans.append(found.span())
        else:
            spans += [part.span() for part in _URL_SAFE_RUN.finditer(text, *found.span()) if is_opaque(part[0])]
    return spans


def _can_be_base64(run: str) -> bool:
    if "-" in run or "_" in run:
        return False
    return len(run) > 200 or not any(len(part) > 3 and is_plain_words(part) for part in run.split("/"))


def base64_runs(text: str) -> Iterator[re.Match[str]]:
    for found in _runs(text, 11):
        if _INNER_CAPITAL.search(found[0]) and not UUID.fullmatch(found[0]):
            yield found


class Sieve:
    """Says quickly that a text has no secret name or format, and no escape that could hide one. It errs towards yes."""

    def __init__(self, names: Iterable[str], personal: bool) -> None:
        marks = [tags.MARK, "eyJ", "-----BEGIN", _PREFIXES, "A[KS]IA", r"://[^\s/]*:[^\s/]*@", "[Bb]earer "]
        marks += ["[?&#]code=|^code=", "grant_type"]  # see `names`
        escapes = [r"\\", "%[0-9a-fA-F]{2}", r"&#?\w+;", r"=\S*\+", "(?i:<input|<[a-z]+ type)"]
        pattern = "|".join([*marks, *escapes, *map(_name_pattern, names), *["."] * personal])
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        self._patterns = re2.Set.SearchSet(options)  # unlike `search`, a set never works out where the match is
        self._patterns.Add(pattern.encode())
        self._patterns.Compile()

    def suspects(self, text: str) -> bool:
        return bool(self._patterns.Match(text.encode("utf-8", "replace")))


def _name_pattern(glob: str) -> str:
    """The longest literal part of the glob. A short one must stand alone: `pin` is in `shipping`."""
    letters = re.sub(r"[\W\d_]", "", max(glob.split("*"), key=len)).lower()
    if not letters or not letters.isascii():
        return "."
    loose = "[^a-zA-Z]*".join(letters)
    if len(letters) > 4 or glob.endswith("*"):
        return f"(?i:{loose})"
    start = "" if glob.startswith("*") and not glob.startswith("*_") else "(?:^|[^a-z])"
    return f"(?:{start}(?i:{loose})|{letters[0].upper()}(?i:{loose[1:]}))(?:[^a-z]|$)"
