"""A SQLite file or a folder as a source. It is read once, and each run gets a copy of what was read."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from samewire.model.errors import Unverified
from samewire.state.interface import Change, Copy, Schema, Source
from samewire.state.sqlite.addresses import Address
from samewire.state.sqlite.folders import Search, duplicate, scratch
from samewire.state.sqlite.mirror import Mirror, read, stamp, write
from samewire.state.sqlite.rows import Seed, Watcher, explained


@contextmanager
def file_source(address: Address) -> Iterator[Source]:
    with ExitStack() as stack:
        with explained(f"cannot copy {address.path}"):
            if not os.path.exists(address.path):
                if {"=", "@"} & set(str(address.path)):  # it may be `host=db password=...`, so it is not quoted
                    raise Unverified("it is no PostgreSQL URL, SQLite file or folder")
                raise Unverified(f"{address.path} does not exist")
            source = _Source(address, stack.enter_context(scratch()))
        yield source


class _Source(Source):
    def __init__(self, address: Address, folder: Path) -> None:
        self.address, self.is_folder = address, address.path.is_dir()
        self.seeds: dict[str, Seed] = {}  # by their paths in the folder; a file by itself has the empty name
        self.root = folder / "source" / "data"
        self.root.parent.mkdir()
        duplicate(address.path, self.root, self._read)
        if not self.is_folder and not self.seeds:
            if not self.root.exists() or self.root.stat().st_size:
                raise Unverified(f"{address.path} is not a SQLite database")
            self.seeds[""] = Seed(self.root, "")

    def _read(self, database: Path, path: Path) -> None:
        name = str(path.relative_to(self.root)) if self.is_folder else ""
        with explained(f"cannot copy {database}"):
            with path.open("w+b") as file, closing(Mirror(database, file)) as mirror:
                mirror.update()
                # In WAL mode SQLite lists the pages that each commit wrote. But a file in a folder may be an upload.
                if not self.is_folder:
                    write(file, b"\2\2", 18)
            self.seeds[name] = Seed(path, name)

    @contextmanager
    def copy(self) -> Iterator[Copy]:
        with ExitStack() as stack:
            with explained(f"cannot copy {self.address.path}"):
                copy = _Copy(self, stack.enter_context(scratch()), stack)
            yield copy

    def digest(self) -> str:
        """Times are left out, since each checkout of a repository has others."""
        digest = hashlib.sha256()
        with explained(f"cannot read the copy of {self.address.path}"):
            for path in sorted([self.root, *self.root.rglob("*")]):
                content = os.readlink(path) if path.is_symlink() else ""
                if not content and path.is_file():
                    with path.open("rb") as file:
                        content = hashlib.file_digest(file, "sha256").hexdigest()
                digest.update(ascii((str(path.relative_to(self.root)), path.lstat().st_mode, content)).encode())
        return digest.hexdigest()


class _Copy(Copy):
    def __init__(self, source: _Source, folder: Path, stack: ExitStack) -> None:
        self._source, self._stack = source, stack
        self._root = folder / "copy" / os.path.basename(os.path.normpath(source.address.path))
        self._mirrors = folder / "mirrors"
        self._root.parent.mkdir()
        self._mirrors.mkdir(0o700)
        self.address = source.address.at(self._root)
        if source.is_folder:
            shutil.copytree(source.root, self._root, symlinks=True)
        else:
            shutil.copy2(source.root, self._root)
        # These times are zeroed for `was_opened`. A read changes the file's, and a -wal file changes its folder's.
        for path in (self._root / name for name in source.seeds):
            os.utime(path, ns=(0, path.stat().st_mtime_ns))
        os.utime(self._root.parent, (0, 0))
        self._stamps = {name: stamp(self._root / name) for name in source.seeds}
        self._search = Search(self._root, {self._root / name for name in source.seeds}) if source.is_folder else None
        self._watchers: dict[str, Watcher] = {}

    def watch(self) -> Iterator[Change]:
        return self._look(search_now=True)

    def changes(self) -> Iterator[Change]:
        return self._look(search_now=False)

    def _look(self, search_now: bool) -> Iterator[Change]:
        with explained(f"cannot watch the copy of {self._source.address.path}"):
            found = self._search.found(search_now) if self._search else []
            for name in (*self._source.seeds, *(str(path.relative_to(self._root)) for path in found)):
                if name not in self._watchers:
                    seed = self._source.seeds.get(name) or self._empty_seed()
                    watcher = Watcher(self._root / name, name, seed, self._stamps.get(name), self._mirrors)
                    self._watchers[name] = self._stack.enter_context(closing(watcher))
        for watcher in self._watchers.values():
            yield from watcher.changes()

    def _empty_seed(self) -> Seed:
        (path := self._mirrors / "empty").touch()
        return Seed(path, "")

    def tables(self) -> list[Schema]:
        """Returns them as the last look found them, or before the first as the source has them."""
        databases = self._watchers.values() or self._source.seeds.values()
        return [table.schema for database in databases for table in database.tables.values()]

    def was_opened(self) -> bool:
        """A folder counts as opened if one of its databases was, or if it has none to tell by."""
        with explained(f"cannot watch the copy of {self._source.address.path}"):
            if not self._stamps or self._watchers.keys() - self._stamps.keys():
                return True
            was_touched = any(self._was_touched(name) for name in self._stamps)
            if not self._lacks_wal():
                return was_touched or not self._keeps_access_times()
            if was_touched:
                raise Unverified(
                    f"the build read its copy of {self._root.name}, but made no -wal file beside it, so its writes "
                    "cannot be seen. Give a container the folder that the copy is in, and not the file alone"
                )
            return False

    def _lacks_wal(self) -> bool:
        """Says whether a file in WAL mode never had a side file, though each connection to it makes one."""
        if self._source.is_folder or "immutable" in self._source.address.tail:
            return False
        return read(self._source.root, 19)[18:] == b"\2" and not self._root.parent.stat().st_mtime

    def _was_touched(self, name: str) -> bool:
        """Says whether the build wrote or read a database. We read one only after the build has changed its stamp."""
        path = self._root / name
        return stamp(path) != self._stamps[name] or path.stat().st_atime > 0 or not path.stat().st_size

    def _keeps_access_times(self) -> bool:
        (probe := self._mirrors / "probe").write_bytes(b"?")
        os.utime(probe, (0, 1))
        probe.read_bytes()
        return probe.stat().st_atime > 0
