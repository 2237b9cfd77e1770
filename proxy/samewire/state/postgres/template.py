"""Our one copy of the source, of which each run gets a clone. Nothing else reads the source."""

import itertools
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.pq import ExecStatus
from psycopg.sql import SQL, Composed, Identifier

from samewire.model.errors import Unverified
from samewire.state.postgres.server import Connection, Server
from samewire.state.postgres.tables import Table, read_tables

CHUNK = SQL("substr(tidsend(ctid), 1, 3) || oidsend(tableoid)")  # names the 256 pages among which a row is stored
_PAUSE = 0.02  # seconds between two looks at a clone that is being made
_FILE_COPY_BYTES = 30_000_000  # above this, copying the files is quicker, although it costs two checkpoints

_DATABASE = """
    select to_json(d), pg_database_size(oid), datistemplate or pg_has_role(datdba, 'usage')
    from (select *, pg_encoding_to_char(encoding) as charset from pg_database) d where datname = current_database()
"""
_SETTINGS = """
    select unnest(setconfig), setrole from pg_db_role_setting join pg_database d on d.oid = setdatabase
    where datname = current_database() and setrole in (0, (select oid from pg_roles where rolname = session_user))
"""
_GRANTS = """
    select privilege_type, coalesce(rolname, 'public')
    from pg_database, aclexplode(coalesce(datacl, acldefault('d', datdba))) left join pg_roles r on r.oid = grantee
    where datname = current_database()
"""
_WAITING = "select from pg_locks where classid = 'pg_database'::regclass and objid = %s::oid and not granted"


class Template:
    def __init__(self, server: Server, source: Connection) -> None:
        """Reads what a clone does not inherit from its template."""
        # Only a superuser may create those that watch the server, such as pg_stat_statements. No service needs them.
        extensions = source.execute("select quote_ident(extname) from pg_extension where extname !~ '^pg_stat_'")
        self._extensions = [f"--extension={name}" for (name,) in extensions]
        self._server = server
        self._names = (f"{server.name}_{number}" for number in itertools.count())
        self._name = next(self._names)
        self._lock = threading.Lock()  # a database cannot be cloned while we are connected to it
        self._chunks: dict[int, dict[bytes, int]] = {}
        self._version = source.info.server_version
        self._source, self._size, may_clone = next(source.execute(_DATABASE))
        self._grants = source.execute(_GRANTS).fetchall()
        self.settings = sorted(map(tuple, source.execute(_SETTINGS)))
        self.tables = read_tables(source)
        # A clone keeps each table's owner, and only the owner can watch it. A restored table is ours.
        self._clones = may_clone and all(part.owned for table in self.tables.values() for part in table.parts)

    def make(self, lobby: Connection) -> None:
        if not (self._clones and self._clone_source(lobby)):
            self._restore_source(lobby)
        self._grant(lobby, self._name)
        with self.connected() as connection:
            self.tables = read_tables(connection)

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        with self._lock, closing(self._server.connect(self._name)) as connection:
            yield connection

    def chunks(self, table: Table) -> dict[bytes, int]:
        """Returns how many rows each chunk of a table holds."""
        if table.oid not in self._chunks:
            with self.connected() as connection:
                for each in self.tables.values():
                    query = SQL("select {}, count(*) from {} group by 1").format(CHUNK, each.rows)
                    self._chunks[each.oid] = dict(connection.execute(query).fetchall())
        return self._chunks[table.oid]

    def clone(self) -> str:
        """Makes a database that behaves like the source, and returns its name."""
        with self._lock, closing(self._server.connect(self._server.lobby)) as lobby:
            name = next(self._names)
            lobby.execute(self._cloning(name, self._name))
            self._grant(lobby, name)
            for setting, role in self.settings:
                _set(lobby, name, setting, bool(role))
        return name

    def _cloning(self, name: str, original: str) -> Composed:
        by_files = self._version >= 150000 and self._size > _FILE_COPY_BYTES
        statement = SQL("create database {} template {}" + (" strategy file_copy" if by_files else ""))
        return statement.format(Identifier(name), Identifier(original))

    def _grant(self, lobby: Connection, name: str) -> None:
        lobby.execute(SQL("revoke all on database {} from public").format(Identifier(name)))
        for privilege, role in self._grants:
            lobby.execute(
                SQL("grant {} on database {} to {}").format(SQL(privilege), Identifier(name), Identifier(role))
            )

    def _clone_source(self, lobby: Connection) -> bool:
        """Tries CREATE DATABASE ... TEMPLATE. That keeps users out of the source, so it is cancelled if one comes."""
        source = self._source["datname"]
        if lobby.info.dbname == source or self._server.has_users(lobby, source):
            return False
        with closing(self._server.connect(self._server.lobby)) as worker:
            # No thread waits for the answer: a signal could leave it behind, with its locks and its socket.
            worker.pgconn.send_query(self._cloning(self._name, source).as_bytes(worker))
            while worker.pgconn.is_busy():
                time.sleep(_PAUSE)
                if lobby.execute(_WAITING, [self._source["oid"]]).rowcount or self._server.has_users(lobby, source):
                    worker.cancel_safe()
                worker.pgconn.consume_input()
            answer = worker.pgconn.get_result()
        assert answer
        if answer.status == ExecStatus.COMMAND_OK:
            return True
        error = psycopg.errors.error_from_result(answer)
        if isinstance(error, psycopg.errors.QueryCanceled | psycopg.errors.ObjectInUse):
            return False
        raise error

    def _restore_source(self, lobby: Connection) -> None:
        source = self._source
        create = SQL("create database {} template template0 encoding {} lc_collate {} lc_ctype {}").format(
            Identifier(self._name), source["charset"], source["datcollate"], source["datctype"]
        )
        locale = source.get("datlocale") or source.get("daticulocale")
        providers = {
            "c": "locale_provider libc",
            "i": "locale_provider icu icu_locale {}" + (" icu_rules {}" if source.get("daticurules") else ""),
            "b": "locale_provider builtin builtin_locale {}",
        }
        provider = SQL(providers.get(source.get("datlocprovider"), "")).format(locale, source.get("daticurules"))
        lobby.execute(create + SQL(" ") + provider)
        self._grant(lobby, self._name)
        _dump_and_restore(self._server.keywords, source["datname"], self._name, self._extensions)
        with self.connected() as connection:
            connection.execute("analyze")


