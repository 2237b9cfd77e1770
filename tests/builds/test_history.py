"""`--cache` and `bisect`, on real repositories."""

import json
import os
import sqlite3
import sys
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

import samewire
from samewire.builds import Runner, Trees, builds_of, cache
from samewire.runs import comparing
from samewire.settings import CompareSettings
from support.repositories import commit, everything_in, git

# It answers with the files A, B and PIN of its commit, and with a file outside the repository.
SERVICE = """
import os, socket
def read(name): return open(name).read() if os.path.exists(name) else "0"
int(read("A"))
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while True:
    with server.accept()[0] as client:
        if request := client.recv(9999).decode():
            body = '{"n": %s, "day": %s}' % (read(request[5].upper()), read(os.environ["DAY"]))
            body = read("PIN") if os.path.exists("PIN") else body
            if "DB" in os.environ:
                import sqlite3
                sqlite3.connect(os.environ["DB"]).executescript(read("SQL"))
            head = f"HTTP/1.1 200 OK\\r\\nContent-Type: application/json\\r\\nContent-Length: {len(body)}"
            client.sendall(f"{head}\\r\\nConnection: close\\r\\n\\r\\n{body}".encode())
"""


class Shop:
    def __init__(self, capture, folder):
        self.root, self.cache, self.day = folder / "shop", folder / "cache", folder / "day"
        self.first = commit(self.root, {"serve.py": SERVICE})
        self.settings = CompareSettings(capture=capture, start=f"{sys.executable} -IS serve.py", runs=1, confirm=0)
        self.runs = []

    def _note(self, name, done, total):
        if total and not done:
            self.runs.append(name)

    def compare(self, **flags):
        """Returns the result, and how often the old build ran."""
        self.runs.clear()
        old = (f"git:{self.first}",)
        settings = replace(self.settings, old=old, given={"old": old}, cache=self.cache, **flags)
        return comparing.compare(settings, {}, progress=self._note), sum("old" in name for name in self.runs)

    def bisect(self, good=None, bad="HEAD", step=0):
        return comparing.bisect(self.settings, {}, progress=self._note, good=good or self.first, bad=bad, step=step)

    def commit(self, **files):
        return commit(self.root, files)[:7]

    def entry(self, environ=(), **flags):
        settings = replace(self.settings, cache=self.cache, **flags)
        with Trees(settings) as trees, samewire.state.opened(settings.state) as sources:
            old = builds_of(["git:HEAD"], "old", settings.runs, trees)
            runner = Runner(settings, dict(environ), sources=sources)
            return cache.Cache(settings.capture, old, old[0], runner, settings)._file


