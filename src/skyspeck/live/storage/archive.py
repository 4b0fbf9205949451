"""Keeps the alerts' folders within the quota, and off a disk that is nearly full."""

import logging
import queue
import re
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from skyspeck.live.storage.alert_folder import AlertFolder, make_clip
from skyspeck.live.storage.store import Store
from skyspeck.outputs.publishers.events import ID_PATTERN

LEAST_FREE_BYTES = 200_000_000
MOST_MARKED_SHARE = 0.9
IDLE_S = 10.0

log = logging.getLogger(__name__)


class Archive(threading.Thread):
    """The oldest folders go first. Those of marked alerts are training examples, and stay."""

    def __init__(self, state: Path, quota_bytes: float, store: Store) -> None:
        super().__init__(name="archive", daemon=True)
        self.quota_bytes, self.used_bytes = quota_bytes, 0
        self._state, self._store = state, store
        self._marked_bytes = 0
        self._sizes: dict[str, int] = {}
        self._finished: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._earlier = [
            path.name for path in state.glob("alerts/*") if re.fullmatch(ID_PATTERN, path.name)
        ]

    def folder(self, alert_id: str) -> AlertFolder:
        return AlertFolder.of(self._state, alert_id)

    def snapshot_of(self, alert_id: str) -> bytes | None:
        with suppress(OSError):
            return self.folder(alert_id).snapshot.read_bytes()
        return None

    @property
    def problem(self) -> str | None:
        """Why no clips are recorded now."""
        try:
            if shutil.disk_usage(self._state).free < LEAST_FREE_BYTES:
                return "No clips are recorded: the disk is full"
        except OSError as error:
            return f"No clips are recorded: the state folder: {error.strerror}"
        if self._marked_bytes > MOST_MARKED_SHARE * self.quota_bytes:
            return "No clips are recorded: marked alerts fill the quota (clips.quota_gb)"
        return None

    def take_over(self, alert_id: str) -> None:
        """The camera has finished with this folder."""
        self._finished.put(alert_id)

    def run(self) -> None:
        for alert_id in self._earlier:
            self._complete(alert_id)
        self._earlier.clear()
        while True:
            self._keep_quota()
            with suppress(queue.Empty):
                self._complete(self._finished.get(timeout=IDLE_S))
                self._store.note_change()

    def _complete(self, alert_id: str) -> None:
        folder = self.folder(alert_id)
        try:
            for original in folder.originals():
                try:
                    make_clip(original, folder)
                finally:
                    original.unlink(missing_ok=True)
        except Exception as error:  # Whatever it is, the quota must still be kept.
            log.warning("alert %s has no clip: %s", alert_id, error)
        with suppress(OSError):
            self._sizes[alert_id] = folder.size()

    def _keep_quota(self) -> None:
        marked = self._store.verdicts()
        self._marked_bytes = sum(self._sizes.get(alert_id, 0) for alert_id in marked)
        used = sum(self._sizes.values())
        for alert_id in sorted(self._sizes.keys() - marked) if used > self.quota_bytes else ():
            shutil.rmtree(self.folder(alert_id).path, ignore_errors=True)
            used -= self._sizes.pop(alert_id)
            self._store.note_change()
            if used <= self.quota_bytes:
                break
        self.used_bytes = used
