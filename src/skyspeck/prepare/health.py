"""Whether a camera's picture can show a drone at all."""

from collections import deque
from typing import Any, Literal, NamedTuple, TypeAlias

import cv2
import numpy as np

from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.core.pixels import as_grey, shrunk
from skyspeck.prepare.visibility import Clarity, ClarityMeter

Reason: TypeAlias = Literal["frozen", "black", "white", "covered", "blurred"]

SAMPLE_EVERY_S = 1.0
SAMPLE_SIDE, GRID = 320, 8
MEMORY_S = 20.0
"""How slowly the usual picture follows the scene. Dusk and fog are slower still."""
TRUSTED_AFTER_CHANGES = 3
"""A title, a camera's logo or a first picture that is badly decoded is not the usual one."""
BLIND_AFTER_S = 8.0
"""Longer than a shutter's freeze, a search for focus or a lorry passing."""
FROZEN_AFTER_S, CALM_FROZEN_AFTER_S = 12.0, 18.0
"""A calm scene that is heavily compressed changes only at its key frames."""
KEY_FRAMES_APART_S, KEY_FRAMES_FORGIVEN = 5.0, 3
REPLAY_CHANGE, REPLAY_SAMPLES = 0.1, 6
"""Coding a frozen picture again changes it by less than this share, and into fewer pictures."""
NEW_DETAIL_GAIN = 3
DARK, BRIGHT, FLAT = 24, 230, 2
"""In 8-bit levels. Video's black is 16 and its white 235."""
BLURRED_BELOW, COVERED_BELOW, WIPED_BELOW = 0.4, 0.25, 0.08
"""These are shares of the usual detail."""
STRONG_PERCENTILE, LEAST_TEXTURE, LEAST_TEXTURED_SHARE = 85, 0.25, 0.14
"""A picture with fewer textured cells is an empty sky, which has no detail to lose."""


class Blindness(str):
    """A `Reason`, which also knows the frame time until which the camera surely saw."""

    since: float

    def __new__(cls, reason: str, since: float = 0.0) -> "Blindness":
        blindness = super().__new__(cls, reason)
        blindness.since = since
        return blindness


class _Summary(NamedTuple):
    """A picture in a few numbers."""

    layout: Array
    """The picture, very small."""
    detail: Array
    """The strength of the edges in each cell of a grid."""


