"""The scripts of action.yml and of the manual's GitLab job, in a real repository and against a mock comments API."""

import re
import shutil
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from support import Server, answer

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")
TOKEN, BOT = "token-of-the-job-1", {"id": 7, "login": "github-actions[bot]"}
MARKER = "<!-- samewire report: samewire -->"
ODD = "-x;$(touch${IFS}ran)`touch${IFS}ran`'\"&"  # git allows this as the name of a branch
SERVICE = """import http.server, os

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"n": NUMBER}')

print("build NAME", dict(os.environ), file=open(os.environ["BUILD_LOG"], "a"), flush=True)
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


class Comments:
    """What GitHub and GitLab do with the comments of pull request 5."""

    def __init__(self):
        self.all, self.may_write = [], True

    def add(self, body, author=BOT):
        self.all.append({"id": len(self.all), "body": body, "user": author, "author": author})
        return self.all[-1]

    def __call__(self, request):
        url = urlsplit(request.target)
        line = f"{request.method} {url.path}"
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return answer({}, 401)
        if line == "GET /user":
            return answer(BOT)
        if line in ("GET /repos/a/b/issues/5/comments", "GET /projects/3/merge_requests/5/notes"):
            size, page = (int(parse_qs(url.query)[name][0]) for name in ("per_page", "page"))
            return answer(self.all[size * (page - 1) : size * page])
        if not self.may_write:
            return answer({}, 403)
        if len(body := request.json()["body"]) > 65_536:
            return answer({}, 422)
        if line in ("POST /repos/a/b/issues/5/comments", "POST /projects/3/merge_requests/5/notes"):
            return answer(self.add(body), 201)
        found = re.fullmatch(r"(?:PATCH /repos/a/b/issues/comments|PUT /projects/3/merge_requests/5/notes)/(\d+)", line)
        self.all[int(found[1])]["body"] = body
        return answer({})


@pytest.fixture
def comments(project):
    """The mock, with the variables of both kinds of job in the project's environment. `GITLAB_CI` tells them apart."""
    comments = Comments()
    with Server(comments) as server:
        project.env = {name: value for name, value in project.env.items() if not name.startswith(("GIT", "CI_"))}
        project.env |= {
            "no_proxy": "*",
            "BUILD_LOG": str(project.folder / "builds.log"),
            "GITHUB_API_URL": server.url,
            "GITHUB_SERVER_URL": server.url,
            "GITHUB_REPOSITORY": "a/b",
            "GITHUB_RUN_ID": "1",
            "CI_API_V4_URL": server.url,
            "CI_JOB_URL": server.url,
            "CI_COMMIT_SHA": "abc",
            "CI_MERGE_REQUEST_PROJECT_ID": "3",
            "CI_MERGE_REQUEST_IID": "5",
            "CI_MERGE_REQUEST_TITLE": ODD,
        }
        yield comments


class Repository:
    """A pull request into the branch `ODD`, which answers as recorded. The default branch does not."""

    def __init__(self, project):
        self.project, self.checkout = project, project.folder / "checkout"
        project.write("origin/api/samewire.yaml", f"capture: capture.jsonl\nstart: {sys.executable} -S serve.py\n")
        shutil.copy(project.capture, project.folder / "origin/api")
        self.git("init", "-b", "main")
        self.commit("main", '"other"')
        self.git("switch", "--detach")
        self.base = self.commit("old", 1)
        self.git("update-ref", f"refs/heads/{ODD}", "HEAD")

    def git(self, *words, inside="origin"):
        ran = self.project.run("git", "-C", inside, "-c", "user.name=a", "-c", "user.email=a@example.test", *words)
        assert ran.code == 0, ran.output
        return ran.stdout.strip()

    def commit(self, name, number):
        self.project.write("origin/api/serve.py", SERVICE.replace("NUMBER", str(number)).replace("NAME", name))
        self.git("add", ".")
        self.git("commit", "-m", ODD)
        return self.git("rev-parse", "HEAD")

    def push(self, number):
        """Checks out one commit of the pull request's merge and no branch, as actions/checkout does by default."""
        head = self.commit("new", number)
        merge = self.git("commit-tree", "-p", self.base, "-p", head, "-m", "Merge", "HEAD^{tree}")
        self.git("update-ref", "refs/pull/5/merge", merge)
        shutil.rmtree(self.checkout, ignore_errors=True)
        self.git("init", "checkout", inside=".")
        self.git("remote", "add", "origin", (self.project.folder / "origin").as_uri(), inside="checkout")
        self.git("fetch", "--depth=1", "origin", "+refs/pull/5/merge:refs/remotes/pull/5/merge", inside="checkout")
        self.git("checkout", "--detach", "refs/remotes/pull/5/merge", inside="checkout")
        self.project.write("builds.log", "")

    def builds(self):
        """Returns the builds that ran since the push, and checks that all of the event's text stayed text."""
        log = (self.project.folder / "builds.log").read_text()
        assert TOKEN not in log and not list(self.project.folder.rglob("ran"))
        return set(re.findall(r"(?m)^build (\w+)", log))


