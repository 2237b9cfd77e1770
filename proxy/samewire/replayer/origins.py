"""Origins, such as `https://shop.test:8443`: their spelling, and which recorded ones the target and listeners serve."""

from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from samewire.model.errors import Unverified, did_you_mean
from samewire.settings import Dependency

PORTS = {"http": 80, "https": 443}


def split_origin(url: str) -> tuple[str, str, int]:
    """Returns the scheme, host and port. Raises ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in PORTS or not parts.hostname:
        raise ValueError("not an HTTP URL")
    return parts.scheme, parts.hostname.encode("idna").decode(), parts.port or PORTS[parts.scheme]


def join_origin(scheme: str, host: str, port: int) -> str:
    if ":" in host:
        host = f"[{host}]"
    return f"{scheme}://{host}" if port == PORTS[scheme] else f"{scheme}://{host}:{port}"


def replayed_origins(capture: Path, origins: list[str], runs: list[set[str]], named: str) -> list[str]:
    """Returns the recorded origins that the target stands for. `named` is the value of `--origin`.

    There are several if the daemon's port differed between `runs` of the recorder.
    """
    hosts = {urlsplit(origin).hostname for origin in origins}
    if not named and len(hosts) == 1 and all(len(run) <= 1 for run in runs):
        return origins
    wanted = named.lower().rstrip("/")
    chosen = [origin for origin in origins if wanted in (origin, urlsplit(origin).netloc, urlsplit(origin).hostname)]
    if len(chosen) != 1:
        listed = ", ".join(origins[:10])
        suggestion = did_you_mean(named, origins) if named and not chosen else ""
        raise Unverified(f"{capture} holds steps to {listed}: name one of them with --origin{suggestion}")
    return chosen


def listener_origins(capture: Path, called: Collection[str], dependencies: Sequence[Dependency]) -> dict[str, str]:
    """Maps the origin of each dependency to that of its listener. Refuses calls that nothing would answer."""
    listeners = {
        join_origin(*split_origin(each.url)): join_origin("http", each.host, each.port)
        for each in dependencies
        if each.url
    }
    has_proxy = any(not each.url for each in dependencies)
    unheard = [origin for origin in called if origin not in listeners]
    if unheard and not has_proxy:
        raise Unverified(
            f"{capture} holds calls to {', '.join(unheard[:10])}, and nothing would answer them: "
            f"pass --dependency HOST:PORT={unheard[0]}, and point the candidate at HOST:PORT"
        )
    return listeners
