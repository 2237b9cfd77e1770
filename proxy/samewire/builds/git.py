"""Asks the user's repository about its commits, and checks one out somewhere else.

The repository is only read: it gets no worktree, ref or reflog line, its index stays as it is, and no hook runs.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from samewire.model.errors import NotStarted, Unverified, did_you_mean

# Git sets these for a hook. They would lead any command in a checkout back to the user's repository.
HOOK_VARIABLES = dict.fromkeys(("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"))
_SWITCHED_OFF = ("core.hooksPath=/dev/null", "core.fsmonitor=", "core.sparseCheckout=false", "core.splitIndex=false")
_ALL_BRANCHES = "origin '+refs/heads/*:refs/remotes/origin/*'"
_DEFAULT_BRANCHES = ("main", "master", "trunk")


class Repository:
    """The repository that holds a folder."""

    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(_git(folder, "rev-parse", "--show-toplevel"))
        except Unverified as error:
            raise Unverified(f"{error}\nWithout git, give --old and --new as commands or URLs.") from None

    def git(self, *words: str, check: bool = True) -> str:
        """Returns what a command of git prints. Without `check`, a failure gives an empty text."""
        return _git(self.root, *words, check=check)

    def commit(self, ref: str) -> str:
        """Returns the full hash. As for `git switch`, `main` may stand for `origin/main`."""
        for name in (ref, f"origin/{ref}"):
            found = self.git("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}", check=False)
            if found.isalnum():
                return found
        if ref == "HEAD":
            raise Unverified("this branch has no commit yet, so commit the old build first")
        known = self.git("for-each-ref", "--format=%(refname:short)").split()
        raise Unverified(f"git knows no commit '{ref}'{did_you_mean(ref, known)}{self.how_to_deepen()}")

    def branch_point(self) -> str:
        """Returns the commit where HEAD left the default branch, be that the remote's or the local one."""
        head, refs = self.commit("HEAD"), self.git("for-each-ref", "--format=%(refname)").split()
        named = self.git("symbolic-ref", "-q", "refs/remotes/origin/HEAD", check=False)
        for branch in (named.removeprefix("refs/remotes/origin/"), *_DEFAULT_BRANCHES):
            tips = [ref for ref in (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}") if ref in refs]
            if not tips:
                continue
            if self.git("branch", "--show-current") == branch:
                tips = tips[:1]  # on the default branch itself, what is not yet pushed is new
            if base := self.git("merge-base", head, *tips, check=False):
                return base
            raise Unverified(f"HEAD shares no commit with {branch}, so give --old git:REF{self.how_to_deepen()}")
        mend = self.how_to_deepen() or f"\nOr fetch the branches first:\n  git fetch {_ALL_BRANCHES}"
        raise Unverified(f"this repository has no default branch, such as main, so give --old git:REF{mend}")

    def how_to_deepen(self) -> str:
        """Returns lines to end a message with, if the clone lacks history."""
        if self.git("rev-parse", "--is-shallow-repository") == "false":
            return ""
        ci = "in GitHub Actions, check out with `fetch-depth: 0`"
        return f"\nThis clone is shallow. Fetch its history ({ci}):\n  git fetch --unshallow {_ALL_BRANCHES}"

    def uncommitted(self, without: Iterable[Path]) -> list[str]:
        """Returns a line for each file that differs from HEAD. That of an untracked one begins with `??`."""
        left_out = [f":(exclude,literal){path}" for path in map(Path.resolve, without) if self.root in path.parents]
        return self.git("status", "--porcelain", "--untracked-files=normal", "--", ".", *left_out).splitlines()

    def check_out(self, commit: str, folder: Path) -> None:
        try:
            _check_out(self.root / ".git", self.root, commit, folder)
        except Unverified as error:
            raise NotStarted(str(error)) from None


def _check_out(source: Path, users_folder: Path, commit: str, folder: Path) -> None:
    """Makes `folder` a repository that borrows the objects and tags of `source`, so that `git describe` works in it.

    The files are written under the settings of `source`, which know about large files and partial clones.
    """

    def ask(*words: str, index: str = "") -> str:
        return _git(folder, f"--git-dir={source}", f"--work-tree={folder}", *words, index=index)

    def path_of(name: str) -> Path:
        return folder / ask("rev-parse", "--git-path", name)

    folder.mkdir(parents=True, exist_ok=True)
    _git(folder, "init", "--template=", f"--object-format={ask('rev-parse', '--show-object-format')}")
    (folder / ".git/objects/info/alternates").write_bytes(bytes(path_of("objects")))
    if (shallow := path_of("shallow")).exists():
        shutil.copy(shallow, folder / ".git")
    tags = ask("for-each-ref", "--format=%(objectname) %(refname)%0a", "refs/tags").replace("\n\n", "\n")
    (folder / ".git/packed-refs").write_bytes(os.fsencode(tags))
    ask("read-tree", "--reset", "-u", "--no-recurse-submodules", commit, index=str(folder / ".git/index"))
    _git(folder, "update-ref", "--no-deref", "HEAD", commit)

    listed = _git(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", check=False)
    for key, _, path in (entry.partition("\n") for entry in listed.split("\0") if entry):
        entry = _git(folder, "--literal-pathspecs", "ls-tree", "-d", commit, "--", path, check=False).split()
        if entry[1:2] != ["commit"]:
            continue
        name = key.removeprefix("submodule.").removesuffix(".path")
        for clone in (path_of(f"modules/{name}"), users_folder / path / ".git"):
            if _git(folder, f"--git-dir={clone}", f"--work-tree={folder}", "cat-file", "-t", entry[2], check=False):
                _check_out(clone, users_folder / path, entry[2], folder / path)
                break
        else:
            origin = ask("config", "--default", str(users_folder), "remote.origin.url")  # for a relative URL
            _git(folder, "config", "remote.origin.url", origin)
            _git(folder, "submodule", "update", "--init", "--recursive", "--", path)


def _git(folder: Path, *words: str, check: bool = True, index: str = "") -> str:
    environ = {name: value for name, value in os.environ.items() if name not in HOOK_VARIABLES}
    environ |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"} | ({"GIT_INDEX_FILE": index} if index else {})
    argv = ["git", *(word for setting in _SWITCHED_OFF for word in ("-c", setting)), *words]
    try:
        done = subprocess.run(argv, cwd=folder, env=environ, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except FileNotFoundError:
        raise Unverified("git is not installed") from None
    if done.returncode and check:
        raise Unverified(f"git says: {done.stderr.decode(errors='replace').strip()}")
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
