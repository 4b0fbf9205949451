"""Runs over recordings: chooses how each is treated, and feeds its frames to a pipeline."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skyspeck.core.detections import Result
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Sensor, Settings
from skyspeck.detector import Detector
from skyspeck.pipeline import camera
from skyspeck.pipeline.camera import Begun, CameraPipeline, FrameResult
from skyspeck.pipeline.masks import IgnoredArea
from skyspeck.runtime.devices import require
from skyspeck.runtime.models import load_model
from skyspeck.runtime.threads import read_ahead, side_by_side
from skyspeck.sources import Source, find_sources
from skyspeck.sources.certificates import Trust, check_authorities
from skyspeck.sources.probe import SensorChoice, choose_sensor
from skyspeck.sources.series import are_snapshots, is_sequence
from skyspeck.sources.source import ArraySource, OnProblem, raise_problem

Alter: TypeAlias = Callable[[Iterator[Frame]], Iterator[Frame]]

FEWEST_TRACKED = 9
"""In fewer frames no track is confirmed, so the detector's own answer is the best."""
SIGHTING = 0.3
"""The score that the tracker leaves a candidate of which the detector is sure."""
TAKEN_FOR_FRAMES = (
    "taken for a video's frames, yet each is searched whole; "
    "add --track if they are, which is far quicker, or --no-track if they are not"
)

log = logging.getLogger(__name__)


def detect(
    *locations: Path | str | Array, detector: Detector[Any] | None = None, **settings: Any
) -> Iterator[Result]:
    """Each frame of these videos, images, folders, URLs or arrays, with what was found in it.

    An array is one picture, or a stack of a recording's frames. A `detector` runs in place of the
    shipped ones, and the other keywords are those of `Settings`. Input that cannot be read raises
    `InputError`, once the rest has been yielded.
    """
    runner = Runner(settings_for(detector, **settings), detector)
    problems: list[InputError] = []
    named = [one for one in locations if not isinstance(one, np.ndarray)]
    arrays = [ArraySource.of(one) for one in locations if isinstance(one, np.ndarray)]
    found = find_sources(named, problems.append, consecutive=runner.settings.consecutive)
    for plan in runner.plans([*found, *arrays], problems.append):
        with closing(runner.run(plan, problems.append)) as results:
            yield from (Result(result.frame, result.detections) for result in results)
    if problems:
        raise InputError("; ".join(map(str, problems)))


def settings_for(detector: Detector[Any] | None, **options: Any) -> Settings:
    """A caller's own detector decides the sensor, and leaves no shipped one to choose."""
    settings = Settings(**options)
    if detector is None:
        return settings
    if settings.weights or settings.device or settings.recipe != "default":
        raise ValueError("weights, recipe and device do not apply to a detector that is passed in")
    if settings.sensor not in (None, detector.sensor):
        raise ValueError(f"the detector is for a {detector.sensor} sensor, not {settings.sensor}")
    return replace(settings, sensor=detector.sensor)


@dataclass(frozen=True, slots=True)
class Plan:
    """How one source will be treated."""

    source: Source
    sensor: Sensor
    reason: str
    """Why that sensor was chosen; empty if the user named it."""
    is_sequence: bool
    """False for stills, which have nothing to do with one another."""
    is_tracked: bool


