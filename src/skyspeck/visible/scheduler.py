"""Shares out the network's time in video, so that a busy scene costs no more than a known bound."""

import numpy as np

from skyspeck.core.frames import Array, Frame
from skyspeck.visible.following import are_apart
from skyspeck.visible.judge import Judge
from skyspeck.visible.network import joined
from skyspeck.visible.proposer import Proposals, RestingPlaces, distinct

MOST_WINDOWS, MOST_NEW = 8, 2
"""In one frame: in all, and of those at places that are not yet followed."""
NEW_SCENE_WINDOWS = 24
WINDOWS_A_SECOND = 16
"""The allowance for new places. The more of it is spent, the better a proposal must score."""
BARS = 0.44, 0.85
WORTH_A_WINDOW = 0.1
"""The judge's score."""
LOST_REST_SECONDS = 0.07
"""Tracks that have no box take turns."""
SCAN_REST_SECONDS = 8.0
"""Scenery that was judged makes way for the next best, unless something moves there."""


class RoiScheduler:
    """Chooses the new places that the network judges."""

    def __init__(self, judge: Judge | None = None) -> None:
        self._judge = judge
        self._scanned, self._expected = RestingPlaces(), RestingPlaces()
        self._allowance, self._time = 1.0, 0.0

    def places(
        self, frame: Frame, proposals: Proposals, followed_xyxy: Array, expected_xyxy: Array
    ) -> Array:
        """One where a track is expected that has no box, and the best proposals."""
        time, motion = frame.time, proposals.motion
        seconds, self._time = abs(time - self._time), time
        self._allowance = min(self._allowance + seconds, 1)
        for resting in self._scanned, self._expected:
            resting.advance(time, motion)
        known = np.vstack([followed_xyxy, self._expected.xyxy])
        lost = expected_xyxy[distinct(expected_xyxy, known, 1)]
        self._expected.add(lost, time + LOST_REST_SECONDS)

        scanned = proposals.scanned.picked(are_apart(proposals.scanned.xyxy, self._scanned.xyxy))
        new = joined([scanned, proposals.moving])
        order = np.argsort(-new.score, kind="stable")
        if proposals.is_new_scene:
            most = NEW_SCENE_WINDOWS
        else:
            order = order[new.score[order] >= np.interp(1 - self._allowance, (0, 1), BARS)]
            # Frames that come seldom each have more to answer for.
            most = max(MOST_NEW, int(WINDOWS_A_SECOND * min(seconds, 1)))
        chosen = order[distinct(new.xyxy[order], np.vstack([followed_xyxy, lost]), most)]
        if not proposals.is_new_scene:
            self._allowance = max(self._allowance - len(chosen) / WINDOWS_A_SECOND, 0)
        self._scanned.add(new.xyxy[chosen[chosen < len(scanned.xyxy)]], time + SCAN_REST_SECONDS)
        return np.vstack([lost, self._sifted(frame, new.xyxy[chosen])])

    def _sifted(self, frame: Frame, places_xyxy: Array) -> Array:
        """A chip costs the judge a quarter of what a window costs the network."""
        if self._judge is None or not len(places_xyxy):
            return places_xyxy
        judged = self._judge.run(frame.pixels, places_xyxy)
        return judged.picked(judged.score >= WORTH_A_WINDOW).xyxy
