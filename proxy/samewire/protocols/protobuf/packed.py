"""Finds each `Any` in a stored message whose type the schema lacks, and reads it once that type is known."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from samewire.bodies.compression import Undecodable
from samewire.protocols.protobuf import numbered
from samewire.protocols.protobuf.messages import MessageType, json_of
from samewire.protocols.protobuf.named import MISFITS
from samewire.protocols.protobuf.schema import Schema, schema_from_text


class Packed(NamedTuple):
    """A message in an `Any`, with its fields by number."""

    type_name: str
    value: Any

    def named(self, schema: Schema | None) -> str:
        """Returns the message as JSON with names, or an empty text if the schema does not describe it."""
        if schema and (message_type := MessageType(schema, self.type_name)).is_known:
            with suppress(Undecodable, *MISFITS):
                return message_type.to_json(numbered.write_guessed(self.value))
        return ""


def unknown_in(text: str, schema: Schema) -> list[Packed]:
    """Returns the messages in a JSON text that stand by number, because the schema lacks their types."""
    found = []

    def note(tree: dict[str, Any]) -> dict[str, Any]:
        if (packed := _packed(tree)) and schema.new_message(packed.type_name) is None:
            found.append(packed)
        return tree

    with suppress(ValueError, RecursionError):
        json.loads(text, object_hook=note)
    return found


def with_named_error_details(text: str) -> str:
    """Gives names to the fields of the standard error details in a JSON text that has them by number."""

    def rename(tree: dict[str, Any]) -> dict[str, Any]:
        packed = _packed(tree)
        if packed and (named := packed.named(schema_from_text(""))):
            return {"@type": tree["@type"], **json.loads(named)}
        return tree

    with suppress(ValueError, RecursionError):
        if (renamed := json.loads(text, object_hook=rename)) != json.loads(text):
            return json_of(renamed)
    return text


def _packed(tree: dict[str, Any]) -> Packed | None:
    if tree.keys() != {"@type", "value"} or not isinstance(tree["@type"], str):
        return None
    return Packed(tree["@type"].rpartition("/")[2], tree["value"])
