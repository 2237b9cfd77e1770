"""Reads what all runs of one capture share."""

from collections.abc import Mapping
from pathlib import Path

from samewire.judge.offline import admitted
from samewire.replayer.credentials import by_tag_id, misnamed
from samewire.rules import Redaction
from samewire.vault import Vault, supplied_secrets


class LoadedCapture:
    """A capture with its plan, and the secrets that were supplied for it."""

    def __init__(self, path: Path, environ: Mapping[str, str], allow_best_effort: bool) -> None:
        self.path = path
        self.reader, self.plan = admitted(path, allow_best_effort)
        # The reader works these out anew on each pass.
        self.escapes, self.digest = list(self.reader.escapes), self.reader.digest
        self.header, self.origins_by_run = self.reader.headers[-1], list(self.reader.origins)
        supplied = supplied_secrets(environ)
        self.supplied, self.warnings = by_tag_id(supplied, self.plan.needs), misnamed(supplied, self.plan.needs)
        self.blank_vault = Vault(Redaction.from_lines(self.header.redaction), self.supplied)
        self.has_key = False  # whether `blank_vault` has the key that the capture's tags were made with

    def share_secrets_with(self, source: "LoadedCapture") -> None:
        """Makes this capture, a baseline of `compare`, use the secrets of the capture that it was made from.

        Every run copies the empty vault, and with it the key that tags are made with. So one secret has one tag in all
        runs. The baseline has the same steps as its source, so sessions and the names of credentials stay as they are.
        """
        self.supplied, self.warnings, self.blank_vault = source.supplied, source.warnings, source.blank_vault
        self.has_key = True
        known = {need.tag_id: need for need in source.plan.needs}
        self.plan.needs = [known.get(need.tag_id, need) for need in self.plan.needs]
        self.plan.session_of = source.plan.session_of
