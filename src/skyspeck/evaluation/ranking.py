"""Precision-recall and ROC curves from the ranked rows, and the areas under them."""

from dataclasses import dataclass

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.evaluation.matching import FALSE_ALARM

RECALL_LEVELS = np.linspace(0, 1, 101)
ROC_LIMIT = 1.0
"""False alarms a frame have no upper bound, so the area under the ROC curve ends here."""


@dataclass(frozen=True, slots=True)
class Curve:
    """The totals after each hit, going down the ranking."""

    hits: Array
    false_alarms: Array
    drones: float
    frames: float

    @property
    def recall(self) -> Array:
        return self.hits / max(self.drones, 1)

    @property
    def precision(self) -> Array:
        shares: Array = self.hits / np.maximum(self.hits + self.false_alarms, 1)
        return shares

    @property
    def f1(self) -> Array:
        return f1(self.precision, self.recall)

    @property
    def false_alarms_per_frame(self) -> Array:
        return self.false_alarms / max(self.frames, 1)

    def average_precision(self) -> float:
        """COCO's AP: the mean over 101 levels of recall of the best precision that reaches each."""
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return float(envelope[np.searchsorted(self.recall, RECALL_LEVELS)].mean())

    def pr_auc(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    def roc_auc(self) -> float:
        """The mean detection probability from no false alarms to `ROC_LIMIT` a frame."""
        widths = (1 - self.false_alarms_per_frame / ROC_LIMIT).clip(min=0)
        return float((np.diff(self.recall, prepend=0) * widths).sum())

    def recall_within(self, false_alarms_per_frame: float) -> float:
        affordable = self.false_alarms_per_frame <= false_alarms_per_frame
        return float(self.recall[affordable].max(initial=0))


class Ranking:
    """Rows reduced to what a curve needs, so that resampling need not go through them all."""

    def __init__(self, outcome: Array, group: Array) -> None:
        is_hit = outcome >= 0
        self._hit_group = group[is_hit]
        hits_before = np.cumsum(is_hit)
        costly = (outcome == FALSE_ALARM) & (hits_before < len(self._hit_group))
        groups = int(group.max(initial=0)) + 1
        keys = hits_before[costly] * groups + group[costly]
        runs, self._run_length = np.unique(keys, return_counts=True)
        next_hit, self._run_group = np.divmod(runs, groups)
        self._runs_before_hit = np.searchsorted(next_hit, np.arange(len(self._hit_group)), "right")

    def curve(self, weights: Array, drones: float, frames: float) -> Curve:
        """The curve as if each group's rows were there as many times as its weight says."""
        false_alarms = np.append(0, np.cumsum(weights[self._run_group] * self._run_length))
        hits = np.cumsum(weights[self._hit_group])
        return Curve(hits, false_alarms[self._runs_before_hit], drones, frames)


def f1(precision: Array | float, recall: Array | float) -> Array:
    shares: Array = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    return shares


def curve_of(outcome: Array, drones: float, frames: float) -> Curve:
    is_hit = outcome >= 0
    false_alarms = np.cumsum(outcome == FALSE_ALARM)[is_hit]
    return Curve(np.arange(1, len(false_alarms) + 1), false_alarms, drones, frames)
