import threading

from samewire.replayer.pump import Pump


def test_a_wake_from_another_thread_runs_in_the_waiting_one():
    threads = []
    with Pump() as pump:
        pump.on_wake = lambda: threads.append(threading.current_thread())
        threading.Timer(0.01, pump.wake).start()
        assert pump.until(lambda: bool(threads), 30)
    assert threads == [threading.current_thread()]


def test_a_wait_of_no_time_still_polls_once():
    woken = []
    with Pump() as pump:
        pump.on_wake = lambda: woken.append(True)
        assert not pump.until(lambda: bool(woken), 0)
        pump.wake()
        assert pump.until(lambda: bool(woken), 0)


def test_waking_never_blocks_or_fails():
    with Pump() as pump:
        for _ in range(2000):
            pump.wake()
    pump.wake()
