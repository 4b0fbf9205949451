"""The tracker: from each frame's candidates to numbered, labelled tracks."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import as_grey
from skyspeck.core.settings import Sensor, Settings
from skyspeck.core.tracks import Tracks
from skyspeck.motion import Pyramid, register
from skyspeck.runtime.models import load_model
from skyspeck.tracking.association import associate
from skyspeck.tracking.rows import Rows
from skyspeck.tracking.track import (
    CONFIRMING_EVIDENCE,
    HELD,
    PLAIN_TO_SEE,
    STILL_HANDICAP,
    Moment,
    Sight,
    Track,
)


class Calibration(NamedTuple):
    """How to read a detector's scores as log odds."""

    even_score: float
    gain: float
    still_handicap: float


# The colour detector's scores also hold how well the box fits. It sees no movement, so its
# mistakes on scenery are as confident in every frame.
CALIBRATIONS = {
    "thermal": Calibration(0.5, 1.0, STILL_HANDICAP),
    "visible": Calibration(0.3, 3.0, 5.3),
}
WEAKEST = -7.0
STARTS_A_TRACK = 0.0
FEWEST_SECONDS = 0.2
JUMP_EVIDENCE, RETURN_EVIDENCE = 6.0, 15.0
"""To take over a track that vanished that very moment, and one that vanished earlier."""
BRIDGE_SECONDS = 0.1
RESCUE_SECONDS = 0.5
LONGEST_FREEZE_SECONDS = 3.0
"""A picture that stands still for longer is a calm scene, in which a drone may hover."""
LONGEST_STEP_SECONDS = 0.12
"""Unless the frame rate is that low: a freeze or a run of dropped frames was not watched."""


