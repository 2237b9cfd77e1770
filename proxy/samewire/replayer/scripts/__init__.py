"""`--script FILE`: ordinary mitmproxy scripts, which can change each request and supply credentials."""

from samewire.replayer.scripts.hooks import ScriptNeed, Scripts

__all__ = ["ScriptNeed", "Scripts"]
