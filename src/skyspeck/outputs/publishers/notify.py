"""Messages to phones and inboxes, through Apprise."""

import logging
import re
import ssl
import time
from collections import deque
from collections.abc import Iterable
from copy import copy
from types import SimpleNamespace
from typing import Any, NamedTuple

import urllib3.util.ssl_
from apprise import Apprise, AppriseAsset, AppriseResult, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory
from apprise.plugins.email import NotifyEmail, smtp

from skyspeck.outputs.publishers.events import DeliveryError
from skyspeck.sources.certificates import client_context

TIMEOUT_S = 25.0
MENTION = re.compile(r"(?<!\w)@(?=[\w&!])")
"""Chat services would call everyone for a camera that is named `@everyone`."""
LEFT_OUT_PAUSES_S = 60.0, 300.0, 900.0
"""The pauses before retries to an address that alone failed. They outlast greylisting."""
MOST_LEFT_OUT = 20
PICTURE_WAITS = 2
"""A busy service is offered the picture this many more times, before the words go alone."""

_apprise_log = logging.getLogger("apprise")
_apprise_log.propagate = False  # Its messages may repeat a URL's secrets.
_apprise_log.setLevel(logging.DEBUG)  # It gives a mail server's answer only at this level.

# Apprise takes no TLS context, so its mail and HTTP clients are given our rules in this way.
vars(smtp)["ssl"] = SimpleNamespace(**vars(ssl) | {"create_default_context": client_context})
vars(urllib3.util.ssl_)["VERIFY_X509_STRICT"] = 0


class Message(NamedTuple):
    title: str
    body: str
    picture: bytes | None = None
    """It is a JPEG."""
    is_bad_news: bool = True


class BusyError(DeliveryError):
    """The service asks us to come back later, and has nothing against the message."""


class UnreachableError(DeliveryError):
    """The service does not answer, so its other addresses are not waited for too."""


class AccountError(UnreachableError):
    """The login is refused, and each further try brings a lockout nearer."""


class Address:
    """One mailbox, chat or topic."""

    def __init__(self, service: Any) -> None:
        self._apprise, self._times_busy = Apprise(service, asset=service.asset), 0

    def send(self, message: Message) -> bool:
        """If the picture fails, the words go alone. Returns whether the service took both."""
        try:
            self._notify(message)
        except DeliveryError as error:
            self._times_busy = self._times_busy + 1 if isinstance(error, BusyError) else 0
            is_worth_waiting = 0 < self._times_busy <= PICTURE_WAITS
            if not message.picture or is_worth_waiting or isinstance(error, AccountError):
                raise
            self.send(message._replace(picture=None))
            return False
        self._times_busy = 0
        return True

    def _notify(self, message: Message) -> None:
        picture = message.picture and AttachMemory(message.picture, "snapshot.jpg", "image/jpeg")
        with self._apprise.notify(
            MENTION.sub("@\N{ZERO WIDTH SPACE}", message.body),
            MENTION.sub("@\N{ZERO WIDTH SPACE}", message.title),
            NotifyType.WARNING if message.is_bad_news else NotifyType.INFO,
            NotifyFormat.TEXT,
            attach=picture or None,
            timeout=TIMEOUT_S,
            log_level=logging.DEBUG,
        ) as result:
            if not result:
                raise _failure(result)


class LeftOut(NamedTuple):
    """A message that some addresses of a URL still lack."""

    title: str
    body: str
    is_bad_news: bool
    places: list[int]
    """Where those addresses stand in the URL, from 0."""
    retries: int


class Retry(NamedTuple):
    left_out: LeftOut
    picture: bytes | None
    due_at: float


