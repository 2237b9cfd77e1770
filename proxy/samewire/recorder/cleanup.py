"""The one exception to append-only: takes out values that proved secret only after they were written.

The file is searched first, and is replaced only if a line changes. The swap is atomic, and every line keeps its number.
"""

import json
from pathlib import Path

from samewire.capture import lines, replacing
from samewire.protocols import label_of
from samewire.vault import Vault


def clean_up(path: Path, vault: Vault) -> int:
    """How many lines changed."""
    with path.open("rb") as old:
        if all(_cleaned(line, vault) == line for line in old):
            return 0
        old.seek(0)
        changed = 0
        with replacing(path) as temporary, temporary.open("wb") as new:
            for line in old:
                new.write(clean := _cleaned(line, vault))
                changed += clean != line
    return changed


def _cleaned(line: bytes, vault: Vault) -> bytes:
    text = line.decode("utf-8", "replace")
    if '"base64":' not in text and not vault.holds_secret(text):
        return line
    try:
        record = lines.checked(json.loads(text))
        if record["kind"] in ("header", "escape", "footer"):
            return line
        event = lines.event_of(record)
    except ValueError:  # torn by an earlier crash: it stays a torn line, with nothing in it
        return b"{\n" if vault.holds_secret(text) else line
    if not vault.holds_secret(text) and not vault.holds_secret(event.body):
        return line
    event = vault.redact_again(event)
    event.label = event.label and label_of(event)  # a label can quote the path
    return lines.event_line(event)