def _set(lobby: Connection, database: str, setting: str, for_role: bool) -> None:
    name, _, value = setting.partition("=")
    whose = "alter role session_user in database {}" if for_role else "alter database {}"
    try:
        with lobby.transaction():  # `from current` keeps a list such as `search_path` as it was written
            lobby.execute("select pg_catalog.set_config(%s, %s, true)", [name, value])
            lobby.execute(SQL(whose + " set {} from current").format(Identifier(database), Identifier(name)))
    except psycopg.errors.InsufficientPrivilege:
        # A setting such as `log_statement` changes no answer, and is left out. One such as `app.tenant` may.
        if "." in name:
            raise Unverified(
                f"the role may not give the copy the source's setting {name}; "
                f"a superuser can allow it with GRANT SET ON PARAMETER {name} TO {lobby.info.user}"
            ) from None


def _dump_and_restore(keywords: dict[str, str], source: str, target: str, flags: list[str]) -> None:
    if not (shutil.which("pg_dump") and shutil.which("psql")):
        raise Unverified("the database is in use or another role's, so copying it needs pg_dump and psql on the PATH")
    public = {key: value for key, value in keywords.items() if "password" not in key and "secret" not in key}
    source, target = (make_conninfo("", **public | {"dbname": name}) for name in (source, target))
    environment = {**os.environ, "PGPASSWORD": keywords.get("password", "")}
    left_out = ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-publications", "--no-subscriptions"]
    dump = ["pg_dump", "-w", "--lock-wait-timeout=60000", *left_out, *flags, "-d", source]
    writable = "set default_transaction_read_only = off"
    restore = ["psql", "-wXq", "-vON_ERROR_STOP=1", "-vVERBOSITY=terse", "-c", writable, "-f-", "-d", target]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(dump, env=environment, stdout=pipe, stderr=errors) as reader,
        subprocess.Popen(restore, env=environment, stdin=pipe, stdout=subprocess.DEVNULL, stderr=errors) as writer,
    ):
        assert reader.stdout and writer.stdin
        try:
            with suppress(BrokenPipeError), writer.stdin:
                # A newer pg_dump begins with a setting that an older server refuses.
                writer.stdin.write(reader.stdout.read(1024).replace(b"\nSET transaction_timeout = 0;", b""))
                shutil.copyfileobj(reader.stdout, writer.stdin)
            failed = writer.wait() or reader.wait()
        finally:
            reader.kill()
            writer.kill()
        if failed:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").splitlines()
            cause = next((line for line in lines if "error" in line.lower()), "".join(lines[-1:]))
            raise Unverified(f"the database is in use or another role's, and copying it with pg_dump failed: {cause}")
