"""The tables of a database, from its catalog, and their rows as Python values.

Every row reaches us as the text of `to_json`, so it looks the same wherever it was read.
"""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from samewire.model.errors import Unverified
from samewire.state.interface import Change, Schema, Values
from samewire.state.postgres.server import Connection

USERS_SCHEMA = "nspname !~ '^pg_' and nspname not in ('information_schema', '_samewire')"

_CATALOG = f"""
    select c.oid, nspname, relname, relkind, relfilenode, pg_has_role(relowner, 'usage') as owned,
        coalesce(pg_partition_root(c.oid)::oid, c.oid) as root,
        (select count(*) = 2 from pg_trigger
            where tgrelid = c.oid and tgname ~ '^!samewire' and tgenabled = 'A') as logs,
        (select json_agg(json_build_array(
                attname, attnum, atttypid, array(select enumlabel from pg_enum where enumtypid = coalesce(e.oid, t.oid)
                    order by oid), a.xmin, 'byteaout'::regproc in (t.typoutput, e.typoutput),
                t.typoutput::text ~ '^int[248]out$' and (attidentity <> '' or exists (select from pg_attrdef
                    where (adrelid, adnum) = (c.oid, attnum) and pg_get_expr(adbin, 0) ~ 'nextval'))
            ) order by attnum)
            from pg_attribute a join pg_type t on t.oid = atttypid left join pg_type e on e.oid = t.typelem
            where attrelid = c.oid and attnum > 0 and not attisdropped) as columns,
        (select keys from pg_index, lateral (select (indkey::int2[])[:indnkeyatts - 1] as keys) k
            where indrelid = c.oid and indisunique and indisvalid and indpred is null and keys <@ array(
                select attnum from pg_attribute where attrelid = c.oid and attnotnull)
            order by not indisprimary, indnkeyatts, keys limit 1) as key,
        (select json_object_agg(conkey[1], confrelid) from pg_constraint
            where conrelid = c.oid and contype = 'f' and cardinality(conkey) = 1) as targets,
        array(select i.relname::text from pg_index join pg_class i on i.oid = indexrelid
            where indrelid = c.oid order by 1) as indexes
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p', 'f') and {USERS_SCHEMA} and (pg_has_role(relowner, 'usage') or not exists (
        select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e'))
    order by nspname, relname
"""


class Column(NamedTuple):
    name: str
    number: int
    type: str
    labels: list[str]  # of an enum
    version: str  # changes whenever the column is altered
    holds_bytes: bool
    counts: bool


class Part(NamedTuple):
    """Where rows are stored: a plain table, or one partition."""

    oid: int
    identifier: Identifier
    file: int  # changes whenever it is rewritten or truncated
    columns: dict[str, Column]
    owned: bool
    logs: bool  # both of our triggers are on


@dataclass
class Table:
    oid: int
    schema: Schema
    rows: Composable  # what follows `from`
    columns: dict[str, Column]
    parts: list[Part]

    def change(self, before: str | None, after: str | None) -> Change:
        old, new = self._values(before), self._values(after)
        if any(name not in row for row in (old, new) if row is not None for name in self.schema.key):
            return Change(self.schema._replace(key=(), counts_keys=False), old, new)  # it is older than the key
        return Change(self.schema, old, new)

    def _values(self, text: str | None) -> Values | None:
        if text is None:
            return None
        try:
            row: Values = _JSON.decode(text)
        except RecursionError:
            raise Unverified(f"a row of the table {self.schema.name} holds JSON that is nested too deeply") from None
        for name, column in self.columns.items():
            if column.holds_bytes and name in row:
                row[name] = _bytes(row[name])
        return row


def _integer(digits: str) -> int | Decimal:
    return int(digits) if len(digits) < 600 else Decimal(digits)  # Python refuses to read a very long int


_JSON = json.JSONDecoder(parse_float=Decimal, parse_int=_integer)


def _bytes(value: Any) -> Any:
    if isinstance(value, list):
        return [_bytes(item) for item in value]
    if isinstance(value, str) and value.startswith("\\x"):
        return bytes.fromhex(value[2:])
    return value


def read_tables(connection: Connection) -> dict[str, Table]:
    """Returns the tables by name. Those that an extension brought, and that are not ours to watch, are left out."""
    found = {row.oid: row for row in connection.execute(_CATALOG)}
    names = {oid: _name(found[row.root]) for oid, row in found.items()}
    tables = {names[oid]: _table(row, names) for oid, row in found.items() if oid == row.root}
    for oid, row in found.items():
        if row.relkind == "f":
            raise Unverified(f"the table {_name(row)} is a foreign one: its rows can be neither copied nor watched")
        if row.relkind == "r":
            part = Part(oid, Identifier(row.nspname, row.relname), row.relfilenode, _columns(row), row.owned, row.logs)
            tables[names[oid]].parts.append(part)
    return tables


def _name(row: Any) -> str:
    words = [row.relname] if row.nspname == "public" else [row.nspname, row.relname]
    return ".".join('"' + word.replace('"', '""') + '"' if "." in word else word for word in words)


def _columns(row: Any) -> dict[str, Column]:
    return {column[0]: Column(*column) for column in row.columns or ()}


def _table(row: Any, names: dict[int, str]) -> Table:
    columns = _columns(row)
    numbered = {column.number: name for name, column in columns.items()}
    key = tuple(numbered[number] for number in row.key or ())
    targets = {numbered[int(number)]: int(oid) for number, oid in (row.targets or {}).items()}
    references = {column: names[oid] for column, oid in targets.items() if oid in names}
    counts_keys = len(key) == 1 and columns[key[0]].counts
    schema = Schema(names[row.oid], tuple(columns), key, counts_keys, references, tuple(row.indexes))
    # A table that inherits from this one is a table of its own, and a partition is not.
    rows = SQL("{}" if row.relkind == "p" else "only {}").format(Identifier(row.nspname, row.relname))
    return Table(row.oid, schema, rows, columns, [])
