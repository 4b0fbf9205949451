"""A site file's tables for MQTT, webhooks, TAK and SAPIENT."""

import socket
from ipaddress import IPv4Address
from typing import Annotated, Self, get_args

import psutil
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from skyspeck.live.config import values
from skyspeck.live.config.values import Section
from skyspeck.live.equipment.data_package import read_package
from skyspeck.outputs.publishers.events import CameraKind, Certainty, Kind
from skyspeck.outputs.publishers.templates import check_fields, escaping_for
from skyspeck.sources.urls import Endpoint, origin_of, with_escaped_login


class OutletConfig(Section):
    certainty: Certainty | None = None
    """None stands for the site's certainty."""
    ca: values.SiteFile | None = None
    ca_password: str = Field(default="", repr=False)
    certificate: values.SiteFile | None = None
    key: values.SiteFile | None = None
    key_password: str = Field(default="", repr=False)


class MqttConfig(OutletConfig):
    url: Annotated[str, AfterValidator(values.url_of("mqtt", "mqtts")), Field(repr=False)]
    topic: values.Topic = "skyspeck"
    home_assistant: bool = False
    discovery_prefix: values.Topic = "homeassistant"


class SignInConfig(Section):
    path: str = Field(pattern=r"^/[!-\"$-~]*$")
    body: dict[str, JsonValue] = Field(repr=False)


class WebhookConfig(OutletConfig):
    url: Annotated[str, AfterValidator(values.url_of("http", "https")), Field(repr=False)]
    name: values.Name = "webhook"
    headers: dict[values.HeaderName, values.HeaderText] = Field(default={}, repr=False)
    events: Annotated[list[Kind], BeforeValidator(values.as_list)] = list(get_args(CameraKind))
    """Incident events repeat the alerts' drones, and often, so they are sent only on request."""
    cameras: Annotated[list[values.Name], BeforeValidator(values.as_list)] = []
    body: JsonValue = Field(default=None, repr=False)
    sign_in: SignInConfig | None = None
    server_name: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.body is None:
            return self
        if "{" in origin_of(self.url):
            raise ValueError("url: an event's values may stand only after the host")
        check_fields([with_escaped_login(self.url), self.body])
        if self.body and isinstance(self.body, str):
            headers = {name.lower(): value for name, value in self.headers.items()}
            escaping_for(headers.get("content-type", ""))
        return self


class TakConfig(OutletConfig):
    package: values.SiteFile | None = None
    url: str = Field(default="", repr=False, validate_default=True)
    """If it is not given, it comes from the package."""
    server_name: str = ""
    interface: str | None = None
    ttl: int = Field(default=1, ge=0, le=255)
    wedge_length: float | None = Field(default=None, ge=1, le=15_000)

    @field_validator("url")
    @classmethod
    def _url(cls, url: str, info: ValidationInfo) -> str:
        if package := info.data.get("package"):
            url = url or read_package(package).url
        if not url:
            raise ValueError("missing; give it, or the server's data package as package")
        return values.url_of("udp", "tcp", "tls")(url.replace("ssl://", "tls://", 1))

    @field_validator("interface")
    @classmethod
    def _address_of(cls, interface: str) -> str:
        """A network card may be given by its name or by its address."""
        cards = psutil.net_if_addrs()
        own = (x.address for x in cards.get(interface, ()) if x.family == socket.AF_INET)
        try:
            return str(IPv4Address(next(own, interface)))
        except ValueError:
            known = ", ".join(sorted(cards))
            raise ValueError(
                f"expected an IPv4 address, or a network card that has one; there are {known}"
            ) from None


class SapientConfig(OutletConfig):
    url: Annotated[str, AfterValidator(values.url_of("tcp", "tls")), Field(repr=False)]
    server_name: str = ""

    @field_validator("url")
    @classmethod
    def _has_port(cls, url: str) -> str:
        if not Endpoint.of(url).port:
            raise ValueError("SAPIENT has no usual port: give it, as in tcp://HOST:5020")
        return url
