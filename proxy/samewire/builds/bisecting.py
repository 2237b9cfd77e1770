"""`bisect`: finds the first commit that shows a difference which `compare` has confirmed between two others.

The good commit runs only in that comparison. Each commit in between runs once, against the same baseline.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from samewire.builds.comparing import compare
from samewire.builds.runner import Build, Runner, builds_of
from samewire.builds.trees import Trees
from samewire.model.errors import Unverified
from samewire.model.phrases import ranges, some
from samewire.model.results import Result, Symptom
from samewire.rules import load_rules
from samewire.settings import CompareSettings

_NO_LIKE_ANSWER = ("status", "errored", "blocked")


def bisect(
    capture: Path, good: Sequence[Build], bad: Build, step: int, trees: Trees, runner: Runner, settings: CompareSettings
) -> Result:
    """Returns the result of the first bad commit, with its name as the reason. With `step`, only that one counts."""
    repository, start = trees.repository, good[0].commit
    if start == bad.commit or repository.git("merge-base", start, bad.commit, check=False) != start:
        raise Unverified(f"--good must be an earlier commit in the history of --bad{repository.how_to_deepen()}")
    result = compare(capture, good, bad, runner, settings)
    for build in (*good, bad):
        build.drop()
    result.commits = start, bad.commit
    if result.verdict != "diverged":
        return result
    search = _Search(result, _wanted(result, step), trees, runner)
    culprit = search.first_bad(start, bad.commit)
    result = search.result
    result.commits = start, culprit
    result.reason = f"the first bad commit is {repository.git('log', '-1', '--format=%h %s', culprit, '--')}"
    if search.suspects:
        result.reason += f", unless it is one that could not be judged: {some([c[:7] for c in search.suspects], 10)}"
    result.warnings += [f"passed over {why}" for why in search.passed_over.values()]
    return result


def _wanted(result: Result, step: int) -> list[Symptom]:
    """Returns the symptoms to look for. One run of a commit says nothing of those that show only sometimes."""
    found = [each for each in result.failing() if not step or step in (*each.steps, *each.blocked)]
    if not found:
        steps = sorted({number for each in result.failing() for number in each.steps})
        raise Unverified(f"--bad does not differ from --good at step {step}, but only at {ranges(steps)}")
    steady = [symptom for each in found if not each.is_intermittent for symptom in result.symptoms_of(each)]
    if not steady:
        raise Unverified("--bad differs from --good only in some runs, so no commit can be blamed; `compare` shows how")
    return [each for each in steady if each.step == step] or steady


class _Search:
    def __init__(self, bad: Result, wanted: list[Symptom], trees: Trees, runner: Runner) -> None:
        self._bad, self._wanted, self._trees, self._runner = bad, wanted, trees, runner
        self._baseline, self._rules = runner.load(Path(bad.capture)), load_rules(list(map(Path, bad.rule_files)))
        self.result = bad  # of the earliest commit that is known to be bad
        self.passed_over: dict[str, str] = {}  # by commit: why it could not be judged
        self.suspects: list[str] = []  # those of them that may be the first bad one

    def first_bad(self, good: str, bad: str) -> str:
        """Halves the commits that descend from the good one and lead to the bad one, until one is left."""
        git = self._trees.repository.git
        lines = git("rev-list", "--parents", "--ancestry-path", "--topo-order", "--reverse", f"{good}..{bad}", "--")
        parents = {commit: others for commit, *others in map(str.split, lines.splitlines())}
        history: dict[str, int] = {}  # a bit for the commit itself, and one for each of its ancestors
        for number, commit in enumerate(parents):
            history[commit] = 1 << number
            for parent in parents[commit]:
                history[commit] |= history.get(parent, 0)
        left = history[bad]
        while True:
            others = [commit for number, commit in enumerate(parents) if left >> number & 1 and commit != bad]
            untried = [commit for commit in others if commit not in self.passed_over]
            if not untried:
                break
            commit = min(untried, key=lambda each: abs(2 * (history[each] & left).bit_count() - left.bit_count()))
            is_bad = self._is_bad(commit)
            if is_bad:
                bad, left = commit, left & history[commit]
            elif is_bad is False:
                left &= ~history[commit]
        self.suspects = others
        # A merged branch that began before the good commit may differ merely by its age. Its beginning tells.
        for parent in parents[bad]:
            base = git("merge-base", good, parent, check=False)
            if base not in ("", good, parent) and self._is_bad(base, keep=False) is False and self._is_bad(parent):
                return self.first_bad(base, parent)
        return bad

    def _is_bad(self, commit: str, *, keep: bool = True) -> bool | None:
        """Runs a commit, and with `keep` takes over its result if it is bad. None says that it cannot be judged."""
        (build,) = builds_of([f"git:{commit}"], "a commit in between", 1, self._trees)
        with tempfile.TemporaryDirectory(prefix="samewire-") as scratch:
            try:
                result = self._runner.run(self._baseline, build, self._rules, Path(scratch, "trace.jsonl"))
            except Unverified as error:
                self.passed_over[commit] = str(error).partition("\n")[0].removesuffix("; its output ends with:")
                return None
            finally:
                build.drop()
            if {each.spot for each in self._wanted}.isdisjoint(each.spot for each in result.symptoms):
                return self._is_not_bad(commit, build, result)
            if keep:
                self._take_over(result)
        return True

    def _is_not_bad(self, commit: str, build: Build, result: Result) -> bool | None:
        """A commit is good only if the steps in question got an answer that could have shown the difference."""
        steps = {each.step for each in self._wanted}
        failed = [each for each in result.symptoms if each.step in steps and each.change in _NO_LIKE_ANSWER]
        if not failed:
            return False
        self.passed_over[commit] = f"{build.name}: step {failed[0].step} fails in another way: {failed[0].what}"
        return None

    def _take_over(self, result: Result) -> None:
        """Makes a commit's result the one to report, with its trace in the place of the last."""
        shutil.copyfile(result.trace, self._bad.trace)
        inferred = {use.source for use in self._bad.rules if use.shipped}
        result.rules = [use._replace(shipped=use.source in inferred) for use in result.rules]
        result.trace, result.rule_files, result.old_runs = self._bad.trace, self._bad.rule_files, self._bad.old_runs
        result.temporary = self._bad.temporary
        self.result = result