class Runner:
    """Makes each kind of pipeline once, when it is first needed, for any number of sources."""

    def __init__(self, settings: Settings, detector: Detector[Any] | None = None) -> None:
        self.settings, self._detector = settings, detector
        self._pipelines: dict[tuple[Sensor, bool, bool], CameraPipeline] = {}
        sensor = settings.sensor or camera.sensor_of_weights(settings.weights)
        reason = "" if settings.sensor else "what the weights are for"
        self.fixed_choice = sensor and SensorChoice(sensor, reason)
        # What cannot run is refused before anything is written.
        IgnoredArea(settings.ignore)
        require(settings.device)
        if settings.ca:
            check_authorities(Path(settings.ca))
        if sensor and (settings.weights or settings.device):
            kind = "thermal-paper" if (sensor, settings.recipe) == ("thermal", "paper") else sensor
            load_model(kind, settings.weights, threads=1, device=settings.device)
        if settings.classifier:
            camera.load_tracker(sensor or "thermal", settings)

    def plans(
        self, sources: Iterable[Source], on_problem: OnProblem = raise_problem
    ) -> Iterator[Plan]:
        settings, track = self.settings, self.settings.track
        trust = Trust(settings.ca, settings.fingerprint)
        for source in (replace(one, crop=settings.crop, trust=trust) for one in sources):
            try:
                sensor, reason = self.fixed_choice or choose_sensor(source)
            except InputError as problem:
                on_problem(problem)
                continue
            sequence = sensor == "thermal" or track or is_sequence(source.images)
            tracked = track if track is not None else sequence and self._is_worth_tracking(source)
            yield Plan(source, sensor, reason, sequence, tracked)

    def run(
        self, plan: Plan, on_problem: OnProblem = raise_problem, alter: Alter = iter
    ) -> Generator[FrameResult, None, None]:
        """The result of every frame that can be read. `alter` may change frames on their way."""
        pipeline = self._pipeline(plan)
        pipeline.reset()
        # Problems wait until the end, so that the frames that were read ahead are not lost.
        problems: list[InputError] = []
        frames = plan.source.frames(
            colour=plan.sensor == "visible", fps=self.settings.fps, on_problem=problems.append
        )
        with closing(frames), closing(self._begun(pipeline, alter(frames))) as begun:
            try:
                yield from self._allowing_for_snapshots(plan, map(pipeline.complete, begun))
                pipeline.detector.finish()
            except InputError as problem:
                named = plan.source.name in str(problem)
                problems.append(problem if named else InputError(f"{plan.source.name}: {problem}"))
        for unread in problems:
            on_problem(unread)

    def _begun(
        self, pipeline: CameraPipeline, frames: Iterator[Frame]
    ) -> Generator[Begun, None, None]:
        """Decoding and the pipeline's first half run beside its second, on other cores."""
        detector = pipeline.detector
        begun = side_by_side(pipeline.begin, detector.previewed(frames), detector.frames_at_once)
        if self.settings.threads == 1:
            return begun
        # A waiting frame also holds its pyramid, so it counts three times.
        return read_ahead(begun, lambda one: 3 * one.frame.pixels.nbytes)

    def _allowing_for_snapshots(
        self, plan: Plan, results: Iterator[FrameResult]
    ) -> Iterator[FrameResult]:
        """Numbered snapshots of a fixed camera cannot be told from the frames of a video.

        So what the colour detector is sure of in one image is kept, though it makes no track.
        """
        is_guess = plan.is_tracked and self.settings.track is None and len(plan.source.images) > 1
        keeps_lone = is_guess and plan.sensor == "visible" and self.settings.min_score is None
        if is_guess and plan.sensor == "visible":
            log.info("%s: %s", plan.source.name, TAKEN_FOR_FRAMES)
        sightings = tracks = 0
        for result in results:
            if keeps_lone:
                shown = result.shown | (
                    result.candidates.score >= self._pipeline(plan).detector.min_score
                )
                result = result._replace(detections=result.candidates[shown], shown=shown)
            sightings += is_guess and bool((result.candidates.score >= SIGHTING).any())
            tracks += len(result.tracks)
            yield result
        if sightings and not tracks:
            log.warning(
                "%s: %d of its images showed something that made no track; "
                "if they are snapshots, add --no-track",
                plan.source.name,
                sightings,
            )

    def _is_worth_tracking(self, source: Source) -> bool:
        frames = source.expected_frames(FEWEST_TRACKED) or FEWEST_TRACKED
        is_trackable = self.settings.recipe == "default" and frames >= FEWEST_TRACKED
        return is_trackable and not are_snapshots(source.images)

    def _pipeline(self, plan: Plan) -> CameraPipeline:
        # Images may be stills that only look like a video's frames, so no part is passed over.
        is_whole = not plan.is_sequence or (len(plan.source.images) > 1 and not self.settings.track)
        use = plan.sensor, is_whole and plan.sensor == "visible", plan.is_tracked
        if use not in self._pipelines:
            detector = self._detector or camera.load_detector(
                plan.sensor, self.settings, stills=is_whole, side_by_side=True
            )
            options = asdict(replace(self.settings, sensor=plan.sensor, track=plan.is_tracked))
            self._pipelines[use] = CameraPipeline(detector=detector, **options)
        return self._pipelines[use]
