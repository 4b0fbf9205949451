"""Addresses of cameras and of remote files, which often hold a password."""

import re
import zlib
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

# The password runs to the last @, since people type @ and / in it unescaped. An @ that comes after
# `host:port/...name=` is part of that value.
URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+://)"
    r"(?:(?![^:/?#@]*:\d+/[^@]*=)(?P<user>[^:/?#]*)(?::(?P<password>.*))?@(?=[^@/?#]+(?:[/?#]|$)))?"
    r"(?P<place>[^?#]*)(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)
SECRET_IN_PATH = re.compile(r"((?:pass(?:word|wd)?|pwd|token|key)=)[^&/;]*", re.IGNORECASE)
TOKEN = re.compile(r"[A-Za-z0-9_:=+%~-]{16,}")
WORD = re.compile(r"(?:[A-Za-z][a-z]{0,12}|[A-Z]{1,12})?\d{0,14}|\d{8}T\d{6}Z?|\d+p")
"""Matches a piece of an ordinary name, which a random token does not consist of."""


@dataclass(frozen=True, slots=True, repr=False)
class Endpoint:
    """A URL in parts, for libraries that take them singly."""

    scheme: str
    host: str
    port: int | None
    user: str | None
    password: str | None

    @classmethod
    def of(cls, url: str) -> "Endpoint":
        """Raises `ValueError`, whose message may quote a part of the password."""
        parts = urlsplit(with_escaped_login(url))
        user, password = (text and unquote(text) for text in (parts.username, parts.password))
        return cls(parts.scheme, parts.hostname or "", parts.port, user, password)


def is_url(location: object) -> bool:
    return isinstance(location, str) and URL.fullmatch(location) is not None


def without_secrets(url: str) -> str:
    """The URL without user, password, query or token. It still tells one camera from another."""
    parts = _split(url)
    host, slash, path = SECRET_IN_PATH.sub(r"\1***", parts["place"]).partition("/")
    return parts["scheme"] + host + slash + TOKEN.sub(_unless_words, path)


def origin_of(url: str) -> str:
    """The scheme, host and port alone, for a webhook, whose whole path may be its secret."""
    parts = _split(url)
    return parts["scheme"] + parts["place"].partition("/")[0]


def masked(text: str) -> str:
    """Hides any password, in case what was taken for a file's name is a mistyped URL."""
    return SECRET_IN_PATH.sub(r"\1***", re.sub(":.*@", ":***@", text))


def with_escaped_login(url: str) -> str:
    """The URL as FFmpeg needs it, whether or not the user escaped the password."""
    parts = _split(url)
    login = [quote(unquote(x), safe="") for x in parts.group("user", "password") if x is not None]
    return parts["scheme"] + ":".join(login) + "@" * bool(login) + parts["place"] + parts["query"]


def _unless_words(segment: re.Match[str]) -> str:
    """Replaces a token with its checksum, so that two streams keep two names."""
    pieces = re.split(r"[-_:=+~]|%20|(?<=[a-z\d]{3})(?=[A-Z][a-z]{2})", segment[0])
    if "=" in segment[0][:-2] or all(map(WORD.fullmatch, pieces)):
        return segment[0]
    return f"***{zlib.crc32(segment[0].encode()) % 0x10000:04x}"


def _split(url: str) -> re.Match[str]:
    parts = URL.fullmatch(url)
    if parts is None:
        raise ValueError("not a URL")
    return parts
