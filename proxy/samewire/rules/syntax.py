"""Reads the YAML of a rule file, and says in plain words what is wrong with it.

YAML is only composed, never constructed: every scalar stays text (`no` is not false), and keeps its line and column.
An alias is the very node of its anchor, so a repeated rule is cited at the line where it can be edited.
"""

import re
from typing import Any, NamedTuple

import yaml
from yaml import MappingNode, Node, SequenceNode

MAX_REPEATED = 1 << 20  # characters that aliases may repeat; a few of them can stand for billions
_NODE_COST = 20  # what a value counts towards that, beside its text
QUOTE_IT = "put the whole text in 'single quotes'"

# What a line that YAML refuses looks like, and what to tell its author.
_SLIPS = {
    r"^ *\t|:\t": "a tab; YAML takes only spaces",
    r"^(?:<{7}|={7}|>{7})": "a merge conflict is unresolved",
    r"^```": "a Markdown fence; delete this line",
    r":\xa0": "a no-break space after the colon; retype it",
    r"^\s*\*": 'a name that starts with * needs quotes, as in "*_ms"',
    r"[“”‘’]": 'curly quotes; use straight ones (")',  # noqa: RUF001
    r'"[^"]*\\': "a backslash in double quotes; use 'single quotes'",
    r":\s+\[.*[\[{]": "within [...], a rule that has brackets or commas needs 'single quotes'",
    r": .*:(?: |$)": f"a second ': ' on the line; {QUOTE_IT}",
}


class Mistake(NamedTuple):
    """Something wrong in a file. Line and column count from 1, and are 0 if it concerns the whole file."""

    line: int
    column: int
    message: str

    @classmethod
    def at(cls, mark: Any, message: str) -> "Mistake":
        return cls(mark.line + 1, mark.column + 1, message)

    @classmethod
    def after(cls, text: str, message: str) -> "Mistake":
        """Makes a mistake at the character that follows this beginning of the file."""
        return cls(text.count("\n") + 1, len(text) - text.rfind("\n"), message)


class Unreadable(Exception):
    """A mistake after which nothing in the file can be read."""

    def __init__(self, mistake: Mistake) -> None:
        super().__init__(mistake.message)
        self.mistake = mistake


class Composed(NamedTuple):
    root: Node | None
    shared: set[Node]  # the nodes that an alias repeats, with all that they hold


class _Composer(yaml.BaseLoader):
    """Composes nodes, and keeps count of what aliases repeat."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.shared: set[Node] = set()
        self._sizes: dict[Node, int] = {}  # of each finished node, with its aliases written out
        self._repeated = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        assert node
        if isinstance(event, yaml.AliasEvent):
            self._repeat(node, event)
        elif isinstance(node, MappingNode | SequenceNode):
            self._sizes[node] = _NODE_COST + sum(self._sizes[child] for child in _children(node))
        else:
            self._sizes[node] = _NODE_COST + len(node.value)
        return node

    def _repeat(self, node: Node, alias: yaml.AliasEvent) -> None:
        if node not in self._sizes:
            raise Unreadable(Mistake.at(alias.start_mark, f"the alias *{alias.anchor} stands inside its own anchor"))
        self._repeated += self._sizes[node]
        if self._repeated > MAX_REPEATED:
            message = "aliases repeat more than 1 MB of rules; move what they share to 'everywhere'"
            raise Unreadable(Mistake.at(alias.start_mark, message))
        pending = [node]
        while pending:
            inner = pending.pop()
            self.shared.add(inner)
            pending += [child for child in _children(inner) if child not in self.shared]


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [child for pair in node.value for child in pair]
    return list(node.value) if isinstance(node, SequenceNode) else []


def compose(text: str) -> Composed:
    """Turns YAML into nodes. Raises `Unreadable`."""
    odd_indent = re.search(r"(?m)^ *(?=[\xa0\u2000-\u200b\u3000])", text)
    if odd_indent:
        message = "indented with a no-break space; retype it with plain spaces"
        raise Unreadable(Mistake.after(text[: odd_indent.end()], message))
    try:
        composer = _Composer(text)
        return Composed(composer.get_single_node(), composer.shared)
    except yaml.reader.ReaderError as error:
        mistake = Mistake.after(text[: error.position], "a control character; save the file as plain UTF-8 text")
    except yaml.MarkedYAMLError as error:
        mistake = _explain(error, text)
    except (RecursionError, ValueError, OverflowError):  # the last two from an escape such as "\UFFFFFFFF"
        mistake = Mistake(0, 0, "not a rule file: YAML cannot read it")
    raise Unreadable(mistake)


def _explain(error: yaml.MarkedYAMLError, text: str) -> Mistake:
    """Names the likely slip on the line that YAML refused, or else passes on YAML's own words."""
    context, problem = error.context or "", error.problem or ""
    mark = error.problem_mark
    if error.context_mark and ("simple key" in context or "end of stream" in problem):
        mark = error.context_mark  # something was left unfinished there, and YAML noticed it later
    assert mark
    lines = text.splitlines()
    line = lines[mark.line][:1000] if mark.line < len(lines) else ""
    for slip, hint in _SLIPS.items():
        if re.search(slip, line):
            return Mistake.at(mark, hint)
    if "duplicate anchor" in context:
        return Mistake.at(mark, "an anchor of this name stands further up; give each its own name")
    if "undefined alias" in problem:
        return Mistake.at(mark, f"YAML: {problem}; its anchor (&) must stand further up in the same file")
    if "block" in context:
        return Mistake.at(mark, f"YAML: {problem}; check the indentation")
    return Mistake.at(mark, f"YAML: {problem}")