class Recipient:
    """One Apprise URL. Making it connects to nothing."""

    def __init__(self, url: str) -> None:
        # Without its icons, which a phone would fetch from an outside server.
        asset = AppriseAsset(
            app_id="Skyspeck", app_desc="Skyspeck", app_url="", image_url_mask="", image_url_logo=""
        )
        if (service := Apprise.instantiate(url, asset)) is None:
            raise ValueError(
                "expected a whole Apprise URL, such as ntfys://HOST/TOPIC or "
                "mailtos://USER:PASSWORD@HOST?to=ADDRESS"
            )
        self._addresses = list(map(Address, _one_for_each_address(service)))
        self._turns = deque(self._addresses)
        self._failures: dict[Address, DeliveryError] = {}
        self._retries: deque[Retry] = deque(maxlen=MOST_LEFT_OUT)

    @property
    def warning(self) -> str | None:
        """Names an address whose latest message failed, by its place, since URLs are secret."""
        for address, error in self._failures.items():
            number, count = self._addresses.index(address) + 1, len(self._addresses)
            return f"address {number} of its {count} fails: {error}"
        return None

    @property
    def left_out(self) -> list[LeftOut]:
        """What to give `resume` after a restart. The pictures are too large to be stored too."""
        return [retry.left_out for retry in self._retries]

    def resume(self, left_out: Iterable[LeftOut]) -> None:
        self._retries = deque((Retry(x, None, time.monotonic()) for x in left_out), MOST_LEFT_OUT)

    def send(self, message: Message) -> bool:
        """Raises only if no address took it. Returns whether those that did took the picture."""
        taken = self._offer(message, list(self._turns))
        if not taken:
            error, self._failures = self._failures[self._turns[0]], {}
            self._turns.rotate(-1)  # If only the first one hangs, the others still get their turn.
            raise error
        self._keep(message, list(self._failures), retries=0)
        return all(taken)

    def keep_up(self) -> None:
        """Offers an earlier message again to the addresses that missed it, and to no other."""
        if retry := next((x for x in self._retries if x.due_at <= time.monotonic()), None):
            self._retries.remove(retry)
            title, body, is_bad_news, places, retries = retry.left_out
            message = Message(title, body, retry.picture, is_bad_news)
            addresses = [x for place, x in enumerate(self._addresses) if place in places]
            self._offer(message, addresses)
            self._keep(message, [x for x in addresses if x in self._failures], retries + 1)

    def _keep(self, message: Message, addresses: list[Address], retries: int) -> None:
        if addresses and retries < len(LEFT_OUT_PAUSES_S):
            places = list(map(self._addresses.index, addresses))
            left_out = LeftOut(message.title, message.body, message.is_bad_news, places, retries)
            due_at = time.monotonic() + LEFT_OUT_PAUSES_S[retries]
            self._retries.append(Retry(left_out, message.picture, due_at))

    def _offer(self, message: Message, addresses: list[Address]) -> list[bool]:
        """For each address that took the message, whether it took the picture too."""
        taken = []
        for place, address in enumerate(addresses):
            try:
                taken.append(address.send(message))
                self._failures.pop(address, None)
            except UnreachableError as error:
                self._failures |= dict.fromkeys(addresses[place:], error)
                break
            except DeliveryError as error:
                self._failures[address] = error
        return taken


def _one_for_each_address(service: Any) -> list[Any]:
    """Apprise gives one verdict for a whole URL, which would hide who has the message."""
    if isinstance(service, NotifyEmail):
        service.targets += [(False, x) for x in sorted(service.cc | service.bcc)]
        service.cc, service.bcc = set(), set()
    for name in "targets", "topics", "channels":
        addresses = vars(service).get(name)
        if isinstance(addresses, list) and len(addresses) == len(service) > 1:
            singles = [copy(service) for _ in addresses]
            for single, address in zip(singles, addresses, strict=True):
                setattr(single, name, [address])
            return singles
    return [service]


def _failure(result: AppriseResult) -> DeliveryError:
    """Apprise tells the cause only in its log."""
    if result.timeout_count:
        return UnreachableError(f"no answer for {TIMEOUT_S:g} s")
    entries = list(result.logs())
    said = " ".join(x.message for x in entries if x.level != "DEBUG")
    raised = " ".join(x.message for x in entries if x.message.startswith("Socket Exception"))
    if reply := re.search(r"\(([45]\d\d), b?['\"]", raised):
        if reply[1] in ("530", "534", "535"):
            return AccountError(f"it refused the login ({reply[1]})")
        return (BusyError if reply[1] < "500" else DeliveryError)(f"it answered {reply[1]}")
    if http := re.search(r"(?:error|code|status)[=: ]+([45]\d\d)\b", said):
        return (BusyError if http[1] == "429" else DeliveryError)(f"it answered {http[1]}")
    if any("CERTIFICATE_VERIFY_FAILED" in x.message for x in entries):
        return UnreachableError("its certificate is not trusted")
    if "connection error" in said.lower():
        return UnreachableError("it cannot be reached")
    return DeliveryError("it did not take the message")
