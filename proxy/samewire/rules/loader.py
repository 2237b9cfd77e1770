"""Turns rule files into rules."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from samewire.model.places import TABLE
from samewire.rules.files import Entry, RuleFile, refuse_mistakes, with_includes
from samewire.rules.headings import ACCEPTED, Heading, parse_heading
from samewire.rules.redaction import VERBS as REDACTION_VERBS
from samewire.rules.scopes import Rule, Rules
from samewire.rules.selectors import WHOLE_CALL, Selector, parse_selector
from samewire.rules.verbs import AS_BEFORE, AS_SHOWN, ON_HEADINGS, Verb, parse_accepted, parse_verb
from samewire.shipped import PRESETS


def load_rules(paths: Sequence[Path]) -> Rules:
    """Loads `default.yaml`, then each file after what it includes. Raises Unverified with every mistake, one a line."""
    return rules_of([RuleFile(Path(path)) for path in paths])


def rules_of(given: Sequence[RuleFile], unsaved: RuleFile | None = None) -> Rules:
    """Does the same for files that are already read. `unsaved` stands in for the file at its path."""
    files = with_includes([RuleFile(PRESETS / "default.yaml"), *given], unsaved)
    positions = count()
    rules = [rule for file in files for rule in _rules_in(file, positions)]
    refuse_mistakes(files)
    return Rules(rules)


def selector_of(text: str, heading: Heading | None) -> Selector | None:
    """Parses a selector, or returns None for `whole call`, which stands for the heading itself."""
    if heading and heading.accepted:
        return Selector(ACCEPTED, (text,))  # it is looked up as it is written
    return None if text.lower() == WHOLE_CALL else parse_selector(text)


def _rules_in(file: RuleFile, positions: Iterator[int]) -> list[Rule]:
    """Returns a file's rules.

    A place may have only one, unless the later one says `as before`, or replaces one that an alias shares.
    """
    found: dict[tuple[Heading, Selector | None], tuple[Entry, Rule]] = {}
    additions = []
    for entry in file.entries():
        rule = _rule(file, entry, next(positions))
        if not rule:
            continue
        place = rule.covers, rule.where
        if place in found and rule.verb(AS_BEFORE):
            additions.append(rule)
        elif place in found and found[place][0].value not in file.shared:
            key, line = entry.selector or entry.heading, found[place][1].source.rpartition(":")[2]
            file.note(key, f"'{key.value}' already has a rule on line {line}; for both, write a list: [A, B]")
        else:
            found[place] = entry, rule
    return [rule for _, rule in found.values()] + additions


def _rule(file: RuleFile, entry: Entry, position: int) -> Rule | None:
    """Parses one line. Notes all that is wrong with it, and then returns None."""
    mistakes_before = len(file.mistakes)
    heading = file.parse(entry.heading, parse_heading)
    if not heading and not entry.selector:
        return None  # most likely a rule that lost its indentation: one mistake, not two
    where = file.parse(entry.selector, lambda text: selector_of(text, heading)) if entry.selector else None
    place_is_known = len(file.mistakes) == mistakes_before
    verbs = _verbs(file, entry, heading if place_is_known else None, where)
    if not (heading and place_is_known and verbs):
        return None
    key = entry.selector or entry.heading
    return Rule(
        source=file.source(key),
        heading=entry.heading.value,
        selector=key.value.strip() if where else "",
        verbs=verbs,
        rank=(not heading.everywhere, position),
        shipped=file.shipped,
        covers=heading,
        where=where,
    )


def _verbs(file: RuleFile, entry: Entry, heading: Heading | None, where: Selector | None) -> tuple[Verb, ...]:
    """Parses the verbs of one line. Given a heading, it also checks that each may stand at this place."""
    nodes, verbs = file.items(entry.value), []
    if entry.selector and not nodes:
        file.note(entry.selector, f"'{entry.selector.value}' has no rule after it, such as 'ignore'")
    for node in nodes:
        if str(node.value).lower() in REDACTION_VERBS:
            file.note(node, f"'{node.value}' belongs in a redaction file, which `record --redact` takes")
        elif " " in node.value and file.is_cut(node):
            file.note(node, "YAML ends the rule at ' #'; put it in 'single quotes', or start a comment with '# '")
        elif verb := file.parse(node, parse_accepted if heading and heading.accepted else parse_verb):
            verbs.append(verb)
            objection = _objection(verb, heading, where) if heading else ""
            if objection:
                file.note(node, objection)
    return tuple(verbs)


def _objection(verb: Verb, heading: Heading, where: Selector | None) -> str:
    """Says why a verb cannot stand at this place, or returns an empty text."""
    if where is None:
        if verb.name not in ON_HEADINGS:
            return f"'{verb.text}' needs a selector on an indented line, such as 'whole body: {verb.text}'"
        if heading.call != (verb.name == "any count"):
            return "'skip' is for steps, and 'any count' for a heading 'call METHOD /path'"
    elif verb.name in ON_HEADINGS:
        return f"'{verb.name}' stands right after a heading; to forgive one place, write 'ignore'"
    elif verb.name == AS_SHOWN and not heading.accepted:
        return f"'{AS_SHOWN}' stands only under a heading that `accept` wrote"
    elif verb.name == "ignore messages" and where.part != "stream":
        return "'ignore messages' is a rule for 'whole stream'"
    elif verb.name == "ignore rows" and (not where.segments or where.segments[0].key != TABLE[1]):
        return "'ignore rows' is a rule for 'table NAME'"
    elif where.request and verb.name != "carry":
        return "a request is sent, not compared: its only rule is 'carry as KIND'"
    elif where.filtered and verb.name == "carry":
        return "'carry' takes a name, or a JSONPath without filters, slices or unions"
    return ""
