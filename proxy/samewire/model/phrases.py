"""Small phrases for messages and reports."""

import os
from collections.abc import Sequence

from samewire.model.lazy import regex

_UNUSUAL = regex(r"[^ -~]")


def plural(count: int, noun: str) -> str:
    """Returns a count with its noun, such as `1 step` or `1,200 steps`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Sequence[object], limit: int = 5) -> str:
    """Lists the first few names, as in `a, b and 3 more`."""
    listed = ", ".join(map(str, names[:limit]))
    return f"{listed} and {len(names) - limit:,} more" if len(names) > limit else listed


def ranges(numbers: Sequence[int], limit: int = 12) -> str:
    """Lists rising numbers briefly, as in `1-4, 7, 9-12`. After the first few runs come three dots."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    listed = ", ".join(f"{first}-{last}" if last > first else str(first) for first, last in runs[:limit])
    return f"{listed}, ..." if len(runs) > limit else listed


def shortened(text: str, limit: int) -> str:
    """Cuts a text that is longer than the limit, and shows that with three dots."""
    return f"{text[:limit]}..." if len(text) > limit else text


def shared_start(*texts: str) -> int:
    """Returns how many characters all the texts begin with."""
    return len(os.path.commonprefix(texts))  # noqa: RUF071 - these are no paths


def cut_alike(old: str, new: str, limit: int) -> tuple[str, str]:
    """Shortens two texts. If either is over the limit, both begin a little before the point at which they differ."""
    start = 0
    if max(len(old), len(new)) > limit:
        start = max(shared_start(old, new) - min(limit // 4, 200), 0)
    lead = "..." if start else ""
    return lead + shortened(old[start:], limit), lead + shortened(new[start:], limit)


def visible(text: str) -> str:
    """Puts text on one line, with an escape for each character that would not show, or that a terminal would obey."""
    return text if text.isprintable() else _UNUSUAL.sub(lambda found: _spelled(found[0]), text)


def _spelled(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # a byte that was not valid text
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]
