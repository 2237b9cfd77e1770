"""Checks the place of an output before the work begins, so that writing it neither fails nor loses anything.

A recording may be impossible to make again. So a trace replaces only a trace, and a baseline only a baseline.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from samewire.capture.files import cannot_write, reading, refuse_if_in_use
from samewire.capture.reader import Reader
from samewire.model.errors import Unverified

NOTHING, TRACE, BASELINE, RECORDING, OTHER = "nothing", "a trace", "a baseline", "a recorded capture", "something else"
DERIVED = "a capture that was made from other files"
_FORMAT_MARK = re.compile(rb'"kind": ?"header", ?"format": ?"samewire"')


def content_of(path: Path) -> str:
    """Says what writing to a path would replace. A device, a pipe and an empty file hold nothing."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return NOTHING
    try:
        header = Reader(path).header
    except Unverified:
        return RECORDING if _has_a_header(path) else OTHER
    if header.trace:
        return TRACE
    if header.evidence:
        return BASELINE
    return DERIVED if header.derived else RECORDING


def _has_a_header(path: Path) -> bool:
    """Recognises a capture that cannot be read, such as one of a later release, or one with merge markers."""
    try:
        with reading(path) as file:
            return bool(_FORMAT_MARK.search(file.read(4096)))
    except Unverified:
        return False


def prepare_output(path: Path, *replaceable: str) -> None:
    """Makes the folder of an output. Raises `Unverified` if the file holds anything but what is `replaceable`."""
    if os.path.isdir(path):
        raise Unverified(f"cannot write {path}: it is a folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Unverified(f"cannot write {path}: it is read-only")
    refuse_if_in_use(path)
    content = content_of(path)
    if content not in (NOTHING, *replaceable):
        raise Unverified(f"cannot write {path}: it holds {content}, which would be lost; remove it, or name another")


def prepare_derived(path: Path, sources: Sequence[Path]) -> None:
    """Does the same for a capture that is made from others. Of recordings and traces, it replaces only those."""
    is_a_source = any(same_file(path, source) for source in sources)
    prepare_output(path, BASELINE, DERIVED, OTHER, *([content_of(path)] if is_a_source else []))


def same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
