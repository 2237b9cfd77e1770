"""Makes each capture under `.replay-snapshots/` a test.

It has no entry point, so it costs nothing until the root `conftest.py` asks for it and supplies the candidate:

    pytest_plugins = ["samewire.pytest_plugin"]

    @pytest.fixture
    def samewire_candidate(): ...  # a URL, a command, or a context manager that yields a URL

If it also defines `samewire_old`, each test compares the candidate with that build.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pytest

from samewire.model.errors import Diverged, Unverified
from samewire.settings.parsers import is_url

FOLDER = ".replay-snapshots"
SUFFIXES = (".jsonl", ".jsonl.gz")


@pytest.fixture
def samewire_capture(request: pytest.FixtureRequest) -> Path:
    """The capture under test, for a fixture that picks the candidate's data or the rules by it."""
    return request.path


@pytest.fixture
def samewire_old() -> Any:
    """Override this with the old build, as `samewire.compare` takes it, to judge the candidate against that."""
    return None


@pytest.fixture
def samewire_options() -> Mapping[str, Any]:
    """Override this to pass keyword arguments to `samewire.replay` or `samewire.compare`, such as `rules`."""
    return {}


def pytest_sessionstart(session: pytest.Session) -> None:
    """Adds the folder to `testpaths`, and refuses a session in which it holds no capture."""
    config = session.config
    folder = config.rootpath / FOLDER
    here = config.invocation_params.dir
    covered = any(folder.is_relative_to((here / argument).resolve()) for argument in config.args)
    if not covered and config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        config.args.append(str(folder))
        covered = True
    if covered and not any(path.name.endswith(SUFFIXES) for path in folder.rglob("*")):
        raise pytest.UsageError(f"samewire: no capture (*.jsonl, *.jsonl.gz) in {folder}")


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Lets pytest enter the folder, which it would leave out because its name begins with a dot."""
    if collection_path != config.rootpath / FOLDER:
        return None
    return any(Path(path).resolve() == collection_path for path in config.getoption("ignore") or ())


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.endswith(SUFFIXES) and file_path.is_relative_to(parent.config.rootpath / FOLDER):
        return CaptureFile.from_parent(parent, path=file_path)
    return None


class CaptureFile(pytest.File):
    """A capture, as a file that holds one test."""

    def collect(self) -> Iterator[pytest.Item]:
        yield ReplayTest.from_parent(self, name="replay", callobj=_replay)


class ReplayTest(pytest.Function):
    """The test that replays one capture."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"replay of {self.path.name}"

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        """Shows the report alone. A traceback would say nothing more, and `--showlocals` would print secrets."""
        if isinstance(excinfo.value, Diverged | Unverified):
            return str(excinfo.value)
        return super().repr_failure(excinfo)


def _replay(
    samewire_capture: Path,
    samewire_candidate: str | AbstractContextManager[str],
    samewire_old: Any,
    samewire_options: Mapping[str, Any],
) -> None:
    from samewire.api import compare, replay

    here = Path.cwd()
    capture = samewire_capture.relative_to(here) if samewire_capture.is_relative_to(here) else samewire_capture
    if samewire_old is None and isinstance(samewire_candidate, str) and not is_url(samewire_candidate):
        result = replay(capture, **{"start": samewire_candidate or None, **samewire_options})
    elif samewire_old is None:
        result = replay(capture, samewire_candidate, **samewire_options)
    else:
        result = compare(capture, samewire_old, samewire_candidate, **samewire_options)
    print(result)  # warnings and slowdowns show with -rP