@pytest.fixture
def shop(recorded, tmp_path, monkeypatch):
    shop = Shop(recorded.capture, tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(shop.root)
    monkeypatch.setenv("DAY", str(shop.day))
    monkeypatch.setattr("samewire.builds.old_side.CLOCK_TICK", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    return shop


def outcome(result, old_runs):
    return result.verdict, result.old_runs.is_cached, old_runs


def test_with_a_cache_the_old_build_runs_only_after_a_difference_or_if_its_entry_has_aged(shop, tmp_path):
    (tmp_path / "data").mkdir()
    shop.settings = replace(shop.settings, state=(("DATA", str(tmp_path / "data")),), settle=0.05)
    assert outcome(*shop.compare()) == ("verified", False, 1)
    assert outcome(*shop.compare()) == ("verified", True, 0)
    shop.day.write_text("2")
    assert outcome(*shop.compare()) == ("verified", False, 3)
    assert outcome(*shop.compare()) == ("verified", True, 0)
    shop.day.write_text("3")
    shop.commit(B="5")
    result, _ = shop.compare()
    assert [each.place for each in result.differences] == ["$.n"] and not list(shop.cache.glob("*.zip"))


def test_a_warm_cache_does_not_pass_a_build_that_spoils_the_data_of_both(shop):
    shop.compare()
    shop.commit(**{"serve.py": f"open({str(shop.day)!r}, 'w').write('2')\n{SERVICE}"})
    with pytest.raises(samewire.Unverified, match="new build left behind"):
        shop.compare()
    shop.day.unlink()
    assert outcome(*shop.compare(confirm=3))[:2] == ("diverged", False)


def test_a_flake_that_confirming_excused_does_not_let_a_warm_cache_pass_a_steady_regression(shop):
    days = iter("022000" + "20202")  # the builds take turns, and with a warm cache the new one is first
    shop._note = lambda name, done, total: total and not done and shop.day.write_text(next(days))
    assert shop.compare(confirm=3)[0].verdict == "verified"
    assert outcome(*shop.compare(confirm=3))[:2] == ("diverged", True)


def test_a_damaged_or_misnamed_entry_is_made_anew_and_the_folder_stays_small(shop):
    shop.compare()
    (entry,) = shop.cache.glob("*.zip")
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2] + bytes(8) + whole[len(whole) // 2 + 8 :])
    assert outcome(*shop.compare()) == ("verified", False, 1)
    for number in range(cache.KEPT):
        (shop.cache / f"samewire-{number:032x}.zip").write_bytes(whole)
    (shop.cache / "mine.zip").touch()
    os.utime(shop.cache / "mine.zip", (0, 0))
    shop.entry(timeout=9).write_bytes(whole)
    assert outcome(*shop.compare(timeout=9)) == ("verified", False, 1)
    assert len(list(shop.cache.glob("*.zip"))) == cache.KEPT + 1 and (shop.cache / "mine.zip").exists()
    assert zipfile.ZipFile(shop.entry(timeout=9)).testzip() is None


def test_the_key_changes_with_all_that_could_change_an_answer_but_not_with_a_password(shop, tmp_path):
    def written(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return (tmp_path / name,)

    def entries(value):
        written("data/file", value)
        written("included.yaml", f"GET /a:\n  {value}: ignore\n")
        return [
            shop.entry(rules=written("rules.yaml", "include: [included.yaml]\n")),
            shop.entry(script=written("script.py", f"print({value!r})")),
            shop.entry(proto=written("set.pb", value)),
            shop.entry(state=(("DATA", str(tmp_path / "data")),)),
            shop.entry(header=(("X-Env", value),)),
            shop.entry(setup=f"make {value}"),
            shop.entry({f"SAMEWIRE_SECRET_{value}": "hunter-22"}),
        ]

    def with_password(word):
        flags = {"setup": f"PGPASSWORD={word} seed postgres://a:{word}@db/x", "header": (("X-Api-Key", word),)}
        return shop.entry({"SAMEWIRE_SECRET_ANN": f"{word}!"}, script=written("s.py", f"PASSWORD = '{word}'"), **flags)

    plain = shop.entry()
    assert shop.entry(json=tmp_path / "report.json") == plain and entries("one") == entries("one")
    assert with_password("hunter-22") == with_password("hunter-23")
    found = [plain, *entries("one"), *entries("two"), shop.entry(until=1), shop.entry(runs=2)]
    shop.commit()
    assert len({*found, shop.entry()}) == len(found) + 1


def test_a_build_with_a_short_stored_secret_is_not_cached_so_that_its_change_is_caught(shop):
    shop.commit(PIN=json.dumps({"n": 1, "password": "tulip-42"}))
    shop.first = "HEAD"
    result, _ = shop.compare(runs=2)
    assert (result.verdict, "not cached" in str(result), shop.cache.exists()) == ("verified", True, False)


def test_a_password_in_a_written_row_is_neither_cached_nor_unchecked(shop, tmp_path):
    with closing(sqlite3.connect(tmp_path / "seed.db")) as seed:
        seed.executescript(
            "create table users (id integer primary key, password, logins); insert into users values (1, 'tulip-42', 0)"
        )
    shop.first = shop.commit(SQL="update users set logins = logins + 1")
    flags = {"state": (("DB", str(tmp_path / "seed.db")),), "runs": 2, "settle": 0.05}
    assert outcome(*shop.compare(**flags)) == ("verified", False, 2)
    assert outcome(*shop.compare(**flags)) == ("verified", True, 0)
    with zipfile.ZipFile(next(shop.cache.glob("*.zip"))) as entry:
        assert not any(b"tulip" in entry.read(name) for name in entry.namelist())
    shop.commit(SQL="update users set logins = logins + 1, password = 'tulip-43'")
    result, _ = shop.compare(**flags)
    assert ([each.place for each in result.differences], result.old_runs.is_cached) == (["table users.password"], True)


def test_a_cache_that_cannot_be_written_costs_only_a_warning(shop):
    shop.cache.write_text("a file")
    result, _ = shop.compare()
    assert result.verdict == "verified" and "not cached" in str(result)


def test_bisect_names_the_first_commit_with_a_difference_and_leaves_no_trace(shop, tmp_path):
    commits = [shop.commit(**files) for files in ({}, {"A": "broken"}, {"A": "0"}, {"B": "5"}, {"A": "7"}, {})]
    before = everything_in(shop.root)
    result = shop.bisect()
    assert result.reason == f"the first bad commit is {commits[3]} Change"
    assert [each.steps for each in result.differences] == [[2]]
    assert samewire.diff(result.capture, result.trace, result.rule_files, strict=False).counts() == result.counts()
    assert sum("good" in name for name in shop.runs) == 1 and everything_in(shop.root) == before
    assert not list(tmp_path.glob("temporary/**/serve.py"))
    assert commits[4] in shop.bisect(commits[2], step=1).reason
    assert shop.bisect(bad=commits[0]).verdict == "verified"
    with pytest.raises(samewire.Unverified, match="not differ from --good at step 1, but only at 2"):
        shop.bisect(bad=commits[3], step=1)
    with pytest.raises(samewire.Unverified, match="--good must be an earlier commit"):
        shop.bisect("HEAD", shop.first)


def test_bisect_says_if_a_commit_that_does_not_start_may_be_the_first_bad_one(shop):
    broken, mended = shop.commit(A="broken"), shop.commit(A="7")
    result = shop.bisect()
    assert result.reason.endswith(f"{mended} Change, unless it is one that could not be judged: {broken}")
    assert broken in result.warnings[-1]


@pytest.mark.parametrize("begins_before_good", [False, True])
def test_bisect_looks_into_a_merged_branch(shop, begins_before_good):
    good = shop.commit(other="1")
    shop.commit(other="2")
    git(shop.root, f"switch -c side {shop.first if begins_before_good else good}")
    _, culprit, _ = shop.commit(), shop.commit(B="5"), shop.commit()
    git(shop.root, "switch main")
    git(shop.root, "merge side -m Merge")
    assert culprit in shop.bisect(good).reason


def test_bisect_blames_a_merge_that_lost_a_change_and_not_the_branch_that_never_had_it(shop):
    good = shop.commit(B="5")
    git(shop.root, f"switch -c side {shop.first}")
    shop.commit(other="1")
    git(shop.root, "merge -s ours main -m Merge")
    assert shop.bisect(good).reason.endswith(" Merge")


def test_bisect_passes_over_a_commit_that_only_adds_if_additions_are_allowed(shop):
    adding = shop.commit(**{"serve.py": SERVICE.replace('"day": %s', '"day": %s, "tax": 1')})
    shop.settings = replace(shop.settings, allow_additions=True)
    assert shop.bisect().verdict == "verified"
    breaking = shop.commit(B="5")
    shop.commit(note="later")
    result = shop.bisect()
    assert result.verdict == "diverged" and breaking in result.reason and adding not in result.reason
