"""`--state`: real commands on real copies of a database, whose rows are judged like answers."""

import contextlib
import json
import random
import shlex
import sqlite3
import sys
from pathlib import Path

import pytest

import samewire
from samewire.advice.matching import check_against
from samewire.advice.promoting import promote
from samewire.importers.importing import import_files
from samewire.model.errors import Unverified
from samewire.rules.editor import render
from samewire.slicing.slicer import Slicer
from samewire.state import looks
from support.postgres import run_sql

DAEMON = Path(__file__).parents[1] / "support" / "sql_daemon.py"
SCHEMA = """
create table users (id integer primary key, name text, phone text, password text, seen_at text);
create table orders (id integer primary key, user_id integer references users, tax integer, state text);
create table lines (id integer primary key, order_id integer references orders, sku text);
create table audit (action text, order_id integer, created_at text);
create table outbox (id text primary key, payload text, state text);
create table schema_migrations (version text primary key);
create table seats (seat text not null unique, holder text unique, taken integer, must_change_password integer);
insert into seats values ('1A', null, 1500000000, 0);
insert into users values (1, 'ann', '555-0101', 'ann-Medlar-3364', null),
    (2, 'bob', '555-0102', 'bob-Quince-7718', null);
insert into schema_migrations values ('1');
"""
ORDER = "insert into orders (user_id, tax, state) values (1, 24, 'open');"
AUDIT = "insert into audit values ('pay', 1, now());"
JOB = """insert into outbox values (uuid(), '{"amount": 120, "to": "ann"}', 'new');"""
PAID, SENT = (f"update orders set state = '{state}';" for state in ("paid", "sent"))


class Experiment:
    """A build is its SQL: what it runs at start-up, and then at each step."""

    def __init__(self, builds):
        self.builds, self.folder, self.count = builds, builds.folder, 0
        self.source = str(self.folder / "seed.db")
        with contextlib.closing(sqlite3.connect(self.source)) as connection:
            connection.executescript(SCHEMA)
        self.baseline, self.trace, self.noise = (self.folder / name for name in ("b.jsonl", "t.jsonl", "noise.yaml"))

    def command(self, scripts):
        self.count += 1
        (file := self.folder / f"build{self.count}.json").write_text(json.dumps(scripts))
        return shlex.join([sys.executable, str(DAEMON), str(file)])

    def flags(self, **flags):
        return {"state": f"DATABASE={self.source}", "settle": 0.05, "strict": False} | flags

    def compare(self, old, new=None, **flags):
        self.builds.record(*[(f"POST /{name}", {}) for name, _ in zip("abcdefghijkl", old[1:], strict=False)])
        saved = {"save_capture": self.baseline, "save_rules": self.noise, "trace": self.trace, "runs": 1, "confirm": 0}
        return samewire.compare(
            self.builds.capture, self.command(old), self.command(new or old), **self.flags(**saved | flags)
        )

    def replay(self, capture, build, **flags):
        return samewire.replay(capture, start=self.command(build), **self.flags(**flags))

    def diff(self, rules):
        (file := self.folder / "mine.yaml").write_text(rules)
        return samewire.diff(self.baseline, self.trace, [self.noise, file], strict=False)

    def stored(self):
        return self.baseline.read_text() + self.trace.read_text()


@pytest.fixture
def experiment(builds):
    return Experiment(builds)


def places(result):
    assert result.verdict == ("diverged" if result.differences else "verified"), result.report
    return sorted({difference.place for difference in result.differences})


def line(sku, order="(select max(id) from orders)"):
    return f"insert into lines (order_id, sku) values ({order}, '{sku}');"


def taken(ago):
    return f"update seats set taken = strftime('%s') - {ago};"


