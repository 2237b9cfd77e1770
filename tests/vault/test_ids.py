"""An opaque id stays readable, so that replay can send it to a database that holds it."""

import pytest

from samewire import logs
from samewire.model.tags import TAG
from samewire.recorder.recording import log_summary
from samewire.rules import Redaction, load_redaction
from samewire.vault import Vault
from support.paper import REDACTION, ask, play, say

STORED, OLD, NEW = (
    "9c1f04be7d3a4e6f8b52a0d7c96e31f4",
    "5b7e21c9a04d4f38b6c1e92d70fa83c5",
    "e30a6d1f92c74b58a7d4051cb8e69f27",
)


@pytest.mark.parametrize(
    "event",
    [
        ask(f"GET /runs/get?run_id={STORED}"),
        ask(f"GET /exports/{STORED}"),
        ask(f"GET /api/v2/people/{STORED}.json"),
        ask("GET /", X_Tenant_Id=STORED),
        say({"artifacts": f"s3://bucket/0/{STORED}/files", "run_uuid": STORED}),
        say({"runIds": [STORED], "author": {"id": "Vq3Zr8Lm1XcB7nKt5WdJ9yHs"}}),
        say(f"<a><UploadId>{STORED}</UploadId></a>", Content_Type="text/xml"),
        say(Location=f"https://shop.test/orders/{STORED}/edit"),
    ],
    ids=lambda event: event.text()[:50],
)
def test_an_opaque_value_under_an_id_like_name_or_after_its_collection_stays(event):
    assert Vault(REDACTION, {}).redact(event) == event


@pytest.mark.parametrize(
    "event",
    [
        *(ask(f"GET /{word}/{STORED}") for word in ("sessions", "invites", "reset", "api-keys", "webhooks", "s")),
        *(say({name: STORED}) for name in ("session_id", "reset_id", "invitationId", "sid", "checksum")),
        say({"token": {"id": STORED}}),
        say({"id": STORED * 3}),
    ],
    ids=lambda event: event.text()[:50],
)
def test_one_whose_name_says_credential_or_nothing_is_hidden(event):
    assert STORED not in Vault(REDACTION, {}).redact(event).text()


@pytest.mark.parametrize("use", [ask("GET /", Authorization=f"Bearer {STORED}"), ask(f"GET /sessions/{STORED}")])
def test_an_id_that_is_used_as_a_credential_is_cleaned_from_what_was_written(use):
    keeper = Vault(REDACTION, {})
    written = keeper.redact(say({"id": STORED}))
    assert STORED in written.body and STORED not in keeper.redact(use).text()
    assert keeper.holds_secret(written.body) and STORED not in keeper.redact_again(written).body


def test_a_stored_id_is_sent_and_its_echo_under_any_name_is_compared():
    request, answer = ask(f"GET /runs/get?run_id={STORED}"), {"message": f"Run '{STORED}' has ended"}
    played = play((request, answer, answer))
    assert played.result.verdict == "verified" and played.sent[1].target == request.target
    assert play((request, answer, {"message": f"Run '{NEW}' has ended"})).result.verdict == "diverged"


def test_a_fresh_opaque_id_is_carried_also_within_other_text():
    old, new = ({"artifacts": f"s3://bucket/0/{run}/files", "run_id": run} for run in (OLD, NEW))
    played = play((ask("POST /runs", {}), old, new), (ask(f"GET /runs/get?run_id={OLD}"), old, new))
    assert played.result.verdict == "verified" and played.sent[2].target.endswith(NEW)


@pytest.mark.parametrize(
    ("event", "rule"),
    [
        (ask(f"GET /blob/{STORED}"), "query blob: keep"),
        (ask(f"GET /files?commit={STORED}"), "query commit: keep"),
        (ask("GET /", X_Revision=STORED), "header X-Revision: keep"),
        (ask("POST /", {"page": {"dedupe_key": STORED}}), "dedupe_key: keep"),
    ],
)
def test_where_only_looks_made_a_secret_the_vault_offers_the_rule_that_keeps_it(event, rule, tmp_path):
    keeper = Vault(REDACTION, {})
    assert TAG.search(keeper.redact(event).text()) and keeper.keep_rules() == [rule]
    (tmp_path / "keep.yaml").write_text(f"everywhere:\n  {rule}\n")
    kept = Vault(Redaction.from_lines(load_redaction([tmp_path / "keep.yaml"]).lines), {})
    assert kept.redact(event) == event


def test_no_rule_is_offered_for_a_named_secret_or_with_a_secret_in_it():
    keeper = Vault(REDACTION, {})
    keeper.redact(ask(f"GET /{OLD}/{NEW}?token={STORED}&state={STORED[::-1]}"))
    assert keeper.keep_rules() == []


def test_the_recorders_summary_prints_the_rule_to_paste(tmp_path, capsys):
    keeper = Vault(REDACTION, {})
    keeper.redact(ask(f"GET /files?commit={STORED}"))
    log_summary(logs.get(), tmp_path / "capture.jsonl", {}, {}, keeper)
    printed = capsys.readouterr().err
    assert "everywhere:" in printed and "query commit: keep" in printed and STORED not in printed