class PictureMonitor:
    """Compares a picture each second with what its one camera usually shows."""

    def __init__(self) -> None:
        self._sampled_at = -np.inf
        self._shape: tuple[int, ...] = (0, 0)
        self._usual: _Summary | None = None
        self._changes, self._last_detail = 0, np.zeros((GRID, GRID))
        self._is_fixed = [False] * GRID**2
        """The cells of the last good picture whose edges have stayed in place."""
        self._turn = CameraMotion()
        self._stillness = _Stillness()
        self._lost_at: float | None = None
        self._verdict = ""
        self._meter = ClarityMeter()
        self.clarity: Clarity | None = None
        """The last frame's clarity, or None if that frame was not one of those compared."""

    def update(self, frame: Frame, motion: CameraMotion | None) -> str:
        """Why the camera cannot see, as a `Blindness`, or nothing if it can."""
        self.clarity = None
        if motion and not motion.cut:
            self._turn = self._turn.then(motion)
        if abs(frame.time - self._sampled_at) >= 0.99 * SAMPLE_EVERY_S:
            self._sampled_at = frame.time
            self._verdict = self._judge(frame)
        return self._verdict

    def memory(self, private: Array | None = None) -> dict[str, Any] | None:
        """What the camera usually shows, as JSON can hold it.

        It has nothing of the area where `private`, a mask of the picture, is true.
        """
        if not self._usual:
            return None
        layout, detail = self._usual
        if private is not None:
            area = private.astype(np.float32)
            cells = cv2.resize(area, layout.shape, interpolation=cv2.INTER_AREA)
            is_public = cv2.dilate(cells, np.ones((3, 3))) == 0
            layout = np.where(is_public, layout, layout[is_public].sum() / max(is_public.sum(), 1))
        usual = [layout.tolist(), detail.tolist()]
        return {"shape": self._shape, "usual": usual, "is_fixed": self._is_fixed}

    def resume(self, memory: dict[str, Any], blind: str = "") -> None:
        """Takes over from another monitor, or a cover would pass for the usual picture.

        `blind` is that monitor's last verdict.
        """
        layout, detail = map(np.array, memory["usual"])
        if blind:
            self._lost_at = -BLIND_AFTER_S
            self._verdict = Blindness(blind, self._lost_at)
        else:  # Clouds may have gone meanwhile, so only scenery can be missed.
            detail *= np.reshape(memory["is_fixed"], detail.shape)
        self._shape, self._usual = tuple(memory["shape"]), _Summary(layout, detail)
        self._changes, self._is_fixed = TRUSTED_AFTER_CHANGES, memory["is_fixed"]

    def _judge(self, frame: Frame) -> str:
        time, shape = frame.time, frame.pixels.shape[:2]
        # A camera that has turned may well be looking at a plain sky.
        has_turned = np.hypot(*self._turn[:2]) > min(shape) / 8
        has_turned = bool(has_turned and self._lost_at is None)
        if shape != self._shape or has_turned:
            self._shape, self._usual, self._turn = shape, None, CameraMotion()
        summary, edges = _summarise(frame.pixels)
        self.clarity = self._meter.measure(frame.pixels, time, edges, summary.detail, has_turned)
        shade, is_flat = _shade(summary.layout, frame.pixels.dtype == np.uint8)
        frozen_at = self._stillness.frozen_since(summary.detail, time)
        loss = _loss(summary, self._usual) if self._usual else None
        if loss and self._changes < TRUSTED_AFTER_CHANGES:
            loss, self._usual, self._changes = None, None, 0
        if loss == "covered" and not self._verdict and self._shows_something_new(summary):
            loss, self._usual = None, None  # It has turned to the sky, in which something flies.
        self._changes += bool(not loss and (summary.detail != self._last_detail).any())
        self._last_detail = summary.detail
        if not (loss or (shade and is_flat)):
            self._lost_at, self._is_fixed = None, self.clarity.is_fixed
            self._learn(summary)
            # Compression leaves no change in a black night sky, so that is not frozen.
            is_frozen = frozen_at is not None and shade != "black"
            return Blindness("frozen", frozen_at or 0.0) if is_frozen else ""
        self._stillness.excuse(time)
        if self._lost_at is None:
            self._lost_at = max(time - SAMPLE_EVERY_S, 0)
        if time - self._lost_at < BLIND_AFTER_S:
            return self._verdict
        return Blindness(shade or loss or "", self._lost_at)

    def _shows_something_new(self, summary: _Summary) -> bool:
        """Whether sharp detail has appeared where there was none, usually or a second ago.

        The first second of a loss does not count, since a cover may have an edge or bear words.
        """
        if not self._usual or self._lost_at is None:
            return False
        before = NEW_DETAIL_GAIN * np.maximum(self._usual.detail, self._last_detail)
        strong = np.percentile(self._usual.detail, STRONG_PERCENTILE)
        return bool((summary.detail > np.maximum(before, strong)).any())

    def _learn(self, summary: _Summary) -> None:
        pairs = zip(self._usual or summary, summary, strict=True)
        self._usual = _Summary(
            *(old + (new - old) * SAMPLE_EVERY_S / MEMORY_S for old, new in pairs)
        )