NOTED = "alter table seats add column note;"
BURN = "insert into orders values (40, 1, 0, 'draft');"
ORDERS = f"insert into orders (tax) select value from json_each('{list(range(100))}');"
LINES_BACKWARDS = "insert into lines (order_id) select id from orders order by id desc"
ALIKE = {
    "other statements": (
        ["", ORDER],
        [
            "",
            "insert into orders (user_id) values (1); update orders set tax = 24, state = 'open';"
            "update users set name = name",
        ],
    ),
    "a row that comes and goes": (["", ORDER], ["", f"{ORDER} delete from orders; {ORDER}"]),
    "another order": (["", ORDER + line("nut") + line("bolt")], ["", ORDER + line("bolt") + line("nut")]),
    "many references in another order, to rows with other keys": (
        ["", ORDERS + "insert into lines (order_id) select id from orders"],
        ["", f"{BURN} {ORDERS} delete from orders where id = 40; {LINES_BACKWARDS}"],
    ),
    "replace for update": (
        ["", ORDER, PAID],
        ["", ORDER, "replace into orders values (1, 1, 24, 'paid')"],
    ),
    "other keys, which what refers to them follows": (
        ["", ORDER + line("nut") + AUDIT, PAID],
        ["", BURN + ORDER + line("nut") + AUDIT.replace("1", "41") + "delete from orders where id = 40", PAID],
    ),
    "a write that lands a step later": (["", JOB, "", AUDIT], ["", f"NEXT {JOB}", "", AUDIT]),
    "JSON in another order": (["", JOB], ["", JOB.replace('"amount": 120, "to": "ann"', '"to":"ann","amount":120')]),
    "a second that ticked in one run": (
        ["", "update users set seen_at = '2020-05-01 10:00:00'", "update users set seen_at = '2020-05-01 10:00:01'"],
        ["", "update users set seen_at = '2020-05-01 10:00:00'", ""],
    ),
    "a time that a slower run renewed in a step of its own": (
        ["", taken(0), "", "update seats set holder = 'ann'"],
        ["", taken(1), taken(-2), "update seats set holder = 'ann'"],
    ),
    "seconds that tick at other steps": (
        ["", taken(1), taken(0), "update seats set holder = 'ann'", ""],
        ["", taken(1), "", "update seats set holder = 'ann'", taken(0)],
    ),
    "a worker and a request that write one row in either order": (
        ["", ORDER, PAID, "update orders set tax = 30", SENT],
        ["", ORDER, PAID, SENT, "update orders set tax = 30"],
    ),
    "JSON that one build saves again in another spelling": (
        ["", JOB, ""],
        ["", JOB, """update outbox set payload = '{"to":"ann","amount":120.0}'"""],
    ),
    "a write to a new column alone": (["", AUDIT], [NOTED, AUDIT + "update seats set note = 'aisle'"]),
    "a migration that is only noted": (["", ORDER], ["insert into schema_migrations values ('2')", ORDER]),
    "a version that is replaced": (["", ORDER], ["update schema_migrations set version = '2'", ORDER]),
}
UNLIKE = {
    "a wrong value": (["", ORDER], ["", ORDER.replace("24", "30")], "table orders.tax"),
    "a wrong value in a row that is later deleted": (
        ["", ORDER, "delete from orders"],
        ["", ORDER.replace("24", "30"), "delete from orders"],
        "table orders.tax",
    ),
    "a lost row without a key": (["", AUDIT], ["", ""], "table audit"),
    "a doubled row": (["", JOB], ["", JOB + JOB], "table outbox"),
    "a lost row that a later step deleted": (["", JOB, "delete from outbox"], ["", "", ""], "table outbox"),
    "a row that stays": (["", ORDER, "delete from orders"], ["", ORDER, ""], "table orders"),
    "a value in JSON": (["", JOB], ["", JOB.replace("120", "1.2")], "table outbox.payload.amount"),
    "a value in JSON that one build saves again": (
        ["", JOB, ""],
        ["", JOB, """update outbox set payload = '{"to":"ann","amount":12}'"""],
        "table outbox.payload.amount",
    ),
    "a migration that changes what only sounds like a log": (
        ["", "insert into schema_migrations values ('9')"],
        ["update schema_migrations set version = '2'", "insert into schema_migrations values ('9')"],
        "table schema_migrations",
    ),
    "a lost update that a later one covers": (["", ORDER, PAID, SENT], ["", ORDER, "", SENT], "table orders.state"),
    "two updates in the wrong order": (["", ORDER, PAID, SENT], ["", ORDER, SENT, PAID], "table orders.state"),
    "a late write of a wrong value": (
        ["", ORDER, PAID, "update orders set tax = 30", SENT],
        ["", ORDER, PAID, SENT, "update orders set tax = 31"],
        "table orders.tax",
    ),
    "an update that is undone": (
        ["", ORDER, PAID],
        ["", ORDER, PAID + "update orders set state = 'open'"],
        "table orders.state",
    ),
    "an update of the wrong row": (
        ["", "update users set phone = '' where id = 1"],
        ["", "update users set phone = '' where id = 2"],
        "table users.phone",
    ),
    "a reference to the wrong row": (
        ["", ORDER + ORDER.replace("24", "9") + line("nut", 1)],
        ["", ORDER.replace("24", "9") + ORDER + line("nut", 1)],
        "table lines.order_id",
    ),
    "a time that is no longer renewed": (
        ["", "update users set seen_at = now()", "update users set seen_at = now(), phone = ''"],
        ["", "update users set seen_at = now()", "update users set phone = ''"],
        "table users.seen_at",
    ),
    "a time in whole seconds that is no longer renewed": (
        ["", taken(60), taken(0)],
        ["", taken(60), ""],
        "table seats.taken",
    ),
    "a time in whole seconds that is an hour off": (["", taken(0)], ["", taken(-3600)], "table seats.taken"),
    "a write to a new column and an old one": (
        ["", ""],
        [NOTED, "update seats set note = 'aisle', holder = 'ann'"],
        "table seats.holder",
    ),
    "a flag with a secret name": (
        ["", "insert into seats values ('1B', null, 0, 0)"],
        ["", "insert into seats values ('1B', null, 0, 1)"],
        "table seats.must_change_password",
    ),
    "a migration that adds an order beside a column": (
        ["", ORDER],
        [NOTED + ORDER.replace("24", "9"), ORDER],
        "table orders",
    ),
    "a migration's row in place of a request's": (["", ORDER], [ORDER.replace("24", "9"), ""], "table orders"),
    "the deletion of another row without a key": (
        ["", "insert into audit values ('a', 1, ''), ('b', 1, '')", "delete from audit where action = 'a'"],
        ["", "insert into audit values ('a', 1, ''), ('b', 1, '')", "delete from audit where action = 'b'"],
        "table audit",
    ),
    "a migration that blanks a column": (["", ""], ["update users set phone = ''", ""], "table users.phone"),
    "a migration that drops a column": (["", ""], ["alter table users drop column phone", ""], "table users.phone"),
    "a migration that drops a table": (["", ""], ["drop table audit", ""], "table audit"),
    "a migration that adds a user": (["", ""], ["insert into users (name) values ('root')", ""], "table users"),
    "a migration that is forgotten": (["", ""], ["delete from schema_migrations", ""], "table schema_migrations"),
}


