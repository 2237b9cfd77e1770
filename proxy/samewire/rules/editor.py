"""Adds lines to a rule file.

An edit is a splice, so comments, order, line ends and a byte-order mark all stay. Text that an alias repeats is never
edited, because that would change the rules of other headings too: the new line goes to the end of the file instead.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from samewire.model.errors import Unverified
from samewire.model.lazy import regex
from samewire.model.phrases import visible
from samewire.model.results import RuleLine
from samewire.rules.files import Entry, RuleFile, decode, is_blank
from samewire.rules.headings import Heading, parse_heading
from samewire.rules.loader import rules_of, selector_of
from samewire.rules.selectors import WHOLE_CALL, Selector

_LONG = 200  # characters, from which a list gets a line for each verb
_LINE_END = regex(r"\r\n?|\n")
_BYTE_ORDER_MARK = "\ufeff"


class _Edit(NamedTuple):
    """Replaces the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def render(lines: Sequence[RuleLine]) -> str:
    """Writes lines as a rule file of their own."""
    text = ""
    for heading, section in _by_heading(lines).items():
        if [line.selector for line in section] == [""]:
            text += f"{_comment(section[0], '')}{_scalar(heading)}: {_value(section[0].verbs)}\n"
        else:
            text += f"{_scalar(heading)}:\n" + "".join(_entry(line, "  ") for line in section)
    return text


def add_rules(path: Path, lines: Sequence[RuleLine]) -> str:
    """Returns the file's text with these lines in it. The file need not exist, and is not written."""
    before = ""
    if path.exists():
        rules_of([RuleFile(path)])
        before = decode(path.read_bytes())
    if not lines:
        return before
    first_line_end = _LINE_END.search(before)
    newline = first_line_end[0] if first_line_end else "\n"
    mark = _BYTE_ORDER_MARK if before.startswith(_BYTE_ORDER_MARK) else ""
    text = before.removeprefix(mark)
    if text and not text.endswith(("\r", "\n")):
        text += newline
    try:
        splices = sorted(_splices(RuleFile(path, text), lines), key=lambda splice: splice.start)
        for start, end, new in reversed(splices):
            text = text[:start] + new.replace("\n", newline) + text[end:]
        rules_of([RuleFile(path, text)])
    except (Unverified, ValueError) as error:
        raise Unverified(f"{path} is untouched, as it would not load with the new rules: {error}") from None
    return mark + text


def _by_heading(lines: Sequence[RuleLine]) -> dict[str, list[RuleLine]]:
    """Groups lines by their heading, and joins the verbs of those that have the same selector."""
    sections: dict[str, dict[str, RuleLine]] = {}
    for line in lines:
        section = sections.setdefault(line.heading, {})
        first = section.get(line.selector, line)
        section[line.selector] = first._replace(verbs=tuple(dict.fromkeys(first.verbs + line.verbs)))
    return {heading: list(section.values()) for heading, section in sections.items()}


def _splices(file: RuleFile, lines: Sequence[RuleLine]) -> Iterator[_Edit]:
    """Puts each line with the same selector if the file has it, or else under its heading, or else at the end."""
    sections = {parse_heading(key.value): (key, body) for key, body in file.sections()}
    present = {_place_of(entry): entry for entry in file.entries() if not is_blank(entry.value)}
    at_end = []
    for heading_text, section in _by_heading(lines).items():
        heading = parse_heading(heading_text)
        entries = {line: present.get((heading, selector_of(line.selector or WHOLE_CALL, heading))) for line in section}
        # More verbs for the last line of a section go in at the same point as a new line, and must come before it.
        for line, entry in sorted(entries.items(), key=lambda pair: pair[1] is None):
            if entry and entry.value in file.shared:
                at_end.append(line._replace(verbs=(*_verbs_of(file, entry), *line.verbs)))
            elif entry:
                yield from _more_verbs(file, entry, line)
            elif heading in sections and _can_take_a_line(file, sections[heading][1]):
                yield _new_line(file, *sections[heading], line)
            else:
                at_end.append(line)
    yield _Edit(len(file.text), len(file.text), render(at_end))


def _place_of(entry: Entry) -> tuple[Heading, Selector | None]:
    heading = parse_heading(entry.heading.value)
    return heading, selector_of(entry.selector.value.strip(), heading) if entry.selector else None


def _verbs_of(file: RuleFile, entry: Entry) -> list[str]:
    return [node.value.strip() for node in file.items(entry.value)]


