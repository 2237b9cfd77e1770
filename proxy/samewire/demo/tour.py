"""`samewire demo`: record the shop, verify the same build, and catch a new one. It runs the commands that it prints.

`python -m samewire.demo.tour FILE` only records, for `make baseline`.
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
from collections.abc import Iterator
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
    bank_url = record(capture)
    say("\n== 2. Replay to the same build. Every token, id and time is new, and there is no bank")
    _replay(capture, bank_url, "old", expected=0)
    say("\n== 3. Replay to a build with two regressions. One shows only in a call to the bank")
    _replay(capture, bank_url, "new", expected=1)
    say(f"\nThe same build was verified, and the new one diverged. The capture, traces and reports are in {FOLDER}/.")


def record(capture: Path, bank_port: int = 0) -> str:
    """Replaces `capture` with a new recording, and gives the URL that the bank had."""
    front, back = _free_ports()
    with (
        _serving(bank, bank_port) as bank_url,
        _serving(Shop(f"http://{HOST}:{back}", "old")) as shop_url,
        tempfile.TemporaryDirectory() as confdir,  # mitmproxy's CA is not needed here: keep it out of the user's home
    ):
        capture.unlink(missing_ok=True)  # the recorder appends
        words = ["record", "--upstream", shop_url, "--listen", f"{HOST}:{front}", "--capture", str(capture)]
        with _samewire(
            [*words, "--dependency", f"{HOST}:{back}={bank_url}"], "--set", f"confdir={confdir}"
        ) as recorder:
            for port in (front, back):
                _await(port, recorder)
            _customers(f"http://{HOST}:{front}")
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


def _replay(capture: Path, bank_url: str, build: str, expected: int) -> None:
    front, back = _free_ports()
    shop = f"-m samewire.demo.shop --port {front} --bank http://{HOST}:{back} --build {build}"
    words = ["replay", str(capture), "--target", f"http://{HOST}:{front}"]
    words += ["--start", f"{shlex.quote(sys.executable)} {shop}", "--dependency", f"{HOST}:{back}={bank_url}"]
    words += ["--settle", "1", "--trace", f"{FOLDER / build}.trace.jsonl", "--html", f"{FOLDER / build}.html"]
    with _samewire(words) as replay:
        if replay.wait() != expected:
            raise Unverified(f"the demo's {build} build gave exit {replay.returncode}, and should give {expected}")


@contextlib.contextmanager
def _samewire(words: list[str], *unprinted: str) -> Iterator[subprocess.Popen[bytes]]:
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


def _await(port: int, recorder: subprocess.Popen[bytes]) -> None:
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
        record(fresh, BASELINE_BANK_PORT)
    return 0


if __name__ == "__main__":
    sys.exit(guarded(_baseline))