@pytest.mark.parametrize("name", ALIKE)
def test_the_same_rows_verify_however_they_were_written(experiment, name):
    result = experiment.compare(*ALIKE[name])
    assert places(result) == []
    assert result.writes.compared


@pytest.mark.parametrize("name", UNLIKE)
def test_other_rows_are_a_difference_that_its_own_rule_accepts(experiment, name):
    old, new, place = UNLIKE[name]
    result = experiment.compare(old, new)
    assert places(result) == [place]
    assert places(experiment.diff("")) == [place]
    lines = [line for difference in result.differences for line in difference.remedy]
    by_heading = {}
    for each in lines:
        by_heading.setdefault(each.heading, {}).setdefault(each.selector, []).extend(each.verbs)
    assert places(experiment.diff(json.dumps(by_heading))) == []


@pytest.mark.parametrize("seed", range(3))
def test_detours_never_matter_and_one_wrong_value_always_does(experiment, seed):
    draw, old, detoured, rows = random.Random(seed), [""], [""], []
    for _ in range(10):
        plain, winding = [], []
        for _ in range(6):
            key, value = draw.choice(rows or [""]), draw.randrange(1000)
            if not key or draw.random() < 0.4:
                rows.append(key := f"job {len(rows)} {value}")
                plain.append(f"insert into outbox values ('{key}', '{value}', 'new');")
                winding.append(f"insert into outbox (id) values ('{key}'); replace{plain[-1][6:]}")
            elif draw.random() < 0.8:
                plain.append(f"update outbox set payload = '{value}' where id = '{key}';")
                winding.append(f"update outbox set payload = 'draft' where id = '{key}'; {plain[-1]}")
            else:
                plain.append(f"delete from outbox where id = '{key}';")
                winding.append(f"update outbox set state = 'going' where id = '{key}'; {plain[-1]}")
        old.append(" ".join(plain))
        detoured.append(" ".join(winding))
    assert places(experiment.compare(old, detoured)) == []
    detoured[draw.randrange(1, 11)] += "update outbox set state = 'odd' where id = (select min(id) from outbox);"
    assert places(experiment.replay(experiment.baseline, detoured))


