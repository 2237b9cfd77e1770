"""A service whose every answer is `{}`. A request for `/NAME` runs its build's statements of that name."""

import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

MARKUP = '</script><img src="/x">\u202e'
SCHEMA = """
create table stock (sku text primary key, "<b>note</b>" text, a_shelf text, units integer);
insert into stock values ('rope', '', 'A', 9), ('anvil', '', 'B', 5);
create table audit (action text);
insert into audit values ('opened');
create table people (id integer primary key, phone text, fax text);
insert into people values (7, '555-0107', '');
create table counts (n integer primary key, units integer);
create table lofts (name text);
create table bulk (n integer);
"""
_COUNT = (
    "with recursive up(n) as (select 1 union select n + 1 from up where n < 40) insert into counts select n, {} from up"
)
BUILDS = {
    "old": {
        "start": "update stock set a_shelf = 'C' where sku = 'anvil'",
        "sell": "update stock set units = units - 3 where sku = 'rope'; insert into audit values ('sold')",
        "tidy": "delete from audit where action = 'opened'",
        "count": _COUNT.format(0) + "; insert into bulk select 1 from counts one, counts other",
    },
    "new": {
        "start": "update stock set a_shelf = 'C' where sku = 'anvil'; update people set phone = '';"
        "alter table people drop column fax; drop table lofts",
        "sell": "update stock set units = units - 1 where sku = 'rope'",
        "count": _COUNT.format("n = 40"),
        "look": f"insert into stock values ('nail', '{MARKUP}', 'D', 1)",
    },
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        database.executescript(build.get(self.path[1:], ""))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")

    do_POST = do_GET


if __name__ == "__main__":
    build, database = BUILDS[sys.argv[1]], sqlite3.connect(os.environ["DB"])
    database.executescript(build["start"])
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
