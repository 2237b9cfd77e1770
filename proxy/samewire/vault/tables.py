"""Finds the cells that a secret name heads: a column of CSV, or a row of an HTML table, as on a debug page."""

import re
from collections.abc import Callable, Iterator

from samewire.bodies.escapes import decode
from samewire.model.lazy import regex
from samewire.model.shapes import is_plain_words
from samewire.vault.prose import Named

_TITLE = r'(?:"[^"\n]{0,60}+"|[\w.-]++(?: [\w.-]++){0,2}+| [\w.-]++|)'
_TITLES = regex(rf"\ufeff?(?P<titles>{_TITLE}(?P<separator>[,;\t|]){_TITLE}(?:(?P=separator){_TITLE}){{0,500}}+)\r?\n")

_INLINE = r"(?:pre|code|span|b|i|em|strong|tt|kbd|samp|div|p|label)\b[^<>]{0,200}+"
_NEXT_CELL = regex(
    rf"(?i)(?:\s|</{_INLINE}>){{0,200}}+</(?:td|th|dt)>\s*+<(?:td|dd)\b[^<>]*+>(?:\s|<{_INLINE}>){{0,200}}+"
    r"(?P<content>[^<]*[^<\s])"
)
_QUOTED = regex(r"""b?(?P<quote>['"]|&\#x27;|&\#0?3[49];|&quot;|&apos;)(?P<value>.*)(?P=quote)""", re.S)
_ROW_NAME = regex(r"""['"]?([\w.-]++(?: [\w.-]++){0,2}+)['"]?:?""")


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
    if quoted := _QUOTED.fullmatch(page, *cell.span("content")):
        return Named(quoted.span("value"), name[1], "html")
    content = decode(cell["content"], "html")
    if " " in content or is_plain_words(content) or len(content) < 4:
        return None
    return Named(cell.span("content"), name[1], "html")
