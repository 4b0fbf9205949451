"""Colours and wording that the video and the report share."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

# These can be told apart with every common kind of colour blindness.
COLOUR_OF_LABEL: dict[str, Colour] = {
    "drone": (255, 84, 64),
    "unknown": (250, 214, 70),
    "bird": (60, 214, 170),
    "aircraft": (110, 176, 255),
    "ground": (178, 170, 156),
}
POSSIBLE, IDENTIFIED, WITHDRAWN = "possible drone", "identified drone", "withdrawn alert"
COLOUR_OF_VERDICT = {
    IDENTIFIED: COLOUR_OF_LABEL["drone"],
    POSSIBLE: (255, 158, 66),
    **COLOUR_OF_LABEL,
    WITHDRAWN: (150, 160, 178),
}
OTHER_COLOUR: Colour = (218, 150, 240)
TIME_TO_ALERT_S = 2.5
"""An alert may take this long, so shorter footage cannot show that there was no drone."""


def verdict_of(label: str, certainty: str) -> str:
    """The label as people are told it."""
    return f"{certainty} {label}".lstrip()


def colour_of(verdict: str) -> Colour:
    return COLOUR_OF_VERDICT.get(verdict, OTHER_COLOUR)


def urgency_rank(verdict: str) -> int:
    """A key that sorts drones first, and then what may yet be one."""
    return [*COLOUR_OF_VERDICT, verdict].index(verdict)


def clock(seconds: float) -> str:
    """A time as a player shows it: `1:02.5`, or `1:00:02.5` from an hour on."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{tenths / 10:04.1f}"
