"""Real Chromium uses a single-page app through the recorder, with no filter."""

import random
import secrets
import string
import time
import uuid

from samewire.capture import Reader
from support import HOST, Server, answer
from support.browser import chromium

PASSWORD = "correct horse battery 9"
PAGES = ["inbox", "drafts", "sent", "spam", "trash", "starred", "archive"]
APP = """
const call = (method, path, body) => fetch(path, {method, body, headers: {"X-CSRF-Token": localStorage.csrf ?? ""}});
onload = async () => {
  if (location.pathname == "/login") return document.forms[0].onsubmit = async event => {
    event.preventDefault();
    const answer = await call("POST", "/api/login", JSON.stringify({user: "ann", password: event.target[0].value}));
    localStorage.csrf = (await answer.json()).csrf_token;
    document.title = "logged in";
  };
  const note = await (await call("POST", "/api/notes", location.pathname)).json();
  document.title = (await (await call("GET", "/api/notes/" + note.id)).json()).text;
};
"""


def minified(size):
    """Code as a bundler writes it: short names, hashes, and fields that are named like secrets."""
    rng, pieces = random.Random(1), []
    while len(pieces) * 150 < size:
        name, digest = "".join(rng.choices(string.ascii_letters, k=3)), rng.randbytes(16).hex()
        fields = f'token:e.{name},password:"{name}Label",secret:t||null,chunk:"{digest}"'
        pieces.append(f"function _{name}(e,t){{return{{{fields},url:'/api?key='+e.key}}}};".ljust(150))
    return "".join(pieces) + APP


BUNDLE = minified(3 << 20)
SHELL = '<link rel="icon" href="data:,"><script src="/app.js"></script><form><input type="password"></form>'


class Site:
    """Forbids caching, so that every page load fetches the bundle again."""

    def __init__(self):
        self.session, self.csrf, self.notes = secrets.token_urlsafe(), secrets.token_urlsafe(), {}

    def __call__(self, request):
        if request.target == "/app.js":
            return answer(BUNDLE, headers={"Content-Type": "text/javascript", "Cache-Control": "no-store"})
        if not request.target.startswith("/api/"):
            return answer(SHELL, headers={"Content-Type": "text/html; charset=utf-8"})
        if request.method == "POST" and request.headers["Origin"] != f"http://{request.headers['Host']}":
            return answer("Foreign origin", 403)
        if request.target == "/api/login" and request.json()["password"] == PASSWORD:
            return answer({"csrf_token": self.csrf}, headers={"Set-Cookie": f"sid={self.session}; Path=/; HttpOnly"})
        if (request.headers["Cookie"], request.headers["X-CSRF-Token"]) != (f"sid={self.session}", self.csrf):
            return answer("Forbidden", 403)
        if request.method == "POST":
            self.notes[note := str(uuid.uuid4())] = request.body.decode()
            return answer({"id": note}, 201)
        return answer({"text": self.notes[request.target.rpartition("/")[2]]})


def test_a_browsers_session_is_stored_compactly_and_replays_as_verified(project):
    site, env = Site(), {"SAMEWIRE_SECRET_PASSWORD": PASSWORD}
    with Server(site) as server, project.recording(server.url, "--keep-host", env=env) as recording:
        with chromium() as browser:
            page, url = browser.new_page(), f"http://{HOST}:{recording.port}"
            page.goto(f"{url}/login")
            page.fill("input", PASSWORD)
            page.keyboard.press("Enter")
            page.wait_for_function("document.title == 'logged in'")
            for name in PAGES:
                page.goto(f"{url}/{name}")
                page.wait_for_function(f"document.title == '/{name}'")
        began = time.monotonic()
        recording.process.terminate()
        assert recording.process.wait(120) == 0
        assert time.monotonic() - began < 10  # it takes about a tenth of that
    bodies = [event.body for event in Reader(project.capture)]
    assert bodies.count(BUNDLE) == 1 + len(PAGES)
    assert project.capture.stat().st_size < 2 * sum(map(len, set(bodies)))
    stored = project.capture.read_text()
    assert not any(secret in stored for secret in (PASSWORD, site.session, site.csrf))
    ran = project.replay(Site(), env=env)
    assert (ran.code, "Verdict: verified" in ran.stdout) == (0, True), ran.output
