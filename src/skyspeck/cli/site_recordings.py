"""The arguments that `locate` and `calibrate` share: a site file, and rows for its cameras."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyspeck.core.errors import InputError

if TYPE_CHECKING:
    from skyspeck.fusion.recordings import Recording, Rows
    from skyspeck.live.config.survey import SurveyedCamera

SiteArgument = Annotated[
    Path, typer.Argument(metavar="SITE.toml", help="Each camera's place, aim and lens.")
]
RowsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="CAMERA=ROWS.csv...", help="A camera's name, and what `detect` wrote for it."
    ),
]
SizeOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[CAMERA=]WxH",
        help="The size in pixels of the pictures that the rows refer to. May be repeated.",
        show_default="that of the footage, or else of the lens",
    ),
]

log = logging.getLogger(__name__)


def read_recordings(site: Path, rows: Sequence[str], sizes: Sequence[str]) -> "list[Recording]":
    """Those that hold a track."""
    from skyspeck.fusion.recordings import read_rows
    from skyspeck.live.config.survey import check_placed, read_survey

    cameras = {camera.name: camera for camera in read_survey(site)}
    paths = paths_by_camera(rows, site, list(cameras))
    size_of = dict.fromkeys(cameras, next((_size(x) for x in sizes[::-1] if "=" not in x), None))
    for name, size in (_split(x, site, list(cameras)) for x in sizes if "=" in x):
        size_of[name] = _size(size)
    check_placed(site, [cameras[name].for_fusion(name) for name in paths])
    recordings = []
    for name, path in paths.items():
        if len((found := read_rows(path)).times):
            recordings.append(recording_of(cameras[name], found, path, size_of[name]))
        else:
            log.warning("%s: no row is in a track, so %s is left out", path, name)
    return recordings


def paths_by_camera(arguments: Sequence[str], site: Path, names: list[str]) -> dict[str, Path]:
    paths = {}
    for name, path in (_split(argument, site, names) for argument in arguments):
        if name in paths:
            raise InputError(f"camera {name!r} is named twice; give it one file of rows")
        paths[name] = Path(path).expanduser()
    return paths


def recording_of(
    camera: "SurveyedCamera", rows: "Rows", path: Path, size_wh: tuple[int, int] | None
) -> "Recording":
    """Rows do not say their picture's size, so the footage or the lens does, unless it is given."""
    from skyspeck.core.geometry import in_square_pixels
    from skyspeck.fusion.recordings import Recording
    from skyspeck.live.config.survey import first_frame

    name, lens, found = camera.name, camera.lens, rows.detections
    frame = first_frame(
        Path(rows.source), path.parent / rows.source, None if lens else camera.source
    )
    size_wh = size_wh or (frame.size_wh if frame else lens.size_wh if lens else None)
    if not size_wh:
        raise InputError(
            f"{path}: the footage is not at hand, and field_of_view needs the picture's size; "
            f"give it as in --size {name}=1920x1080, or give the camera a lens"
        )
    if (found.centre_xy > [1.05 * side for side in size_wh]).any():
        raise InputError(
            f"{path}: has boxes outside a picture of {size_wh[0]}x{size_wh[1]}; "
            f"give its true size, as in --size {name}=3840x2160"
        )
    tagged = frame.pixel_aspect if frame and frame.size_wh == size_wh else 1
    aspect = camera.pixel_aspect_of(name, size_wh, tagged)
    xyxy, size_wh = in_square_pixels(found.xyxy, size_wh, aspect)
    rows = rows._replace(detections=replace(found, xyxy=xyxy))
    return Recording(camera.for_fusion(name), rows, size_wh)


def _split(argument: str, site: Path, names: list[str]) -> tuple[str, str]:
    """A camera's name may itself hold `=`, and may be typed in any case, or with - for a space."""

    def tidy(name: str) -> str:
        return "-".join(name.casefold().split())

    if "=" not in argument:
        raise typer.BadParameter(f"expected CAMERA=ROWS.csv, but {argument!r} names no camera")
    for same in (str, tidy):
        for sign in reversed(list(re.finditer("=", argument))):
            for name in names:
                if same(name) == same(argument[: sign.start()]):
                    return name, argument[sign.end() :]
    known = ", ".join(names)
    raise InputError(f"{site}: has no camera {argument.partition('=')[0]!r}, only {known}")


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,5})[x×]([1-9]\d{0,5})", text.strip().lower())):
        raise typer.BadParameter(f"expected a size such as 1920x1080, not {text!r}")
    return int(sides[1]), int(sides[2])
