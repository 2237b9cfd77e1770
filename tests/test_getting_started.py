"""The commands of docs/getting-started.md, in one shell, print what the page shows."""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path

from support import free_port
from support.processes import PATIENCE

PAGE = (Path(__file__).parents[1] / "docs/getting-started.md").read_text()


def test_the_page_gets_green_catches_the_wrong_row_and_accepts_the_new_field(project):
    """The first block installs the wheel, which `test_install.py` covers."""
    _, *blocks = re.findall(r"(?s)```sh\n(.*?)```", PAGE)
    script = "".join(blocks).replace("8000", "{shop}").replace("8080", str(free_port()))
    script = script.replace("{shop}", str(free_port()))
    with project.started("sh", "-ec", script, start_new_session=True) as shell:
        try:
            stdout, stderr = shell.communicate(timeout=PATIENCE)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # a failure leaves the shop and the recorder running
    assert shell.returncode == 0, stdout + stderr

    unread = stdout
    for line in "".join(re.findall(r"(?s)```text\n(.*?)```", PAGE)).splitlines():
        assert line in unread, stdout
        unread = unread[unread.index(line) + len(line) :]
