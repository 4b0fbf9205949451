"""Events as HTTP POSTs."""

import json
import logging
import re
import ssl
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

import httpx
from pydantic import JsonValue

from skyspeck.outputs.publishers.events import (
    DeliveryError,
    Event,
    Kind,
    Publisher,
    RefusalError,
    as_json,
)
from skyspeck.outputs.publishers.templates import escaping_for, filled_json, filled_text, for_url
from skyspeck.sources.urls import with_escaped_login

TIMEOUT_S = 10.0
TRY_LATER = httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_EARLY, httpx.codes.TOO_MANY_REQUESTS
LONGEST_RETRY_AFTER_S = 600.0
SIGN_IN_PAUSE_S = 120.0
"""The pause after a refused login, since servers lock an account that keeps failing."""
LARGEST_SESSION_BYTES = 65_536
JSON = "application/json"

logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each URL, whose path may be a token.


class Request(NamedTuple):
    """What is sent for each event."""

    url: str
    headers: Mapping[str, str] = {}
    body: JsonValue = None
    """A template, which makes the URL one too. Without it the event itself is sent."""
    sign_in: tuple[str, Mapping[str, Any]] | None = None
    """A path on the same server, and the JSON for which it gives a session."""
    server_name: str = ""

    def filled(self, event: Event) -> tuple[str, str, bytes]:
        """The URL, the content's type and the content."""
        url = with_escaped_login(self.url)
        if self.body is None:
            return url, JSON, as_json(event)
        url = filled_text(url, event, for_url)
        if not isinstance(self.body, str):
            return url, JSON, json.dumps(filled_json(self.body, event)).encode()
        kind = httpx.Headers(self.headers).get("Content-Type", "text/plain")
        return url, kind, filled_text(self.body, event, escaping_for(kind)).encode()


class Webhook(Publisher):
    """Any answer but 2xx is a failure. Redirects are not followed, since headers hold secrets."""

    def __init__(
        self,
        request: Request,
        tls: ssl.SSLContext,
        kinds: Collection[Kind],
        cameras: Collection[str] = (),
    ) -> None:
        self._request, self._kinds, self._cameras = request, kinds, set(cameras)
        self._client = httpx.Client(headers=request.headers, verify=tls, timeout=TIMEOUT_S)
        self._has_session = False

    def wants(self, event: Event) -> bool:
        cameras = event.get("cameras") or [event["camera"]]
        is_ours = not self._cameras or not self._cameras.isdisjoint(cameras)
        return is_ours and event["event"] in self._kinds

    def send(self, event: Event) -> None:
        url, kind, content = self._request.filled(event)
        if is_new_session := bool(self._request.sign_in and not self._has_session):
            self._sign_in(url)
        headers = {"Content-Type": kind, "Idempotency-Key": event["id"]}
        with self._posted(url, content, headers) as reply:
            if reply.status_code == httpx.codes.UNAUTHORIZED:
                self._has_session = False
        if self._request.sign_in and not (self._has_session or is_new_session):
            self.send(event)  # The session had run out.
        elif reply.is_client_error and reply.status_code not in TRY_LATER:
            raise RefusalError(_answer(reply))
        elif not reply.is_success:
            raise DeliveryError(_answer(reply), _retry_after_s(reply.headers))

    def _sign_in(self, url: str) -> None:
        """The session is the answer's `token`, or else its cookie, which the client keeps."""
        assert self._request.sign_in
        path, login = self._request.sign_in
        self._client.headers.pop("Authorization", None)
        url = str(httpx.URL(url).copy_with(raw_path=path.encode()))
        with self._posted(url, json.dumps(login).encode(), {"Content-Type": JSON}) as reply:
            if not reply.is_success:
                pause_s = SIGN_IN_PAUSE_S * reply.is_client_error
                raise DeliveryError(f"signing in failed: {_answer(reply)}", pause_s)
            answer = next(reply.iter_bytes(LARGEST_SESSION_BYTES), b"")
        with suppress(ValueError, KeyError, TypeError):
            if token := re.fullmatch(r"[!-~]+", json.loads(answer)["token"]):
                self._client.headers["Authorization"] = f"Bearer {token[0]}"
        self._has_session = True

    @contextmanager
    def _posted(
        self, url: str, content: bytes, headers: dict[str, str]
    ) -> Iterator[httpx.Response]:
        """Streams the reply, so that a body of any size is left unread."""
        name = {"sni_hostname": self._request.server_name or None}
        try:
            with self._client.stream(
                "POST", url, content=content, headers=headers, extensions=name
            ) as reply:
                yield reply
        except httpx.RemoteProtocolError:
            raise DeliveryError("it gave no HTTP answer") from None
        except httpx.HTTPError as error:
            raise DeliveryError(str(error) or type(error).__name__) from None


def _answer(reply: httpx.Response) -> str:
    """The server's own words are never shown, since they may repeat the URL."""
    return f"it answered {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}"


def _retry_after_s(headers: httpx.Headers) -> float:
    """The header holds seconds or a date, which is by the server's clock and not by ours."""
    text = headers.get("Retry-After", "")
    if date := parsedate_tz(text):
        now = parsedate_tz(headers.get("Date", ""))
        seconds = mktime_tz(date) - (mktime_tz(now) if now else time.time())
    else:
        seconds = float(text) if text.replace(".", "", 1).isdecimal() else 0.0
    return min(seconds, LONGEST_RETRY_AFTER_S)
