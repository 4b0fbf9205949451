"""Flies simulated drones at a camera, through its own picture, and sees when each is found."""

import math
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import NO_TRACK, Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.geometry import Pose, length
from skyspeck.core.pixels import as_grey, as_rgb, used_levels, values_at
from skyspeck.core.sampling import log_uniform
from skyspeck.core.settings import Device, Sensor
from skyspeck.live.cameras.camera import with_learnt_classifier
from skyspeck.live.config.camera import CameraConfig
from skyspeck.live.config.site import Site
from skyspeck.live.siting.reach import (
    FARTHEST_M,
    INBOUND_SPEED,
    SPANS,
    Backdrop,
    RangeMeasurement,
    Reach,
)
from skyspeck.live.storage.store import Store
from skyspeck.pipeline.camera import CameraPipeline
from skyspeck.prepare.preparer import Preparer
from skyspeck.simulation.camera import Camera, Imager
from skyspeck.simulation.drawing import Daylight, Heat, Optics, any_light, behind
from skyspeck.simulation.filming import Scene, find_sky
from skyspeck.simulation.fliers import Flier, flier
from skyspeck.simulation.flights import cruising
from skyspeck.sources.source import Source
from skyspeck.sources.streams.feed import choose_live_sensor, live_frames
from skyspeck.sources.streams.receiver import FrameCounts, Receiver, StreamSettings

KINDS = dict(zip(SPANS, (("mavic", "racer"), ("phantom", "mavic"), ("hexacopter",)), strict=True))
FOOTAGE_S, MOST_FOOTAGE_BYTES, FEWEST_FRAMES = 8.0, 400_000_000, 5
FIRST_PX: dict[Sensor, float] = {"thermal": 0.7, "visible": 2.0}
LAST_PX = 40.0
"""A flight goes from the first width to the last, unless the drone is identified sooner. At the
first it is too faint to see, since a thing that appears at once is easily noticed."""
BLUR_PX: dict[Sensor, float] = {"thermal": 0.6, "visible": 0.8}
CRF = 23
"""The drones must go through a camera's compression too, which wipes out the faintest."""
OVER_THE_SKY, SHELL_OVER_THE_GROUND, MOTORS_OVER_THE_GROUND = (180, 600), (-10, 50), (80, 220)
"""How much warmer a drone is, in 8-bit levels and before blur, as on uncooled cameras."""
DARK = 40
AT_ONCE, APART_PX, MARGIN_PX = 12, 64, 8
"""Drones fly together to save time, but too far apart to be taken for one or for a flock."""
SETTLING_S, LAUNCH_EVERY_S, REST_S = 3.0, 0.5, 3.0
"""The pipeline first learns the scene, and a place rests until the last track there has ended."""
HELD_S, HIT_PX = 0.5, 3
"""A track must stay on a drone so long, since a passing car's may cross it."""
LEAST_SHARE = 0.02
"""A backdrop is tried only if it fills this share of the picture."""


