"""Finds the values that a secret name announces in text that no format opens: prose, code, YAML, TOML, a command.

It keeps no state. No stretch of text is read twice, so the time is linear.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from samewire.bodies.escapes import decode
from samewire.model.lazy import regex
from samewire.model.shapes import is_opaque, is_plain_words
from samewire.vault.find.names import describes
from samewire.vault.looks import Span, is_like_a_password, is_random

# `--flag value`, or a name that may be quoted or bold and is followed by `:`, `=` or `=>`.
_LABEL = regex(
    r"""(?<![\w$.\[\]-])(?:(?P<flag>--[a-z][\w-]{1,40}+) (?=[^\s=:-])"""
    r"""|(?P<name>[A-Za-z_-][\w.\[\]-]{0,80}+)(?:\\*+["'`]\]?|\*\*)?[ \t]{0,40}+(?::|=>?)(?!=|//))"""
)
_PADDED = regex(r"[A-Za-z0-9+/]++=\Z")
_GAP = regex(r"(?:\*\*)?\s{0,40}+")  # between a label and its value
_NEXT_ENTRY = regex(r"""#|- |["']?[\w.-]{1,80}+["']?(?::(?!\S)|=[^=\s]| +=)""")  # a comment, an item or a key
_YAML_ITEM = regex(r"""\s*+- ++(?![\w-]++:\s)["']?(?P<value>[^\r\n]*[^\s"'])["']?""")
_YAML_BLOCK = regex(r"[|>][+-]?[ \t]*+\r?\n([ \t]++)(?P<value>\S.*+(?:\n(?:\1.*+|\r?(?=\n)))*+)")
_TRIPLE_QUOTED = regex(r"""(\"{3}|'{3})\s*+(?P<value>(?s:.*?\S))(?:\s*+\1|\s*+\Z)""")
_QUOTED = regex(
    r"""(?P<list>\[\s*+)?(?P<escape>\\*+)(?P<quote>["'`])(?P<value>(?:(?!\2\3)(?:[^\\\n]|\\.))*+)"""
    r"""(?:\2\3(?P<comma>\s*+,\s*+)?)?"""
)
_REFERENCE = regex(r"[\[{]|\$(?:[{(]|[A-Za-z_]++\d?(?![^\s,;&)}:]))")  # to a value that stands elsewhere
_WORD = regex(r"""(?:(?i:bearer|basic|token) +)?(?P<word>[^\s,;&"'`<>()\]}\\]*+)(?=(?P<rest>[^\r\n]{0,200}+))""")
# In a query that selects fields, `token: jwt` gives a field another name, and holds no value.
_SELECTION = regex(r"\s*+(?:(?:query|mutation|subscription|fragment)\b[\w\s]*+|\{\s*+\w++\s*+)[({]")

# In MessagePack and CBOR a text follows a byte whose last five bits are its length.
_PACKED_NAME = regex(r"([b-w\x80-\U0010ffff])(?=([A-Za-z][\w-]{1,30}))", re.ASCII)

_LONGEST_BLOCK = 2000
_BRACKETED = regex(r"[\[{](?:[^\[\]{}]++|[\[{][^\[\]{}]*+[\]}])*+")
_INDENTED = regex(r"[ \t]*+\r?\n([ \t]++).*+(?:\n\1.*+)*+")
_MEMBER = regex(r"""(?:(?P<key>[\w-]++)["']?[ \t]*+(?::|=>?)[ \t]*+)?(?P<quote>["'`])(?P<value>[^\s"'`]*+)(?P=quote)""")
_SETTING = regex(r"""(?P<key>[\w-]++):[ \t]++["']?(?P<value>[^\s"']++)""")

_TITLE = r'(?:"[^"\n]{0,60}+"|[\w.-]++(?: [\w.-]++){0,2}+| [\w.-]++|)'
_TITLES = regex(rf"\ufeff?(?P<titles>{_TITLE}(?P<separator>[,;\t|]){_TITLE}(?:(?P=separator){_TITLE}){{0,500}}+)\r?\n")

_INLINE = r"(?:pre|code|span|b|i|em|strong|tt|kbd|samp|div|p|label)\b[^<>]{0,200}+"
_NEXT_CELL = regex(
    rf"(?i)(?:\s|</{_INLINE}>){{0,200}}+</(?:td|th|dt)>\s*+<(?:td|dd)\b[^<>]*+>(?:\s|<{_INLINE}>){{0,200}}+"
    r"(?P<content>[^<]*[^<\s])"
)
_QUOTED_CELL = regex(r"""b?(?P<quote>['"]|&\#x27;|&\#0?3[49];|&quot;|&apos;)(?P<value>.*)(?P=quote)""", re.S)
_ROW_NAME = regex(r"""['"]?([\w.-]++(?: [\w.-]++){0,2}+)['"]?:?""")


class Named(NamedTuple):
    """A value in a text, and the name that announces it."""

    span: Span
    name: str
    codec: str = ""


def named(text: str, is_secret: Callable[[str], bool], from_server: bool) -> Iterator[Named]:
    """Yields the values that follow a name for which `is_secret` holds."""
    is_selection = bool(_SELECTION.match(text))
    position = block_end = 0
    while label := _LABEL.search(text, position):
        position = label.end()
        name = label["name"] or label["flag"]
        if not is_secret(name) or name.count("]") > name.count("["):  # as in `input[type=password]:focus`
            continue
        if _is_padding(text, label.end()):
            continue
        if label.end() > block_end:
            members = list(below(text, label.end(), name))
            block_end = members[-1].span[1] if members else block_end
            yield from members
        for (start, end), codec in _values_after(label, from_server):
            position = max(position, end)
            is_alias = is_selection and text[start - 1] != '"' and text[start].isalpha()
            if not is_alias:
                yield Named((start, end), name, codec)


def _is_padding(text: str, end: int) -> bool:
    """Says that a label is only the end of random base64, as `Pw=` is in `nonce="hBsoezoDC+VMA3C5qtBq5pmg9Pw="`."""
    run = _PADDED.search(text, max(end - 100, 0), end)
    is_whole = run and (len(run[0]) % 4 == 0 or len(run[0]) == 100) and not text[end : end + 1].isalnum()
    return bool(run and is_whole and is_opaque(run[0]))


def after_packed_names(text: str, is_secret: Callable[[str], bool]) -> Iterator[Named]:
    """Yields all that follows each secret name in MessagePack or CBOR. Many bytes spell a short name by chance."""
    for found in _PACKED_NAME.finditer(text):
        name = found[2][: (length := ord(found[1]) % 32)]
        if len(name) == length and (length > 4 or found.end() < _LONGEST_BLOCK) and is_secret(name):
            yield Named((found.end() + length, len(text)), "password")


def below(text: str, start: int, name: str) -> Iterator[Named]:
    """Yields the secrets in the object, the list or the indented lines that follow a secret name, from `start` on."""
    end = start + _LONGEST_BLOCK
    if block := _BRACKETED.match(text, start + text.startswith(" ", start), end):
        members = _MEMBER.finditer(text, *block.span())
    elif block := _INDENTED.match(text, start, end):
        members = _SETTING.finditer(text, *block.span())
    else:
        return
    for member in members:
        is_key = text.startswith(":", member.end())
        if not is_key and not describes(member["key"] or "") and is_secret_below(name, member["value"]):
            yield Named(member.span("value"), name)


def is_secret_below(name: str, value: str) -> bool:
    """`credentials` and `password` hold secrets. Below `token` stand facts about one, so a value must be random."""
    return is_like_a_password(value) if name.lower().endswith(("s", "password")) else is_random(value)


def _values_after(label: re.Match[str], from_server: bool) -> Iterator[tuple[Span, str]]:
    text = label.string
    gap = _GAP.match(text, label.end())
    assert gap, "the pattern also matches nothing"
    start = gap.end()
    if "\n" in gap[0] and _NEXT_ENTRY.match(text, start):
        while item := _YAML_ITEM.match(text, start):
            yield item.span("value"), ""
            start = item.end()
    elif block := _YAML_BLOCK.match(text, start) or _TRIPLE_QUOTED.match(text, start):
        yield (block.start("value"), block.start("value") + len(block["value"].rstrip())), ""
    elif quoted := _QUOTED.match(text, start):
        yield from _quoted_values(quoted)
    elif not _REFERENCE.match(text, start) and (word := _WORD.match(text, start)):
        span, codec = _unquoted_value(label, word, from_server)
        if span[1] > span[0]:
            yield span, codec


def _quoted_values(first: re.Match[str]) -> Iterator[tuple[Span, str]]:
    """Yields a quoted value, and those after it if it begins a list."""
    quoted: re.Match[str] | None = first
    while quoted:
        if quoted["value"]:
            yield quoted.span("value"), "json" if quoted["quote"] == '"' and not quoted["escape"] else ""
        quoted = _QUOTED.match(first.string, quoted.end()) if first["list"] and quoted["comma"] else None


def _unquoted_value(label: re.Match[str], word: re.Match[str], from_server: bool) -> tuple[Span, str]:
    """Returns the rest of the line if that is a setting; else one word, or an empty span."""
    start, end = word.span("word")
    rest = word["rest"].rstrip()
    before = label.string[max(label.start() - 40, 0) : label.start()]
    if before.endswith(("?", "&")):
        return (start, end), "url"
    is_setting = not label["flag"] and _is_setting(before, rest, from_server)
    if rest.startswith("(") and end - start < 200 and (not is_setting or label[0].endswith(" =")):
        return (start, start), ""  # it calls a function
    if is_setting:
        return (start, end + len(rest)), ""
    if "=" not in label[0] and is_plain_words(word["word"][:200].rstrip(".!:")):
        return (start, start), ""  # as in "Invalid token: expired"
    if word["word"].endswith("."):
        end -= 1
    return (start, end), ""


def _is_setting(before: str, rest: str, from_server: bool) -> bool:
    """Says that a name begins its line, as in a file of settings. `rest` is the line after the value's first word."""
    if before.rpartition("\n")[2].strip(" \t-\ufeff"):
        return False
    is_message_or_code = " " in rest or rest.endswith((",", ";", ")"))
    return not (from_server and is_message_or_code)


def columns(text: str, is_secret: Callable[[str], bool]) -> Iterator[Named]:
    """Yields the cells of CSV that stand under a title for which `is_secret` holds."""
    head = _TITLES.match(text)
    if not head:
        return
    separator = head["separator"]
    cells = re.compile(
        rf' *+(?:"(?P<quoted>(?:[^"]++|"")*+)"|)(?P<bare>[^{separator}\r\n]*+)(?:(?P<more>[{separator}])|\r?\n|\r|\Z)'
    )
    titles = [cell["quoted"] or cell["bare"] for cell in cells.finditer(head["titles"])]
    secret_titles = {column: title for column, title in enumerate(titles) if is_secret(title)}
    if not secret_titles:
        return
    column = 0
    for cell in cells.finditer(text, head.end()):
        if column in secret_titles:
            yield Named(cell.span("quoted" if cell["quoted"] else "bare"), secret_titles[column])
        column = column + 1 if cell["more"] else 0


def next_cell(page: str, text: str, end: int) -> Named | None:
    """Returns the value in the next cell of a page's row, if `text`, which ends at `end`, is a cell with just a name.

    Unquoted words are no value: a manual has rows such as `password | string`.
    """
    name = _ROW_NAME.fullmatch(text)
    cell = _NEXT_CELL.match(page, end) if name else None
    if not name or not cell:
        return None
    if quoted := _QUOTED_CELL.fullmatch(page, *cell.span("content")):
        return Named(quoted.span("value"), name[1], "html")
    content = decode(cell["content"], "html")
    if " " in content or is_plain_words(content) or len(content) < 4:
        return None
    return Named(cell.span("content"), name[1], "html")