def test_what_a_migration_did_to_a_row_is_not_put_down_to_a_step(experiment):
    result = experiment.compare(["", "update users set name = 'x'"], ["update users set phone = ''", ""])
    assert {each.place: each.labels for each in result.differences} == {
        "table users.phone": ["start-up"],
        "table users.name": ["POST /a"],
    }


def test_an_accepted_row_may_hold_another_key_and_time_in_the_next_run(experiment):
    def build(key, name, lead):
        return ["", f"insert into users (id, name, phone) values ({key}, '{name}', 'x'); {seat.format(name, lead)}"]

    seat = "insert into seats values ('1B', '{}', strftime('%s') + {}, 0)"
    lines = [each.remedy[0] for each in experiment.compare(["", ""], build(3, "cy", 0)).differences]
    (rules := experiment.folder / "mine.yaml").write_text(render(lines))
    assert places(experiment.replay(experiment.baseline, build(4, "cy", 9), rules=rules)) == []
    other = experiment.replay(experiment.baseline, build(4, "di", 9), rules=rules)
    assert places(other) == ["table seats", "table users"]


def test_a_write_after_the_last_answer_is_awaited(experiment):
    assert places(experiment.compare(["", JOB], ["", f"LATER {JOB}"], settle=1)) == []
    assert places(experiment.replay(experiment.baseline, ["", f"{JOB} LATER {JOB}"], settle=1)) == ["table outbox"]


def test_what_a_migration_adds_is_listed_and_fails_nothing(experiment):
    migration = """alter table orders add column note text default 'x'; create table notes (text); create index by_tax
        on orders (tax); insert into users (name) values ('notes'); insert into schema_migrations values ('2')"""
    result = experiment.compare(["", ORDER], [migration, ORDER + "insert into notes values ('new')"])
    assert places(result) == []
    assert set(result.writes.added) == {
        "the table notes",
        "the column orders.note",
        "the index by_tax",
        "1 row in users",
    }
    assert "notes" in result.report
    assert "lines" in result.writes.unwritten and "orders" not in result.writes.unwritten


def test_noise_in_rows_is_inferred_and_hides_nothing_else(experiment):
    beats = "insert into audit select 'beat', 0, now() from json_each(numbers(40));"
    noisy = "insert into orders (user_id, tax, state) values (1, abs(random() % 1000000), 'open');"
    old = ["", noisy + beats, AUDIT + beats, beats, beats]
    assert places(experiment.compare(old, runs=4)) == []
    broken = ["", noisy.replace("open", "lost") + beats, beats, beats, beats]
    result = experiment.replay(experiment.baseline, broken, rules=experiment.noise)
    assert places(result) == ["table audit", "table orders.state"]


def test_a_row_of_numbers_that_comes_and_goes_hides_no_other(experiment):
    beats = "insert into lines (order_id) select 7 from json_each(numbers(40));"
    assert places(experiment.compare(["", beats + "insert into lines (order_id) values (1)", beats], runs=4)) == []
    assert places(experiment.replay(experiment.baseline, ["", beats, beats], rules=experiment.noise)) == ["table lines"]


def test_an_id_that_every_old_run_wrote_is_no_fresh_one(experiment):
    job = "insert into outbox values (uuid(), '{}', 'new')"
    ours, theirs = "1f0c7a52-93d4-4b6e-8a17-5c2e9d40b3f8", "7be2a9c1-4f30-4d58-9c66-0a8e31d7f245"
    assert places(experiment.compare(["", job.format(ours)], ["", job.format(theirs)], runs=2)) == [
        "table outbox.payload"
    ]


def test_rules_select_tables_and_columns_and_those_for_answers_do_not(experiment):
    experiment.compare(["", ORDER], ["update users set phone = ''", ORDER.replace("24", "30")])
    both = ["table orders.tax", "table users.phone"]
    for rules, left in {
        "everywhere:\n  table orders: ignore": both[1:],
        "everywhere:\n  Table *.tax: within 10": both[1:],
        "everywhere:\n  tax: any number": both[1:],
        "POST /a:\n  table orders.tax: ignore\n  table users.phone: ignore": both[1:],
        "Start-up:\n  table users.phone: ignore\n  table orders.tax: ignore": both[:1],
        "everywhere:\n  table orders.state: ignore": both,
        "everywhere:\n  whole body: ignore\n  $.*: ignore\n  $..*: ignore": both,
    }.items():
        assert places(experiment.diff(rules)) == left, rules


