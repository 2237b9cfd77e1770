"""Turns what passes through mitmproxy into a capture. Whatever fails, traffic goes on and nothing plain is written."""

from samewire.recorder.addon import Recorder
from samewire.recorder.master import run

__all__ = ["Recorder", "run"]
