"""`--state` for a server on stdio, which starts only with the first step."""

import shlex
import sys

import samewire

SERVER = """
import json, os, sqlite3, sys
database = sqlite3.connect(os.environ.get("DATABASE", ":memory:"), isolation_level=None)
database.execute("create table if not exists notes (text)")
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "note":
        database.execute("insert into notes values (?)", sys.argv[1:])
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {}}), flush=True)
"""
REQUESTS = "".join(f'{{"jsonrpc": "2.0", "id": {n}, "method": "{name}"}}\n' for n, name in enumerate(("hello", "note")))


def test_the_rows_of_a_server_on_stdio_are_judged(project):
    server = [sys.executable, str(project.write("server.py", SERVER))]
    record = ["samewire", "record", "--capture", project.capture, "--stdio", "--", *server, "hi"]
    with project.started(*record, stdin=-1) as process:
        for request in REQUESTS.splitlines():
            print(request, file=process.stdin, flush=True)
            process.stdout.readline()
        process.communicate(timeout=60)
    flags = {"state": f"DATABASE={project.write('seed.db', '')}", "runs": 1, "confirm": 0, "settle": 0.05}
    for text, places in (("hi", []), ("ho", ["table notes.text"])):
        old, new = (shlex.join([*server, each]) for each in ("hi", text))
        result = samewire.compare(project.capture, old, new, strict=False, **flags)
        assert [difference.place for difference in result.differences] == places, result.report
        assert result.writes.compared == 1
