import pytest

from samewire.model.errors import Unverified
from samewire.rules import Subject, load_rules

GOOD = 'everywhere:\n  größe: any number  # why\n  "*_ms": [ignore, exact]\nPOST /stop: skip\n'


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **others):
        for name, text in {"r": content, **others}.items():
            (tmp_path / f"{name}.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_rules(["r.yaml"])

    return load


def own(rules):
    return [(rule.source, rule.selector, rule.text.lower()) for rule in rules.all if not rule.shipped]


def test_a_heading_beats_everywhere_and_then_the_later_line_wins(load):
    rules = load("GET /a:\n  x: ignore\n  $.x: exact\neverywhere:\n  x: added\n  header date: exact\n")
    here, elsewhere = (rules.scope(Subject("GET", path)) for path in ("/a", "/b"))
    assert [here.at(("body", "x")).text, elsewhere.at(("body", "x")).text] == ["exact", "added"]
    assert here.at(("header", "date")).source == "r.yaml:6"
    assert elsewhere is rules.scope(Subject("PUT", "/c"))


def test_the_default_rules_forgive_trace_ids_in_calls_but_not_their_loss(load):
    scope = load("").scope(Subject("POST", "/hook", call=True))
    assert scope.at(("header", "traceparent")).forgives("00-a-b-01", "00-c-d-01")
    assert not scope.at(("header", "x-request-id")).forgives("a", None)
    assert scope.at(("header", "x-ratelimit-limit")) is None


def test_a_filter_reads_the_bodies(load):
    scope = load("everywhere:\n  $.v[?@.k == 'a'].n: ignore\n  $.w[1]: ignore").scope(Subject("GET", "/"))
    trees = [{"v": [{"k": "b", "n": 1}, {"k": "a", "n": 1}]}]
    assert [bool(scope.at(("body", "v", index, "n"), lambda: trees)) for index in (0, 1)] == [False, True]
    assert [bool(scope.at(("body", "w", index))) for index in (0, 1, 2)] == [False, True, False]


def test_carry_reaches_the_items_of_a_list_and_keeps_requests_apart(load):
    scope = load("everywhere:\n  ids: carry\n  request pick: carry as order\n").scope(Subject("GET", "/"))
    assert scope.carry_at(("body", "ids", 2), False)
    assert not scope.carry_at(("body", "ids"), True)
    assert scope.carry_at(("query", "pick"), True).verb("carry").argument == "order"
    assert not scope.at(("body", "pick"))


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        GOOD.encode("utf-16"),
        GOOD.rstrip(),
        GOOD.replace("any number", "Any Number").replace("everywhere", "Everywhere").replace("POST", "post"),
    ],
)
def test_a_file_loads_the_same_however_it_was_saved(load, saved):
    assert own(load(saved)) == own(load(GOOD))


@pytest.mark.parametrize("empty", ["", "\ufeff\r\n", "# nothing yet\n", "---\n", "everywhere:\n", "include: []"])
def test_an_empty_file_has_no_rules(load, empty):
    assert own(load(empty)) == []