def test_check_knows_the_tables_of_a_baseline(experiment):
    experiment.compare(["", ORDER])
    (rules := experiment.folder / "mine.yaml").write_text(
        "start-up:\n  table users.phone: ignore\nPOST /a:\n  table orders.tax: any number"
    )
    assert "2 rules checked" in check_against(experiment.baseline, [rules])
    rules.write_text("everywhere:\n  table orders.taxx: ignore")
    with pytest.raises(Unverified, match=r"mine\.yaml:2.*did you mean 'table orders\.tax'"):
        check_against(experiment.baseline, [rules])
    rules.write_text("everywhere:\n  table order-lines.sku: ignore")
    with pytest.raises(Unverified, match=r"did you mean table \['order-lines'\]\.sku"):
        check_against(experiment.baseline, [rules])


SECRETS = {
    "users (password)": "pbkdf2_sha256$600000$Qw3rTy8uIo2p$k2Jd8sLq0Zx7Vb4Nm1Cg6Hf9Ty3Re5Wu8Io2Pa0Sd4=",
    "logins (hash)": "$2b$12$KIXQJ5uV9yq0hXo6bq1mEe7sQ0a3r9dYt2kLw8nPz4cVb6xJh1GfS",
    "members (digest)": "$argon2id$v=19$m=65536,t=3,p=4$c29tZXNhbHQ$RdescudvJCsgt3ubb0dWRWJTmaaJObG",
    "people (salt)": "x7Kq92LmPa",
    "django_session (session_data)": ".eJxVjMsOwiAQRf-FtSHlUR4u3fcbyMAMUjWQlHZl-zyu0VIT6oHwAfUe:1tQx9a:Zk3",
    "sessions (id)": "k3j9x2m8q7w1z5v4",
    "sessions (data)": "cart=3; who=ann; csrf=Hq83jdLs02kdMz71",
    "api_keys (key)": "9944b09199c62bcf9418ad846dd0e4bbdfc6ee4b",
    "api_keys (hashed)": "5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8",
    "password_resets (code)": "483920",
    "access_tokens (value)": "Zq4mV8xK1nR7tB3w",
    "otp_devices (seed)": "JBSWY3DPEHPK3PXP",
    "hooks (authorization_header)": "Jujube-90417",
    "events (mac)": "/Zq4mV8xK1nR7tB3wHq83jd/koTW7+L7Lu6C4MT2l+Q",
}


def test_secrets_in_rows_reach_no_file(experiment):
    tables = {}
    for where, secret in SECRETS.items():
        table, _, column = where.removesuffix(")").partition(" (")
        tables.setdefault(table, {})[column] = secret
    start_up = "".join(f"create table if not exists {name} ({', '.join(row)});" for name, row in tables.items())
    step = "".join(
        f"insert into {name} ({', '.join(row)}) values ({', '.join(map(repr, row.values()))});"
        for name, row in tables.items()
    )
    mail = "insert into outbox values ('m', cast('Your key is Zq4mV8xK1nR7tB3w.' as blob), 'new');"
    html = experiment.folder / "report.html"
    result = experiment.compare([start_up, mail + step + "update users set phone = ''"], [start_up, ""], html=html)
    written = experiment.stored() + html.read_text() + result.report
    wanted = SECRETS | {"seeded": "bob-Quince-7718"}
    assert [where for where, secret in wanted.items() if secret[-12:] in written] == []


def test_fresh_secrets_in_rows_verify_and_a_stored_one_must_stay(experiment):
    old = [
        "create table sessions (token text primary key)",
        "insert into sessions values (token())",
        "delete from sessions",
    ]
    assert places(experiment.compare(old, runs=2)) == []
    reset = "update users set password = '{}' where id = 1"
    result = experiment.compare(["", reset.format("Damson-4471-x")], ["", reset.format("Bullace-918-y")], runs=2)
    assert places(result) == ["table users.password"]


