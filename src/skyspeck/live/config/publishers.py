"""A site file's tables for MQTT, webhooks and TAK."""

from typing import Annotated, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
)

from skyspeck.live.config import values
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import CameraKind, Certainty, Kind


class Connection(Section):
    certainty: Certainty | None = None
    """None takes the site's."""
    ca: values.SiteFile | None = None
    certificate: values.SiteFile | None = None
    key: values.SiteFile | None = None
    key_password: str = Field(default="", repr=False)


class MqttConfig(Connection):
    url: Annotated[str, AfterValidator(values.url_of("mqtt", "mqtts")), Field(repr=False)]
    topic: values.Topic = "skyspeck"
    home_assistant: bool = False
    discovery_prefix: values.Topic = "homeassistant"


class WebhookConfig(Connection):
    url: Annotated[str, AfterValidator(values.url_of("http", "https")), Field(repr=False)]
    name: values.Name = "webhook"
    headers: dict[values.HeaderName, values.HeaderText] = Field(default={}, repr=False)
    events: Annotated[list[Kind], BeforeValidator(values.as_list)] = list(get_args(CameraKind))
    """Incidents tell of the same drones again, and often, so they must be asked for."""


class TakConfig(Connection):
    url: Annotated[str, AfterValidator(values.url_of("udp", "tcp", "tls")), Field(repr=False)]
    wedge_length: float | None = Field(default=None, ge=1, le=15_000)
