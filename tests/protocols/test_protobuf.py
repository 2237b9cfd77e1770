"""A protobuf message as JSON text, and back."""

import json
import math
import random

import pytest
from google.protobuf.message import DecodeError

from samewire.bodies.compression import Undecodable
from samewire.capture import Header
from samewire.capture.migrate import Migration
from samewire.events import End
from samewire.model.errors import Unverified
from samewire.protocols.protobuf import numbered
from samewire.protocols.protobuf.messages import MessageType, status_to_bytes, status_to_json
from samewire.protocols.protobuf.schema import load_schema, schema_from_text
from support.library import SOURCE, descriptor_set, pb

BY_NUMBER = MessageType(schema_from_text(""), "")


@pytest.fixture
def schema_of(tmp_path):
    def schema_of(source=SOURCE, imports=True):
        (tmp_path / "set.binpb").write_bytes(descriptor_set(source, imports))
        return schema_from_text(load_schema([tmp_path / "set.binpb"]).text)

    return schema_of


@pytest.fixture
def named(schema_of):
    return MessageType(schema_of(), "lib.Everything")


def tree(kind, message):
    return json.loads(kind.to_json(message if isinstance(message, bytes) else message.SerializeToString()))


def drawn(draw, depth=0):
    data = draw.choice([b"", b"hex_00", b"plain", draw.randbytes(draw.randrange(200)), b"\n\x01a"])
    text = draw.choice(["", 'é\n"', "hex_00", "#bytes", "2026-01-01T00:00:00Z"])
    fields = {
        "small": draw.randrange(-(2**31), 2**31),
        "signed": draw.randrange(-(2**63), 2**63),
        "large": draw.getrandbits(64),
        "four": draw.getrandbits(32),
        "eight": -draw.getrandbits(63),
        "single": draw.choice([0.1, -0.0, math.inf, 3.4028234e38, draw.random()]),
        "real": draw.choice([-0.0, math.nan, -math.inf, 1e300, draw.random()]),
        "flag": True,
        "text": text,
        "data": data,
        "colour": draw.choice([0, 1, 7]),
        "maybe": 0,
        "numbers": [draw.getrandbits(40) for _ in range(3)],
        "by_name": {text: pb.Book(), "b": pb.Book(copies=2)},
        "by_number": {-5: text, 10: "x"},
        "by_flag": {True: 1, False: 0},
        "word": text,
        "at": {"seconds": draw.choice([0, -5, 2**40, 1_800_000_000]), "nanos": draw.choice([0, 999_999_999, 120, -1])},
        "took": {"seconds": 3},
        "password": {"value": text},
        "blob": {"value": data},
    }
    message = pb.Everything(**{name: value for name, value in fields.items() if draw.random() < 0.4})
    if draw.random() < 0.3:
        message.loose.update({text: [1.5, None, True, {"a": text}, []], "n": draw.choice([2, math.inf])})
    if draw.random() < 0.3:
        message.packed.type_url, message.packed.value = "type.test/other.Type", data
    if depth < 3 and draw.random() < 0.5:
        message.children.extend([drawn(draw, depth + 1), pb.Everything()])
        message.packed.Pack(draw.choice([drawn(draw, depth + 1), message.at, message.loose]), deterministic=True)
    if draw.random() < 0.3:
        message.MergeFromString(numbered.write({"90": [1, "two", {"fixed32": 3}], "91": {"group": {"1": -1}}}))
    return message


def test_any_message_comes_back_whole_with_a_schema_and_without(named):
    draw = random.Random(1)
    for _ in range(150):
        data = drawn(draw).SerializeToString(deterministic=True)
        assert named.to_bytes(named.to_json(data)) == data
        assert BY_NUMBER.to_bytes(BY_NUMBER.to_json(data)) == data


