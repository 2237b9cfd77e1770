"""Ids that have no pattern of their own: where they bind, and where they must not."""

import json

import pytest

from support.paper import ask, play, say

OLD, NEW, OTHER = "65a1f0c2d4e7b8093a5c6d1e", "66b2e1d3c5f6a7182b4d7e2f", "67c3d2e4b6a5f8271c3e8f90"
A, X = "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "d47a1e09-3b6c-4f25-8e90-51c7b2a6f3d8"
TOKENS = ["Vq3Zr8Lm1XcB7nKt5WdJ9yHs2GfP6aEu", "Mw5Kc9Xb3ZtQ7rLn1VdH8yGs4JpF2aTe"]
LIVE_TOKENS = ["Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF3eAo", "Rz4Bn7Qc2XwK9tLm5VhD8sYg1JpG6aUi"]
SHOWS = {
    "header": lambda path: say({}, 202, Operation_Location=path),
    "page": lambda path: say(f'<html><a href="{path}">Open</a></html>', Content_Type="text/html"),
    "prose": lambda path: {"message": f"See https://shop.example{path} for more"},
}


@pytest.mark.parametrize("show", SHOWS.values(), ids=SHOWS)
@pytest.mark.parametrize("path", ["/books/{}", "/books/{}/", "/books/{}/edit", "/books/{}.json"])
def test_an_id_anywhere_in_a_link_binds_if_a_later_request_uses_it(show, path):
    old, new = path.format(OLD), path.format(NEW)
    shown = (ask("GET /books"), show(old), show(new))
    played = play(shown, (ask(f"GET {old}"), {}, {}))
    assert (played.result.verdict, played.sent[2].target) == ("verified", new)
    assert play(shown).result.verdict == "diverged"


def test_the_rest_of_a_link_must_be_equal():
    old, new = say("", 303, Location=f"/books/{OLD}/edit"), say("", 303, Location=f"/books/{NEW}/delete")
    assert play((ask("POST /books"), old, new)).places == [("header location", "changed")]


def test_a_link_must_lead_to_what_was_made():
    redirects = (say("", 303, Location=f"/books/{each}/edit") for each in (OLD, OTHER))
    played = play((ask("POST /books"), {"id": OLD}, {"id": NEW}), (ask(f"PUT /books/{OLD}"), *redirects))
    assert played.outcomes == ["identical", "divergent"]


def test_two_names_with_digits_are_no_ids():
    redirects = (say("", 302, Location=f"/checkout/{page}") for page in ("step2payment", "error500page"))
    assert play((ask("POST /checkout"), *redirects)).result.verdict == "diverged"


def test_an_id_that_a_read_shows_first_binds_and_is_listed_as_a_guess():
    played = play((ask("GET /books"), [{"id": OLD}], [{"id": NEW}]), (ask(f"PUT /books/{OLD}"), {}, {}))
    assert (played.result.verdict, played.sent[2].target) == ("verified", f"/books/{NEW}")
    assert [(each.label, each.place) for each in played.result.guesses] == [("GET /books", "$[*].id")]


def test_an_id_that_a_write_made_and_a_request_used_is_no_guess():
    played = play((ask("POST /books"), {"id": A}, {"id": X}), (ask(f"GET /books/{A}"), {}, {}))
    assert played.result.verdict == "verified" and not played.result.guesses


@pytest.mark.parametrize("line", ["GET /latest", "POST /search"])
def test_an_id_that_both_sides_have_shown_never_binds_to_another(line):
    stored = (ask("GET /books"), {"id": OLD}, {"id": OLD})
    played = play(stored, (ask(line), {"id": OLD}, {"id": NEW}), (ask(f"GET /books/{OLD}"), {}, {}))
    assert played.outcomes == ["identical", "divergent", "identical"]


