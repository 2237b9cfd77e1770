"""Rule files -> rules."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from samewire.rules.documents import Document, Entry, entries, gather, refuse_mistakes
from samewire.rules.headings import Heading, parse_heading
from samewire.rules.redaction import VERBS as REDACTION_VERBS
from samewire.rules.scopes import Rule, Rules
from samewire.rules.selectors import WHOLE_CALL, Selector, parse_selector
from samewire.rules.verbs import ON_HEADINGS, Verb, parse_verb
from samewire.shipped import PRESETS


def load_rules(files: Sequence[Path]) -> Rules:
    """`default.yaml`, then each file after what it includes. Raises Unverified with every mistake, one a line."""
    return rules_of([Document(Path(file)) for file in files])


def rules_of(given: Sequence[Document], unsaved: Document | None = None) -> Rules:
    documents, order = gather([Document(PRESETS / "default.yaml"), *given], unsaved), count()
    rules = [rule for document in documents for rule in _rules(document, order)]
    refuse_mistakes(documents)
    return Rules(rules)


def selector_of(text: str) -> Selector | None:
    """None for a rule on the heading itself."""
    return None if text.lower() == WHOLE_CALL else parse_selector(text)


def _rules(document: Document, order: Iterator[int]) -> Iterator[Rule]:
    seen: dict[tuple[Heading, Selector | None], int] = {}
    for entry in entries(document):
        key = entry.selector or entry.heading
        heading = document.parse(entry.heading, parse_heading)
        if not heading and not entry.selector:
            continue  # most likely a rule that lost its indentation: one mistake, not two
        noted = len(document.mistakes)
        where = document.parse(entry.selector, selector_of) if entry.selector else None
        understood = len(document.mistakes) == noted
        verbs = _verbs(document, entry, heading if understood else None, where)
        if not (heading and understood and verbs):
            continue
        if (heading, where) in seen:
            first = seen[heading, where]
            document.note(key, f"'{key.value}' already has a rule on line {first}; for both, write a list: [A, B]")
        seen.setdefault((heading, where), key.start_mark.line + 1)
        selector = key.value.strip() if where else ""
        rank = (not heading.everywhere, next(order))
        yield Rule(document.source(key), entry.heading.value, selector, verbs, rank, document.shipped, heading, where)


def _verbs(document: Document, entry: Entry, heading: Heading | None, where: Selector | None) -> tuple[Verb, ...]:
    nodes, verbs = document.items(entry.value), []
    if entry.selector and not nodes:
        document.note(entry.selector, f"'{entry.selector.value}' has no rule after it, such as 'ignore'")
    for node in nodes:
        if str(node.value).lower() in REDACTION_VERBS:
            document.note(node, f"'{node.value}' belongs in a redaction file, which `record --redact` takes")
        elif " " in node.value and document.is_cut(node):
            document.note(node, "YAML ends the rule at ' #'; put it in 'single quotes', or start a comment with '# '")
        elif verb := document.parse(node, parse_verb):
            verbs.append(verb)
            if heading and (why := _misplaced(verb, heading, where)):
                document.note(node, why)
    return tuple(verbs)


def _misplaced(verb: Verb, heading: Heading, where: Selector | None) -> str:
    if where is None:
        if verb.name not in ON_HEADINGS:
            return f"'{verb.text}' needs a selector on an indented line, such as 'whole body: {verb.text}'"
        if heading.call != (verb.name == "any count"):
            return "'skip' is for steps, and 'any count' for a heading 'call METHOD /path'"
    elif verb.name in ON_HEADINGS:
        return f"'{verb.name}' stands right after a heading; to forgive one place, write 'ignore'"
    elif verb.name == "ignore messages" and where.part != "stream":
        return "'ignore messages' is a rule for 'whole stream'"
    elif where.request and verb.name != "carry":
        return "a request is sent, not compared: its only rule is 'carry as KIND'"
    elif where.filtered and verb.name == "carry":
        return "'carry' takes a name, or a JSONPath without filters, slices or unions"
    return ""
