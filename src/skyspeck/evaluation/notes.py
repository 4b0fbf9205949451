"""What a reader must know before trusting the figures."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from skyspeck.core.detections import NO_TRACK
from skyspeck.datasets.labels import SYNONYMS
from skyspeck.evaluation.scoring import Scores

FEWEST_GROUPS = 10
ON_BLOCKS = (
    "The thermal paper's method answers for one frame in nine, and the other eight count as missed "
    "here. `skyspeck reproduce thermal` scores the centre frames alone, as the paper does."
)


def notes_on(scores: Scores, *, from_file: bool) -> list[str]:
    return [*_on_labels(scores), *_on_rows(scores, from_file), *_on_intervals(scores)]


def _on_labels(scores: Scores) -> Iterator[str]:
    clips, counts = scores.tally.matcher.clips, scores.tally.tracks.counts
    if not scores.figures["drones"]:
        yield "The labels hold no drone, so only false alarms and false alerts are measured."
    classes = Counter(str(name) for c in clips for one in c.truth.values() for name in one.label)
    if others := [f"{name!r} ({n:,})" for name, n in classes.most_common() if name not in SYNONYMS]:
        yield (
            f"Boxes of these classes are not counted as drones: {', '.join(others)}. "
            "Give --drone-class NAME for each class that is one."
        )
    if absent := [(c.name, n) for c in clips for n in sorted(c.truth.keys() - set(c.frames))]:
        yield (
            f"Labelled frames that are not in the footage count as missed: {len(absent):,}, "
            f"the first being frame {absent[0][1]} of {absent[0][0]}."
        )
    unknown = [
        c.name
        for c, n in zip(clips, counts["identity_clips"], strict=True)
        if not (n or c.is_still)
    ]
    if unknown:
        yield f"IDF1 leaves out clips whose labels do not tell drones apart: {_some(unknown)}."


def _on_rows(scores: Scores, from_file: bool) -> Iterator[str]:
    matcher = scores.tally.matcher
    rows, clips = matcher.rows, matcher.clips
    if not len(rows):
        yield "There are no detections at all."
        return
    if scores.figures["drones"] and not matcher.is_on_drone.any():
        yield (
            "No detection lies on any drone. Boxes must be the top left corner, width and height, "
            "in the pixels of the footage as it is here."
        )
    if scores.tally.has_sequences and (rows.track == NO_TRACK).all():
        yield "No detection belongs to a track, so there are no alerts and IDF1 is 0."
    elif scores.tally.has_sequences and from_file and not rows.is_drone.any():
        yield "No row has the label drone, so there are no alerts."
    if not from_file:
        return
    silent = np.setdiff1d(matcher.truth.clip[matcher.truth.is_drone], rows.clip)
    if len(silent):
        names = _some([clips[clip].name for clip in silent])
        yield f"The file has no row for {names}, whose drones count as missed."
    if len(rows) > 1 and rows.score[0] == rows.score[-1]:
        yield "All scores are equal, so AP and the curves depend only on the clips' names."
    elif rows.is_shown.all():
        yield (
            "Every row counts, as the file has it. AP and the curves need weak candidates too; "
            "with those, set the score for precision, recall, F1 and alerts by --min-score."
        )


def _on_intervals(scores: Scores) -> Iterator[str]:
    groups, figures = len(scores.tally.groups), scores.figures
    if figures.get("false_alerts_per_hour") == 0 and figures["alerts_on_drones"]:
        # The rule of three: with no event in a time T, the rate is under 3 / T at 95%.
        yield (
            f"No false alert in {figures['seconds']:,.0f} s shows only that there are fewer than "
            f"{3 * 3600 / max(figures['seconds'], 0.01):,.1f} an hour."
        )
    if groups == 1:
        yield "There is only one clip or scene, so there are no confidence intervals."
    elif scores.intervals and groups < FEWEST_GROUPS:
        yield f"The intervals rest on {groups} clips or scenes, so they are likely too narrow."


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
