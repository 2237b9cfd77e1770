"""Globs and regular expressions from a rule file. None of them can backtrack."""

import fnmatch
import re
from functools import lru_cache

import re2

from samewire.model.elapsed import PLACEHOLDERS
from samewire.model.text import to_bytes, to_text

MASKED = "\ufffc"


@lru_cache(maxsize=4096)
def glob(text: str) -> re.Pattern[str]:
    """Compiles a glob. Only `*` is special, because form fields are named like `tags[]`."""
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", text)))


class Pattern:
    """A user's regular expression. It runs on bytes, because RE2 refuses the surrogates that stand for binary data."""

    def __init__(self, text: str) -> None:
        options = re2.Options()
        options.log_errors = False  # or it also writes to stderr
        for placeholder, pattern in PLACEHOLDERS.items():
            text = text.replace(placeholder, pattern)
        try:
            self._compiled = re2.compile(to_bytes(text), options)
        except re2.error as error:
            cause = to_text(error.args[0]) if isinstance(error.args[0], bytes) else str(error)
            if re.search(r"\(\?<?[=!]|\\[1-9]", text):
                cause = f"{cause}; patterns have no lookaround or backreferences"
            raise ValueError(f"bad pattern: {cause}") from None

    def fits(self, text: str) -> bool:
        """Says that the whole text matches."""
        return bool(self._compiled.fullmatch(to_bytes(text)))

    def masked(self, text: str) -> str:
        """Returns the text with `MASKED` in place of each match."""
        return to_text(self._compiled.sub(lambda found: MASKED.encode() if found.group() else b"", to_bytes(text)))
