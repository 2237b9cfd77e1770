"""The system's Chromium and Firefox, headless. Playwright only drives Chromium, and downloads no browser of its own."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, sync_playwright
from websockets.sync.client import connect

from support import HOST, free_port, listening, wait_for


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on the PATH")
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=path)) as browser,
    ):
        yield browser


@contextlib.contextmanager
def firefox(profile: Path, address: str) -> Iterator[Callable[[str], Any]]:
    """Opens a page in the system's Firefox, and yields a function that evaluates JavaScript there.

    Playwright drives only its own build of Firefox, so this speaks the few words of WebDriver BiDi that it needs.
    """
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        pytest.skip("needs Firefox on the PATH")
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')  # it would look for updates
    port, ids = free_port(), itertools.count()
    command = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet) as process:
        try:
            wait_for(lambda: listening(port), "Firefox to listen")
            with connect(f"ws://{HOST}:{port}/session", open_timeout=60) as socket:

                def call(method: str, **params: Any) -> Any:
                    socket.send(json.dumps({"id": next(ids), "method": method, "params": params}))
                    reply = json.loads(socket.recv(60))
                    assert reply["type"] == "success", reply
                    return reply["result"]

                call("session.new", capabilities={})
                context = call("browsingContext.create", type="tab")["context"]
                call("browsingContext.navigate", context=context, url=address, wait="complete")
                options = {"target": {"context": context}, "awaitPromise": False}
                yield lambda script: call("script.evaluate", expression=script, **options)["result"]["value"]
        finally:
            process.terminate()
