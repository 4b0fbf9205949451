"""Where drones are lost on the way from a box to an alert, in all and by slice."""

import re
from collections import Counter
from enum import IntEnum

import numpy as np

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import Array
from skyspeck.evaluation.matching import Matcher
from skyspeck.evaluation.record import LossRow
from skyspeck.evaluation.slices import SLICES
from skyspeck.evaluation.tally import percent

ALL = "all"
DISMISSALS = "bird", "aircraft", "ground"
MOST_REASONS = 5


class Stage(IntEnum):
    """The furthest that a labelled drone has come in one frame."""

    NO_BOX = 0
    NO_TRACK = 1
    NO_ALERT = 2
    ALERTED = 3


class LossFunnel:
    """Follows each drone label of the sequences. A flight is one drone in one clip."""

    def __init__(self, matcher: Matcher) -> None:
        clips, rows, truth = matcher.clips, matcher.rows, matcher.truth
        self._rows = rows
        self._is_judged = truth.is_drone & ~np.array([clip.is_still for clip in clips])[truth.clip]
        self._periods = np.array([clip.seconds / len(clip.frames) for clip in clips])[truth.clip]

        is_tracked = rows.is_shown & (rows.track != NO_TRACK)
        self._stage, self._row = np.zeros((2, len(truth)), np.int64)
        for stage, counted in enumerate((None, is_tracked, is_tracked & rows.is_drone), 1):
            outcome = matcher.by_centre(counted)
            hits = np.flatnonzero(outcome >= 0)
            self._stage[outcome[hits]], self._row[outcome[hits]] = stage, hits

        self._flight = _numbered(truth.clip, truth.track)
        self._waits = np.full(len(truth), np.inf)
        """Each flight's seconds to its first true alert."""
        alerted = np.flatnonzero((self._stage == Stage.ALERTED) & self._is_judged)
        alerted = alerted[_is_in_true_alert(matcher, is_tracked)[self._row[alerted]]]
        start, alert = np.full((2, len(truth)), np.inf)
        np.minimum.at(start, self._flight[truth.is_drone], truth.frame[truth.is_drone])
        np.minimum.at(alert, self._flight[alerted], truth.frame[alerted])
        for flight, clip in set(zip(self._flight[alerted], truth.clip[alerted], strict=True)):
            self._waits[flight] = clips[clip].seconds_between(start[flight], alert[flight])

    def by_slice(self, slices: Array | None = None) -> dict[str, LossRow]:
        """`slices` has a row of names for each true box. Those that hold no drone are left out."""
        chosen = {ALL: self._is_judged}
        if slices is not None:
            chosen |= {name: self._is_judged & (slices == name).any(axis=1) for name in SLICES}
        return {name: self._summed(labels) for name, labels in chosen.items() if labels.any()}

    def _summed(self, chosen: Array) -> LossRow:
        count = int(chosen.sum())
        no_box, no_track, no_alert, alerted = np.bincount(self._stage[chosen], minlength=4) / count
        silent = self._rows[self._row[chosen & (self._stage == Stage.NO_ALERT)]]
        reasons = Counter(map(_reason, silent.label, silent.reason)).most_common(MOST_REASONS)
        # A flight counts in the slices that hold more than half of its time.
        inside, whole = (np.bincount(self._flight, some) for some in (chosen, self._is_judged))
        waits = self._waits[np.flatnonzero(2 * inside > whole)]
        row = LossRow(
            seconds=round(float(self._periods[chosen].sum()), 2),
            no_box=percent(no_box),
            no_track=percent(no_track),
            no_alert=percent(no_alert),
            alerted=percent(alerted),
            dismissed=percent(np.isin(silent.label, DISMISSALS).sum() / count),
            reasons={reason: percent(times / count) for reason, times in reasons},
            flights=len(waits),
            flights_alerted=len(ended := waits[np.isfinite(waits)]),
        )
        if len(ended):
            row["median_seconds_to_alert"] = round(float(np.median(ended)), 2)
            row["most_seconds_to_alert"] = round(float(ended.max()), 2)
        return row


def _numbered(clip: Array, track: Array) -> Array:
    """A small number for each track of each clip."""
    numbers: Array = np.unique([clip, track], axis=1, return_inverse=True)[1].ravel()
    return numbers


def _is_in_true_alert(matcher: Matcher, is_tracked: Array) -> Array:
    """Which rows are of an alert that lies mostly on drones, and does not just pass over one."""
    rows = matcher.rows
    called = np.flatnonzero(is_tracked & rows.is_drone)
    alert = _numbered(rows.clip[called], rows.track[called])
    share_on_drones = np.bincount(alert, matcher.is_on_drone[called]) / np.bincount(alert)
    is_true = np.zeros(len(rows), bool)
    is_true[called] = share_on_drones[alert] >= 0.5
    return is_true


def _reason(label: str, reason: str) -> str:
    """A label with its reason. Reasons that differ only in a number are made the same."""
    return ": ".join(filter(None, (label or "no label", re.sub(r"\d+(\.\d+)?", "N", reason))))
