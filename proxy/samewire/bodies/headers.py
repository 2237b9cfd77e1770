"""Headers, with all that the standards give no meaning taken out, so that equivalent spellings are equal."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from samewire.model.lazy import regex

# These say how a message travelled, and not what it says.
_TRANSPORT = frozenset((
    "connection", "keep-alive", "proxy-connection", "transfer-encoding", "te", "trailer", "upgrade", "expect", "host",
    "content-length", "content-encoding", "accept-encoding", "alt-svc",
    "sec-websocket-accept", "sec-websocket-extensions",
))  # fmt: skip

_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
# An item runs to the next separator that is not in quotes or, as a link is, in angle brackets.
_ITEM = {separator: regex(rf"(?:{_QUOTED}|<[^<>]*+>|[^{separator}])++") for separator in ",;"}
_NEEDS_NO_QUOTES = regex(r'"([\w!#$%&*+.^`|~-]+)"')


def _items(value: str, separator: str) -> list[str]:
    """Splits a header at a separator, but not inside quotes."""
    return [item.strip() for item in _ITEM[separator].findall(value) if item.strip()]


def _parameter(item: str) -> str:
    """Writes `Name = "token"` as `name=token`."""
    name, equals, value = (part.strip() for part in item.partition("="))
    if bare := _NEEDS_NO_QUOTES.fullmatch(value):
        value = bare[1]
    return name.lower() + equals + (value.lower() if name.lower() == "charset" else value)


def parameter_of(value: str, name: str) -> str:
    """Returns one parameter of a header such as Content-Type, without its quotes."""
    for item in _items(value, ";")[1:]:
        key, _, found = _parameter(item).partition("=")
        if key == name:
            return found.strip('"')
    return ""


def accepts(header: str, *names: str) -> bool:
    """Says that a header such as Accept allows something.

    `names` go from the narrowest to the widest, as in `text/html`, `text/*`, `*/*`. The first that it lists decides.
    """
    weights = {item.partition(";")[0].strip().lower(): parameter_of(item, "q") for item in _items(header, ",")}
    for name in names:
        if name in weights:
            return not re.fullmatch(r"0(?:\.0*)?", weights[name])
    return False


def _with_sorted_parameters(value: str) -> str:
    """Writes `Text/HTML; b=2; A="1"` as `text/html; a=1; b=2`. A boundary is left out, since it is random."""
    first, *parameters = _items(value, ";") or [""]
    kept = [each for each in map(_parameter, parameters) if not each.startswith("boundary=")]
    return "; ".join([first if first.startswith("<") else first.lower(), *sorted(kept)])


@lru_cache(maxsize=256)
def _set_of_methods(value: str) -> str:
    return ", ".join(sorted(set(_items(value, ","))))


def _set_of_names(value: str) -> str:
    return _set_of_methods(value.lower())


def _set_of_directives(value: str) -> str:
    return "; ".join(sorted(map(_parameter, _items(value, ";"))))


def _list(value: str) -> str:
    return ", ".join(_items(value, ","))


def _list_with_parameters(value: str) -> str:
    return ", ".join(map(_with_sorted_parameters, _items(value, ",")))


def _policy(value: str) -> str:
    return "; ".join(" ".join(directive.split()) for directive in _items(value, ";"))


@lru_cache(maxsize=256)
def _media_type(value: str) -> str:
    """Drops the boundary, and the letter case where that has no meaning."""
    first, *parameters = _items(value, ";") or [""]
    kept = [each for each in parameters if not each.lower().startswith("boundary=")]
    return "; ".join([first.lower(), *(_parameter(each) if "charset=" in each.lower() else each for each in kept)])


# These headers are tidied before a report shows them. All others are shown as they were sent.
_AS_SHOWN: dict[str, Callable[[str], str]] = {
    "access-control-allow-headers": _set_of_names,
    "access-control-allow-methods": _set_of_methods,
    "access-control-expose-headers": _set_of_names,
    "allow": _set_of_methods,
    "cache-control": _set_of_names,
    "content-type": _media_type,
    "vary": _set_of_names,
}
# For each header, the function that gives all of its equivalent spellings one form.
_ONE_FORM: dict[str, Callable[[str], str]] = _AS_SHOWN | {
    "accept-patch": _list_with_parameters,
    "accept-ranges": _set_of_names,
    "content-disposition": _with_sorted_parameters,
    "content-language": _set_of_names,
    "content-security-policy": _policy,
    "content-security-policy-report-only": _policy,
    "content-type": _with_sorted_parameters,
    "link": _list_with_parameters,
    "permissions-policy": _list,
    "pragma": _set_of_names,
    "referrer-policy": _list,
    "strict-transport-security": _set_of_directives,
    "www-authenticate": _list,
    "x-content-type-options": str.lower,
    "x-frame-options": str.upper,
    "x-xss-protection": _policy,
}


@lru_cache(maxsize=1024)
def one_form(name: str, value: str) -> str:
    """Returns the form that a header's value shares with its equivalent spellings. The name is in lower case."""
    return _ONE_FORM[name](value) if name in _ONE_FORM else value


def _joined(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns headers by lower-case name, with repeated ones joined, and without those of the transport."""
    values: dict[str, str] = {}
    for key, value in headers:
        name = key.lower()
        if name not in _TRANSPORT:
            values[name] = f"{values[name]}, {value.strip()}" if name in values else value.strip()
    return values


def comparable(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns the headers that count, as reports show them and rules name them.

    Cookies are left out, since each is a place of its own.
    """
    values = _joined(headers)
    values.pop("set-cookie", None)
    return {name: _AS_SHOWN[name](value) if name in _AS_SHOWN else value for name, value in values.items()}


def comparable_block(text: str) -> dict[str, str]:
    """Returns the headers that count among lines of `Name: value`, as they stand inside a body."""
    lines = (line.partition(":") for line in text.splitlines())
    values = _joined((name, value) for name, _, value in lines)
    return {name: one_form(name, value) for name, value in values.items()}
