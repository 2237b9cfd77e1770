"""The service behind `frozen/0.3.0/press.jsonl`: a job that is polled, MessagePack, and a text in pieces."""

import json
import uuid

import msgpack

from support import Server, answer, send

TOKEN = "ghp_u9zREAdUC7oVAlKq4mT8xWb2LnZch3Vd6PyJ"
PACKED = {"Content-Type": "application/msgpack"}


class Press:
    """A job is done at the poll after `polls`. The text comes in pieces of `piece` characters."""

    def __init__(self, polls=2, piece=9, pages=12, day="Monday"):
        self.polls, self.piece, self.pages, self.day, self.job = polls, piece, pages, day, str(uuid.uuid4())

    def running(self):
        return Server(self.answer)

    def answer(self, request):
        match request.method, request.target.strip("/").split("/"):
            case "POST", ["jobs"]:
                return answer({"id": self.job}, 202)
            case "GET", ["jobs", self.job]:
                self.polls -= 1
                return answer({"status": "pending" if self.polls >= 0 else "done"})
            case "POST", ["proofs"]:
                return answer(msgpack.packb(msgpack.unpackb(request.body) | {"pages": self.pages}), headers=PACKED)
            case "GET", ["advice"]:
                text = f"Fetch it with {TOKEN} on {self.day}."
                pieces = (text[start : start + self.piece] for start in range(0, len(text), self.piece))
                events = "".join(f"data: {json.dumps({'delta': each})}\n\n" for each in pieces)
                return answer(events, headers={"Content-Type": "text/event-stream"})
        return answer({}, 404)


def visit(port):
    """The recorded client."""
    job = send(port, "POST /jobs").json()["id"]
    while send(port, f"GET /jobs/{job}").json()["status"] != "done":
        pass
    send(port, "POST /proofs", msgpack.packb({"job": job}), PACKED)
    send(port, "GET /advice")
