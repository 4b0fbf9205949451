"""A site file's `[console]` table."""

from ipaddress import IPv4Address
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    IPvAnyAddress,
    model_validator,
)

from skyspeck.live.config import values
from skyspeck.live.config.values import Section

DEFAULT_PORT = 8470


class ConsoleConfig(Section):
    listen: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535)
    token: Annotated[values.HeaderText, Field(min_length=16)] | None = Field(
        default=None, repr=False
    )
    hosts: Annotated[list[values.HeaderText], BeforeValidator(values.as_list)] = []
    certificate: values.SiteFile | None = None
    key: values.SiteFile | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._together("certificate", "key")
        if self.token is None and (self.hosts or not self.listen.is_loopback):
            raise ValueError("a token is needed before other machines may reach the console")
        return self
