"""Writes the report files of a run.

A report file never outlives its run: it is emptied first, and a run that ends without a judgement writes `unverified`
to it. No file is left half written, and no report replaces an input. The job summary of GitHub Actions belongs to
others too, so a report is only added to it.
"""

import contextlib
import os
from pathlib import Path

from samewire import reports
from samewire.capture.outputs import NOTHING, OTHER, content_of, same_file
from samewire.exits import Interrupted
from samewire.model.errors import Unverified
from samewire.model.results import Result
from samewire.runs.kept_files import keep_beside
from samewire.settings import REPORTS, DiffSettings


class ReportFiles:
    """The files that `--json`, `--junit`, `--html` and `--markdown` name."""

    def __init__(self, settings: DiffSettings) -> None:
        self._capture = str(settings.capture or "")
        self._paths: dict[str, Path] = {form: getattr(settings, form) for form in REPORTS if getattr(settings, form)}
        others = [settings.capture, settings.openapi, *settings.rules]
        others += [getattr(settings, name, None) for name in ("config", "trace", "save_capture", "save_rules")]
        self._protected = [path for path in others if path]

    def empty(self) -> None:
        """Removes what an earlier run wrote. That also finds an unwritable place before the replay, not after it."""
        for path in self._paths.values():
            self._write(path, "")

    def write(self, result: Result) -> None:
        """Gives the result its text report, and writes the others.

        If one cannot be written, as on a full disk, the result becomes `unverified` but keeps its differences.
        """
        self._keep_files(result)
        result.page = str(self._paths.get("html", ""))
        result.report = reports.text(result)
        try:
            for form, path in self._paths.items():
                self._write(path, reports.FORMATS[form](result))
        except Unverified as error:
            result.verdict, result.reason = "unverified", f"{error} (the verdict would be {result.verdict})"
            result.report = reports.text(result)
            self.abandon(Unverified(result.reason))

    def _keep_files(self, result: Result) -> None:
        """Keeps what the commands need beside the page, or else beside the first report that is a file of its own."""
        paths = [self._paths[form] for form in sorted(self._paths, key=lambda form: form != "html")]
        own = [path for path in paths if path.is_file() and not path.is_symlink() and not _is_the_job_summary(path)]
        try:
            if own:
                keep_beside(own[0], result, [*self._protected, Path(result.trace)])
        except OSError as error:
            result.warnings.append(f"the files that the commands name are not kept beside the report: {error}")

    def abandon(self, error: BaseException) -> None:
        """Writes `unverified`, with the error as its reason, to each file that will take it."""
        is_ours = isinstance(error, Unverified | Interrupted)  # any other message could quote a secret
        reason = str(error) if is_ours else f"the run ended with {type(error).__name__}"
        result = Result("unverified", self._capture, reason)
        for form, path in self._paths.items():
            with contextlib.suppress(Exception):  # the first error is the one to tell
                self._write(path, "")
                self._write(path, reports.FORMATS[form](result))

    def _write(self, path: Path, text: str) -> None:
        # A capture is found here after `samewire replay --json capture.jsonl`, typed as if `--json` were a switch.
        if any(same_file(path, other) for other in self._protected) or content_of(path) not in (NOTHING, OTHER):
            raise Unverified(f"{path}: a report would replace this capture, trace or rule file")
        try:
            if not text and path.is_fifo():  # it holds nothing stale, and its reader would take a close for the end
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            if _is_the_job_summary(path):
                with path.open("a", encoding="utf-8", errors="backslashreplace") as summary:
                    summary.write(f"\n{text}" if text else "")
            else:
                _write_all_or_nothing(path, text)
        except OSError as error:
            raise Unverified(f"{path}: cannot write the report: {error.strerror}") from None


def _is_the_job_summary(path: Path) -> bool:
    return same_file(path, Path(os.environ.get("GITHUB_STEP_SUMMARY", "")))


def _write_all_or_nothing(path: Path, text: str) -> None:
    """Writes in place, because the path may be a link or a pipe. If that fails, it removes the broken report."""
    try:
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError:
        with contextlib.suppress(OSError):
            os.truncate(path, 0)  # this fails for a device or a pipe, which then stays
            if not path.is_symlink():
                path.unlink()
        raise
