"""Zip and tar archives, which include office documents, and compressed files. They are compared by the files they hold.

Redaction cannot see into an archive, so the tree must not show what a file says. It gives each file as a digest.
"""

import importlib
import io
import stat
import zipfile
from collections.abc import Iterator

from samewire.bodies.stamps import MOST_BYTES, described
from samewire.bodies.values import Format, Tree, gather
from samewire.model.lazy import regex
from samewire.model.text import to_bytes, to_text

_MOST_FILES = 10_000
# A compression's group is named for the module that opens it.
_OPENING = regex("(?s)(?P<zip>PK\3\4)|(?P<gzip>\x1f\udc8b)|(?P<bz2>BZh.1AY&SY)|(?P<lzma>\udcfd7zXZ)")


def recognises(text: str, media_type: str) -> bool:
    return bool(_OPENING.match(text)) or "\0ustar" in text[:263]


def tree(text: str) -> Tree:
    """Returns a description of each file by its name. Order, owners and modification times do not count."""
    kind = opening.lastgroup if (opening := _OPENING.match(text)) else None
    try:
        return gather(_zip_files(to_bytes(text)) if kind == "zip" else _tar_files(to_bytes(text), kind))
    except Exception as error:  # the libraries raise a dozen kinds of error for a damaged archive
        raise ValueError("not an archive that can be read") from error


def _zip_files(data: bytes) -> Iterator[tuple[str, str]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        _check_size([entry.file_size for entry in entries])
        for entry in entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("zipfile sets no limit to what the other methods put out")
            with archive.open(entry) as file:
                content = file.read(entry.file_size + 1)  # one more than there should be, to test the checksum
            yield entry.filename, _describe(0 if entry.is_dir() else entry.external_attr >> 16, content)
        if archive.comment:
            yield "#comment", to_text(archive.comment)


def _tar_files(data: bytes, compression: str | None) -> Iterator[tuple[str, str]]:
    """What is compressed and is no tar archive counts as one file."""
    import tarfile

    if compression:
        yield "#compression", compression
        data = importlib.import_module(compression).open(io.BytesIO(data)).read(MOST_BYTES + 1)
        _check_size([len(data)])
    if not data.startswith(b"ustar", 257):
        yield "#content", _describe(0, data)
        return
    with tarfile.TarFile(fileobj=io.BytesIO(data)) as archive:
        _check_size([entry.size for entry in archive])
        if len(data) % tarfile.BLOCKSIZE or data[archive.offset :].strip(b"\0"):
            raise ValueError("tarfile stops at a damaged header, and does not say so")
        for entry in archive:
            if entry.isfile() and (file := archive.extractfile(entry)):
                yield entry.name, _describe(entry.mode, file.read())
            else:
                yield entry.name, _describe(stat.S_IFLNK * bool(entry.linkname), entry.type + to_bytes(entry.linkname))


def _check_size(sizes: list[int]) -> None:
    if len(sizes) > _MOST_FILES or sum(sizes) > MOST_BYTES:
        raise ValueError("too large to open")


def _describe(mode: int, content: bytes) -> str:
    kind = "an executable file" if mode & stat.S_IXUSR else "a file"
    return f"{'a link' if stat.S_ISLNK(mode) else kind} with {described(to_text(content))}"


ARCHIVE = Format("archive", tree, None)
