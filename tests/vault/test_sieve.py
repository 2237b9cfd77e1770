"""The quick tests that let a text pass undecoded never pass one in which the full search finds a secret."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from samewire.events import Request, Response
from samewire.vault import Vault
from samewire.vault.find.screen import Screen
from samewire.vault.find.sieve import Sieve
from support.paper import REDACTION

KNOWN = ["plum Tree 41", "plum/Tree+41", "Aster7730y", "grün&<Blau>9", "12345678", "fern7q2", 'say "x1"\nnow']
VALUES = [
    *KNOWN,
    *("Quince7781", "ab12" * 8, "Vq3Zr8Lm1XcB7nKt5WdJ9y", "Vq3Zr8Lm1X/cB7nKt5W+dJ9y", "ghp_" + "aB3" * 8),
    *("x://a:b@c", "Bearer a1b2c3d4e5", "BEARER a1b2c3d4e5", "eyJhbGciOiJI.e30.", "TheNameOfSomethingVeryLong" * 25),
    *("u:Tulip9041x@tcp(db)/a", "https://k7Qp2mXw9ZrT4vLb@a.test/", "https://a.test/hooks/k7Qp2mXw9ZrT4vLb"),
    *("gsk_k7Qp2mXw9ZrT4vLb", "k7Qp2mXw9ZrT", "1f0c7a52-8d3e-4b61-9a47-c25e80d1b936", "'nonce-k7Qp2mXw'"),
    *("4539148803436467", "4539 1488 0343 6467", "hunter2"),
]
SHAPES = [
    lambda name, value: json.dumps({name: value}, ensure_ascii=False),
    lambda name, value: json.dumps({"name": name, "value": value}, ensure_ascii=False),
    lambda name, value: json.dumps([[name, value]], ensure_ascii=False),
    lambda name, value: json.dumps({name: [{"value": value}, {"n": 1}]}, ensure_ascii=False),
    lambda name, value: json.dumps({"items": [{"note": value}, {name: value}]}, ensure_ascii=False),
    lambda name, value: json.dumps({"name": name, "values": [{"string": value}]}, ensure_ascii=False),
    lambda name, value: f"a=1&{name}={value}",
    lambda name, value: f"{name}: {value}",
    lambda name, value: json.dumps({name: {"db": value}}, ensure_ascii=False),
    lambda name, value: f'<input type="password" name="{name}"><script>set("{name}", "{value}")</script>',
    lambda name, value: f"see {quote_plus(value)}",
    lambda name, value: f"run --{name} {value}",
    lambda name, value: f"/{name}/{quote(value)}",
    lambda name, value: f"/a?{name}={quote_plus(value)}&state=1",
    lambda name, value: f"a,{name}\n1,{value}",
    lambda name, value: f"<a><{name}>{html.escape(value)}</{name}></a>",
    lambda name, value: f'<meta name="{name}" content="{value}">',
    lambda name, value: base64.b64encode(value.encode()).decode(),
    lambda name, value: random.Random(name).choice(VALUES) + random.Random(value).choice("+/=_ ") + value,
]


def spelled(rng):
    """A name of the rules, in one of the ways that programs write names."""
    glob = rng.choice([*REDACTION.names, *REDACTION.names_if_random, "code", *["note"] * 30])
    words = [word for word in glob.replace("*", rng.choice(("", "x", "_my_"))).split("_") if word]
    words = [rng.choice((str.lower, str.upper, str.title))(word) for word in words]
    name = rng.choice(("", "", "_", "-", ".", " ", "][", "__1__")).join(words)
    return rng.choice(("", "", "A", "a1", "é")) + name + rng.choice(("", "", "2", "[]", "Value", "value"))


def padded(rng, text):
    """Puts a text among enough harmless parts that only an excerpt of the whole is read."""
    before, after = rng.randrange(80), rng.randrange(80)
    item = {"n": 1, "title": "Grüner <b>Tee</b> & [more]", "tags": ["a", None, True]}
    row = '<tr><td><a href="/t?a=1&amp;b=2" title="a > b">Tee</a> < 3</td></tr><!-- <b> -->'
    return rng.choice(
        (
            json.dumps({"a": [*[item] * before, {"b": [text]}, *[item] * after]}, indent=rng.choice((None, 1))),
            f'{{"a": {json.dumps([item] * before, ensure_ascii=False)}, "ü": {text}, "ö": [{after}]}}',
            f"<html>{row * before}<p>{html.escape(text)}</p>{row * after}</html>",
            f"<html>{row * before}{text}{row * after}</html>",
            f"<html>{row * before}<!-- {text} --><textarea>{text}</textarea>{row * after}</html>",
            f"<html>{row * before}<script>if (a<b) {{}} {text}</script>{row * after}</html>",
        )
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_path_writes_what_the_full_search_would(monkeypatch, seed):
    rng, supplied = random.Random(seed), {f"s{number}": value for number, value in enumerate(KNOWN)}
    for _ in range(25):
        known = supplied if rng.random() < 0.5 else {}
        quick, full = (Vault(REDACTION, known, key=b"shared") for _ in range(2))
        for _ in range(20):
            name, text = spelled(rng), rng.choice(VALUES)
            for _ in range(rng.choice((0, 1, 1, 1, 2))):
                text = rng.choice(SHAPES)(spelled(rng), text)
            event = rng.choice((Request(1, 0, "peer"), Response(1, 0, "daemon")))
            part = rng.choice(("body", "body", "target" if event.kind == "request" else "body", "headers"))
            if part == "body" and rng.random() < 0.15:
                text = padded(rng, text)
            event = event.replace(**{part: ((name, text),) if part == "headers" else text})
            redacted = quick.redact(event)
            with monkeypatch.context() as patch:
                patch.setattr(Screen, "wants", lambda *_: True)
                patch.setattr(Screen, "wants_body", lambda *_: True)
                patch.setattr(Screen, "wants_header", lambda *_: True)
                patch.setattr(Screen, "children_of", lambda _, field: field.children())
                patch.setattr(Sieve, "mentions_a_name", lambda *_: True)
                assert redacted == full.redact(event), ascii(event)
