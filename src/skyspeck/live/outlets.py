"""From a site file's tables to the publishers that they describe."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from skyspeck.live.config.site import Site
from skyspeck.live.equipment.data_package import read_package
from skyspeck.live.equipment.tls import tls_of
from skyspeck.outputs.publishers.events import Certainty, Event, Publisher, once_identified
from skyspeck.outputs.publishers.json_lines import JsonLinesFile, StandardOutput
from skyspeck.outputs.publishers.mqtt import Mqtt
from skyspeck.outputs.publishers.present import CameraStates
from skyspeck.outputs.publishers.tak import Route, Tak
from skyspeck.outputs.publishers.webhook import Request, Webhook
from skyspeck.sources.urls import Endpoint


class Outlet(NamedTuple):
    """A publisher, and what it is to hear of."""

    name: str
    """It stays the same when a mistyped address is corrected."""
    publisher: Publisher
    certainty: Certainty
    settings: object = None
    """All that the publisher was made from. While it is equal, a reload keeps the publisher."""

    def form_of(self, event: Event) -> Event | None:
        """What is sent for a stored event, if anything."""
        form = once_identified(event) if self.certainty == "identified" else event
        return form if form and self.publisher.wants(form) else None


def outlets_of(
    site: Site,
    snapshot_of: Callable[[str], bytes | None],
    cameras: Callable[[], CameraStates] = dict,
) -> Iterator[Outlet]:
    """Makes the site's outlets without connecting them. A new kind of outlet is added here."""
    if site.events:
        yield Outlet(f"file {site.events.absolute()}", JsonLinesFile(site.events), site.certainty)
    else:
        yield Outlet("standard output", StandardOutput(), site.certainty)
    if mqtt := site.mqtt:
        names = {camera.id: camera.name for camera in site.camera}
        prefix = mqtt.discovery_prefix if mqtt.home_assistant else None
        broker = Mqtt(Endpoint.of(mqtt.url), tls_of(mqtt), mqtt.topic, names, prefix, snapshot_of)
        yield Outlet("MQTT", broker, mqtt.certainty or site.certainty, (mqtt, names))
    for hook in site.webhook:
        name = hook.name if hook.name == "webhook" else f"webhook {hook.name}"
        sign_in = (hook.sign_in.path, hook.sign_in.body) if hook.sign_in else None
        request = Request(hook.url, hook.headers, hook.body, sign_in, hook.server_name)
        webhook = Webhook(request, tls_of(hook), hook.events, hook.cameras)
        yield Outlet(name, webhook, hook.certainty or site.certainty, hook)
    if tak := site.tak:
        endpoint = Endpoint.of(tak.url)
        package = read_package(tak.package) if tak.package else None
        route = Route(endpoint, tls_of(tak, package), tak.server_name, tak.interface, tak.ttl)
        server = Tak(route, tak.wedge_length)
        yield Outlet("TAK", server, tak.certainty or site.certainty, (tak, package))
    if site.sapient:
        yield _sapient(site, cameras)


def _sapient(site: Site, cameras: Callable[[], CameraStates]) -> Outlet:
    # Imported here, since they need an extra of their own.
    from skyspeck.outputs.publishers.sapient import Sapient
    from skyspeck.outputs.publishers.sapient_messages import nodes_of

    assert site.sapient
    config, server = site.sapient, Endpoint.of(site.sapient.url)
    nodes = nodes_of(site.name or "Skyspeck", site.places)
    tls = tls_of(config) if server.scheme == "tls" else None
    system = Sapient((server.host, server.port or 0), tls, config.server_name, nodes, cameras)
    return Outlet("SAPIENT", system, config.certainty or site.certainty, (config, nodes))
