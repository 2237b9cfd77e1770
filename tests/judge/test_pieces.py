"""A stream of text pieces is compared as its whole text."""

import json
import re
from random import Random

import pytest

from samewire.capture import Header, Reader, Writer
from samewire.capture.lines import EventLine, encode
from samewire.capture.records import Footer
from samewire.events import End, Message
from samewire.events.pieces import Piece
from samewire.recorder.cleanup import clean_up
from samewire.vault import Vault
from support.fakes import FakeClock, FakeTransport
from support.paper import RECORDED_AT, REDACTION, ask, recorded, replayed, say, text

TEXT, ARGUMENTS = 'Your "anvil" ships on Monday, café.', '{"city": "Paris", "days": 3}'
ENDS = (End(0, 0, "daemon"),)


def message(body, **fields):
    return Message(0, 0, "daemon", body=text(body), headers=tuple(fields.items()))


def chat(words, arguments, model="small", finish="stop"):
    def chunk(delta, finish=None):
        return message({"model": model, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    call = {"index": 0, "id": "call_1", "function": {"name": "weather", "arguments": ""}}
    return [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": each}) for each in words),
        chunk({"tool_calls": [call]}),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": each}}]}) for each in arguments),
        chunk({}, finish),
        message("[DONE]"),
    ]


def numbered(words, arguments, model="small", finish="stop"):
    events = [
        *({"type": "output_text.delta", "model": model, "delta": each, "obfuscation": each[::-1]} for each in words),
        {"type": "output_text.done", "text": "".join(words)},
        *({"type": "function_call_arguments.delta", "delta": each} for each in arguments),
        {"type": "completed", "reason": finish},
    ]
    return [message(each | {"sequence_number": n}, type=each["type"], id=str(n)) for n, each in enumerate(events)]


def blocks(words, arguments, model="small", finish="stop"):
    events = [
        *({"type": "content_block_delta", "model": model, "index": 0, "delta": {"text": each}} for each in words),
        {"type": "content_block_stop", "index": 0},
        *({"type": "content_block_delta", "index": 1, "delta": {"partial_json": each}} for each in arguments),
        {"type": "message_delta", "delta": {"stop_reason": finish}},
    ]
    return [message(each, type=each["type"]) for each in events]


def lines(words, arguments, model="small", finish="stop"):
    *first, last = [*words, *arguments]
    pieces = [{"model": model, "message": {"content": each}, "done": False} for each in first]
    return [*map(message, pieces), message({"model": model, "message": {"content": last}, "done": True, "why": finish})]


def verdict(old, new, stream="events", end=ENDS):
    head = say().replace(stream=stream)
    events = [each.replace(exchange=1, time=RECORDED_AT) for each in (ask("POST /chat"), head, *old, *end)]
    script = [
        head,
        *(item for each in new for item in (0.01, each)),
        *(each for each in end if each.sender == "daemon"),
    ]
    transport = FakeTransport(lambda sent: script if sent.kind == "request" else [], FakeClock(RECORDED_AT + 1000))
    outcome = replayed(recorded(events), transport).result.verdict
    assert outcome == "diverged" or transport.clock.elapsed < 5
    return outcome


def cut(whole, random):
    places = sorted(random.sample(range(1, len(whole)), random.randrange(len(whole) // 2)))
    return [whole[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


@pytest.mark.parametrize("shape", [chat, numbered, blocks, lines])
def test_where_a_text_is_cut_is_no_difference_and_all_else_is(shape):
    for seed in range(8):
        random = Random(seed)
        old, words, arguments = (
            shape(cut(TEXT, random), cut(ARGUMENTS, random)),
            cut(TEXT, random),
            cut(ARGUMENTS, random),
        )
        assert verdict(old, shape(words, arguments)) == "verified"
        assert verdict(old, shape(cut(TEXT.replace("Mon", "Sun"), random), arguments)) == "diverged"
        assert verdict(old, shape(words, cut(ARGUMENTS.replace("3", "4"), random))) == "diverged"
        assert verdict(old, shape(words, arguments, finish=None)) == "diverged"
        assert verdict(old, shape(words, arguments, model="large")) == "diverged"


def test_a_field_that_changes_in_one_piece_is_reported():
    old, new = chat(["a", "b", "c"], []), chat(["a", "b", "c"], [])
    new[2] = new[2].replace(body=new[2].body.replace("small", "large"))
    assert verdict(old, new) == "diverged"


def test_text_may_not_move_to_another_choice():
    def choices(*texts):
        return [message({"index": n, "delta": each}) for n, each in enumerate(texts)]

    assert verdict(choices("ab", "c"), choices("a", "bc")) == "diverged"


@pytest.mark.parametrize("wrap", [str, lambda each: f"0:{json.dumps(each)}", lambda each: {"answer": each}])
@pytest.mark.parametrize("how", [{}, {"stream": "websocket", "end": [End(0, 0, "peer")]}])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Your| anvil| ships|.", "Your an|vil ships.", "verified"),
        ("Your anvil ships.", "Yo|ur| anvil| ships|.", "verified"),
        ("Your| anvil| ships|.", "Your an|vil sinks.", "diverged"),
        ("Your| anvil| ships|.", "Your| anvil| ships", "diverged"),
        ("Order 1|2 shipped", "Order 12| shipped", "diverged"),
        ("Saved|Sent|Paid", "SavedSent|Paid", "diverged"),
    ],
)
def test_messages_without_a_name_are_pieces_only_if_they_are_cut_at_spaces(wrap, how, old, new, expected):
    old, new = ([message(wrap(each)) for each in side.split("|")] for side in (old, new))
    assert verdict(old, new, **how) == expected


def test_the_words_that_a_model_streams_as_tokens_are_no_secrets():
    def tokens(words):
        return [message({"token": each}) for each in words.split("|")]

    assert verdict(tokens("Your| anvil| ships|."), tokens("Your| an|vil| ships|.")) == "verified"
    assert verdict(tokens("Your| anvil| ships|."), tokens("Your| anvil| sinks|.")) == "diverged"
    for secret in ("482913", "xKqzVbTw", "hunter2"):
        assert secret not in Vault(REDACTION, {}).redact(message({"token": secret})).body
    assert "anvil" not in Vault(REDACTION, {}).redact(say({"token": "anvil"})).body


@pytest.mark.parametrize("ping", [message("{}", type="ping"), message({"type": "ping"})])
def test_a_heartbeat_among_pieces_does_not_count_and_any_other_message_does(ping):
    old, new = blocks(["Your", " anvil"], []), blocks(["Yo", "ur an", "vil"], [])
    assert verdict([ping, *old], [new[0], ping, new[1], ping, *new[2:]]) == "verified"
    assert verdict(old, [new[0], message({"type": "error"}), *new[1:]]) == "diverged"
    assert verdict([ping, message({"n": 1})], [message({"n": 1})]) == "diverged"


@pytest.mark.parametrize("key", ["index", "speaker"])
def test_only_texts_with_an_index_may_take_turns(key):
    def turns(*texts):
        return [message({key: n % 2, "delta": each}) for n, each in enumerate(texts)]

    assert (verdict(turns("a", "x", "b", "y"), turns("ab", "xy")) == "verified") is (key == "index")
    assert verdict(turns("a", "x", "b", "y"), turns("ay", "xb")) == "diverged"


def test_a_number_that_no_longer_counts_and_a_second_end_are_reported():
    for piece in (lambda n: message({"delta": "a", "seq": n}), lambda n: message({"delta": "a"}, id=str(n))):
        assert verdict([*map(piece, (1, 2, 3))], [*map(piece, (1, 1, 1))]) == "diverged"
    end = message({"delta": "", "finish_reason": "stop"})
    assert verdict([end], [end, end]) == "diverged"


def test_a_pair_of_escapes_may_be_cut_in_two():
    whole = json.dumps({"delta": "\N{GRINNING FACE}"})
    assert verdict([message(whole)], [message('{"delta": "\\ud83d"}'), message('{"delta": "\\ude00"}')]) == "verified"


PASSWORD, TOKEN = "Damson-Wharf6203!", "ghp_u9zREAdUC7oVAlKq4mT8xWb2LnZch3Vd6PyJ"


def told(secret, shape, random, day="Monday"):
    return shape(cut(f'Use "{secret}" on {day}, or key={secret} now.', random), cut(ARGUMENTS, random))


def stream(messages):
    events = (ask("POST /chat"), say().replace(stream="events"), *messages, *ENDS)
    return [each.replace(exchange=1, time=RECORDED_AT) for each in events]


@pytest.mark.parametrize("shape", [chat, blocks, lines])
@pytest.mark.parametrize(("secret", "supplied"), [(PASSWORD, {"password": PASSWORD}), (TOKEN, {})])
def test_a_secret_that_is_cut_in_pieces_is_never_whole_and_a_change_beside_it_is_reported(shape, secret, supplied):
    for seed in range(6):
        random = Random(seed)
        capture = recorded(stream(told(secret, shape, random)), supplied)
        pieces = [Piece(each, is_answer=False) for each in capture[2:]]
        assert secret not in "".join(text for each in pieces for text in each.texts.values())
        for day in ("Monday", "Sunday"):
            script = stream(told(secret, shape, random, day))[1:]
            transport = FakeTransport(lambda _, script=script: script, FakeClock(RECORDED_AT + 1000))
            played = replayed(capture, transport, supplied=supplied)
            assert played.result.verdict == ("verified" if day == "Monday" else "diverged")
            assert secret[4:10] not in repr(played.result)


def written(events, path):
    with Writer(path, Header([])) as writer:
        for event in events:
            writer.write(event)
    return list(Reader(path))


def cleaned_up(events, path):
    path.write_bytes(b"".join(map(encode, [Header([]), *map(EventLine, events), Footer(len(events), 0)])))
    clean_up(path, Vault(REDACTION, {}), lambda *_: None)
    return list(Reader(path))


@pytest.mark.parametrize("store", [written, cleaned_up])
@pytest.mark.parametrize("shape", [chat, blocks, lines])
@pytest.mark.parametrize(("secret", "supplied"), [(PASSWORD, {"password": PASSWORD}), (TOKEN, {})])
def test_a_finished_file_holds_no_piece_of_a_cut_secret_and_is_judged_as_before(
    tmp_path, store, shape, secret, supplied
):
    for seed in range(4):
        random = Random(seed)
        capture = store(recorded(stream(told(secret, shape, random)), supplied), tmp_path / "capture.jsonl")
        texts = (text for each in capture[2:] for text in Piece(each, is_answer=False).texts.values())
        left = re.sub(r"<REDACTED:[^>]*>|\*", "", "".join(texts))
        assert left.startswith('Use \\"\\" on Monday, or key= now.')
        for day in ("Monday", "Sunday"):
            script = stream(told(secret, shape, random, day))[1:]
            transport = FakeTransport(lambda _, script=script: script, FakeClock(RECORDED_AT + 1000))
            verdict = replayed(capture, transport, supplied=supplied).result.verdict
            assert verdict == ("verified" if day == "Monday" else "diverged")


def test_a_whole_message_after_a_token_is_no_part_of_it():
    assert recorded(stream([message({"text": TOKEN}), message({"text": "done"})]))[3].body == '{"text": "done"}'


def test_an_older_capture_that_shows_a_token_in_pieces_leaves_it_readable():
    events = stream(told(TOKEN, chat, Random(1)))
    vault = Vault(REDACTION, {}).for_replay_of(lambda: events)
    assert [vault.redact(each, each) for each in events[1:]] == events[1:]


def test_an_import_takes_such_a_token_out(project):
    written(stream(told(TOKEN, chat, Random(1))), project.capture)
    assert project.samewire("import", project.capture, "--out", "new.jsonl").code == 0
    pieces = [Piece(each, is_answer=False) for each in list(Reader(project.folder / "new.jsonl"))[2:]]
    assert "ghp_u" not in "".join(text for each in pieces for text in each.texts.values())


def test_a_supplied_password_that_a_client_types_in_pieces_is_sent_as_it_was():
    typed = [message(each).replace(sender="peer", exchange=1) for each in ("Dams", "on-Wharf", "6203!")]
    capture = recorded(typed, {"password": PASSWORD})
    assert "6203" not in capture[-1].body
    assert [Vault(REDACTION, {"password": PASSWORD}).fill(each) for each in capture] == typed
