"""A shop with a login, generated ids, timestamps, and a bank that it calls. Its orders and stock are in SQLite.

    SHOP_DB=shop.db python -m samewire.demo.shop --port 8000 --bank http://127.0.0.1:9001 --build new

Without `SHOP_DB` the database is in memory. The new build has four regressions, marked below. The second shows only in
a call to the bank, the third looks like a fresh id, and the fourth shows only in the rows.
"""

import argparse
import http.client
import json
import os
import random
import secrets
import sqlite3
import threading
import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

HOST = "127.0.0.1"
PRICES = {"anvil": 19.99, "rope": 4.5}
NEAR_WAREHOUSE, FAR_WAREHOUSE = "7c1e4b90-3a5d-4f26-8e07-d94b2a6c51f3", "e2a86d14-b97f-4c03-a5d8-30f1c7e9b462"
SCHEMA = """
create table if not exists orders (
    id text primary key, user text, sku text, total real, paid integer, created_at text
);
create table if not exists stock (sku text primary key, units integer);
insert or ignore into stock values ('anvil', 12), ('rope', 40);
"""

Answer = tuple[int, Any]
App = Callable[[str, list[str], Any, str], Answer]  # method, path segments, JSON body, bearer token


class Shop:
    def __init__(self, bank: str, build: str, database: str = ":memory:") -> None:
        self.bank, self.new = bank, build == "new"
        self.passwords: dict[str, str] = {}
        self.sessions: dict[str, str] = {}
        self.database, self.lock = sqlite3.connect(database, check_same_thread=False), threading.Lock()
        self.database.row_factory = sqlite3.Row
        self.database.executescript(SCHEMA)

    def __call__(self, method: str, path: list[str], body: Any, token: str) -> Answer:
        with self.lock, self.database:  # a request is one transaction
            return self.answer(method, path, body, token)

    def answer(self, method: str, path: list[str], body: Any, token: str) -> Answer:
        user = self.sessions.get(token)
        orders = self.database.execute("select * from orders order by rowid").fetchall()
        mine = {row["id"]: dict(row, paid=bool(row["paid"])) for row in orders if row["user"] == user}
        match method, path:
            case "GET", ["products"]:
                return 200, [{"sku": sku, "price": price} for sku, price in PRICES.items()]
            case "GET", ["shipping"]:
                warehouse = FAR_WAREHOUSE if self.new else NEAR_WAREHOUSE  # regression 3
                return 200, {"warehouse_id": warehouse, "queue": len(orders), "load": round(random.random(), 4)}
            case "POST", ["users"]:
                self.passwords.setdefault(body["name"], body["password"])
                return 201, {"name": body["name"]}
            case "POST", ["login"]:
                return self.login(body["name"], body["password"])
            case _ if not user:
                return 401, {"error": "log in first"}
            case "POST", ["orders"]:
                return 201, self.order(user, body["sku"], body["quantity"])
            case "GET", ["orders"]:
                return 200, list(mine.values())
            case "GET", ["orders", id] if id in mine:
                total = mine[id]["total"]
                return 200, mine[id] | {"total": f"{total:.2f}" if self.new else total}  # regression 1
            case "POST", ["orders", id, "payment"] if id in mine:
                return 200, self.pay(mine[id])
        return 404, {"error": "not found"}

    def login(self, name: str, password: str) -> Answer:
        if self.passwords.get(name) != password:
            return 401, {"error": "wrong name or password"}
        token = secrets.token_urlsafe(32)
        self.sessions[token] = name
        return 200, {"token": token, "expires_at": _time(timedelta(hours=1))}

    def order(self, user: str, sku: str, quantity: int) -> dict[str, Any]:
        id, total = str(uuid.uuid4()), round(PRICES[sku] * quantity, 2)
        order = {"id": id, "user": user, "sku": sku, "total": total, "paid": False, "created_at": _time()}
        self.database.execute("insert into orders values (:id, :user, :sku, :total, :paid, :created_at)", order)
        taken = 1 if self.new else quantity  # regression 4
        self.database.execute("update stock set units = units - ? where sku = ?", (taken, sku))
        return order

    def pay(self, order: dict[str, Any]) -> dict[str, Any]:
        cents = int(order["total"] * 100) if self.new else round(order["total"] * 100)  # regression 2
        charge = call(self.bank, "POST /charges", {"order": order["id"], "cents": cents})
        self.database.execute("update orders set paid = 1 where id = :id", order)
        return {"order": order["id"], "receipt": charge["id"]}


def bank(method: str, path: list[str], body: Any, token: str) -> Answer:
    return 201, {"id": str(uuid.uuid4())}


def _time(ahead: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) + ahead).isoformat(timespec="seconds")


def call(url: str, line: str, body: Any = None, token: str = "") -> Any:
    """Sends a request such as `POST /orders` with a JSON body, and returns the JSON of the answer."""
    method, path = line.split()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)) as connection:
        if body is None:
            connection.request(method, path, headers=headers)
        else:
            connection.request(method, path, json.dumps(body).encode(), headers | {"Content-Type": "application/json"})
        return json.load(connection.getresponse())


def server(app: App, port: int = 0) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle_json(self) -> None:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            try:
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                status, value = app(self.command, self.path.strip("/").split("/"), body, token)
            except (KeyError, TypeError, ValueError):
                status, value = 400, {"error": "bad request"}
            data = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = handle_json

        def version_string(self) -> str:
            return "shop"  # the default names the version of Python

        def log_message(self, *_: Any) -> None:
            pass

    return ThreadingHTTPServer((HOST, port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The shop of `samewire demo`.")
    parser.add_argument("--port", type=int, default=os.environ.get("PORT", "8000"))
    parser.add_argument("--bank", required=True, metavar="URL")
    parser.add_argument("--build", choices=["old", "new"], default="old")
    arguments = parser.parse_args()
    shop = Shop(arguments.bank, arguments.build, os.environ.get("SHOP_DB", ":memory:"))
    server(shop, arguments.port).serve_forever()
