"""Which row found which drone, by centre distance or by overlap."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from skyspeck.core.boxes import intersection
from skyspeck.core.frames import Array
from skyspeck.evaluation.boxes import LABEL_DECIMALS, BoxTable, Clip

HIT_RADIUS_PX = 5.0
OVERLAPS = np.linspace(0.5, 0.95, 10)
COCO_ROWS_A_FRAME = 100
FALSE_ALARM, NOT_COUNTED = -1, -2
"""A row's outcome is one of these, or the index of the true box that it found."""


class NearPairs(NamedTuple):
    """Each row that is near a true box of its frame, with that box."""

    row: Array
    truth: Array
    margin: Array
    """Pixels by which the row's centre is within the hit radius; negative outside it."""
    iou: Array


class Matcher:
    """Matches rows to drones. From the best score down, each takes the free one that fits best."""

    def __init__(self, clips: Sequence[Clip], rows: BoxTable) -> None:
        self.clips = clips
        self.truth = BoxTable.of((clip.truth for clip in clips), LABEL_DECIMALS)
        self.rows = rows = rows[_best_first(rows, [clip.name for clip in clips])]
        row_places, true_places = _number_places(rows, self.truth)
        pairs = _near_pairs(rows, self.truth, row_places, true_places)
        is_drone = self.truth.is_drone[pairs.truth]
        self.drone_pairs = NearPairs(*(column[is_drone] for column in pairs))
        self.is_on_drone = np.zeros(len(rows), bool)
        self.is_on_drone[pairs.row[is_drone & (pairs.margin >= 0)]] = True
        self.is_on_other = np.zeros(len(rows), bool)
        """Which rows lie on a labelled bird or aircraft or in a crowd. They are no false alarms."""
        self.is_on_other[pairs.row[~is_drone & (pairs.margin >= 0)]] = True
        self._is_on_other_class = self.is_on_other.copy()
        is_in_crowd, self._crowd_cover = _in_crowds(rows, clips)
        self.is_on_other |= is_in_crowd
        self._row_places = row_places

    def by_centre(self, counted: Array | None = None) -> Array:
        """Each row's outcome, with only the `counted` rows or else with all."""
        counted = np.ones(len(self.rows), bool) if counted is None else counted
        return self._assign(counted, self.drone_pairs.margin, 0, self.is_on_other)

    def by_overlap(
        self,
        thresholds: Array = OVERLAPS,
        *,
        shown_only: bool = False,
        areas: tuple[float, float] = (-np.inf, np.inf),
    ) -> list[Array]:
        """Each row's outcome at each IoU, by COCO's rules. `areas` is its cut by size."""
        counted = self._best_of_each_frame(self.rows.is_shown | (not shown_only))
        pairs, cover = self.drone_pairs, self._crowd_cover
        wanted = has_area(self.truth, areas)
        # A drone of another size is ignored like a crowd, and a row takes the better.
        iou = np.where(~wanted[pairs.truth] & (cover[pairs.row] >= pairs.iou), 0, pairs.iou)
        outcomes = [
            self._assign(counted, iou, least, self._is_on_other_class | (cover >= least), wanted)
            for least in thresholds
        ]
        row_fits = has_area(self.rows, areas)
        for outcome in outcomes:
            kept, hit = row_fits.copy(), outcome >= 0
            kept[hit] = wanted[outcome[hit]]
            outcome[~kept] = NOT_COUNTED
        return outcomes

    def _assign(
        self,
        counted: Array,
        fit: Array,
        least: float,
        excused: Array,
        preferred: Array | None = None,
    ) -> Array:
        usable = (fit >= least) & counted[self.drone_pairs.row]
        rows, truths = self.drone_pairs.row[usable], self.drone_pairs.truth[usable]
        last_resort = np.zeros(len(rows), bool) if preferred is None else ~preferred[truths]
        # Of two boxes that fit equally well, COCO takes the later.
        order = np.lexsort((-truths, -fit[usable], last_resort, rows))
        row_of: dict[int, int] = {}
        last_served = -1
        for row, truth in zip(rows[order].tolist(), truths[order].tolist(), strict=True):
            if row != last_served and truth not in row_of:
                row_of[truth] = last_served = row
        outcome = np.where(counted & ~excused, np.int32(FALSE_ALARM), NOT_COUNTED)
        outcome[list(row_of.values())] = list(row_of)
        return outcome

    def _best_of_each_frame(self, counted: Array) -> Array:
        indices = np.flatnonzero(counted)
        indices = indices[np.argsort(self._row_places[indices], kind="stable")]
        places = self._row_places[indices]
        rank_in_frame = np.arange(len(places)) - np.searchsorted(places, places)
        kept = np.zeros_like(counted)
        kept[indices[rank_in_frame < COCO_ROWS_A_FRAME]] = True
        return kept