def test_many_rows_are_compared_by_count_and_digest(experiment, monkeypatch):
    monkeypatch.setattr(looks, "MAX_ROWS", 5)
    fill = "insert into outbox select uuid(), a.id || b.id || c.id, 'new' from users a, users b, users c;"
    old = [fill.replace("uuid()", "a.id || b.id || c.id"), fill]
    result = experiment.compare(old, runs=3)
    assert places(result) == []
    assert "count and digest" in result.report

    def replayed(*build):
        return places(experiment.replay(experiment.baseline, build, rules=experiment.noise))

    assert replayed(old[0], fill.replace("new", "odd")) == ["table outbox.state"]
    assert "table outbox['(rows)']" in replayed(old[0], fill.replace("c;", "c limit 7;"))


def test_a_migration_that_blanks_a_column_of_many_rows_names_it(experiment, monkeypatch):
    monkeypatch.setattr(looks, "MAX_ROWS", 1)
    assert places(experiment.compare(["", ""], ["update users set phone = ''", ""])) == ["table users.phone"]


def test_rows_stay_with_a_baseline_that_is_sliced_promoted_or_imported(experiment):
    old, broken = ["update users set phone = ''", AUDIT, JOB], ["", AUDIT, ""]
    experiment.compare(old)
    sliced, promoted, imported = (experiment.folder / f"{name}.jsonl" for name in "spi")
    Slicer(experiment.baseline).write([2], sliced)
    promote(experiment.baseline, experiment.trace, [], promoted)
    import_files([experiment.baseline], imported, [], {})
    assert places(experiment.replay(sliced, [old[0], JOB])) == []
    assert places(experiment.replay(sliced, ["", ""])) == ["table outbox", "table users.phone"]
    for capture in (promoted, imported):
        assert places(experiment.replay(capture, broken)) == ["table outbox", "table users.phone"]


def test_a_slice_knows_how_a_step_that_it_left_out_found_a_row(experiment):
    phone = "update users set phone = '{}' where id = 1"
    experiment.compare(["", phone.format(1), phone.format(2)])
    Slicer(experiment.baseline).write([2], sliced := experiment.folder / "s.jsonl")
    assert places(experiment.replay(sliced, ["", phone.format(2)])) == []
    assert places(experiment.replay(sliced, ["", ""])) == ["table users.phone"]


def test_the_rows_of_steps_that_were_not_sent_are_not_missed(experiment):
    experiment.compare(["", f"{ORDER} NEXT {JOB}", PAID])
    assert places(experiment.replay(experiment.baseline, ["", ORDER + JOB], until=1)) == []


def test_rows_are_never_passed_over_in_silence(experiment):
    experiment.compare(["", ORDER])
    with pytest.raises(Unverified, match="holds the rows that its steps wrote; to compare those, give --state"):
        samewire.replay(experiment.baseline, "http://127.0.0.1:1")
    with pytest.raises(Unverified, match="--state needs builds that are commands"):
        samewire.replay(experiment.baseline, "http://127.0.0.1:1", **experiment.flags())
    with pytest.raises(Unverified, match="--state needs builds that are commands"):
        samewire.compare(experiment.baseline, "http://127.0.0.1:1", "http://127.0.0.1:2", **experiment.flags())
    with pytest.raises(Unverified, match=r"never opened its copy.*\$DATABASE"):
        elsewhere = f"DATABASE={experiment.folder / 'other.db'} {experiment.command(['', ''])}"
        samewire.replay(experiment.baseline, start=elsewhere, **experiment.flags())
    with pytest.raises(Unverified, match="--fail-on-queries has nothing to compare"):
        experiment.replay(experiment.baseline, ["", ORDER], fail_on_queries=2)
    assert "No row was compared" in experiment.replay(experiment.builds.capture, ["", ORDER]).report


def test_rows_and_statements_on_postgres(experiment, postgres_url):
    run_sql(postgres_url, "create schema billing; create table billing.orders (id serial primary key, tax numeric)")
    experiment.source = postgres_url
    order, reads = "insert into billing.orders (tax) values (0.20)", " THEN select 1" * 20
    old = ["", order, "select 1"]
    result = experiment.compare(old, ["select nextval('billing.orders_id_seq')", order, "select 1" + reads])
    assert places(result) == []
    assert [each.label for each in result.query_growth] == ["POST /b"]
    assert samewire.diff(experiment.baseline, experiment.trace, fail_on_queries=2, strict=False).verdict == "diverged"
    assert samewire.diff(experiment.baseline, experiment.trace, fail_on_queries=50).verdict == "verified"
    result = experiment.replay(experiment.baseline, ["", order.replace("20", "25"), ""])
    assert places(result) == ["table billing.orders.tax"]
    password = postgres_url.partition("@")[0].rpartition(":")[2]
    assert password not in experiment.stored() + result.report