def test_a_word_that_comes_back_as_recorded_is_stale():
    played = play((ask("POST /books"), {"id": OLD}, {"id": NEW}), (ask("GET /latest"), {"id": OLD}, {"id": OLD}))
    assert played.outcomes == ["identical", "divergent"]


def test_a_uuid_goes_back_in_the_case_that_the_client_used():
    played = play((ask("POST /books"), {"id": A}, {"id": X}), (ask(f"GET /books/{A.upper()}"), {}, {}))
    assert played.sent[2].target == f"/books/{X.upper()}"


def test_a_key_in_a_hidden_field_is_carried_into_the_post():
    def form(value):
        return say(f'<form><input type="hidden" name="draft" value="{value}"></form>', Content_Type="text/html")

    post = ask("POST /order", "draft=q7Lm2XcB9nKt", Content_Type="application/x-www-form-urlencoded")
    played = play((ask("GET /order"), form("q7Lm2XcB9nKt"), form("Zb4Nw8QkR1mc")), (post, {}, {}))
    assert (played.result.verdict, played.sent[2].body) == ("verified", "draft=Zb4Nw8QkR1mc")


@pytest.mark.parametrize(
    ("old", "new"), [(["q7Lm2XcB9n", "h5Jp3GfT8a"], ["Zb4Nw8QkR1", "Vd6Ys2Lm9c"]), (TOKENS, LIVE_TOKENS)]
)
def test_the_last_cursor_binds_though_no_request_uses_it_but_it_must_advance(old, new):
    def verdict(last):
        first = (ask("GET /items"), {"next_cursor": old[0]}, {"next_cursor": new[0]})
        return play(first, (ask(f"GET /items?cursor={old[0]}"), {"next_cursor": old[1]}, {"next_cursor": last}))

    assert [verdict(last).result.verdict for last in (new[1], new[0])] == ["verified", "diverged"]


def test_a_refresh_token_that_was_rotated_must_be_rotated():
    login = (ask("POST /token"), {"refresh_token": TOKENS[0]}, {"refresh_token": LIVE_TOKENS[0]})
    refresh = ask("POST /token", {"refresh_token": TOKENS[0]})
    played = play(login, (refresh, {"refresh_token": TOKENS[1]}, {"refresh_token": LIVE_TOKENS[0]}))
    assert played.outcomes == ["identical", "divergent"]


def test_one_digest_cannot_be_the_etag_of_two_contents():
    steps = [
        (ask(f"GET /{n}"), say({}, ETag=f'"{old}"'), say({}, ETag='"5e1f07c3"'))
        for n, old in enumerate(("9ab3c1d0", "77e0f2b4"))
    ]
    assert play(*steps).outcomes == ["identical", "divergent"]


def cookies(*lines):
    return say({}).replace(headers=tuple(("Set-Cookie", line) for line in lines))


def test_a_cookie_is_known_by_its_name_and_path():
    old = cookies("view=list; Path=/a", "view=grid; Path=/b")
    shuffled, swapped = (
        cookies("view=grid; Path=/b", "view=list; Path=/a"),
        cookies("view=grid; Path=/a", "view=list; Path=/b"),
    )
    assert [play((ask("GET /"), old, new)).result.verdict for new in (shuffled, swapped)] == ["verified", "diverged"]


def test_a_cookie_is_carried_beside_an_added_one_of_its_name_or_with_another_path():
    old, later = cookies(f"sid={TOKENS[0]}; Path=/"), (ask("GET /me", Cookie=f"sid={TOKENS[0]}"), {}, {})
    for lines, place in (
        (["sid=; Path=/old; Max-Age=0", f"sid={LIVE_TOKENS[0]}; Path=/"], ("cookie sid", "added")),
        ([f"sid={LIVE_TOKENS[0]}; Path=/app"], ("cookie sid path", "changed")),
    ):
        played = play((ask("POST /login"), old, cookies(*lines)), later)
        assert (played.places, played.sent[2].header("cookie")) == ([place], f"sid={LIVE_TOKENS[0]}")


