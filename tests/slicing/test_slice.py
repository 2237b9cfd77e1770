"""`samewire slice`."""

import secrets
import uuid

import pytest

from samewire.capture import Reader
from samewire.model.errors import Unverified
from samewire.slicing import Choice, Shard, slice_file
from support import Server, answer, send


def sliced(traffic, gap="", **choice):
    out = traffic.path.with_name("part.jsonl")
    told = slice_file(traffic.saved(gap), out, Choice(**choice))
    reader = Reader(out)
    return [event.target for event in reader if event.kind == "request"], reader, told


@pytest.fixture
def three_users(traffic):
    for user, reads in (("ann", 1), ("bob", 4), ("cy", 2)):
        traffic.log_in(user)
        for number in range(reads):
            traffic.step(f"GET /{user}?page={number}", token=user, status=500 if number == 3 else 200)
    return traffic


@pytest.mark.parametrize(
    ("choice", "targets"),
    [
        ({"steps": (2,), "sessions": (3,)}, "/login /ann?page=0 /login /cy?page=0 /cy?page=1"),
        ({"filter": "~u page=1$"}, "/login /bob?page=1 /login /cy?page=1"),
        ({"filter": "~c 500 & ~d shop.test"}, "/login /bob?page=3"),
        ({"filter": "~bq cy"}, "/login"),
        ({"filter": "~u page=1", "sessions": (3,)}, "/login /cy?page=1"),
        ({"shard": Shard(2, 2)}, "/login /ann?page=0 /login /cy?page=0 /cy?page=1"),
        ({"shard": Shard(1, 2)}, "/login /bob?page=0 /bob?page=1 /bob?page=2 /bob?page=3"),
    ],
)
def test_each_choice_keeps_its_steps_and_their_logins(three_users, choice, targets):
    assert sliced(three_users, **choice)[0] == targets.split()


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        ({"steps": (11,)}, "has 10 steps: there is no step 11"),
        ({"sessions": (4,)}, "has 3 sessions: there is no session 4"),
        ({"filter": "~u nothing"}, "selects no step"),
        ({"filter": "~u ("}, "not a mitmproxy filter"),
        ({"shard": Shard(4, 4)}, "only 3 groups of linked steps"),
    ],
)
def test_a_choice_of_no_step_is_refused_and_writes_nothing(three_users, choice, complaint):
    with pytest.raises(Unverified, match=complaint):
        sliced(three_users, **choice)
    assert list(three_users.path.parent.iterdir()) == [three_users.path]


@pytest.mark.parametrize("text", ["0/3", "4/3", "1/0", "two"])
def test_a_shard_must_be_one_of_its_number(text):
    with pytest.raises(Unverified, match="such as 2/4"):
        Shard.parse(text)


def test_a_counter_ties_the_steps_of_a_slice_together_but_not_those_of_a_shard(traffic):
    for number in (1, 2):
        traffic.step(f"POST /users?n={number}", answer={"id": number})
    targets, _, told = sliced(traffic, steps=(2,))
    assert targets == ["/users?n=1", "/users?n=2"] and "Left out" not in told
    targets, _, told = sliced(traffic, shard=Shard(2, 2))
    assert targets == ["/users?n=2"] and "Left out 1 earlier write." in told


def test_the_capture_is_not_replaced_by_its_slice(three_users):
    with pytest.raises(Unverified, match="would replace the capture"):
        slice_file(three_users.saved(), three_users.path, Choice(steps=(1,)))


def test_a_slice_keeps_the_gaps_and_the_calls_of_its_steps(traffic):
    orders = [str(uuid.uuid4()) for _ in range(2)]
    steps = [traffic.request(f"POST /orders/{order}/pay") for order in orders]
    for line in (*(f"POST /charges/{order}" for order in orders), "GET /rates"):
        traffic.answer(traffic.request(line, sender="daemon"), sender="peer")
    for exchange in steps:
        traffic.answer(exchange)
    targets, reader, told = sliced(traffic, "a write failed", steps=(2,))
    assert targets == [f"/orders/{orders[1]}/pay", f"/charges/{orders[1]}", "/rates"]
    assert "a write failed" in reader.gaps[0] and "best-effort" in told and "Kept 1 call " in told


def notes_site():
    users, notes = {}, {}

    def site(got):
        user = users.get((got.headers["Authorization"] or "").removeprefix("Bearer "))
        if got.target == "/login":
            users[token := secrets.token_urlsafe()] = got.json()["user"]
            return answer({"token": token})
        if got.target == "/notes":
            notes[note := str(uuid.uuid4())] = []
            return answer({"id": note}, 201)
        readers = notes[got.target.rpartition("/")[2]]
        if got.method == "PATCH":
            readers.append(user)
        return answer({"changed by": readers})

    return site


def test_a_slice_of_real_traffic_verifies_on_an_empty_instance(project):
    with Server(notes_site()) as server, project.recording(server.url) as recording:
        for user in ("ann", "bob"):
            own = {"Authorization": f"Bearer {send(recording.port, 'POST /login', {'user': user}).json()['token']}"}
            for _ in range(2):
                note = send(recording.port, "POST /notes", headers=own).json()["id"]
                for method in ("GET", "PATCH", "GET"):
                    send(recording.port, f"{method} /notes/{note}", headers=own)
    ran = project.samewire("slice", "capture.jsonl", "--step", 18, "--out", "part.jsonl")
    assert ran.stdout.splitlines() == [
        "Wrote part.jsonl: 4 of the 18 steps of capture.jsonl, numbered from 1.",
        "Chosen: 18",
        "Needed by those: 10, 15, 17",
        "Left out 7 earlier writes. An answer that shows what they did, such as a list or a total, will differ in "
        "`samewire replay`; `samewire compare` judges it against the old build instead.",
    ]
    project.capture = project.folder / "part.jsonl"
    assert project.replay(notes_site()).code == 0
