"""A release renames its assets and changes their content."""

import base64
import hashlib
import json
import random

import pytest

from samewire.reports import as_json, as_junit, as_markdown, terminal
from samewire.reports.page.lines import lines_of
from samewire.rules.editor import render
from support.paper import ask, play, say


def page(head):
    return say(f"<!doctype html><html><head>{head}</head><body>Anvils</body></html>", Content_Type="text/html")


def script(text):
    return say(text, Content_Type="text/javascript")


def style(text):
    return say(text, Content_Type="text/css")


def tag(link):
    return page(f'<script src="{link.replace("&", "&amp;")}"></script>')


def digest(seed, name="md5"):
    return hashlib.new(name, seed.encode()).hexdigest()


RENAMED = [
    ("/static/app.3f9a1c.js", "/static/app.b82e07.js"),
    ("/static/app.483920.chunk.js", "/static/app.b82e07.chunk.js"),
    ("/assets/index-BxK3_9aZ.js", "/assets/index-D-qwTrkM.js"),
    ("/out/BxK3_9aZ.js", "/out/DiwrgTda.js"),
    ("/chunk-5FJ2KQ7X.js", "/chunk-ZMWQH3PA.js"),
    ("/static/V1StGXR8_Z5jdHi6B-myT/manifest.js", "/static/k3Jq9-XbTz0PwLmN8cR2a/manifest.js"),
    (f"/assets/application-{digest('a', 'sha256')}.js", f"/assets/application-{digest('b', 'sha256')}.js"),
    ("/app.js?v=1a2b", "/app.js?v=9c8d"),
    ("/app.js?ver=3.1.0", "/app.js?ver=3.2"),
    ("/app.js?1a2b3c", "/app.js?9c8d7e"),
    ("/app.js?v=1.5~3f9a1c", "/app.js?v=1.6~b82e07"),
    ("/app.1799000000.js", "/app.1799600123.js"),
    ("/static/version1799000000/app.js", "/static/version1799600123/app.js"),
    ("/app.js?id=3f9a1c77e0", "/app.js?id=b82e07c41d"),
    (f"/lib/all.php?t=wiki&seed={digest('a')}", f"/lib/all.php?t=wiki&seed={digest('b')}"),
]
CARRIERS = {
    "page": tag,
    "header": lambda link: say({}, Link=f"<{link}>; rel=preload; as=script"),
    "manifest": lambda link: say({"main": {"file": link}}),
    "keys": lambda link: say({link.partition("?")[0]: {"file": link}}),
    "style": lambda link: style(f"@import url({link});"),
    "script": lambda link: script(f'import("{link}");'),
}


@pytest.mark.parametrize(("old", "new"), RENAMED)
def test_a_renamed_asset_is_fetched_by_its_new_name(old, new):
    for carrier in [tag] if ".php" in old else CARRIERS.values():
        named = ask("GET /entry"), carrier(old), carrier(new)
        played = play(named, (ask(f"GET {old}"), script("go()"), script("go()")), named)
        assert (played.places, played.sent[2].target) == ([], new)
        warm = play(named).result
        assert warm.verdict == "verified" and [each.kind for each in warm.guesses] == ["names of assets"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("/app.3f9a1c.js", "/admin.b82e07.js"),
        ("/app.3f9a1c.js", "/old/app.b82e07.js"),
        ("/app.3f9a1c.js", "/app.b82e07.css"),
        ("/app.3f9a1c.js", "/app.js"),
        ("/app.3f9a1c.js", "/app.undefined.js"),
        ("/app.3f9a1c77e0.js", "/app.0000000000.js"),
        ("/index-BxK3_9aZ.js", "/index-fallback.js"),
        ("/main.es2015.js", "/main.es2020.js"),
        ("/view-UserList.js", "/view-UserEdit.js"),
        ("/static/icon-192x192.png", "/static/icon-512x512.png"),
        ("/app.js?v=1a2b", "/app.js?v=undefined"),
        ("/app.js?v=1a2b", "/app.js?v="),
        ("/app.js?lang=de&v=1", "/app.js?lang=fr&v=2"),
        ("/count.js?id=G-4K7Q2ZX9", "/count.js?id=G-8M3P5WT1"),
    ],
)
def test_another_asset_is_a_difference(old, new):
    assert play((ask("GET /"), tag(old), tag(new))).result.verdict == "diverged"


