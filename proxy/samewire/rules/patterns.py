"""Globs and regular expressions from a rule file. None of them can backtrack."""

import fnmatch
import re
from functools import lru_cache

import re2

from samewire.model.events import to_bytes, to_text

MASKED = "\ufffc"


@lru_cache(maxsize=4096)
def glob(text: str) -> re.Pattern[str]:
    """Only `*` is special, because form fields are named like `tags[]`."""
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", text)))


class Pattern:
    """RE2, on bytes because it refuses the lone surrogates that stand for binary data."""

    def __init__(self, text: str) -> None:
        options = re2.Options()
        options.log_errors = False  # or it also writes to stderr
        try:
            self._compiled = re2.compile(to_bytes(text), options)
        except re2.error as error:
            cause = to_text(error.args[0]) if isinstance(error.args[0], bytes) else error
            lacking = "; patterns have no lookaround or backreferences" * bool(re.search(r"\(\?<?[=!]|\\[1-9]", text))
            raise ValueError(f"bad pattern: {cause}{lacking}") from None

    def fits(self, text: str) -> bool:
        return bool(self._compiled.fullmatch(to_bytes(text)))

    def masked(self, text: str) -> str:
        return to_text(self._compiled.sub(lambda found: MASKED.encode() if found.group() else b"", to_bytes(text)))
