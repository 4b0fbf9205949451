"""The outlets that a site file asks for."""

import ssl
from collections.abc import Callable, Iterator

from skyspeck.errors import InputError
from skyspeck.live.site import Connection, Site
from skyspeck.outputs.events import Outlet
from skyspeck.outputs.json_lines import JsonLinesFile, StandardOutput
from skyspeck.outputs.mqtt import Mqtt
from skyspeck.outputs.tak import Tak
from skyspeck.outputs.webhook import Webhook
from skyspeck.sources.urls import Endpoint


def outlets_of(
    site: Site, snapshot_of: Callable[[str], bytes | None]
) -> Iterator[tuple[str, Outlet]]:
    """Each with its name, which stays the same when a mistyped address is corrected."""
    if site.events:
        yield f"file {site.events.absolute()}", JsonLinesFile(site.events)
    else:
        yield "standard output", StandardOutput()
    if mqtt := site.mqtt:
        names = {camera.id: camera.name for camera in site.camera}
        prefix = mqtt.discovery_prefix if mqtt.home_assistant else None
        broker = Endpoint.of(mqtt.url)
        yield "MQTT", Mqtt(broker, _tls(mqtt), mqtt.topic, names, prefix, snapshot_of)
    for hook in site.webhook:
        name = hook.name if hook.name == "webhook" else f"webhook {hook.name}"
        yield name, Webhook(hook.url, hook.headers, hook.events, _tls(hook))
    if tak := site.tak:
        yield "TAK", Tak(Endpoint.of(tak.url), _tls(tak), tak.wedge_length)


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
