"""Values that a client computes from the rest of a request, and that replay must therefore compute again.

This package holds the arithmetic. The vault notes at recording which of these values were right, and
`replayer/computing.py` computes those again. What was wrong stays wrong.
"""

import re

from samewire.events import Event


def noted_seconds(event: Event, key: str) -> float:
    """Returns a number of seconds from `Event.computed`. It is 0 where a file that was edited holds no such number."""
    note = event.computed.get(key, "")
    return float(note) if re.fullmatch(r"-?[0-9]{1,10}(?:\.[0-9]+)?", note) else 0.0
