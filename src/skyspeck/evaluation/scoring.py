"""From labels and detections to figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.evaluation.boxes import Boxes
from skyspeck.evaluation.breakdowns import by_clip, by_coco_area, by_size
from skyspeck.evaluation.clips import Clip
from skyspeck.evaluation.matching import Matcher
from skyspeck.evaluation.ranking import curve_of
from skyspeck.evaluation.resampling import RESAMPLES, draws, interval
from skyspeck.evaluation.tally import Tally, percent, significant

MOST_CURVE_POINTS = 300
COUNT_PREFIXES = ("frames", "drones", "hits", "seconds", "drone_clips", "other_clips", "alerts_on")


@dataclass(frozen=True, slots=True)
class Scores:
    figures: dict[str, float]
    """By the keys of `protocols.PROTOCOLS`. Shares are in percent."""
    intervals: dict[str, tuple[float, float]]
    by_clip: dict[str, dict[str, float]]
    by_size: dict[str, dict[str, Any]]
    curves: dict[str, dict[str, list[float]]]
    """For `centre` and `overlap`: `score`, `recall`, `precision` and `false_alarms_per_frame`."""
    resampled: dict[str, list[float]]
    """The values behind the intervals."""
    tally: Tally


def score(
    clips: Sequence[Clip],
    found: Mapping[str, Mapping[int, Detections]] | Boxes,
    *,
    min_score: float | None = None,
    square_degrees: float | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Scores:
    """Judges the boxes found, given by clip name and then by frame number.

    Ranking figures count every box. Precision, recall, F1 and alerts count those from
    `min_score` up. `square_degrees` is the field of view, its width times its height.
    """
    if not clips:
        raise ValueError("there are no clips to judge")
    if not isinstance(found, Boxes):
        if strangers := found.keys() - {clip.name for clip in clips}:
            raise ValueError(f"there are detections for {min(strangers)!r}, but no such clip")
        found = Boxes.of(found.get(clip.name, {}) for clip in clips)
    matcher = Matcher(clips, found)
    if min_score is not None:
        matcher.rows.is_shown[matcher.rows.score < min_score] = False
    tally = Tally(matcher, square_degrees)
    figures = tally.figures(np.ones(len(tally.groups), np.int64)) | by_coco_area(tally)
    resampled: dict[str, list[float]] = defaultdict(list)
    for weights in draws(tally.counts["drones"], resamples, seed):
        for name, value in tally.figures(weights).items():
            if name != "false_alarms" and not name.startswith(COUNT_PREFIXES):
                resampled[name].append(value)
    if not figures.get("false_alerts_per_hour"):  # Drawing none again and again proves nothing.
        resampled.pop("false_alerts_per_hour", None)
    curve = curve_of(tally.ranked, figures["drones"], figures["frames"])
    if len(curve.hits):
        figures["best_f1_from_score"] = float(
            matcher.rows.score[tally.ranked >= 0][curve.f1.argmax()]
        )
    outcomes = {"centre": tally.ranked, "overlap": tally.ranked50}
    return Scores(
        figures,
        {name: interval(values) for name, values in resampled.items()},
        by_clip(tally),
        by_size(tally, draws(tally.counts["drones"], resamples, seed)),
        {name: _points(one, matcher.rows.score, figures) for name, one in outcomes.items()},
        dict(resampled),
        tally,
    )


def _points(outcome: Array, scores: Array, figures: dict[str, float]) -> dict[str, list[float]]:
    """Thinned evenly along the curve's length, so that its knee keeps its detail."""
    curve = curve_of(outcome, figures["drones"], figures["frames"])
    alarms = np.log1p(curve.false_alarms)
    length = curve.recall + alarms / alarms.max(initial=1)
    marks = np.linspace(0, length.max(initial=0), MOST_CURVE_POINTS if len(length) else 0)
    kept = np.unique(np.searchsorted(length, marks))
    return {
        "score": scores[outcome >= 0][kept].tolist(),
        "recall": [percent(share) for share in curve.recall[kept]],
        "precision": [percent(share) for share in curve.precision[kept]],
        "false_alarms_per_frame": [significant(r) for r in curve.false_alarms_per_frame[kept]],
    }
