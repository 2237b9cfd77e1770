"""`learn`: writes rules for noise, from replays of the unchanged build, and says what it could not learn and why."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from samewire import noise
from samewire.advice.draft import Draft
from samewire.capture import Reader
from samewire.events import Request
from samewire.judge.offline import diff
from samewire.judge.verdict.study import Departure, Study
from samewire.model.errors import Unverified
from samewire.model.needs import how_to_supply
from samewire.model.phrases import plural, some
from samewire.model.places import selector_for
from samewire.model.results import Result, RuleLine
from samewire.noise.inference import on_course
from samewire.noise.mismatches import bears_on_security
from samewire.rules.editor import render

_OPENING = "Noise, from `samewire learn`. Anything not listed here must be equal."
_MAX_LISTED = 20
_NOTABLE_PAUSE = 0.25  # seconds


def learn(capture: Path, traces: Sequence[Path], rule_files: Sequence[Path], out: Path) -> str:
    """Adds the rules to `out`, and returns an account of them and of what is left."""
    draft = Draft(out, rule_files)

    def judged_under(lines: list[RuleLine]) -> list[Study]:
        rules, studies = draft.rules(lines), [Study(lists_new_ids=True) for _ in traces]
        for trace, study in zip(traces, studies, strict=True):
            diff(capture, trace, rules, allow_best_effort=True, study=study)
        return studies

    replays = judged_under([])
    for trace, replay in zip(traces, replays, strict=True):
        if replay.result.verdict == "unverified":
            raise Unverified(f"{trace} has no verdict: {replay.result.reason}")
    found = noise.between_replays_and_recording(replays, judged_under)
    found.refuse_drift()
    lines, replays = found.lines, found.runs
    draft.save(lines, _OPENING)
    said = [render(lines)] if lines else []
    said.append(f"Wrote {plural(len(lines), 'rule')} to {out}, from {plural(len(traces), 'trace')}.")
    for trace, replay in zip(traces, replays, strict=True):
        said += _why_less_was_learned(capture, trace, replay)
    return "\n".join([*dict.fromkeys(said), *_unexplained([replay.result for replay in replays])])


def _unexplained(results: list[Result]) -> list[str]:
    """Lists the differences that are left."""
    lines = (
        f"  {each.labels[0]}  {each.place or each.candidate}: {each.change}, first at step {each.steps[0]}"
        for result in results
        for each in result.differences
    )
    left = list(dict.fromkeys(lines))
    if len(left) > _MAX_LISTED:
        left[_MAX_LISTED:] = [f"  and {len(left) - _MAX_LISTED} more"]
    return ["Not explained. Did the candidate start from the recorded state?", *left] if left else []


def _why_less_was_learned(capture: Path, trace: Path, study: Study) -> Iterator[str]:
    if study.stale:
        yield "These rules change the requests that replay sends. Replay again with them, then learn again."
    if study.departures:
        first = study.departures[min(study.departures)]
        yield f"{trace} went off course at step {first.step} ({first.label}): {first.what}."
        yield "From there on only `carry` was learned, since what differs may be an effect of that."
        if not study.stale:
            causes = likely_causes(first, capture, Reader(trace).header.trace.get("pace", 0.0))
            yield f"The likely cause is {'; or else '.join(causes)}."
    raced = sorted({each.step for each in study.observations if study.plan.step(each.step).raced})
    if raced:
        yield (
            f"Nothing was learned from the steps that overlapped a write in the recording ({some(raced)}). "
            "`samewire compare` judges those against the old build."
        )
    guarded = [selector_for(each.mismatch.place) for each in on_course(study) if bears_on_security(each.mismatch)]
    if guarded:
        yield f"No rule is learned for a signature or a lifetime ({some(list(dict.fromkeys(guarded)))})."


def likely_causes(departure: Departure, capture: Path, pace: float) -> list[str]:
    """Returns what may have made a step of an unchanged build depart from the recording, the likeliest first."""
    causes = []
    if departure.stand_ins:
        causes.append(f"a missing key: the step was sent with a stand-in, so {how_to_supply(departure.stand_ins)}")
    if departure.raced:
        causes.append("a race: in the recording the step overlapped a write")
    seconds, step = _longest_pause(capture, departure.step, counts="429" in departure.what)
    if seconds >= _NOTABLE_PAUSE and seconds > pace:
        causes.append(f"a dropped pause: the recording waited {seconds:.1f} s before step {step}, which --pace keeps")
    causes.append("another starting state: the service lacks, or already has, something that the step names")
    return causes


def _longest_pause(capture: Path, last_step: int, *, counts: bool) -> tuple[float, int]:
    """Returns the longest silence up to a step, and the step after it. Unless it `counts`, a write must precede it."""
    longest, step, latest = (0.0, 0), 0, 0.0
    for event in Reader(capture):
        if isinstance(event, Request) and event.sender == "peer":
            step += 1
            if step > last_step:
                break
            if counts:
                longest = max(longest, (event.time - (latest or event.time), step))
            counts = counts or event.method not in ("GET", "HEAD")
        latest = max(latest, event.time)
    return longest
