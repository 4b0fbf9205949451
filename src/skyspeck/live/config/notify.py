"""A site file's `[[notify]]` tables: who hears of what."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from skyspeck.live.config import values
from skyspeck.live.config.coordinates import Area
from skyspeck.live.config.values import Section
from skyspeck.outputs.publishers.events import Certainty

Topic: TypeAlias = Literal["drones", "cameras", "outlets"]
Minutes: TypeAlias = Annotated[float, Field(ge=0, le=values.MINUTES_A_DAY)]


def _apprise_url(url: str) -> str:
    from skyspeck.outputs.publishers.notify import Recipient  # Apprise is slow to load.

    Recipient(url.strip())
    return url.strip()


class NotifyConfig(Section):
    url: Annotated[
        list[Annotated[str, AfterValidator(_apprise_url)]], BeforeValidator(values.as_list)
    ] = Field(min_length=1, max_length=20, repr=False)
    name: values.Name = "notify"
    about: Annotated[list[Topic], BeforeValidator(values.as_list)] = Field(
        default=["drones"], min_length=1
    )
    certainty: Certainty | None = None
    """None stands for the site's certainty."""
    cameras: Annotated[list[values.Name], BeforeValidator(values.as_list)] = []
    area: Area | None = None
    hours: values.ArmedHours | None = None
    quiet_minutes: Minutes = 1.0
    unacknowledged_minutes: Minutes = 0.0
    snapshot: bool = True
    follow_up: bool = True

    @property
    def recipients(self) -> dict[str, str]:
        """Each URL under the name of its outlet, so that one which fails holds up no other."""
        name = self.name if self.name == "notify" else f"notify {self.name}"
        return {f"{name} ({n})" if n > 1 else name: url for n, url in enumerate(self.url, 1)}