def run_action(project, event="pull_request", before=""):
    """Does what GitHub's runner does. Returns the exit code, the log, and the inputs of the other actions by name."""
    context = {
        "inputs.working-directory": "api",
        "inputs.name": ODD,
        "github.event_name": event,
        "github.base_ref": ODD,
        "github.event.before": before,
        "github.token": TOKEN,
        "github.event.pull_request.number": "5",
        "github.event.pull_request.head.sha": "abc",
        "runner.temp": str(project.folder / "temp"),
        "steps.python.outputs.python-path": sys.executable,
    }
    variables = {"GITHUB_EVENT_NAME": event, "GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": context["runner.temp"]}
    variables["GITHUB_STEP_SUMMARY"] = str(project.write("summary.md", ""))
    project.write("temp/samewire/bin/samewire", '#!/bin/sh\nexec samewire "$@"\n').chmod(0o755)  # in place of `install`

    def value(expression):
        python = expression.replace("!cancelled()", "True").replace("&&", "and").replace("||", "or")
        return eval(re.sub(r"\w+(\.[\w-]+)+", lambda name: repr(context.get(name[0], "")), python))

    def filled(text):
        return EXPRESSION.sub(lambda found: str(value(found[1])), str(text))

    code, log, used = 0, "", {}
    for step in ACTION["runs"]["steps"]:
        is_due = value(EXPRESSION.fullmatch(step["if"])[1]) if "if" in step else code == 0
        if is_due and "uses" in step:
            used[step["uses"].partition("@")[0]] = {name: filled(text) for name, text in step["with"].items()}
        elif is_due and step.get("id") != "install":
            output, folder = project.write("output", ""), f"checkout/{filled(step.get('working-directory', '.'))}"
            env = variables | {name: filled(text) for name, text in step.get("env", {}).items()}
            script = f"cd {folder}\n{filled(step['run'])}"
            ran = project.run("bash", "-eo", "pipefail", "-c", script, env=env | {"GITHUB_OUTPUT": str(output)})
            code, log = code or ran.code, log + ran.output
            for name, text in re.findall(r"(\w+)=(.*)", output.read_text()):
                context[f"steps.{step['id']}.outputs.{name}"] = text
    return code, log, used


def test_no_script_holds_an_expression_and_every_condition_outlasts_a_failure():
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step.get("run", "")
        assert step.get("if", "${{ !cancelled()").startswith("${{ !cancelled()")


def test_each_push_gets_its_verdict_in_the_exit_code_the_summary_the_artifact_and_the_one_comment(recorded, comments):
    repository = Repository(recorded)
    # In the last push the new build is broken, and the old one comes from the cache.
    for wanted, (number, verdict) in enumerate([(1, "verified"), (2, "diverged"), ("'", "unverified")]):
        repository.push(number)
        code, log, used = run_action(recorded)
        assert code == wanted, log
        summary, (comment,) = (recorded.folder / "summary.md").read_text(), comments.all
        assert summary.startswith(f"## samewire: {verdict}") and comment["body"].endswith(summary)
        assert verdict in (Path(used["actions/upload-artifact"]["path"]) / "report.html").read_text().lower()
        if verdict == "diverged":
            assert "samewire accept samewire-reports/report.html.files/baseline.jsonl" in summary
            assert (Path(used["actions/upload-artifact"]["path"]) / "report.html.files/baseline.jsonl").is_file()
        assert list(Path(used["actions/cache/save"]["path"]).iterdir())
        assert repository.base in used["actions/cache/restore"]["restore-keys"]
        assert repository.builds() == (set() if verdict == "unverified" else {"old", "new"})
        assert not repository.git("status", "-s", inside="checkout")


