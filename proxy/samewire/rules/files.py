"""The shape that rule files and redaction files share: headings, the lines under them, and `include`.

A mistake is noted and reading goes on, so that one run names them all.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from samewire.model.errors import Unverified, did_you_mean
from samewire.model.lazy import regex
from samewire.rules.syntax import QUOTE_IT, Mistake, Unreadable, compose
from samewire.shipped import PRESETS

_MAX_DEPTH = 50

T = TypeVar("T")
MAX_SIZE = 4 << 20
MERGE_KEY = "<<"
DEFINITION = r"(?:x-|\.)\S*"  # a top-level key that is no heading, and only gives anchors a place to stand
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_CUT_BY_COMMENT = regex(r" #[^\s#]")


class Entry(NamedTuple):
    """One line of rules."""

    heading: Node
    selector: Node | None  # None if the verbs stand on the heading itself
    value: Node


class RuleFile:
    """One rule file or redaction file, with the mistakes that were found in it so far."""

    EXPECTED = "not a rule file: expected a heading that ends in a colon, such as 'everywhere:'"

    def __init__(self, path: Path, text: str | None = None) -> None:
        """Reads the file, unless `text` stands in for its content."""
        self.path = path
        self.shipped = path.resolve().parent == PRESETS
        self.name = f"rules/{path.name}" if self.shipped else str(path)
        self.mistakes: list[Mistake] = []
        self.text = ""
        self.shared: set[Node] = set()  # the nodes that an alias repeats
        self.top_level: list[tuple[Node, Node]] = []
        try:
            self.text = (_read(path) if text is None else text).removeprefix("\ufeff")
            root, self.shared = compose(self.text)
        except Unreadable as error:
            self.mistakes.append(error.mistake)
            return
        if isinstance(root, MappingNode):
            self.top_level = self._pairs(root)
        elif root and not is_blank(root):
            self.note(root, self.EXPECTED)

    def includes(self) -> list[Node]:
        """Returns the names under `include`."""
        return [name for key, value in self.top_level if _is_include(key) for name in self.items(value)]

    def sections(self) -> list[tuple[Node, Node]]:
        """Returns each heading with what stands under it."""
        return [
            (key, body) for key, body in self.top_level if not _is_include(key) and not self._is_definition(key, body)
        ]

    def entries(self) -> Iterator[Entry]:
        """Yields the lines of rules, with aliases and merge keys written out."""
        for heading, body in self.sections():
            if isinstance(body, MappingNode) and body.value:
                for selector, value in self._pairs(body):
                    yield Entry(heading, selector, value)
            else:
                yield Entry(heading, None, body)

    def items(self, node: Node) -> list[Node]:
        """Returns one value or the values of a list. An alias of a list, within a list, adds its values."""
        if not isinstance(node, SequenceNode):
            return [] if is_blank(node) else [node]
        values: list[Node] = []
        for item in node.value:
            is_repeated_list = isinstance(item, SequenceNode) and item in self.shared
            values += item.value if is_repeated_list else [item]
        return values

    def source(self, node: Node) -> str:
        return f"{self.name}:{node.start_mark.line + 1}"

    def note(self, node: Node, message: str) -> None:
        """Notes a mistake where the node begins."""
        self.mistakes.append(Mistake.at(node.start_mark, message))

    def parse(self, node: Node, parser: Callable[[str], T]) -> T | None:
        """Returns what the parser makes of a scalar. If it raises ValueError, notes that and returns None."""
        if not isinstance(node, ScalarNode):
            self.note(node, f"expected text here; check the indentation, or {QUOTE_IT}")
            return None
        try:
            return parser(node.value.strip())
        except ValueError as error:
            unseen = re.search("[\xa0\u200b\ufeff]", node.value)
            self.note(node, f"an invisible character (U+{ord(unseen[0]):04X}); retype it" if unseen else str(error))
            return None

    def is_cut(self, node: Node) -> bool:
        """Says that YAML took the rest of a text for a comment, as in `mask order #[0-9]+`.

        A comment that was meant as one has a space after its `#`.
        """
        is_quoted = bool(getattr(node, "style", ""))
        return not is_quoted and bool(_CUT_BY_COMMENT.match(self.text, node.end_mark.index))

    def _is_definition(self, key: Node, body: Node) -> bool:
        """Tells `x-noise: &noise ...` from a rule such as `x-total: ignore` that has lost its indentation."""
        has_anchor = self.text.startswith("&", body.start_mark.index)
        return bool(re.fullmatch(DEFINITION, str(key.value))) and has_anchor

    def _pairs(self, mapping: MappingNode) -> list[tuple[Node, Node]]:
        """Returns a mapping's pairs. Those that `<<` merges in come first, unless the mapping has the same key."""
        own = [(key, value) for key, value in mapping.value if key.value != MERGE_KEY]
        sources = [each for key, value in mapping.value if key.value == MERGE_KEY for each in self.items(value)]
        pairs = own
        for source in sources:  # in YAML, the first one wins
            if isinstance(source, MappingNode):
                taken = {str(key.value) for key, _ in pairs}
                pairs = [pair for pair in self._pairs(source) if str(pair[0].value) not in taken] + pairs
            else:
                self.note(source, "'<<' takes the alias of a heading's lines, as in '<<: *noise'")
        return pairs