def has_area(boxes: BoxTable, areas: tuple[float, float]) -> Array:
    return (boxes.area >= areas[0]) & (boxes.area <= areas[1])


def _best_first(rows: BoxTable, names: Sequence[str]) -> Array:
    """The rows' order by score.

    Ties go by clip, frame and box, so a file's order is of no account.
    """
    name_rank = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    return np.lexsort((*rows.xywh.T[::-1], rows.frame, name_rank[rows.clip], -rows.score))


def _number_places(rows: BoxTable, truth: BoxTable) -> list[Array]:
    """One small number for each frame of each clip, for the rows and for the true boxes."""
    frames = np.unique(np.concatenate([rows.frame, truth.frame]), return_inverse=True)[1]
    keys = np.concatenate([rows.clip, truth.clip]) * len(frames) + frames
    return np.split(np.unique(keys, return_inverse=True)[1], [len(rows)])


def _near_pairs(
    rows: BoxTable, truth: BoxTable, row_places: Array, true_places: Array
) -> NearPairs:
    """At an IoU of 0.5 a row's centre is inside the true box, so one search serves both rules."""
    radius = np.maximum(truth.longer_side / 2, HIT_RADIUS_PX)
    # Frames are stacked further apart than any search reaches.
    spacing = radius.max(initial=0) + 2
    row_xy, true_xy = rows.centre_xy, truth.centre_xy
    tree = KDTree(np.column_stack([row_places * spacing, row_xy]), balanced_tree=False)
    points = np.column_stack([true_places * spacing, true_xy])
    near = tree.query_ball_point(points, radius + 1, p=np.inf)
    row = np.fromiter(chain.from_iterable(near), np.int64)
    true = np.repeat(np.arange(len(truth)), [len(found) for found in near])
    margin = radius[true] - np.hypot(*(row_xy[row] - true_xy[true]).T)
    # Areas come from the stated sides, as in COCO: corners round otherwise right at a threshold.
    shared = intersection(rows.xyxy[row], truth.xyxy[true])
    return NearPairs(row, true, margin, _ratio(shared, rows.area[row] + truth.area[true] - shared))


def _in_crowds(rows: BoxTable, clips: Sequence[Clip]) -> tuple[Array, Array]:
    """Whether each row's centre is in a crowd, and the most of its area that one covers."""
    is_inside, cover = np.zeros(len(rows), bool), np.zeros(len(rows))
    if len(crowds := BoxTable.of((clip.crowds for clip in clips), LABEL_DECIMALS)):
        row, crowd, _, _ = _near_pairs(rows, crowds, *_number_places(rows, crowds))
        offsets = abs(rows.centre_xy[row] - crowds.centre_xy[crowd])
        is_inside[row[(offsets <= crowds.xywh[crowd, 2:] / 2).all(axis=1)]] = True
        shared = intersection(rows.xyxy[row], crowds.xyxy[crowd])
        np.maximum.at(cover, row, _ratio(shared, rows.area[row]))
    return is_inside, cover


def _ratio(part: Array, whole: Array) -> Array:
    ratios: Array = np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
    return ratios
