"""Names a protocol that samewire cannot record, by the first bytes that its client sends."""

import re

_OPENINGS = {
    "SSH": rb"SSH-\d",
    "PostgreSQL": rb"\0\0..(?:\0\x03\0.|\x04\xd2\x16[\x2f\x30])",
    "Redis": rb"\*\d+\r\n\$\d+\r\n",
    "MongoDB": rb".{8}\0\0\0\0[\xd4\xdd]\x07\0\0",
    "MQTT": rb"\x10.{1,4}\0(?:\x04MQTT|\x06MQIsdp)",
    "AMQP": rb"AMQP[\0-\x03]",
    "Thrift": rb"(?:\0...)?\x80\x01\0[\x01\x04]",
}


def protocol_opened_by(data: bytes) -> str:
    """Returns an empty text for HTTP, and for what is not known."""
    return next((name for name, opening in _OPENINGS.items() if re.match(opening, data, re.DOTALL)), "")
