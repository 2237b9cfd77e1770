"""A digest of a database's definitions, rows and sequences. It holds no object id, so a rebuilt source has the same."""

import hashlib

from psycopg.sql import SQL, Identifier

from samewire.state.postgres.server import Connection
from samewire.state.postgres.tables import USERS_SCHEMA

# Objects from 16384 on were made after initdb.
_DEFINITIONS = """
    select row(pg_encoding_to_char(encoding), datcollate, datctype, to_json(d)->>'daticulocale',
        to_json(d)->>'datlocale', version())::text from pg_database d where datname = current_database()
    union all select row(oid::regclass, relkind, relpersistence, relrowsecurity, relacl, reloptions,
        pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid), obj_description(oid, 'pg_class'),
        array(select inhparent::regclass from pg_inherits where inhrelid = oid order by inhseqno),
        array(select row(attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attgenerated,
                attcollation::regcollation, pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))
            from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
            where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum))::text
        from pg_class c where oid >= 16384 and relnamespace <> 'pg_toast'::regnamespace
    union all select pg_get_indexdef(oid) from pg_class
        where oid >= 16384 and relkind in ('i', 'I') and relnamespace <> 'pg_toast'::regnamespace
    union all select row(conrelid::regclass, conname, pg_get_constraintdef(oid))::text
        from pg_constraint where oid >= 16384
    union all select pg_get_triggerdef(oid) || tgenabled::text from pg_trigger where not tgisinternal
    union all select pg_get_ruledef(oid) from pg_rewrite where oid >= 16384
    union all select pg_get_functiondef(oid) from pg_proc where oid >= 16384 and prokind <> 'a'
    union all select row(oid::regtype, format_type(typbasetype, typtypmod), typnotnull, typdefault,
        array(select enumlabel from pg_enum where enumtypid = t.oid order by enumsortorder))::text
        from pg_type t where typtype in ('e', 'd', 'r') and oid >= 16384
    union all select row(seqrelid::regclass, seqincrement, seqmin, seqmax, seqcache, seqcycle)::text from pg_sequence
    union all select p::text from pg_policies p
    union all select row(extname, extversion)::text from pg_extension
    union all select nspname from pg_namespace where nspname !~ '^pg_'
    union all select row(oid, sha256(lo_get(oid)))::text from pg_largeobject_metadata
"""
_HOLDERS = f"""
    select nspname, relname, relkind from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'm', 'S') and relispopulated and {USERS_SCHEMA} and has_table_privilege(c.oid, 'select')
    order by 1, 2
"""
# The order of the rows counts, since a query without `order by` shows it.
_ROWS = SQL("""
    select count(*), sum(hashtextextended(text, place))
    from (select (t.*)::text collate "C" as text, row_number() over () as place from only {} t) numbered
""")
_SEQUENCE = SQL("select last_value, is_called from {}")


def digest(connection: Connection, settings: list[str]) -> str:
    connection.execute("set max_parallel_workers_per_gather = 0")
    found = [*settings, *sorted(str(text) for (text,) in connection.execute(_DEFINITIONS))]
    for namespace, name, kind in connection.execute(_HOLDERS).fetchall():
        query = (_SEQUENCE if kind == "S" else _ROWS).format(Identifier(namespace, name))
        found.append(repr((namespace, name, *next(connection.execute(query)))))
    return hashlib.sha256(repr(found).encode()).hexdigest()
