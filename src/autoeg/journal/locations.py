"""A store's location: a path, or a Redis URL.

People paste passwords unescaped, so all up to a URL's last "@" counts as secret. A general URL parser
would end the password at a "/", "?" or "#", and quote the rest in its errors as a host or a port.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, cast
from urllib.parse import unquote

from autoeg.errors import InvalidInput
from autoeg.limits import check_name

Mode = Literal["standalone", "sentinel", "cluster"]
FORMS: dict[Mode, str] = {
    "standalone": "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]",
    "sentinel": "redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,...]/NAME[/DB]",
    "cluster": "redis+cluster://[[USER]:PASSWORD@]HOST[:PORT][,...]",
}
TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_OPTIONS = ("prefix", "replicas", "db", "username", "password", "sentinel_username", "sentinel_password")
_SCHEME = r"(?:unix|(?:redis|valkey)(?P<tls>s)?(?:\+(?P<mode>sentinel|cluster))?)"
_URL = re.compile(
    rf"(?P<scheme>{_SCHEME})://(?:(?P<login>.*)@)?(?P<hosts>[^/?]*)(?P<path>[^?]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?")
_AT_IN_OPTION = re.compile(r"[?&]\w*password=.*@", re.IGNORECASE)


def is_url(location: str) -> bool:
    """True for a mistyped one too, which would otherwise become a folder with a password in its name."""
    mistyped = rf"\s*(?:{_SCHEME}(?::|//)|[^/]*:[^/]*@|[\w.-]+:[0-9]+\s*$)"
    return "://" in location or bool(re.match(mistyped, location, re.IGNORECASE))


def redact(location: str) -> str:
    """`location` without its passwords."""
    if not is_url(location):
        return location
    try:
        RedisUrl.parse(location)
    except InvalidInput:
        return "***"
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=://)([^:@]*:)?.*@", r"\1***@", location))


def part_of(location: str, name: str) -> str:
    """The location of a part of a store, with journals of its own."""
    if not is_url(location):
        return location if location == ":memory:" else str(Path(location, name))
    url = RedisUrl.parse(location)
    prefix = f"{url.options['prefix']}-{name}" if "prefix" in url.options else name
    # Of an option that is given twice, the last counts.
    return f"{location.strip()}{'&' if '?' in location.rpartition('@')[2] else '?'}prefix={prefix}"


@dataclass(frozen=True)
class RedisUrl:
    shown: str
    mode: Mode
    tls: bool
    hosts: list[tuple[str, int]]
    name: str
    """Of Sentinel's primary; or, without hosts, a socket's path."""
    db: int
    replicas: int
    prefix: str
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "RedisUrl":
        """Its errors quote nothing, since any part of a mistyped URL may be the password."""
        url = _URL.fullmatch(text.strip())
        if not url:
            raise _refusal(f"write {', or '.join(FORMS.values())}")
        if _AT_IN_OPTION.search(text):
            raise _refusal('write "@" as %40 in a password option')
        mode = cast(Mode, (url["mode"] or "standalone").lower())
        options = _options(url["query"] or "", url["login"] or "", tls=bool(url["tls"]))
        place = _socket(url) if url["scheme"].lower() == "unix" else _servers(url, mode)
        if place is None:
            raise _refusal(f"write {FORMS[mode]}")
        hosts, name, db = place
        numbers = options.get("db", db or "0"), options.get("replicas", "0" if mode == "standalone" else "1")
        if not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
            raise _refusal("db and replicas are whole numbers")
        if mode == "cluster" and int(numbers[0]):
            raise _refusal("a cluster has only database 0")
        shown = f"{url['scheme']}://{url['hosts']}{url['path']}"
        prefix = check_name("the store's prefix", options.get("prefix", "default"))
        return cls(
            shown, mode, bool(url["tls"]), hosts, name, int(numbers[0]), int(numbers[1]), prefix, options
        )


def _refusal(advice: str) -> InvalidInput:
    return InvalidInput(f"the store is neither a path nor a valid Redis URL: {advice}")


def _options(query: str, login: str, tls: bool) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    options = {name: unquote(value) for name, _, value in pairs}
    if not options.keys() <= {*_OPTIONS, *TLS_OPTIONS}:
        raise _refusal(f"an option is none of {', '.join((*_OPTIONS, *TLS_OPTIONS))}")
    if not tls and options.keys() & TLS_OPTIONS:
        raise _refusal("the ssl_ options need rediss in place of redis")
    username, password = login.split(":", 1) if ":" in login else ("", login)
    given = {"username": unquote(username), "password": unquote(password)}
    return options | {name: value for name, value in given.items() if value}


_Place = tuple[list[tuple[str, int]], str, str]


def _socket(url: re.Match[str]) -> _Place | None:
    return ([], unquote(url["path"]), "") if url["path"] and not url["hosts"] else None


def _servers(url: re.Match[str], mode: Mode) -> _Place | None:
    hosts = []
    for text in url["hosts"].split(","):
        host = _HOST.fullmatch(text.strip())
        if not host or not 0 < (port := int(host[3] or (26379 if mode == "sentinel" else 6379))) < 2**16:
            return None
        hosts.append((host[1] or host[2], port))
    name = r"/([\w.-]+)" if mode == "sentinel" else "()"
    path = re.fullmatch(rf"{name}(?:/([0-9]*))?/?", url["path"])
    return (hosts, path[1], path[2]) if path and (mode != "standalone" or len(hosts) == 1) else None