@pytest.mark.parametrize("link", ["/avatars/%s.png", "/static/uploads/a-%s.png", "/files/%s/notes.js"])
def test_the_file_of_another_record_is_a_difference(link):
    assert play((ask("GET /me"), {"url": link % "3f9a1c77"}, {"url": link % "b82e07c4"})).places == [
        ("$.url", "changed")
    ]


def test_the_hash_of_a_built_file_is_no_secret_but_that_of_a_private_one_is():
    old, new = (f"/assets/logo-{digest(seed, 'sha256')}.png" for seed in "ab")
    image = say("PNG", Content_Type="image/png")
    private = [f"/private/page-{digest('c')}.png", f"/embed/{digest('d')}.js"]
    sheet = ask("GET /site.css"), style(f"a{{background:url({old})}}"), style(f"a{{background:url({new})}}")
    played = play(sheet, (ask(f"GET {old}"), image, image), (ask("GET /me"), private, private))
    assert (played.places, played.sent[2].target) == ([], new)
    assert digest("c") not in played.written and digest("d") not in played.written


@pytest.mark.parametrize(("old", "new"), RENAMED[:7])
def test_a_page_that_still_names_the_old_asset_is_a_difference(old, new):
    played = play((ask("GET /"), tag(old), tag(new)), (ask("GET /cart"), tag(old), tag(old)))
    assert played.outcomes == ["identical", "divergent"]


def test_a_dropped_asset_is_a_difference_and_the_others_are_still_found():
    old = page('<script src="/ads.77e0aa.js"></script><script src="/app.3f9a1c.js"></script>')
    played = play((ask("GET /"), old, tag("/app.b82e07.js")), (ask("GET /app.3f9a1c.js"), script("a"), script("a")))
    assert (played.outcomes, played.sent[2].target) == (["divergent", "identical"], "/app.b82e07.js")
    assert [each.change for each in played.result.differences] == ["removed"]


def test_a_version_belongs_to_its_own_path():
    def links(version):
        return page(f'<link href="/a/style.css?ver=1.0"><link href="http://shop.test:8000/b/style.css?ver={version}">')

    fetches = [(ask(f"GET /{name}/style.css?ver=1.0"), style("a{}"), style("a{}")) for name in "ab"]
    played = play(
        (
            ask("GET /"),
            links("1.0"),
            links("1.1").replace(body=links("1.1").body.replace("shop.test:8000", "127.0.0.1:9000")),
        ),
        *fetches,
    )
    assert played.places == []
    assert [played.sent[step].target for step in (2, 3)] == ["/a/style.css?ver=1.0", "/b/style.css?ver=1.1"]


def test_a_chunk_is_found_in_the_table_of_a_script_that_changed():
    loader = 'r.u=%s=>"js/"+e+"."+{7:"%s",9:"%s"}[e]+".chunk.js"'
    old, new = script(loader % ("e", "3f9a1c77", "0d4e5b21")), script(loader % ("(e)", "b82e07c4", "91ac6f30"))
    played = play((ask("GET /main.js"), old, new), (ask("GET /js/9.0d4e5b21.chunk.js"), script("a"), script("a")))
    assert (played.places, played.sent[2].target) == ([("asset content", "changed")], "/js/9.91ac6f30.chunk.js")


