"""From a site file's tables to the publishers that they describe."""

import ssl
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skyspeck.core.errors import InputError
from skyspeck.live.config.publishers import Connection
from skyspeck.live.config.site import Site
from skyspeck.outputs.publishers.events import Certainty, Event, Publisher, once_identified
from skyspeck.outputs.publishers.json_lines import JsonLinesFile, StandardOutput
from skyspeck.outputs.publishers.mqtt import Mqtt
from skyspeck.outputs.publishers.tak import Tak
from skyspeck.outputs.publishers.webhook import Webhook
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


def outlets_of(site: Site, snapshot_of: Callable[[str], bytes | None]) -> Iterator[Outlet]:
    """Connects to nothing yet. A new kind of outlet is added here."""
    if site.events:
        yield Outlet(f"file {site.events.absolute()}", JsonLinesFile(site.events), site.certainty)
    else:
        yield Outlet("standard output", StandardOutput(), site.certainty)
    if mqtt := site.mqtt:
        names = {camera.id: camera.name for camera in site.camera}
        prefix = mqtt.discovery_prefix if mqtt.home_assistant else None
        broker = Mqtt(Endpoint.of(mqtt.url), _tls(mqtt), mqtt.topic, names, prefix, snapshot_of)
        yield Outlet("MQTT", broker, mqtt.certainty or site.certainty, (mqtt, names))
    for hook in site.webhook:
        name = hook.name if hook.name == "webhook" else f"webhook {hook.name}"
        webhook = Webhook(hook.url, hook.headers, hook.events, _tls(hook))
        yield Outlet(name, webhook, hook.certainty or site.certainty, hook)
    if tak := site.tak:
        server = Tak(Endpoint.of(tak.url), _tls(tak), tak.wedge_length)
        yield Outlet("TAK", server, tak.certainty or site.certainty, tak)


def _tls(connection: Connection) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=connection.ca)
    except ssl.SSLError as error:
        raise InputError(f"{connection.ca}: not a certificate in PEM form") from error
    if connection.certificate:
        try:
            context.load_cert_chain(connection.certificate, connection.key, connection.key_password)
        except ssl.SSLError as error:
            raise InputError(
                f"{connection.certificate}: not a PEM certificate that fits key and key_password"
            ) from error
    return context