class FootageSample(NamedTuple):
    """A few seconds of one camera, as its pipeline reads them."""

    pictures: list[Array]
    size_wh: tuple[int, int]
    """The size that the camera sends. The pictures are cut to even sides, as H.264 needs."""
    fps: float
    scale: float
    """How many pixels a recorder has made of each of the sensor's."""
    is_searched: Array

    @classmethod
    def of(cls, frames: Iterator[Frame], pipeline: CameraPipeline) -> "FootageSample":
        pictures: list[Array] = []
        times, crop = [], pipeline.settings.crop
        preparer = Preparer(pipeline.sensor, rescales=False, crop=crop)
        for frame in frames:
            view = preparer.view(frame)  # A part of the picture may have a palette of its own.
            pixels = (as_rgb if pipeline.sensor == "visible" else as_grey)(frame.pixels).copy()
            pixels[view.window or ...] = view.frame.pixels
            height, width = pixels.shape[:2]
            pixels = pixels[: height // 2 * 2, : width // 2 * 2]
            if pictures and pixels.shape != pictures[0].shape:
                break
            size_wh = frame.size_wh
            pictures.append(pixels)
            times.append(frame.time)
            if np.ptp(times) > FOOTAGE_S or len(pictures) * pixels.nbytes > MOST_FOOTAGE_BYTES:
                break
        if len(pictures) < FEWEST_FRAMES:
            raise InputError(f"it gave {len(pictures)} frames, and a few seconds are needed")
        first, is_searched = Frame(pictures[0]), np.zeros(pictures[0].shape[:2], bool)
        is_searched[view.window or ...] = True
        if (ignored := pipeline.ignored.mask(first)) is not None:
            is_searched &= ~ignored
        scale = Preparer(pipeline.sensor, crop=crop).view(frame).scale_xy[0]
        return cls(pictures, size_wh, 1 / float(np.median(np.diff(times))), scale, is_searched)


def as_watched(site: Site, state: Path) -> Site:
    """The site with the classifier that it has learnt, and the zones drawn in its console."""
    site = with_learnt_classifier(site, state)
    if not state.is_dir():
        return site
    store = Store(state, read_only=True)
    cameras = [
        x.model_copy(update={"ignore": [*x.ignore, *store.recall(f"zones/{x.id}", [])]})
        for x in site.camera
    ]
    return site.model_copy(update={"camera": cameras})


def _frames_of(stream: StreamSettings, *, colour: bool) -> Generator[Frame, None, None]:
    if stream.is_file:
        yield from Source(stream.location, crop=stream.crop).frames(colour=colour)
        return
    counts = FrameCounts()
    with closing(Receiver(stream, counts)) as receiver:
        # A stream's first picture can lack slices.
        yield from islice(live_frames(receiver, counts, colour=colour), 1, None)


@dataclass(eq=False)
class Trial:
    """One flight."""

    span: float
    backdrop: Backdrop
    xy: Array = field(default_factory=lambda: np.zeros(2))
    ranges: dict[int, float] = field(default_factory=dict)
    """The range at which it reached each stage, by that stage's place in `Reach`."""
    _first: dict[tuple[int, int], float] = field(default_factory=dict)
    _frames: Counter[tuple[int, int]] = field(default_factory=Counter)

    @property
    def reach(self) -> Reach:
        return Reach(*(self.ranges.get(stage, 0.0) for stage in range(len(Reach._fields))))

    def note(self, rows: Detections, metres: float, frames_needed: float) -> None:
        """Takes one frame's rows on the drone."""
        for row in rows:
            is_drone = row.label == "drone"
            for stage in range(1 + is_drone + (is_drone and row.certainty == "identified")):
                first = self._first.setdefault((row.track, stage), metres)
                self._frames[row.track, stage] += 1
                if self._frames[row.track, stage] >= frames_needed:
                    self.ranges.setdefault(stage, first)


class RangeTest:
    """Flies the simulated drones at one camera."""

    def __init__(self, footage: FootageSample, pipeline: CameraPipeline, focal_px: float) -> None:
        self.footage, self._pipeline, self._rng = footage, pipeline, np.random.default_rng(0)
        self.trials: list[Trial] = []
        self.picture = picture = footage.pictures[0]
        self.size_wh = picture.shape[1], picture.shape[0]
        width = 2 * math.degrees(math.atan(self.size_wh[0] / 2 / focal_px))
        optics = Optics(BLUR_PX[pipeline.sensor] * footage.scale)
        self._camera = Camera(Pose(0, 10, width), self.size_wh, optics=optics)
        self._fliers: list[Flier] = []
        self.is_sky = find_sky(as_rgb(picture), 5 if picture.ndim == 2 else 3) > 0.5
        self._clear_of_edges = {
            "sky": self._inside(self.is_sky & footage.is_searched),
            "ground": self._inside(~self.is_sky & footage.is_searched),
        }
        self.backdrops: list[Backdrop] = [
            x for x in ("sky", "ground") if self._clear_of_edges[x].mean() >= LEAST_SHARE
        ]
        if not self.backdrops:
            raise InputError("too little of its picture is searched for a drone to fly in")

    @classmethod
    def of(cls, camera: CameraConfig, device: Device | None) -> "RangeTest":
        """Takes its footage from the camera itself, or from its file."""
        if fault := camera.missing_file or (not camera.pose and "field_of_view: missing"):
            raise InputError(fault)
        assert camera.pose
        stream = camera.stream_settings
        sensor = camera.sensor or choose_live_sensor(stream)[0]
        pipeline = camera.pipeline(sensor, device)
        with closing(_frames_of(stream, colour=sensor == "visible")) as frames:
            footage = FootageSample.of(frames, pipeline)
        return cls(footage, pipeline, camera.pose.focal_px(footage.size_wh))

    def run(self, flights: int, on_progress: Callable[[float], None]) -> RangeMeasurement:
        """Makes so many flights of each span against each backdrop."""
        waiting = deque(  # The longest go first, and the short ones fill the time that is left.
            Trial(span, x) for span in SPANS[::-1] for _ in range(flights) for x in self.backdrops
        )
        scene, total = Scene(self._camera, self._fliers), len(waiting)
        for frame, truth in scene.film(self._frames(waiting), Imager(crf=CRF)):
            rows = self._pipeline.update(frame).detections
            rows = rows[rows.track != NO_TRACK]
            for number, centre, size in zip(
                truth.track - 1, truth.centre_xy, truth.size_wh, strict=True
            ):
                is_hit = (
                    length(rows.centre_xy - centre) <= size.max() / 2 + HIT_PX * self.footage.scale
                )
                metres = self._fliers[number].range(self._camera, frame.time)
                self.trials[number].note(rows[is_hit], metres, HELD_S * self.footage.fps)
            spans = (one.during for one in self._fliers)
            on_progress(sum(np.interp(frame.time, x, (0, 1)) for x in spans) / total)
        return RangeMeasurement(
            sensor=self._pipeline.sensor,
            size_wh=self.footage.size_wh,
            fps=round(self.footage.fps, 2),
            focal_px=self._camera.focal_px,
            reach={x: [self.nine_in_ten(span, x) for span in SPANS] for x in self.backdrops},
        )

    def nine_in_ten(self, span: float, backdrop: Backdrop) -> Reach:
        alike = [x.reach for x in self.trials if (x.span, x.backdrop) == (span, backdrop)]
        return Reach(*np.sort(alike, axis=0)[len(alike) // 10].round(1).tolist())

    def _frames(self, waiting: deque[Trial]) -> Iterator[Frame]:
        """Plays the footage to and fro, while drones are launched into it and taken out again."""
        pictures, next_launch = self.footage.pictures, SETTLING_S
        for index, picture in enumerate(cycle([*pictures, *pictures[-2:0:-1]])):
            now, taken = index / self.footage.fps, []
            for number, (trial, one) in enumerate(zip(self.trials, self._fliers, strict=True)):
                if trial.reach.identified and one.during[1] > now:
                    self._fliers[number] = replace(one, during=(one.during[0], now))
                if now < one.during[1] + REST_S:
                    taken.append(trial.xy)
            if not (waiting or taken):
                return
            if waiting and now >= next_launch and len(taken) < AT_ONCE:
                next_launch = now + LAUNCH_EVERY_S
                for backdrop in dict.fromkeys(x.backdrop for x in waiting):
                    if (xy := self._free_place(backdrop, taken)) is not None:
                        waiting.remove(trial := next(x for x in waiting if x.backdrop == backdrop))
                        self._launch(trial, xy, self._free_end(backdrop, xy, taken), now)
                        break
            yield Frame(picture, index, now)

    def _inside(self, mask: Array) -> Array:
        distance = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
        inside: Array = distance > MARGIN_PX * self.footage.scale
        return inside

    def _free_place(self, backdrop: Backdrop, taken: list[Array]) -> Array | None:
        """A place away from the drones in flight, and as far as may be from all earlier ones."""
        places = self._rng.uniform(0, self.size_wh, (1000, 2))
        places = places[values_at(self._clear_of_edges[backdrop], places)]
        for xy in taken:
            places = places[length(places - xy) > APART_PX * self.footage.scale]
        if not len(places := places[:8]):
            return None
        tried = np.array([(-1e6, 0), *(trial.xy for trial in self.trials)])
        place: Array = places[length(places[:, None] - tried).min(axis=1).argmax()]
        return place

    def _free_end(self, backdrop: Backdrop, xy: Array, taken: list[Array]) -> Array:
        """Where a flight from here may end, without leaving its backdrop or meeting another."""
        ends = (xy + self._rng.uniform(0, self.size_wh, (200, 2))) / 2
        ways = np.linspace(xy, ends, 16).reshape(-1, 2)
        is_free = values_at(self._clear_of_edges[backdrop], ways)
        for other in taken:
            is_free &= length(ways - other) > APART_PX / 2 * self.footage.scale
        return next(iter(ends[is_free.reshape(16, -1).all(axis=0)]), xy)

    def _launch(self, trial: Trial, xy: Array, end_xy: Array, now: float) -> None:
        """Starts a drone nearly straight at the camera, which is the hardest course to notice."""
        camera, rng, scale = self._camera, self._rng, self.footage.scale
        far = min(camera.range_at(trial.span, FIRST_PX[self._pipeline.sensor] * scale), FARTHEST_M)
        near = min(camera.range_at(trial.span, LAST_PX * scale), far / 2)
        start, end = camera.place_at(xy, far), camera.place_at(end_xy, near)
        seconds = (far - near) / (INBOUND_SPEED * rng.uniform(0.8, 1.2))
        velocity = (end - start) / seconds
        flight, light = cruising(start - now * velocity, velocity), self._light(xy, trial.backdrop)
        one = flier(rng.choice(KINDS[trial.span]), flight, light, rng, trial.span)
        trial.xy = xy
        self.trials.append(trial)
        self._fliers.append(replace(one, during=(now, now + seconds)))

    def _light(self, xy: Array, backdrop: Backdrop) -> Daylight | Heat:
        picture, rng = self.picture, self._rng
        patch = behind(picture, xy, 40)
        if picture.ndim == 3:
            # A dark patch by day is not lit as night. Lamps stay off, as an intruder's would.
            patch = patch if picture.mean() < DARK else np.maximum(patch, DARK)
            light = any_light(rng, patch, is_thermal=False)
            assert isinstance(light, Daylight)
            return light._replace(lamps=0, strobes=0)
        level = float(np.median(patch))
        unit = 1 if picture.dtype == np.uint8 else float(np.ptp(used_levels(picture))) / 255
        if backdrop == "ground":
            excesses = SHELL_OVER_THE_GROUND, MOTORS_OVER_THE_GROUND
            return Heat(*(level + unit * rng.uniform(*excess) for excess in excesses))
        excess = unit * log_uniform(rng, *OVER_THE_SKY)
        return Heat(level + excess, level + 1.5 * excess, 0.3 * excess)