@pytest.mark.parametrize(
    "form", ["0123456789abcdef", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"]
)
def test_drawn_hashes_are_known_as_such(form):
    draw = random.Random(1)

    def links():
        return say([f"/assets/part{n}-{''.join(draw.choices(form, k=8))}.js" for n in range(200)])

    assert play((ask("GET /"), links(), links())).places == []


@pytest.mark.parametrize("in_page", [True, False])
def test_the_digest_of_an_asset_changes_only_with_its_name(in_page):
    def named(link, seed):
        integrity = seed and "sha384-" + base64.b64encode(hashlib.sha384(seed.encode()).digest()).decode()
        return (
            page(f'<script integrity="{integrity}" src="{link}"></script>')
            if in_page
            else {"integrity": integrity, "src": link}
        )

    def verdict(link, seed):
        return play((ask("GET /"), named("/app.3f9a1c.js", "a"), named(link, seed))).result.verdict

    assert verdict("/app.b82e07.js", "b") == "verified"
    assert verdict("/app.3f9a1c.js", "b") == verdict("/app.b82e07.js", "") == "diverged"


def bundle(word, times=300):
    return f"function {word}(e){{return e.minified}};" * times


def release(word, total=19, last=None):
    return {
        "/app.js": last or script(bundle(word, 4000)),
        "/css.php": style(f"a{{color:{word}}}" * 100),
        "/app.js.map": say({"version": 3, "mappings": bundle(word)}),
        "/logo.png": say(f"\udc89PNG\0{word}", Content_Type="image/png"),
        "/font.woff2": say(f"wOF2\0{word}", Content_Type="application/octet-stream"),
        "/cart.js": script(f'{{"total": {total}}}'),
        "/chart": say(f"\udc89PNG\0{total}", Content_Type="image/png"),
    }


def upgraded(new, rules=""):
    return play(*((ask(f"GET {path}"), old, new[path]) for path, old in release("navy").items()), rules=rules)


def is_short(result):
    reports = [form.render(result) for form in (as_json, as_junit, as_markdown)]
    return all("minified" not in report and len(report) < 20_000 for report in reports)


def test_changed_assets_are_one_difference_whose_rule_forgives_no_more():
    result = upgraded(release("teal")).result
    [difference] = result.differences
    assert [pair.recorded for pair in difference.pairs] == list(release(""))[:5]
    assert is_short(result) and len(difference.remedy) == 1
    rules = render(difference.remedy)
    assert upgraded(release("teal"), rules).result.verdict == "verified"
    assert upgraded(release("plum"), rules).places == [("asset content", "changed")]
    for rule in (rules, "everywhere:\n  asset content: ignore\n"):
        assert upgraded(release("teal", total=20), rule).places == [("$.total", "changed"), ("whole body", "changed")]


@pytest.mark.parametrize(
    ("instead", "place"),
    [(say("Not found", 404), "http status"), (page(""), "whole body"), (script(page("").body), "whole body")],
)
def test_a_missing_asset_is_its_own_difference(instead, place):
    result = upgraded(release("teal", last=instead)).result
    assert [each.place for each in result.differences] == [place, "asset content"] and is_short(result)
    assert upgraded(release("teal", last=instead), "everywhere:\n  asset content: ignore\n").outcomes[0] == "divergent"


@pytest.mark.parametrize("times", [1, 4000])
def test_what_explains_any_text_explains_an_asset(times):
    old, new = (script(f'{bundle("a", times)}api="http://{host}"') for host in ("shop.test:8000", "127.0.0.1:9000"))
    assert play((ask("GET /app.js"), old, new)).places == []


def test_rules_on_the_body_still_hold():
    step = ask("GET /app.js"), script("pid=17"), script("pid=18")
    assert play(step).result.differences[0].pairs[0].note == '"pid=17" became "pid=18"'
    assert play(step, rules="GET /app.js:\n  whole body: mask [0-9]+\n").places == []
    assert play(step, rules="everywhere:\n  asset content: ignore\nGET /app.js:\n  whole body: exact\n").places


def test_one_rule_accepts_any_number_of_assets():
    steps = [(ask(f"GET /part{n}.js"), script("a"), script("b")) for n in range(210)]
    [difference] = play(*steps).result.differences
    assert len(difference.pairs) == 210 and play(*steps, rules=render(difference.remedy)).places == []


def test_the_page_shows_no_minified_text():
    for answer in list(release("navy").values())[:3]:
        assert lines_of([answer])[-1].text.startswith("(an asset: ")
    assert "total" in lines_of([script(f'{{"total": "{"1" * 300}"}}')])[-2].text


def test_one_endpoint_does_not_crowd_the_others_out_of_a_long_report():
    words = ask("GET /words"), {f"word{n}": "a" for n in range(120)}, {}
    text = terminal.text(play(words, (ask("GET /cart"), {"total": 19}, {"total": 20})).result)
    assert "$.total" in text and "110 more differences" in text


@pytest.mark.parametrize(
    "named",
    [
        lambda link, sri: page(f'<script integrity="{sri.replace("+", "&#43;")}" src="{link}"></script>'),
        lambda link, sri: page(f"<link href='.{link}' rel=modulepreload integrity='sha256-weaker {sri}'>"),
        lambda link, sri: json.dumps({"app": {"file": link[1:], "integrity": sri}}).replace("/", "\\/"),
    ],
)
def test_a_file_must_have_the_digest_that_was_given_for_it(named):
    def places(text, digested):
        sri = ["sha384-" + base64.b64encode(hashlib.sha384(each).digest()).decode() for each in (b"a()", digested)]
        entry = ask("GET /"), named("/app.3f9a1c.js", sri[0]), named("/app.b82e07.js", sri[1])
        fetch = ask("GET /app.3f9a1c.js"), script("a()"), script(text)
        return play(entry, fetch, rules="everywhere:\n  asset content: ignore\n").places

    assert places("b()", b"b()") == []
    assert places("b()", b"a()") == places("a()", b"b()") == [("header integrity", "added")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("3f9a1c", "3f9a1c"), ("b82e07", "c41d55")),
        (("3f9a1c", "3f9a1c"), ("b82e07", "3f9a1c")),
        (("3f9a1c", "3f9a1c"), ("3f9a1c", "c41d55")),
        (("3f9a1c", "77e0aa"), ("b82e07", "b82e07")),
    ],
)
def test_two_assets_may_share_a_hash_in_one_release_only(old, new):
    def entry(hashes):
        return page('<script src="/app.{}.js"></script><link href="/app.{}.css">'.format(*hashes))

    def visit(sheet, again=new):
        fetches = (
            (ask(f"GET /app.{old[0]}.js"), script("a"), script("a")),
            (ask(f"GET /app.{old[1]}.css"), style("a"), sheet),
        )
        return play((ask("GET /"), entry(old), entry(new)), *fetches, (ask("GET /"), entry(old), entry(again)))

    played = visit(style("a"))
    assert played.places == []
    assert [played.sent[step].target for step in (2, 3)] == [f"/app.{new[0]}.js", f"/app.{new[1]}.css"]
    assert visit(say("Not found", 404)).outcomes[2] == visit(style("a"), again=old).outcomes[3] == "divergent"


