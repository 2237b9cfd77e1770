"""The captures that a release wrote replay to a live build in every later one, with the verdict that it deserves."""

import json
import shlex
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import jwt
import pytest

import samewire
from journeys.test_websockets import Chat
from samewire.capture.records import VERSION
from samewire.demo import shop
from samewire.vault.find import formats
from support import HOST, Server, answer, depot, free_port, library, press

HERE = Path(__file__).parent
DEPOT_RELEASES = ["0.1.0", "0.2.0"]


@pytest.fixture
def replay(tmp_path):
    """Replays, and checks that `diff` comes to the same judgement from the trace."""

    def replay(capture, target="", rules="", stored_rules=(), **flags):
        trace, rule_file = tmp_path / "trace.jsonl", tmp_path / "rules.yaml"
        rule_file.write_text(rules)
        files = [rule_file, *stored_rules]
        live = samewire.replay(capture, target, files, strict=False, trace=trace, timeout=10, **flags)
        offline = samewire.diff(capture, trace, files, strict=False)
        assert [step.outcome for step in offline.steps] == [step.outcome for step in live.steps], f"{live}\n{offline}"
        live.places, live.written = {each.place for each in live.differences}, trace.read_text() + str(live)
        return live

    return replay


def listener_for(capture):
    """Returns the URL that the candidate calls, and the `--dependency` that answers there from the capture."""
    events = map(json.loads, capture.read_text().splitlines())
    origins = {event["origin"] for event in events if event["kind"] == "request" and event["sender"] == "daemon"}
    address = f"{HOST}:{free_port()}"
    return f"http://{address}", [f"{address}={origin}" for origin in origins]


@contextmanager
def running_shop(bank, build):
    with shop.server(shop.Shop(bank, build)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://{HOST}:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
@pytest.mark.parametrize(("build", "places"), [("old", set()), ("new", {"$.total", "$.cents"})])
def test_the_shop(replay, release, build, places):
    capture = HERE / release / "shop.jsonl"
    bank, dependency = listener_for(capture)
    result = replay(capture, running_shop(bank, build), dependency=dependency, settle=0.2)
    assert (result.verdict, result.places) == ("diverged" if places else "verified", places), str(result)


@pytest.mark.parametrize(("build", "places"), [("old", set()), ("new", {"$.warehouse_id"})])
def test_a_baseline_that_compare_saved(replay, build, places):
    result = replay(HERE / "0.2.0/compared.jsonl", running_shop("", build), (HERE / "0.2.0/noise.yaml").read_text())
    assert (result.verdict, result.places) == ("diverged" if places else "verified", places), str(result)


@pytest.fixture
def replay_with_rows(replay, tmp_path):
    """Replays a baseline to the shop as a command, which gets a copy of its database."""

    def replay_with_rows(name, rule_files, build="old", code=""):
        capture, seed = HERE / f"0.3.0/{name}.jsonl", tmp_path / "seed.db"
        shop.Shop("", "old", str(seed)).database.close()
        bank, dependency = listener_for(capture)
        program = tmp_path / "build.py"
        program.write_text(Path(shop.__file__).read_text().replace("if __name__", f"{code}\nif __name__"))
        start = shlex.join([sys.executable, "-IS", str(program), "--bank", bank, "--build", build])
        rules = [HERE / f"0.3.0/{each}" for each in rule_files]
        return replay(capture, "", "", rules, start=start, state=f"SHOP_DB={seed}", dependency=dependency, settle=0.2)

    return replay_with_rows


@pytest.mark.parametrize(
    ("build", "rule_files", "places"),
    [
        ("old", ["rows.noise.yaml"], set()),
        ("new", ["rows.noise.yaml"], {"$.total", "$.cents", "table stock.units", "$.warehouse_id"}),
        ("new", ["rows.noise.yaml", "rows.accepted.yaml"], set()),
    ],
)
def test_a_baseline_with_rows(replay_with_rows, build, rule_files, places):
    result = replay_with_rows("rows", rule_files, build)
    assert (result.verdict, result.places) == ("diverged" if places else "verified", places), str(result)


def test_a_baseline_with_probes(replay_with_rows):
    assert replay_with_rows("probes", ["probes.noise.yaml"]).verdict == "verified"
    lets_anyone_in = (
        "strict = Shop.answer\nShop.answer = lambda *all: strict(*all[:4], next(iter(all[0].sessions), ''))"
    )
    result = replay_with_rows("probes", ["probes.noise.yaml"], code=lets_anyone_in)
    assert any(each.probe and each.is_grave for each in result.differences), str(result)


@pytest.mark.parametrize(
    ("changes", "places"),
    [({"polls": 0, "piece": 5}, set()), ({"pages": 13}, {"$.pages"}), ({"day": "Sunday"}, {"$.delta"})],
)
def test_polling_messagepack_and_a_text_in_pieces(replay, changes, places):
    with press.Press(**changes).running() as server:
        result = replay(HERE / "0.3.0/press.jsonl", server.url)
    assert (result.verdict, result.places) == ("diverged" if places else "verified", places), str(result)
    assert press.TOKEN[4:9] not in result.written


class Echoes(Chat):
    def transform(self, data):
        return data


@pytest.mark.parametrize(("build", "verdict"), [(Chat, "verified"), (Echoes, "diverged")])
def test_websockets(replay, build, verdict):
    rules = "everywhere:\n  header server: any string\n"  # it names the versions of Python and of the library
    result = replay(HERE / "0.1.0/chat.jsonl", build().running(), rules)
    assert result.verdict == verdict, str(result)


@pytest.mark.parametrize(("fault", "places"), [("", set()), ("zero", {"$.copies"})])
def test_grpc(replay, fault, places):
    with library.serving(library.Library(fault)) as port:
        result = replay(HERE / "0.2.0/grpc.jsonl", f"http://{HOST}:{port}")
    assert (result.verdict, result.places) == ("diverged" if places else "verified", places), str(result)


@pytest.mark.parametrize(("fault", "verdict"), [("", "verified"), ("reverses", "diverged")])
def test_stdio(replay, tmp_path, fault, verdict):
    command = shlex.join([sys.executable, "-IS", str(HERE.parent / "peers/board.py"), str(tmp_path), fault])
    assert replay(HERE / "0.2.0/stdio.jsonl", start=command).verdict == verdict


@pytest.mark.parametrize(("logo", "verdict"), [(b"\xff\xfe\0", "verified"), (b"\xff\xfe\1", "diverged")])
def test_what_clients_computed(replay, monkeypatch, logo, verdict):
    keys = {"AWS_ACCESS_KEY_ID": "MADEUPKEYID000000002", "AWS_SECRET_ACCESS_KEY": "b" * 40, "JWT_KEY": "c" * 32}
    for name, value in keys.items():
        monkeypatch.setenv(f"SAMEWIRE_SECRET_{name}", value)
    capture = HERE / "0.2.0/signed.jsonl"
    page = answer(next(line for line in map(json.loads, capture.read_text().splitlines()) if "body_id" in line)["body"])
    with Server(*[answer({})] * 4, page, page, answer(logo, headers={"Content-Type": "image/png"})) as server:
        assert replay(capture, server.url).verdict == verdict
    signed, minted = (request.headers["Authorization"] for request in server.received[:2])
    assert f"Credential={keys['AWS_ACCESS_KEY_ID']}/" in signed
    assert jwt.decode(minted.removeprefix("Bearer "), keys["JWT_KEY"], ["HS256"])["sub"] == "ann"


@pytest.fixture
def replay_depot(replay):
    def replay_depot(capture, rules="", **changes):
        url, dependency = listener_for(capture)
        build = depot.Depot(url, **changes)
        with build.running() as server:
            result = replay(capture, server.url, rules, dependency=dependency, settle=0.2)
        result.build = build
        return result

    return replay_depot


@pytest.mark.parametrize("release", DEPOT_RELEASES)
@pytest.mark.parametrize("backwards", [False, True])
def test_values_that_only_a_later_release_hides_are_sent_and_expected_as_recorded(replay_depot, release, backwards):
    rules = "GET /events:\n  whole stream: any order\n" if backwards else ""
    result = replay_depot(HERE / release / "depot.jsonl", rules, backwards=backwards)
    assert result.verdict == "verified", str(result)
    assert not any(secret in result.written for secret in (result.build.token, result.build.ticket, depot.MAIL_KEY))


@pytest.mark.parametrize("release", DEPOT_RELEASES)
def test_a_token_format_that_is_added_tomorrow_breaks_no_stored_capture(replay_depot, monkeypatch, release):
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, formats.token("zq1_")))
    capture, leaked = HERE / release / "depot.jsonl", "zq1_m3Lq8wXk2ZpT7vRb"
    unchanged, leaky = replay_depot(capture), replay_depot(capture, surprise=leaked)
    assert unchanged.verdict == "verified", str(unchanged)
    assert leaky.places == {"$.surprise"} and leaked not in leaky.written


