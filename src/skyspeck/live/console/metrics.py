"""The site's figures for Prometheus."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skyspeck.live.cameras.camera import Camera
from skyspeck.live.dispatcher import Dispatcher
from skyspeck.live.supervisor import Supervisor

OF_EACH_CAMERA: dict[str, tuple[str, Callable[[Camera], float]]] = {
    "camera_online": ("1 while pictures arrive", lambda x: x.state == "online"),
    "camera_armed": ("1 within the armed hours", lambda x: x.is_armed),
    "camera_moved": ("1 while bearings are withheld", lambda x: x.coverage.has_moved),
    "camera_lag_seconds": (
        "From the last frame's arrival to its result",
        lambda x: x.statistics.lag_s,
    ),
    "frames_received_total": ("Frames that arrived", lambda x: x.statistics.counts.received),
    "frames_dropped_total": ("Frames left out to keep up", lambda x: x.statistics.counts.dropped),
    "alerts_total": ("Alerts since the start", lambda x: x.alerts_raised),
}
OF_EACH_OUTLET: dict[str, tuple[str, Callable[[Dispatcher], float]]] = {
    "outlet_up": ("1 unless the last attempt failed", lambda x: x.problem is None),
    "outlet_waiting_events": ("Events not yet delivered", lambda x: x.waiting),
    "outlet_given_up_events_total": ("Refused while others were taken", lambda x: x.given_up),
}


def registry_of(supervisor: Supervisor) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SiteCollector(supervisor))
    ProcessCollector(registry=registry)
    return registry


class _SiteCollector(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._station = supervisor

    def collect(self) -> Iterator[Metric]:
        supervisor = self._station
        for name, (meaning, value_of) in OF_EACH_CAMERA.items():
            values = {x.config.name: value_of(x) for x in supervisor.cameras.values()}
            yield _family(name, meaning, "camera", values)
        for name, (meaning, value_for) in OF_EACH_OUTLET.items():
            yield _family(
                name, meaning, "outlet", {x.name: value_for(x) for x in supervisor.dispatchers}
            )
        for name, meaning, value in (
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