@pytest.mark.parametrize("path", ["/", "/app"])
def test_a_cookie_that_is_now_deleted_and_set_in_one_answer_is_carried(path):
    old, later = cookies(f"sid={TOKENS[0]}; Path=/"), (ask("GET /me", Cookie=f"sid={TOKENS[0]}"), {}, {})
    new = cookies(f"sid=; Path={path}; Max-Age=0", f"sid={LIVE_TOKENS[0]}; Path={path}")
    played = play((ask("POST /login"), old, new), later)
    assert ("cookie sid", "added") in played.places and played.sent[2].header("cookie") == f"sid={LIVE_TOKENS[0]}"


@pytest.mark.parametrize("use", [ask(f"DELETE /hooks/{A}"), ask("GET /me", Cookie=f"sid={TOKENS[0]}")])
def test_a_step_is_skipped_too_if_we_skipped_what_gave_its_value(use):
    made = say({"id": A}, Set_Cookie=f"sid={TOKENS[0]}")
    played = play((ask("POST /hooks"), made, made), (use, {}, {}), (ask("GET /"), {}, {}), rules="POST /hooks: skip\n")
    assert (played.outcomes, played.result.verdict) == (["skipped", "skipped", "identical"], "verified")
    assert "from step 1, which was skipped" in json.dumps(played.result.warnings)


def test_a_cookie_that_a_skipped_read_set_is_left_out_and_holds_no_step_back():
    later = ask("GET /me", Cookie=f"view=list; lb={TOKENS[0]}"), {"n": 1}, {"n": 2}
    played = play((ask("GET /health"), cookies(f"lb={TOKENS[0]}"), {}), later, rules="GET /health: skip\n")
    assert (played.outcomes, played.sent[2].header("cookie")) == (["skipped", "divergent"], "view=list")


def test_a_cookie_that_skipped_steps_renewed_is_sent_as_it_was_before():
    first, second, third = (f"sid={token}" for token in (*TOKENS, LIVE_TOKENS[1]))
    played = play(
        (ask("POST /login"), cookies(first), cookies(f"sid={LIVE_TOKENS[0]}")),
        (ask("POST /mail", Cookie=first), cookies(second), {}),
        (ask("POST /mail", Cookie=second), cookies(third), {}),
        (ask("GET /me", Cookie=third), {"n": 1}, {"n": 2}),
        rules="POST /mail: skip\n",
    )
    assert played.outcomes == ["identical", "skipped", "skipped", "divergent"]
    assert played.sent[4].header("cookie") == f"sid={LIVE_TOKENS[0]}"


@pytest.mark.parametrize(
    ("old", "new", "is_bound"),
    [
        ("DW54efea07b92cea1e6899f63ae1257661", "DW1cadb6afe83fcdf751213483ff9bd98e", True),
        ("site_logged_in_54efea07b92cea1e", "site_logged_in_1cadb6afe83fcdf7", True),
        (".App.Antiforgery.9fXoN5jHCXs", ".App.Antiforgery.VyLW6ORzMgk", True),
        ("site_logged_in_54efea07b92cea1e", "site_settings_1cadb6afe83fcdf7", False),
        ("session_v1", "session_v2", False),
        ("JSESSIONID", "PHPSESSID", False),
    ],
)
def test_a_cookie_whose_name_is_drawn_goes_back_under_the_candidates_name(old, new, is_bound):
    login = ask("POST /login"), say(Set_Cookie=f"{old}={TOKENS[0]}"), say(Set_Cookie=f"{new}={LIVE_TOKENS[0]}")
    played = play(login, (ask("GET /me", Cookie=f"theme=dark; {old}={TOKENS[0]}"), {}, {}))
    assert (played.result.verdict == "verified") == is_bound
    assert played.sent[2].header("cookie") == (f"theme=dark; {new}={LIVE_TOKENS[0]}" if is_bound else "theme=dark")
