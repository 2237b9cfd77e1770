"""Adds lines to a rule file. An edit is a splice, so comments, order, line ends and a byte-order mark all stay."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from samewire.model.errors import Unverified
from samewire.model.results import RuleLine
from samewire.rules.documents import Document, decode, entries, is_blank, is_include
from samewire.rules.headings import parse_heading
from samewire.rules.loader import rules_of, selector_of
from samewire.rules.selectors import WHOLE_CALL

_LONG = 200  # characters, from which a list gets a line for each verb
Splice = tuple[int, int, str]


def _yaml(*texts: str, flow: bool = False) -> str:
    """Scalars on one line, quoted where YAML needs it."""
    style = None if all(map(str.isprintable, texts)) else '"'
    dumped = yaml.safe_dump(texts, default_flow_style=flow, default_style=style, allow_unicode=True, width=sys.maxsize)
    return dumped.strip() if flow else dumped.strip().removeprefix("- ")


def _value(verbs: Sequence[str]) -> str:
    return _yaml(*verbs, flow=len(verbs) > 1)


def _comment(line: RuleLine, indent: str) -> str:
    printable = "".join(char if char.isprintable() else " " for char in line.comment)
    return f"{indent}# {printable}\n" if line.comment else ""


def _entry(line: RuleLine, indent: str) -> str:
    key = f"{_comment(line, indent)}{indent}{_yaml(line.selector or WHOLE_CALL)}:"
    if len(line.verbs) > 1 and sum(map(len, line.verbs)) > _LONG:
        return f"{key}\n" + "".join(f"{indent}  - {_yaml(verb)}\n" for verb in line.verbs)
    return f"{key} {_value(line.verbs)}\n"


def _sections(lines: Sequence[RuleLine]) -> dict[str, dict[str, RuleLine]]:
    """By heading and selector, with the verbs of each in one line."""
    sections: dict[str, dict[str, RuleLine]] = {}
    for line in lines:
        section = sections.setdefault(line.heading, {})
        first = section.get(line.selector, line)
        section[line.selector] = first._replace(verbs=tuple(dict.fromkeys(first.verbs + line.verbs)))
    return sections


def render(lines: Sequence[RuleLine]) -> str:
    text = ""
    for heading, section in _sections(lines).items():
        if list(section) == [""]:
            text += f"{_comment(section[''], '')}{_yaml(heading)}: {_value(section[''].verbs)}\n"
        else:
            text += f"{_yaml(heading)}:\n" + "".join(_entry(line, "  ") for line in section.values())
    return text


def add_rules(path: Path, lines: Sequence[RuleLine]) -> str:
    """The file's text with these lines in it. It need not exist, and is not written. Raises Unverified."""
    before = ""
    if path.exists():
        rules_of([Document(path)])
        before = decode(path.read_bytes())[0]
    if not lines:
        return before
    newline = found[0] if (found := re.search(r"\r\n?|\n", before)) else "\n"
    text = before.removeprefix("\ufeff")
    text += newline * (text[-1:] not in "\r\n")
    try:
        splices = sorted(_splices(Document(path, text), lines), key=lambda splice: splice[0])
        for start, end, new in reversed(splices):
            text = text[:start] + new.replace("\n", newline) + text[end:]
        rules_of([Document(path, text)])
    except (Unverified, ValueError) as error:
        raise Unverified(f"{path} is untouched, as it would not load with the new rules: {error}") from None
    return "\ufeff" * before.startswith("\ufeff") + text


def _splices(document: Document, lines: Sequence[RuleLine]) -> Iterator[Splice]:
    text = document.text
    sections = {parse_heading(key.value): (key, body) for key, body in document.sections if not is_include(key)}
    present = {
        (parse_heading(heading.value), selector and selector_of(selector.value.strip())): (selector or heading, value)
        for heading, selector, value in entries(document)
        if not is_blank(value)
    }
    at_end = []
    for line in (line for section in _sections(lines).values() for line in section.values()):
        heading = parse_heading(line.heading)
        if known := present.get((heading, selector_of(line.selector or WHOLE_CALL))):
            yield from _merged(document, *known, line)
            continue
        key, body = sections.get(heading, (None, None))
        if isinstance(body, MappingNode) and not body.flow_style:
            selector, last = body.value[-1]
            yield _below(text, last, _entry(line, " " * selector.start_mark.column))
        elif key and body and is_blank(body):
            yield _below(text, key, _entry(line, " " * (key.start_mark.column + 2)))
        else:
            at_end.append(line)
    yield len(text), len(text), render(at_end)


def _merged(document: Document, key: Node, value: Node, line: RuleLine) -> Iterator[Splice]:
    """More verbs for a selector that is there."""
    text, old = document.text, [node.value.strip() for node in document.items(value)]
    if not (new := [verb for verb in line.verbs if verb not in old]):
        return
    margin = key.start_mark.index - key.start_mark.column
    yield margin, margin, _comment(line, " " * key.start_mark.column)
    if isinstance(value, ScalarNode):
        yield value.start_mark.index, _end(text, value), _value([*old, *new])
    elif isinstance(value, SequenceNode) and value.flow_style:
        end = _end(text, value.value[-1])
        yield end, end, ", " + _yaml(*new, flow=True)[1:-1]
    else:
        yield _below(text, value, "".join(f"{' ' * value.start_mark.column}- {_yaml(verb)}\n" for verb in new))


def _end(text: str, node: Node) -> int:
    """YAML lets a block run on over the comments and blank lines after it."""
    if isinstance(node, SequenceNode) and not node.flow_style:
        return _end(text, node.value[-1])
    return len(text[: node.end_mark.index].rstrip())


def _below(text: str, node: Node, new: str) -> Splice:
    line_end = re.compile(r"\r\n?|\n").search(text, _end(text, node))
    assert line_end, "the text ends with one"
    return line_end.end(), line_end.end(), new
