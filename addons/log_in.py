"""An example for `samewire replay --script`: logs in for users who were logged in before the recording began.

    TEST_PASSWORD=... samewire replay capture.jsonl --target URL --script log_in.py

Copy this file, and change `USERS` and the login request. `samewire inspect` lists the credentials and their steps.
"""

import json
import os
import urllib.request
from typing import Any

USERS = {1: "ann", 2: "bob"}  # by the step that first used their token


def secret(need: Any) -> str | None:
    """Returns a live token for one recorded token. With None, replay sends a stand-in."""
    if need.place != "header authorization":
        return None
    user = need.claims.get("sub") if need.claims else USERS.get(need.step)  # a JWT says whose it is
    if user is None:
        return None
    body = json.dumps({"user": user, "password": os.environ["TEST_PASSWORD"]}).encode()
    login = urllib.request.Request(f"{need.target}/login", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(login, timeout=30) as answer:
        return str(json.load(answer)["token"])  # without "Bearer ": the request keeps that
