"""JUnit XML: a test case for each step. Whenever the exit code is not 0, some case is red."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from samewire.model.results import EXIT_CODES, Difference, Result
from samewire.reports import wording
from samewire.reports.terminal import describe

_PER_STEP = 10


def render(result: Result) -> str:
    shown: defaultdict[int, list[tuple[Difference, str]]] = defaultdict(list)
    for difference in result.differences:
        text = "\n".join(map(wording.visible, describe(result, difference)))
        for number in difference.steps:
            shown[number].append((difference, text))
    root = Element("testsuites")
    suite = _child(root, "testsuite", name=f"samewire {result.capture}")
    for step in result.steps:
        name, seconds = f"step {step.number}: {step.label}", f"{step.live_seconds or 0:.3f}"
        case = _child(suite, "testcase", classname=result.capture, name=name, time=seconds)
        if step.outcome == "skipped":
            _child(case, "skipped")
        elif step.outcome != "identical":
            found = shown[step.number]
            places = wording.some([difference.place or difference.candidate[:200] for difference, _ in found])
            kind = "failure" if step.outcome == "divergent" else "error"
            failure = _child(case, kind, type=step.outcome, message=places or step.outcome)
            failure.text = "\n\n".join(text for _, text in found[:_PER_STEP])
    # A CI system takes a file with no red case for a pass, even one with no case at all.
    if EXIT_CODES[result.verdict] and (result.reason or not wording.drifted(result) or result.verdict == "unverified"):
        case = _child(suite, "testcase", classname=result.capture, name="verdict", time="0.000")
        _child(case, "error", type=result.verdict, message=wording.verdict(result))
    notes = [f"Verdict: {wording.verdict(result)}", *[f"warning: {warning}" for warning in result.warnings]]
    _child(suite, "system-out").text = "\n".join(map(wording.visible, notes))
    paths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    totals = {name: str(len(suite.findall(path))) for name, path in paths.items()}
    totals["time"] = f"{sum(step.live_seconds or 0 for step in result.steps):.3f}"
    root.attrib.update(totals)
    suite.attrib.update(totals, skipped=str(result.counts()["skipped"]))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    # ElementTree writes control characters as they are, and no XML parser takes them.
    return SubElement(parent, tag, {name: wording.visible(value) for name, value in attributes.items()})
