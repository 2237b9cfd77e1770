import pytest

import samewire


def test_compare_starts_the_processes_of_each_build(session):
    def compared(fault, runs=1):
        return samewire.compare(
            session.capture, session.command(), session.command(fault), runs=runs, confirm=0, strict=False
        )

    same = compared("", runs=2)
    assert (same.verdict, same.old_runs.reproduced) == ("verified", 100), same
    assert compared("reverses").verdict == "diverged"
    with pytest.raises(samewire.Unverified, match=r"the new build: process 1 exited"):
        compared("dies")
