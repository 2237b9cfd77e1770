"""Private folders, copies of a user's folder, and the search for databases in one."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.state.sqlite.mirror import MAGIC, RECENT_NS, read

_PREFIX, _MARK = "samewire-state-", "made-by-samewire"


@contextmanager
def scratch() -> Iterator[Path]:
    """Yields a private folder. It is locked while in use, so one that is marked and not locked was left by a kill."""
    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_MARK}"):
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.getuid() and not mark.parent.is_symlink():
                with _locked(mark.parent):
                    _remove(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with _locked(folder):
        try:
            (folder / _MARK).touch()
            yield folder
        finally:
            _remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    """The mark goes last, so that the next run finishes a removal that was cut short."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)  # the build may have made it read-only
    with suppress(OSError):
        for path in folder.iterdir():
            shutil.rmtree(path, ignore_errors=True)
        if os.listdir(folder) in ([], [_MARK]):
            shutil.rmtree(folder)


def duplicate(source: Path, target: Path, copy_database: Callable[[Path, Path], None]) -> None:
    """Copies a file or folder with its modes and times, but writable for its owner.

    No link leads out of the copy: what such a link points at is copied in its place. Sockets and devices are left out.
    """
    copies = {source.resolve(): target}

    def copy(real: Path, path: Path) -> None:
        if real.is_dir():
            if target.is_relative_to(real) or real in source.resolve().parents:
                raise Unverified(f"{source} cannot be copied, since {real} holds it or its copy")
            path.mkdir()
            names = set(os.listdir(real))
            for name in sorted(names):
                database, _, suffix = name.rpartition("-")
                if suffix not in ("wal", "shm", "journal") or database not in names or not is_database(real / database):
                    place(real / name, path / name)
        elif not real.is_file():
            return
        elif is_database(real):
            copy_database(real, path)
        else:
            shutil.copyfile(real, path)
        status = real.stat()
        path.chmod(stat.S_IMODE(status.st_mode) | (0o700 if real.is_dir() else 0o600))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def place(entry: Path, path: Path) -> None:
        if entry.is_symlink():
            entry = Path(os.path.realpath(entry))
            for original, copied in copies.items():
                if entry.is_relative_to(original):
                    return path.symlink_to(os.path.relpath(copied / entry.relative_to(original), path.parent))
            if entry.exists():
                copies[entry] = path
        return copy(entry, path)

    copy(source.resolve(), target)


def is_database(path: Path) -> bool:
    return path.is_file() and read(path, 16) == MAGIC


class Search:
    """Finds the databases in a folder as they appear. It lists only folders that changed, and reads each file once."""

    def __init__(self, root: Path, known: set[Path]) -> None:
        self._known = set(map(str, known))  # reading these would look as if the build had opened them
        self._times: dict[str, int | None] = {str(root): None}  # each folder's, when it was listed
        self._files: dict[str, set[tuple[str, int]]] = {}  # each folder's names and inodes
        self._blank: set[str] = set()  # files that nothing was written to yet
        self._due = 0.0

    def found(self, now: bool) -> list[Path]:
        """Returns the new databases. A large folder is searched as seldom as twice a second, unless `now` is set."""
        if not now and time.monotonic() < self._due:
            return []
        began = time.thread_time()
        for folder in list(self._times):
            self._list(folder)
        databases = []
        for path in sorted(self._blank):
            start = read(path, 16) if os.path.isfile(path) else b"gone"
            if start == MAGIC:
                databases.append(Path(path))
            if start.strip(b"\0"):
                self._blank.remove(path)
        took = time.thread_time() - began
        self._due = time.monotonic() + (min(20 * took, 0.5) if took > 0.0005 and not now else 0)
        return databases

    def _list(self, folder: str) -> None:
        try:
            changed = os.stat(folder).st_ctime_ns
            if changed == self._times[folder]:
                return
            self._times[folder] = changed if time.time_ns() - changed > RECENT_NS else None
            entries = {(entry.path, entry.inode()): entry for entry in os.scandir(folder)}
        except (FileNotFoundError, NotADirectoryError):
            self._times[folder] = None
            return
        new = entries.keys() - self._files.get(folder, set())
        self._files[folder] = set(entries)
        for entry in (entries[each] for each in new):
            if entry.is_dir(follow_symlinks=False):
                self._times[entry.path] = None
                self._list(entry.path)
            elif entry.is_file(follow_symlinks=False) and entry.path not in self._known:
                self._blank.add(entry.path)
