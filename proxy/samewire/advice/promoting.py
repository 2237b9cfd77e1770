"""`promote`: a verified trace becomes the next capture."""

import dataclasses
import textwrap
from collections.abc import Sequence
from pathlib import Path

from samewire.advice.draft import counted
from samewire.capture import Reader, Writer, replacing
from samewire.judge.offline import diff
from samewire.model.errors import Unverified
from samewire.rules import Rule, load_rules


def promote(capture: Path, trace: Path, rule_files: Sequence[Path], out: Path) -> str:
    if any(out.resolve() == file.resolve() for file in rule_files):
        raise Unverified(f"{out}: the new capture would replace a rule file")
    rules = load_rules(rule_files)
    result = diff(capture, trace, rules, allow_best_effort=True)
    if result.verdict != "verified":
        why = result.reason or (
            counted(len(result.differences), "difference") if result.differences else "it has escapes"
        )
        raise Unverified(f"only a verified trace can be promoted; {trace} is {result.verdict} against {capture}: {why}")
    if skipped := [step for step in result.steps if step.outcome == "skipped"]:
        raise Unverified(f"{trace} lacks step {skipped[0].number} ({skipped[0].label}), which was skipped")

    reader = Reader(trace)
    with replacing(out) as file, Writer(file, dataclasses.replace(reader.header, trace={})) as writer:
        for event in reader:
            event.walked = event.retries = event.pairs = 0
            event.extra = False
            writer.write(event)

    lines = [f"Wrote {out}: {counted(len(result.steps), 'step')}, as the candidate answered them."]
    spent = [(rule, verbs) for rule in rules.all if not rule.shipped and (verbs := _spent(rule))]
    lines += ["It no longer needs:"] * bool(spent)
    for rule, verbs in spent:
        rest = " (keep the rest of the line)" * (len(verbs) < len(rule.verbs))
        lines.append(
            f"  {rule.source}  {rule.selector}: {textwrap.shorten(', '.join(verbs), 80, placeholder=' ...')}{rest}"
        )
    return "\n".join(lines)


def _spent(rule: Rule) -> list[str]:
    """The verbs that describe a change from the old capture. `[added, removed]` is a key that comes and goes."""
    comes_and_goes = {"added", "removed"} <= {verb.name for verb in rule.verbs if not verb.argument}
    changes = [verb for verb in rule.verbs if verb.name in ("added", "removed", "becomes")]
    return [verb.text for verb in changes if verb.argument or not comes_and_goes]
