"""The spellings of a path: `app.db`, `sqlite:///app.db`, `file:app.db?mode=rwc`, `jdbc:sqlite:app.db` and the like."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"[\w+:/]*?(?:sqlite[\w+]*|file):(?:/*file:)?")
_OTHER_URL = re.compile(r"[\w+:.-]+://")


class Address(NamedTuple):
    """An address, cut around its path."""

    head: str
    path: Path  # absolute
    tail: str

    def at(self, path: Path) -> str:
        """Spells another absolute path in the same way."""
        if self.head:
            return self.head + re.sub("[%?#]", lambda sign: quote(sign[0]), str(path)) + self.tail
        return f"{path}{self.tail}"


def parsed(address: str, folder: Path) -> Address | None:
    """Finds the path in an address, where a relative one begins in `folder`. Returns None if it holds no path."""
    scheme = _SCHEME.match(address)
    if not scheme and _OTHER_URL.match(address):
        return None
    head = scheme[0] if scheme else ""
    path, mark, options = address.removeprefix(head).partition("?")
    if head:
        path = unquote(path)
        if path.startswith("//"):
            head, path = head + "//", path[2:]
            # `sqlite:///data/app.db` is relative to SQLAlchemy, and absolute to most others: the file decides.
            is_relative = os.path.exists(folder / path[1:]) or not os.path.exists(path)
            if path.startswith("/") and is_relative and not head.endswith("file://"):
                head, path = head + "/", path[1:]
    elif os.path.exists(folder / address):
        path, mark, options = address, "", ""
    if not path:
        return None
    slash = "/" if path.endswith("/") else ""
    return Address(head, folder.absolute() / os.path.expanduser(path), slash + mark + options)