def test_damaged_bytes_come_back_whole_or_are_refused_and_never_look_like_the_original(named):
    draw = random.Random(2)
    for _ in range(200):
        original = drawn(draw).SerializeToString(deterministic=True)
        damaged = bytearray(original[: draw.randrange(len(original) + 1)] if draw.random() < 0.3 else original)
        for _ in range(draw.randrange(3) if damaged else 0):
            damaged[draw.randrange(len(damaged))] = draw.getrandbits(8)
        damaged = bytes(damaged)
        assert BY_NUMBER.to_bytes(BY_NUMBER.to_json(damaged)) == damaged
        try:
            text = named.to_json(damaged)
        except Undecodable:
            continue
        assert named.to_json(named.to_bytes(text)) == text
        if text == named.to_json(original) and "NaN" not in text:
            assert pb.Everything.FromString(damaged) == pb.Everything.FromString(original)


def test_a_tree_has_the_names_of_the_proto_file(named):
    message = pb.Everything(large=2**64 - 1, single=0.1, colour=1, data=b"\0\xff", password={"value": "pw"})
    message.at.FromMilliseconds(1_800_000_000_250)
    message.loose.update({"api_key": "k"})
    message.packed.Pack(pb.Book(title="Emma"))
    found = tree(named, message)
    assert {name: value for name, value in found.items() if value} == {
        "large": 2**64 - 1,
        "single": 0.1,
        "data": "hex_00ff",
        "colour": "RED",
        "at": "2027-01-15T08:00:00.250Z",
        "packed": {"@type": "type.googleapis.com/lib.Book", "title": "Emma", "copies": 0},
        "loose": {"api_key": "k"},
        "password": "pw",
    }
    assert (found["small"], found["numbers"]) == (0, [])
    assert not {"maybe", "word", "took"} & set(found)


def test_the_order_of_fields_and_of_map_entries_leaves_no_trace(named):
    parts = [pb.Everything(**each).SerializeToString() for each in ({"by_number": {2: "b"}}, {"by_number": {1: "a"}})]
    parts.append(pb.Everything(small=4).SerializeToString())
    assert named.to_json(b"".join(parts)) == named.to_json(b"".join(reversed(parts)))


def test_without_a_schema_fields_go_by_number_and_a_time_by_its_shape():
    loan = pb.Loan(loan_id=-7, branch_id=b"\xff\xfe", book=pb.Book(title="A title of some forty letters, or near it"))
    loan.due.FromSeconds(1_800_000_000)
    assert tree(BY_NUMBER, loan) == {
        "1": -7,
        "2": "hex_fffe",
        "3": {"1": "A title of some forty letters, or near it"},
        "4": {"timestamp": "2027-01-15T08:00:00Z"},
    }


def test_a_text_in_binary_data_stays_readable_for_redaction(named):
    text = named.to_json(pb.Everything(data=b"\xff" * 100 + b"some-known-secret").SerializeToString())
    assert "some-known-secret" in text and text.isascii()


def test_a_field_that_only_the_candidate_has_gets_its_name_from_the_candidates_schema(schema_of):
    newer = schema_of(SOURCE.replace("string title = 1;", "string name = 1; string secret = 3;"))
    data = numbered.write({"1": "Emma", "3": "s", "4": 4})
    assert tree(MessageType(schema_of(), "lib.Book"), data) == {"title": "Emma", "copies": 0, "3": "s", "4": 4}
    assert tree(MessageType(schema_of(), "lib.Book", newer), data) == {
        "title": "Emma",
        "copies": 0,
        "secret": "s",
        "4": 4,
    }


def test_proto2_keeps_presence_groups_and_extensions(schema_of):
    source = """syntax = "proto2";
        message Old { required int32 id = 1; optional string name = 2 [default = "x"];
                      optional group Part = 3 { optional int32 size = 1; } extensions 100 to 199; }
        extend Old { optional string password = 100; repeated int32 marks = 101; }"""
    old = MessageType(schema_of(source), "Old")
    data = numbered.write({"3": {"group": {"1": 2}}, "100": "pw", "101": [1, 2]})
    assert tree(old, data) == {"part": {"size": 2}, "[password]": "pw", "[marks]": [1, 2]}
    assert tree(old, old.to_bytes(old.to_json(data))) == tree(old, data)
    with pytest.raises(Undecodable):
        old.to_json(b"\x12\x01\xff")


