"""Small runs of what benchmarks/recorder_limits.py runs at full size."""

import sys

import pytest

from support import strain

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory and CPU are read from /proc")


def test_every_answered_request_of_32_clients_is_stored_once_and_no_token_is(project):
    strain.many_tokens(project, tokens=256)


@pytest.mark.parametrize("check", [strain.large_download, strain.gzip_bomb, strain.huge_event])
def test_what_is_over_the_body_limit_reaches_the_client_whole_and_is_kept_as_a_digest(project, check):
    check(project, megabytes=20)


def test_a_killed_recorder_loses_no_answer_that_a_client_got(project):
    strain.kills(project, times=2)
