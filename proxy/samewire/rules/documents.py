"""The shape that rule files and redaction files share: headings, selectors under them, and `include`.

YAML is only composed, never constructed: every scalar stays text (`no` is not false), and keeps its line and column.
A mistake is noted and reading goes on, so that one run names them all.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from samewire.model.errors import Unverified, did_you_mean
from samewire.shipped import PRESETS

T = TypeVar("T")
MAX_SIZE = 4 << 20
_MAX_INCLUDES = 50  # deep
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_QUOTE_IT = "put the whole text in 'single quotes'"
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
    r": .*:(?: |$)": f"a second ': ' on the line; {_QUOTE_IT}",
}


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # An alias has no line of its own to report or edit, and a few can stand for billions of nodes.
        if self.check_event(yaml.AliasEvent):
            problem = "samewire reads no aliases; repeat the rule, or move it to 'everywhere'"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.peek_event().start_mark)  # type: ignore[no-untyped-call]
        return super().compose_node(parent, index)


def decode(data: bytes) -> tuple[str, str]:
    """The text, with its byte-order mark if it has one, and the encoding that gives the same bytes back."""
    encoding = next((name for mark, name in _BOMS.items() if data.startswith(mark)), "utf-8")
    return data.decode(encoding), encoding


def is_blank(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.value.strip()


class Document:
    """One file."""

    def __init__(self, path: Path, text: str | None = None) -> None:
        self.path = path
        self.shipped = path.resolve().parent == PRESETS
        self.name = f"rules/{path.name}" if self.shipped else str(path)
        self.mistakes: list[tuple[int, int, str]] = []
        self.text = (self._read() if text is None else text).removeprefix("\ufeff")
        self.sections = self._compose()

    def source(self, node: Node) -> str:
        return f"{self.name}:{node.start_mark.line + 1}"

    def note(self, node: Node, message: str) -> None:
        self.mistakes.append((node.start_mark.line + 1, node.start_mark.column + 1, message))

    def parse(self, node: Node, parser: Callable[[str], T]) -> T | None:
        """What the parser makes of a scalar, or None after noting why not."""
        try:
            if not isinstance(node, ScalarNode):
                raise ValueError(f"expected text here; check the indentation, or {_QUOTE_IT}")
            return parser(node.value.strip())
        except ValueError as error:
            unseen = re.search("[\xa0\u200b\ufeff]", str(node.value))
            self.note(node, f"an invisible character (U+{ord(unseen[0]):04X}); retype it" if unseen else str(error))
            return None

    def items(self, node: Node) -> list[Node]:
        """One value, or a list of them."""
        return list(node.value) if isinstance(node, SequenceNode) else [] if is_blank(node) else [node]

    def is_cut(self, node: Node) -> bool:
        """Did YAML take the rest of it for a comment, as in `mask order #[0-9]+`? A real one has a space after `#`."""
        return bool(re.compile(r" #[^\s#]").match(self.text, node.end_mark.index)) and not getattr(node, "style", "")

    def _read(self) -> str:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_SIZE + 1)
            if len(data) <= MAX_SIZE:
                return decode(data)[0]
            self.mistakes.append((0, 0, "too large for a rule file"))
        except OSError as error:
            self.mistakes.append((0, 0, f"cannot be read: {error.strerror}"))
        except UnicodeDecodeError as error:
            self._note_after(data[: error.start].decode("latin-1"), "not UTF-8; save the file as UTF-8")
        return ""

    def _note_after(self, before: str, message: str) -> None:
        self.mistakes.append((before.count("\n") + 1, len(before) - before.rfind("\n"), message))

    def _compose(self) -> list[tuple[Node, Node]]:
        if indent := re.search(r"(?m)^ *(?=[\xa0\u2000-\u200b\u3000])", self.text):
            self._note_after(self.text[: indent.end()], "indented with a no-break space; retype it with plain spaces")
            return []
        try:
            root = yaml.compose(self.text, _Loader)
        except yaml.reader.ReaderError as error:
            self._note_after(self.text[: error.position], "a control character; save the file as plain UTF-8 text")
        except yaml.MarkedYAMLError as error:
            self._note_syntax(error)
        except (RecursionError, ValueError, OverflowError):  # the last two from an escape such as "\UFFFFFFFF"
            self.mistakes.append((0, 0, "not a rule file: YAML cannot read it"))
        else:
            if isinstance(root, MappingNode):
                return list(root.value)
            if root and not is_blank(root):
                self.note(root, "not a rule file: expected a heading that ends in a colon, such as 'everywhere:'")
        return []

    def _note_syntax(self, error: yaml.MarkedYAMLError) -> None:
        unfinished = "simple key" in (error.context or "") or "end of stream" in (error.problem or "")
        mark = (error.context_mark if unfinished else None) or error.problem_mark
        assert mark
        line = (self.text.splitlines()[mark.line :] or [""])[0]
        hint = next((hint for slip, hint in _SLIPS.items() if re.search(slip, line[:1000])), None)
        fallback = f"YAML: {error.problem}" + "; check the indentation" * ("block" in (error.context or ""))
        self.mistakes.append((mark.line + 1, mark.column + 1, hint or fallback))


class Entry(NamedTuple):
    """One line of rules. Its selector is None if the verbs stand on the heading itself."""

    heading: Node
    selector: Node | None
    value: Node


def is_include(key: Node) -> bool:
    return str(key.value).lower() == "include"


def entries(document: Document) -> Iterator[Entry]:
    for heading, body in document.sections:
        if not is_include(heading):
            pairs = body.value if isinstance(body, MappingNode) and body.value else [(None, body)]
            yield from (Entry(heading, selector, value) for selector, value in pairs)


def gather(documents: Iterable[Document], unsaved: Document | None = None) -> list[Document]:
    """The files in the order they apply, each once and after what it includes. `unsaved` stands in for its file."""
    done: dict[Path, Document] = {}

    def visit(document: Document, chain: tuple[Path, ...]) -> None:
        chain = (*chain, document.path.resolve())
        document = unsaved if unsaved and unsaved.path.resolve() == chain[-1] else document
        for node in (node for key, value in document.sections if is_include(key) for node in document.items(value)):
            path = document.parse(node, lambda name: _included(name, document.path))
            if path and (path.resolve() in chain or len(chain) > _MAX_INCLUDES):
                document.note(node, "an include loop: " + " -> ".join(link.name for link in (*chain, path)))
            elif path and path.resolve() not in done:
                visit(Document(path), chain)
        done.setdefault(chain[-1], document)

    for document in documents:
        visit(document, ())
    return list(done.values())


def _included(name: str, including: Path) -> Path:
    presets = {path.stem: path for path in PRESETS.glob("*.yaml")}
    path = presets.get(name.lower(), including.parent / name)
    try:
        if path.is_file():
            return path
    except OSError:
        pass  # such as a name that is too long
    raise ValueError(f"no preset or file '{name}'{did_you_mean(name, presets)}")


def refuse_mistakes(documents: Iterable[Document]) -> None:
    lines = [
        (f"{document.name}:{line}:{column}: " if line else f"{document.name}: ") + _one_line(message)
        for document in documents
        for line, column, message in sorted(set(document.mistakes))
    ]
    if lines:
        raise Unverified("\n".join(lines))


def _one_line(message: str) -> str:
    short = message if len(message) < 400 else f"{message[:200]}...{message[-150:]}"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in short)
