"""The state of the site and its cameras, as the API gives it."""

from typing import Any

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.files.style import COLOUR_OF_LABEL


def site_status(supervisor: Supervisor) -> dict[str, Any]:
    return {
        "name": supervisor.site.name,
        "revision": supervisor.store.revision,
        "last_event": supervisor.store.last_number,
        "unacknowledged": supervisor.store.count_unacknowledged(),
        "problems": supervisor.problems(),
        "cameras": [camera_status(camera) for camera in supervisor.cameras.values()],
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


def camera_status(camera: Camera) -> dict[str, Any]:
    statistics, view = camera.statistics, camera.view
    return {
        "id": camera.config.id,
        "name": camera.config.name,
        "sensor": camera.sensor,
        "state": camera.state,
        "problem": camera.problem,
        "armed": camera.is_armed,
        "moved": camera.coverage.has_moved,
        "picture_wh": view and view.frame.size_wh,
        "fps": round(statistics.fps, 1),
        "lag": round(statistics.lag_s, 3),
        "dropped_share": round(statistics.dropped_share, 4),
        "frames_received": statistics.counts.received,
        "frames_dropped": statistics.counts.dropped,
        "tracks": view.tracks if view else [],
        "site_zones": camera.config.ignore,
        "drawn_zones": camera.coverage.drawn_zones,
    }
