"""Events as HTTP POSTs."""

import logging
import ssl
import time
from collections.abc import Collection, Mapping
from email.utils import mktime_tz, parsedate_tz

import httpx

from skyspeck.outputs.publishers.events import (
    DeliveryError,
    Event,
    Kind,
    Publisher,
    RefusalError,
    as_json,
)
from skyspeck.sources.urls import with_escaped_login

TIMEOUT_S = 10.0
TRY_LATER = httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_EARLY, httpx.codes.TOO_MANY_REQUESTS
LONGEST_RETRY_AFTER_S = 600.0

logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each URL, whose path may be a token.


class Webhook(Publisher):
    """Any answer but 2xx is a failure. Redirects are not followed, since headers hold secrets."""

    def __init__(
        self, url: str, headers: Mapping[str, str], kinds: Collection[Kind], tls: ssl.SSLContext
    ) -> None:
        self._url, self._kinds = with_escaped_login(url), kinds
        self._client = httpx.Client(headers=headers, verify=tls, timeout=TIMEOUT_S)

    def wants(self, event: Event) -> bool:
        return event["event"] in self._kinds

    def send(self, event: Event) -> None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": event["id"]}
        try:
            # Streamed, so that a reply of any size is left unread.
            with self._client.stream(
                "POST", self._url, content=as_json(event), headers=headers
            ) as reply:
                # The server's own words are never shown, since they may repeat the URL.
                status = reply.status_code
                answer = f"it answered {status} {httpx.codes.get_reason_phrase(status)}"
                if reply.is_client_error and status not in TRY_LATER:
                    raise RefusalError(answer)
                if not reply.is_success:
                    raise DeliveryError(answer, _retry_after_s(reply.headers))
        except httpx.RemoteProtocolError:
            raise DeliveryError("it gave no HTTP answer") from None
        except httpx.HTTPError as error:
            raise DeliveryError(str(error) or type(error).__name__) from None


def _retry_after_s(headers: httpx.Headers) -> float:
    """The header holds seconds or a date, which is by the server's clock and not by ours."""
    text = headers.get("Retry-After", "")
    if date := parsedate_tz(text):
        now = parsedate_tz(headers.get("Date", ""))
        seconds = mktime_tz(date) - (mktime_tz(now) if now else time.time())
    else:
        seconds = float(text) if text.replace(".", "", 1).isdecimal() else 0.0
    return min(seconds, LONGEST_RETRY_AFTER_S)
