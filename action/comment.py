"""Keeps one comment on a GitHub pull request or a GitLab merge request up to date: `python comment.py REPORT.md`.

It needs only the standard library, so that it can replace an earlier `verified` even if samewire failed to install.
A comment that cannot be written is a warning, since the token of a fork's pull request may only read.
"""

import json
import os
import sys
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import Request, urlopen

LIMIT = 65_000  # bytes; GitHub takes 65,536 characters
PAGE = 100
NO_REPORT = "## samewire: unverified\n\nThe job ended without a report. Its log says why.\n"
env = os.environ


def call(method: str, url: str, body: str = "") -> Any:
    data = json.dumps({"body": body}).encode() if body else None
    request = Request(url, data, {"Content-Type": "application/json"}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {env['COMMENT_TOKEN'].strip()}")
    with urlopen(request, timeout=30) as response:
        return json.load(response)


def listed(url: str) -> Iterator[Any]:
    for page in count(1):
        comments = call("GET", f"{url}?per_page={PAGE}&page={page}")
        yield from comments
        if len(comments) < PAGE:
            return


def text_of(report: Path, marker: str, commit: str, job: str) -> str:
    """Puts all of our own words first, since a cut may leave a block of code open."""
    markdown = (report.read_bytes() if report.is_file() else b"") or NO_REPORT.encode()
    head = f"{marker}\nFor {commit}. The HTML report is among the artifacts of [the job]({job})."
    if len(head) + len(markdown) > LIMIT:
        head += " This comment is cut short."
        markdown = markdown[: LIMIT - len(head)].rpartition(b"\n")[0]
    return f"{head}\n\n{markdown.decode(errors='replace')}"


def publish(report: Path) -> None:
    marker = f"<!-- samewire report: {quote(env.get('COMMENT_NAME', 'samewire'))} -->"
    if "GITLAB_CI" in env:
        api = env["CI_API_V4_URL"]
        url = f"{api}/projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}/merge_requests/{env['CI_MERGE_REQUEST_IID']}/notes"
        text = text_of(report, marker, env["CI_COMMIT_SHA"], env["CI_JOB_URL"])
        me = call("GET", f"{api}/user")["id"]
        ours = (each for each in listed(url) if each["author"]["id"] == me)
        method, update_url = "PUT", url
    else:
        issues = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/issues"
        url = f"{issues}/{env['PULL_REQUEST']}/comments"
        job = f"{env['GITHUB_SERVER_URL']}/{env['GITHUB_REPOSITORY']}/actions/runs/{env['GITHUB_RUN_ID']}"
        text = text_of(report, marker, env["COMMIT"], job)
        ours = (each for each in listed(url) if each["user"] and each["user"]["login"] == "github-actions[bot]")
        method, update_url = "PATCH", f"{issues}/comments"
    earlier = next((each for each in ours if each["body"].startswith(marker)), None)
    if earlier:
        call(method, f"{update_url}/{earlier['id']}", text)
    else:
        call("POST", url, text)


if __name__ == "__main__":
    warning = "warning: " if "GITLAB_CI" in env else "::warning::"
    if not env.get("COMMENT_TOKEN"):
        print(f"{warning}samewire wrote no comment, since COMMENT_TOKEN is not set")
        sys.exit()
    try:
        publish(Path(sys.argv[1]))
    except (OSError, HTTPException, json.JSONDecodeError) as error:
        print(f"{warning}samewire wrote no comment ({error}). The token must be allowed to, and a fork's is not.")
