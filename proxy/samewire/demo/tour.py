"""`samewire demo`: record the shop, catch the regressions of its new build, and verify the unchanged one.

It runs the commands that it prints, and shows the gist of their reports, so that all fits one screen.
`python -m samewire.demo.tour FILE` only records, for `make baseline`.
"""

import contextlib
import os
import re
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from samewire.capture import replacing
from samewire.demo.shop import HOST, App, Shop, bank, call, server
from samewire.exits import guarded, say
from samewire.model.errors import Unverified
from samewire.replayer.ports import free_port

FOLDER = Path("samewire-demo")
BASELINE_BANK_PORT = 8733  # the Makefile's DEPENDENCY names it: a call is matched by its origin
STARTUP_SECONDS = 60
# Of a report: the head and the values of each difference, the noise, and the verdict.
_GIST = re.compile(r"(?m)^(?:\d+\. |  (?:recorded|candidate|rows) |Noise .*\n|Verdict: ).*")


def run() -> None:
    FOLDER.mkdir(exist_ok=True)
    say(f"== 1. Record two customers of a small shop, and its calls to a bank. The commands run in {FOLDER}/")
    dependency = _record(FOLDER / "capture.jsonl", _customers_and_shipping)
    (FOLDER / "seed.db").unlink(missing_ok=True)
    Shop("", "old", str(FOLDER / "seed.db")).database.close()
    shop = f"{shlex.quote(sys.executable)} -m samewire.demo.shop --bank http://{dependency.partition('=')[0]}"
    builds = {"old": shop, "new": f"{shop} --build new", "start": shop}
    others = {"state": {"SHOP_DB": "seed.db"}, "dependency": dependency, "settle": 0.2}
    text = yaml.safe_dump({"capture": "capture.jsonl", **builds, **others}, sort_keys=False, width=1000)
    (FOLDER / "samewire.yaml").write_text(text, "utf-8")
    say(
        "\n== 2. Compare two builds, each on its own copy of the database. samewire.yaml has the commands and the state"
    )
    _judge("compare --html new.html --trace new.trace --save-capture old.jsonl --save-rules noise.yaml", expected=1)
    say("\n== 3. Replay the old build's answers and rows to the unchanged build. Every token, id and time is new")
    _judge("replay old.jsonl --rules noise.yaml --html old.html --trace old.trace", expected=0)
    say(f"\nNo answer shows the wrong stock: only the rows do. The whole report is {FOLDER}/new.html")


def _record(capture: Path, clients: Callable[[str], None], bank_port: int = 0) -> str:
    """Replaces `capture` with a recording of the shop. Returns the value of `--dependency` that stood for the bank."""
    with (
        free_port() as front,
        free_port() as back,
        _serving(bank, bank_port) as bank_url,
        _serving_shop(f"http://{HOST}:{back}") as shop_url,
        tempfile.TemporaryDirectory() as confdir,  # mitmproxy's CA is not needed here: keep it out of the user's home
    ):
        capture.unlink(missing_ok=True)  # the recorder appends
        dependency = f"{HOST}:{back}={bank_url}"
        words = ["record", "--upstream", shop_url, "--listen", f"{HOST}:{front}", "--capture", capture.name]
        with _samewire([*words, "--dependency", dependency], capture.parent, "--set", f"confdir={confdir}") as recorder:
            for port in (front, back):
                _wait_for_port(port, recorder)
            clients(f"http://{HOST}:{front}")
    return dependency


def _customers(url: str) -> None:
    call(url, "GET /products")
    call(url, "GET /orders")
    right, wrong = secrets.token_urlsafe(12), secrets.token_urlsafe(12)
    for name, sku, quantity in [("ada", "anvil", 1), ("grace", "rope", 3)]:
        account = {"name": name, "password": right}
        call(url, "POST /users", account)
        call(url, "POST /login", account | {"password": wrong})
        token = call(url, "POST /login", account)["token"]
        order = call(url, "POST /orders", {"sku": sku, "quantity": quantity}, token)["id"]
        call(url, f"GET /orders/{order}", token=token)
        call(url, f"POST /orders/{order}/payment", token=token)
        call(url, "GET /orders", token=token)


def _customers_and_shipping(url: str) -> None:
    """Adds an answer with a random number, which a plain recording could not gate without a rule."""
    _customers(url)
    call(url, "GET /shipping")


def _judge(line: str, expected: int) -> None:
    with _samewire(line.split(), FOLDER, expected=expected) as command:
        command.wait()


@contextlib.contextmanager
def _samewire(words: list[str], folder: Path, *unprinted: str, expected: int = 0) -> Iterator[subprocess.Popen[bytes]]:
    """Prints a command and runs it, until the block ends. `unprinted` are arguments that would only distract.

    It then prints the gist of the output, or all of it if the exit code is not the expected one.
    """
    say(f"$ {shlex.join(['samewire', *words])}")
    argv = [sys.executable, "-m", "samewire", *words, *unprinted]
    environ = {name: value for name, value in os.environ.items() if not name.startswith("SAMEWIRE_")}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        subprocess.Popen(argv, cwd=folder, env=environ, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()
            code = process.wait()
            output.seek(0)
            for text in _GIST.findall(output.read()) if code == expected else [output.read()]:
                say(text)
    if code != expected:
        raise Unverified(f"the demo's {words[0]} gave exit {code}, and should give {expected}")


@contextlib.contextmanager
def _serving(app: App, port: int = 0) -> Iterator[str]:
    with server(app, port) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{HOST}:{httpd.server_port}"
        finally:
            httpd.shutdown()


@contextlib.contextmanager
def _serving_shop(bank_url: str) -> Iterator[str]:
    shop = Shop(bank_url, "old", ":memory:")
    with contextlib.closing(shop.database), _serving(shop) as url:
        yield url


def _wait_for_port(port: int, recorder: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + STARTUP_SECONDS
    while recorder.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.05)
    raise Unverified("the demo's recorder did not start")


def _baseline() -> int:
    baseline = Path(sys.argv[1])
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with replacing(baseline) as fresh:
        _record(fresh, _customers, bank_port=BASELINE_BANK_PORT)
    return 0


if __name__ == "__main__":
    sys.exit(guarded(_baseline))