MISTAKES = {
    "  id: any uid": "2:7: unknown rule 'any uid'; did you mean 'any uuid'?",
    "  id: matchs a+": "2:7: unknown rule 'matchs a+'; did you mean 'matches a+'?",
    "  id: within five": "2:7: unknown rule 'within five'; write it like 'within 0.01'",
    "  id: becomes x": "2:7: name both values",
    '  id: "becomes x from \\u2028"': "2:7: name both values",
    "  $[?@.n == 1e999]: ignore": "2:3: bad JSONPath",
    "  id:": "2:3: 'id' has no rule after it",
    "  id: {a: b}": "2:7: expected text here",
    "  id: skip": "2:7: 'skip' stands right after a heading",
    "  pin: secret": "2:8: 'secret' belongs in a redaction file",
    "  status: ignore": "2:3: 'status' has two readings: write 'http status', or '$..status' for the key",
    "  heder Date: ignore": "2:3: unknown selector 'heder Date'; did you mean 'header Date'?",
    "  first name: ignore": "2:3: unknown selector 'first name'; a key with a space is $..['first name']",
    "  $.a[: ignore": "2:3: bad JSONPath",
    "  request a: ignore": "2:14: a request is sent, not compared",
    "  header A: ignore\n  header a: exact": "3:3: 'header a' already has a rule on line 2",
    "  m: mask order #[0-9]+": "2:6: YAML ends the rule at ' #'",
    "  m: mask (?<=a)b": "2:6: bad pattern",
    "  m: mask took: [0-9]+": "2:15: a second ': ' on the line",
    "  m: [mask [0-9]+, added]": "2:12: within [...], a rule that has brackets",
    '  m: "mask \\d+"': "2:13: a backslash in double quotes",
    "  *_ms: ignore": "2:3: a name that starts with * needs quotes",
    "  “*_ms”: ignore": "2:3: “*_ms” has curly quotes",
    "  m: “ignore”": "2:6: unknown rule '“ignore”'; did you mean 'ignore'?",
    "\tid: ignore": "2:1: a tab",
    "\xa0\xa0id: ignore": "2:1: indented with a no-break space",
    "  id: any\xa0number": "2:7: an invisible character (U+00A0)",
    "  id: \0": "2:7: a control character",
    "id: ignore": "2:1: unknown heading 'id'; a rule is indented under",
    "GTE /a: skip": "2:1: unknown method 'GTE'",
    "GET /a?b=1: skip": "2:1: a heading has no query",
    "GET /a: ignore": "2:9: 'ignore' needs a selector",
    "GET /a: any count": "2:9: 'skip' is for steps",
    "include: [defualt]": "2:11: no preset or file 'defualt'; did you mean 'default'?",
    "include: r.yaml": "2:10: an include loop: r.yaml -> r.yaml",
    "  a: &a [*a]": "2:10: the alias *a stands inside its own anchor",
    "  a: *b": "2:6: YAML: found undefined alias 'b'; its anchor (&) must stand further up",
    "  a: &a ignore\n  b: &a exact": "3:6: an anchor of this name stands further up",
    "  <<: ignore": "2:7: '<<' takes the alias of a heading's lines",
    "x-total: ignore": "2:1: unknown heading 'x-total'",
    "<<<<<<< HEAD\n  a: ignore": "2:1: a merge conflict",
    "  a: " + "[" * 1000: " not a rule file",
}


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: ascii(line[:30]))
def test_a_mistake_is_one_line_with_its_place_and_cause(load, line, capfd):
    with pytest.raises(Unverified) as caught:
        load(f"everywhere:\n{line}\n")
    assert str(caught.value).startswith(f"r.yaml:{MISTAKES[line]}")
    assert "\n" not in str(caught.value)
    assert capfd.readouterr().err == ""


def test_all_mistakes_of_all_files_come_at_once(load):
    with pytest.raises(Unverified) as caught:
        load("include: b.yaml\nevrywhere:\n  status: ignor\n", b="everywhere:\n  größe: ignore".encode("latin-1"))
    places = [line.partition(" ")[0] for line in str(caught.value).splitlines()]
    assert places == ["b.yaml:2:5:", "r.yaml:2:1:", "r.yaml:3:3:", "r.yaml:3:11:"]


def test_a_file_included_many_times_loads_once_and_first(load):
    chain = {f"f{n}": f"include: [f{n + 1}.yaml, f{n + 1}.yaml]" for n in range(30)}
    rules = load("everywhere:\n  a: exact\ninclude: f0.yaml\n", **chain, f30="everywhere:\n  a: ignore")
    assert [text for _, _, text in own(rules)] == ["ignore", "exact"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Unverified, match=r"none\.yaml: cannot be read"):
        load_rules([tmp_path / "none.yaml"])