def test_only_a_pull_request_saves_the_cache_and_no_earlier_verdict_outlives_a_failed_job(recorded, comments):
    repository = Repository(recorded)
    repository.push(1)
    code, log, used = run_action(recorded, "pull_request_target")
    assert (code, used) == (2, {}) and "Use pull_request" in log

    (repository.checkout / "api/capture.jsonl").unlink()  # so that it ends soon
    code, log, used = run_action(recorded, "workflow_run")
    assert code == 2 and "actions/upload-artifact" in used and "actions/cache/save" not in used and not comments.all

    repository.push(2)
    repository.git("remote", "set-url", "origin", str(recorded.folder / "nowhere"), inside="checkout")
    code, log, used = run_action(recorded)
    assert code == 2 and "fetch-depth: 0" in log
    assert "samewire: unverified" in comments.all[0]["body"] and not repository.builds()


def test_a_push_to_the_default_branch_is_judged_against_the_commit_before_it(recorded, comments):
    repository = Repository(recorded)
    last_but_one = repository.commit("first", 2)
    repository.commit("new", 2)
    repository.git("update-ref", f"refs/heads/{ODD}", "HEAD")
    repository.git("clone", "--branch", ODD, "origin", "checkout", inside=".")
    code, log, _ = run_action(recorded, "push", before=repository.base)
    assert code == 1 and repository.builds() == {"old", "new"} and not comments.all, log
    (repository.checkout / "api/capture.jsonl").unlink()  # so that it ends soon
    assert last_but_one in run_action(recorded, "push", before="0" * 40)[2]["actions/cache/restore"]["key"]


def test_the_gitlab_job_fails_and_comments(recorded, comments):
    job = yaml.safe_load(re.search(r"(?s)# \.gitlab-ci\.yml(.*?)```", (ROOT / "docs/guides/ci.md").read_text())[1])[
        "samewire"
    ]
    repository = Repository(recorded)
    repository.commit("new", 2)
    recorded.write("samewire/bin/samewire", '#!/bin/sh\nexec samewire "$@"\n').chmod(0o755)
    env = {"GITLAB_CI": "true", "COMMENT_TOKEN": TOKEN, "CI_MERGE_REQUEST_DIFF_BASE_SHA": repository.base}
    env["HOME"] = str(recorded.folder)
    for (script,), code in [(job["script"], 1), (job["after_script"], 0)]:
        ran = recorded.run("sh", "-ec", f"cd origin/api; {script.replace('tools/samewire', str(ROOT))}", env=env)
        assert ran.code == code, ran.output
    assert "samewire: diverged" in comments.all[0]["body"] and repository.builds() == {"old", "new"}
    for path in (job["artifacts"]["reports"]["junit"], *job["artifacts"]["paths"], *job["cache"]["paths"]):
        assert (recorded.folder / "origin/api" / path).exists()


@pytest.mark.parametrize("variables", [{"PULL_REQUEST": "5", "COMMIT": "abc"}, {"GITLAB_CI": "true"}])
def test_only_our_own_comment_is_updated_and_a_refusal_fails_nothing(project, comments, variables):
    def publish(report, token=TOKEN):
        words = [sys.executable, "-IS", ROOT / "action/comment.py", project.write("report.md", report)]
        ran = project.run(*words, env=variables | {"COMMENT_TOKEN": token})
        assert ran.code == 0 and TOKEN not in ran.output
        return ran.output

    for _ in range(100):  # a whole page
        comments.add(f"{MARKER} by a person", {"id": 8, "login": "ann"})
    comments.add("<!-- samewire report: other -->")
    others = [dict(each) for each in comments.all]
    assert publish(ODD) == "" and comments.all[101]["body"].endswith(f"\n\n{ODD}")
    assert publish("ü line\n" * 20_000) == ""
    comments.may_write = False
    assert "403" in publish("refused") and "not set" in publish("no token", token="")
    *rest, ours = comments.all
    assert rest == others and "cut short" in ours["body"] and ours["body"].endswith("ü line")
