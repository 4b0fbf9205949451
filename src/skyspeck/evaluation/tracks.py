"""What the tracks of each clip amount to: alerts, their delay and certainty, and identities."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from skyspeck.core.detections import NO_TRACK
from skyspeck.core.frames import Array
from skyspeck.evaluation.boxes import indices_by_value
from skyspeck.evaluation.matching import Matcher

ALERT_COUNTS = (
    *("drone_clips", "drone_clips_alerted", "other_clips", "other_clips_alerted"),
    *("alerts_on_drones", "alerts_on_others", "alerts_on_nothing"),
    *("drone_clips_truly_alerted", "drone_clips_identified"),
    *("true_alerts", "false_alerts", "false_identified"),
)
TERMS = "labels", "labels_alerted", "identity_clips", "identity_hits", "identity_boxes"


class _Alert(NamedTuple):
    frame: int
    subject: str
    is_identified: bool


@dataclass(frozen=True, slots=True)
class TrackCounts:
    """The counts of alerts and identities, as arrays with one entry a clip."""

    counts: dict[str, Array]
    frames_to_alert: Array
    """Frames from the first labelled drone to the first alert on one, or NaN if there is none."""
    seconds_to_alert: Array


def count_tracks(matcher: Matcher) -> TrackCounts:
    clips, rows, truth, pairs = matcher.clips, matcher.rows, matcher.truth, matcher.drone_pairs
    counts = {name: np.zeros(len(clips), np.int64) for name in (*ALERT_COUNTS, *TERMS)}
    frames_to_alert, seconds_to_alert = np.full((2, len(clips)), np.nan)
    is_tracked = rows.is_shown & (rows.track != NO_TRACK)
    is_alerted = matcher.by_centre(is_tracked & rows.is_drone) >= 0
    rows_of = _by_clip(is_tracked, rows.clip, len(clips))
    drones_of = _by_clip(truth.is_drone, truth.clip, len(clips))
    pairs_of = _by_clip(
        is_tracked[pairs.row] & (pairs.margin >= 0), rows.clip[pairs.row], len(clips)
    )
    for index, clip in enumerate(clips):
        if clip.is_still:
            continue
        drones, alerts = drones_of[index], _alerts(matcher, rows_of[index])
        here = Counter(alert.subject for alert in alerts)
        on_drones = [alert.frame for alert in alerts if alert.subject == "alerts_on_drones"]
        if len(drones):
            here.update(drone_clips=1, drone_clips_alerted=bool(on_drones))
        else:
            here.update(other_clips=1, other_clips_alerted=bool(alerts))
        if on_drones:
            first_seen = int(truth.frame[drones].min())
            frames_to_alert[index] = min(on_drones) - first_seen
            seconds_to_alert[index] = clip.seconds_between(first_seen, min(on_drones))
        called = rows_of[index][rows.is_drone[rows_of[index]]]
        here.update(_verdicts(_alerts(matcher, called)))
        here.update(labels=len(drones), labels_alerted=int(is_alerted[called].sum()))
        here.update(_identities(matcher, rows_of[index], drones, pairs_of[index]))
        for name, count in here.items():
            counts[name][index] = count
    return TrackCounts(counts, frames_to_alert, seconds_to_alert)


def _by_clip(chosen: Array, clip: Array, clips: int) -> list[Array]:
    indices = np.flatnonzero(chosen)
    return [indices[part] for part in indices_by_value(clip[indices], clips)]


def _alerts(matcher: Matcher, tracked: Array) -> list[_Alert]:
    """For each track that was ever called a drone: when, and what most of its rows lay on."""
    if not len(tracked):
        return []
    rows, alerts = matcher.rows, []
    tracks, track_of_row = np.unique(rows.track[tracked], return_inverse=True)
    for part in indices_by_value(track_of_row, len(tracks)):
        own = tracked[part]
        if rows.is_drone[own].any():
            subjects = np.select([matcher.is_on_drone[own], matcher.is_on_other[own]], [0, 1], 2)
            # A tie is settled by the row with the best score, which comes first.
            subject = subjects[np.bincount(subjects)[subjects].argmax()]
            name = ("alerts_on_drones", "alerts_on_others", "alerts_on_nothing")[subject]
            first = int(rows.frame[own][rows.is_drone[own]].min())
            alerts.append(_Alert(first, name, not rows.is_possible[own].all()))
    return alerts


def _verdicts(alerts: list[_Alert]) -> dict[str, int]:
    true = [alert.is_identified for alert in alerts if alert.subject == "alerts_on_drones"]
    return {
        "drone_clips_truly_alerted": bool(true),
        "drone_clips_identified": any(true),
        "true_alerts": len(true),
        "false_alerts": len(alerts) - len(true),
        "false_identified": sum(alert.is_identified for alert in alerts) - sum(true),
    }


def _identities(matcher: Matcher, tracked: Array, drones: Array, near: Array) -> dict[str, int]:
    """IDF1's terms (Ristani et al. 2016), or none where the labels do not tell drones apart."""
    rows, truth, pairs = matcher.rows, matcher.truth, matcher.drone_pairs
    # Drones with no identity all have `NO_TRACK`, and are taken as one if no two share a frame.
    if len(np.unique([truth.frame[drones], truth.track[drones]], axis=1).T) < len(drones):
        return {}
    row, true = pairs.row[near], pairs.truth[near]
    _, track, target = np.unique([rows.frame[row], rows.track[row], truth.track[true]], axis=1)
    tracks, track = np.unique(track, return_inverse=True)
    targets, target = np.unique(target, return_inverse=True)
    frames_together = np.zeros((len(targets), len(tracks)), np.int64)
    np.add.at(frames_together, (target, track), 1)
    kept = frames_together[linear_sum_assignment(frames_together, maximize=True)].sum()
    judged = matcher.is_on_drone[tracked] | ~matcher.is_on_other[tracked]
    boxes = len(drones) + int(judged.sum())
    return {"identity_clips": 1, "identity_hits": int(kept), "identity_boxes": boxes}