def decode(data: bytes) -> str:
    """Returns the text of a file, with its byte-order mark if it has one."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8")
    return data.decode(encoding)


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise Unreadable(Mistake(0, 0, f"cannot be read: {error.strerror}")) from None
    if len(data) > MAX_SIZE:
        raise Unreadable(Mistake(0, 0, "too large for a rule file"))
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode("latin-1")
        raise Unreadable(Mistake.after(before, "not UTF-8; save the file as UTF-8")) from None


def is_blank(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.value.strip()


def _is_include(key: Node) -> bool:
    return str(key.value).lower() == "include"


def refuse_mistakes(files: Iterable[RuleFile]) -> None:
    """Raises Unverified with all the mistakes in these files, one a line, if there are any."""
    lines = []
    for file in files:
        for line, column, message in sorted(set(file.mistakes)):
            where = f"{file.name}:{line}:{column}" if line else file.name
            lines.append(f"{where}: {_one_line(message)}")
    if lines:
        raise Unverified("\n".join(lines))


def _one_line(message: str) -> str:
    short = message if len(message) < 400 else f"{message[:200]}...{message[-150:]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short)


def with_includes(files: Iterable[RuleFile], unsaved: RuleFile | None = None) -> list[RuleFile]:
    """Returns the files in the order in which they apply: each once, and after what it includes.

    `unsaved` stands in for the file at its path.
    """
    done: dict[Path, RuleFile] = {}

    def visit(file: RuleFile, includers: tuple[Path, ...]) -> None:
        own_path = file.path.resolve()
        chain = (*includers, own_path)
        if unsaved and unsaved.path.resolve() == own_path:
            file = unsaved
        for node in file.includes():
            path = file.parse(node, lambda name: _find(name, file.path))
            if not path:
                continue
            if path.resolve() in chain or len(chain) > _MAX_DEPTH:
                file.note(node, "an include loop: " + " -> ".join(link.name for link in (*chain, path)))
            elif path.resolve() not in done:
                visit(RuleFile(path), chain)
        done.setdefault(own_path, file)

    for file in files:
        visit(file, ())
    return list(done.values())


def _find(name: str, includer: Path) -> Path:
    """Returns the preset of this name, or else the file at this path from the including file's folder."""
    presets = {path.stem: path for path in PRESETS.glob("*.yaml")}
    path = presets.get(name.lower(), includer.parent / name)
    try:
        if path.is_file():
            return path
    except OSError:
        pass  # such as a name that is too long
    raise ValueError(f"no preset or file '{name}'{did_you_mean(name, presets)}")
