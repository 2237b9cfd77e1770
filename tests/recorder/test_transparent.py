"""The runbook's own commands, in three network namespaces: a client, a router with the recorder, and the daemon."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samewire.capture import Reader
from samewire.shipped import ADDONS
from support import wait_for
from support.tls import NAME, private_pki

RUNBOOK = Path(__file__).parents[2] / "docs/guides/recording.md"
DAEMON = """
import http.server, ssl, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.send_header("Content-Length", "2"); self.end_headers(); self.wfile.write(b"ok")
plain, secure = (http.server.ThreadingHTTPServer(("", port), Handler) for port in (80, 443))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); tls.load_cert_chain(sys.argv[1])
secure.socket = tls.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=plain.serve_forever).start(); print("ready", flush=True); secure.serve_forever()
"""
CLIENT = f"""
import socket, ssl, sys, urllib.request as web
resolve = socket.getaddrinfo
socket.getaddrinfo = lambda host, *more: resolve("10.0.2.2", *more)  # stands in for DNS
trust = ssl.create_default_context(cafile=sys.argv[1])
opener = web.build_opener(web.ProxyHandler({{}}), web.HTTPSHandler(context=trust))
for scheme in ("http", "https"):
    print(opener.open(scheme + "://{NAME}/orders", timeout=60).read().decode())
"""


def inside(namespace, *words):
    return ["ip", "netns", "exec", namespace, *words]


def shell(namespace, script):
    subprocess.run(inside(namespace, "sh", "-ec", script), check=True)


def block(title):
    """The code block of the runbook that opens with this comment."""
    return re.search(rf"```sh\n(# {title}.*?)```", RUNBOOK.read_text(), re.DOTALL)[1]


@pytest.fixture
def network():
    if os.geteuid() or not (shutil.which("ip") and shutil.which("nft")):
        pytest.skip("network namespaces need root, iproute2 and nftables")
    client, router, daemon = names = [f"samewire-{os.getpid()}-{role}" for role in ("client", "router", "daemon")]
    with contextlib.ExitStack() as stack:
        for name in names:
            if subprocess.run(["ip", "netns", "add", name], check=False).returncode:
                pytest.skip("this container does not allow network namespaces")
            stack.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
            shell(name, "ip link set lo up")
        for net, name in enumerate((client, daemon), 1):
            shell(router, f"ip link add eth{net} type veth peer name eth0 netns {name}")
            shell(router, f"ip address add 10.0.{net}.1/24 dev eth{net}; ip link set eth{net} up")
            shell(name, f"ip address add 10.0.{net}.2/24 dev eth0; ip link set eth0 up")
        shell(client, block("On the clients"))
        shell(router, block("On the recorder"))
        yield names


@pytest.mark.parametrize("addon", [False, True])
def test_an_unconfigured_client_is_recorded_over_http_and_https_and_verifies(project, network, confdir, addon):
    (client, router, daemon), pki = network, private_pki(project.folder)
    words = ["samewire", "record", "--transparent", "--listen", "10.0.1.1:8080"]
    words += ["--capture", project.capture, "--ca", pki.ca]
    if addon:
        words = ["mitmdump", "-s", ADDONS / "record.py", "--mode", "transparent@10.0.1.1:8080"]
        words += ["--set", f"record_capture={project.capture}", "--set", f"record_ca={pki.ca}"]
    with project.started(*inside(daemon, sys.executable, "-c", DAEMON, pki.pem)) as server:
        assert server.stdout.readline() == "ready\n"
        with project.started(*inside(router, *words)) as recorder:
            wait_for(lambda: recorder.poll() is not None or "recording to" in recorder.stderr.readline())
            ran = project.run(*inside(client, sys.executable, "-c", CLIENT, confdir / "mitmproxy-ca-cert.pem"))
            assert ran.stdout == "ok\nok\n", ran.stderr
            shell(router, block("To stop redirecting"))
            recorder.terminate()
            assert recorder.wait(60) == 0
        requests = [(event.origin, event.client) for event in Reader(project.capture) if event.kind == "request"]
        assert requests == [(f"http://{NAME}", "10.0.1.2"), (f"https://{NAME}", "10.0.1.2")]
        for scheme in () if addon else ("http", "https"):
            flags = ["--target", f"{scheme}://127.0.0.1", "--origin", f"{scheme}://{NAME}", "--ca", pki.ca]
            ran = project.run(*inside(daemon, "samewire", "replay", project.capture, *flags))
            assert (ran.code, "identical  1" in ran.stdout) == (0, True), ran.output
