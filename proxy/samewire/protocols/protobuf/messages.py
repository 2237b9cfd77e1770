"""Turns the bytes of one message into JSON text, and back."""

import json
from contextlib import suppress
from typing import Any

from google.protobuf.any_pb2 import Any as AnyMessage
from google.protobuf.message import DecodeError

from samewire.bodies.compression import Undecodable
from samewire.protocols.protobuf import RAW, numbered
from samewire.protocols.protobuf.named import MISFITS, TreeReader, TreeWriter
from samewire.protocols.protobuf.numbered import MAX_DEPTH, Budget, bytes_to_string, string_to_bytes
from samewire.protocols.protobuf.schema import Schema


class MessageType:
    """Translates the messages of one type. If the schema lacks that type, fields go by number."""

    def __init__(self, schema: Schema, name: str, newer: Schema | None = None) -> None:
        self._schema, self._name, self._newer = schema, name, newer

    @property
    def is_known(self) -> bool:
        return self._schema.new_message(self._name) is not None

    def to_json(self, data: bytes) -> str:
        """Returns a message as JSON text.

        Raises Undecodable if the schema does not fit, because a message stored as bytes would keep its secrets.
        """
        message = self._schema.new_message(self._name)
        if message is None:
            return json_of(_by_number(data))
        try:
            message.MergeFromString(data)
            return json_of(TreeReader(self._schema, self._newer).whole(message))
        except numbered.TooDeep:
            raise Undecodable(f"a protobuf message is nested more than {MAX_DEPTH} deep") from None
        except DecodeError:
            raise Undecodable(f"a protobuf message is damaged, nested too deep, or no {self._name}") from None

    def to_bytes(self, text: str) -> bytes:
        """Undoes `to_json`. Raises Undecodable if a value, such as one edited by hand, does not fit its field."""
        message = self._schema.new_message(self._name)
        try:
            tree = json.loads(text)
            if message is None:
                return string_to_bytes(tree[RAW]) if RAW in tree else numbered.write(tree)
            return TreeWriter(self._schema).whole(message, tree)
        except MISFITS:
            raise Undecodable("a value does not fit its field in the protobuf message") from None


def status_to_json(data: bytes, schema: Schema) -> str:
    """Returns a `google.rpc.Status` as JSON. Few schemas hold that type, so its three fields are read here."""
    tree: dict[str, Any] = {"code": 0, "message": "", "details": []}
    reader = TreeReader(schema)
    try:
        for field in numbered.parse(data):
            match field.field_number, field.data:
                case 1, int(code):
                    tree["code"] = code
                case 2, bytes(text):
                    tree["message"] = bytes_to_string(text)
                case 3, bytes(detail):
                    tree["details"].append(reader.whole(AnyMessage.FromString(detail))["value"])
                case _:
                    return json_of(_by_number(data))
    except (DecodeError, numbered.TooDeep):
        return json_of(_by_number(data))
    return json_of(tree)


def status_to_bytes(text: str, schema: Schema) -> bytes:
    """Undoes `status_to_json`."""
    try:
        tree = json.loads(text)
        if "details" not in tree:
            return MessageType(schema, "").to_bytes(text)
        packed = [TreeWriter(schema).whole(AnyMessage(), {"value": each}) for each in tree["details"]]
        fields = {"1": tree["code"], "2": tree["message"], "3": [bytes_to_string(each) for each in packed]}
        return numbered.write({number: value for number, value in fields.items() if value})
    except MISFITS:
        raise Undecodable("a value does not fit its field in the details of a status") from None


def _by_number(data: bytes) -> dict[str, Any]:
    """Returns a message's fields by number, or its bytes if those fields would not give the same bytes back."""
    with suppress(DecodeError, numbered.TooDeep):
        fields = numbered.read(numbered.parse(data), Budget())
        if numbered.write(fields) == data:
            return fields
    return {RAW: bytes_to_string(data)}


def json_of(tree: Any) -> str:
    """Writes a tree as JSON. A byte that is not UTF-8 becomes an escape, so that the text is valid."""
    return json.dumps(tree, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
