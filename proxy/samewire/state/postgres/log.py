"""Triggers that write each changed row to a table of ours, and the reading of that log.

An entry names its transaction. A look reads the entries that its snapshot sees and the last one's did not, so a
transaction that commits late is still read, once. A table whose writes may have passed the triggers by, because it
is new, was rewritten, lost a partition or had them turned off, is logged whole, as inserts.
"""

import time
from collections.abc import Iterator

from psycopg import errors
from psycopg.sql import SQL

from samewire.model.errors import Unverified
from samewire.state.interface import Change
from samewire.state.postgres.server import FORMATS, Connection, failing_as, stream
from samewire.state.postgres.tables import Part, Table, read_tables

LOCK_SECONDS = 30  # how long a transaction of the build may keep us from adding a trigger

# The position in the write-ahead log orders the entries. A sequence would change the build's `lastval()`.
_CREATE = f"""
    create schema _samewire;
    create table _samewire.log (
        part oid, before text, after text, place tid, replaced tid,
        writer bigint default txid_current(), position pg_lsn default pg_current_wal_insert_lsn());
    create index on _samewire.log (writer);
    create function _samewire.log() returns trigger language plpgsql security definer {" ".join(FORMATS)} as $$
    begin
        if tg_op = 'TRUNCATE' then
            execute format(
                'insert into _samewire.log select $1, to_json(t.*) from only %s t', tg_relid::regclass) using tg_relid;
        else
            insert into _samewire.log values (
                tg_relid, to_json(old), to_json(new), new.ctid, case when pg_trigger_depth() > 1 then old.ctid end);
        end if;
        return null;
    end $$
"""
# Triggers fire in the order of their names, and ours must come before one that writes the row again.
# We give up a lock sooner than the server looks for deadlocks, so the build is never the one to lose.
_ATTACH = SQL("""
    set local lock_timeout = '200ms';
    create or replace trigger "!samewire rows" after insert or update or delete on {part}
        for each row execute function _samewire.log();
    create or replace trigger "!samewire truncate" before truncate on {part} execute function _samewire.log();
    alter table {part} enable always trigger "!samewire rows", enable always trigger "!samewire truncate";
    insert into _samewire.log select {oid}, null, to_json(t.*) from only {part} t where {whole}
""")
_UNREAD = """
    from _samewire.log where (writer between txid_snapshot_xmax(%(last)s) and txid_snapshot_xmax({now})
        or writer = any(array(select txid_snapshot_xip(%(last)s)))) and txid_visible_in_snapshot(writer, {now})
"""
_NEWS = f"""
    select txid_current_snapshot()::text, (select count(*) {_UNREAD.format(now="txid_current_snapshot()")}),
        (select sum(xmin::text::bigint) from pg_class where oid >= 16384 and relpersistence <> 't') as tables,
        (select sum(xmin::text::bigint) from pg_trigger) as triggers
"""
# A statement writes all its rows before the first trigger fires. So the user's trigger for one row can change another,
# whose own entry is still to come. That entry is moved before the one that `replaced` its version of the row.
_READ = f"""
    with unread as (select * {_UNREAD.format(now="%(now)s")})
    select part, before, after from unread left join (
        select part, replaced as place, before as after, min(position) as next from unread
        where replaced is not null group by 1, 2, 3
    ) nested using (part, place, after) order by least(position, next), position desc
"""


class Log:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._parts: dict[int, tuple[Table, Part]] = {}
        self._catalog: list[object] = []  # changes with any table, index or trigger
        connection.execute(_CREATE)
        self._attach(whole=False)
        self._last = self._snapshot()

    def skip(self) -> None:
        """Passes over all that the connection sees now."""
        self._last = self._snapshot()

    def read(self) -> Iterator[Change]:
        if self._snapshot() == self._last:  # no transaction has ended
            return
        now, unread, *catalog = self._news()
        if catalog != self._catalog:
            self._attach(whole=True)
            self._catalog = catalog
            now, unread, *_ = self._news()
        if unread:
            yield from self._entries(now)
        self._last = now

    def _snapshot(self) -> str:
        return str(next(self._connection.execute("select txid_current_snapshot()::text"))[0])

    def _news(self) -> tuple[str, int, object, object]:
        """Returns a snapshot, how many unread entries it sees, and two sums that change with the catalog."""
        # Not prepared: a plan that was made while the log was short would go on reading all of it.
        return tuple(next(self._connection.execute(_NEWS, {"last": self._last}, prepare=False)))

    def _entries(self, now: str) -> Iterator[Change]:
        for oid, before, after in stream(self._connection, _READ, {"last": self._last, "now": now}):
            table, _ = self._parts[oid]
            change = table.change(before, after)
            if (change.after or change.before or {}).keys() != table.columns.keys() and self._catalog:
                # A column was renamed or dropped, which `_catalog` does not show.
                self._catalog = []
                renewed = {table.oid: table for table in read_tables(self._connection).values()}
                self._parts = {key: (renewed.get(old.oid, old), part) for key, (old, part) in self._parts.items()}
                change = self._parts[oid][0].change(before, after)
            yield change

    def _attach(self, whole: bool) -> None:
        for table in read_tables(self._connection).values():
            for part in table.parts:
                if self._missed_writes(table, part):
                    with failing_as(f"cannot watch the table {table.schema.name}"):
                        self._add_triggers(table, part, whole)
                self._parts[part.oid] = table, part

    def _missed_writes(self, table: Table, part: Part) -> bool:
        if not part.logs or part.oid not in self._parts:
            return True
        old_table, old = self._parts[part.oid]
        versions = {column.number: column.version for column in old.columns.values()}
        altered = any(versions.get(column.number, column.version) != column.version for column in part.columns.values())
        lost_partitions = {each.oid for each in old_table.parts} - {each.oid for each in table.parts}
        return old_table.oid != table.oid or bool(lost_partitions) or (altered and old.file != part.file)

    def _add_triggers(self, table: Table, part: Part, whole: bool) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while time.monotonic() < deadline:
            try:
                self._connection.execute(_ATTACH.format(part=part.identifier, oid=part.oid, whole=whole))
                return
            except errors.LockNotAvailable:
                time.sleep(0.05)
            except errors.UndefinedTable:  # it was dropped or renamed meanwhile, and the next look will see that
                return
        raise Unverified(
            f"cannot watch the table {table.schema.name}: "
            f"the build wrote to it, and has not ended that transaction in {LOCK_SECONDS} s"
        )
