"""A service whose whole behaviour is SQL. Usage: sql_daemon.py SCRIPTS, with $PORT and $DATABASE.

SCRIPTS is a JSON list: what it runs at start-up, and then what it runs for each request in turn. What follows the word
LATER in a script runs after the answer, and what follows NEXT runs with the next request, as with a slow worker.
THEN parts statements that are sent one by one.
"""

import json
import os
import secrets
import socket
import sqlite3
import sys
import time
import uuid
from datetime import UTC, datetime


def connect(address):
    if address.startswith("postgres"):
        import psycopg

        return psycopg.connect(address, autocommit=True).execute
    database = sqlite3.connect(address, isolation_level=None)
    database.create_function("uuid", 0, lambda: str(uuid.uuid4()))
    database.create_function("now", 0, lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    database.create_function("token", 0, lambda: secrets.token_urlsafe(24))
    database.create_function("numbers", 1, lambda most: json.dumps([0] * secrets.randbelow(most)))
    database.execute("select * from sqlite_schema")
    return database.executescript


def main():
    with open(sys.argv[1]) as file:
        start_up, *scripts = json.load(file)
    run, waiting = connect(os.environ["DATABASE"]), ""
    run(start_up)
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as server:
        while True:
            with server.accept()[0] as client:
                if not client.recv(65536):
                    continue
                run(waiting)
                script, _, waiting = scripts.pop(0).partition("NEXT")
                script, _, later = script.partition("LATER")
                for statements in script.split("THEN"):
                    run(statements)
                client.sendall(
                    b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\n"
                    b"Content-Length: 2\r\n\r\n{}"
                )
            if later:
                time.sleep(0.03)
                run(later)


main()
