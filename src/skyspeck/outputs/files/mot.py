"""Tracks in the MOTChallenge text format, in which frames and pixels count from 1."""

from collections.abc import Iterator

from skyspeck.core.detections import NO_TRACK, Result


def mot_lines(result: Result) -> Iterator[str]:
    frame, found = result
    found = found[found.track != NO_TRACK]
    rows = zip(found.track, found.xyxy[:, :2] + 1, found.size_wh, found.score, strict=True)
    for track, (x, y), (w, h), score in rows:
        yield f"{frame.index + 1},{track},{x:.2f},{y:.2f},{w:.2f},{h:.2f},{score:.6f},-1,-1,-1\n"
