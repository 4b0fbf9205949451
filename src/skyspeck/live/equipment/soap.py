"""SOAP requests to an ONVIF device, with the login that it asks for and its faults in words."""

import re
import secrets
import time
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha1
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.sax.saxutils import escape

import httpx

from skyspeck.core.errors import InputError, LoginError

NAMESPACES = {
    "device": "http://www.onvif.org/ver10/device/wsdl",
    "media": "http://www.onvif.org/ver10/media/wsdl",
    "media2": "http://www.onvif.org/ver20/media/wsdl",
    "ptz": "http://www.onvif.org/ver20/ptz/wsdl",
    "imaging": "http://www.onvif.org/ver20/imaging/wsdl",
}
ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?>'
    '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"'
    ' xmlns:tt="http://www.onvif.org/ver10/schema">{header}<s:Body>{body}</s:Body></s:Envelope>'
)
WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss"
LARGEST_ANSWER_BYTES = 8_000_000
CLOCK_TOLERANCE_S = 5
REFUSED = re.compile(r"not ?authori[sz]ed|FailedAuthentication", re.IGNORECASE)
"""A fault's subcode is `ter:NotAuthorized`, or WS-Security's own. Its words are the maker's."""


class FaultError(InputError):
    """The device answers, but does not do what it was asked."""


class Soap:
    """Logs in by HTTP Digest if the device challenges it, and otherwise by a WS-UsernameToken.

    It never tries both, so a wrong password costs the account one failure.
    """

    def __init__(self, client: httpx.Client, device_url: str, user: str, password: str) -> None:
        self.device_url = device_url
        self._client, self._user, self._password = client, user, password
        self._digest = httpx.DigestAuth(user, password) if user else None  # It keeps the challenge.
        self._signs = False
        self._clock_ahead_s = self._read_clock()

    @property
    def clock_complaint(self) -> str | None:
        if abs(ahead_s := self._clock_ahead_s) <= CLOCK_TOLERANCE_S:
            return None
        way = "ahead of" if ahead_s > 0 else "behind"
        return (
            f"its clock is {abs(ahead_s):,.0f} s {way} this machine's, which can make it "
            "refuse a right password; give it a time server (NTP)"
        )

    def call(self, url: str, service: str, operation: str, arguments: str = "") -> Element:
        """The answer's body, without namespaces. `arguments` is XML."""
        while True:
            reply, body = self._post(url, service, operation, arguments, logs_in=True)
            if reply.is_success and body is not None and body.find("Fault") is None:
                return body
            error = self._error_of(operation, reply, body)
            if not self._user or "Authorization" in reply.request.headers:
                raise error
            # Older devices refuse a request that has no token in all manner of ways.
            if not self._signs:
                self._signs = True
            elif not (isinstance(error, LoginError) and self._clock_has_stepped()):
                raise error

    def _post(
        self, url: str, service: str, operation: str, arguments: str = "", *, logs_in: bool
    ) -> tuple[httpx.Response, Element | None]:
        namespace = NAMESPACES[service]
        request = ENVELOPE.format(
            header=self._token() if logs_in and self._signs else "",
            body=f'<{operation} xmlns="{namespace}">{arguments}</{operation}>',
        )
        kind = f'application/soap+xml; charset=utf-8; action="{namespace}/{operation}"'
        auth, answer = self._digest if logs_in else None, bytearray()
        try:
            with self._client.stream(
                "POST", url, content=request, headers={"Content-Type": kind}, auth=auth
            ) as reply:
                deadline = time.monotonic() + (self._client.timeout.read or 0)
                for part in reply.iter_bytes():
                    answer += part
                    if len(answer) > LARGEST_ANSWER_BYTES or time.monotonic() > deadline:
                        raise InputError(f"its answer to {operation} is over 8 MB, or too slow")
        except (KeyError, NotImplementedError):  # From httpx, for a digest that it does not know.
            raise InputError("it asks for an unknown kind of digest; set MD5 or SHA-256") from None
        envelope = parse(bytes(answer))
        return reply, None if envelope is None else envelope.find("Body")

    def _token(self) -> str:
        """A WS-UsernameToken. It is signed with the time by the device's own clock."""
        nonce = secrets.token_bytes(16)
        now = datetime.fromtimestamp(time.time() + self._clock_ahead_s, UTC)
        created = f"{now:%Y-%m-%dT%H:%M:%SZ}"
        digest = b64encode(sha1(nonce + (created + self._password).encode()).digest()).decode()
        return (
            f'<s:Header><Security s:mustUnderstand="1" xmlns="{WSS}-wssecurity-secext-1.0.xsd">'
            f"<UsernameToken><Username>{escape(self._user)}</Username>"
            f'<Password Type="{WSS}-username-token-profile-1.0#PasswordDigest">{digest}</Password>'
            f'<Nonce EncodingType="{WSS}-soap-message-security-1.0#Base64Binary">'
            f"{b64encode(nonce).decode()}</Nonce>"
            f'<Created xmlns="{WSS}-wssecurity-utility-1.0.xsd">{created}</Created>'
            "</UsernameToken></Security></s:Header>"
        )

    def _read_clock(self) -> float:
        """The seconds by which it is ahead, or 0 if it does not tell."""
        _, body = self._post(self.device_url, "device", "GetSystemDateAndTime", logs_in=False)
        names = "Year", "Month", "Day", "Hour", "Minute", "Second"
        with suppress(ValueError, OverflowError):
            year, month, day, *clock = (int(text(body, f".//UTCDateTime//{x}")) for x in names)
            midnight = datetime(year, month, day, tzinfo=UTC).timestamp()
            return midnight + 3600 * clock[0] + 60 * clock[1] + clock[2] - time.time()
        return 0.0

    def _clock_has_stepped(self) -> bool:
        before, self._clock_ahead_s = self._clock_ahead_s, self._read_clock()
        return abs(self._clock_ahead_s - before) > CLOCK_TOLERANCE_S

    def _error_of(self, operation: str, reply: httpx.Response, body: Element | None) -> InputError:
        fault = "" if body is None else " ".join(body.itertext())
        if reply.status_code == httpx.codes.UNAUTHORIZED or REFUSED.search(fault):
            advice = self.clock_complaint or (
                "many cameras keep separate users for ONVIF, so check that it is one of them"
            )
            return LoginError(f"it refuses the user name or password; {advice}")
        if body is None:
            status = reply.status_code
            return FaultError(f"its answer to {operation} is not ONVIF (HTTP {status})")
        reason = text(body, "Fault/Reason/Text") or text(body, ".//Subcode/Value") or "no reason"
        return FaultError(f"it turns down {operation}: {reason[:200].rstrip('.')}")


def parse(xml: bytes) -> Element | None:
    """The XML without namespaces, which makers often get wrong, or None if it is not SOAP's."""
    if b"<!DOCTYPE" in xml:
        return None
    try:
        root = fromstring(xml.strip())
    except (ParseError, LookupError, ValueError):
        return None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text(element: Element | None, path: str) -> str:
    """The text at that path, fit to print. It is empty if it is missing."""
    found = "" if element is None else element.findtext(path, "")
    return "".join(filter(str.isprintable, " ".join(found.split())))


def number(written: str | None) -> float:
    """The number, or 0 if it is missing or not finite."""
    with suppress(ValueError):
        if abs(value := float(written or "")) < 1e12:
            return value
    return 0.0
