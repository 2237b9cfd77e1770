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


def parse_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:/\s]+)):)?(?P<port>[0-9]{1,5})", text)
    if not match or int(match["port"]) > 65535:
        raise ValueError("HOST:PORT, such as 127.0.0.1:8080")
    return match["ipv6"] or match["host"] or "127.0.0.1", int(match["port"])


def parse_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", text):
            return text
    except ValueError:
        pass
    raise ValueError("an http or https URL, such as http://127.0.0.1:8000")


def parse_dependency(text: str) -> Dependency:
    address, equals, url = text.partition("=")
    try:
        return Dependency(*parse_address(address), parse_url(url) if equals else "")
    except ValueError:
        raise ValueError("HOST:PORT=URL or HOST:PORT, such as 127.0.0.1:9001=https://api.example.com") from None


def parse_header(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?P<name>[\w!#$%&'*+.^`|~-]+):(?P<value>[^\r\n\0]*)", text.strip(), re.ASCII)
    if not match:
        raise ValueError("'NAME: VALUE' on one line, such as 'X-Env: ci'")
    return match["name"], match["value"].strip()


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(?P<number>[0-9]{1,18}(?:\.[0-9]+)?) ?(?P<unit>[kmgt]?)(?:i?b)?", text.lower())
    size = int(float(match["number"]) * _UNITS[match["unit"]]) if match else 0
    if not size:
        raise ValueError("a size, such as 64KB or 1GB")
    return size


def number_parser(fits: Callable[[float], bool], expected: str) -> Callable[[str], float]:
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


parse_seconds = number_parser(lambda n: n >= 0, "a number of seconds, such as 2.5")
parse_timeout = number_parser(lambda n: n > 0, "a number of seconds above 0")
parse_factor = number_parser(lambda n: n >= 2, "a factor of 2 or more")  # less is within the noise of a busy machine


def parse_step(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise ValueError("the number of a step, from 1")
    return int(text)


def parse_jobs(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,2}", text) or int(text) > 256:
        raise ValueError("a number from 1 to 256")
    return int(text)


def parse_log_format(text: str) -> str:
    if text not in ("text", "json"):
        raise ValueError("text or json")
    return text