def _can_take_a_line(file: RuleFile, body: Node) -> bool:
    is_block = isinstance(body, MappingNode) and not body.flow_style
    return (is_block or is_blank(body)) and body not in file.shared


def _new_line(file: RuleFile, heading: Node, body: Node, line: RuleLine) -> _Edit:
    """Adds a line under a heading that the file has: last, or first where an alias hides where the last one ends."""
    if is_blank(body):
        return _below(file.text, heading, _entry(line, " " * (heading.start_mark.column + 2)))
    selector, value = body.value[-1]
    indent = " " * selector.start_mark.column
    ends_in_alias = any(node in file.shared for node in (value, *file.items(value)))
    return _below(file.text, heading if ends_in_alias else value, _entry(line, indent))


def _more_verbs(file: RuleFile, entry: Entry, line: RuleLine) -> Iterator[_Edit]:
    """Adds verbs to a selector that the file has."""
    text, key, value = file.text, entry.selector or entry.heading, entry.value
    old = _verbs_of(file, entry)
    new = [verb for verb in line.verbs if verb not in old]
    if not new:
        return
    margin = key.start_mark.index - key.start_mark.column
    yield _Edit(margin, margin, _comment(line, " " * key.start_mark.column))
    if isinstance(value, ScalarNode):
        yield _Edit(value.start_mark.index, _end(text, value), _value([*old, *new]))
    elif any(item in file.shared for item in value.value):
        yield _at_front(text, value, new)
    elif isinstance(value, SequenceNode) and value.flow_style:
        end = _end(text, value.value[-1])
        yield _Edit(end, end, ", " + _flow_list(new)[1:-1])
    else:
        yield _below(text, value, _block_list(new, " " * value.start_mark.column))


def _at_front(text: str, verbs: Node, new: Sequence[str]) -> _Edit:
    """Adds verbs at the front of a list. An alias in it has the position of its anchor, so its end is unknown."""
    if isinstance(verbs, SequenceNode) and verbs.flow_style:
        start = text.index("[", verbs.start_mark.index) + 1
        return _Edit(start, start, _flow_list(new)[1:-1] + ", ")
    margin = verbs.start_mark.index - verbs.start_mark.column
    return _Edit(margin, margin, _block_list(new, " " * verbs.start_mark.column))


def _end(text: str, node: Node) -> int:
    """Returns where a node's text ends. YAML lets a block run on over the comments and blank lines after it."""
    if isinstance(node, SequenceNode) and not node.flow_style:
        return _end(text, node.value[-1])
    return len(text[: node.end_mark.index].rstrip())


def _below(text: str, node: Node, new: str) -> _Edit:
    line_end = _LINE_END.search(text, _end(text, node))
    assert line_end, "the text ends with one"
    return _Edit(line_end.end(), line_end.end(), new)


def _entry(line: RuleLine, indent: str) -> str:
    key = f"{_comment(line, indent)}{indent}{_scalar(line.selector or WHOLE_CALL)}:"
    if len(line.verbs) > 1 and sum(map(len, line.verbs)) > _LONG:
        return f"{key}\n" + _block_list(line.verbs, f"{indent}  ")
    return f"{key} {_value(line.verbs)}\n"


def _comment(line: RuleLine, indent: str) -> str:
    return f"{indent}# {visible(line.comment)}\n" if line.comment else ""


def _value(verbs: Sequence[str]) -> str:
    return _flow_list(verbs) if len(verbs) > 1 else _scalar(verbs[0])


def _block_list(verbs: Sequence[str], indent: str) -> str:
    return "".join(f"{indent}- {_scalar(verb)}\n" for verb in verbs)


def _flow_list(texts: Sequence[str]) -> str:
    return _dump(texts, flow=True)


def _scalar(text: str) -> str:
    return _dump([text], flow=False).removeprefix("- ")


def _dump(texts: Sequence[str], *, flow: bool) -> str:
    """Writes a list on one line, quoted where YAML needs it. A character that would not show becomes an escape.

    PyYAML alone would write some of those as they are, such as U+202E, which reverses the rest of the line on screen.
    """
    printable = all(text.isprintable() for text in texts)
    style = None if printable else '"'
    dumped = yaml.safe_dump(
        list(texts), default_flow_style=flow, default_style=style, allow_unicode=printable, width=sys.maxsize
    )
    return dumped.strip()
