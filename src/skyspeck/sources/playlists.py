"""Fetches HLS over TLS, since FFmpeg checks a playlist's certificate but not its segments'."""

import re
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException, HTTPResponse
from io import BytesIO
from urllib import request
from urllib.error import HTTPError

import av

from skyspeck.core.errors import InputError
from skyspeck.sources.certificates import Trust, connect_trusted, refusal
from skyspeck.sources.urls import Endpoint, is_url, origin_of, with_escaped_login, without_secrets

LARGEST_SEGMENT_BYTES = 256_000_000
FORMATS_BUT_PLAYLISTS = ",".join(av.formats_available - {"concat", "dash", "hls"})
"""For FFmpeg's `format_whitelist`, which stops it before it asks for a playlist's first segment."""


def is_https(location: object) -> bool:
    return is_url(location) and str(location).lower().startswith("https:")


class SegmentFetcher:
    """Gets each file that FFmpeg asks for, from none but a trusted server."""

    def __init__(self, url: str, trust: Trust, timeout_s: float) -> None:
        self.address = re.sub(r"(?<=://)[^/]*@", "", with_escaped_login(url), count=1)
        """The playlist's address, without the login."""
        self.problem: str | None = None
        """Why the last file that failed did so. FFmpeg sees only that it is empty."""
        self.is_login_refused = False
        self._trust, self._timeout_s = trust, timeout_s
        self._moved: dict[str, str] = {}
        """The new folder of each playlist that was redirected, by its old one."""
        self._redirected: set[str] = set()

        class Connection(HTTPConnection):
            default_port = 443

            def __init__(self, host: str, **_: object) -> None:
                super().__init__(host)
                self._place = host

            def connect(self) -> None:
                self.sock = connect_trusted(f"https://{self._place}", trust, timeout_s)

        class Handler(request.HTTPSHandler):
            def https_open(self, asked: request.Request) -> HTTPResponse:
                return self.do_open(Connection, asked)

        try:
            server = Endpoint.of(url)
        except ValueError:
            raise InputError(f"{without_secrets(url)}: its host or port is not valid") from None
        logins = request.HTTPPasswordMgrWithDefaultRealm()
        if server.user is not None:
            logins.add_password(None, origin_of(url), server.user, server.password or "")
        # A bare opener, which cannot open file: or plain http: addresses.
        self._opener = request.OpenerDirector()
        for handler in (
            Handler(),
            request.UnknownHandler(),
            request.HTTPDigestAuthHandler(logins),
            request.HTTPBasicAuthHandler(logins),
            request.HTTPCookieProcessor(),
            request.HTTPRedirectHandler(),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            self._opener.add_handler(handler)

    def __call__(self, url: str, _flags: int, options: Mapping[str, str]) -> BytesIO:
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        # FFmpeg is not told of a redirection, and looks for segments beside the old address.
        old = max(filter(url.startswith, self._moved), key=len, default=None)
        asked = url
        if old and url not in self._redirected:
            asked = self._moved[old] + url.removeprefix(old)
        try:
            with self._opener.open(request.Request(asked, headers=headers)) as reply:
                content = reply.read(LARGEST_SEGMENT_BYTES)
                if content.startswith(b"#EXTM3U") and _folder(reply.url) != _folder(asked):
                    self._moved[_folder(url)] = _folder(reply.url)
                    self._redirected.add(url)
                return BytesIO(content)
        except (OSError, ValueError, HTTPException) as error:
            # Only an OSError is sure not to quote the address.
            cause = str(error) if isinstance(error, OSError) else "its answer cannot be read"
            if "certificate" in cause:
                cause = refusal(asked, self._trust, self._timeout_s) or cause
            self.problem = cause
            self.is_login_refused = isinstance(error, HTTPError) and error.code == 401
            return BytesIO()


def _folder(url: str) -> str:
    return f"{url.partition('?')[0].rpartition('/')[0]}/"
