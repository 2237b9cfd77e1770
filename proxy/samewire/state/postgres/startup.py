"""What a build did to the rows before it was ready: its copy against the template that the copy was cloned from."""

from collections.abc import Iterator
from itertools import groupby, repeat

from psycopg.sql import SQL, Composable, Identifier

from samewire.state.interface import Change
from samewire.state.postgres.server import Connection, failing_as, stream
from samewire.state.postgres.tables import Table
from samewire.state.postgres.template import CHUNK, Template

# The server does the comparing, since it can spill to disk. For each key, the old row comes before the new one.
_DIFFERENCES = SQL("""
    select key, shared, max(whole), sum(times) from (
        select key, shared, null as whole, -1 as times from pg_temp.source_rows
        union all select {key}, {shared}, {whole}, 1 from {rows} t where {where}
    ) both_sides group by key, shared having sum(times) <> 0 order by key collate "C", 4, shared collate "C"
""")


def differences(connection: Connection, table: Table, template: Template, born: int) -> Iterator[Change]:
    """Yields how a table differs from the template's. `born` is the id of a transaction from before the build began."""
    with failing_as(f"cannot watch the table {table.schema.name}"):
        old = template.tables.get(table.schema.name)
        if old is None:
            for (row,) in stream(connection, SQL("select to_json(t.*)::text from {} t").format(table.rows)):
                yield table.change(None, row)
        elif not _stored_alike(table, old):
            yield from _compared(connection, table, old, template, SQL("true"))
        elif touched := _touched_chunks(connection, table, template.chunks(old), born):
            yield from _compared(connection, table, old, template, SQL("{} = any({})").format(CHUNK, touched))


def _stored_alike(table: Table, old: Table) -> bool:
    """Says whether a row that nobody wrote is still where it was, and means the same. A clone keeps files' numbers."""
    for name in table.columns.keys() & old.columns.keys():
        now, then = table.columns[name], old.columns[name]
        if (now.number, now.type, now.labels[: len(then.labels)]) != (then.number, then.type, then.labels):
            return False
    return {(part.oid, part.file) for part in table.parts} == {(part.oid, part.file) for part in old.parts}


def _touched_chunks(connection: Connection, table: Table, old_counts: dict[bytes, int], born: int) -> list[bytes]:
    """Returns the chunks that have lost a row, or hold one that a transaction since `born` wrote."""
    is_new = SQL("age(xmin) between 0 and (select age({}::xid))").format(str(born % 2**32))
    counting = SQL("count(*), coalesce(bool_or({}), false) from {}").format(is_new, table.rows)
    # Most tables are untouched, and one count is three times as quick as a count for each chunk.
    if next(connection.execute(SQL("select {}").format(counting))) == (sum(old_counts.values()), False):
        return []
    chunks = connection.execute(SQL("select {}, {} group by 1").format(CHUNK, counting)).fetchall()
    untouched = {chunk for chunk, count, written in chunks if count == old_counts.get(chunk) and not written}
    return list({*old_counts, *(chunk for chunk, _, _ in chunks)} - untouched)


def _compared(
    connection: Connection, table: Table, old: Table, template: Template, where: Composable
) -> Iterator[Change]:
    names = [name for name in table.columns if name in old.columns]
    has_key = bool(table.schema.key) and set(table.schema.key) <= set(names)
    key = SQL("json_build_array({})::text").format(_listed(list(table.schema.key) if has_key else []))
    shared = SQL("(select to_json(s.*)::text from (select {}) s)").format(_listed(names))
    whole = SQL("null" if len(names) == len(table.columns) else "to_json(t.*)::text")

    connection.execute("create temporary table source_rows (key text, shared text)")
    out = SQL("copy (select {}, {} from {} t where {}) to stdout").format(key, shared, old.rows, where)
    with (
        template.connected() as source,
        source.cursor().copy(out) as reader,
        connection.cursor().copy("copy pg_temp.source_rows from stdin") as writer,
    ):
        for block in reader:
            writer.write(block)

    query = _DIFFERENCES.format(key=key, shared=shared, whole=whole, rows=table.rows, where=where)
    for _, rows in groupby(stream(connection, query), lambda row: row.key):
        gone = None
        for _, row, whole_row, times in rows:
            if times > 0 and gone:
                yield table.change(gone, row)
                gone = None
            elif times > 0:
                yield from repeat(table.change(None, whole_row or row), times)
            elif has_key and times == -1 and not gone:
                gone = row
            else:
                yield from repeat(table.change(row, None), -times)
        if gone:
            yield table.change(gone, None)
    connection.execute("drop table pg_temp.source_rows")


def _listed(names: list[str]) -> Composable:
    return SQL(", ").join(Identifier("t", name) for name in names)
