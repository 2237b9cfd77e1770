"""`--script` and `--header`, through the API and a real server."""

import gzip
import json
import re
import threading

import pytest

import samewire
from samewire.shipped import ADDONS
from support import Server, answer
from support.paper import ask

OLD, NEW, GATE = "tok-Vt83mQz51LpXw7RcN4aB", "tok-Hn27Lq90ZbWe45TyUc81", "Larch-Gate-2209"
LOGGED_IN = [(ask("POST /login", {}), {"token": OLD}), (ask("GET /me", Authorization=f"Bearer {OLD}"), {})]


@pytest.fixture
def bench(bench):
    bench.record(*LOGGED_IN)
    bench.answers = [answer({"token": NEW}), answer({})]
    return bench


def test_a_script_edits_the_request_that_has_the_live_secrets_and_the_trace_does_not_show_it(bench):
    script = bench.script(
        "def request(flow):\n"
        "    flow.request.query['copy'] = flow.request.headers.get('authorization', '-')[7:]\n"
        "    flow.request.headers['X-Seen'] = flow.request.headers['x-env']\n"
    )
    assert bench.replay(script=script, header="X-Env: ci").verdict == "verified"
    assert (bench.received[1].target, bench.received[1].headers["X-Seen"]) == (f"/me?copy={NEW}", "ci")
    assert not re.search(f"{NEW}|copy|X-Seen|X-Env", bench.trace.read_text())
    assert samewire.diff(bench.capture, bench.trace).verdict == "verified"


def test_a_script_that_changes_nothing_changes_no_byte(bench):
    latin = ask("PUT /%2f?a=é", "é", Content_Type="text/plain; charset=latin-1", X_Odd="\udcff")
    bench.record((latin.replace(charset="iso8859-1"), {}), (ask("PUT /", "\udcff\0", Content_Encoding="gzip"), {}))
    sent = []
    for flags in ({}, {"script": bench.script("def request(flow): pass")}):
        bench.replay(answer({}), **flags)
        sent.append([(each.target, each.headers.items()[1:], each.body) for each in bench.received])
    assert sent[0] == sent[1]


def test_a_script_edits_a_compressed_body(bench):
    bench.record((ask("PUT /a", {"n": 1}, Content_Encoding="gzip"), {}))
    bench.replay(answer({}), script=bench.script("def request(flow): flow.request.text = flow.request.text + ' '"))
    assert gzip.decompress(bench.received[0].body) == b'{"n": 1} '


TEAM_SCRIPT = """
from __future__ import annotations
import asyncio, dataclasses
from mitmproxy import ctx, http
from neighbour_of_script import NAME

@dataclasses.dataclass
class Stamp:
    seen: str = ""
    def load(self, loader): loader.add_option("stamp", str, "v1", "A stamp.")
    def configure(self, updated): self.seen += "configured " if "stamp" in updated else ""
    def running(self): self.seen += "running"
    def response(self, flow): self.seen = flow.response.json().get("token", "")
    async def request(self, flow: http.HTTPFlow):
        await asyncio.sleep(0)
        ctx.log.info("stamping")
        flow.request.headers[NAME] = f"{ctx.options.stamp} {self.seen}"
    def done(self): open(__file__ + ".done", "w").close()

addons = [Stamp()]
"""


def test_a_script_written_for_mitmproxy_works_as_it_is(bench):
    bench.script("NAME = 'X-Stamp'", "neighbour_of_script.py")
    assert bench.replay(script=bench.script(TEAM_SCRIPT)).verdict == "verified"
    assert [each.headers["X-Stamp"] for each in bench.received] == ["v1 configured running", f"v1 {NEW}"]
    assert (bench.folder / "edit.py.done").exists()


def test_a_script_runs_in_the_callers_thread_and_cannot_send_a_request_elsewhere(bench):
    with Server(answer({})) as other:
        source = f"import threading\ndef request(flow): flow.request.url = '{other.url}/' + str(threading.get_ident())"
        bench.replay(script=bench.script(source))
    assert ([each.target for each in bench.received], other.received) == ([f"/{threading.get_ident()}"] * 2, [])


