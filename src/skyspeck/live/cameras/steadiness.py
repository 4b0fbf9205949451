"""Whether a fixed camera still looks where it did."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey
from skyspeck.live.cameras.messages import MotionSample, Polygons
from skyspeck.prepare.health import is_unlit

MOVED_SHARE = 0.02
"""The shift that counts as a move, as a share of the width. A swaying mast stays below it."""
MEMORY_S = 10.0
"""Shifts fade over this time, or the errors in measuring them would add up to a move."""
HOME_EVERY_S, AFTER_DOUBT_S = 15.0, 1.0
THUMBNAIL_WH, CAPTION_ROWS = (96, 72), 9
SURE_MATCH, CLEAR_LEAD = 0.7, 0.15
"""A correlation that is enough by itself, and one by which it must beat every shifted view."""
SCENERY_AFTER_S, FAIR_MATCH = 900.0, 0.4
"""A view that is still in place after so long, with this correlation, is no drifting cloud."""
REFERENCE_HOLDS_S = 2 * 86400.0
"""A reference that has matched no picture for so long is replaced, as after a snowfall."""
DRIFTED_AFTER_CHECKS = 4
WARPS = (
    *((0, 1.03**steps) for steps in range(-10, 11) if abs(steps) > 1),
    *((1.5 * steps, 1) for steps in range(-6, 7) if abs(steps) > 1),
)
"""Each roll, in degrees, and zoom that is tried. The least moves the edges by `MOVED_SHARE`."""


class Thumbnail(NamedTuple):
    edges: Array
    is_unlit: bool


class MoveDetector:
    """After a shift or a cut, it compares the picture with a view from before.

    A drift that is too slow for that shows against the `reference`, a view that is kept for good.
    Once moved, a camera stays so until its picture matches the view that it left, its `home`.
    """

    def __init__(
        self,
        privacy: Polygons,
        has_moved: bool = False,
        home: Array | None = None,
        reference: Array | None = None,
    ) -> None:
        """Views may be stored, so they have nothing of what `privacy` masks."""
        private = np.zeros(THUMBNAIL_WH[::-1], np.uint8)
        for zone in privacy:
            cv2.fillPoly(private, [np.multiply(zone, THUMBNAIL_WH).astype(np.int32)], 1)
        self._is_public = cv2.dilate(private, np.ones((5, 5), np.uint8)) == 0
        self.has_moved, self._was_cut = has_moved, False
        self._shift_xy = np.zeros(2)
        # The older is the home, since the newer may show the move's beginning.
        self._homes = deque([] if home is None else [Thumbnail(home, is_unlit=False)], maxlen=2)
        self._last_time = self._next_home = -math.inf
        self._size_wh: tuple[int, int] | None = None
        self.reference, self._drifted_checks = reference, 0
        self._matched_at: float | None = None
        self._candidate: tuple[float, Array] | None = None
        """The view that becomes the reference if it stays in place, and its time."""

    @property
    def home(self) -> Array | None:
        return self._homes[0].edges if self._homes else None

    def update(self, motion_sample: MotionSample, size_wh: tuple[int, int], now: float) -> None:
        small, motion = motion_sample
        self._was_cut |= motion.cut and size_wh == self._size_wh
        self._shift_xy = self._shift_xy * math.exp((self._last_time - now) / MEMORY_S) + motion[:2]
        self._last_time, self._size_wh = now, size_wh
        is_shifted = np.hypot(*self._shift_xy) > MOVED_SHARE * size_wh[0]
        is_in_doubt = self.has_moved or self._was_cut or is_shifted
        if not is_in_doubt and now < self._next_home:
            return
        view = Thumbnail(_edges(small, self._is_public), is_unlit(small))
        self._next_home = now + (AFTER_DOUBT_S if is_in_doubt else HOME_EVERY_S)
        if not is_in_doubt:
            self._homes.append(view)
            if not view.is_unlit:
                self._check_drift(view.edges, now)
            return
        if self.home is not None and _is_same_view(self.home, view.edges):
            self._shift_xy, self.has_moved, self._was_cut = np.zeros(2), False, False
        elif is_shifted or self.has_moved:
            self.has_moved = True
        elif self._homes[0].is_unlit:
            # The old view is too dark to compare with, so this one replaces it.
            self._homes.extend([view, view])
            self._was_cut = False
        else:
            # An unlit picture proves no move, so wait for a lit one.
            self.has_moved = not view.is_unlit

    def _check_drift(self, edges: Array, now: float) -> None:
        if self.reference is not None:
            is_off = _has_drifted(self.reference, edges)
            self._drifted_checks = self._drifted_checks + 1 if is_off else 0
            if self._drifted_checks >= DRIFTED_AFTER_CHECKS:
                self._homes.extend([Thumbnail(self.reference, is_unlit=False)] * 2)
                self.has_moved, self._drifted_checks = True, 0
            if self._matched_at is None or (not is_off and _peaks_in_place(self.reference, edges)):
                self._matched_at = now
            if now - self._matched_at < REFERENCE_HOLDS_S:
                return
        since, candidate = self._candidate = self._candidate or (now, edges)
        if now - since >= SCENERY_AFTER_S:
            self._candidate = None
            if np.vdot(candidate, edges) > FAIR_MATCH and _is_same_view(candidate, edges):
                both = candidate + edges
                self.reference, self._matched_at = both / np.linalg.norm(both), now


def thumbnail_of(pixels: Array) -> Array:
    return as_grey(cv2.resize(pixels, THUMBNAIL_WH, interpolation=cv2.INTER_AREA))


def _edges(small: Array, is_public: Array) -> Array:
    """The edges as a unit vector. Their strength is evened out, so lighting counts for little."""
    rows = slice(CAPTION_ROWS, -CAPTION_ROWS)  # A caption never moves.
    grey = small[rows].astype(np.float32)
    edges = (grey - cv2.blur(grey, (3, 3))) * is_public[rows]
    strength = cv2.blur(np.abs(edges), (5, 5))
    even: Array = edges / (strength + strength.mean() / 2 + 1e-6)
    return even / (float(np.linalg.norm(even)) or 1.0)


def _is_same_view(before: Array, now: Array) -> bool:
    return _peaks_in_place(before, now) and not _has_drifted(before, now)


def _peaks_in_place(before: Array, now: Array) -> bool:
    """New lighting lowers the correlation, but leaves its peak within a pixel of no shift."""
    unshifted, near, far = _correlations(before, now)
    return unshifted > SURE_MATCH or near - far > CLEAR_LEAD


def _has_drifted(before: Array, now: Array) -> bool:
    """Whether it is clearly the same scene, but shifted, rolled or zoomed."""
    _, near, far = _correlations(before, now)
    if near > 1 - CLEAR_LEAD:
        return False
    size_wh = before.shape[::-1]
    centre = (size_wh[0] - 1) / 2, (size_wh[1] - 1) / 2
    for degrees, zoom in WARPS:
        warped = cv2.warpAffine(before, cv2.getRotationMatrix2D(centre, degrees, zoom), size_wh)
        far = max(far, *_correlations(warped / (np.linalg.norm(warped) or 1), now))
    return far > max(FAIR_MATCH, near + CLEAR_LEAD)


def _correlations(before: Array, now: Array) -> tuple[float, float, float]:
    """With no shift, the best within a pixel of that, and the best at any larger shift."""
    by_shift = np.fft.irfft2(np.fft.rfft2(before) * np.fft.rfft2(now).conj())
    by_shift = np.roll(by_shift, (1, 1), (0, 1))
    unshifted, near = float(by_shift[1, 1]), float(by_shift[:3, :3].max())
    by_shift[:3, :3] = 0
    return unshifted, near, float(by_shift.max())
