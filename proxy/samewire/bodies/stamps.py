"""PDF files and images, which are compared without the dates and ids that their writers stamp on them.

Redaction cannot see what is compressed, so that is shown only as a digest.
"""

import hashlib
import re
import zlib
from contextlib import suppress

from samewire.bodies.values import Format
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

MOST_BYTES = 64 << 20  # what opens to more is compared as it stands

_OPENING = regex("%PDF-|\udc89PNG|\udcff\udcd8\udcff")
_TIMESTAMP = regex(r"20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?", re.ASCII)
# In each of these, the one group is what stays.
_XMP = regex(r"""([<\s]xmp(?::(?:Create|Modify|Metadata)Date|MM:\w*ID))(?:=["'][^"']*|[^<>]{0,99}>.{0,99}?(?=</))""")
_EXIF_DATE = regex(r"\d{4}:\d\d:\d\d \d\d:\d\d:\d\d(\0)")
_PNG_DATE = regex(r"\A(tIME|..Xt(?:date:\w+|Creation Time)\0).*", re.S)
_PDF_STAMP = regex(  # with the lengths and offsets that a stamp shifts
    r"(/(?:CreationDate|ModDate)(?=\s*\()|/ID(?=\s*\[)|/(?:Length|First|Prev|Linearized)(?= \d)|^(?:start)?xref)"
    r"\s*(?:\([^()]{0,99}\)|\[\s*(?:<+[^<>]*>+\s*|\((?:\\.|[^\\)]){0,99}\)\s*){2}\]|1 /L [^<>]*|[\d\sfn]+(?<=[\d\s]))"
    r"|(?<=endobj)\s+",
    re.M | re.S,
)
_PDF_OFFSETS = regex(r"/Type\s*/XRef|/S \d")  # the streams that only say where objects are
_PDF_STREAM = regex(r"(?<=[>\s])stream\r?\n(.*?)(?:endstream|\Z)", re.S)


def recognises(text: str, media_type: str) -> bool:
    return bool(_OPENING.match(text))


def described(text: str) -> str:
    """Returns `the digest 9f86... and the times 2027-01-15T08:00:00Z`, whose times may move with the clock."""
    digest, times = hashlib.sha256(repr(_TIMESTAMP.split(text)).encode()).hexdigest(), _TIMESTAMP.findall(text)
    return f"the digest {digest}" + (f" and the times {', '.join(times)}" if times else "")


def tree(text: str) -> str:
    if text.startswith("%PDF"):
        return _pdf(text)
    pieces = _png_chunks(to_bytes(text)) if text.startswith("PNG", 1) else [text]
    pieces = [_EXIF_DATE.sub(r"\1", _XMP.sub(r"\1", _PNG_DATE.sub(r"\1", piece))) for piece in pieces]
    return f"an image with {described(repr(pieces))}"


def _png_chunks(data: bytes) -> list[str]:
    """Returns the signature, and the type and content of each chunk."""
    chunks, start = [to_text(data[:8])], 8
    while start < len(data):
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if zlib.crc32(data[start + 4 : end]).to_bytes(4) != data[end : end + 4]:
            raise ValueError("a damaged PNG")
        chunks.append(to_text(data[start + 4 : end]))
        start = end + 4
    return chunks


def _pdf(text: str) -> str:
    *pieces, last = _PDF_STREAM.split(text.removeprefix("%"))
    if "%%EOF" not in last:
        raise ValueError("a PDF that was cut short")
    lines, room = [], MOST_BYTES
    for before, stream in zip(pieces[::2], pieces[1::2], strict=True):
        head, opener = before.rpartition("endobj")[2], zlib.decompressobj()
        with suppress(zlib.error):
            stream = to_text(data := opener.decompress(to_bytes(stream), room + 1))
            room -= len(data)
            if room < 0 or not opener.eof:
                raise ValueError("a stream is too large, or was cut short")
        if "/ObjStm" in head:  # it begins with the offsets of the objects that it holds
            stream = _PDF_STAMP.sub(r"\1", stream.lstrip("0123456789 \r\n"))
        stream = "" if _PDF_OFFSETS.search(head) else _XMP.sub(r"\1", stream)
        lines += [_PDF_STAMP.sub(r"\1", before), f"a stream with {described(stream)}" if opener.eof else stream]
    return "\n".join([*lines, _PDF_STAMP.sub(r"\1", last)])


STAMPED = Format("PDF or image", tree, None)