@pytest.mark.parametrize(
    ("live", "verdict"),
    [("715264", "verified"), ("fadebc", "verified"), ("000000", "diverged"), ("failed", "diverged"), ("7", "diverged")],
)
def test_a_short_token_may_be_all_digits_or_all_letters(live, verdict):
    def visit(name):
        old, new = (page(f'<link href="/fetch?w=5&amp;{name}={each}">') for each in ("483920", live))
        return play((ask("GET /"), old, new), (ask(f"GET /fetch?w=5&{name}=483920"), {}, {}))

    assert visit("tok").result.verdict == verdict
    assert visit("tok").sent[2].target.endswith(live) == (verdict == "verified")
    assert visit("amount").result.verdict == "diverged"


def test_classes_may_come_in_any_order():
    def places(classes):
        return play((ask("GET /"), page('<link class="a b">'), page(f'<link class="{classes}">'))).places

    assert (places("b  a"), places("b c")) == ([], [("$..link['@class']", "changed")])


def test_json_behind_a_binary_header_is_compared_by_its_values():
    def places(header, total):
        old, new = (
            f'\x06\0\n{{{size}\0shell{{"a": 1}}{{}}{{"total": {n}}}' for size, n in (("8", 19), (header, total))
        )
        return [place for place, _ in play((ask("GET /"), old, new)).places]

    assert (places("8", 20), places("9", 19)) == (["$.json.total"], ["$['#frame']"])
