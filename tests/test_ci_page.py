"""A new project that follows docs/guides/ci.md for a gate without the old build gets green and then red."""

import re
from pathlib import Path

import pytest

from support import free_port, listening, send, wait_for

PAGE = (Path(__file__).parents[1] / "docs/guides/ci.md").read_text().partition("## A gate without the old build")[2]
SERVICE = """#!/usr/bin/env python
import http.server, json, os, uuid

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["X-Api-Key"] == os.environ["SAMEWIRE_SECRET_API_KEY"] else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": str(uuid.uuid4()), "price": 10}).encode())

http.server.HTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
"""


@pytest.fixture
def page(project):
    """The page with free ports in place of its own, after its baseline was recorded."""
    port, proxy = free_port(), free_port()
    page = PAGE.replace(":8000", f":{port}").replace(":8080", f":{proxy}")
    project.write("serve", SERVICE.replace("PORT", str(port))).chmod(0o755)
    script = re.search(r"(?s)```sh\n(.*?)```", page)[1].replace("samewire record", "exec samewire record")
    env = {"SAMEWIRE_SECRET_API_KEY": "key-of-staging-1"}
    with project.started("./serve", env=env), project.started("sh", "-ec", script, env=env) as recorder:
        wait_for(lambda: listening(port) and listening(proxy))
        assert send(proxy, "GET /quote", headers={"X-Api-Key": "key-of-staging-1"}).status == 200
        recorder.terminate()
        assert recorder.wait() == 0
    return page


def test_the_job_passes_and_then_fails(project, page):
    job = re.findall(r"(?s)```sh\n(.*?)```", page)[1]
    env = {"SAMEWIRE_SECRET_API_KEY": "key-of-the-ci-2", "GITHUB_STEP_SUMMARY": "summary.md"}
    serve = project.folder / "serve"
    for code, verdict in enumerate(["verified", "diverged"]):
        ran = project.run("sh", "-ec", job, env=env)
        assert ran.code == code, ran.output
        assert ("<failure" in (project.folder / "replay/junit.xml").read_text()) is bool(code)
        for name in ("summary.md", "replay/report.html"):
            assert verdict in (project.folder / name).read_text().lower()
        serve.write_text(serve.read_text().replace('"price": 10', '"price": 11'))
