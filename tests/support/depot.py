"""The service behind `frozen/*/depot.jsonl`, whose captures hold in plain what a later release hides.

Those captures are never recorded again, so what the unchanged build answers must stay as it is.
"""

import base64
import json
import random
import string
import uuid
from urllib.parse import urlsplit

from support.server import Server, answer, send

# The same in every run. Release 0.1.0 left all of these readable, and 0.2.0 the last two.
SETTINGS = {
    "model": "gsk_k7Qp2mXw9ZrT4vLb",
    "database": "app:Tulip9041x@tcp(db)/shop",
    "backup_code": "plum-4471",
    "licence": "zq1_Hx6Tb2Nw9QkR4mZc",
    "door_word": "Aster7730y",
}
# Release 0.1.0 took each for opaque, and so hid the first only in part, and the second although it is an id.
MAIL_KEY, RUN_ID = "SG.Vq3Zr8Lm1XcB7nKt5WdJ9y.Hx6Tb2Nw9QkR4mZc8LvD1sYg7JpF", "9c1f4e7a2b8d40369c1f4e7a2b8d4036"
HOOK = "/hooks/Wd5J9yHs2GfP6aEu"
PROTOBUF, GRPC_WEB = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/grpc-web+proto"}


def drawn(length):
    """Letters and digits take turns, so that no draw reads like a word."""
    return "".join(random.choice(string.digits if at % 3 == 2 else "bcdfgkqxzBCDFGKQXZ") for at in range(length))


def message(text, number):
    """A protobuf message with a string and a small number."""
    return b"\x10" + bytes([number]) + b"\x0a" + bytes([len(text)]) + text.encode()


def frame(data, flags=0):
    return bytes([flags]) + len(data).to_bytes(4, "big") + data


def jwt(claims):
    parts = (b'{"alg": "HS256"}', json.dumps(claims).encode(), random.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Depot:
    """`changes` replace some of its settings, or the `mail` key, or the `stock` that it tells in protobuf."""

    def __init__(self, dependency, backwards=False, **changes):
        self.dependency, self.backwards = urlsplit(dependency).port, backwards
        self.stock, self.mail = changes.pop("stock", 7), changes.pop("mail", MAIL_KEY)
        self.settings = SETTINGS | changes
        self.upload_key, self.crate, self.ticket = str(uuid.uuid4()), f"zq1_{drawn(16)}", drawn(32)
        self.token = jwt({"sub": "ann"})

    def running(self):
        return Server(self.answer)

    def answer(self, request):
        match request.method, request.target.strip("/").split("/"):
            case "POST", ["login"]:
                return answer({"token": self.token})
            case "GET", ["settings"]:
                note = f"Upload with {self.settings['model']} or {self.settings['licence']}"
                return answer(self.settings | {"mail": self.mail, "run_id": RUN_ID, "note": note})
            case "POST", ["jobs"]:
                is_known = request.json() == SETTINGS | {"mail": MAIL_KEY, "run_id": RUN_ID}
                return answer({"known": is_known and request.headers["Authorization"] == f"Bearer {self.token}"})
            case "POST", ["uploads"]:
                return answer({"upload_key": self.upload_key, "id": self.crate}, 201)
            case "GET", ["uploads", key, crate]:
                return answer({"found": (key, crate) == (self.upload_key, self.crate), "id": self.crate})
            case "GET", ["events"]:
                return self.events()
            case "POST", ["notices"]:
                return answer({"told": send(self.dependency, f"POST {HOOK}", message("tea", 7), PROTOBUF).body.hex()})
            case "GET", ["ticket"]:
                return answer(message(self.ticket, self.stock), headers=PROTOBUF)
            case "POST", ["depot.Depot", "Count"]:
                counted = message("tea" if request.body == frame(message(self.ticket, 1)) else "no", 7)
                return answer(frame(counted) + frame(b"grpc-status: 0\r\n", 0x80), headers=GRPC_WEB)
            case "GET", ["manual"]:
                return answer("a line of a long page\n" * 800)
        return answer({}, 404)

    def events(self):
        spare = [{"spare": "gsk_Zc8LvD1sYg7JpF4m"}, {"spare": "zq1_9yHs2GfP6aEu5WdJ"}, {"spare": None}]
        events = [f"data: {json.dumps(each)}\n\n" for each in (spare[::-1] if self.backwards else spare)]
        return answer("".join([*events, "event: done\ndata:\n\n"]), headers={"Content-Type": "text/event-stream"})


def dependency():
    return Server(answer(message("ok", 1), headers=PROTOBUF))


def visit(port):
    """The recorded client."""
    token = send(port, "POST /login").json()["token"]
    send(port, "GET /settings")
    send(port, "POST /jobs", SETTINGS | {"mail": MAIL_KEY, "run_id": RUN_ID}, {"Authorization": f"Bearer {token}"})
    upload = send(port, "POST /uploads").json()
    send(port, f"GET /uploads/{upload['upload_key']}/{upload['id']}")
    send(port, "GET /events")
    send(port, "POST /notices")
    ticket = send(port, "GET /ticket").body[4:].decode()
    send(port, "POST /depot.Depot/Count", frame(message(ticket, 1)), GRPC_WEB)
    send(port, "GET /manual")
    send(port, "GET /manual")