@pytest.mark.parametrize("depth", [numbered.MAX_DEPTH + 1, 300])
def test_deep_nesting_is_bytes_without_a_schema_and_refused_with_one(named, depth):
    data = b"\x08\x01"
    for _ in range(depth):
        data = numbered.write({"19": f"hex_{data.hex()}"})
    assert BY_NUMBER.to_bytes(BY_NUMBER.to_json(data)) == data
    with pytest.raises(Undecodable, match="nested"):
        named.to_json(data)


def test_a_small_message_cannot_open_to_millions_of_values(named, monkeypatch):
    monkeypatch.setattr(numbered, "MAX_VALUES", 1000)
    with pytest.raises(Undecodable, match="values"):
        named.to_json(pb.Everything(children=[{}] * 100).SerializeToString())


@pytest.mark.parametrize(
    "text", ['{"small": "many"}', '{"colour": "BLUE"}', '{"nope": 1}', '{"at": "soon"}', "[]", "{"]
)
def test_a_value_that_does_not_fit_is_refused_without_quoting_it(named, text):
    with pytest.raises(Undecodable, match="does not fit"):
        named.to_bytes(text)


def test_the_details_of_a_status_are_read_with_the_schema(schema_of):
    status = pb.Status(code=5, message="gone")
    status.details.add().Pack(pb.Book(title="Emma"))
    status.details.add(type_url="type.test/other.Type", value=b"\x08\x01")
    text = status_to_json(status.SerializeToString(), schema_of())
    assert json.loads(text)["details"] == [
        {"@type": "type.googleapis.com/lib.Book", "title": "Emma", "copies": 0},
        {"@type": "type.test/other.Type", "value": {"1": 1}},
    ]
    assert pb.Status.FromString(status_to_bytes(text, schema_of())) == status
    with pytest.raises(DecodeError):
        pb.Status.FromString(b"\xff")
    assert status_to_bytes(status_to_json(b"\xff", schema_of()), schema_of()) == b"\xff"


def test_standard_details_that_an_old_capture_holds_by_number_read_like_live_ones():
    url, fields = (
        "type.googleapis.com/google.rpc.ErrorInfo",
        {"1": "NO", "3": [{"1": "b", "2": "x"}, {"1": "a", "2": "y"}]},
    )
    old = json.dumps({"code": 9, "message": "", "details": [{"@type": url, "value": fields}]})
    status = pb.Status(code=9, details=[{"type_url": url, "value": numbered.write(fields)}])
    live = status_to_json(status.SerializeToString(), schema_from_text(""))
    lifted = Migration(Header([]), 2).event(End(1, 0, "daemon", trailers=(("grpc-status-details-bin", old),)))
    assert lifted.trailers[0][1] == live and '"metadata": {"a": "y", "b": "x"}' in live


def test_a_descriptor_set_needs_its_imports_but_not_protobufs_own(schema_of, tmp_path):
    assert "lib.Library/Lend" in schema_of(imports=False).methods
    (tmp_path / "bad.binpb").write_bytes(
        descriptor_set(imports=False).replace(b"protobuf/any.proto", b"protobuf/our.proto")
    )
    with pytest.raises(Unverified, match=r"lacks google/protobuf/our\.proto.*--include_imports"):
        load_schema([tmp_path / "bad.binpb"])


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("a.proto", SOURCE, "is a source file"), ("a.pb", "", "is not a descriptor set"), ("a.pb", None, "cannot read")],
)
def test_a_wrong_file_is_named_with_its_cause(tmp_path, name, content, said):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(Unverified, match=said):
        load_schema([tmp_path / name])
