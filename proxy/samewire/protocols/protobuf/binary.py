"""Writes bytes as a string in which secrets and ids can be found, as they could not be in base64."""

from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

SHORT = 64  # bytes; binary data up to this length is usually an id or a digest

_PREFIX = "hex_"  # with its digits it makes one word, as an id must be
_HEX = regex(rf"{_PREFIX}((?:[0-9a-fA-F]{{2}})*+)")
_NOT_TEXT = regex("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")


def is_text(data: bytes) -> bool:
    """Says that bytes are UTF-8 with no control characters but tabs and line ends."""
    return not _NOT_TEXT.search(to_text(data))


def to_string(data: bytes) -> str:
    """Returns short binary data as `hex_00ff`, and any other as the text that it would be in a body."""
    if data.startswith(_PREFIX.encode()) or (len(data) <= SHORT and not is_text(data)):
        return _PREFIX + data.hex()
    return to_text(data)


def from_string(text: str) -> bytes:
    found = _HEX.fullmatch(text)
    return bytes.fromhex(found[1]) if found else to_bytes(text)
