"""All that follows the detector: it passes each frame through a tracker, classifier and rule."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from skyspeck.classification import AlertRule, Classifier
from skyspeck.classification.alert_rule import Verdict
from skyspeck.classification.evidence import Evidence, Observation
from skyspeck.classification.scene import IN_SKY, Scene
from skyspeck.classification.silhouette import stands_alone
from skyspeck.core.detections import NO_TRACK, YOLO_CALIBRATION, Calibration, Detections
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import as_grey
from skyspeck.core.settings import Sensor, Settings
from skyspeck.core.tracks import Track, Tracks
from skyspeck.motion import Pyramid, register
from skyspeck.tracking.box_tracker import BoxTracker
from skyspeck.tracking.follower import Follower
from skyspeck.tracking.hypothesis import HELD, SIGHTED, Hypothesis, Measurement
from skyspeck.tracking.settings import TrackerSettings

LONGEST_FREEZE_SECONDS = 3.0
"""A picture that stands still for longer is a calm scene, in which a drone may hover."""
SCENERY_ODDS = 2.5
"""What stands still with higher odds of not flying is mostly cloud, or a flaw of the sensor."""


class Tracker:
    """Serves one camera. A `sensitivity` above 0.5 confirms fainter targets, and false ones.

    `weights` is a model from `skyspeck train tracks`. Each of the three parts may be passed in.
    """

    min_score = 0.97
    """The score from which a box in no track is worth a person's attention."""

    def __init__(
        self,
        sensor: Sensor,
        sensitivity: float = 0.5,
        weights: Path | str | None = None,
        *,
        box_tracker: BoxTracker | None = None,
        classifier: Classifier | None = None,
        alert_rule: AlertRule | None = None,
    ) -> None:
        Settings(sensor=sensor, sensitivity=sensitivity)  # Refuses a wrong one, with the choices.
        self._usual = YOLO_CALIBRATION if sensor == "visible" else Calibration()
        self._boxes = box_tracker or BoxTracker(TrackerSettings(bias=4.5 * (sensitivity - 0.5)))
        self._classifier = classifier or Classifier(weights)
        self._rule = alert_rule or AlertRule.of(sensitivity)
        self.reset()

    def reset(self) -> None:
        """Forget everything, before frames of another camera or recording."""
        self._boxes.reset()
        self._classifier.reset()
        self._scene, self._follower, self._changed_at = Scene(), Follower(), -math.inf
        self._skew = 0.0
        """Added to the frames' times, so that they never run backwards."""
        self._pyramid: Pyramid | None = None
        self._verdicts: dict[int, Verdict] = {}
        self._doubted: set[int] = set()
        """Tracks that are dismissed, or are probably scenery."""
        self._rows, self.tracks = Detections.of(), Tracks()

    def expected_xyxy(self, time: float) -> Array:
        """Where the tracks should be by then, had the camera kept still. Alerts come first."""
        now = self._boxes.now
        hopeful = [one for one in self._boxes.hypotheses if one.is_hopeful(now)]
        hopeful.sort(key=self._rank)
        seconds = max(time + self._skew - now.time, 0)
        return np.reshape([one.xyxy(now, seconds) for one in hopeful], (-1, 4))

    def update(self, frame: Frame, found: Detections) -> Detections:
        """Every candidate, scored anew with its past, and labelled if it is in a track."""
        motion = found.motion or self._measure_motion(frame)
        self._skew = (
            max(self._skew, self._boxes.now.time - frame.time) if self._boxes.now.seconds else 0
        )
        frame = replace(frame, time=frame.time + self._skew) if self._skew else frame
        if not found.calibration:
            found = replace(found, calibration=self._usual)
        if self._boxes.now.seconds and not motion.repeated:
            self._changed_at = frame.time
        if not motion.repeated or frame.time - self._changed_at > LONGEST_FREEZE_SECONDS:
            self._follow(frame, found, motion)
            self._decide(frame, found)
            self._rows = self._labelled(found)
        return replace(self._rows, motion=motion)

    def _rank(self, one: Hypothesis) -> tuple[int, float]:
        """Orders alerts, other tracks, dismissed ones and then tentative ones, their best last."""
        verdict = self._verdicts.get(one.number)
        return (verdict.rank, -one.score) if verdict else (2, one.recent_score)

    def _measure_motion(self, frame: Frame) -> CameraMotion:
        before, self._pyramid = self._pyramid, Pyramid.of(as_grey(frame.pixels))
        return register(before, self._pyramid) if before else CameraMotion()

    def _follow(self, frame: Frame, found: Detections, motion: CameraMotion) -> None:
        boxes, alone = self._boxes, []
        boxes.predict(frame.size_wh, frame.time, motion)
        self._scene.update(frame, boxes.now.scene, is_cut=motion.cut)
        for seen in map(Measurement.of, found.xyxy.tolist(), boxes.odds_of(found)):
            alone.append(seen.odds >= HELD and self._is_alone(frame, seen))
        followed = boxes.confirmed if boxes.settings.hold_hovering else []
        boxes.correct(found, alone, self._follower.find(frame.pixels, followed, boxes.now))

    def _is_alone(self, frame: Frame, seen: Measurement) -> bool:
        place = seen.x, seen.y, max(seen.width, seen.height)
        return self._scene.sky_around(*place) > IN_SKY or stands_alone(frame.pixels, *place)

    def _decide(self, frame: Frame, found: Detections) -> None:
        boxes, now = self._boxes, self._boxes.now
        living = {one.key for one in boxes.hypotheses}
        evidence = self._classifier.update(
            frame, self._scene, list(self._observations(found)), living
        )
        before, self._verdicts, tracks = self._verdicts, {}, []
        self._doubted = set()
        for one in boxes.confirmed:
            age, verdict_before = now.clock - one.first_seen, before.get(one.number, Verdict())
            seen = evidence.get(one.key, Evidence())
            verdict = self._verdicts[one.number] = self._rule.decide(seen, verdict_before, age)
            is_scenery = seen.surroundings.ground > SCENERY_ODDS and not seen.is_moving
            if verdict.is_dismissed or (verdict.label == "unknown" and is_scenery):
                self._doubted.add(one.number)
            xyxy, velocity_xy = np.array(one.xyxy(now)), (one.filter.vx, one.filter.vy)
            tracks.append(
                Track(one.number, xyxy, velocity_xy, age, now.clock - one.sighted, *verdict)
            )
        self.tracks = Tracks(tracks)

    def _observations(self, found: Detections) -> Iterator[Observation]:
        """Tentative tracks are studied too, so that a verdict is ready when they are confirmed."""
        for one in self._boxes.hypotheses:
            seen = one.measurement
            if seen and seen.odds >= SIGHTED and (one.is_confirmed or one.recent_score > 0):
                row = self._boxes.row_of(one)
                label = "unknown" if row is None else found.label[row]
                velocity = one.filter.vx, one.filter.vy
                yield Observation(
                    one.key,
                    *seen[:4],
                    *velocity,
                    one.strength,
                    one.is_confirmed,
                    one.is_flashing,
                    label,
                )

    def _labelled(self, found: Detections) -> Detections:
        identified = {n for n, one in self._verdicts.items() if one.certainty == "identified"}
        rows = self._boxes.rows(found, self._doubted, identified)
        for row in np.flatnonzero(rows.track != NO_TRACK).tolist():
            rows.label[row], rows.certainty[row], rows.reason[row] = self._verdicts[rows.track[row]]
        return rows
