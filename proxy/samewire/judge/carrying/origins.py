"""The server's own address and folder, which differ between the recording and the replay wherever they are written."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit


class Origins:
    def __init__(self, pairs: Mapping[str, str]) -> None:
        """`pairs` maps each recorded origin or folder to the live one."""
        self._spellings: dict[str, str] = {}
        # A bare host name counts only as a whole value, since it may also be part of an e-mail address.
        self._hosts: dict[str, str] = {}
        self._dashed: dict[str, str] = {}  # as in the name of a cookie
        for old, new in pairs.items():
            if old != new and "://" in old:
                self._add(old, new)
            elif old != new and old.startswith("/"):
                self._add_folder(PurePosixPath(old), PurePosixPath(new))
        choices = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:{choices})(?![\w-]|\.\w|(?::|%3A)\d)")

    def _add(self, old: str, new: str) -> None:
        before, after = urlsplit(old), urlsplit(new)
        plain = {
            old: new,
            old.replace("http", "ws", 1): new.replace("http", "ws", 1),
            f"//{before.netloc}": f"//{after.netloc}",
        }
        if re.search(r":\d+\Z", before.netloc):
            plain[before.netloc] = after.netloc
        for recorded, live in plain.items():
            self._spellings[recorded] = live
            self._spellings[quote(recorded, safe="")] = quote(live, safe="")
            self._spellings[recorded.replace("/", "\\/")] = live.replace("/", "\\/")
        self._hosts[before.hostname or ""] = after.hostname or ""
        self._dashed[re.sub(r"\W", "-", before.netloc)] = re.sub(r"\W", "-", after.netloc)

    def _add_folder(self, old: PurePosixPath, new: PurePosixPath) -> None:
        """For `/tmp/x/api` and `/repo/api`, this pairs `/tmp/x` with `/repo`, which hold the rest of the builds."""
        while old.name == new.name and len(old.parts) > 3 and len(new.parts) > 2:
            old, new = old.parent, new.parent
        self._spellings[str(old)] = self._hosts[str(old)] = str(new)

    def live(self, text: str) -> str:
        """Returns the text with the live address in place of the recorded one."""
        if any(map(text.__contains__, self._hosts)):
            return self._pattern.sub(lambda found: self._spellings[found[0]], text)
        return text

    def same_host(self, old: str, new: str) -> bool:
        return self._hosts.get(old.lstrip(".")) == new.lstrip(".")

    def cookie_name(self, name: str) -> str:
        """Returns the live name of a cookie that is named after the server."""
        for old, new in self._dashed.items():
            if name.endswith(old):
                return name.removesuffix(old) + new
        return self.live(name)