def test_a_worker_may_be_quicker_or_slower_than_in_the_baseline(experiment, postgres_url):
    run_sql(postgres_url, "create table jobs (id serial primary key, kind text, state text)")
    experiment.source = postgres_url
    mail, sms = (f"insert into jobs (kind, state) values ('{kind}', 'new');" for kind in ("mail", "sms"))
    done, gone = "update jobs set state = 'done' where state = 'new';", "delete from jobs where state = 'new';"
    assert (
        places(
            experiment.compare(["", f"{mail} NEXT {done}", sms + gone, ""], ["", mail + done, f"{sms} NEXT {gone}", ""])
        )
        == []
    )
    failed = done.replace("done", "failed")
    result = experiment.replay(
        experiment.baseline, ["", mail + done + "update jobs set state = 'new';" + failed, "", ""]
    )
    assert places(result) == ["table jobs.state"]


def test_the_manuals_rules_load_and_a_redaction_file_can_name_a_column(experiment):
    page = (Path(__file__).parents[2] / "docs/guides/state.md").read_text()
    old, new = ["", ORDER + "update users set name = 'zed'"], ["", ORDER.replace("24", "24.005")]
    experiment.compare(old, [new[0], new[1] + "update users set name = 'zed'"])
    assert places(experiment.diff("")) == ["table orders.tax"]
    assert places(experiment.diff(page.partition("```yaml")[2].partition("```")[0])) == []
    assert "555-0101" in experiment.stored()
    (redaction := experiment.folder / "redact.yaml").write_text("everywhere:\n  table users.phone: secret")
    import_files([experiment.baseline], hidden := experiment.folder / "hidden.jsonl", [redaction], {})
    assert places(experiment.replay(hidden, old, trace=experiment.trace)) == []
    assert "555-0101" not in hidden.read_text() + experiment.trace.read_text()


def test_a_row_that_only_the_new_build_sometimes_loses_is_intermittent(experiment):
    experiment.builds.record(("POST /a", {}))
    sound, lossy, mark = experiment.command(["", AUDIT]), experiment.command(["", ""]), experiment.folder / "ran"
    flaky = f"if mkdir {mark}; then {lossy}; else {sound}; fi"
    result = samewire.compare(experiment.builds.capture, sound, flaky, **experiment.flags(runs=1, confirm=3))
    assert places(result) == ["table audit"]
    assert "intermittent" in result.report


def test_rows_are_judged_under_mitmdump_and_in_pytest(experiment, project):
    experiment.compare(["", AUDIT])
    lossy, state = experiment.command(["", ""]), f"DATABASE={experiment.source}"
    options = {"capture": experiment.baseline, "start": lossy, "state": state, "settle": 0.05}
    flags = [word for name, value in options.items() for word in ("--set", f"replay_{name}={value}")]
    ran = project.run("mitmdump", "-s", Path(__file__).parents[2] / "addons" / "replay.py", *flags)
    assert (ran.code, "table audit" in ran.output) == (1, True), ran.output
    project.write(".replay-snapshots/rows.jsonl", experiment.baseline.read_text())
    fixtures = {"samewire_candidate": lossy, "samewire_options": {"state": state, "settle": 0.05}}
    defined = "".join(f"@pytest.fixture\ndef {name}(): return {value!r}\n" for name, value in fixtures.items())
    project.write("conftest.py", f"import pytest\npytest_plugins = ['samewire.pytest_plugin']\n{defined}")
    ran = project.run("pytest")
    assert (ran.code, "ROW NO LONGER INSERTED" in ran.output) == (1, True), ran.output


def test_a_table_of_data_is_no_log_of_migrations_whatever_its_name(experiment):
    with contextlib.closing(sqlite3.connect(experiment.source)) as connection:
        connection.executescript("""
            create table changelog_entries (body text); insert into changelog_entries values ('one'), ('two');
            create table product_version (id integer primary key, name text);
            insert into product_version values (1, 'a');
        """)
    step = "insert into product_version (name) values ('b')"
    damage = "update changelog_entries set body = ''; update product_version set name = ''"
    result = experiment.compare(["", step], [damage, step])
    assert places(result) == ["table changelog_entries", "table product_version.name"]
