"""`samewire demo`: record the shop, verify the same build, and catch a new one, by replay and by `compare`.

It runs the commands that it prints. `python -m samewire.demo.tour FILE` only records, for `make baseline`.
"""

import contextlib
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from samewire.capture import replacing
from samewire.demo.shop import HOST, App, Shop, bank, call, server
from samewire.exits import guarded, say
from samewire.model.errors import Unverified

FOLDER = Path("samewire-demo")
BASELINE_BANK_PORT = 8733  # the Makefile's DEPENDENCY names it: a call is matched by its origin
STARTUP_SECONDS = 60


def run() -> None:
    FOLDER.mkdir(exist_ok=True)
    capture = FOLDER / "capture.jsonl"
    say("== 1. Record two customers, and the shop's calls to its bank")
    bank_url = _record(capture, _customers)
    say("\n== 2. Replay to the same build. Every token, id and time is new, and there is no bank")
    _replay(capture, bank_url, "old", expected=0)
    say("\n== 3. Replay to a build with two regressions. One shows only in a call to the bank")
    _replay(capture, bank_url, "new", expected=1)
    say("\n== 4. Record staging as it is: three customers at once, and orders that no other instance has")
    staging = FOLDER / "staging.jsonl"
    _record(staging, _customers_at_once, orders=[("bob", "anvil", 2)] * 5)
    say("\n== 5. Compare the two builds on them, with no rule file. Noise is inferred, and a stored id is exact")
    _compare(staging)
    say(f"\nThe same build was verified, and the new one diverged. The captures, traces and reports are in {FOLDER}/.")


def _record(
    capture: Path, clients: Callable[[str], None], orders: Iterable[tuple[str, str, int]] = (), bank_port: int = 0
) -> str:
    """Replaces `capture` with a recording of a shop that already has `orders`. Returns the URL that the bank had."""
    front, back = _free_ports()
    shop = Shop(f"http://{HOST}:{back}", "old")
    for order in orders:
        shop.order(*order)
    with (
        _serving(bank, bank_port) as bank_url,
        _serving(shop) as shop_url,
        tempfile.TemporaryDirectory() as confdir,  # mitmproxy's CA is not needed here: keep it out of the user's home
    ):
        capture.unlink(missing_ok=True)  # the recorder appends
        words = ["record", "--upstream", shop_url, "--listen", f"{HOST}:{front}", "--capture", str(capture)]
        words += ["--dependency", f"{HOST}:{back}={bank_url}"]
        with _samewire(words, "--set", f"confdir={confdir}") as recorder:
            for port in (front, back):
                _wait_for_port(port, recorder)
            clients(f"http://{HOST}:{front}")
    if recorder.returncode:
        raise Unverified(f"the demo's recorder ended with exit {recorder.returncode}")
    return bank_url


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


def _customers_at_once(url: str) -> None:
    def shop(name: str) -> None:
        account = {"name": name, "password": secrets.token_urlsafe(12)}
        call(url, "POST /users", account)
        token = call(url, "POST /login", account)["token"]
        call(url, "POST /orders", {"sku": "rope", "quantity": 2}, token)
        call(url, "GET /shipping")

    with ThreadPoolExecutor() as pool:
        list(pool.map(shop, ["ada", "grace", "linus"]))


def _replay(capture: Path, bank_url: str, build: str, expected: int) -> None:
    front, back = _free_ports()
    words = ["replay", str(capture), "--target", f"http://{HOST}:{front}"]
    words += ["--start", _shop_command(build, front, back), "--dependency", f"{HOST}:{back}={bank_url}"]
    words += ["--settle", "1", "--trace", f"{FOLDER / build}.trace.jsonl", "--html", f"{FOLDER / build}.html"]
    _judge(words, expected)


def _compare(capture: Path) -> None:
    front, back = _free_ports()
    words = ["compare", str(capture), "--target", f"http://{HOST}:{front}"]
    words += ["--old", _shop_command("old", front, back), "--new", _shop_command("new", front, back)]
    words += ["--save-capture", f"{FOLDER}/old-answers.jsonl", "--save-rules", f"{FOLDER}/noise.yaml"]
    words += ["--trace", f"{FOLDER}/compare.trace.jsonl", "--html", f"{FOLDER}/compare.html", "--confirm", "0"]
    _judge(words, expected=1)


def _shop_command(build: str, port: int, bank_port: int) -> str:
    flags = f"--port {port} --bank http://{HOST}:{bank_port} --build {build}"
    return f"{shlex.quote(sys.executable)} -m samewire.demo.shop {flags}"


def _judge(words: list[str], expected: int) -> None:
    with _samewire(words) as command:
        if command.wait() != expected:
            raise Unverified(f"the demo's {words[0]} gave exit {command.returncode}, and should give {expected}")


@contextlib.contextmanager
def _samewire(words: list[str], *unprinted: str) -> Iterator[subprocess.Popen[bytes]]:
    """Prints a command and runs it, until the block ends. `unprinted` are arguments that would only distract."""
    say(f"\n$ {shlex.join(['samewire', *words])}\n\n")
    environ = {name: value for name, value in os.environ.items() if not name.startswith("SAMEWIRE_")}
    with subprocess.Popen([sys.executable, "-m", "samewire", *words, *unprinted], env=environ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def _serving(app: App, port: int = 0) -> Iterator[str]:
    with server(app, port) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{HOST}:{httpd.server_port}"
        finally:
            httpd.shutdown()


def _free_ports() -> tuple[int, int]:
    with socket.create_server((HOST, 0)) as one, socket.create_server((HOST, 0)) as other:
        for probe in (one, other):  # a port left in TIME_WAIT can be bound, but is not handed to another program
            with socket.create_connection(probe.getsockname()):
                probe.accept()[0].close()
        return one.getsockname()[1], other.getsockname()[1]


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
