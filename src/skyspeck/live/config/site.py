"""What a site file says. The keys are described in docs/live.md."""

from collections import Counter
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from skyspeck.core.settings import Device
from skyspeck.live.config import values
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.console import ConsoleConfig
from skyspeck.live.config.publishers import MqttConfig, TakConfig, WebhookConfig
from skyspeck.live.config.traffic import AdsbConfig, AuthorisedConfig
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import Certainty

SITE_VERSION = 1
MOST_CAMERAS = 64


class ClipsConfig(Section):
    before: float = Field(default=5.0, ge=0, le=60)
    after: float = Field(default=10.0, ge=1, le=120)
    quota_gb: float = Field(default=5.0, gt=0)
    keep_days: float | None = Field(default=None, gt=0)


class Site(Section):
    version: int = Field(default=SITE_VERSION, ge=1, le=SITE_VERSION)
    name: values.Name | None = None
    timezone: ZoneInfo | None = None
    events: values.SitePath | None = None
    certainty: Certainty = "possible"
    """The least that is sent to `events`, and to each outlet that names none."""
    device: Device | None = None
    """What runs the networks. A camera's own `device` table is for its capture device."""
    camera: Annotated[list[CameraConfig], BeforeValidator(values.as_list)] = Field(
        min_length=1, max_length=MOST_CAMERAS
    )
    clips: ClipsConfig = ClipsConfig()
    console: ConsoleConfig = ConsoleConfig()
    mqtt: MqttConfig | None = None
    webhook: Annotated[list[WebhookConfig], BeforeValidator(values.as_list)] = []
    tak: TakConfig | None = None
    adsb: AdsbConfig | None = None
    authorised: Annotated[list[AuthorisedConfig], BeforeValidator(values.as_list)] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        for table, names in (
            ("camera", [camera.id for camera in self.camera]),
            ("webhook", [webhook.name for webhook in self.webhook]),
        ):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(
                        f"{table}.name: {count} are named {name!r}; each needs its own"
                    )
        for camera in self.camera if self.tak else ():
            if camera.position is None:
                raise ValueError(f"tak: camera {camera.name!r} needs a latitude and longitude")
        for connection in (self.mqtt, self.tak, *self.webhook):
            if connection and (connection.ca or connection.certificate):
                scheme = connection.url.partition(":")[0].lower()
                if scheme not in ("mqtts", "tls", "https"):
                    raise ValueError(
                        f"url: {scheme}:// is not encrypted, but has ca or certificate"
                    )
        return self
