"""What a site made of a test flight, from its recordings or from its state folder."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyspeck.core.detections import NO_TRACK, Detection, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.geometry import Pose
from skyspeck.fusion.incidents import Fusion
from skyspeck.fusion.recordings import Recording, Rows, check_crowding, locate
from skyspeck.live.siting.layout import Layout, Viewshed
from skyspeck.live.storage.descriptions import Descriptions
from skyspeck.live.storage.sight import overlap, watched
from skyspeck.live.storage.store import Store, StoredAlert
from skyspeck.outputs.publishers.events import unix_time, utc_text
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.sources.source import Source

PIECE_S = 1.0
"""A track's rows are judged by the second, since it may pass from the drone to a bird."""
CLOCK_SLACK_S = 60.0

log = logging.getLogger(__name__)


class AlertSpan(NamedTuple):
    """A time for which one camera had an alert on one thing. Times are on the site's clock."""

    camera: str
    alert: object
    """It is the same for all spans of one alert."""
    span: tuple[float, float]
    times: Array
    directions: Array


class FlightRecord(NamedTuple):
    alert_spans: list[AlertSpan]
    trails: list[Array]
    """For each incident, rows of time, latitude, longitude, altitude or NaN, and error."""


def rows_in(source: Source, pipeline: CameraPipeline, on_frame: Callable[[int], None]) -> Rows:
    times: list[float] = []
    found: list[Detection] = []
    for frame in source.frames(colour=pipeline.sensor == "visible"):
        on_frame(frame.index)
        rows = pipeline.update(frame).detections
        found += [row for row in rows if row.track != NO_TRACK]
        times += [frame.time] * (len(found) - len(times))
    return Rows(np.array(times), Detections.of(*zip(*found, strict=True)), source.name)


def from_recordings(layout: Layout, recordings: Sequence[Recording]) -> FlightRecord:
    viewsheds, alert_spans = {x.name: x for x in layout.viewsheds}, []
    for camera, (times, found, _), size_wh in recordings:
        is_drone = found.label == "drone"
        times, found = times[is_drone] + camera.clock_offset, found[is_drone]
        directions = viewsheds[camera.name].directions(found.centre_xy / size_wh)
        order = np.lexsort([times, found.track])
        keys = np.array([found.track, times // PIECE_S])[:, order]
        for piece in np.split(order, np.flatnonzero(np.diff(keys).any(axis=0)) + 1):
            if len(piece):
                span, track = tuple(times[piece[[0, -1]]]), found.track[piece[0]]
                alert_spans.append(
                    AlertSpan(camera.name, track, span, times[piece], directions[piece])
                )
    fixed = [x for x in recordings if len(x.rows.times) and not viewsheds[x.camera.name].config.ptz]
    check_crowding(fixed)
    trails: dict[str, list[tuple[float | None, ...]]] = {}
    for incident in locate(Fusion(layout.cameras), fixed):
        if incident.position:
            trails.setdefault(incident.id, []).append(incident.position[:5])
    return FlightRecord(alert_spans, [np.array(trail, float) for trail in trails.values()])


def from_state(layout: Layout, state: Path, flight: tuple[float, float]) -> FlightRecord:
    """`flight` is in Unix time."""
    store, viewsheds = Store(state, read_only=True), {x.name: x for x in layout.viewsheds}
    if not any(overlap(flight, span) for span in watched(store.uptime())):
        raise InputError(
            f"{state}: `watch` did not run during the log's flight, at {utc_text(flight[0])}; "
            "if the log's clock is not UTC, say with --start when the log began"
        )
    first, last = flight[0] - CLOCK_SLACK_S, flight[1] + CLOCK_SLACK_S
    alert_spans: list[AlertSpan] = []
    incidents, descriptions = {}, Descriptions(store)
    for _, event in store.events_of_kind("alert"):
        is_ours = event["camera"] in viewsheds and first <= unix_time(event["time"]) <= last
        if is_ours and (alert := store.alert(event["id"])):
            alert_spans += _spans_of(alert, viewsheds[event["camera"]], descriptions, last)
            if incident := store.incidents.containing(event["id"]):
                incidents[incident.id] = incident
    # Only an incident's end has positions with their exact times.
    if not all(incident.ended for incident in incidents.values()):
        log.warning("an incident of this flight has not ended, so its positions are left out")
    trails = (descriptions.whole(x)["trail"] for x in incidents.values() if x.ended)
    return FlightRecord(alert_spans, [np.array(trail, float) for trail in trails if trail])


def _spans_of(
    alert: StoredAlert, viewshed: Viewshed, descriptions: Descriptions, until: float
) -> Iterator[AlertSpan]:
    """The alert's events give the times, and its clip's rows give the directions."""
    told, raised = [alert.event, *alert.updates], unix_time(alert.event["time"])
    folder, event = descriptions.folder(alert.event["id"]), alert.event
    if viewshed.config.ptz:
        if (azimuth := event.get("azimuth")) is None:
            return
        times, directions = np.zeros(1), Pose(azimuth, event["elevation"] or 0).rotation[None, :, 2]
    else:
        box = event["box"]
        shares = np.divide([[box["x"], box["y"]], [box["w"], box["h"]]], event["picture_wh"])
        rows = [(0.0, *shares.ravel())]
        if folder.tracks.is_file():
            clip = folder.read_tracks()
            own = (row for row in clip["rows"] if row[1] == clip["track"])
            rows += [(row[0] - clip["alert_time"], *row[3:]) for row in own]
        table = np.array(rows)
        times, directions = table[:, 0], viewshed.directions(table[:, 1:3] + table[:, 3:] / 2)
    offset = viewshed.config.clock_offset
    moments = [
        *(unix_time(x["time"]) for x in told),
        unix_time(alert.end["time"]) if alert.end else until,
    ]
    for said, (start, end) in zip(told, pairwise(moments), strict=True):
        if said.get("label", "drone") == "drone":
            span = start + offset, end + offset
            yield AlertSpan(viewshed.name, event["id"], span, times + raised + offset, directions)
