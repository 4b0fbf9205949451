"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from skyspeck.core.errors import InputError
from skyspeck.core.settings import Device, Recipe, Sensor, Settings

StateArgument = Annotated[Path, Argument(help="The state folder of `skyspeck watch`.")]
SensorOption = Annotated[
    Sensor | None, Option(help="The camera's kind.", show_default="chosen from the footage")
]
MinScoreOption = Annotated[
    float | None,
    Option(
        metavar="S",
        help="Write boxes from this score up; 0 writes every candidate.",
        show_default="what is worth attention",
    ),
]
SensitivityOption = Annotated[
    float, Option(help="From 0 to 1. Higher sees farther, and raises more false alerts.")
]
IgnoreOption = Annotated[
    list[str] | None,
    Option(
        metavar="AREA",
        help='Report nothing here: a polygon "x,y x,y x,y", a text file of polygons, or a '
        "mask image that is white there. May be repeated.",
    ),
]
CropOption = Annotated[
    str | None,
    Option(metavar="PART", help="Search only left, right, top, bottom, or x,y,w,h in pixels."),
]
TrackOption = Annotated[
    bool | None, Option(help="Follow targets from frame to frame.", show_default="on for sequences")
]
FpsOption = Annotated[float, Option(help="The frame rate of a folder of images.")]
RecipeOption = Annotated[Recipe, Option(help="`paper` is the method as published.")]
WeightsOption = Annotated[
    Path | None, Option(help="A model from `skyspeck train`.", show_default="the shipped one")
]
ClassifierOption = Annotated[
    Path | None,
    Option(help="A model from `skyspeck train tracks`.", show_default="the shipped one"),
]
DeviceOption = Annotated[
    Device | None, Option(help="What runs the networks.", show_default="cuda if it starts, or cpu")
]


def settings_from(**options: Any) -> Settings:
    """None stands for an option that was not given. A value out of range is a usage error."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValueError as error:
        raise BadParameter(str(error)) from None


def state_beside(site: Path) -> Path:
    """The state folder of a site file, where no --state names another."""
    return site.with_name(f"{site.stem}-state")


def refuse_existing(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out}: exists already; name another file with --out")
