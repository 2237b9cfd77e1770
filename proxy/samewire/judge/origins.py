"""The server's own address, which differs between the recording and the replay wherever it is written."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit


def _dashed(authority: str) -> str:
    return re.sub(r"\W", "-", authority)


class Origins:
    def __init__(self, pairs: Mapping[str, str]) -> None:
        self._forms: dict[str, str] = {}
        self._whole: dict[str, str] = {}  # a bare host name is only taken as a whole value: it may be in an e-mail
        self._dashed: dict[str, str] = {}
        for old, new in pairs.items():
            if old == new or "://" not in old:
                continue
            before, after = urlsplit(old), urlsplit(new)
            plain = {old: new, f"//{before.netloc}": f"//{after.netloc}"}
            plain[old.replace("http", "ws", 1)] = new.replace("http", "ws", 1)
            if re.search(r":\d+\Z", before.netloc):
                plain[before.netloc] = after.netloc
            for source, result in plain.items():
                self._forms[source] = result
                self._forms[quote(source, safe="")] = quote(result, safe="")
                self._forms[source.replace("/", "\\/")] = result.replace("/", "\\/")
            self._whole[before.hostname or ""] = after.hostname or ""
            self._dashed[_dashed(before.netloc)] = _dashed(after.netloc)
        forms = "|".join(map(re.escape, sorted(self._forms, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:{forms})(?![\w-]|\.\w|(?::|%3A)\d)") if forms else None

    def live(self, text: str) -> str:
        if self._pattern and any(host in text for host in self._whole):
            return self._pattern.sub(lambda found: self._forms[found[0]], text)
        return text

    def same_host(self, old: str, new: str) -> bool:
        return self._whole.get(old.lstrip(".")) == new.lstrip(".")

    def cookie_name(self, name: str) -> str:
        for old, new in self._dashed.items():
            if name.endswith(old):
                return name.removesuffix(old) + new
        return self.live(name)
