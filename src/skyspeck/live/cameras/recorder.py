"""Keeps an alert's pictures and clip, as a worker sends them, together with its tracks."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedWriter

from skyspeck.live.cameras import messages
from skyspeck.live.cameras.messages import ClipEnd, ClipPart, ClipStart, FrameReport, News
from skyspeck.live.cameras.pool import Link, WorkerLostError
from skyspeck.live.storage.alert_folder import TRACKS_VERSION, ClipTracks, Row
from skyspeck.live.storage.archive import Archive
from skyspeck.live.worker import cause_of

LONGEST_KEY_FRAME_GAP_S = 30.0
AFTER_TRACK_S = 2.0

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Clip:
    track: int
    alert_time: float
    tracks_due: float
    start: float = 0.0
    file: BufferedWriter | None = None


class AlertRecorder:
    """Serves one connection. Nothing that goes wrong with a file reaches the caller."""

    def __init__(self, link: Link, archive: Archive) -> None:
        self._link, self._archive = link, archive
        self._rows: deque[Row] = deque()
        self._alerts: dict[str, int] = {}
        self._clips: dict[str, _Clip] = {}

    def add_tracks(self, report: FrameReport) -> None:
        found, (width, height) = report.found, report.size_wh
        for track, label, (left, top, right, bottom) in zip(
            found.track.tolist(), found.label, found.xyxy.tolist(), strict=True
        ):
            shares = left / width, top / height, (right - left) / width, (bottom - top) / height
            x, y, w, h = (round(share, 6) for share in shares)
            self._rows.append((report.time, track, label, x, y, w, h))
        held_from = report.time - LONGEST_KEY_FRAME_GAP_S - self._archive.config.before
        begun = {alert_id: clip for alert_id, clip in self._clips.items() if clip.file}
        wanted_from = min([held_from, *(clip.start for clip in begun.values())])
        while self._rows and self._rows[0][0] < wanted_from:
            self._rows.popleft()
        for alert_id, clip in begun.items():
            if report.time >= clip.tracks_due:
                with self._giving_up_on_error(alert_id):
                    self._write_tracks(alert_id, clip)
                # A long clip's rows take long to write, so the pauses grow.
                clip.tracks_due = report.time + (report.time - clip.start) / 2

    def take_pictures(
        self, alert_id: str, report: FrameReport, track: int, *, is_first: bool = False
    ) -> None:
        """Stores a snapshot and a close-up of the frame at which the worker waits."""
        folder, order = self._archive.folder(alert_id), messages.TakePictures(track, report.found)
        try:
            folder.keep_pictures(*self._link.ask(order, messages.AlertPictures), is_first=is_first)
        except (OSError, WorkerLostError) as error:
            log.warning("alert %s has no snapshot: %s", alert_id, cause_of(error))

    def start(self, alert_id: str, track: int, time: float) -> None:
        tracks = {row[1] for row in self._rows}
        self._alerts = {name: number for name, number in self._alerts.items() if number in tracks}
        self._alerts[alert_id] = track
        if problem := self._archive.problem:
            log.warning("alert %s has no clip. %s", alert_id, problem)
            self._archive.take_over(alert_id)
        else:
            self._clips[alert_id] = _Clip(track, time, time + AFTER_TRACK_S)
            self._link.send(messages.StartClip(alert_id, time + self._archive.config.after))

    def wind_down(self, alert_id: str, time: float) -> None:
        """Ends the clip soon, since the alert's track has ended."""
        self._link.send(messages.ShortenClip(alert_id, time + AFTER_TRACK_S))

    def take(self, news: News | None) -> None:
        """Writes the parts of its clips, and ignores all other news."""
        if not isinstance(news, ClipStart | ClipPart | ClipEnd) or news.alert not in self._clips:
            return
        clip = self._clips[news.alert]
        with self._giving_up_on_error(news.alert):
            if isinstance(news, ClipStart):
                clip.start = news.time
                clip.file = self._archive.folder(news.alert).original(news.suffix).open("wb")
                self._write_tracks(news.alert, clip)
            elif isinstance(news, ClipEnd):
                self._finish(news.alert, news.problem)
            elif clip.file:
                clip.file.seek(news.offset)
                clip.file.write(news.data)
                clip.file.flush()

    def close(self) -> None:
        for alert_id in list(self._clips):
            self._finish(alert_id, None)

    def _finish(self, alert_id: str, problem: str | None) -> None:
        if problem:
            log.warning("the clip of alert %s is cut short: %s", alert_id, problem)
        clip = self._clips.pop(alert_id)
        if clip.file:
            with suppress(OSError):
                clip.file.close()
                self._write_tracks(alert_id, clip)
        self._archive.take_over(alert_id)

    @contextmanager
    def _giving_up_on_error(self, alert_id: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._link.send(messages.ShortenClip(alert_id, 0))
            self._finish(alert_id, cause_of(error))

    def _write_tracks(self, alert_id: str, clip: _Clip) -> None:
        start = clip.start
        self._archive.folder(alert_id).write_tracks(
            ClipTracks(
                version=TRACKS_VERSION,
                track=clip.track,
                alert_time=round(clip.alert_time - start, 4),
                alerts=self._alerts,
                rows=[(round(x[0] - start, 4), *x[1:]) for x in self._rows if x[0] >= start],
            )
        )
