"""Messages to phones and inboxes, through Apprise."""

import logging
import re
from typing import NamedTuple

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory

from skyspeck.outputs.publishers.events import DeliveryError, RefusalError

TIMEOUT_S = 25.0
MENTION = re.compile(r"(?<!\w)@(?=[\w&!])")
"""Chat services would call everyone for a camera that is named `@everyone`."""

logging.getLogger("apprise").propagate = False  # Its words may repeat a URL's secrets.


class Message(NamedTuple):
    title: str
    body: str
    picture: bytes | None = None
    """A JPEG."""
    is_bad_news: bool = True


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
        self._apprise = Apprise(service, asset=asset)

    def send(self, message: Message) -> bool:
        """A service that refuses the picture gets the words alone. Returns whether it took all."""
        try:
            self._send(message)
        except RefusalError:
            if not message.picture:
                raise
            self._send(message._replace(picture=None))
            return False
        return True

    def _send(self, message: Message) -> None:
        picture = message.picture and AttachMemory(message.picture, "snapshot.jpg", "image/jpeg")
        with self._apprise.notify(
            MENTION.sub("@\N{ZERO WIDTH SPACE}", message.body),
            MENTION.sub("@\N{ZERO WIDTH SPACE}", message.title),
            NotifyType.WARNING if message.is_bad_news else NotifyType.INFO,
            NotifyFormat.TEXT,
            attach=picture or None,
            timeout=TIMEOUT_S,
        ) as result:
            if result:
                return
            said = " ".join(entry.message for entry in result.logs())
            if result.timeout_count:
                raise DeliveryError(f"no answer for {TIMEOUT_S:g} s")
        if status := re.search(r"error=([45]\d\d)\b", said):
            is_refusal = status[1] < "500" and status[1] not in ("408", "429")
            raise (RefusalError if is_refusal else DeliveryError)(f"it answered {status[1]}")
        if "connection error" in said.lower():
            raise DeliveryError("it cannot be reached, or refused the login")
        raise RefusalError("it did not take the message")
