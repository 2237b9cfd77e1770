"""Hides the start of a secret that a daemon streamed in pieces.

`Dams`, `on-Wh` and `arf` show themselves as a password only in the last piece, which gets its tag. By then the first
two are written. So in the finished file they become `****` and `*****`, which the judge drops when it joins the text.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from samewire.capture import lines
from samewire.capture.files import replacing
from samewire.capture.lines import EventLine
from samewire.capture.records import Header
from samewire.events.pieces import CUT_TAG, Joiner, Piece, hide_cut_start
from samewire.model.text import to_text


def hide_cut_secrets(path: Path, *, lock_is_ours: bool = False) -> int:
    """Returns how many lines changed. The file is replaced only if one did, and every line keeps its number."""
    with path.open("rb") as file:
        numbers = {number for number, line in enumerate(file) if b":cut" in line and CUT_TAG.search(to_text(line))}
    if not numbers:
        return 0
    changed: dict[int, bytes] = {}
    for stream in _streams_with_a_cut(path, numbers):
        changed.update(_hidden_in(stream))
    if changed:
        with replacing(path, lock_is_ours=lock_is_ours) as out, path.open("rb") as old, out.open("wb") as new:
            new.writelines(changed.get(number, line) for number, line in enumerate(old))
    return len(changed)


def _messages(path: Path) -> Iterator[tuple[int, tuple[int, int], EventLine]]:
    """Yields each message with the number of its line, and with the run and exchange that name its stream."""
    run = 0
    with path.open("rb") as file:
        for number, line in enumerate(file):
            with suppress(ValueError):  # a line that a crash has torn
                record = lines.decode(line)
                if isinstance(record, Header):
                    run += 1
                elif isinstance(record, EventLine) and record.event.kind == "message":
                    yield number, (run, record.event.exchange), record


def _streams_with_a_cut(path: Path, numbers: set[int]) -> list[dict[int, EventLine]]:
    """Returns the messages, by line number, of each stream that has one of these lines."""
    wanted = {name for number, name, _ in _messages(path) if number in numbers}
    streams: defaultdict[tuple[int, int], dict[int, EventLine]] = defaultdict(dict)
    for number, name, record in _messages(path):
        if name in wanted:
            streams[name][number] = record
    return list(streams.values())


def _hidden_in(stream: dict[int, EventLine]) -> Iterator[tuple[int, bytes]]:
    """Yields the lines that change. Only pieces that the judge joins may, and a peer's message parts them."""
    pieces = {number: Piece(record.event, is_answer=False) for number, record in stream.items()}
    joiner = Joiner(set())
    for piece in pieces.values():
        if piece.event.sender == "daemon":
            joiner.learn_from(piece)
    earlier: list[Piece] = []
    for piece in pieces.values():
        if piece.event.sender == "peer":
            earlier = []
        elif piece.kind in joiner.kinds:
            hide_cut_start(piece, earlier)
            earlier.append(piece)
    for number, record in stream.items():
        event = pieces[number].with_texts()
        if event.body != record.event.body:
            yield number, lines.encode(record._replace(event=record.event.replace(body=event.body)))
