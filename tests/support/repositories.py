"""Makes git repositories."""

import shlex
import subprocess


def git(folder, line):
    argv = ["git", "-c", "user.name=T", "-c", "user.email=t@example.test", "-c", "protocol.file.allow=always"]
    return subprocess.run(
        [*argv, *shlex.split(line)], cwd=folder, capture_output=True, text=True, check=True
    ).stdout.strip()


def commit(folder, files=()):
    for name, text in dict(files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if not (folder / ".git").exists():
        git(folder, "init -b main")
    git(folder, "add -A")
    git(folder, "commit --allow-empty -m Change")
    return git(folder, "rev-parse HEAD")


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
