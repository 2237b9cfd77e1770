"""Reads samewire.yaml. Its keys come from the declaration of the settings, and so does its JSON Schema.

The file runs commands, so it is read only where the user has asked for a run. No message quotes a value of it.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from yaml import MappingNode, Node, ScalarNode

from samewire.model.errors import did_you_mean
from samewire.rules.files import RuleFile, is_blank
from samewire.settings import REPORTS, CompareSettings, ReplaySettings
from samewire.settings.declaring import Setting, declared
from samewire.state.sources import anchored

S = TypeVar("S", bound=ReplaySettings)

NAME = "samewire.yaml"
_KEYS = {each.flag.removeprefix("--"): each for each in declared(CompareSettings) if each.name != "config"}
_PAIRS = {"state": "=", "header": ": "}  # these may be mappings; the flag has this between a name and its value
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def find() -> Path | None:
    """Looks in this folder and those above it, as far as the top of its repository. Outside one, it looks only here."""
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (Path(os.path.relpath(folder / NAME)) for folder in folders[: top + 1])
    return next(filter(os.path.lexists, found), None)


class ConfigFile(RuleFile):
    """One samewire.yaml, with the mistakes that were found in it so far."""

    EXPECTED = "expected a flag's name and its value, such as 'start: ./serve'"

    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        super().__init__(path)
        self._environ = environ

    @property
    def names(self) -> list[str]:
        return [_name(key) for key, _ in self.top_level]

    def fill(self, settings: S, without: Collection[str] = ()) -> S:
        """Adds what no flag has given, apart from the keys that a command has no use for."""
        given, seen = settings.given, set()
        for key, _ in self.top_level:
            name = _name(key)
            if name not in _KEYS or name in seen:
                unknown = f"unknown key '{name[:40]}'{did_you_mean(name, _KEYS)}"
                self.note(key, f"'{name}' is given twice" if name in seen else unknown)
            seen.add(name)
        wanted = {each.name for each in declared(type(settings))} - {*without} - (given.keys() - _PAIRS.keys())
        if "until" in given:  # a run that is cut short must not replace them
            wanted -= {"save_capture", "save_rules", "trace", *REPORTS}
        # A flag replaces only the entry of its own name.
        replaced = tuple(entry + between for name, between in _PAIRS.items() for entry, _ in given.get(name, ()))
        values = self.values(wanted, replaced)
        for name in _PAIRS.keys() & values.keys():
            values[name] += given.get(name, ())
        return replace(settings, config=self.path, **values)

    def values(self, names: Collection[str], replaced: tuple[str, ...] = ()) -> dict[str, Any]:
        """Returns what it says of these settings, without the entries that begin like one of `replaced`."""
        found: dict[str, Any] = {}
        for key, node in self.top_level:
            setting = _KEYS.get(_name(key))
            if not setting or setting.name not in names or is_blank(node):
                continue
            if setting.repeats:
                nodes = (item for item in self._items(setting, node) if not str(item.value).startswith(replaced))
                items = (self.parse(item, partial(self._value, setting)) for item in nodes)
                found[setting.name] = tuple(item for item in items if item is not None)
            elif not isinstance(node, ScalarNode):
                self.note(node, f"{_name(key)} takes one {setting.metavar or 'value'}, and no list or mapping")
            elif (value := self.parse(node, partial(self._value, setting))) is not None:
                found[setting.name] = value
        return found

    def _items(self, setting: Setting, node: Node) -> list[Node]:
        """Returns a node for each time that the flag would be given."""
        items: list[Node] = []
        for item in self.items(node):
            is_mapping = setting.name in _PAIRS and isinstance(item, MappingNode)
            if is_mapping and all(isinstance(part, ScalarNode) for pair in item.value for part in pair):
                between = _PAIRS[setting.name]
                items += [ScalarNode("", a.value + between + b.value, a.start_mark) for a, b in item.value]
            else:
                items.append(item)
        return items

    def _value(self, setting: Setting, text: str) -> Any:
        key, folder = setting.flag.removeprefix("--"), self.path.parent
        if setting.metavar not in ("COMMAND", "BUILD"):
            text = self._with_variables(text)
        elif "\n" in text:
            text = f"set -e\n{text}"  # or only the last line could fail
        if "\0" in text:
            raise ValueError(f"{key} holds a control character")
        if setting.is_switch:
            if text.lower() not in _SWITCH:
                raise ValueError(f"{key} must be true or false")
            return _SWITCH[text.lower()]
        if setting.parse is Path:
            return folder / os.path.expanduser(text)
        try:
            value = setting.parse(text)
        except ValueError as error:
            raise ValueError(f"{key} must be {error}") from None
        return (value[0], anchored(value[1], folder.absolute())) if setting.name == "state" else value

    def _with_variables(self, text: str) -> str:
        """Puts in `$NAME` and `${NAME}`, as the shell would in a flag. `$$` is a dollar sign."""
        template = Template(text)
        for name in template.get_identifiers():
            if not self._environ.get(name):
                # In `user:pa$sword@host`, what looks like a name is half of a password.
                which = f"the variable {name}" if name.isupper() else "a variable on this line"
                raise ValueError(f"{which} is not set; for a dollar sign, write $$")
        return template.safe_substitute(self._environ)


def _name(key: Node) -> str:
    return key.value.replace("_", "-") if isinstance(key, ScalarNode) else "?"


def schema() -> dict[str, Any]:
    """Returns the JSON Schema, with which an editor completes and underlines. Only a run checks the values."""
    properties = {}
    for key, setting in _KEYS.items():
        types = ["boolean"] if setting.is_switch else ["string"]
        if setting.metavar in ("N", "STEP", "SECONDS", "FACTOR", "PERCENT"):
            types.append("number")
        if setting.repeats:
            types += ["array", "object"] if setting.name in _PAIRS else ["array"]
        properties[key] = {"description": setting.help, "type": [*types, "null"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": NAME,
        "type": ["object", "null"],
        "properties": properties,
        "additionalProperties": False,
    }