class Tracker:
    """For one camera. A `sensitivity` above 0.5 confirms fainter targets, and more false ones."""

    min_score = 0.97
    """The score from which a box in no track is worth a person's attention."""

    def __init__(
        self, sensor: Sensor, sensitivity: float = 0.5, weights: Path | str | None = None
    ) -> None:
        Settings(sensor=sensor)
        self._classifier = load_model("tracks", weights, threads=1).session
        even_score, self._gain, self._still_handicap = CALIBRATIONS[sensor]
        self._leaning = 3 * (sensitivity - 0.5)
        self._offset = 1.5 * self._leaning - self._gain * math.log(even_score / (1 - even_score))
        self._detector_has_classes = sensor == "visible"
        self.reset()

    def reset(self) -> None:
        """Forget everything, before frames of another camera or recording."""
        self._tracks: list[Track] = []
        self.count = 0
        """How many tracks have been confirmed."""
        self._before: Moment | None = None
        self._changed_at = -math.inf
        self._pyramid: Pyramid | None = None
        self._last_rows = Detections.of()

    @property
    def tracks(self) -> Tracks:
        from skyspeck.core import tracks

        now = self._before
        return Tracks(
            tracks.Track(
                t.number,
                np.add(t.place(now) * 2, np.array([-t.width, -t.height, t.width, t.height]) / 2),
                (t.course.vx, t.course.vy),
                now.clock - t.born,
                now.clock - t.sighted,
                t.identity._label,
                "identified" * (t.identity._label == "drone"),
            )
            for t in self._tracks
            if t.is_confirmed and now
        )

    def expected_xyxy(self, time: float) -> Array:
        """Where the confirmed tracks should be by then, had the camera kept still."""
        boxes = []
        for track in self._tracks:
            if track.is_confirmed and self._before:
                x, y = track.place(self._before)
                seconds = time - self._before.frame.time
                x, y = x + track.course.vx * seconds, y + track.course.vy * seconds
                across, down = track.width / 2, track.height / 2
                boxes.append((x - across, y - down, x + across, y + down))
        return np.reshape(boxes, (-1, 4))

    def update(self, frame: Frame, found: Detections) -> Detections:
        """Every candidate, scored anew with its past, and a box for each gap that is bridged."""
        motion = found.motion or self._measure_motion(frame)
        if self._before and not motion.repeated:
            self._changed_at = frame.time
        if not motion.repeated or frame.time - self._changed_at > LONGEST_FREEZE_SECONDS:
            now = self._before = self._advance(frame, motion)
            score = found.score.clip(1e-9, 1 - 1e-9)
            odds = self._gain * np.log(score / (1 - score)) + self._offset
            row_of = self._follow(now, found, odds)
            self._confirm(now)
            leaning = self._leaning
            self._last_rows = self._report(now, Rows(found, odds), row_of, leaning)
            self._tracks = [track for track in self._tracks if not track.has_ended(now)]
        return replace(self._last_rows, motion=motion)

    def _measure_motion(self, frame: Frame) -> CameraMotion:
        before, self._pyramid = self._pyramid, Pyramid.of(as_grey(frame.pixels))
        return register(before, self._pyramid) if before else CameraMotion()

    def _advance(self, frame: Frame, motion: CameraMotion) -> Moment:
        before = self._before
        if before is None or before.frame.size_wh != frame.size_wh:
            self._tracks = []
            return Moment(frame, clock=0.0, seconds=1 / 30, scene_xy=(0.0, 0.0))
        if motion.cut:
            self._tracks = [track for track in self._tracks if track.is_confirmed]
        passed = max(frame.time - before.frame.time, 1e-3)
        for track in self._tracks:
            track.course.predict(passed)
        seconds = min(passed, max(LONGEST_STEP_SECONDS, 2 * before.seconds))
        scene_xy = before.scene_xy[0] + motion.dx, before.scene_xy[1] + motion.dy
        return Moment(frame, before.clock + seconds, seconds, scene_xy)

    def _follow(self, now: Moment, found: Detections, odds: Array) -> dict[Track, int]:
        """Show each track its candidate, and start tracks on the good ones that are left."""
        usable = np.flatnonzero(odds >= WEAKEST)
        table = np.column_stack([found.centre_xy, np.maximum(found.size_wh, 1), odds])[usable]
        sights = [Sight(*row) for row in table.tolist()]
        pairs, row_of = associate(self._tracks, sights, now), {}
        for track in self._tracks:
            if (index := pairs.get(track)) is None:
                track.see(None, now)
            else:
                track.see(sights[index], now)
                row_of[track] = int(usable[index])
            if track.wants_verdict:
                (logits,) = self._classifier.run(None, {"chips": track.trace.window()[None]})
                track.identity.hear_verdict(logits[0])
                track.identity.hear_path(track.trace.crookedness())
        for index in sorted(set(range(len(sights))) - set(pairs.values())):
            if sights[index].odds >= STARTS_A_TRACK:
                self._tracks.append(Track(sights[index], now, self._still_handicap))
                row_of[self._tracks[-1]] = int(usable[index])
        if self._detector_has_classes:
            for track, row in row_of.items():
                if found.label[row] != "unknown":
                    track.identity.hear_vote(found.label[row], float(found.score[row]))
        return row_of

    def _confirm(self, now: Moment) -> None:
        for track in list(self._tracks):
            if track.is_confirmed or max(track.evidence, track.recent_evidence) < JUMP_EVIDENCE:
                continue
            if lost := self._predecessor(track, now):
                track.succeed(lost)
                self._tracks.remove(lost)
            elif track.evidence >= CONFIRMING_EVIDENCE and now.clock - track.born >= FEWEST_SECONDS:
                self.count += 1
                track.number, track.confirmed = self.count, now.clock

    def _predecessor(self, new: Track, now: Moment) -> Track | None:
        """A track of its size that vanished nearby as it appeared: the camera was re-pointed."""
        nearest, shortest = None, 60 + 4 * new.length
        for old in self._tracks:
            lost = old.is_confirmed and old.sighted < min(new.born + 0.1, now.clock - 0.05)
            lost &= new.born - old.sighted < 0.15 or new.evidence >= RETURN_EVIDENCE
            distance = math.dist(old.place(now), new.place(now))
            if lost and distance < shortest and 0.5 < old.length / new.length < 2:
                nearest, shortest = old, distance
        return nearest

    def _label(self, track: Track, now: Moment, leaning: float) -> str:
        # The colour detector knows a drone by its looks, and the thermal one does not.
        if not self._detector_has_classes and track.raindrop.is_likely(now.clock - track.born):
            return "unknown"
        return track.label(now, leaning)

    def _report(
        self, now: Moment, rows: Rows, row_of: dict[Track, int], leaning: float
    ) -> Detections:
        for track in self._tracks:
            row, unseen = row_of.get(track), now.clock - track.sighted
            label = self._label(track, now, leaning) if track.is_confirmed else ""
            if label and track.identity.is_dismissed and not track.is_held:
                # Worth a row only while it is plain to see, and a score no higher for its past.
                if row is not None and track.odds >= HELD and track.strength >= PLAIN_TO_SEE:
                    rows.claim(row, track, label)
                continue
            believed = bool(label) and track.is_believed
            if row is None and believed and unseen <= BRIDGE_SECONDS and track.is_in_view(now):
                row = rows.add(track, *track.place(now))
            if row is None:
                continue
            rows.support(row, track)
            if label and (track.is_credible or (believed and unseen <= RESCUE_SECONDS)):
                rows.claim(row, track, label)
        return rows.detections(now.frame.size_wh)
