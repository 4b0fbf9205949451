"""The state of the site and its cameras, as the API gives it."""

import math
import time
from typing import Any

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import ProtectConfig
from skyspeck.live.controls import Flight
from skyspeck.live.siting.reach import RangeModel, latest_measurements, picture_size
from skyspeck.live.storage.descriptions import Descriptions, last_bearings
from skyspeck.live.storage.incidents import Search
from skyspeck.live.storage.sight import STILL_SEEING, downtime
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.files.style import COLOUR_OF_LABEL
from skyspeck.outputs.publishers.events import Event, degradation, utc_text

MOST_OPEN_INCIDENTS, MOST_SPECKS, LONGEST_TRAIL = 50, 20, 120


def site_status(supervisor: Supervisor) -> dict[str, Any]:
    now, zone = time.time(), supervisor.site.timezone
    outages = downtime(supervisor.store.uptime())
    return {
        "name": supervisor.site.name,
        "time": utc_text(now),
        "timezone": zone and zone.key,
        "revision": supervisor.store.revision,
        "last_event": supervisor.store.last_number,
        "unacknowledged": supervisor.store.count_unacknowledged(),
        "problems": supervisor.problems(),
        "cameras": [camera_status(camera, supervisor) for camera in supervisor.cameras.values()],
        "incidents": open_incidents(supervisor),
        "specks": [
            {key: speck.get(key) for key in ("track", "call_sign", "position", "bearings")}
            for speck in supervisor.incidents.specks()[-MOST_SPECKS:]
        ],
        "flights": all_flights(supervisor, now),
        "last_down": next(
            ({"since": utc_text(x), "until": utc_text(y)} for x, y in reversed(outages)), None
        ),
        "outlets": [
            {"name": x.name, "problem": x.problem, "waiting": x.waiting, "given_up": x.given_up}
            for x in supervisor.dispatchers
        ],
        "clips": {
            "used_bytes": supervisor.archive.used_bytes,
            "quota_bytes": round(supervisor.archive.quota_bytes),
        },
        "colours": {label: f"#{bytes(rgb).hex()}" for label, rgb in COLOUR_OF_LABEL.items()},
    }


def flight_status(flight: Flight) -> dict[str, Any]:
    return flight.model_dump(mode="json") | {"area": [], "max_height": None, "in_site_file": False}


def all_flights(supervisor: Supervisor, now: float) -> list[dict[str, Any]]:
    """The flights that are under way or to come, from the console and from the site file."""
    site, flights = supervisor.site, list(map(flight_status, supervisor.controls.flights(now)))
    for number, flight in enumerate((x.flight(site.timezone) for x in site.authorised), 1):
        if flight.end > now:
            times = {"start": utc_text(flight.start), "end": utc_text(flight.end)}
            origin = {"id": f"site-file-{number}", "user": None, "in_site_file": True}
            flights.append(flight._asdict() | times | origin)
    return flights


def open_incidents(supervisor: Supervisor) -> list[dict[str, Any]]:
    """The open incidents, with their present bearings and positions in place of stored ones."""
    store, fused = supervisor.store, {x["incident"]: x for x in supervisor.incidents.live()}
    tracks = {
        (camera_id, sighted["track"]): sighted
        for camera_id, camera in supervisor.cameras.items()
        if (view := camera.view)
        for sighted in view.tracks
    }
    described = []
    searches = Search(open=True), Search(open=True, certainty="identified")
    found = {
        x.id: x for each in searches for x in store.incidents.search(each, MOST_OPEN_INCIDENTS)
    }
    for incident in found.values():  # No flock pushes an identified drone out.
        alerts = store.alerts_of(incident.id)
        sightings: list[Event] = [
            {**x.latest, **tracks.get((x.event["camera_id"], x.event["track"]), {})}
            for x in alerts
            if not x.end
        ]
        now = Descriptions(store).brief(incident, alerts)
        now |= {"bearings": last_bearings(sightings), "trail": []}
        if live := fused.get(incident.id):
            now |= {
                "position": live["position"],
                "place": live.get("place"),
                "trail": live["trail"][-LONGEST_TRAIL:],
            }
            now["bearings"] = live["bearings"] or now["bearings"]
        described.append(now)
    return described


def camera_status(camera: Camera, supervisor: Supervisor) -> dict[str, Any]:
    controls = supervisor.controls
    statistics, view, config = camera.statistics, camera.view, camera.config
    switch, snooze = controls.switch_of(config.id), controls.snooze_of(config.id, time.time())
    return {
        "id": camera.config.id,
        "name": camera.config.name,
        "sensor": camera.sensor,
        "state": camera.state,
        "problem": camera.problem,
        "armed": camera.is_armed,
        "switch": switch
        and {"armed": switch.armed, "since": utc_text(switch.since), "user": switch.user},
        "snooze": snooze and {"until": utc_text(snooze.until), "user": snooze.user},
        "degraded": [
            {"reason": reason, "since": since, "meaning": degradation(reason)}
            for reason, since in camera.degraded.items()
        ],
        "blind": bool(camera.degraded.keys() - STILL_SEEING),
        "position": config.position,
        "heading": config.heading,
        "field_of_view": _field_of_view(config),
        "range": _alert_range(camera, supervisor.site.protect),
        "visibility": None if camera.visibility is None else round(camera.visibility, 2),
        "night": camera.health.visibility.is_night,
        "moved": camera.coverage.has_moved,
        "picture_wh": view and view.size_wh,
        "fps": round(statistics.fps, 1),
        "lag": round(statistics.lag_s, 3),
        "dropped_share": round(statistics.dropped_share, 4),
        "shed": camera.shed,
        "cores_needed": round(statistics.demand.cores, 3),
        "frames_received": statistics.total.received,
        "frames_dropped": statistics.total.dropped,
        "tracks": view.tracks if view else [],
        "site_zones": camera.config.ignore,
        "drawn_zones": camera.coverage.drawn_zones,
    }


def _alert_range(camera: Camera, protect: ProtectConfig) -> int | None:
    """The range at which a drone alerts in clear air against the sky, as in `skyspeck plan`."""
    config, view = camera.config, camera.view
    measurement = latest_measurements(protect.ranges).get(config.name)
    size_wh = view.size_wh if view else picture_size(config, measurement)
    if not (config.pose and camera.sensor and size_wh):
        return None
    range_model = RangeModel(camera.sensor, size_wh, config.pose.focal_px(size_wh), measurement)
    return round(range_model.reach(protect.span).alert)


def _field_of_view(config: CameraConfig) -> float | None:
    if lens := config.lens:
        return round(math.degrees(2 * math.atan(lens.size_wh[0] / 2 / lens.fx)), 1)
    return config.field_of_view
