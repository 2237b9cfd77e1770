"""What tests share: a scripted server, a plain client, and samewire as real processes. All of it on loopback."""

from support.processes import Project, Ran, Recording, program, wait_for
from support.server import HOST, Received, Reply, Server, answer, free_port, listening, send

__all__ = [
    "HOST",
    "Project",
    "Ran",
    "Received",
    "Recording",
    "Reply",
    "Server",
    "answer",
    "free_port",
    "listening",
    "program",
    "send",
    "wait_for",
]