@pytest.mark.parametrize(
    ("release", "changes", "places"),
    [
        ("0.1.0", {"model": "gsk_m3Lq8wXk2ZpT7vRb"}, {"$.model", "$.note"}),
        ("0.1.0", {"backup_code": "pear-9052"}, {"$.backup_code"}),
        ("0.1.0", {"mail": depot.MAIL_KEY.replace("SG.", "hvs.")}, {"$.mail"}),
        ("0.1.0", {"stock": 8}, {"whole body"}),
        ("0.2.0", {"door_word": "Lilac2019x"}, {"$.door_word"}),
        ("0.2.0", {"stock": 8}, {"$['2']"}),
    ],
)
def test_a_changed_value_does_not_pass(replay_depot, release, changes, places):
    result = replay_depot(HERE / release / "depot.jsonl", **changes)
    assert (result.verdict, result.places) == ("diverged", places), str(result)


@pytest.mark.parametrize("release", DEPOT_RELEASES)
@pytest.mark.parametrize("command", ["promote", "promote its own trace", "slice", "import"])
def test_what_is_made_of_an_old_capture_has_todays_format_and_replays(project, replay_depot, release, command):
    old, new = HERE / release / "depot.jsonl", project.folder / "new.jsonl"
    if command == "promote":
        replay_depot(old)
    words = {
        "promote": ["promote", old, "trace.jsonl"],
        "promote its own trace": ["promote", old, old.with_name("depot.trace.jsonl")],
        "slice": ["slice", old, *(f"--step={step}" for step in range(2, 12))],
        "import": ["import", old],
    }
    ran = project.samewire(*words[command], "--out", new)
    assert ran.code == 0, ran.output
    lines = [json.loads(line) for line in new.read_text().splitlines()]
    assert lines[0]["version"] == VERSION and any("same_body" in line for line in lines)
    unchanged, changed = replay_depot(new), replay_depot(new, stock=8)
    assert (unchanged.verdict, changed.verdict) == ("verified", "diverged"), str(unchanged)
