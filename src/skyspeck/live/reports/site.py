"""What a report says of its site, and the wording that reports share."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from skyspeck.live.config.site import Site
from skyspeck.live.storage.store import Store
from skyspeck.outputs.files.table import as_text
from skyspeck.outputs.publishers.events import unix_time

NOTE = "site"


class SiteFacts(NamedTuple):
    """The site's name and time zone, which are stored so that a report needs no site file."""

    name: str | None = None
    zone: ZoneInfo | None = None
    """None stands for this machine's time zone."""

    @classmethod
    def of(cls, site: Site) -> Self:
        return cls(site.name, site.timezone)

    @classmethod
    def recall(cls, store: Store) -> Self:
        name, zone = store.recall(NOTE, (None, None))
        return cls(name, zone and ZoneInfo(zone))

    def keep(self, store: Store) -> None:
        store.remember(NOTE, (self.name, self.zone and self.zone.key))

    def unix_time(self, moment: datetime) -> float:
        """A time without an offset is the site's."""
        return moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp()

    def local(self, when: float | str) -> datetime:
        """Takes a Unix time, or an event's text."""
        seconds = unix_time(when) if isinstance(when, str) else when
        return datetime.fromtimestamp(seconds, self.zone).astimezone(self.zone)

    def stamp(self, when: float) -> str:
        """The time for a frame of video, whose font has only ASCII."""
        local = self.local(when)
        return f"{local:%Y-%m-%d %H:%M:%S}.{local.microsecond // 100_000} {local:%Z (UTC%z)}"

    def moment(self, when: float | str) -> str:
        local = self.local(when)
        return f"{local.day} {local:%B %Y, %H:%M:%S %Z}"


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """CSV for a spreadsheet, which needs a byte order mark and would run a name as a formula."""
    cells = ([as_text(x) if isinstance(x, str) else x for x in row] for row in rows)
    csv.writer(text := io.StringIO()).writerows(cells)
    return text.getvalue().encode("utf-8-sig")
