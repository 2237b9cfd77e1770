"""A PostgreSQL database as a source, and one run's copy of it."""

import ipaddress
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import psycopg

from samewire.model.errors import Unverified
from samewire.state.interface import Change, Copy, Schema, Source
from samewire.state.postgres import startup
from samewire.state.postgres.address import Address
from samewire.state.postgres.digest import digest
from samewire.state.postgres.log import Log
from samewire.state.postgres.relay import Relay
from samewire.state.postgres.server import Connection, Server, failing_as
from samewire.state.postgres.tables import read_tables
from samewire.state.postgres.template import Template

_MAY_CREATE = "select from pg_roles where rolname = current_user and (rolcreatedb or rolsuper)"
_SESSIONS = "select from pg_stat_database where datname = %s and sessions > %s"


@contextmanager
def postgres_source(url: str) -> Iterator[Source]:
    address = Address.parse(url)
    server = Server(address.keywords())
    with ExitStack() as stack:
        with failing_as("cannot read the database"), closing(server.connect()) as source:
            name, login = source.info.dbname, source.info
            if login.server_version < 140000:
                raise Unverified("the server must be PostgreSQL 14 or later")
            if not source.execute(_MAY_CREATE).rowcount:
                raise Unverified(f"the role {login.user} may not create databases: it needs ALTER ROLE ... CREATEDB")
            # Of several hosts we stay with this one, and `.pgpass` may give the password for the source alone.
            server.keywords |= {"host": login.host, "hostaddr": login.hostaddr, "port": str(login.port)}
            server.keywords["password"] = login.password
            template = Template(server, source)
        with failing_as(f"cannot copy the database {name}"):
            try:
                lobby = server.connect(server.lobby)
            except psycopg.OperationalError:
                server.lobby = name
                lobby = server.connect(name)
            stack.callback(lobby.close)
            stack.callback(server.drop_all)  # again, in case a signal comes in the middle of it
            stack.callback(server.drop_all)
            server.drop_left_behind(name)
            template.make(lobby)
        yield _Source(address, server, template)


class _Source(Source):
    def __init__(self, address: Address, server: Server, template: Template) -> None:
        self._address, self._server, self._template = address, server, template

    @contextmanager
    def copy(self) -> Iterator[Copy]:
        with ExitStack() as stack:
            with failing_as("cannot copy the database"):
                name = self._template.clone()
                stack.callback(self._drop, name)
                copy = _Copy(self._address.of_database(name), self._server, self._template, stack)
            yield copy

    def _drop(self, name: str) -> None:
        with suppress(psycopg.Error):  # `drop_all` tries again, and tells of a failure
            self._server.drop(name)

    def digest(self) -> str:
        with failing_as("cannot read the database"), self._template.connected() as connection:
            return digest(connection, [setting for setting, _ in self._template.settings])

    def secrets(self) -> list[str]:
        return sorted({*self._address.secrets(), self._server.keywords["password"]} - {""})


class _Copy(Copy):
    def __init__(self, address: Address, server: Server, template: Template, stack: ExitStack) -> None:
        self.address, self._name = address.url(), address.database
        self._server, self._template = server, template
        self._connection = stack.enter_context(closing(server.connect(self._name)))
        self._our_sessions = 1
        (self._born,) = next(self._connection.execute("select txid_current()"))
        self._log: Log | None = None
        self._relay: Relay | None = None
        if _may_relay(self._connection):
            info = self._connection.info
            self._relay = Relay(info.hostaddr or info.host, info.port, self._connection.pgconn.ssl_in_use)
            relayed = address.at(*stack.enter_context(self._relay.listening()))
            keywords: dict[str, Any] = {"connect_timeout": 10, **relayed.keywords(), "application_name": server.name}
            with suppress(psycopg.OperationalError):  # the server may insist on TLS, or on a client's certificate
                psycopg.connect(**keywords).close()
                self._our_sessions += 1
                self.address = relayed.url()

    def watch(self) -> Iterator[Change]:
        connection = self._connection
        with failing_as("cannot watch the copy of the database"):
            self._log = Log(connection)
            with connection.transaction():  # what this snapshot sees is compared, and all else is read from the log
                connection.execute("set transaction isolation level repeatable read")
                self._log.skip()
                for table in read_tables(connection).values():
                    yield from startup.differences(connection, table, self._template, self._born)

    def changes(self) -> Iterator[Change]:
        assert self._log, "watch() comes first"
        with failing_as("cannot read what was written to the copy of the database"):
            yield from self._log.read()

    def tables(self) -> list[Schema]:
        with failing_as("cannot read the copy of the database"):
            return [table.schema for table in read_tables(self._connection).values()]

    def was_opened(self) -> bool:
        with failing_as("cannot read the copy of the database"):
            # A session is counted at the latest when it ends, so those that are open are asked for first.
            if self._server.has_users(self._connection, self._name):
                return True
            return bool(self._connection.execute(_SESSIONS, [self._name, self._our_sessions]).rowcount)

    def statements(self) -> int:
        return self._relay.statements if self._relay else 0


def _may_relay(connection: Connection) -> bool:
    """A build in a container can reach another host, and not our relay. And TLS that was asked for must stay."""
    if not connection.info.hostaddr:  # a socket
        return True
    sslmode = next(option.val for option in connection.pgconn.info if option.keyword == b"sslmode")
    return ipaddress.ip_address(connection.info.hostaddr).is_loopback and sslmode in (b"disable", b"allow", b"prefer")
