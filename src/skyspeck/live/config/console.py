"""A site file's `[console]` table."""

import re
import socket
from collections import Counter
from ipaddress import IPv4Address, ip_address
from typing import Annotated, Literal, Self, TypeAlias

import psutil
from pydantic import (
    BeforeValidator,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    field_validator,
    model_validator,
)

from skyspeck.live.config import values
from skyspeck.live.config.coordinates import Latitude, Longitude
from skyspeck.live.config.values import Section

DEFAULT_PORT = 8470
LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
TOKEN_USER = "token"
"""Stands in the audit log for whoever used the site's token."""
ARGON2_HASH = r"\$argon2(id|i|d)\$v=\d+\$m=\d+,t=\d+,p=\d+\$[\w+/]{11,}\$[\w+/]{16,}"
TILE_URL = re.compile(r"(?P<origin>https?://(\{s\}\.)?[A-Za-z0-9.-]+(:[0-9]+)?)/[!-~]+")
PLAN_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")

Role: TypeAlias = Literal["viewer", "guard", "administrator"]
"""Each role may do all that the one before it may."""
Token: TypeAlias = Annotated[values.HeaderText, Field(min_length=16)]
Corner: TypeAlias = tuple[Latitude, Longitude]


class UserConfig(Section):
    name: values.Name
    role: Role
    password_hash: str = Field(repr=False)

    @field_validator("password_hash")
    @classmethod
    def _check_hash(cls, text: str) -> str:
        if not re.fullmatch(ARGON2_HASH, text.strip(), re.ASCII):
            raise ValueError("expected the whole hash that `skyspeck user` prints, not a password")
        return text.strip()


class MapConfig(Section):
    tiles: str | None = Field(default=None, repr=False)
    attribution: str = ""
    plan: values.SiteFile | None = None
    south_west: Corner | None = None
    north_east: Corner | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("plan", "south_west", "north_east")
        if self.plan and self.plan.suffix.lower() not in PLAN_SUFFIXES:
            raise ValueError("plan: expected a PNG, JPEG or WebP picture")
        corners = zip(self.south_west or (), self.north_east or (), strict=True)
        if any(low >= high for low, high in corners):
            raise ValueError("south_west must lie south and west of north_east")
        if self.tiles is not None and not (TILE_URL.fullmatch(self.tiles) and "{z}" in self.tiles):
            raise ValueError("tiles: expected a URL such as https://HOST/{z}/{x}/{y}.png")
        return self

    @property
    def tile_origin(self) -> str:
        """The tile server, in the form that a content security policy takes."""
        url = TILE_URL.fullmatch(self.tiles or "")
        return url["origin"].replace("{s}", "*") if url else ""


class ConsoleConfig(Section):
    listen: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)
    token: Token | None = Field(default=None, repr=False)
    stream_token: Token | None = Field(default=None, repr=False)
    user: Annotated[list[UserConfig], BeforeValidator(values.as_list)] = []
    hosts: Annotated[list[values.HeaderText], BeforeValidator(values.as_list)] = []
    proxy: Annotated[list[IPvAnyNetwork], BeforeValidator(values.as_list)] = []
    certificate: values.SiteFile | None = None
    key: values.SiteFile | None = None
    map: MapConfig = MapConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("certificate", "key")
        if self.is_open and (self.hosts or self.proxy or not self.listen.is_loopback):
            raise ValueError(
                "a token is needed, or a user, before other machines may reach the console"
            )
        if self.is_open and self.stream_token:
            raise ValueError("stream_token guards nothing until there is a token, or a user")
        names = Counter([TOKEN_USER, *(user.name.casefold() for user in self.user)])
        for name, count in names.items():
            if count > 1:
                raise ValueError(f"user.name: {name!r} is taken; each user needs their own")
        return self

    @property
    def reachable_address(self) -> str:
        """The host for a URL. If the console listens everywhere, it is the first network card's."""
        address = self.listen
        if address.is_unspecified:
            family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
            is_up = {name for name, card in psutil.net_if_stats().items() if card.isup}
            cards = (card for name, card in psutil.net_if_addrs().items() if name in is_up)
            own = (ip_address(x.address) for card in cards for x in card if x.family == family)
            address = next((x for x in own if not (x.is_loopback or x.is_link_local)), address)
        if address.is_unspecified:
            return "localhost"
        return f"[{address}]" if address.version == 6 else str(address)

    @property
    def is_open(self) -> bool:
        """Whether nobody has to sign in."""
        return self.token is None and not self.user
