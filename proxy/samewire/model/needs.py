"""The credentials that replay has to be given, and how a message asks for them."""

from collections.abc import Container, Sequence
from typing import Literal, NamedTuple

from samewire.model.tags import variable

# The names under which the user supplies keys, with which replay makes credentials itself.
JWT_KEY = "jwt_key"
AWS_ACCESS_KEY, AWS_SECRET_KEY, AWS_SESSION_TOKEN = "aws_access_key_id", "aws_secret_access_key", "aws_session_token"

_ASKED_FOR = 5  # how many credentials one message names


class Need(NamedTuple):
    """A credential that a client used and the daemon never issued. Replay sends a stand-in unless it is supplied."""

    tag_id: str
    name: str  # the one given while recording, or else one made of its step and place, such as `step_3_cookie_sid`
    where: str  # the place that it first stood in
    step: int  # that first used it
    label: str  # of that step
    kind: Literal["secret", "jwt", "aws"] = "secret"
    account: str = ""  # whose password it is, if the request shows that

    @property
    def variable(self) -> str:
        return variable(self.name)

    @property
    def variables(self) -> str:
        """Says what to set, with the key that may serve instead or must come too."""
        if self.kind == "aws":
            return f"{variable(AWS_ACCESS_KEY)} with {variable(AWS_SECRET_KEY)}"
        if self.kind == "jwt":
            return f"{self.variable} or {variable(JWT_KEY)}"
        return self.variable

    def is_met_by(self, supplied: Container[str]) -> bool:
        """Whether the secrets with these ids are enough to send a real credential."""
        if self.kind == "aws":
            return AWS_ACCESS_KEY in supplied and AWS_SECRET_KEY in supplied
        return self.tag_id in supplied

    def whose(self, session: int = 0) -> str:
        """Describes it, as in `$.password of POST /login for ann, first at step 3, session 2`."""
        owner = f" for {self.account}" if self.account else ""
        text = f"{self.where} of {self.label}{owner}, first at step {self.step}"
        return f"{text}, session {session}" if session else text


def export_line(needs: Sequence[Need]) -> str:
    """Returns a shell command to fill in and paste. It holds only names, and no text of the capture."""
    names = [
        name for need in needs for name in ((AWS_ACCESS_KEY, AWS_SECRET_KEY) if need.kind == "aws" else [need.name])
    ]
    return " ".join(["export", *(f"{variable(name)}=''" for name in dict.fromkeys(names))])


def how_to_supply(needs: Sequence[Need], sessions: Sequence[int] = ()) -> str:
    """Returns advice that begins with `set`. `sessions` has the session of each need, if those are known."""
    descriptions: dict[str, str] = {}  # by variables, since several AWS keys ask for the same ones
    for index, need in enumerate(needs):
        descriptions.setdefault(need.variables, need.whose(sessions[index] if sessions else 0))
    named = [f"{variables} ({whose})" for variables, whose in descriptions.items()][:_ASKED_FOR]
    if len(descriptions) > _ASKED_FOR:
        named.append(f"{len(descriptions) - _ASKED_FOR} more that `samewire inspect` lists")
    advice = f"set {' and '.join(named)}"
    return advice if all(need.kind == "aws" for need in needs) else f"{advice}, or log in with --script"
