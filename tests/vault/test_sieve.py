"""The quick tests that let a text pass undecoded never pass one in which the full search finds a secret."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

from samewire.model.events import Event
from samewire.vault import Vault
from support.paper import REDACTION

KNOWN = ["plum Tree 41", "plum/Tree+41", "Aster7730y", "grün&<Blau>9", "12345678", 'say "x1"\nnow']
VALUES = [
    *KNOWN,
    *("Quince7781", "ab12" * 8, "Vq3Zr8Lm1XcB7nKt5WdJ9y", "Vq3Zr8Lm1X/cB7nKt5W+dJ9y", "ghp_" + "aB3" * 8),
    *("x://a:b@c", "Bearer a1b2c3d4e5", "BEARER a1b2c3d4e5", "eyJhbGciOiJI.e30.", "TheNameOfSomethingVeryLong" * 25),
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
    glob = rng.choice([*REDACTION.names, "code", *["note"] * 30])
    words = [word for word in glob.replace("*", rng.choice(("", "x", "_my_"))).split("_") if word]
    words = [rng.choice((str.lower, str.upper, str.title))(word) for word in words]
    name = rng.choice(("", "", "_", "-", ".", " ", "][", "__1__")).join(words)
    return rng.choice(("", "", "A", "a1", "é")) + name + rng.choice(("", "", "2", "[]", "Value", "value"))


def test_the_quick_path_writes_what_the_full_search_would():
    rng, supplied = random.Random(7), {f"s{number}": value for number, value in enumerate(KNOWN)}
    for _ in range(150):
        quick = Vault(REDACTION, supplied)
        full = Vault(REDACTION, supplied)
        full._suspect = lambda text: True
        full._store._key = quick._store._key
        for _ in range(20):
            name, text = spelled(rng), rng.choice(VALUES)
            for _ in range(rng.choice((0, 1, 1, 1, 2))):
                text = rng.choice(SHAPES)(spelled(rng), text)
            event = Event(*rng.choice((("request", 1, 0, "peer"), ("response", 1, 0, "daemon"))))
            part = rng.choice(("body", "body", "target", "headers"))
            setattr(event, part, [(name, text)] if part == "headers" else text)
            assert quick.redact(event) == full.redact(event), ascii(event)
