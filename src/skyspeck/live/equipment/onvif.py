"""A connection to a camera's ONVIF services, whose failures are told in plain words."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import httpx
from onveef import OnvifClient, envelopes, exceptions, parsers

from skyspeck.core.errors import InputError, LoginError
from skyspeck.sources.certificates import Trust, checked, client_context, is_tls, refusal
from skyspeck.sources.urls import Endpoint

DEVICE_SERVICE = "/onvif/device_service"
CLOCK_TOLERANCE_S = 5


class Device(OnvifClient):
    def get_system_date_time(self) -> dict[str, Any]:
        """Without a login, which is signed with the time and so fails if the clocks differ."""
        body = envelopes.device_get_system_date_time()
        operation = "GetSystemDateAndTime"
        xml = self.call(service="device", operation=operation, body_inner=body, require_auth=False)
        return parsers.parse_system_datetime(xml)

    def clock_complaint(self) -> str | None:
        with suppress(exceptions.OnvifError, KeyError, ValueError):
            its_time = datetime(**self.get_system_date_time()["UTCDateTime"], tzinfo=UTC)
            if abs(ahead_s := its_time.timestamp() - time.time()) > CLOCK_TOLERANCE_S:
                way = "ahead of" if ahead_s > 0 else "behind"
                return (
                    f"its clock is {abs(ahead_s):,.0f} s {way} this machine's, which can make it "
                    "refuse a right password; give it a time server (NTP)"
                )
        return None


@contextmanager
def connected(url: str, trust: Trust, timeout_s: float) -> Iterator[Device]:
    """`url` holds the login. Raises `InputError` for whatever goes wrong inside."""
    with checked(url, trust, timeout_s) as (address, _):
        login, parts = Endpoint.of(address), urlsplit(address)
        path = parts.path if parts.path.strip("/") else DEVICE_SERVICE
        tls = client_context(trust.authorities) if is_tls(address) else False
        device = Device(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}",
            username=login.user or "",
            password=login.password or "",
            timeout_s=timeout_s,
            retries=0,
            verify_tls=tls,
            transport=httpx.HTTPTransport(verify=tls),  # With one of these, no proxy is used.
        )
        with device:
            try:
                device.get_device_information()  # Its search for services hides a wrong login.
                yield device
            except exceptions.OnvifAuthError:
                advice = device.clock_complaint() or (
                    "many cameras keep separate users for ONVIF, so check that it is one of them"
                )
                raise LoginError(f"it refuses the user name or password; {advice}") from None
            except exceptions.OnvifTimeoutError:
                raise InputError(f"it does not answer within {timeout_s:g} s") from None
            except exceptions.OnvifTransportError as error:
                cause = refusal(url, trust, timeout_s) if is_tls(url) else None
                raise InputError(cause or _unreachable(error)) from None
            except exceptions.OnvifError as error:
                raise InputError(str(error).rstrip(".")) from None


def _unreachable(error: Exception) -> str:
    cause = str(error.__cause__ or error).rpartition("] ")[2].rstrip(".")
    return f"it cannot be reached ({cause}); check the address and port, and that ONVIF is on"
