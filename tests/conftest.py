"""Fixtures for every test. The parts that they are made of are in `support/`."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Project, answer
from support.postgres import MISSING, Postgres, postgres_server, programs


@pytest.fixture(scope="session")
def home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A home with mitmproxy's CA already made: making one is slow, and parallel recorders would race to do it."""
    from mitmproxy.certs import CertStore

    folder = tmp_path_factory.mktemp("home")
    CertStore.create_store(folder / ".mitmproxy", "mitmproxy", 2048)
    return folder


@pytest.fixture(scope="session")
def confdir(home: Path) -> Path:
    return home / ".mitmproxy"


@pytest.fixture
def project(tmp_path: Path, home: Path) -> Project:
    return Project(tmp_path, home)


@pytest.fixture(scope="session")
def _two_steps(tmp_path_factory: pytest.TempPathFactory, home: Path) -> Path:
    steps = {"GET /a": answer({"n": 1}), "GET /b": answer({"n": 1})}
    return Project(tmp_path_factory.mktemp("recorded"), home).record(steps)


@pytest.fixture
def recorded(project: Project, _two_steps: Path) -> Project:
    """A project whose capture holds `GET /a` and `GET /b`, both answered `{"n": 1}`. Recorded once, then copied."""
    shutil.copy(_two_steps, project.capture)
    return project


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    folder = programs()
    if folder is None:
        if os.environ.get("REQUIRE_POSTGRES"):
            pytest.fail(MISSING)
        pytest.skip(MISSING)
    with postgres_server(folder) as server:
        yield server


@pytest.fixture
def postgres_url(postgres: Postgres) -> Iterator[str]:
    """An empty database. `support.postgres.run_sql` fills it."""
    with postgres.database() as url:
        yield url


def pytest_make_parametrize_id(val: object, argname: str) -> str | None:
    """Keeps bytes out of a test's id. Gzip and zip hold the time, and parallel workers must collect the same ids."""
    return argname if isinstance(val, bytes) else None
