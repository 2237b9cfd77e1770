"""A PostgreSQL URL, as the user's framework spells it. No message quotes it, since it can hold a password."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from psycopg import pq

from samewire.model.errors import Unverified

_HOST = r"(?:\[[^\]/@]*\]|[^:,/?@\[\]]*)(?::[0-9]+)?"
_URL = re.compile(
    rf"(?P<scheme>[^/]+://)(?P<login>[^/?]*@)?(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<query>[^=@]*(?:=.*)?))?"
)


@dataclass(frozen=True)
class Address:
    """The parts of a URL, still percent-encoded."""

    scheme: str
    login: str = field(repr=False)
    hosts: str
    database: str
    query: str = field(repr=False)

    @staticmethod
    def parse(url: str) -> "Address":
        match = _URL.fullmatch(url.strip())
        if not match or "%00" in url:  # libpq would drop all that follows a zero, and go to its default server
            raise Unverified(
                "the URL is not like postgresql://USER:PASSWORD@HOST:PORT/DATABASE; "
                "in a password, write / as %2F, ? as %3F and @ as %40"
            )
        return Address(**match.groupdict(""))

    def url(self) -> str:
        return f"{self.scheme}{self.login}{self.hosts}/{self.database}" + (f"?{self.query}" if self.query else "")

    def keywords(self) -> dict[str, str]:
        """Returns what libpq needs to connect. What only a framework knows, such as `?pool=5`, is left out."""
        user, _, password = self.login.removesuffix("@").partition(":")
        hosts = [re.split(r":(?=[0-9]+$)", host) for host in self.hosts.split(",")]
        encoded = {
            "user": user,
            "password": password,
            "host": ",".join(host[0].strip("[]") for host in hosts),
            "port": ",".join("".join(host[1:]) for host in hosts),
            "dbname": self.database,
            **self._parameters(),
        }
        if encoded.get("ssl") in ("true", "1", "require") or encoded.get("sslmode") == "no-verify":
            encoded["sslmode"] = encoded.get("sslmode", "require").replace("no-verify", "require")
        known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
        return {key: unquote(value) for key, value in encoded.items() if value and key in known}

    def secrets(self) -> list[str]:
        spelled = [value for key, value in self._parameters().items() if "password" in key or "secret" in key]
        spelled.append(self.login.removesuffix("@").partition(":")[2])
        return [secret for secret in {*spelled, *map(unquote, spelled)} if secret]

    def of_database(self, name: str) -> "Address":
        return replace(self, database=name, query=self._query_without("dbname", "database"))

    def at(self, host: str, port: int) -> "Address":
        """Returns the address on another host, which may be the folder of a socket."""
        query = self._query_without("host", "hostaddr", "port")
        if not host.startswith("/"):
            return replace(self, hosts=f"{host}:{port}", query=query)
        if unquote(self.hosts).startswith("/"):
            return replace(self, hosts=f"{quote(host, safe='')}:{port}", query=query)
        hosts = re.sub(r":[0-9]+$", "", self.hosts)
        return replace(self, hosts=hosts, query=f"{query}&host={quote(host)}&port={port}".lstrip("&"))

    def _parameters(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self.query.split("&"))
        return {unquote(key): value for key, _, value in pairs}

    def _query_without(self, *keys: str) -> str:
        return "&".join(pair for pair in self.query.split("&") if unquote(pair.partition("=")[0]) not in keys)
