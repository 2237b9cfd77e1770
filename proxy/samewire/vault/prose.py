"""Values that a secret name announces in text that no format opens: prose, code, YAML, TOML, a command, CSV.

No state, only spans. No stretch of text is read twice, so the time is linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from samewire.model.shapes import is_plain_words
from samewire.vault.patterns import Span

_NAMED = re.compile(
    r"""(?<![\w$.\[\]-])(?:(?P<flag>--[a-z][\w-]{1,40}+) (?=[^\s=:-])"""
    r"""|(?P<name>[A-Za-z_-][\w.\[\]-]{0,80}+)(?:\\*+["'`]\]?|\*\*)?[ \t]{0,40}+(?::|=>?)(?!=|//))"""
)
_ASSIGNED = re.compile(r"(?:\*\*)?\s{0,40}+")
_BLOCK = re.compile(r"[|>][+-]?[ \t]*+\r?\n([ \t]++)(\S.*+(?:\n(?:\1.*+|\r?(?=\n)))*+)")
_ITEM = re.compile(r"""\s*+- ++(?![\w-]++:\s)["']?([^\r\n]*[^\s"'])["']?""")
_NEXT_KEY = re.compile(r"""#|- |["']?[\w.-]{1,80}+["']?(?::(?!\S)|=[^=\s]| +=)""")
_LONG_QUOTED = re.compile(r"""(\"{3}|'{3})\s*+((?s:.*?\S))(?:\s*+\1|\s*+\Z)""")
_QUOTED = re.compile(r"""(\[\s*+)?(\\*+)(["'`])((?:(?!\2\3)(?:[^\\\n]|\\.))*+)(?:\2\3(\s*+,\s*+)?)?""")
_REFERENCE = re.compile(r"[\[{]|\$(?:[{(]|[A-Za-z_]++\d?(?![^\s,;&)}:]))")  # to a value that stands elsewhere
_WORD = re.compile(r"""(?:(?i:bearer|basic|token) +)?([^\s,;&"'`<>()\]}\\]*+)(?=([^\r\n]{0,200}+))""")
_GRAPHQL = re.compile(r"\s*+(?:(?:query|mutation|subscription|fragment)\b[\w\s]*+|\{\s*+\w++\s*+)[({]")

_TITLE = r'(?:"[^"\n]{0,60}+"|[\w.-]++(?: [\w.-]++){0,2}+| [\w.-]++|)'
_TITLES = re.compile(rf"\ufeff?({_TITLE}([,;\t|]){_TITLE}(?:\2{_TITLE}){{0,500}}+)\r?\n")


class Named(NamedTuple):
    span: Span
    name: str
    codec: str = ""


def named(text: str, is_secret: Callable[[str], bool], from_server: bool) -> Iterator[Named]:
    yield from _columns(text, is_secret)
    position, graphql = 0, bool(_GRAPHQL.match(text))
    while label := _NAMED.search(text, position):
        position, name = label.end(), label["name"] or label["flag"]
        if not is_secret(name) or name.count("]") > name.count("["):  # `input[type=password]:focus`
            continue
        for span, codec in _values(text, label, from_server):
            position = max(position, span[1])
            if not (graphql and text[span[0] - 1] != '"' and text[span[0]].isalpha()):  # an alias, `token: jwt`
                yield Named(span, name, codec)


def _values(text: str, label: re.Match[str], from_server: bool) -> Iterator[tuple[Span, str]]:
    gap = _ASSIGNED.match(text, label.end())
    start = gap.end() if gap else label.end()
    if "\n" in text[label.end() : start] and _NEXT_KEY.match(text, start):
        while item := _ITEM.match(text, start):
            yield item.span(1), ""
            start = item.end()
    elif long := _BLOCK.match(text, start) or _LONG_QUOTED.match(text, start):
        yield (long.start(2), long.start(2) + len(long[2].rstrip())), ""
    elif quoted := _QUOTED.match(text, start):
        listed = quoted[1]
        while quoted:
            if quoted[4]:
                yield quoted.span(4), "json" if quoted[3] == '"' and not quoted[2] else ""
            quoted = _QUOTED.match(text, quoted.end()) if listed and quoted[5] else None
    elif not _REFERENCE.match(text, start) and (word := _WORD.match(text, start)):
        span, codec = _unquoted(text, label, word, from_server)
        if span[1] > span[0]:
            yield span, codec


def _unquoted(text: str, label: re.Match[str], word: re.Match[str], from_server: bool) -> tuple[Span, str]:
    """To the end of the line if the name begins it, as in a file of settings; else one word, or nothing."""
    (start, end), rest = word.span(1), word[2].rstrip()
    before = text[max(label.start() - 40, 0) : label.start()]
    if before.endswith(("?", "&")):
        return (start, end), "url"
    setting = not label["flag"] and not before.rpartition("\n")[2].strip(" \t-\ufeff")
    if from_server:  # which also sends messages and scripts
        setting = setting and " " not in rest and not rest.endswith((",", ";", ")"))
    if rest.startswith("(") and end - start < 200 and (not setting or label[0].endswith(" =")):
        return (start, start), ""  # a call
    if setting:
        return (start, end + len(rest)), ""
    if "=" not in label[0] and is_plain_words(word[1][:200].rstrip(".!:")):
        return (start, start), ""  # "Invalid token: expired"
    return (start, end - word[1].endswith(".")), ""


def _columns(text: str, is_secret: Callable[[str], bool]) -> Iterator[Named]:
    """The cells of a table under a secret title."""
    if not (head := _TITLES.match(text)):
        return
    cells = re.compile(rf' *+(?:"((?:[^"]++|"")*+)"|)([^{head[2]}\r\n]*+)(?:([{head[2]}])|\r?\n|\r|\Z)')
    titles = [cell[1] or cell[2] for cell in cells.finditer(head[1])]
    secret = {column: title for column, title in enumerate(titles) if is_secret(title)}
    column = 0
    for cell in cells.finditer(text, head.end()) if secret else ():
        if column in secret:
            yield Named(cell.span(1 if cell[1] else 2), secret[column])
        column = column + 1 if cell[3] else 0
