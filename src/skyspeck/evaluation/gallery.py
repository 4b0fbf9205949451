"""Pictures of the worst misses and false alarms."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.evaluation.matching import FALSE_ALARM
from skyspeck.evaluation.tally import MatchTally
from skyspeck.outputs.files.views import close_up, jpeg

PICTURES = 12
SIDE_PX = 192
SMALLEST_VIEW_PX = 48
FRAMES_APART = 25
MOST_MARKS = 30
"""The most boxes of each kind in a picture, since every candidate would cover it."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Mistake:
    clip: int
    frame: int
    xywh: Array
    verdict: str
    picture: bytes = b""
    marks: list[tuple[str, list[float]]] = field(default_factory=list)
    """The kind and the `xywh` of each box in the picture, in percent of its side."""


def gallery(tally: MatchTally, footage: Sequence[LabelledFootage]) -> dict[str, list[Mistake]]:
    """The worst misses and false alarms among the rows shown, by centre distance."""
    groups = {"misses": _misses(tally), "false alarms": _false_alarms(tally)}
    of_clip: dict[int, dict[int, list[Mistake]]] = defaultdict(lambda: defaultdict(list))
    for mistake in (mistake for group in groups.values() for mistake in group):
        of_clip[mistake.clip][mistake.frame].append(mistake)
    for clip, of_frame in of_clip.items():
        try:
            for frame, pixels in footage[clip].pictures(set(of_frame)):
                for mistake in of_frame[frame]:
                    _draw(mistake, pixels, tally)
        except InputError as problem:
            log.warning("%s; the report lacks its pictures", problem)
    return groups


def _misses(tally: MatchTally) -> list[Mistake]:
    """The worst misses: first drones with no candidate at all, and of those the largest."""
    truth, rows = tally.matcher.truth, tally.matcher.rows
    is_missed = truth.is_drone.copy()
    is_missed[tally.shown[tally.shown >= 0]] = False
    scores = np.full(len(truth), -np.inf)
    scores[tally.ranked[tally.ranked >= 0]] = rows.score[tally.ranked >= 0]
    order = np.lexsort((-truth.area, scores))
    order = order[is_missed[order]]
    return [
        Mistake(
            int(truth.clip[i]),
            int(truth.frame[i]),
            truth.xywh[i],
            f"too weak at {scores[i]:.3g}" if np.isfinite(scores[i]) else "no candidate",
        )
        for i in _varied(order, tally.group_of_truth, truth.clip, truth.frame)
    ]


def _false_alarms(tally: MatchTally) -> list[Mistake]:
    matcher, rows = tally.matcher, tally.matcher.rows
    order = np.flatnonzero(tally.shown == FALSE_ALARM)
    return [
        Mistake(
            int(rows.clip[i]),
            int(rows.frame[i]),
            rows.xywh[i],
            f"score {rows.score[i]:.3g}" + ", a second box" * bool(matcher.is_on_drone[i]),
        )
        for i in _varied(order, tally.group_of_row, rows.clip, rows.frame)
    ]


def _varied(order: Array, group: Array, clip: Array, frame: Array) -> list[int]:
    """Picks the worst mistakes, by turns from each scene and never from neighbouring frames."""
    taken: Counter[int] = Counter()
    frames_of: dict[int, list[int]] = defaultdict(list)
    turns = []
    places = group[order].tolist(), clip[order].tolist(), frame[order].tolist()
    for rank, (scene, own_clip, number) in enumerate(zip(*places, strict=True)):
        near = frames_of[own_clip]
        if taken[scene] < PICTURES and all(abs(number - n) >= FRAMES_APART for n in near):
            turns.append((taken[scene], rank))
            taken[scene] += 1
            near.append(number)
    return [int(order[rank]) for rank in sorted(rank for _, rank in sorted(turns)[:PICTURES])]


def _draw(mistake: Mistake, pixels: Array, tally: MatchTally) -> None:
    height, width = pixels.shape[:2]
    span = min(max(int(4 * mistake.xywh[2:].max()), SMALLEST_VIEW_PX), width, height)
    corner = mistake.xywh[:2] + (mistake.xywh[2:] - span) / 2
    left, top = np.clip(corner.round(), 0, (width - span, height - span)).astype(int)
    part = pixels[top : top + span, left : left + span]
    if np.ptp(part, axis=2).max() < 3:  # Grey is shown with more contrast.
        part = as_grey(part)
    mistake.picture = jpeg(close_up(part, np.array([0, 0, span, span]), SIDE_PX), 88)
    truth, rows = tally.matcher.truth, tally.matcher.rows
    kinds = ("drone", truth, truth.is_drone), ("other", truth, ~truth.is_drone)
    for kind, boxes, chosen in (*kinds, ("row", rows, rows.is_shown)):
        here = boxes.xywh[chosen & (boxes.clip == mistake.clip) & (boxes.frame == mistake.frame)]
        xywh = (here - (left, top, 0, 0)) * 100 / span
        inside = ((xywh[:, :2] < 100) & (xywh[:, :2] + xywh[:, 2:] > 0)).all(axis=1)
        mistake.marks += [(kind, box) for box in xywh[inside][:MOST_MARKS].round(1).tolist()]
