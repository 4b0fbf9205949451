"""What a site file says. The keys are described in docs/live.md."""

import re
from collections import Counter
from typing import Annotated, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from skyspeck.core.settings import Device
from skyspeck.live.config import values
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.console import LOOPBACK_NAMES, ConsoleConfig
from skyspeck.live.config.coordinates import stray_camera
from skyspeck.live.config.notify import NotifyConfig
from skyspeck.live.config.publishers import MqttConfig, SapientConfig, TakConfig, WebhookConfig
from skyspeck.live.config.traffic import MOST_AREAS, AdsbConfig, AreaConfig, AuthorisedConfig
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import CameraPosition, Certainty

SITE_VERSION = 1
MOST_CAMERAS = 64


class ClipsConfig(Section):
    before: float = Field(default=5.0, ge=0, le=60)
    after: float = Field(default=300.0, ge=1, le=1800)
    quota_gb: float = Field(default=5.0, gt=0)
    keep_days: float | None = Field(default=None, gt=0)


class IncidentsConfig(Section):
    keep_days: float | None = Field(default=None, ge=1)


class ProtectConfig(Section):
    """What the site is to be guarded against."""

    span: float = Field(default=0.35, ge=0.05, le=20)
    height: float = Field(default=30.0, ge=-2000, le=5000)
    """In metres above the lowest camera."""
    ranges: values.SitePath | None = None
    """What `skyspeck range` found. It need not exist yet."""


def _public_url(url: str) -> str:
    if re.search(r"[@?#\s]", url := values.url_of("http", "https")(url)):
        raise ValueError("expected an address alone, without a login, since messages show it")
    return f"{url.rstrip('/')}/"


class Site(Section):
    version: int = Field(default=SITE_VERSION, ge=1, le=SITE_VERSION)
    name: values.Name | None = None
    timezone: ZoneInfo | None = None
    events: values.SitePath | None = None
    certainty: Certainty = "possible"
    """The least that is sent to `events`, and to each outlet that names none."""
    device: Device | None = None
    """What runs the networks. A camera's own `device` table is for its capture device."""
    workers: int | None = Field(default=None, ge=1, le=MOST_CAMERAS)
    camera: Annotated[list[CameraConfig], BeforeValidator(values.as_list)] = Field(
        min_length=1, max_length=MOST_CAMERAS
    )
    protect: ProtectConfig = ProtectConfig()
    clips: ClipsConfig = ClipsConfig()
    incidents: IncidentsConfig = IncidentsConfig()
    console: ConsoleConfig = ConsoleConfig()
    console_url: Annotated[str, AfterValidator(_public_url)] | None = None
    notify: Annotated[list[NotifyConfig], BeforeValidator(values.as_list)] = []
    mqtt: MqttConfig | None = None
    webhook: Annotated[list[WebhookConfig], BeforeValidator(values.as_list)] = []
    tak: TakConfig | None = None
    sapient: SapientConfig | None = None
    area: Annotated[list[AreaConfig], BeforeValidator(values.as_list)] = Field(
        default=[], max_length=MOST_AREAS
    )
    adsb: AdsbConfig | None = None
    authorised: Annotated[list[AuthorisedConfig], BeforeValidator(values.as_list)] = []

    @property
    def console_address(self) -> str | None:
        """Where the links in messages lead."""
        console = self.console
        if self.console_url or not console.port:
            return self.console_url
        host = next(iter(console.hosts), None) or console.reachable_address
        port = "" if re.search(r":\d+$", host) else f":{console.port}"
        return f"{'https' if console.certificate else 'http'}://{host}{port}/"

    @property
    def linked_host(self) -> str | None:
        return urlsplit(self.console_url or "").hostname

    @property
    def link_problem(self) -> str | None:
        """Why the links in messages lead nowhere."""
        if self.console.is_open and self.linked_host not in (None, *LOOPBACK_NAMES):
            return "console_url: the console refuses that address until it has a token or a user"
        return None

    @property
    def places(self) -> dict[str, CameraPosition]:
        """The place of each camera that has one, by name."""
        return {x.name: position for x in self.camera if (position := x.position)}

    @property
    def survey_problem(self) -> str | None:
        return stray_camera(x.for_fusion(x.name) for x in self.camera)

    @property
    def adsb_problem(self) -> str | None:
        """Why aircraft may go unrecognised, though their feed works."""
        aimed = [x for x in self.camera if x.position and x.pose]
        if not self.adsb or any(x.above_ellipsoid is not None for x in aimed):
            return None
        if not aimed:
            return "adsb: no aircraft can be recognised, since no camera has a place and an aim"
        return (
            "adsb: no camera has an altitude, so aircraft are recognised only if the site lies "
            "at sea level; give each camera its altitude_above_sea"
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        for table, names in (
            ("camera", [camera.id for camera in self.camera]),
            ("webhook", [webhook.name for webhook in self.webhook]),
            ("area", [area.name for area in self.area]),
            ("notify", [rule.name for rule in self.notify]),
        ):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(
                        f"{table}.name: {count} are named {name!r}; each needs its own"
                    )
        known = [camera.name for camera in self.camera]
        for table, rules in ("notify", self.notify), ("webhook", self.webhook):
            for name in (name for rule in rules for name in rule.cameras):
                if name not in known:
                    raise ValueError(f"{table}.cameras: {name!r} is none of {', '.join(known)}")
        for camera in self.camera if self.tak or self.sapient else ():
            if camera.position is None:
                table = "tak" if self.tak else "sapient"
                raise ValueError(f"{table}: camera {camera.name!r} needs a latitude and longitude")
        for connection in (self.mqtt, self.tak, self.sapient, *self.webhook):
            if connection and (connection.ca or connection.certificate):
                scheme = connection.url.partition(":")[0].lower()
                if scheme not in ("mqtts", "tls", "https"):
                    raise ValueError(
                        f"url: {scheme}:// is not encrypted, but has ca or certificate"
                    )
        return self
