"""The tracker: from each frame's candidates to numbered, labelled tracks."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from skyspeck.detections import NO_TRACK, Detections
from skyspeck.frames import Array, CameraMotion, Frame
from skyspeck.models import load_model
from skyspeck.motion import Pyramid, register
from skyspeck.pixels import as_grey
from skyspeck.settings import Sensor
from skyspeck.tracking.association import associate
from skyspeck.tracking.trace import STEPS
from skyspeck.tracking.track import MISSED, SIGHTED, Sight, Track

EVEN_SCORE_AND_GAIN = {"thermal": (0.5, 1.0), "visible": (0.3, 3.0)}
"""Brings a detector's scores to log odds. The colour one's also hold how well the box fits."""
WEAKEST = -7.0
STARTS_A_TRACK = 0.0
CONFIRMING_EVIDENCE = 30.0
FEWEST_SECONDS = 0.2
BRIDGE_SECONDS = 0.15
RESCUE_SECONDS = 0.5
STEPS_A_VERDICT = 4
LONE_HANDICAP = 5.0


class _Moment(NamedTuple):
    frame: Frame
    seconds: float


class Tracker:
    """For one camera. A `sensitivity` above 0.5 confirms fainter targets, and more false ones."""

    min_score = 0.95
    """The score from which a box in no track is worth a person's attention."""

    def __init__(
        self, sensor: Sensor, sensitivity: float = 0.5, weights: Path | str | None = None
    ) -> None:
        self._classifier = load_model("tracks", weights, threads=1).session
        even_score, self._gain = EVEN_SCORE_AND_GAIN[sensor]
        self._leaning = 2 * (sensitivity - 0.5)
        self._offset = 3 * self._leaning - self._gain * logit(even_score)
        self._detector_has_classes = sensor == "visible"
        self.reset()

    def reset(self) -> None:
        """Forget everything, before frames of another camera or recording."""
        self._tracks: list[Track] = []
        self._numbers = 0
        self._clock, self._scene_xy = 0.0, (0.0, 0.0)
        self._frame: Frame | None = None
        self._pyramid: Pyramid | None = None
        self._rows = Detections.of()

    @property
    def active(self) -> set[int]:
        """The confirmed tracks that have not ended, whether or not the last frame showed them."""
        return {track.number for track in self._tracks} - {NO_TRACK}

    def update(self, frame: Frame, found: Detections) -> Detections:
        """Every candidate, scored anew with its past, and a box for each gap that is bridged."""
        motion = found.motion or self._measure_motion(frame)
        if motion.repeated and self._frame is not None:
            return replace(self._rows, motion=motion)
        seconds = self._advance(frame, motion)
        odds = self._gain * logit(np.clip(found.score, 1e-9, 1 - 1e-9)) + self._offset
        table = np.column_stack([found.centre_xy, np.maximum(found.size_wh, 1), odds])
        owners = self._follow(frame, seconds, table, found)
        self._confirm()
        self._rows = self._report(frame, found, odds, owners)
        self._tracks = [track for track in self._tracks if self._lives(track, frame)]
        return replace(self._rows, motion=motion)

    def _measure_motion(self, frame: Frame) -> CameraMotion:
        before, self._pyramid = self._pyramid, Pyramid.of(as_grey(frame.pixels))
        return register(before, self._pyramid) if before else CameraMotion()

    def _advance(self, frame: Frame, motion: CameraMotion) -> float:
        """Move every track on to this frame, and give the time that counts as watched."""
        before, self._frame = self._frame, frame
        if before is None or before.size_wh != frame.size_wh:
            self._tracks = []
            return 1 / 30
        if motion.cut:
            self._tracks = [track for track in self._tracks if track.number != NO_TRACK]
        self._scene_xy = self._scene_xy[0] + motion.dx, self._scene_xy[1] + motion.dy
        passed = max(frame.time - before.time, 1e-3)
        for track in self._tracks:
            track.course.predict(passed)
        # Not being seen through a freeze or a run of dropped frames is no evidence.
        seconds = min(passed, 0.12)
        self._clock += seconds
        return seconds

    def _follow(
        self, frame: Frame, seconds: float, table: Array, found: Detections
    ) -> dict[Track, int | Sight]:
        """Give each track its candidate's row, or the place where it is seen to hover."""
        usable = np.flatnonzero(table[:, 4] >= WEAKEST)
        owners: dict[Track, int | Sight] = {}
        if self._tracks and len(usable):
            predicted = [
                (*self._place(t), t.length, t.course.variance, t.number != NO_TRACK)
                for t in self._tracks
            ]
            candidates = table[usable]
            candidates[:, 2], candidates[:, 3] = candidates[:, 2:4].max(1), candidates[:, 4]
            pairs = associate(np.array(predicted), candidates)
            owners = {self._tracks[track]: int(usable[row]) for track, row in pairs.items()}
        for track in self._tracks:
            row = owners.get(track)
            sight = Sight(*table[row].tolist()) if isinstance(row, int) else None
            if track.number != NO_TRACK and (sight is None or sight.odds < SIGHTED):
                if held := track.hovering(frame.pixels, self._scene_xy, self._clock):
                    sight = sight._replace(odds=held.odds) if sight else held
                    owners.setdefault(track, held)
            if sight is None:
                track.miss(seconds)
                continue
            track.hit(sight, self._scene_xy, self._clock, seconds)
            if sight.odds >= SIGHTED and track.evidence > 0 or track.number != NO_TRACK:
                self._study(track, frame, sight)
            if self._detector_has_classes and isinstance(row, int):
                track.identity.hear_vote(found.label[row], float(found.score[row]))
        taken = set(owners.values())
        for row in np.flatnonzero(table[:, 4] >= STARTS_A_TRACK).tolist():
            if row not in taken:
                self._tracks.append(Track(Sight(*table[row].tolist()), self._scene_xy, self._clock))
                owners[self._tracks[-1]] = row
        return owners

    def _study(self, track: Track, frame: Frame, sight: Sight) -> None:
        trace, before = track.trace, track.trace.count
        trace.add(frame.pixels, frame.time, sight[:4], self._scene_xy)
        track.remember_looks(0.2 if sight.odds > SIGHTED else 0.02)
        due = trace.count > before and trace.count >= STEPS and trace.count % STEPS_A_VERDICT == 0
        if due:
            (logits,) = self._classifier.run(None, {"chips": trace.window()[None]})
            track.identity.hear_verdict(logits[0])

    def _confirm(self) -> None:
        for track in [track for track in self._tracks if track.number == NO_TRACK]:
            if track.evidence < CONFIRMING_EVIDENCE or self._clock - track.born < FEWEST_SECONDS:
                continue
            if lost := self._predecessor(track):
                track.number, track.confirmed = lost.number, lost.confirmed
                track.identity, track.has_travelled = lost.identity, lost.has_travelled
                self._tracks.remove(lost)
            else:
                self._numbers += 1
                track.number, track.confirmed = self._numbers, self._clock

    def _predecessor(self, new: Track) -> Track | None:
        """A track of its size that vanished nearby as it appeared: the camera has jerked."""
        nearest, shortest = None, 60 + 4 * new.length
        for old in self._tracks:
            lost = old.number != NO_TRACK and old.sighted < new.born + 0.1
            distance = math.dist(self._place(old), self._place(new))
            if lost and distance < shortest and 0.5 < old.length / new.length < 2:
                nearest, shortest = old, distance
        return nearest

    def _report(
        self, frame: Frame, found: Detections, odds: Array, owners: dict[Track, int | Sight]
    ) -> Detections:
        xyxy, verdict = found.xyxy.tolist(), (odds - LONE_HANDICAP).tolist()
        labels, numbers = ["unknown"] * len(found), [NO_TRACK] * len(found)
        for track in self._tracks:
            row, unseen = owners.get(track), self._clock - track.sighted
            confirmed = track.number != NO_TRACK
            if not isinstance(row, int):
                bridged = row or (unseen <= BRIDGE_SECONDS and self._is_in_view(track, frame, 0))
                if not (confirmed and bridged):
                    continue
                row, (x, y) = len(xyxy), self._place(track)
                half_width, half_height = track.width / 2, track.height / 2
                xyxy.append([x - half_width, y - half_height, x + half_width, y + half_height])
                verdict.append(MISSED - LONE_HANDICAP)
                labels.append("unknown")
                numbers.append(NO_TRACK)
            support = min(track.evidence / CONFIRMING_EVIDENCE, 3) * 3
            verdict[row] = 0.4 * verdict[row] + 0.6 * (track.strength - LONE_HANDICAP) + support
            if confirmed and unseen <= RESCUE_SECONDS:
                numbers[row] = track.number
                labels[row] = track.identity.label(self._clock - track.confirmed, self._leaning)
        corners = np.clip(np.reshape(xyxy, (-1, 4)), 0, frame.size_wh * 2)
        return Detections.of(corners, expit(verdict), labels, numbers)

    def _lives(self, track: Track, frame: Frame) -> bool:
        has_left = self._clock - track.sighted > 0.3 and not self._is_in_view(track, frame, 30)
        return not (has_left or track.has_ended(self._clock))

    def _is_in_view(self, track: Track, frame: Frame, margin: float) -> bool:
        places = zip(self._place(track), frame.size_wh, strict=True)
        return all(-margin <= place <= side + margin for place, side in places)

    def _place(self, track: Track) -> tuple[float, float]:
        return track.course.x + self._scene_xy[0], track.course.y + self._scene_xy[1]
