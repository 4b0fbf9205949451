"""A site file's `[[camera]]` tables."""

import re
import zlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from skyspeck.core.settings import Device, Sensor, tidy_crop, tidy_fingerprint
from skyspeck.fusion.cameras import Camera
from skyspeck.live.config import values
from skyspeck.live.config.placement import Placement
from skyspeck.live.config.ptz import PtzConfig
from skyspeck.live.config.values import Section
from skyspeck.live.equipment.mount import ALL_ROUND, Mount
from skyspeck.live.zones import has_area
from skyspeck.outputs.publishers.events import Event, Kind, new_event
from skyspeck.sources.certificates import Trust, check_authorities
from skyspeck.sources.hardware import accelerator
from skyspeck.sources.streams.receiver import SNAPSHOT_FPS, StreamSettings

if TYPE_CHECKING:
    from skyspeck.pipeline.camera import CameraPipeline

FFMPEG_FORMAT = {"y16": "gray16le", "grey": "gray", "yuyv": "yuyv422", "yu12": "yuv420p"}


def _authorities(path: Path) -> Path:
    return check_authorities(path) if path.is_file() else path


def _decoder(name: str) -> str:
    accelerator(name)
    return name


def _masks(zones: values.Zones) -> values.Zones:
    if not all(map(has_area, zones)):
        raise ValueError("a mask's corners lie on one line, so it would hide nothing")
    return zones


class DeviceConfig(Section):
    format: Literal["y16", "grey", "yuyv", "yu12", "mjpeg", "h264"] | None = None
    size: str | None = Field(default=None, pattern=r"^[0-9]+x[0-9]+$")
    fps: float | None = Field(default=None, gt=0, le=1000)


class CameraSetup(Placement):
    """What decides what a camera finds, apart from how it is reached."""

    name: values.Name
    sensor: values.SensorName | None
    """A site file cannot say None, which leaves the choice to the footage."""
    sensitivity: float = Field(default=0.5, ge=0, le=1)
    weights: values.SitePath | None = None
    classifier: values.SitePath | None = None
    ignore: values.Zones = []
    crop: Annotated[str, BeforeValidator(tidy_crop)] | None = None
    resolution: values.PictureSize | None = None
    fps: float | None = Field(default=None, gt=0, le=1000)
    """`resolution` and `fps` are for planning. A running camera has its own."""

    def pipeline(self, sensor: Sensor, device: Device | None) -> "CameraPipeline":
        """A pipeline with this camera's settings, for work on its recordings."""
        from skyspeck.pipeline.camera import CameraPipeline
        from skyspeck.pipeline.masks import IgnoredArea

        settings = self.model_dump(include={"weights", "classifier", "sensitivity", "crop"})
        pipeline = CameraPipeline(sensor, device=device, **settings)
        pipeline.ignored = IgnoredArea(zones=self.ignore)
        return pipeline


class CameraConfig(CameraSetup):
    source: values.Location = Field(repr=False)
    privacy: Annotated[values.Zones, AfterValidator(_masks)] = []
    armed: values.ArmedHours | None = None
    can_move: bool = True
    loop: bool = False
    device: DeviceConfig = DeviceConfig()
    snapshot_fps: float = Field(default=SNAPSHOT_FPS, ge=0.1, le=60)
    decoder: Annotated[str, AfterValidator(_decoder)] | None = None
    ca: Annotated[values.SitePath, AfterValidator(_authorities)] | None = None
    fingerprint: Annotated[str, AfterValidator(tidy_fingerprint)] | None = None
    ptz: PtzConfig | None = None

    @model_validator(mode="after")
    def _check_head(self) -> Self:
        if self.ptz and (self.tilt or self.roll or self.lens):
            raise ValueError("a camera with ptz must stand level: leave out tilt, roll and lens")
        if self.ptz and self.privacy:
            raise ValueError("privacy masks cannot turn with a head: set them in the camera itself")
        if self.ptz and (self.heading is None or (self.ptz.follow and not self.position)):
            raise ValueError(
                "a camera with ptz needs its heading and field_of_view, and to follow, its place"
            )
        return self

    @property
    def missing_file(self) -> str | None:
        """Names a file that is missing. The site file is not refused, so that the others start."""
        for key in ("source", "weights", "classifier", "ca"):
            path = getattr(self, key)
            if isinstance(path, Path) and not (
                path.is_file() or path.parent.is_relative_to("/dev")
            ):
                return f"{key}: {path}: no such file"
        return None

    @property
    def mount(self) -> Mount | None:
        return Mount(self.ptz, self.heading or 0.0, self.field_of_view or 0.0) if self.ptz else None

    def for_fusion(self, name: str) -> Camera:
        camera = super().for_fusion(name)
        return camera._replace(pose=ALL_ROUND, can_zoom=True) if self.ptz else camera

    @cached_property
    def id(self) -> str:
        """The name as it can stand in a topic, a URL or a file's name."""
        words = "-".join(self.name.lower().split())
        if re.fullmatch(r"[a-z0-9][a-z0-9_-]*", words):
            return words
        checksum = f"{zlib.crc32(self.name.encode()):08x}"
        return "-".join([*re.findall(r"[a-z0-9]+", words), checksum])

    def event(self, kind: Kind, when: float) -> Event:
        event = new_event(kind, self.name, self.id, when)
        if position := self.position:
            event["camera_position"] = position
        return event

    @property
    def stream_settings(self) -> StreamSettings:
        device = self.device
        options = {
            "input_format": FFMPEG_FORMAT.get(device.format or "", device.format),
            "video_size": device.size,
            "framerate": device.fps,
        }
        return StreamSettings(
            self.source,
            self.loop,
            {key: str(x) for key, x in options.items() if x},
            Trust(self.ca, self.fingerprint),
            self.crop,
            self.snapshot_fps,
            self.decoder,
        )
