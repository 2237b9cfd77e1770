"""Takes values out of a finished file that proved secret only after they were written.

This is the one exception to append-only. The file is replaced only if a line changes. The swap is atomic, and every
line keeps its number.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from samewire.capture import Header, lines, replacing
from samewire.capture.cut_secrets import hide_cut_secrets
from samewire.capture.lines import EventLine
from samewire.events import Redacted, Request
from samewire.protocols import label_of
from samewire.vault import Vault

BLOCK = 64 << 10  # bytes of whole lines that are searched in one go, which is four times as fast as line by line


def clean_up(path: Path, vault: Vault, progress: Callable[[int, int], None]) -> int:
    """Redacts the file again with all that the vault knows by now, and returns how many lines changed."""
    if _has_several_runs(path):
        vault.recognise(partial(_texts, path))
    cleaner, size = _Cleaner(vault), path.stat().st_size
    with ExitStack() as stack:
        old, new = stack.enter_context(path.open("rb")), None
        lines_read = 0
        while block := old.readlines(BLOCK):
            cleaned = cleaner.clean(block)
            if not new and cleaner.changed_lines:  # the copy begins only now, with the lines so far
                temporary = stack.enter_context(replacing(path, lock_is_ours=True))
                new = stack.enter_context(temporary.open("wb"))
                new.writelines(islice(stack.enter_context(path.open("rb")), lines_read))
            if new:
                new.writelines(cleaned)
            lines_read += len(block)
            progress(old.tell(), size)
    return cleaner.changed_lines + hide_cut_secrets(path, lock_is_ours=True)


def _has_several_runs(path: Path) -> bool:
    with path.open("rb") as file:
        return any(line.startswith(b'{"kind":"header"') for line in islice(file, 1, None))


def _texts(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="replace") as file:
        yield from file


class _Cleaner:
    """Cleans the lines of one file, in order."""

    def __init__(self, vault: Vault) -> None:
        self.changed_lines = 0
        self._vault = vault
        self._changed_bodies: set[int] = set()  # the ids of this run's stored bodies that held a secret

    def clean(self, block: list[bytes]) -> list[bytes]:
        """Returns the lines without secrets. Most blocks are passed without being decoded."""
        if len(block) > 1 and not self._may_change(b"".join(block).decode("utf-8", "replace")):
            return block
        cleaned = [self._clean_line(line) for line in block]
        self.changed_lines += sum(new != old for new, old in zip(cleaned, block, strict=True))
        return cleaned

    def _may_change(self, text: str) -> bool:
        return bool(self._changed_bodies) or '"base64":' in text or self._vault.holds_secret(text)

    def _clean_line(self, line: bytes) -> bytes:
        text = line.decode("utf-8", "replace")
        if not self._may_change(text):
            return line
        try:
            record = lines.decode(line)
        except ValueError:  # torn by an earlier crash: it stays a torn line, with nothing in it
            return b"{\n" if self._vault.holds_secret(text) else line
        if isinstance(record, Header):
            self._changed_bodies.clear()
        if not isinstance(record, EventLine):
            return line
        event = self._clean_event(record, text)
        if event == record.event:
            return line
        if record.body_id and event.body != record.event.body:
            self._changed_bodies.add(record.body_id)
        return lines.encode(record._replace(event=event))

    def _clean_event(self, record: EventLine, text: str) -> Redacted:
        event = record.event
        if record.same_body in self._changed_bodies:  # its Content-Length would give away the secret's length
            event = event.with_header("content-length", "")
        if not self._vault.holds_secret(text) and not self._vault.holds_secret(event.body):
            return event
        event = self._vault.redact_again(event)
        if isinstance(event, Request) and event.label:  # a label can quote the path
            return event.replace(label=label_of(event))
        return event
