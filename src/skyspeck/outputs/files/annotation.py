"""Rings, trails and labels on a frame, with magnified views in a strip beside it."""

from collections import defaultdict, deque

import cv2
import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections, Result
from skyspeck.core.frames import Array, CameraMotion, Frame
from skyspeck.outputs.files.style import Colour, clock, colour_of, urgency_rank, verdict_of
from skyspeck.outputs.files.views import Exposure, close_up, resized, scaled_size

ENLARGED_TO_PX, SHRUNK_TO_PX = 960, 1920
TRAIL_S = 2.0
INSETS = 3
SMALLEST_INSET_PX = 128
MOST_CAPTIONS = 12
DASHES = [(start - 25, start + 25) for start in range(45, 360, 90)]
"""A possible drone's ring is broken, for those who cannot tell its colour."""
STRIP_COLOUR: Colour = (18, 21, 27)
TEXT_COLOUR: Colour = (214, 220, 230)
BYSTANDER_COLOUR: Colour = (190, 196, 206)
BLACK: Colour = (0, 0, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX


class Annotator:
    """Draws one sequence, frame after frame, or one still."""

    def __init__(self, *, shows_time: bool = True, subject: int | None = None) -> None:
        """`subject` is the track that an alert is about. All others are then drawn faintly."""
        self._shows_time, self._subject = shows_time, subject
        self._exposure = Exposure()
        self._trails: dict[int, deque[tuple[float, Array]]] = defaultdict(deque)
        self._scene_xy = np.zeros(2)

    def draw(self, result: Result, footer: str = "") -> Array:
        """A new RGB picture. The frame lies in its top left corner, and nothing covers a target."""
        frame, found = result.frame, _most_urgent_first(result.detections)
        found = found[np.argsort(found.track != self._subject, kind="stable")]
        self._extend_trails(frame.time, found)
        scale = display_scale(frame.size_wh)
        picture = resized(self._exposure.show(frame.pixels), scaled_size(frame.pixels, scale))
        unit = max(max(picture.shape) / 1100, 0.8)
        for place in reversed(range(len(found))):
            self._mark(picture, found, place, scale, unit)
        shown = found if self._subject is None else found[found.track == self._subject]
        picture = np.hstack([picture, self._strip(frame, shown, picture.shape, unit)])
        if not footer:
            return picture
        bar = np.full((2 * round(14 * unit), *picture.shape[1:]), STRIP_COLOUR, np.uint8)
        _draw_text(bar, footer, (8 * unit, 20 * unit), TEXT_COLOUR, unit)
        return np.vstack([picture, bar])

    def _extend_trails(self, time: float, found: Detections) -> None:
        """Trails stay on the scene, so that they show the flight and not the camera's shake."""
        motion = found.motion or CameraMotion()
        if motion.cut:
            self._trails.clear()
        self._scene_xy += motion.dx, motion.dy
        for track, centre in zip(found.track.tolist(), found.centre_xy, strict=True):
            if track != NO_TRACK:
                self._trails[track].append((time, centre - self._scene_xy))
        for track, trail in list(self._trails.items()):
            while trail and trail[0][0] < time - TRAIL_S:
                trail.popleft()
            if not trail:
                del self._trails[track]

    def _mark(
        self, picture: Array, found: Detections, place: int, scale: float, unit: float
    ) -> None:
        track, colour = int(found.track[place]), colour_of(_verdict(found, place))
        text = ": ".join(filter(None, (_caption(found, place), found.reason[place])))
        is_bystander = self._subject not in (None, track)
        if is_bystander:
            colour, text = BYSTANDER_COLOUR, f"other #{track}"
        centre = found.centre_xy[place] * scale
        x, y = map(round, centre.tolist())
        radius = round(float(np.hypot(*found.size_wh[place])) * scale / 2 + 9 * unit)
        line = round(2 * unit) if place < MOST_CAPTIONS and not is_bystander else 1
        if track != NO_TRACK:
            trail = np.array([xy for _, xy in self._trails[track]]) + self._scene_xy
            _draw_trail(picture, trail * scale, radius, colour)
        arcs = DASHES if found.certainty[place] == "possible" and not is_bystander else [(0, 360)]
        for ink, width in (BLACK, line + 2), (colour, line):
            for arc in arcs:
                cv2.ellipse(picture, (x, y), (radius, radius), 0, *arc, ink, width, cv2.LINE_AA)
        if place < MOST_CAPTIONS:
            above = y - radius - 7 * unit
            baseline = above if above > 16 * unit else y + radius + 20 * unit
            _draw_tag(picture, text, (x, baseline), colour, unit)

    def _strip(self, frame: Frame, found: Detections, shape: tuple[int, ...], unit: float) -> Array:
        height, gap, text_height = shape[0], round(8 * unit), round(24 * unit)
        side = max((height - text_height - gap) // INSETS - gap - text_height, SMALLEST_INSET_PX)
        side = min(side, round(200 * unit))
        strip = np.full((height, side + 2 * gap, 3), STRIP_COLOUR, np.uint8)
        tops = range(gap, height - side - text_height, side + gap + text_height)[:INSETS]
        for place, top in enumerate(tops[: len(found)]):
            colour = colour_of(_verdict(found, place))
            strip[top - 2 : top + side + 2, gap - 2 : 2 - gap] = colour
            strip[top : top + side, gap:-gap] = close_up(frame.pixels, found.xyxy[place], side)
            text = _caption(found, place).replace(" drone", "")  # The strip is narrow.
            _draw_text(strip, text, (gap, top + side + 19 * unit), colour, unit)
        if self._shows_time:
            _draw_text(strip, clock(frame.time), (gap, height - gap), TEXT_COLOUR, unit)
        return strip


def display_scale(size_wh: tuple[int, int]) -> float:
    """Small frames grow by a whole factor, so that their pixels stay square."""
    longer = max(size_wh)
    return ENLARGED_TO_PX // longer or min(SHRUNK_TO_PX / longer, 1)


def _most_urgent_first(found: Detections) -> Detections:
    """Tracks go by their number and not their score, so that insets keep their places."""
    urgency = np.array([urgency_rank(_verdict(found, place)) for place in range(len(found))])
    return found[np.lexsort((-found.score, found.track, urgency, found.track == NO_TRACK))]


def _verdict(found: Detections, place: int) -> str:
    return verdict_of(found.label[place], found.certainty[place])


def _caption(found: Detections, place: int) -> str:
    label, track = _verdict(found, place), found.track[place]
    return f"{label} {found.score[place]:.2f}" if track == NO_TRACK else f"{label} #{track}"


def _draw_trail(picture: Array, trail: Array, radius: int, colour: Colour) -> None:
    """Draws a trail up to the ring only, since a line through it would hide a tiny target."""
    distances = np.hypot(*(trail - trail[-1]).T)
    if outside := int((distances <= radius).argmax()):
        on_ring = trail[-1] + (trail[outside - 1] - trail[-1]) * radius / distances[outside - 1]
        points = np.round([*trail[:outside], on_ring]).astype(np.int32)
        cv2.polylines(picture, [points], False, colour, 2, cv2.LINE_AA)


def _draw_tag(
    picture: Array, text: str, middle_xy: tuple[float, float], colour: Colour, unit: float
) -> None:
    (width, height), _ = cv2.getTextSize(text, FONT, 0.55 * unit, 1)
    pad, baseline = round(3 * unit), round(middle_xy[1])
    left = int(max(min(middle_xy[0] - width / 2, picture.shape[1] - width - pad), pad))
    corners = (left - pad, baseline - height), (left + width + pad, baseline + pad + 1)
    cv2.rectangle(picture, *corners, STRIP_COLOUR, cv2.FILLED)
    _draw_text(picture, text, (left, baseline), colour, unit)


def _draw_text(
    picture: Array, text: str, left_xy: tuple[float, float], colour: Colour, unit: float
) -> None:
    origin = round(left_xy[0]), round(left_xy[1])
    cv2.putText(picture, text, origin, FONT, 0.55 * unit, colour, 1, cv2.LINE_AA)
