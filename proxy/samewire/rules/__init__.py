"""YAML <-> checked rules and selectors. What loads is valid: every mistake is found before any traffic is judged."""

from samewire.rules.checking import check, schema
from samewire.rules.headings import Subject
from samewire.rules.loader import load_rules
from samewire.rules.redaction import Redaction, load_redaction
from samewire.rules.scopes import Rule, Rules, Scope
from samewire.rules.verbs import Verb

__all__ = ["Redaction", "Rule", "Rules", "Scope", "Subject", "Verb", "check", "load_redaction", "load_rules", "schema"]