def test_a_script_cannot_mend_an_answer(bench):
    script = bench.script("def response(flow): flow.response.status_code = 200")
    result = bench.replay(answer({"token": NEW}), answer({}, 500), script=script)
    assert result.verdict == "diverged"
    assert "response() changed an answer" in str(result)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "import json\ndef request(flow):\n    json.loads('s3cret')",
            "edit.py:3: the script raised JSONDecodeError in",
        ),
        ("async def request(flow):\n    raise ValueError('s3cret')", "edit.py:2: the script raised ValueError in"),
        ("import sys\ndef request(flow):\n    sys.exit('s3cret')", "edit.py:3: the script raised SystemExit in"),
        ("\nx = 's3cret", "edit.py:2: the script raised SyntaxError while it was loaded"),
        ("import s3cret", "edit.py:1: the script raised ModuleNotFoundError"),
        ("def request(): pass", "edit.py: the script raised TypeError in request()"),
        ("def request(flow): flow.kill()", "edit.py: request() answered or killed POST /login"),
        ("from mitmproxy.http import *\ndef request(flow): flow.response = Response.make()", "answered or killed"),
        ("def request(flow): flow.request.headers['content-encoding'] = 'gzip'", "a request that cannot be sent"),
    ],
)
def test_a_broken_script_is_no_verdict_and_is_not_quoted(bench, source, message):
    with pytest.raises(samewire.Unverified, match=re.escape(message)) as caught:
        bench.replay(script=bench.script(source))
    assert "s3cret" not in str(caught.value)
    assert not bench.received


def test_a_missing_script_is_named(bench):
    with pytest.raises(samewire.Unverified, match=r"none\.py: cannot read the script: No such file"):
        bench.replay(script=bench.folder / "none.py")


def test_the_example_adds_a_path_prefix(bench, monkeypatch):
    monkeypatch.setenv("PATH_PREFIX", "/api/")
    assert bench.replay(script=ADDONS / "path_prefix.py").verdict == "verified"
    assert [each.target for each in bench.received] == ["/api/login", "/api/me"]


def test_a_header_replaces_or_removes_the_recorded_one(bench):
    bench.replay(header=["content-type: text/plain", "Authorization:", "X-A: 1", "X-A: 2"])
    assert bench.received[1].headers.items()[1:] == [("content-type", "text/plain"), ("X-A", "1"), ("X-A", "2")]


@pytest.mark.parametrize("header", ["X-Token s3cret", "X Token: s3cret", "X-Token: s3cret\nX-More: 1"])
def test_a_bad_header_is_refused_without_being_quoted(bench, header):
    with pytest.raises(samewire.Unverified, match=r"^--header must be 'NAME: VALUE' on one line, such as 'X-Env: ci'$"):
        bench.replay(header=header)


@pytest.mark.parametrize("given_by", ["header", "script"])
def test_an_added_secret_that_the_candidate_echoes_reaches_no_file(bench, given_by):
    script = bench.script(f"def request(flow): flow.request.headers['X-Gate-Token'] = '{GATE}'")
    flags = {"header": f"X-Gate-Token: {GATE}"} if given_by == "header" else {"script": script}
    result = bench.replay(answer({"token": NEW}), answer({"note": f"you sent {GATE}"}), **flags)
    assert result.verdict == "diverged"
    assert GATE not in str(result) + json.dumps(result.rerun) + bench.trace.read_text()


def test_a_given_host_is_also_the_origin_of_requests_and_links(bench):
    bench.record((ask("POST /a", {}, Origin="http://shop.test:8000"), {"next": "http://shop.test:8000/b"}))
    result = bench.replay(answer({"next": "http://shop.example/b"}), header="Host: shop.example")
    assert result.verdict == "verified", str(result)
    assert [bench.received[0].headers[name] for name in ("Host", "Origin")] == ["shop.example", "http://shop.example"]