class _Stillness:
    """A frozen picture that is encoded again flickers at key frames, and may bear a running clock.

    Both are overlooked only for a camera whose whole picture used to change all the time.
    """

    def __init__(self) -> None:
        self._seen: deque[Array] = deque(maxlen=32)
        self._liveliness, self._samples = 0.0, 0
        self._alive_at = self._changed_at = 0.0
        self._forgiven = 0

    def frozen_since(self, detail: Array, time: float) -> float | None:
        news = float((np.array(self._seen) != detail).all(axis=0).mean()) if self._seen else 1.0
        news = 1.0 if not news and self._is_replayed(detail) else news
        self._seen.append(detail)
        news = max(news, self._restless_share())
        is_lively = self._liveliness > 0.5 and self._samples > 2
        if news > (1 / 8 if is_lively else 0):
            is_lone = time - self._changed_at > KEY_FRAMES_APART_S or self._is_first_after(time)
            self._changed_at = time
            if is_lively and is_lone and self._forgiven < KEY_FRAMES_FORGIVEN:
                self._forgiven += 1
            else:
                self._note_life(news, time)
        limit = FROZEN_AFTER_S if is_lively else CALM_FROZEN_AFTER_S
        return max(self._alive_at - SAMPLE_EVERY_S, 0) if time - self._alive_at >= limit else None

    def excuse(self, time: float) -> None:
        """The picture has another fault, which explains its stillness."""
        self._alive_at = time

    def _is_replayed(self, detail: Array) -> bool:
        """A recording that is played in a loop repeats too, but changes more than coding does."""
        return bool((np.abs(detail - self._seen[-1]) > REPLAY_CHANGE * (detail + 1)).any())

    def _restless_share(self) -> float:
        """The share of the cells that differed in each of the last samples, as in a calm loop."""
        latest = np.sort(list(self._seen)[-REPLAY_SAMPLES:], axis=0)
        return float(np.diff(latest, axis=0).all(axis=0).mean()) * (len(latest) == REPLAY_SAMPLES)

    def _is_first_after(self, time: float) -> bool:
        """A freeze starts anywhere between two key frames."""
        return not self._forgiven and time - self._changed_at > 1.5 * SAMPLE_EVERY_S

    def _note_life(self, news: float, time: float) -> None:
        """The liveliness is the share of the cells that change in a second, on average."""
        seconds = max(round((time - self._alive_at) / SAMPLE_EVERY_S), 1) if self._samples else 1
        self._samples += seconds
        weight = min(seconds / min(self._samples, MEMORY_S), 1)
        self._liveliness += (news / seconds - self._liveliness) * weight
        self._alive_at, self._forgiven = time, 0


def _summarise(pixels: Array) -> tuple[_Summary, Array]:
    """The picture's summary, and the map of its edges."""
    scale = max(min(max(pixels.shape[:2]) // SAMPLE_SIDE, *pixels.shape[:2]), 1)
    grey = shrunk(as_grey(pixels), scale).astype(np.float32)
    # Edges of a few pixels, since noise is finer and outlasts a loss of focus.
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    edges = smooth - cv2.GaussianBlur(smooth, (0, 0), 1.5)
    energy = cv2.resize(edges * edges, (GRID, GRID), interpolation=cv2.INTER_AREA)
    layout = cv2.resize(grey, (4 * GRID, 4 * GRID), interpolation=cv2.INTER_AREA)
    return _Summary(layout, np.sqrt(energy)), edges


def is_unlit(grey: Array) -> bool:
    """Black or white but for a caption or a few lamps."""
    return _shade(grey, grey.dtype == np.uint8)[0] is not None


def _shade(layout: Array, is_8_bit: bool) -> tuple[Reason | None, bool]:
    """Whether it is black or white but for a caption, and whether it is nothing else at all."""
    low, high = np.percentile(layout, (10, 90))
    if not is_8_bit:  # Only a clipped picture says where the ends of its range are.
        return (None if low < high else "black" if high <= 16 << 8 else "white"), bool(low == high)
    shade: Reason | None = "black" if high < DARK else "white" if low > BRIGHT else None
    # A dark sky is no fault, but it is never quite even.
    return shade, bool(high - low < 0.02 and np.ptp(layout[GRID:-GRID]) < FLAT)


def _loss(summary: _Summary, usual: _Summary) -> Reason | None:
    """Dimming takes contrast and detail alike, a lens the detail alone, and a cover the scene."""
    textured = usual.detail > max(np.percentile(usual.detail, STRONG_PERCENTILE) / 2, LEAST_TEXTURE)
    if textured.mean() < LEAST_TEXTURED_SHARE:
        return None
    kept = np.percentile(summary.detail[textured] / usual.detail[textured], 70)
    now, before = (one - cv2.blur(one, (9, 9)) for one in (summary.layout, usual.layout))
    contrast = now.std() / (before.std() or 1)
    if (now * before).mean() <= 0.5 * now.std() * before.std():
        return "covered" if kept < COVERED_BELOW else None
    if kept < BLURRED_BELOW * min(contrast, 1) and contrast > 0.2:
        return "blurred"
    return "covered" if kept < WIPED_BELOW else None
