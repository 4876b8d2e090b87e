"""URLs, taken apart so that their secrets stay out of everything shown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from tieout.errors import TieoutError

HIDDEN = "***"
_SECRET_NAME = "(?:pass|pwd|secret|token|key|credential|sig|odbc_connect)"
_SECRET_OPTION = re.compile(rf"(?i)([?&;:][\w.-]*{_SECRET_NAME}[\w.-]*=)(\{{[^}}]*\}}|[^&;#\s]*)")
_ORACLE_LOGIN = re.compile(r"(?i)^(jdbc:oracle:\w+:[^/@]*/)(.*)(?=@)")
_HOST = re.compile(r"(?:\[(?P<six>[^\]]*)\]|(?P<name>[^:]*))(?::(?P<port>\d{1,5}))?")
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^.]+)')
_STORES = frozenset(
    [
        "s3",
        "s3a",
        "gs",
        "gcs",
        "az",
        "abfs",
        "abfss",
        "adl",
        "hdfs",
        "webhdfs",
        "http",
        "https",
        "ftp",
        "sftp",
        "ssh",
        "smb",
        "file",
        "memory",
        "oci",
        "oss",
        "dbfs",
        "catalog",
    ]
)
_IN_A_FILE = ("sqlite", "duckdb")


@dataclass(frozen=True)
class Address:
    scheme: str
    """Without any +driver."""
    user: str | None
    password: str | None = field(repr=False)
    host: str | None
    port: int | None
    database: str
    options: Mapping[str, str] = field(repr=False)


def is_url(location: str) -> bool:
    return re.match(r"jdbc:|[A-Za-z][\w+]+://", location) is not None


def is_database(location: str) -> bool:
    return is_url(location) and scheme_of(location) not in _STORES


def scheme_of(url: str) -> str:
    return re.split("[+:]", url, maxsplit=1)[0].lower()


def is_in_a_file(url: str) -> bool:
    return scheme_of(url) in _IN_A_FILE


def split_part(location: str) -> tuple[str, str | None]:
    """A URL, and what follows its #. A # in a password is no such mark."""
    start = _password_span(location)[1]
    url, _, part = location[start:].partition("#")
    return location[:start] + url, part or None


def parse(url: str) -> Address:
    start, end = _password_span(url)
    rest = (url[: start - 1] + url[end:] if end else url).partition("://")[2]
    rest, _, query = rest.partition("?")
    authority, _, database = rest.partition("/")
    user, _, host = authority.rpartition("@")
    if (found := _HOST.fullmatch(host)) is None:
        raise TieoutError(
            f"The {scheme_of(url)} URL has no host and port that can be read. Write it like "
            f"{scheme_of(url)}://user:password@host:1234/database."
        )
    return Address(
        scheme_of(url),
        unquote(user) or None,
        unquote(url[start:end]) if end else None,
        unquote(found["six"] or found["name"] or "") or None,
        int(found["port"]) if found["port"] else None,
        unquote(database),
        dict(parse_qsl(query)),
    )


def label(location: str) -> str:
    """With no password and no options."""
    url, part = split_part(location)
    start, end = _password_span(url)
    bare = re.split(r"[?;]|:[\w.]+=", url[: start - 1] + url[end:] if end else url)[0]
    return bare + f"#{part}" * bool(part)


def with_secrets_as(url: str, name: str) -> str:
    """The URL with `name` where each secret was."""
    start, end = _password_span(url)
    bare = url[:start] + name + url[end:] if end else url
    return _SECRET_OPTION.sub(lambda found: found[1] + name, bare)


def name_parts(name: str) -> list[str]:
    """`finance."a.b"` as its parts."""
    found = [each.groups("") for each in _NAME_PART.finditer(name)]
    return [quoted.replace('""', '"') or "".join(rest) for quoted, *rest in found] or [name]


def secrets_in(url: str) -> set[str]:
    """Each as it is written, and as a driver may quote it."""
    start, end = _password_span(url)
    written = {url[start:end], *(found[2] for found in _SECRET_OPTION.finditer(url))} - {""}
    return written | {spell(each) for each in written for spell in (unquote, quote)}


def scrubbed(text: str, secrets: set[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # A short one would otherwise blank out parts of ordinary words.
        edge = r"\b" if len(secret) < 6 and secret.isalnum() else ""
        text = re.sub(edge + re.escape(secret) + edge, HIDDEN, text)
    return text


def _password_span(url: str) -> tuple[int, int]:
    """(0, 0) if there is none. People paste passwords with @, # and / in them unescaped."""
    if oracle := _ORACLE_LOGIN.match(url):
        return oracle.span(2)
    login = re.match(r"[^/]*//[^:/#?\[]*:", url)
    if login is None or is_in_a_file(url):
        return 0, 0
    rest = url[login.end() :]
    # After a port number, an @ further on belongs to an option or to a query.
    is_port = re.match(r"\d{1,5}(?:$|[/;?#](?:[^@]*$|[^@]*[?#;=\s]))", rest)
    # The password ends at the last @ that no option's value or query can hold.
    if is_port or not (password := re.match(r"[^@]*(?:@[^=\s'\"]*(?=@))?(?=@)", rest)):
        return 0, 0
    return login.end(), login.end() + password.end()
