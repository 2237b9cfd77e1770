"""Our connections to a server, and the databases that we make there.

One samewire takes a random name, such as `samewire_1f0c7a52d94be306`. Its databases begin with that name, and its
connections carry it as their `application_name`. It holds one connection for as long as it runs. So a database
with such a name and no such connection was left behind, on whichever machine its maker ran.
"""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeAlias

import psycopg
from psycopg.rows import namedtuple_row
from psycopg.sql import SQL, Composed, Identifier

from samewire.model.errors import Unverified

Connection: TypeAlias = psycopg.Connection[Any]

# How a value is written as text, whatever the database, the role or the build's session have set.
FORMATS = (
    "set search_path = pg_catalog, pg_temp",
    "set timezone = 'UTC'",
    "set datestyle = 'ISO'",
    "set intervalstyle = 'iso_8601'",
    "set bytea_output = 'hex'",
    "set extra_float_digits = 1",
    "set lc_monetary = 'C'",
    "set row_security = off",  # a policy that would hide rows from us raises an error instead
)
_SESSION = """
    select set_config(name, case when name like '%timeout' then '0' else 'off' end, false) from pg_settings
    where name in ('statement_timeout', 'lock_timeout', 'idle_session_timeout', 'idle_in_transaction_session_timeout',
        'transaction_timeout', 'default_transaction_read_only', 'jit', 'synchronize_seqscans');
    set default_transaction_isolation = 'read committed'
"""
_LEFT_BEHIND = """
    select datname from pg_database
    where datname ~ '^samewire_[0-9a-f]{16}_[0-9]+$' and datname <> %s and pg_has_role(datdba, 'usage')
        and not exists (select from pg_stat_activity where application_name = left(pg_database.datname, 25))
"""


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turns an error into `Unverified`. The server's details are left out, since they can quote a row."""
    try:
        yield
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        raise Unverified(f"{what}: {' '.join(cause.split())}") from None
    except OSError as error:
        raise Unverified(f"{what}: {error.strerror}") from None


def stream(connection: Connection, query: str | Composed, values: dict[str, str] | None = None) -> Iterator[Any]:
    """Yields the rows of a query, of which only a few are in memory at a time."""
    with connection.transaction(), connection.cursor("samewire", scrollable=False) as cursor:
        yield from cursor.execute(query, values)


class Server:
    def __init__(self, keywords: dict[str, str]) -> None:
        self.name = f"samewire_{secrets.token_hex(8)}"
        self.keywords = {"connect_timeout": "10", **keywords, "application_name": self.name, "client_encoding": "UTF8"}
        self.lobby = "postgres"  # where we connect to make and drop databases

    def connect(self, database: str | None = None) -> Connection:
        keywords: dict[str, Any] = {**self.keywords, "dbname": database} if database else self.keywords
        connection = psycopg.connect(**keywords, autocommit=True, row_factory=namedtuple_row)
        try:
            connection.execute(";".join([*FORMATS, _SESSION]))
        except BaseException:
            connection.close()
            raise
        return connection

    def has_users(self, connection: Connection, database: str) -> bool:
        """Says whether anyone is connected to a database, other than we and the server's own workers."""
        users = "select from pg_stat_activity where datname = %s and usesysid is not null and application_name <> %s"
        return bool(connection.execute(users, [database, self.name]).rowcount)

    def drop_left_behind(self, source: str) -> None:
        with closing(self.connect(self.lobby)) as connection:
            for (name,) in connection.execute(_LEFT_BEHIND, [source]).fetchall():
                with suppress(psycopg.Error):  # it is no reason to fail this run
                    _drop(connection, name)

    def drop(self, name: str) -> None:
        with closing(self.connect(self.lobby)) as connection:
            _drop(connection, name)

    def drop_all(self) -> None:
        """Drops our databases. A signal may have left a statement running that makes one, so that is ended first."""
        others = "from pg_stat_activity where application_name = %s and pid <> pg_backend_pid() and leader_pid is null"
        ours = "select datname from pg_database where starts_with(datname, %s)"
        with failing_as(f"cannot drop the databases {self.name}_*"), closing(self.connect(self.lobby)) as connection:
            while connection.execute(f"select pg_terminate_backend(pid) {others}", [self.name]).rowcount:
                connection.execute("select pg_sleep(0.01)")
            for (name,) in connection.execute(ours, [self.name]).fetchall():
                _drop(connection, name)


def _drop(connection: Connection, name: str) -> None:
    # `WITH (FORCE)` would do both, but without a superuser it fails while autovacuum runs.
    sessions = "from pg_stat_activity where datname = %s and pg_has_role(usesysid, 'usage')"
    connection.execute(f"select pg_terminate_backend(pid) {sessions}", [name])
    connection.execute(SQL("drop database if exists {}").format(Identifier(name)))
