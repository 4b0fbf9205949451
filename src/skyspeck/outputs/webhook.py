"""Events as HTTP POSTs."""

import ssl
from collections.abc import Collection, Mapping

import httpx

from skyspeck.outputs.events import DeliveryError, Event, Kind, Outlet, as_json
from skyspeck.sources.urls import with_escaped_login

TIMEOUT_S = 10.0


class Webhook(Outlet):
    """Any answer but 2xx is a failure. Redirects are not followed, since headers hold secrets."""

    def __init__(
        self, url: str, headers: Mapping[str, str], kinds: Collection[Kind], tls: ssl.SSLContext
    ) -> None:
        self._url, self._kinds = with_escaped_login(url), kinds
        self._client = httpx.Client(headers=headers, verify=tls, timeout=TIMEOUT_S)

    def send(self, event: Event) -> None:
        if event["event"] not in self._kinds:
            return
        headers = {"Content-Type": "application/json", "Idempotency-Key": event["id"]}
        try:
            # Streamed, so that a reply of any size is left unread.
            with self._client.stream(
                "POST", self._url, content=as_json(event), headers=headers
            ) as reply:
                if not reply.is_success:
                    raise DeliveryError(f"it answered {reply.status_code} {reply.reason_phrase}")
        except httpx.HTTPError as error:
            raise DeliveryError(str(error) or type(error).__name__) from None
