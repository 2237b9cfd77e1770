"""Remembers the password fields of the forms that the daemon served, so that what is typed into them is secret.

After `<input type="password" name="retype">`, a client's `retype` is a password in whatever format it is sent.
"""

import re

from samewire.bodies.layers import Field
from samewire.events.texts import CONTENT, TARGET
from samewire.model.lazy import regex
from samewire.vault.store.latest import Latest
from samewire.vault.store.spellings import unescaped

HINT = r"""(?i:type\\*["']?\s*[=:]\s*\\*["']?password)"""  # for RE2, and for `re`
SHORTEST = 4  # `p=2` is a page, even if some form calls its password `p`

_MAX_NAMES = 100
_FARTHEST = 1000  # characters between the type of a field and its name
_NAME_IN_A_TAG = regex(r"""(?i)(?<![\w-])(?:name|id)\s*=\s*(?:\\*["']([^"'\\]{1,100})|([\w.\[\]-]{1,100}))""")
_NAME_IN_AN_OBJECT = regex(r"""(?<![\w-])name\\*["']?\s*[=:]\s*\\*["']([^"'\\]{1,100})""")
_FORM = regex(r"""(?i)<form\b(?P<posts>[^>]*\bmethod\s*=\W{0,3}post)?""")
_LAST_KEY = regex(r"([^.\[\]]+)\]?\Z")


class PasswordFields:
    """The names of the fields, each with whether a browser would send it in the query."""

    def __init__(self) -> None:
        self._in_query = Latest[str, bool]()

    def note(self, text: str, position: int) -> None:
        """Takes a page that has a field's type at a position. A script or JSON may describe it as an object."""
        before = text[max(position - _FARTHEST, 0) : position]
        start = before.lower().rfind("<input")
        if start < 0 or "<" in before[start + 1 :]:
            start = max(before.rfind("<"), before.rfind("{"), 0)
        pattern, closing = (_NAME_IN_A_TAG, ">") if before.startswith("<", start) else (_NAME_IN_AN_OBJECT, "}")
        after = text[position : position + _FARTHEST].partition(closing)[0]
        forms = list(_FORM.finditer(text, max(position - 100 * _FARTHEST, 0), position))
        in_query = not (forms and forms[-1]["posts"])
        for found in pattern.finditer(before[start:] + after):
            name = unescaped(found[found.lastindex or 0])
            for each in (name, *_LAST_KEY.findall(name)):  # a script may post `user[word]` as {"user": {"word": ...}}
                self._in_query.put(each, in_query or self._in_query.get(each, False), _MAX_NAMES)

    def __bool__(self) -> bool:
        return bool(self._in_query)

    def named_in(self, root: Field) -> set[str]:
        """Returns the names that may stand in a client's body or query."""
        if not self._in_query or root.slot not in (TARGET, CONTENT):
            return set()
        plain = unescaped(root.value).replace("+", " ")
        names = (name for name, in_query in self._in_query.items() if in_query or root.slot == CONTENT)
        return {name for name in names if name in plain and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", plain)}

    def copy(self) -> "PasswordFields":
        twin = PasswordFields()
        twin._in_query = self._in_query.copy()
        return twin
