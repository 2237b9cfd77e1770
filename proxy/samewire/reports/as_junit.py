"""JUnit XML: a case for each step, in the order of the index. Whenever the exit code is not 0, some case is red."""

from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samewire.model.phrases import some, visible
from samewire.model.results import Difference, Result, Step
from samewire.reports import terminal, wording

_PER_STEP = 10  # differences that a case describes in full


def render(result: Result) -> str:
    root = Element("testsuites")
    suite = _child(root, "testsuite", name=f"samewire {result.capture}")
    if result.replayed_at:
        suite.set("timestamp", f"{datetime.fromtimestamp(result.replayed_at, UTC):%Y-%m-%dT%H:%M:%S}")
    texts = {each.number: terminal.joined([terminal.describe(result, each)]) for each in result.differences}
    last = len(result.differences) + 1
    for step, found in sorted(wording.listed_steps(result), key=lambda case: case[1][0].number if case[1] else last):
        _add_case(suite, result, step, found, texts)
    steps_show_why = not result.reason and any(step.outcome in wording.FAILED for step in result.steps)
    if result.verdict == "unverified" or (result.verdict == "diverged" and not steps_show_why):
        case = _child(suite, "testcase", classname=result.capture, name="verdict", time="0.000")
        _child(case, "error", type=result.verdict, message=wording.verdict(result))
    facts = [f"Verdict: {wording.verdict(result)}", *terminal.facts(result)]
    _child(suite, "system-out").text = terminal.joined([terminal.index(result), facts, *terminal.findings(result)])
    paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    totals = {name: str(len(suite.findall(path))) for name, path in paths.items()}
    totals["time"] = f"{sum(step.live_seconds or 0 for step in result.steps):.3f}"
    root.attrib.update(totals)
    suite.attrib.update(totals, skipped=str(len(suite.findall("*/skipped"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_case(suite: Element, result: Result, step: Step, found: list[Difference], texts: dict[int, str]) -> None:
    """Adds the test case of a step. `texts` describes each difference, by its number."""
    name = f"step {step.number}: {step.label}" if step.number else step.label
    name = f"{name}, {step.probe}" if step.probe else name
    case = _child(suite, "testcase", classname=result.capture, name=name, time=f"{step.live_seconds or 0:.3f}")
    text = "\n\n".join(texts[difference.number] for difference in found[:_PER_STEP])
    if step.outcome in wording.FAILED:
        message = some([_headline(difference, step) for difference in found]) or step.outcome
        tag = "failure" if step.outcome == "divergent" else "error"
        _child(case, tag, type=step.outcome, message=message).text = text
    elif step.outcome != "identical":
        _child(case, "skipped")
    elif found:  # additions that are allowed
        _child(case, "system-out").text = text


def _headline(difference: Difference, step: Step) -> str:
    if step.outcome == "blocked" and step.number in difference.blocked:
        return f"blocked by difference {difference.number}"
    if difference.title:
        return f"{difference.place}: {difference.title}"
    return difference.place or difference.candidate[:200]


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    # ElementTree writes control characters as they are, and no XML parser takes them.
    return SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
