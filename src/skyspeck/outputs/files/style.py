"""Colours and wording that the video and the report share."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

# Told apart with every common kind of colour blindness.
COLOUR_OF_LABEL: dict[str, Colour] = {
    "drone": (255, 84, 64),
    "unknown": (250, 214, 70),
    "bird": (60, 214, 170),
    "aircraft": (110, 176, 255),
}
OTHER_COLOUR: Colour = (218, 150, 240)
TIME_TO_ALERT_S = 2.5
"""Confirming a track and settling its label may take this long, so less footage clears no sky."""


def colour_of(label: str) -> Colour:
    return COLOUR_OF_LABEL.get(label, OTHER_COLOUR)


def urgency_rank(label: str) -> int:
    """Drones first, then what may yet be one."""
    return [*COLOUR_OF_LABEL, label].index(label)


def clock(seconds: float) -> str:
    """As a player shows it: `1:02.5`, or `1:00:02.5` from an hour on."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{tenths / 10:04.1f}"
