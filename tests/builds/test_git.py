"""Builds from git: which commit is the old one, what a checkout holds, and that the repository is only read."""

import sys
from pathlib import Path

import pytest

import samewire
from samewire.builds import Trees, old_side
from samewire.builds.git import Repository
from samewire.model.errors import NotStarted
from samewire.settings import ReplaySettings
from support.repositories import commit, everything_in, git

SERVICE = """
import os, socket
body = '{"n": %s}' % open("built").read()
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while True:
    with server.accept()[0] as client:
        if client.recv(9999):
            head = f"HTTP/1.1 200 OK\\r\\nContent-Type: application/json\\r\\nContent-Length: {len(body)}"
            client.sendall(f"{head}\\r\\nConnection: close\\r\\n\\r\\n{body}".encode())
"""
CONFIG = f"setup: cp N built\nstart: {sys.executable} -IS serve.py\n"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository on `main`, with a service in its folder `api`."""
    root = tmp_path / "my shop"
    commit(root, {"api/serve.py": SERVICE, "api/N": "1", "api/samewire.yaml": CONFIG, ".gitignore": "built"})
    monkeypatch.chdir(root)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setattr(old_side, "CLOCK_TICK", 0)
    return root


@pytest.fixture
def compare(recorded, shop):
    config = shop / "api/samewire.yaml"
    return lambda **flags: samewire.compare(recorded.capture, config=config, runs=1, strict=False, **flags)


def test_the_working_tree_is_judged_against_the_commit_that_it_came_from_and_the_repository_stays(
    shop, compare, monkeypatch
):
    git(shop, "switch -c feature")
    git(shop, "mv api/serve.py api/app.py")
    commit(shop, {"api/samewire.yaml": CONFIG.replace("serve.py", "app.py")})
    (shop / "api/N").write_text("2")
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        (shop / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch '{shop}/.git/hooked'")
        (shop / ".git/hooks" / hook).chmod(0o755)
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop / ".git/index"))  # as in a hook
    before = everything_in(shop / ".git")
    result = compare()
    assert [difference.place for difference in result.differences] == ["$.n"]
    assert result.commits == (git(shop, "rev-parse main"), "")
    assert {"setup", "starting", "replaying"} <= result.seconds.keys()
    assert "\nTime: " in result.report
    assert "--start" not in result.rerun  # it would replace each commit's own
    assert compare(new="git:HEAD").verdict == "verified"
    assert everything_in(shop / ".git") == before


def test_one_commit_is_compared_with_itself_only_on_request(compare):
    with pytest.raises(samewire.Unverified, match=r"same commit, \w{7}, and nothing is uncommitted.*git:HEAD~1"):
        compare(html="out/report.html")
    assert "same commit" in compare(old="git:HEAD").warnings[-1]


def test_a_failed_setup_shows_its_output_and_an_unknown_ref_a_suggestion(compare, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "Marigold7731")
    with pytest.raises(NotStarted, match=r"old build \(\w{7}\): the --setup command exited with code 1") as raised:
        compare(old="git:HEAD", setup="echo $NPM_TOKEN; test -f N && basename $(dirname $PWD); false")
    assert "Marigold" not in str(raised.value)
    assert str(raised.value).split()[-1].startswith("build-")
    with pytest.raises(samewire.Unverified, match="no commit 'mian'; did you mean 'main'"):
        compare(old="git:mian")


def test_the_old_commit_is_where_the_branch_left_the_default_one(shop, tmp_path):
    git(tmp_path, f"clone '{shop}' clone")
    clone, pushed = tmp_path / "clone", git(shop, "rev-parse HEAD")
    local = commit(clone)
    assert Repository(clone).branch_point() == pushed
    git(clone, "switch -c feature")
    commit(clone)
    git(clone, "switch main")
    commit(clone, {"later": ""})
    git(clone, "switch --detach feature")
    assert Repository(clone).branch_point() == local


@pytest.mark.parametrize("depth", ["--depth 1", ""])
def test_a_checkout_of_ci_gets_the_line_that_mends_it(shop, tmp_path, depth):
    base = commit(shop)
    git(shop, "switch -c feature")
    commit(shop, {"new": ""})
    git(tmp_path, "init ci")
    ci = tmp_path / "ci"
    for line in (f"remote add origin '{shop.as_uri()}'", f"fetch {depth} origin feature", "checkout FETCH_HEAD"):
        git(ci, line)
    with pytest.raises(samewire.Unverified, match="shallow" if depth else "no default branch") as raised:
        Repository(ci).branch_point()
    git(ci, str(raised.value).splitlines()[-1].removeprefix("  git "))
    assert Repository(ci).branch_point() == Repository(ci).commit("main") == base


def test_a_repository_without_a_commit_is_told_to_make_one(tmp_path):
    git(tmp_path, "init -b main")
    with pytest.raises(samewire.Unverified, match="no commit yet"):
        Repository(tmp_path).branch_point()


def test_a_checkout_knows_its_version_and_has_its_submodules_offline(shop, tmp_path):
    commit(tmp_path / "inner", {"file": "deep"})
    commit(tmp_path / "library", {"file": "first"})
    git(tmp_path / "library", "submodule add ../inner inner")
    commit(tmp_path / "library")
    git(shop, "submodule add ../library 'vendor/the library'")
    git(shop, "submodule update --init --recursive")
    old = commit(shop)
    git(shop, "tag -a v1.2 -m Release")
    commit(shop / "vendor/the library", {"file": "second"})
    commit(shop)
    for name in ("inner", "library"):
        (tmp_path / name).rename(tmp_path / f"{name}-gone")
    before, folder = everything_in(shop), tmp_path / "old"
    Repository(shop).check_out(old, folder)
    assert [(folder / "vendor/the library" / name).read_text() for name in ("file", "inner/file")] == ["first", "deep"]
    assert git(folder, "describe --dirty") == "v1.2"
    assert everything_in(shop) == before


def test_paths_into_the_working_tree_lead_into_the_checkout(shop, tmp_path, monkeypatch):
    for name, path in [("ours", f"{shop}/api"), ("named", shop)]:
        (site := tmp_path / name / "lib/python3.11/site-packages").mkdir(parents=True)
        (site / "shop.pth").write_text(f"{path}\n")
    (tmp_path / "link").symlink_to(shop)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "ours"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NODE_PATH", f"{shop}:{shop}/node_modules:{shop}2")
    monkeypatch.setenv("CI_PROJECT_DIR", str(shop))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    others = f"~/named/bin/python '{shop}/.env' 'sqlite:///{shop}/api/N'"
    settings = ReplaySettings(start=f"'{shop}/api/serve.py' ~/link/api/ $HOME/link ${{HOME}}/link/built {others}")
    with Trees(settings) as trees:
        (tree := trees.at("HEAD")).make()
        root = Path(tree.how_to_run(settings)[1].folder)
        (root / "built").touch()  # as `setup` would
        own, (variables, _) = tree.how_to_run(settings)
        assert own.start == f"'{root}/api/serve.py' {root}/api/ {root} {root}/built {others}"
        assert variables["NODE_PATH"] == f"{root}:{shop}/node_modules:{shop}2"
        assert (variables["PYTHONPATH"], variables["CI_PROJECT_DIR"]) == (f"{root}/api:{root}", str(root))
    assert not root.exists()


@pytest.mark.parametrize(("file", "verdict"), [("lib", "verified"), ("other", "diverged")])
def test_each_build_may_show_its_own_folder(shop, compare, file, verdict):
    def service(name):
        shown = f"""body = '{{"n": "failed at %s/{name}.py:7"}}' % os.path.dirname(os.getcwd())"""
        return SERVICE.replace("""body = '{"n": %s}' % open("built").read()""", shown)

    commit(shop, {"api/serve.py": service("lib")})
    (shop / "api/serve.py").write_text(service(file) + "# edited")
    assert compare(confirm=0).verdict == verdict
