"""A small service on the database in $DB. A POST writes three rows, and a GET reads one.

Its argument, if any, is a statement to run at start-up.
"""

import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

if "://" in os.environ["DB"]:
    import psycopg

    database = psycopg.connect(os.environ["DB"])
else:
    database = sqlite3.connect(os.environ["DB"], check_same_thread=False)
    database.execute("pragma synchronous = off")


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_GET(self) -> None:
        self.answer("select total from orders where id = {}")

    def do_POST(self) -> None:
        self.answer(
            "insert into orders (customer, note, total) values (7, 'by the old harbour', 120)",
            "update orders set total = total + 1 where id = {}",
            "insert into audit (action, order_id) values ('paid', {})",
        )

    def answer(self, *statements: str) -> None:
        for statement in statements:
            database.execute(statement.format(int(self.path.rpartition("/")[2])))
        database.commit()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")


for migration in sys.argv[1:]:
    database.execute(migration)
    database.commit()
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
