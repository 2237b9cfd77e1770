"""Reads rule files into checked rules, and adds lines to them.

What loads is valid: every mistake is found before any traffic is judged. A file is read in these stages:
`syntax` (YAML), `files` (headings, their lines and includes), then `loader`, which parses each line with `headings`,
`selectors` and `verbs`. `scopes` holds the result, and finds the rule that wins at a place.
"""

from samewire.rules.checking import check
from samewire.rules.headings import Subject
from samewire.rules.json_schema import schema
from samewire.rules.loader import load_rules
from samewire.rules.redaction import Redaction, load_redaction
from samewire.rules.scopes import Rule, Rules, Scope
from samewire.rules.verbs import Verb

__all__ = ["Redaction", "Rule", "Rules", "Scope", "Subject", "Verb", "check", "load_redaction", "load_rules", "schema"]
