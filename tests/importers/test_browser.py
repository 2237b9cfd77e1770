"""A HAR that real Chromium saved while it logged in to a site."""

import json
import secrets
import threading
import uuid
from contextlib import closing
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

import pytest
from websockets.sync.server import serve

import samewire
from samewire.model.text import to_bytes
from support import HOST, Server, answer
from support.browser import chromium

PASSWORD = "correct horse & b\N{LATIN SMALL LETTER A WITH DIAERESIS}ttery 9"
HTML = {"Content-Type": "text/html; charset=utf-8"}
SCRIPT = """onload = async () => {
  const token = document.querySelector("[name=csrf-token]")?.content;
  if (!token) return;
  const note = await (await fetch("/notes", {method: "POST", headers: {"X-CSRF-Token": token}, body: "tea"})).json();
  document.title = (await (await fetch("/notes/" + note.id)).json()).text;
}"""


class Site:
    """A login form with a CSRF cookie, a session cookie, a redirect, a cached script and generated ids."""

    def __init__(self, greeting="Hello"):
        self.greeting, self.notes = greeting, {}
        self.csrf, self.session = secrets.token_urlsafe(), secrets.token_urlsafe()

    def __call__(self, request):
        cookies = {name: each.value for name, each in SimpleCookie(request.headers["Cookie"] or "").items()}
        head = '<link rel="icon" href="data:,"><script src="/app.js"></script><img src="/logo.gif">'
        match request.method, request.target:
            case "GET", "/app.js":
                return answer(SCRIPT, headers={"Content-Type": "text/javascript", "Cache-Control": "max-age=600"})
            case "GET", "/logo.gif":
                gif = b"GIF89a\1\0\1\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
                return answer(gif, headers={"Content-Type": "image/gif"})
            case "GET", "/login":
                fields = f'<input type="hidden" name="csrf" value="{self.csrf}"><input name="password" type="password">'
                form = f'{head}<form method="post">{fields}</form>'
                return answer(form, headers={**HTML, "Set-Cookie": f"csrf={self.csrf}; Path=/"})
            case "POST", "/login":
                form = dict(parse_qsl(request.body.decode()))
                if form == {"csrf": self.csrf, "password": PASSWORD} and cookies.get("csrf") == self.csrf:
                    return answer("Moved", 303, {"Location": "/", "Set-Cookie": f"sid={self.session}; HttpOnly"})
            case _ if cookies.get("sid") != self.session:
                pass
            case "GET", "/":
                return answer(f'<meta name="csrf-token" content="{self.csrf}">{head}{self.greeting}', headers=HTML)
            case "POST", "/notes" if request.headers["X-CSRF-Token"] == self.csrf:
                self.notes[note := str(uuid.uuid4())] = request.body.decode()
                return answer({"id": note}, 201)
            case "GET", target if (note := target.removeprefix("/notes/")) in self.notes:
                return answer({"id": note, "text": self.notes[note]})
        return answer("Forbidden", 403)


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    site, path = Site(), tmp_path_factory.mktemp("visit") / "visit.har"
    with Server(site) as server, chromium() as browser:
        context = browser.new_context(record_har_path=path)
        page = context.new_page()
        page.goto(f"{server.url}/login")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_function("document.title == 'tea'")
        page.wait_for_load_state("networkidle")
        context.close()
    return site, path.read_text("utf-8"), len(server.received)


def stripped(text):
    """As Chrome's developer tools export it by default."""
    har = json.loads(text)
    for message in (entry[side] for entry in har["log"]["entries"] for side in ("request", "response")):
        message["headers"] = [each for each in message["headers"] if "cookie" not in each["name"].lower()]
        message["cookies"] = []
    return json.dumps(har)


@pytest.mark.parametrize("export", [str, stripped])
def test_a_login_replays_as_verified_and_leaks_nothing(visit, imported, export, monkeypatch):
    site, har, served = visit
    capture = imported(export(har).encode(), environ={"SAMEWIRE_SECRET_PASSWORD": PASSWORD})
    assert len(capture.requests) == served
    assert "SAMEWIRE_SECRET_PASSWORD" in capture.told
    for secret in (site.csrf[:12], site.session[:12], "horse"):
        assert secret not in capture.text + capture.told
    monkeypatch.setenv("SAMEWIRE_SECRET_PASSWORD", PASSWORD)
    trace = capture.path.with_name("trace.jsonl")
    with Server(Site()) as same:
        assert samewire.replay(capture.path, same.url, trace=trace).verdict == "verified"
    assert samewire.diff(capture.path, trace).verdict == "verified"
    with Server(Site("Goodbye")) as changed:
        result = samewire.replay(capture.path, changed.url, strict=False, trace=trace)
    assert [step.label for step in result.steps if step.outcome != "identical"] == ["GET /"]


TEXTS = {
    "/bom": ("text/csv; charset=utf-8", "a,é".encode("utf-8-sig")),
    "/latin": ("text/plain; charset=latin1", "café".encode("latin-1")),
    "/unnamed": ("text/plain", "café €".encode()),
}
FETCH_ALL = """async ([paths, port]) => {
  for (const path of paths) await (await fetch(path)).arrayBuffer();
  await (await fetch("/upload", {method: "POST", body: new Uint8Array([8, 150, 255])})).text();
  const socket = new WebSocket("ws://127.0.0.1:" + port);
  socket.onopen = () => socket.send("hello");
  socket.onmessage = () => socket.close();
  await new Promise(closed => socket.onclose = closed);
}"""


def test_playwrights_zip_file_gives_back_every_body_and_message(tmp_path, imported):
    def site(request):
        kind, body = TEXTS.get(request.target, ("text/html", b'<link rel="icon" href="data:,">'))
        return answer(body, headers={"Content-Type": kind})

    with Server(site) as server, serve(lambda peer: [peer.send(each) for each in peer], HOST, 0) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        with chromium() as browser, closing(browser.new_context(record_har_path=tmp_path / "visit.zip")) as context:
            page = context.new_page()
            page.goto(server.url)
            page.evaluate(FETCH_ALL, [list(TEXTS), echo.socket.getsockname()[1]])
    capture = imported((tmp_path / "visit.zip").read_bytes())
    assert [to_bytes(each.body, each.charset) for each in capture.responses[1:4]] == [
        body for _, body in TEXTS.values()
    ]
    assert to_bytes(capture.requests[4].body) == bytes([8, 150, 255])
    messages = [event for event in capture.events if event.kind == "message"]
    assert ([message.body for message in messages], capture.gaps) == (["hello", "hello"], [])
    assert messages[0].time - capture.events[0].time < 3600
