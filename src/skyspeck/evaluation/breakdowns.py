"""The figures by clip and by target size."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.evaluation.boxes import indices_by_value
from skyspeck.evaluation.matching import has_area
from skyspeck.evaluation.ranking import curve_of
from skyspeck.evaluation.resampling import interval
from skyspeck.evaluation.tally import Tally, counted_figures, percent

SIZE_EDGES_PX = (0, 10, 20, 40, 80, math.inf)
COCO_AREAS = {"ap_small": (0, 32**2), "ap_medium": (32**2, 96**2), "ap_large": (96**2, 1e10)}
NEED_DRONES = "precision", "recall", "f1", "precision50", "recall50", "f1_50", "idf1"


def by_clip(tally: Tally) -> dict[str, dict[str, float]]:
    """Stills of one scene are one entry."""
    groups, table = len(tally.groups), {}
    clips_of = indices_by_value(tally.group_of_clip, groups)
    for group, rows in enumerate(indices_by_value(tally.group_of_row, groups)):
        total = {name: float(count[group]) for name, count in tally.counts.items()}
        figures = counted_figures(total, tally.has_sequences)
        if total["drones"]:
            for name, outcome in ("ap_centre", tally.ranked), ("ap50", tally.ranked50):
                curve = curve_of(outcome[rows], total["drones"], total["frames"])
                figures[name] = percent(curve.average_precision())
        else:
            figures = {name: value for name, value in figures.items() if name not in NEED_DRONES}
        clips = clips_of[group]
        alerted = clips[~np.isnan(tally.tracks.frames_to_alert[clips])]
        table[tally.groups[group]] = figures | tally.delays(alerted)
    return table


def by_size(tally: Tally, draws: Iterable[Array]) -> dict[str, dict[str, Any]]:
    """Recall by the label's longer side. A false alarm has no true size, so there is no AP."""
    truth, groups = tally.matcher.truth, len(tally.groups)
    size = np.searchsorted(SIZE_EDGES_PX[1:], truth.longer_side)

    def counted(chosen: Array) -> Array:
        counts = np.zeros((groups, len(SIZE_EDGES_PX) - 1))
        np.add.at(counts, (tally.group_of_truth[chosen], size[chosen]), 1)
        return counts

    outcomes = {"recall": tally.shown, "best_recall": tally.ranked, "recall50": tally.shown50}
    drones = counted(truth.is_drone)
    hits = {name: counted(outcome[outcome >= 0]) for name, outcome in outcomes.items()}
    drawn = [(weights @ hits["recall"], weights @ drones) for weights in draws]
    table: dict[str, dict[str, Any]] = {}
    for index, (low, high) in enumerate(pairwise(SIZE_EDGES_PX)):
        if total := int(drones[:, index].sum()):
            row = table[f"{low}-{high} px" if high < math.inf else f"over {low} px"] = {}
            row["drones"] = total
            row |= {name: percent(count[:, index].sum() / total) for name, count in hits.items()}
            recalls = [percent(found[index] / of[index]) for found, of in drawn if of[index]]
            if recalls and np.count_nonzero(drones[:, index]) > 1:
                row["recall_interval"] = interval(recalls)
    return table


def by_coco_area(tally: Tally) -> dict[str, float]:
    """COCO's AP for small, medium and large targets, where there are any."""
    truth, figures = tally.matcher.truth, {}
    for name, areas in COCO_AREAS.items():
        if drones := int((truth.is_drone & has_area(truth, areas)).sum()):
            curves = [curve_of(one, drones, 1) for one in tally.matcher.by_overlap(areas=areas)]
            figures[name] = percent(float(np.mean([one.average_precision() for one in curves])))
    return figures
