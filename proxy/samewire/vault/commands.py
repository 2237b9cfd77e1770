"""Finds passwords in command lines and SQL statements, where a keyword or a short flag announces them, and no name."""

from collections.abc import Iterator

from samewire.model.lazy import regex
from samewire.vault.formats import Formatted, in_links, in_text, since_edition_2

_QUOTED = r"""'(?P<single>(?:[^'\n]|'')++)'|"(?P<double>[^"\n]++)\""""
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s'"<;|&-][^\s'"<;|&]*+))"""
_OTHER_ARGUMENTS = r"(?:[^\n;|&]|\\\r?\n){0,500}?\s"

# Each program, and how it is given a password. `-p` alone would be a port as often.
_PROGRAMS = {
    "curl|wget|https?": r"(?:-[A-Za-z]{0,4}[uUa] *+|--(?:proxy-)?user[ =]|--auth[ =])['\"]?[^\s:'\"]*+:",
    "mysql(?:dump|admin|import|sh)?|mariadb(?:-dump|-admin)?": "-p",
    "sshpass|mongo(?:sh|dump|restore|export|import)?|(?:docker|podman|helm registry|az|oc) login": "-p ++",
    "redis-cli": "-a ++",
    "sqlcmd|bcp": "-P *+",
    "ldap(?:search|add|modify|delete|whoami)": "-w *+",
}
_PATTERNS = [
    *(regex(rf"\b(?:{names})(?=\s){_OTHER_ARGUMENTS}{flag}{_ARGUMENT}") for names, flag in _PROGRAMS.items()),
    regex(rf"(?i)\bidentified\s++(?:with\s++\w++\s++)?by\s++(?:password\s++)?(?:{_QUOTED})"),
    regex(r"\bIDENTIFIED BY (?!RANDOM\b|PASSWORD\b|VALUES\b)(?P<bare>\w[^\s;'\"]*+)"),
    regex(r"(?i)(?<![\w'\"])(?:password|secret)(?: for \S++ *+= *+| ++E?| *+\()'(?P<single>(?:[^'\n]|'')++)'"),
    regex(r"\blogin\s++\S++\s++password\s++(?P<bare>\S*[0-9]\S*+)"),  # in .netrc
]
_VARIABLE = regex(r"\$[{(A-Z_]|%\w+%|\{\{")  # its value stands elsewhere

# For RE2. The last two patterns above begin with a secret name, and need no hint.
HINTS = (
    rf"\b(?:{'|'.join(_PROGRAMS)})\s",
    r"(?i:identified\s+(?:with|by)\s)",
)


def passwords_in(text: str) -> Iterator[Formatted]:
    """Yields the passwords in the commands and statements of a text."""
    if " " not in text:
        return
    for pattern in _PATTERNS:
        for found in pattern.finditer(text):
            assert found.lastgroup, "each pattern ends in a group for the password"
            if not _VARIABLE.match(found[found.lastgroup]):
                yield Formatted(found.span(found.lastgroup), "password")


def with_stars(command: str) -> str:
    """Returns a command with `***` for each value that its program or its format shows to be a secret.

    Nothing is hidden for being opaque, so that a commit, an image or a temporary folder stays as it was typed.
    """
    found = (*passwords_in(command), *in_text(command), *since_edition_2(command), *in_links(command, ""))
    pieces, reached = [], 0
    for start, end in sorted(each.span for each in found):
        if start >= reached:
            pieces += [command[reached:start], "***"]
        reached = max(reached, end)
    return "".join([*pieces, command[reached:]])
