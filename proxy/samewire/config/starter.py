"""`samewire init`: writes the first samewire.yaml, with a guess at the commands from what the folder holds."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import yaml

from samewire.capture.outputs import BASELINE, DERIVED, RECORDING, content_of
from samewire.config.reading import NAME
from samewire.judge.offline import admitted
from samewire.model.errors import Unverified
from samewire.replayer.credentials import secrets_to_supply

# Each row has a file, a text that it must hold, and a command. The first row that fits wins. Node comes late, since
# services in other languages have a package.json for their pages.
_VENV = "python3 -m venv .venv && .venv/bin/pip install"
_SETUPS = (
    ("uv.lock", "", "uv sync"),
    ("poetry.lock", "", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"),
    ("requirements.txt", "", f"{_VENV} -r requirements.txt"),
    ("pyproject.toml", "[project]", f"{_VENV} -e ."),
    ("Gemfile", "", "bundle install"),
    ("composer.json", "", "composer install"),
    ("go.mod", "", "go build ./..."),
    ("Cargo.toml", "", "cargo build"),
    ("mvnw", "", "./mvnw -q -DskipTests package"),
    ("gradlew", "", "./gradlew assemble"),
    ("pnpm-lock.yaml", "", "pnpm install && pnpm run --if-present build"),
    ("yarn.lock", "", "yarn install && npm run build --if-present"),
    ("package-lock.json", "", "npm ci && npm run build --if-present"),
    ("package.json", "", "npm install && npm run build --if-present"),
)
_MANAGE = ".venv/bin/python manage.py"
_STARTS = (
    ("manage.py", "", f"{_MANAGE} migrate && {_MANAGE} runserver --noreload 127.0.0.1:$PORT"),
    ("main.py", "FastAPI(", ".venv/bin/uvicorn main:app --port $PORT"),
    ("app/main.py", "FastAPI(", ".venv/bin/uvicorn app.main:app --port $PORT"),
    ("app.py", "Flask(", ".venv/bin/flask run --port $PORT"),
    ("bin/rails", "", "bin/rails db:migrate && bin/rails server -b 127.0.0.1 -p $PORT"),
    ("artisan", "", "php artisan migrate --force && php artisan serve --no-reload --port $PORT"),
    ("go.mod", "", "go run ."),
    ("Cargo.toml", "", "cargo run"),
    ("mvnw", "", "SERVER_PORT=$PORT ./mvnw spring-boot:run"),
    ("gradlew", "", "SERVER_PORT=$PORT ./gradlew bootRun"),
    ("package.json", '"start"', "npm start"),
)
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")

_TEXT = """\
# Each key is a flag of `samewire compare`. Paths and commands are relative to this folder.
{capture}
# Once for each build. The old commit's folder has only committed files.
{setup}
# For each run. The service must listen on 127.0.0.1:$PORT.
{start}
{stop}
# ready: /health
# Each run gets a copy of this data, and the copy's address in this variable. Without it, `start` must reset the data.
# state:
#   DATABASE_URL: postgresql://localhost/seed   # or a SQLite file, or a folder
"""


def init(environ: Mapping[str, str]) -> str:
    """Writes the file into this folder, and returns what to tell the user."""
    capture, setup, start, stop = _find_capture(), _guess(_SETUPS), _guess(_STARTS), ""
    if not start and any(Path(name).is_file() for name in _COMPOSE_FILES):
        setup, start, stop = "", "docker compose up --build --detach", "docker compose down"
    secrets = []
    with suppress(Unverified):  # `compare` says what is wrong with the capture
        secrets = secrets_to_supply(admitted(capture, True)[1], environ) if capture else []
    text = _TEXT.format(
        capture=_line("capture", str(capture or "capture.jsonl").replace("$", "$$"), ""),
        setup=_line("setup", setup, "make"),
        start=_line("start", start, "./serve --port $PORT"),
        stop=_line("stop", stop, "./take-down   # only if `start` leaves something running"),
    )
    try:
        with Path(NAME).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Unverified(f"{NAME} is already here, and stays as it is") from None

    steps = ["Check its commands, which are a guess" if start else "Fill in `start`"]
    steps[0] += ", and name your test data under `state`."
    if not capture:
        record = "samewire record --upstream http://127.0.0.1:8000 --listen 127.0.0.1:8080 --capture capture.jsonl"
        steps.append(f"Record clients that talk to port 8080, until Ctrl-C:\n     {record}")
    if secrets:
        steps.append("\n   ".join([secrets[0][0].upper() + secrets[0][1:], *secrets[1:]]))
    steps.append("Run:\n     samewire compare")
    found = f", for the capture {shlex.quote(str(capture))}" if capture else ""
    return "\n".join([f"Wrote {NAME}{found}. Next:", *(f"{n}. {step}" for n, step in enumerate(steps, 1))])


def _guess(table: tuple[tuple[str, str, str], ...]) -> str:
    for name, text, command in table:
        if Path(name).is_file() and text.encode() in Path(name).read_bytes():
            return command
    return ""


def _find_capture() -> Path | None:
    """Looks here and two folders down, the nearest first."""
    files = (path for pattern in ("*.jsonl*", "*/*.jsonl*", "*/*/*.jsonl*") for path in sorted(Path().glob(pattern)))
    return next((path for path in files if content_of(path) in (RECORDING, DERIVED, BASELINE)), None)


def _line(key: str, value: str, example: str) -> str:
    return yaml.safe_dump({key: value}, width=1000, allow_unicode=True).strip() if value else f"# {key}: {example}"
