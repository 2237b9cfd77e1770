"""Reads the operations of an OpenAPI description (version 3, or Swagger 2), in JSON or YAML."""

import json
import posixpath
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import yaml

from samewire.model.errors import Unverified
from samewire.rules.headings import Heading, Subject, path_segments

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_MAX_SIZE = 64 << 20
_MAX_DEPTH = 200  # libyaml has no limit of its own, and crashes when its stack is full
_MAX_URLS, _LONGEST_URL = 1000, 2000  # that the variables of one server may make
_BEGINS_WITH_A_HOST = re.compile(
    r"\{|[\w-]+[.:][\w{]"
)  # by the standard `api.example.com/v1` is a path, but few mean it so
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class ApiOperation(NamedTuple):
    name: str  # such as `GET /orders/{id}`
    headings: tuple[Heading, ...]  # one for each path at which a server may offer it

    def covers(self, request: Subject) -> bool:
        return any(heading.covers(request) for heading in self.headings)


def read_operations(path: Path) -> list[ApiOperation]:
    """Returns the operations in the order of the file. Raises Unverified if it is no OpenAPI description."""
    description = _mapping(_load(path))
    operations = []
    for template, item in _mapping(description.get("paths")).items():
        if not template.startswith("/"):
            continue  # an extension
        item = _resolved(description, _mapping(item), path)
        for method in (method for method in _METHODS if method in item):
            bases = _base_paths(description, item, _mapping(item[method]))
            headings = (Heading(method=method.upper(), segments=path_segments(base + template)) for base in bases)
            operations.append(ApiOperation(f"{method.upper()} {template}", tuple(headings)))
    if not operations:
        raise Unverified(f"{path}: not an OpenAPI description: it has no operation under 'paths'")
    return operations


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SIZE + 1)
        if len(data) > _MAX_SIZE:
            raise Unverified(f"{path}: an OpenAPI description may have at most {_MAX_SIZE >> 20} MB")
        if path.suffix.lower() == ".json":
            return json.loads(data)
        _refuse_deep_nesting(data)
        return yaml.load(data, _LOADER)
    except OSError as error:
        raise Unverified(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise Unverified(f"{path}:{error.lineno}: not JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unverified(f"{path}:{line}: not YAML: {error.problem}") from None
    except RecursionError:
        raise Unverified(f"{path}: nested too deep for an OpenAPI description") from None
    except (yaml.YAMLError, ValueError):
        raise Unverified(f"{path}: not JSON or YAML; save it as UTF-8 text") from None


def _refuse_deep_nesting(data: bytes) -> None:
    depth = 0
    for event in yaml.parse(data, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_DEPTH:
            raise RecursionError


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _resolved(description: dict[str, Any], item: dict[str, Any], path: Path) -> dict[str, Any]:
    """Returns a path item together with what its `$ref` points to."""
    reference = item.get("$ref")
    if not isinstance(reference, str):
        return item
    if not reference.startswith("#/"):
        raise Unverified(f"{path}: a path refers to another file; bundle the description into one file first")
    target = description
    for key in unquote(reference).split("/")[1:]:
        target = _mapping(target.get(key.replace("~1", "/").replace("~0", "~")))
    return target | item


def _base_paths(*levels: dict[str, Any]) -> set[str]:
    """Returns what may stand before an operation's path. A gateway may have taken it off, so nothing may too.

    The `servers` of an operation replace those of its path, and those the description's.
    """
    servers = next((level["servers"] for level in reversed(levels) if level.get("servers")), None)
    if not isinstance(servers, list):
        servers = [{"url": levels[0].get("basePath")}]
    paths = {""}
    for url in (url for server in servers for url in _urls_of(_mapping(server))):
        path = re.sub(r"^[^/]*//[^/]*|[?#].*", "", url)
        paths.add(posixpath.normpath("/" + path.lstrip("/")).rstrip("/"))
        if _BEGINS_WITH_A_HOST.match(url):
            paths.add(re.sub(r"^[^/]*", "", path).rstrip("/"))
    return paths


def _urls_of(server: dict[str, Any]) -> list[str]:
    """Fills in the variables of a server's URL. One without an `enum` may have any value, so it also stays as it is."""
    url = server.get("url")
    urls = [url] if isinstance(url, str) else []
    for name, variable in _mapping(server.get("variables")).items():
        placeholder, listed = f"{{{name}}}", _mapping(variable).get("enum")
        values = [_mapping(variable).get("default"), *(listed if isinstance(listed, list) else [placeholder])]
        filled = (url.replace(placeholder, str(value)) for url in urls for value in values if value is not None)
        urls = list(dict.fromkeys(each for each in islice(filled, _MAX_URLS) if len(each) <= _LONGEST_URL))
    return urls
