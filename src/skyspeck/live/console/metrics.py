"""The site's figures for Prometheus."""

import math
import time
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.dispatcher import Dispatcher
from skyspeck.live.supervisor import Supervisor

OF_EACH_CAMERA: dict[str, tuple[str, Callable[[Camera], float]]] = {
    "camera_online": ("1 while pictures arrive", lambda x: x.state == "online"),
    "camera_armed": ("1 while it may raise alerts", lambda x: x.is_armed),
    "camera_degraded": ("1 while it is degraded", lambda x: bool(x.degraded)),
    "camera_moved": ("1 while bearings are withheld", lambda x: x.coverage.has_moved),
    "camera_visibility_ratio": (
        "Its present range as a share of its best, or NaN",
        lambda x: math.nan if x.visibility is None else x.visibility,
    ),
    "camera_lag_seconds": (
        "From the last frame's arrival to its result",
        lambda x: x.statistics.lag_s,
    ),
    "camera_cores_needed": (
        "Cores needed to examine every frame",
        lambda x: x.statistics.demand.cores,
    ),
    "camera_pictures_slowed": ("1 while pictures are slowed", lambda x: x.slows_pictures),
    "frames_received_total": ("Frames that arrived", lambda x: x.statistics.total.received),
    "frames_dropped_total": ("Frames left out to keep up", lambda x: x.statistics.total.dropped),
    "alerts_total": ("Alerts since the start", lambda x: x.alerts_raised),
}
OF_EACH_OUTLET: dict[str, tuple[str, Callable[[Dispatcher], float]]] = {
    "outlet_up": ("1 unless the last attempt failed", lambda x: x.problem is None),
    "outlet_waiting_events": ("Events not yet delivered", lambda x: x.waiting),
    "outlet_given_up_events_total": ("Events refused for good", lambda x: x.given_up),
}


def registry_of(supervisor: Supervisor) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SiteCollector(supervisor))
    ProcessCollector(registry=registry)
    return registry


class _SiteCollector(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def collect(self) -> Iterator[Metric]:
        supervisor = self._supervisor
        for name, (meaning, value_of) in OF_EACH_CAMERA.items():
            values = {x.config.name: value_of(x) for x in supervisor.cameras.values()}
            yield _family(name, meaning, "camera", values)
        for name, (meaning, value_for) in OF_EACH_OUTLET.items():
            yield _family(
                name, meaning, "outlet", {x.name: value_for(x) for x in supervisor.dispatchers}
            )
        now, controls = time.time(), supervisor.controls
        snoozed = {x.name: controls.is_snoozed(x.id, now) for x in supervisor.site.camera}
        yield _family("camera_snoozed", "1 while its incidents wake nobody", "camera", snoozed)
        reasons = GaugeMetricFamily(
            "skyspeck_camera_degraded_reason",
            "1 while the camera is degraded for this reason",
            labels=["camera", "reason"],
        )
        for camera in supervisor.cameras.values():
            for reason in camera.degraded:
                reasons.add_metric([camera.config.name, reason], 1)
        yield reasons
        yield CounterMetricFamily(
            "skyspeck_workers_replaced",
            "Workers replaced since they crashed, hung or used too much memory",
            supervisor.pool.replaced,
        )
        for name, meaning, value in (
            ("problems", "Problems that make health degraded", len(supervisor.problems())),
            (
                "incidents_waiting",
                "Incidents that wait to be acknowledged",
                supervisor.store.count_unacknowledged(),
            ),
            (
                "workers_memory_bytes",
                "Resident memory of the worker processes",
                sum(worker.memory_bytes for worker in supervisor.pool.workers),
            ),
            ("clips_bytes", "Size of the snapshots and clips", supervisor.archive.used_bytes),
            (
                "clips_recording",
                "1 while there is room for clips",
                supervisor.archive.problem is None,
            ),
            ("store_up", "1 while events can be written to disk", supervisor.store.problem is None),
        ):
            yield GaugeMetricFamily(f"skyspeck_{name}", meaning, float(value))


def _family(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"skyspeck_{name}", meaning, labels=[label])
    for which, value in values.items():
        family.add_metric([which], float(value))
    return family
