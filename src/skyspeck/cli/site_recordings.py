"""The arguments that commands share: a site file, rows for its cameras, and a report."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyspeck.cli.options import refuse_existing
from skyspeck.core.errors import InputError

if TYPE_CHECKING:
    from skyspeck.fusion.recordings import Recording, Rows
    from skyspeck.live.config.site import ProtectConfig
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
SpanOption = Annotated[
    float | None,
    typer.Option(help="The drone's width in metres.", show_default="protect.span, or 0.35"),
]
ReportOption = Annotated[
    Path | None,
    typer.Option(
        metavar="NEW.html",
        dir_okay=False,
        help="The page to write.",
        show_default="beside the input",
    ),
]

log = logging.getLogger(__name__)


def protect_with(protect: "ProtectConfig", **options: float | None) -> "ProtectConfig":
    """Options take the place of the site file's keys, within the same limits."""
    from pydantic import ValidationError

    try:
        return protect.model_validate(
            dict(protect) | {key: x for key, x in options.items() if x is not None}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise typer.BadParameter(fault["msg"], param_hint=f"--{fault['loc'][0]}") from None


def check_free(out: Path | None, *other_endings: str) -> None:
    if out and out.suffix.lower() != ".html":
        raise typer.BadParameter("the name must end in .html", param_hint="--out")
    for path in (out, *map(out.with_suffix, other_endings)) if out else ():
        refuse_existing(path)


def claim_report(out: Path | None, subject: Path, kind: str, *other_endings: str) -> list[Path]:
    """Reserves a new page, and other new files of the same stem."""
    from skyspeck.outputs.files.new_files import claim

    check_free(out, *other_endings)
    page = out or subject.with_name(f"{subject.stem}-{kind}.html")
    page.parent.mkdir(parents=True, exist_ok=True)
    return claim(page.parent, page.stem, page.suffix, *other_endings)


def read_recordings(site: Path, rows: Sequence[str], sizes: Sequence[str]) -> "list[Recording]":
    """The recording of each camera whose rows hold a track."""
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


def footage_of(rows: "Rows", path: Path) -> Path | None:
    """The footage that the rows in this file came from, if it is at hand."""
    places = Path(rows.source), path.parent / rows.source
    return next(filter(os.path.isfile, places), None)


def recording_of(
    camera: "SurveyedCamera", rows: "Rows", path: Path, size_wh: tuple[int, int] | None
) -> "Recording":
    """Rows do not say their picture's size, so the footage or the lens does, unless it is given."""
    from skyspeck.core.geometry import in_square_pixels
    from skyspeck.fusion.recordings import Recording
    from skyspeck.live.config.survey import first_frame

    name, lens, found = camera.name, camera.lens, rows.detections
    frame = first_frame(footage_of(rows, path), None if lens else camera.source)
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


def camera_named(name: str, site: Path, names: list[str]) -> str:
    return _split(f"{name}=", site, names)[0]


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
