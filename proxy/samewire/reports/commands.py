"""The commands that a report offers. Each can be pasted into a shell as it stands."""

import shlex
from pathlib import PurePath

from samewire.model.results import Difference, EndpointPart, Result, ValuePair

# Intended changes last for one release, so they never go into the files that hold the permanent rules.
ACCEPTED = "accepted.yaml"


def rerun(result: Result, found: Difference | ValuePair | EndpointPart) -> str:
    """Returns the replay that stops at the first step which shows a difference or a pair, or at its stream's end."""
    if not result.rerun or not found.steps:
        return ""
    words = list(result.rerun)
    if "--until" in words:
        del words[words.index("--until") : words.index("--until") + 2]
    first = min(found.steps)
    return shlex.join([*words, "--until", str(max(first, result.steps[first - 1].open_until))])


def accept(result: Result, id: str) -> str:
    """Returns the command that accepts the difference or the pair with this id."""
    if not result.trace or not id:
        return ""
    out = next((name for name in reversed(result.rule_files) if PurePath(name).name == ACCEPTED), ACCEPTED)
    return shlex.join(["samewire", "accept", *_files(result), id, *_rules(result), "--out", out])


def learn(result: Result) -> str:
    """Returns the command that writes rules for the differences, if a rule could forgive any."""
    if result.old_runs:  # the old build's noise is known already, and these differences are the new build's
        return ""
    in_answers = any(each.place and not each.is_in_rows for each in result.differences)
    if result.verdict != "diverged" or not result.trace or not in_answers:
        return ""
    own = [name for name in result.rule_files if name.endswith((".yaml", ".yml")) and PurePath(name).name != ACCEPTED]
    return shlex.join(
        ["samewire", "learn", *_files(result), *_rules(result), "--out", own[-1] if own else "rules.yaml"]
    )


def inspect(file: str) -> str:
    """Returns the command that shows one step of a file, without the step's number at its end."""
    return shlex.join(["samewire", "inspect", _argument(file), "--step"])


def where_to_run(result: Result) -> str:
    """Says what the commands need on another machine, if they name files that were kept beside the report."""
    if not result.kept:
        return ""
    name = PurePath(result.kept).name
    return f"run them in the folder where samewire ran. From a CI artifact, first copy its {name} to {result.kept}"


def _files(result: Result) -> list[str]:
    return [_argument(result.capture), _argument(result.trace)]


def _rules(result: Result) -> list[str]:
    return [word for name in result.rule_files for word in ("--rules", name)]


def _argument(file: str) -> str:
    return f"./{file}" if file.startswith("-") else file
