"""The way in and out: the bytes of one message, and its JSON text."""

import json
from contextlib import suppress
from typing import Any

from google.protobuf.any_pb2 import Any as AnyMessage
from google.protobuf.message import DecodeError

from samewire.bodies.compression import Undecodable
from samewire.protocols.protobuf import binary, numbered
from samewire.protocols.protobuf.limits import MAX_DEPTH, Budget
from samewire.protocols.protobuf.reading import RAW, TreeReader
from samewire.protocols.protobuf.schema import Schema
from samewire.protocols.protobuf.writing import MISFITS, TreeWriter


class MessageType:
    """Translates the messages of one type. If the schema lacks that type, fields go by number."""

    def __init__(self, schema: Schema, name: str, newer: Schema | None = None) -> None:
        self._schema, self._name, self._newer = schema, name, newer

    @property
    def is_known(self) -> bool:
        return self._schema.new_message(self._name) is not None

    def to_json(self, data: bytes) -> str:
        """Raises Undecodable if the schema does not fit. As bytes, the message would keep the secrets that it names."""
        message = self._schema.new_message(self._name)
        if message is None:
            return _json(_by_number(data))
        try:
            message.MergeFromString(data)
            return _json(TreeReader(self._schema, self._newer).whole(message))
        except numbered.TooDeep:
            raise Undecodable(f"a protobuf message is nested more than {MAX_DEPTH} deep") from None
        except DecodeError:
            raise Undecodable(f"a protobuf message is damaged, nested too deep, or no {self._name}") from None

    def to_bytes(self, text: str) -> bytes:
        """Raises Undecodable if a value does not fit its field, as a stand-in or an edit by hand may not."""
        message = self._schema.new_message(self._name)
        try:
            tree = json.loads(text)
            if message is None:
                return binary.from_string(tree[RAW]) if RAW in tree else numbered.write(tree)
            return TreeWriter(self._schema).whole(message, tree)
        except MISFITS:
            raise Undecodable("a value does not fit its field in the protobuf message") from None


def status_to_json(data: bytes, schema: Schema) -> str:
    """Returns a `google.rpc.Status`. Few schemas hold that type, but they do hold the types of its details."""
    tree: dict[str, Any] = {"code": 0, "message": "", "details": []}
    reader = TreeReader(schema)
    try:
        for field in numbered.parse(data):
            match field.field_number, field.data:
                case 1, int(code):
                    tree["code"] = code
                case 2, bytes(text):
                    tree["message"] = binary.to_string(text)
                case 3, bytes(detail):
                    tree["details"].append(reader.whole(AnyMessage.FromString(detail))["value"])
                case _:
                    return _json(_by_number(data))
    except (DecodeError, numbered.TooDeep):
        return _json(_by_number(data))
    return _json(tree)


def status_to_bytes(text: str, schema: Schema) -> bytes:
    """Undoes `status_to_json`."""
    try:
        tree = json.loads(text)
        if "details" not in tree:
            return MessageType(schema, "").to_bytes(text)
        packed = [TreeWriter(schema).whole(AnyMessage(), {"value": each}) for each in tree["details"]]
        fields = {"1": tree["code"], "2": tree["message"], "3": [binary.to_string(each) for each in packed]}
        return numbered.write({number: value for number, value in fields.items() if value})
    except MISFITS:
        raise Undecodable("a value does not fit its field in the details of a status") from None


def _by_number(data: bytes) -> dict[str, Any]:
    """Leaves a message as bytes unless its tree gives those back. It may not be protobuf at all."""
    with suppress(DecodeError, numbered.TooDeep):
        fields = numbered.read(numbered.parse(data), Budget())
        if numbered.write(fields) == data:
            return fields
    return {RAW: binary.to_string(data)}


def _json(tree: Any) -> str:
    """Writes a byte that is not UTF-8 as a JSON escape, so that the text is valid and the capture stays readable."""
    return json.dumps(tree, ensure_ascii=False).encode("utf-8", "backslashreplace").decode()
