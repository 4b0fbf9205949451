"""The arguments that `locate` and `calibrate` share: a site file, and rows for its cameras."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyspeck.core.errors import InputError

if TYPE_CHECKING:
    from skyspeck.fusion.cameras import Camera
    from skyspeck.fusion.recordings import Recording, Rows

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
    from skyspeck.fusion.cameras import why_unplaced
    from skyspeck.fusion.recordings import Recording, read_rows
    from skyspeck.live.config.survey import read_survey

    sources = read_survey(site)
    paths: dict[Camera, Path] = {}
    for argument in rows:
        camera, path = _split(argument, site, list(sources))
        if camera in paths:
            raise InputError(f"camera {camera.name!r} is named twice; give it one file of rows")
        paths[camera] = Path(path).expanduser()
    size_of = dict.fromkeys(sources, [_size(x) for x in sizes if "=" not in x][-1:])
    for camera, size in (_split(x, site, list(sources)) for x in sizes if "=" in x):
        size_of[camera] = [_size(size)]
    recordings = []
    for camera in paths:
        if fault := why_unplaced(camera, list(paths)):
            raise InputError(f"{site}: camera {camera.name!r} {fault}")
    for camera, path_of_rows in paths.items():
        found = read_rows(path_of_rows)
        if not len(found.times):
            log.warning("%s: no row is in a track, so %s is left out", path_of_rows, camera.name)
            continue
        size_wh = next(iter(size_of[camera]), None)
        size_wh = size_wh or _picture_size(camera, found, path_of_rows, sources[camera])
        if (found.detections.centre_xy > [1.05 * side for side in size_wh]).any():
            raise InputError(
                f"{path_of_rows}: has boxes outside a picture of {size_wh[0]}x{size_wh[1]}; "
                f"give its true size, as in --size {camera.name}=3840x2160"
            )
        recordings.append(Recording(camera, found, size_wh))
    return recordings


def _split(argument: str, site: Path, cameras: "list[Camera]") -> "tuple[Camera, str]":
    """A camera's name may itself hold `=`, and may be typed in any case, or with - for a space."""

    def tidy(name: str) -> str:
        return "-".join(name.casefold().split())

    if "=" not in argument:
        raise typer.BadParameter(f"expected CAMERA=ROWS.csv, but {argument!r} names no camera")
    for same in (str, tidy):
        for sign in reversed(list(re.finditer("=", argument))):
            for camera in cameras:
                if same(camera.name) == same(argument[: sign.start()]):
                    return camera, argument[sign.end() :]
    names = ", ".join(camera.name for camera in cameras)
    raise InputError(f"{site}: has no camera {argument.partition('=')[0]!r}, only {names}")


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,5})[x×]([1-9]\d{0,5})", text.strip().lower())):
        raise typer.BadParameter(f"expected a size such as 1920x1080, not {text!r}")
    return int(sides[1]), int(sides[2])


def _picture_size(
    camera: "Camera", rows: "Rows", path: Path, source: Path | None
) -> tuple[int, int]:
    """Rows do not say it, so it comes from their footage, the lens or the camera's footage."""
    from skyspeck.sources import read_frames

    lens = camera.pose.lens if camera.pose else None
    for footage in (Path(rows.source), path.parent / rows.source, None if lens else source):
        with suppress(InputError, OSError, StopIteration):
            if footage and footage.is_file():
                return next(read_frames(footage, colour=False)).size_wh
    if lens:
        return lens.size_wh
    raise InputError(
        f"{path}: the footage is not at hand, and field_of_view needs the picture's size; "
        f"give it as in --size {camera.name}=1920x1080, or give the camera a lens"
    )
