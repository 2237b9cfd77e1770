"""Parsers that turn the text of a setting into its value.

A parser raises ValueError with what it expected. It does not quote the text, because a URL may hold a password.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_LARGEST_NUMBER = 1e6  # longer waits overflow the system's timers


class Dependency(NamedTuple):
    """A listener that stands between the daemon and something that it calls."""

    host: str
    port: int
    url: str = ""  # empty: an HTTP proxy for every origin

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" + (f"={self.url}" if self.url else "")


def address(text: str) -> tuple[str, int]:
    """Reads `host:8080`, `[::1]:8080`, or a port alone, which is on loopback."""
    match = re.fullmatch(r"(?:(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:/\s]+)):)?(?P<port>[0-9]{1,5})", text)
    if not match or int(match["port"]) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:8080")
    return match["ipv6"] or match["host"] or "127.0.0.1", int(match["port"])


def url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", text):
            return text
    except ValueError:
        pass
    raise ValueError("an http or https URL, such as http://127.0.0.1:8000")


def path(text: str) -> str:
    if not re.fullmatch(r"/[!-~]*", text):
        raise ValueError("a path, such as /health")
    return text


def is_url(build: str) -> bool:
    """Says whether a build is given as a running instance. Any other text is a command."""
    return bool(re.match(r"[A-Za-z][\w+.-]*://", build))


def build(text: str) -> str:
    text = text.strip()
    if not text or re.fullmatch(r"git:|(?!git:)[\w.-]+:[0-9]+/?", text):
        raise ValueError("git:REF, a command, or a whole URL such as http://127.0.0.1:8000")
    return url(text) if is_url(text) else text


def dependency(text: str) -> Dependency:
    listener, equals, upstream = text.partition("=")
    try:
        return Dependency(*address(listener), url(upstream) if equals else "")
    except ValueError:
        raise ValueError("HOST:PORT=URL or HOST:PORT, such as 127.0.0.1:9001=https://api.example.com") from None


def header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?P<name>[\w!#$%&'*+.^`|~-]+):(?P<value>[^\r\n\0]*)", text.strip(), re.ASCII)
    if not match:
        raise ValueError("'NAME: VALUE' on one line, such as 'X-Env: ci'")
    return match["name"], match["value"].strip()


def state(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?P<name>[A-Za-z_][A-Za-z0-9_]*)=(?P<source>[^\r\n\0]+)", text.strip())
    if not match:
        raise ValueError("NAME=SOURCE, such as DATABASE_URL=postgresql://localhost/seed")
    return match["name"], match["source"]


def size(text: str) -> int:
    """Returns the number of bytes in a size such as `1.5MB`."""
    match = re.fullmatch(r"(?P<number>[0-9]{1,18}(?:\.[0-9]+)?) ?(?P<unit>[kmgt]?)(?:i?b)?", text.lower())
    count = int(float(match["number"]) * _UNITS[match["unit"]]) if match else 0
    if not count:
        raise ValueError("a size, such as 64KB or 1GB")
    return count


def _number_parser(fits: Callable[[float], bool], expected: str) -> Callable[[str], float]:
    """Makes a parser for the numbers that `fits` accepts. `expected` describes them in an error."""

    def parse(text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (fits(number) and number <= _LARGEST_NUMBER):
            raise ValueError(expected)
        return number

    return parse


seconds = _number_parser(lambda n: n >= 0, "a number of seconds, such as 2.5")
timeout = _number_parser(lambda n: n > 0, "a number of seconds above 0")
factor = _number_parser(lambda n: n >= 2, "a factor of 2 or more")  # less is within the noise of a busy machine
growth = _number_parser(lambda n: n > 1, "a factor above 1, such as 1.5")


def percent(text: str) -> float:
    return _number_parser(lambda n: 0 <= n <= 100, "a percentage from 0 to 100")(text.removesuffix("%"))


def _count_parser(highest: int, expected: str, lowest: int = 1) -> Callable[[str], int]:
    """Makes a parser for the whole numbers from `lowest` to `highest`. `expected` describes them in an error."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text) or not lowest <= int(text) <= highest:
            raise ValueError(expected)
        return int(text)

    return parse


step = _count_parser(10**18, "the number of a step, from 1")
jobs = _count_parser(256, "a number from 1 to 256")
runs = _count_parser(20, "a number from 1 to 20")
confirm = _count_parser(1000, "a number from 0 to 1000", lowest=0)


def log_format(text: str) -> str:
    if text not in ("text", "json"):
        raise ValueError("text or json")
    return text
