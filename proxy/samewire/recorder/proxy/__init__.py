"""Records what passes through mitmproxy: as an addon under mitmdump, or as `samewire record`."""

from samewire.recorder.proxy.addon import Recorder
from samewire.recorder.proxy.command import run

__all__ = ["Recorder", "run"]
