import io
import json
import random
import zipfile

import pytest

from samewire.bodies import formats, jsons
from samewire.bodies.document import Document
from samewire.bodies.headers import one_form
from samewire.bodies.values import FieldSpan, Format
from samewire.model.places import PAGE
from samewire.model.text import to_text
from support.paper import ask, compared, recorded

TAG = "<REDACTED:h1a2b:long>"


def page(text):
    return Document(text, "text/html").tree


def values(document):
    return {field.place: document.text[field.start : field.end] for field in document.fields if not field.key}


@pytest.mark.parametrize(
    ("text", "media_type", "name"),
    [
        ('{"a": 1}', "text/html", "JSON"),
        ("[1]\n[2]\n", "", "JSON Lines"),
        ("<a>1</a><a>2</a>", "", "XML"),
        ("<Error><Code>1</Code></Error>", "text/html", "XML"),
        ("<p>a<br>b</p>", "", "HTML"),
        ("<a>salt & pepper</a>", "text/xml", "text"),
        (' <?xml version="1.0"?><a/>', "", "text"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "", "text"),
        ('<?xml version="1.0"?><!DOCTYPE a SYSTEM "a.dtd"><a b="&e;"/>', "", "text"),
        ("<div>" * 6000, "text/html", "text"),
        ('<div>a</div><tr id="7"><td>b</td></tr>', "text/html", "text"),
        ("--b\r\n\r\n1\r\n--b--", "", "multipart"),
        ("HTTP/1.1 204 No Content\r\n\r\n", "", "HTTP message"),
        ("a=1&b=2", "", "form"),
        ("PK\x03\x04 and no more", "", "text"),
        ("just words", "", "text"),
    ],
    ids=lambda value: value[:20],
)
def test_the_content_decides_the_format(text, media_type, name):
    assert Document(text, media_type).format == name


def test_a_text_is_parsed_once():
    document = Document('{"a": "[1]"}')
    assert document.tree is document.tree and document.fields is document.fields
    assert document.nested("[1]").tree is document.nested("[1]").tree


def test_a_redaction_tag_is_a_word_to_both_parsers():
    xml = Document(f'<a k="{TAG}">x {TAG}<![CDATA[{TAG}]]></a>', "text/xml").tree
    assert xml == {"a": {"@k": TAG, "#text": f"x {TAG}{TAG}"}}
    pieces = page(f"<body><a href={TAG}>{TAG}</a><script>{TAG}</script><!--{TAG}-->")
    assert "".join(map(str, pieces)).count(TAG) == 4


def test_ill_formed_xml_still_has_its_fields():
    assert values(Document("<a><Pin>1 & 2</Pin></a>", "text/xml")) == {("a", "Pin"): "1 & 2"}
    assert "1 & 2" in values(Document("<a><Pin>1 & 2</a>", "text/xml")).values()


def test_bytes_that_are_no_utf8_are_kept():
    latin = to_text('<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'.encode("latin-1"))
    assert Document(latin).tree["a"] == "é"
    assert [piece.text for piece in page("<p>caf\udce9</p>") if piece.text] == ["caf\udce9"]


def test_places_in_a_page_name_only_the_elements_that_its_author_wrote():
    text = '<table><tr><td><input name="n" value="1">x</td></tr></table>'
    chain = (PAGE, "table", "tr", "td")
    assert [piece.place for piece in page(text) if piece.text] == [(*chain, "input"), (*chain, "#text")]
    assert values(Document(text, "text/html"))[(*chain, "input", "n")] == "1"


@pytest.mark.parametrize("text", ['<tr id="7"><td>x</td></tr>', '<template><tr id="7"><td>x</td></tr></template>'])
def test_rows_outside_a_table_are_not_lost(text):
    assert '<tr id="7"><td>x</td></tr>' in "".join(map(str, page(text)))


def test_json_fields_stand_where_the_standard_parser_finds_their_values():
    rng = random.Random(1)

    def grown(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(['a"]', "é,\\", "", 1.5, -2, True, None])
        items = [grown(depth - 1) for _ in range(rng.randrange(4))]
        return items if rng.random() < 0.5 else dict(zip(("k", '":', "é"), items, strict=False))

    for _ in range(200):
        value = [grown(4)]
        for place, raw in values(Document(json.dumps(value, indent=rng.choice((None, 1))))).items():
            found = value
            for key in place:
                found = found[key]
            assert found == json.loads(f'"{raw}"' if isinstance(found, str) else raw)


@pytest.mark.parametrize(
    ("name", "one", "same", "other"),
    [
        ("Content-Type", "text/x; v=1; charset=utf-8", 'Text/X;Charset="UTF-8";V=1', "text/x; v=2; charset=utf-8"),
        ("Content-Disposition", 'inline; filename="a.csv"', "inline;filename=a.csv", "inline; filename=A.csv"),
        ("Content-Disposition", 'inline; filename="a; b"', 'inline;filename="a; b"', 'inline; filename="a;b"'),
        ("Link", '</a,b>; rel="next", </c>; rel=up', "</a,b>;rel=next,</c>;rel=up", "</A,b>; rel=next, </c>; rel=up"),
        ("Strict-Transport-Security", "max-age=9; preload", "Preload;max-age=9", "max-age=8; preload"),
        ("Content-Security-Policy", "img-src a b; base-uri c", "img-src a  b;base-uri c;", "img-src a; base-uri c"),
        ("Allow", "GET, PUT", "PUT,GET", "get, put"),
    ],
)
def test_equivalent_spellings_of_a_header_are_equal(name, one, same, other):
    assert one_form(name.lower(), one) == one_form(name.lower(), same) != one_form(name.lower(), other)


def test_an_archive_shows_nothing_that_its_files_say_but_timestamps():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("app.env", "password=Quince7781\nmade=2027-01-15T08:00:00Z")
    (described,) = Document(to_text(out.getvalue())).tree.values()
    assert "Quince" not in described and described.endswith("2027-01-15T08:00:00Z")


def test_a_row_in_the_table_is_all_that_a_new_format_needs(monkeypatch):
    prefixed = Format("prefixed", lambda text: jsons.tree(text[2:]), lambda text: [FieldSpan((), 2, len(text))])
    row = (lambda text, media_type: text.startswith("42["), (prefixed,))
    monkeypatch.setattr(formats, "_TABLE", (row, *formats._TABLE))

    def verdict(new):
        return compared('42[{"a": 1, "b": 2}]', new).result.verdict

    assert verdict('42[{"b": 2, "a": 1}]') == "verified"
    assert verdict('42[{"b": 3, "a": 1}]') == "diverged"
    (stored,) = recorded([ask("POST /a", '42[{"name": "password", "value": "tulip tulip"}]')])
    assert "tulip" not in stored.body
