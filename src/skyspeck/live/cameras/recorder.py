"""Holds a camera's last seconds as it sent them, and writes them out when there is an alert."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import av
from av.video.stream import VideoStream

from skyspeck.core.detections import Result
from skyspeck.live.storage.alert_folder import TRACKS_VERSION, AlertFolder, ClipTracks, Row
from skyspeck.live.storage.archive import Archive
from skyspeck.sources.streams.packets import TICK, Packet

MOST_HELD_BYTES = 128_000_000
LONGEST_KEY_FRAME_GAP_S = 30.0
AFTER_TRACK_S = 2.0
# Fragments make the file readable after a crash; closing it turns it into a plain MP4. The edit
# list starts it at its first picture, which B-frames would otherwise delay against the rows.
MP4_OPTIONS = {
    "movflags": "hybrid_fragmented+delay_moov",
    "use_editlist": "1",
    "frag_duration": "1000000",
}

log = logging.getLogger(__name__)


class Recorder:
    """Serves one connection. Nothing that goes wrong with a clip reaches the caller."""

    def __init__(self, stream: VideoStream, archive: Archive) -> None:
        self._stream, self._archive = stream, archive
        self._runs: deque[list[Packet]] = deque()
        """Each starts with a key frame."""
        self._held_bytes = 0
        self._rows: deque[Row] = deque()
        self._alerts: dict[str, int] = {}
        self._clips: dict[str, _Clip] = {}

    def add_packet(self, coded: Packet) -> None:
        self._hold(coded)
        for alert_id, clip in list(self._clips.items()):
            if coded.time > clip.end:
                self._finish(alert_id)
            else:
                with self._giving_up_on_error(alert_id):
                    clip.write([coded])

    def add_tracks(self, result: Result) -> None:
        frame, found = result
        for track, label, corner, size in zip(
            found.track.tolist(),
            found.label,
            (found.xyxy[:, :2] / frame.size_wh).round(6).tolist(),
            (found.size_wh / frame.size_wh).round(6).tolist(),
            strict=True,
        ):
            self._rows.append((frame.time, track, label, corner[0], corner[1], size[0], size[1]))
        held_from = frame.time - LONGEST_KEY_FRAME_GAP_S - self._archive.config.before
        wanted_from = min([held_from, *(clip.start for clip in self._clips.values())])
        while self._rows and self._rows[0][0] < wanted_from:
            self._rows.popleft()
        for alert_id, clip in list(self._clips.items()):
            if frame.time >= clip.tracks_due:
                with self._giving_up_on_error(alert_id):
                    clip.write_tracks(self._rows, self._alerts)
                # A long clip's rows take long to write, so the pauses grow.
                clip.tracks_due = frame.time + (frame.time - clip.start) / 2

    def start(self, alert_id: str, track: int, time: float) -> None:
        tracks = {row[1] for row in self._rows}
        self._alerts = {name: number for name, number in self._alerts.items() if number in tracks}
        self._alerts[alert_id] = track
        problem = self._archive.problem if self._runs else "No key frame has arrived yet"
        if problem:
            log.warning("alert %s has no clip. %s", alert_id, problem)
            self._archive.take_over(alert_id)
            return
        with self._giving_up_on_error(alert_id):
            folder = self._archive.folder(alert_id)
            clip = self._clips[alert_id] = _Clip(
                folder, self._stream, self._runs[0][0], track, time
            )
            clip.end = time + self._archive.config.after
            clip.write(coded for run in self._runs for coded in run)
            clip.write_tracks(self._rows, self._alerts)

    def wind_down(self, alert_id: str, time: float) -> None:
        """The alert's track has ended."""
        if clip := self._clips.get(alert_id):
            clip.end = min(clip.end, time + AFTER_TRACK_S)

    def close(self) -> None:
        for alert_id in list(self._clips):
            self._finish(alert_id)

    def _hold(self, coded: Packet) -> None:
        runs = self._runs
        if coded.data.is_keyframe:
            runs.append([])
        if runs:
            runs[-1].append(coded)
            self._held_bytes += coded.data.size
        wanted_from = coded.time - self._archive.config.before
        while self._held_bytes > MOST_HELD_BYTES or (
            len(runs) > 1 and runs[1][0].time <= wanted_from
        ):
            self._held_bytes -= sum(old.data.size for old in runs.popleft())

    def _finish(self, alert_id: str) -> None:
        if clip := self._clips.pop(alert_id, None):
            with suppress(OSError, av.FFmpegError):
                clip.close()
                clip.write_tracks(self._rows, self._alerts)
        self._archive.take_over(alert_id)

    @contextmanager
    def _giving_up_on_error(self, alert_id: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, av.FFmpegError) as error:
            log.warning("the clip of alert %s is cut short: %s", alert_id, error)
            self._finish(alert_id)


class _Clip:
    def __init__(
        self, folder: AlertFolder, source: VideoStream, first: Packet, track: int, alert_time: float
    ) -> None:
        self.end = self._alert_time = alert_time
        self.tracks_due = alert_time + AFTER_TRACK_S
        self._folder, self._track, self.start = folder, track, first.time + first.delay
        decoder = source.codec_context
        suffix, options = (
            (".mp4", MP4_OPTIONS) if decoder.name in ("h264", "hevc") else (".nut", {})
        )
        options = options | {"flush_packets": "1"}  # Or a kill would lose what waits in a buffer.
        self._container = av.open(f"file:{folder.original(suffix)}", "w", options=options)
        if decoder.name == "rawvideo":  # A copy of the stream would not name its pixel format.
            stream = self._container.add_stream("rawvideo")
            stream.pix_fmt = decoder.pix_fmt
        else:
            stream = self._container.add_stream_from_template(source, opaque=True)
        # The decoder knows the size even if it was not known on connecting, or has changed.
        stream.width, stream.height, stream.time_base = decoder.width, decoder.height, TICK

    def write(self, packets: Iterable[Packet]) -> None:
        for coded in packets:
            self._container.mux(coded.packet(self.start))

    def write_tracks(self, rows: Iterable[Row], alerts: dict[str, int]) -> None:
        start = self.start
        shown = [(round(row[0] - start, 4), *row[1:]) for row in rows if row[0] >= start]
        self._folder.write_tracks(
            ClipTracks(
                version=TRACKS_VERSION,
                track=self._track,
                alert_time=round(self._alert_time - start, 4),
                alerts=alerts,
                rows=shown,
            )
        )

    def close(self) -> None:
        self._container.close()
