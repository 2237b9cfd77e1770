"""What is in a capture, and what replay will need."""

from pathlib import Path


def inspect(path: Path, step: int | None = None) -> str:
    raise NotImplementedError
