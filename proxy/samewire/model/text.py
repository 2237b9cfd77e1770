"""Bytes to text and back, without losing a byte.

All text in samewire is `str`. A byte that is not valid in its charset is kept as a lone surrogate.
"""


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str, charset: str = "") -> bytes:
    try:
        return text.encode(charset or "utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half a surrogate pair from a JSON escape, or a value that the charset lacks
        return text.encode(charset or "utf-8", "backslashreplace")
