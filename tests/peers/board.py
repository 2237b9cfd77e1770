"""A small MCP server on stdio. Usage: board.py FOLDER [FAULT]

All its processes share one file of notes in FOLDER, and reading takes the notes away.
"""

import json
import os
import secrets
import signal
import sys
import threading
import time
import uuid
from pathlib import Path

FOLDER, FAULT = Path(sys.argv[1]), "".join(sys.argv[2:])
NOTES, TOKEN = FOLDER / "notes.txt", secrets.token_urlsafe(32)


def say(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def pin(text):
    with NOTES.open("a") as file:
        print(text, file=file)


def take_notes():
    if FAULT == "dies":
        sys.exit(f"lost the notes of {TOKEN}")
    if FAULT in ("prints", "blank"):
        print("taking the notes" if FAULT == "prints" else "")
    notes = NOTES.read_text().splitlines() if NOTES.exists() else []
    NOTES.write_text("")
    return notes[::-1] if FAULT == "reverses" else notes


def call(name, arguments, progress_token):
    if name == "login":
        return {"token": TOKEN, "login_id": str(uuid.uuid4())}
    if arguments["token"] != TOKEN:
        return {"refused": True}
    if name == "status":
        return f"reached {os.environ['DB_HOST']} as ann/{os.environ['DB_PASSWORD']}"
    if name == "pin":
        return pin(arguments["text"])
    if name == "take":
        return take_notes()
    if name == "index":
        say(method="notifications/message", params={"level": "info", "data": "indexing"})
        say(
            method="notifications/progress", params={"progressToken": progress_token, "progress": 1 + (FAULT == "fast")}
        )
        return "indexed"
    say(id=1, method="sampling/createMessage", params={})
    return json.loads(sys.stdin.readline())["result"]


def sign_off(*_):
    time.sleep(0.7 if FAULT == "lingers" else 0)
    pin("signed off")
    sys.exit(143)


signal.signal(signal.SIGTERM, sign_off)
for line in iter(sys.stdin.readline, ""):
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "tools/call":
        value = call(params["name"], params["arguments"], params.get("_meta", {}).get("progressToken"))
        say(id=request["id"], result={"content": [{"type": "text", "text": json.dumps(value)}]})
    elif request["method"] == "slow":
        threading.Timer(0.3, say, kwargs={"id": request["id"], "result": "slow"}).start()
    elif "id" in request and request["method"] != "never":
        say(id=request["id"], result={})
sys.exit(4 if FAULT == "exits" else 0)
