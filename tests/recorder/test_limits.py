"""Small runs of what benchmarks/recorder_limits.py runs at full size."""

import sys

import pytest

from support import Server, send, strain

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory and CPU are read from /proc")


def test_every_answered_request_of_32_clients_is_stored_once_and_no_token_is(project):
    strain.many_tokens(project, tokens=256)


@pytest.mark.parametrize("check", [strain.large_download, strain.gzip_bomb, strain.huge_event])
def test_what_is_over_the_body_limit_reaches_the_client_whole_and_is_kept_as_a_digest(project, check):
    check(project, megabytes=20)


def test_a_large_answer_is_freed_once_it_has_passed(project):
    body = b"let a = 1;\n" * (400 << 10)
    script = b"HTTP/1.1 200 OK\r\nContent-Type: text/javascript\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    with Server(lambda _: script) as server, project.recording(server.url) as recording:
        peaks = []
        for _ in range(50):
            assert send(recording.port, "GET /app.js").body == body
            peaks.append(strain.peak_memory(recording.process.pid))
    assert peaks[-1] - peaks[4] < 100  # 45 bodies take 200 MB


def test_a_killed_recorder_loses_no_answer_that_a_client_got(project):
    strain.kills(project, times=2)
