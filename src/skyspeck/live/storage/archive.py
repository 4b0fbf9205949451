"""Finishes the alerts' clips, and keeps what is stored within the quota and the ages allowed."""

import logging
import queue
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from skyspeck.live.config.site import ClipsConfig
from skyspeck.live.storage.alert_folder import AlertFolder
from skyspeck.live.storage.retention import days_ago, delete_some
from skyspeck.live.storage.store import AlertValue, Store
from skyspeck.live.worker import Worker, cause_of
from skyspeck.outputs.publishers.events import ID_PATTERN

LEAST_FREE_BYTES = 200_000_000
MOST_PINNED_SHARE = 0.9
NEWEST_SHARE = 0.2
"""The newest alerts, up to this share of the quota, go last, so that someone can look at them."""
BURST_FROM = 10
"""This many alerts in one minute are a burst, and are seldom drones."""
VALUE_ORDER = None, "marked as no drone", "possible", "identified"
"""The quota takes files in this order. None stands for withdrawn incidents."""
IDLE_S, BETWEEN_DELETIONS_S = 10.0, 0.005

log = logging.getLogger(__name__)


class Archive(Worker):
    """The quota never takes the files of an incident that is held, or marked as a drone."""

    def __init__(
        self, state: Path, config: ClipsConfig, store: Store, incident_days: float | None = None
    ) -> None:
        super().__init__("archive")
        self.config, self.incident_days, self.used_bytes = config, incident_days, 0
        self._state, self._store = state, store
        self._pinned_bytes = 0
        self._sizes: dict[str, int] = {}
        self._alerts_in_minute: Counter[str] = Counter()
        self._finished: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._earlier = [
            path.name for path in state.glob("alerts/*") if re.fullmatch(ID_PATTERN, path.name)
        ]

    @property
    def quota_bytes(self) -> float:
        return self.config.quota_gb * 1e9

    @property
    def is_disk_full(self) -> bool:
        with suppress(OSError):
            return shutil.disk_usage(self._state).free < LEAST_FREE_BYTES
        return False

    @property
    def problem(self) -> str | None:
        """Why no clips are recorded now."""
        if not self._state.is_dir():
            return "No clips are recorded: the state folder is gone"
        if self.is_disk_full:
            return "No clips are recorded: the disk is full"
        if self._pinned_bytes > MOST_PINNED_SHARE * self.quota_bytes:
            return "No clips are recorded: marked drones and held incidents fill clips.quota_gb"
        return None

    def folder(self, alert_id: str) -> AlertFolder:
        return AlertFolder.of(self._state, alert_id)

    def snapshot_of(self, alert_id: str) -> bytes | None:
        with suppress(OSError):
            return self.folder(alert_id).latest_snapshot.read_bytes()
        return None

    def take_over(self, alert_id: str) -> None:
        """Call it when the camera has finished with the alert's folder."""
        self._finished.put(alert_id)

    def stop(self) -> None:
        super().stop()
        self._finished.put(None)

    def step(self) -> None:
        while self._earlier:
            self._complete(self._earlier.pop())
        self._tidy()
        self._report(None)
        with suppress(queue.Empty):
            if alert_id := self._finished.get(timeout=IDLE_S):
                self._complete(alert_id)
                self._store.note_change()

    def _complete(self, alert_id: str) -> None:
        folder = self.folder(alert_id)
        try:
            folder.make_clip(self.answer)
        except Exception as error:  # Whatever it is, the quota must still be kept.
            log.warning("alert %s: its recording is kept as it is: %s", alert_id, cause_of(error))
        self._alerts_in_minute[_minute(alert_id)] += alert_id not in self._sizes
        with suppress(OSError):
            self._sizes[alert_id] = folder.size()
        self.answer()

    def _tidy(self) -> None:
        if self.incident_days:
            then = days_ago(self._store, self.incident_days)
            while not self._stopping.is_set() and delete_some(self._store, then):
                self._pause(BETWEEN_DELETIONS_S)
        alerts = self._store.alert_values(self._sizes)
        too_old = self._older_than(self.config.keep_days) - {x.id for x in alerts if x.held}
        of_deleted = self._older_than(self.incident_days) - {x.id for x in alerts}
        for alert_id in too_old | of_deleted:
            self._evict(alert_id)
        alerts = [alert for alert in alerts if alert.id in self._sizes]
        self._pinned_bytes = sum(self._sizes[x.id] for x in alerts if x.is_pinned)
        used = sum(self._sizes.values())
        for alert_id in self._least_valuable_first(alerts):
            if used <= self.quota_bytes:
                break
            used -= self._evict(alert_id)
        self.used_bytes = used
        minutes = set(map(_minute, self._sizes))
        self._alerts_in_minute = Counter({x: self._alerts_in_minute[x] for x in minutes})

    def _older_than(self, days: float | None) -> set[str]:
        then = days_ago(self._store, days) if days else 0
        return {x for x in self._sizes if datetime.fromisoformat(x[:16]).timestamp() < then}

    def _least_valuable_first(self, alerts: list[AlertValue]) -> Iterator[str]:
        """`alerts` are in the order of storing, which holds when the wall clock steps back."""
        yield from sorted(self._sizes.keys() - {alert.id for alert in alerts})  # Never stored.
        values, newer_bytes = {}, 0
        for age, alert in enumerate(x for x in reversed(alerts) if not x.is_pinned):
            newer_bytes += self._sizes[alert.id]
            is_new = age == 0 or newer_bytes <= NEWEST_SHARE * self.quota_bytes
            is_alone = self._alerts_in_minute[_minute(alert.id)] < BURST_FROM
            value = VALUE_ORDER.index("marked as no drone" if alert.mark else alert.certainty)
            values[alert.id] = is_new, value, is_alone, -age
        yield from sorted(values, key=values.__getitem__)

    def _evict(self, alert_id: str) -> int:
        """Returns the bytes that it frees."""
        shutil.rmtree(self.folder(alert_id).path, ignore_errors=True)
        self._store.note_change()
        self.answer()
        return self._sizes.pop(alert_id)


def _minute(alert_id: str) -> str:
    return alert_id[:13]
