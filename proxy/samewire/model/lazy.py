"""Regular expressions that are compiled at their first use.

samewire has some hundreds, and one run needs few of them. Compiling all took a quarter of a command's start.
"""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)  # so this is not called for that name again
        return found


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Stands in for `re.compile` at the top of a module. Use the result's methods: `re`'s functions do not take it."""
    return cast(re.Pattern[str], _LazyPattern(source, flags))
