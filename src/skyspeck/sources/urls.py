"""Addresses of cameras and of remote files, which often hold a password."""

import re
from urllib.parse import quote, unquote

# The password runs to the last @ before the query, since people type @ and / in it unescaped.
URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+://)"
    r"(?:(?P<user>[^:/?#]*)(?::(?P<password>.*))?@(?=[^@/?#]+(?:[/?#]|$)))?"
    r"(?P<place>[^?#]*)(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)
SECRET_IN_PATH = re.compile(r"((?:pass(?:word|wd)?|pwd|token|key)=)[^&/;]*", re.IGNORECASE)


def is_url(location: object) -> bool:
    return isinstance(location, str) and URL.fullmatch(location) is not None


def without_secrets(url: str) -> str:
    """Fit to show: no user, password or query."""
    parts = _split(url)
    return parts["scheme"] + SECRET_IN_PATH.sub(r"\1***", parts["place"])


def with_escaped_login(url: str) -> str:
    """Fit for FFmpeg, whether or not the user escaped the password."""
    parts = _split(url)
    login = [quote(unquote(x), safe="") for x in parts.group("user", "password") if x is not None]
    return parts["scheme"] + ":".join(login) + "@" * bool(login) + parts["place"] + parts["query"]


def _split(url: str) -> re.Match[str]:
    parts = URL.fullmatch(url)
    if parts is None:
        raise ValueError("not a URL")
    return parts
