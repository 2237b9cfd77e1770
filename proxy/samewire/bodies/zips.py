"""Zip archives, which include office documents. They are compared by the files that they hold.

Redaction cannot see into an archive, so the tree must not show what a file says. It gives each file as a digest, and
beside it the file's timestamps, which may move with the clock.
"""

import hashlib
import io
import re
import stat
import zipfile

from samewire.bodies.values import Format, Tree, gather
from samewire.model.text import to_bytes, to_text

_MOST_FILES = 10_000
_MOST_BYTES = 64 << 20  # of all files together; a larger archive is compared as it is
_TIMESTAMP = re.compile(rb"20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:\d\d)?")


def recognises(text: str, media_type: str) -> bool:
    return text.startswith("PK\x03\x04")


def tree(text: str) -> Tree:
    """Returns a description of each file by its name. Order, modification times and compression do not count."""
    try:
        with zipfile.ZipFile(io.BytesIO(to_bytes(text))) as archive:
            entries = archive.infolist()
            if len(entries) > _MOST_FILES or sum(entry.file_size for entry in entries) > _MOST_BYTES:
                raise ValueError("too large to open")
            files = [(entry.filename, _describe(entry, _read(archive, entry))) for entry in entries]
            if archive.comment:
                files.append(("#comment", to_text(archive.comment)))
    except Exception as error:  # zipfile and its decompressors raise a dozen kinds of error for a damaged archive
        raise ValueError("not a zip archive that can be read") from error
    return gather(files)


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile sets no limit to what the other methods put out")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)  # one more than there should be, so that the checksum is tested


def _describe(entry: zipfile.ZipInfo, content: bytes) -> str:
    """Returns a text such as `a file with the digest 9f86... and the times 2027-01-15T08:00:00Z`."""
    digest = hashlib.sha256(repr(_TIMESTAMP.split(content)).encode()).hexdigest()
    mode = entry.external_attr >> 16
    kind = "a file"
    if stat.S_ISLNK(mode):
        kind = "a link"
    elif mode & stat.S_IXUSR and not entry.is_dir():
        kind = "an executable file"
    times = ", ".join(map(bytes.decode, _TIMESTAMP.findall(content)))
    return f"{kind} with the digest {digest}" + (f" and the times {times}" if times else "")


ZIP = Format("zip archive", tree, None)
