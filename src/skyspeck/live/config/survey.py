"""A site file's cameras for work on recordings: where they stand, whether or not they answer."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tomlkit
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError
from tomlkit.items import Table

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import Device
from skyspeck.fusion.cameras import Camera, why_unplaced
from skyspeck.live.config import values
from skyspeck.live.config.camera import CameraConfig, CameraSetup
from skyspeck.live.config.console import ConsoleConfig
from skyspeck.live.config.coordinates import stray_camera
from skyspeck.live.config.placement import Placement
from skyspeck.live.config.site import MOST_CAMERAS, SITE_VERSION, ProtectConfig, Site
from skyspeck.live.config.site_file import complaint, read_tables, with_variables
from skyspeck.live.config.traffic import MOST_AREAS, AreaConfig
from skyspeck.sources import read_frames

LONGEST_DELAY_S = 0.5
"""Cameras' delays differ by less. A larger offset comes from when their recordings began."""

log = logging.getLogger(__name__)


class SurveyedCamera(Placement):
    NEEDS_HEADING = False

    name: values.Name
    source: Path | None = None
    """It is None unless the source is a file."""

    def for_fusion(self, name: str) -> Camera:
        offset = self.clock_offset + self.recording_offset
        return super().for_fusion(name)._replace(clock_offset=offset)


class Survey(values.Section):
    model_config = ConfigDict(extra="ignore")

    version: int = Field(default=SITE_VERSION, ge=1, le=SITE_VERSION)
    camera: list[SurveyedCamera] = Field(max_length=MOST_CAMERAS)


class PlannedCamera(SurveyedCamera, CameraSetup):
    NEEDS_HEADING = True

    ptz: bool = False
    """It turns, and is taken to rest at its home."""


class PlannedSite(values.Section):
    version: int = Field(default=SITE_VERSION, ge=1, le=SITE_VERSION)
    name: values.Name | None = None
    device: Device | None = None
    camera: list[PlannedCamera] = Field(max_length=MOST_CAMERAS)
    area: Annotated[list[AreaConfig], BeforeValidator(values.as_list)] = Field(
        default=[], max_length=MOST_AREAS
    )
    protect: ProtectConfig
    console: ConsoleConfig = ConsoleConfig()
    """Only the console's site plan is read."""


Form = TypeVar("Form", Survey, PlannedSite)


def read_survey(path: Path) -> list[SurveyedCamera]:
    """The rest of the file is not checked."""
    tables = read_tables(path)
    for entry in _camera_tables(path, tables):
        if "ptz" in entry:  # Rows do not say where the head pointed.
            log.warning("%s: turns, so its rows give no bearings", entry.get("name"))
            for key in "heading", "field_of_view":
                entry.pop(key, None)
    return _checked(path, tables, Survey, SurveyedCamera).camera


def read_planned_site(path: Path) -> PlannedSite:
    """Its cameras need no source, but a place, an aim and a sensor."""
    tables = read_tables(path)
    for entry in _camera_tables(path, tables):
        if isinstance(head := entry.get("ptz"), dict):
            home = head["home"] if isinstance(head.get("home"), list) else []
            entry.update(zip(("heading", "tilt"), home, strict=False), ptz=True)
    match tables.pop("console", None):
        case {"map": dict(drawn_on)}:  # The rest may need secrets.
            tables["console"] = {"map": drawn_on | {"tiles": None}}
    site = _checked(path, tables, PlannedSite, PlannedCamera)
    check_placed(path, [camera.for_fusion(camera.name) for camera in site.camera])
    return site


def _camera_tables(path: Path, tables: dict[str, Any]) -> list[dict[str, Any]]:
    entries = tables["camera"] = values.as_list(tables.get("camera", []))
    if not (isinstance(entries, list) and entries and all(isinstance(x, dict) for x in entries)):
        raise InputError(f"{path}: expected a [[camera]] table for each camera")
    return entries


def _checked(path: Path, tables: dict[str, Any], form: type[Form], camera: type[Placement]) -> Form:
    """Keys that only `watch` needs are passed over, but unknown ones are refused."""
    wanted = {key: x for key, x in tables.items() if key not in _unread(Site, form)}
    wanted["camera"] = []
    for entry in tables["camera"]:
        source = path.parent / str(entry.get("source", ""))
        keys = {key: x for key, x in entry.items() if key not in _unread(CameraConfig, camera)}
        wanted["camera"].append(keys | {"source": source if os.path.isfile(source) else None})  # noqa: PTH113
    try:
        site = form.model_validate(with_variables(wanted, ()), context=path.parent)
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(complaint, error.errors()[:3]))}") from None
    names = [camera.name for camera in site.camera]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}: several cameras are named {twice[0]!r}; each needs its own name")
    return site


def _unread(whole: type[values.Section], part: type[values.Section]) -> set[str]:
    return whole.model_fields.keys() - part.model_fields.keys()


def check_placed(path: Path, cameras: Sequence[Camera]) -> None:
    for camera in cameras:
        if fault := why_unplaced(camera, cameras):
            raise InputError(f"{path}: camera {camera.name!r} {fault}")
    if fault := stray_camera(cameras):
        raise InputError(f"{path}: {fault}")


def first_frame(*footage: Path | None) -> Frame | None:
    """The first frame of the first of these files that can be read."""
    for path in footage:
        with suppress(InputError, OSError, StopIteration):
            if path and path.is_file():
                return next(read_frames(path, colour=False))
    return None


def with_poses(path: Path, cameras: Sequence[Camera]) -> str:
    """The text of the site file with these cameras' aims and clocks, and all else as it was."""
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    entries: Any = values.as_list(document["camera"])
    by_name, survey = {camera.name: camera for camera in cameras}, read_survey(path)
    changes = {
        x.name: round(by_name[x.name].clock_offset - x.clock_offset, 3)
        for x in survey
        if x.name in by_name
    }
    # A camera's delay cannot be told from a late start, so it then stays as it was stated.
    began_apart = max(map(abs, changes.values())) > LONGEST_DELAY_S
    for entry, stated in zip(entries, survey, strict=True):
        if (camera := by_name.get(stated.name)) and (pose := camera.pose):
            found = {"heading": pose.heading, "tilt": pose.tilt, "roll": pose.roll}
            if began_apart or stated.recording_offset:
                found["recording_offset"] = changes[stated.name]
            else:
                found["clock_offset"] = camera.clock_offset
            _set(entry, found)
    text = tomlkit.dumps(document)
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in text else text


def _set(table: Any, numbers: dict[str, float]) -> None:
    """New keys follow the last one, and not the comments that introduce the next table."""
    body = table.value.body if isinstance(table, Table) else []
    closing: list[Any] = []
    while body and body[-1][0] is None:
        closing.insert(0, body.pop())
    table.update(numbers)
    body += closing
