"""Computes every figure, for the data set as it is or for a bootstrap sample of its scenes."""

from collections.abc import Mapping
from statistics import median

import numpy as np

from skyspeck.core.frames import Array
from skyspeck.evaluation.matching import FALSE_ALARM, OVERLAPS, Matcher
from skyspeck.evaluation.ranking import Ranking, f1
from skyspeck.evaluation.tracks import ALERT_COUNTS, count_tracks

FALSE_ALARM_BUDGETS = {"pd_at_0.01": 0.01, "pd_at_0.1": 0.1}


class MatchTally:
    """The matches, counted by group. A group is a scene or else a clip, and is resampled whole."""

    def __init__(self, matcher: Matcher, square_degrees: float | None = None) -> None:
        clips, rows, truth = matcher.clips, matcher.rows, matcher.truth
        self.matcher, self._square_degrees = matcher, square_degrees
        names = [clip.scene or clip.name for clip in clips]
        self.groups = sorted(set(names))
        number_of = {name: number for number, name in enumerate(self.groups)}
        self.group_of_clip = np.array([number_of[name] for name in names])
        self.group_of_row = self.group_of_clip[rows.clip]
        self.group_of_truth = self.group_of_clip[truth.clip]

        by_overlap = matcher.by_overlap()
        # Each row's outcome among all rows or those shown, by centre distance or at an IoU of 0.5.
        self.ranked, self.ranked50 = matcher.by_centre(), by_overlap[0]
        self.shown = matcher.by_centre(rows.is_shown)
        (self.shown50,) = matcher.by_overlap(OVERLAPS[:1], shown_only=True)
        self._by_centre = Ranking(self.ranked, self.group_of_row)
        self._by_overlap = [Ranking(outcome, self.group_of_row) for outcome in by_overlap]
        self.tracks = count_tracks(matcher)
        self.has_sequences = not all(clip.is_still for clip in clips)

        by_clip = self.tracks.counts | {
            "frames": np.array([len(clip.frames) for clip in clips]),
            "seconds": np.array([clip.seconds for clip in clips]),
        }
        size = len(self.groups)
        self.counts = {k: np.bincount(self.group_of_clip, v, size) for k, v in by_clip.items()}
        """Each count has one entry a group."""
        self.counts["drones"] = np.bincount(self.group_of_truth, truth.is_drone, size)
        for suffix, outcome in ("", self.shown), ("50", self.shown50):
            for name, chosen in ("hits", outcome >= 0), ("false_alarms", outcome == FALSE_ALARM):
                self.counts[name + suffix] = np.bincount(self.group_of_row, chosen, size)

    def figures(self, weights: Array) -> dict[str, float]:
        """The figures, with each group counted as often as its weight says.

        Shares are in percent.
        """
        total = {name: float(weights @ count) for name, count in self.counts.items()}
        drones, frames = total["drones"], total["frames"]
        curve = self._by_centre.curve(weights, drones, frames)
        curves = [ranking.curve(weights, drones, frames) for ranking in self._by_overlap]
        by_overlap = [one.average_precision() for one in curves]
        shares = {
            "ap_centre": curve.average_precision(),
            "best_f1": curve.f1.max(initial=0),
            "pr_auc": curve.pr_auc(),
            "roc_auc": curve.roc_auc(),
            **{name: curve.recall_within(most) for name, most in FALSE_ALARM_BUDGETS.items()},
            "ap50": by_overlap[0],
            "ap75": by_overlap[5],
            "ap50_95": np.mean(by_overlap),
            "ar50_95": np.mean([one.recall.max(initial=0) for one in curves]),
            "best_f1_50": curves[0].f1.max(initial=0),
        }
        figures = {name: percent(share) for name, share in shares.items()}
        figures |= counted_figures(total, self.has_sequences)
        if self._square_degrees:
            rate = total["false_alarms"] / max(frames, 1) / self._square_degrees
            figures["false_alarms_per_square_degree"] = significant(rate)
        alerted = np.flatnonzero(~np.isnan(self.tracks.frames_to_alert))
        alerted = np.repeat(alerted, weights[self.group_of_clip[alerted]])
        return figures | self.delays(alerted)

    def delays(self, alerted_clips: Array) -> dict[str, float]:
        if not len(alerted_clips):
            return {}
        frames = self.tracks.frames_to_alert[alerted_clips].astype(int).tolist()
        seconds = self.tracks.seconds_to_alert[alerted_clips].tolist()
        return {
            "median_frames_to_alert": median(frames),
            "median_seconds_to_alert": round(median(seconds), 2),
        }


def counted_figures(total: Mapping[str, float], with_tracks: bool) -> dict[str, float]:
    """The figures that follow from counts alone. They describe the rows that are shown."""
    drones, frames, seconds = total["drones"], total["frames"], total["seconds"]
    figures: dict[str, float] = {
        name: int(total[name]) for name in ("frames", "drones", "hits", "false_alarms")
    }
    figures["false_alarms_per_frame"] = significant(total["false_alarms"] / max(frames, 1))
    for suffix, f1_name in ("", "f1"), ("50", "f1_50"):
        hits = total[f"hits{suffix}"]
        precision = hits / max(hits + total[f"false_alarms{suffix}"], 1)
        recall = hits / max(drones, 1)
        figures[f"precision{suffix}"] = percent(precision)
        figures[f"recall{suffix}"] = percent(recall)
        figures[f1_name] = percent(f1(precision, recall))
    if not with_tracks:
        return figures
    figures |= {name: int(total[name]) for name in ALERT_COUNTS}
    figures["drone_time_alerted"] = percent(total["labels_alerted"] / max(total["labels"], 1))
    figures["seconds"] = round(seconds, 2)
    if seconds:
        false_alerts = total["alerts_on_others"] + total["alerts_on_nothing"]
        figures["false_alerts_per_hour"] = round(false_alerts * 3600 / seconds, 2)
    if total["identity_boxes"]:
        figures["idf1"] = percent(2 * total["identity_hits"] / total["identity_boxes"])
    return figures


def percent(share: float | Array) -> float:
    return round(100 * float(share), 2)


def significant(rate: float) -> float:
    return float(f"{rate:.4g}")
