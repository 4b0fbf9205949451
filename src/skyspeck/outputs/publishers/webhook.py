"""Events as HTTP POSTs."""

import ssl
from collections.abc import Collection, Mapping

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
                answer = f"it answered {reply.status_code} {reply.reason_phrase}"
                if reply.is_client_error and reply.status_code not in TRY_LATER:
                    raise RefusalError(answer)
                if not reply.is_success:
                    raise DeliveryError(answer)
        except httpx.HTTPError as error:
            raise DeliveryError(str(error) or type(error).__name__) from None
