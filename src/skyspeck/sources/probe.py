"""Guesses from a few pictures which kind of sensor made the footage."""

import logging
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from heapq import nlargest
from itertools import dropwhile, islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import LARGEST_THERMAL_PIXELS, is_enlarged, window_of, within_bars
from skyspeck.core.settings import Sensor
from skyspeck.prepare.colouring import is_false_colour, is_grey, is_plain, is_stained_grey
from skyspeck.prepare.palettes import PaletteDecoder
from skyspeck.sources.images import is_deep_grey
from skyspeck.sources.series import MOST_CAMERAS, by_size, sampled_runs, show_different_scenes
from skyspeck.sources.source import Source
from skyspeck.sources.video import open_video
from skyspeck.sources.video_pixels import INFIRAY_SIZES, pixels_of

RETREATS = 1, 0.5, 0
"""Where to seek to in turn, as shares of the place that is wanted."""
MOST_PACKETS = 600
MOST_PIXELS = 3_000_000
"""The most that is decoded on the way from a key frame to the place that was asked for."""
FADE_IN_FRAMES = 100
FEWEST_VOTES, MOST_VOTES = 3, 10
VOTING_PIXELS = 4_000_000
"""The pixels to sample from the images of each size, which decode without a noticeable wait."""
SAMPLED_PLACES = 0.5, 0.25, 0.75, 0.95
LIT_LEVEL = 40
THERMAL_ASPECTS = 1.2, 1.36
"""Thermal sensors' pictures are 5:4 or 4:3."""
SIDE_BY_SIDE_ASPECT, STACKED_ASPECT = 1.7, 1.1
"""A picture may hold two cameras' if it is so many times wider than high, or higher than wide."""
SEAM_STEP = 8
"""Along three quarters of a seam between two pictures, the step is larger than this, in levels."""

log = logging.getLogger(__name__)


def sampled_frames(path: Path, places: Iterable[float]) -> Generator[Array, None, None]:
    """RGB pictures from near each of these shares of a video's length.

    Damage silently ends them.
    """
    with suppress(InputError), open_video(path) as (container, stream):
        stream.thread_type = "SLICE"  # Threads for frames would decode several ahead.
        for place in places:
            # A transport stream is entered between key frames, and the last may lie far back.
            tries = (_picture_after(container, stream, place * back, place) for back in RETREATS)
            if picture := next(filter(None, tries), None):
                yield pixels_of(picture, True, PaletteDecoder())


def _picture_after(
    container: InputContainer, stream: VideoStream, entry: float, goal: float
) -> av.VideoFrame | None:
    """Seeks to the share `entry`, and decodes towards `goal`. A bare stream just reads on."""
    start, length = container.start_time or 0, container.duration
    if length:
        container.seek(start + int(entry * length) if entry else 0)
    packets = islice(container.demux(stream), MOST_PACKETS)
    # Without its key frame, a picture may decode to grey.
    whole = dropwhile(lambda packet: not packet.is_keyframe, packets)
    pictures = (picture for packet in whole for picture in stream.decode(packet))
    picture = None
    for picture in islice(pictures, max(MOST_PIXELS // (stream.width * stream.height or 1), 1)):
        if length and (picture.time or 0) * av.time_base >= start + goal * length:
            break
    return picture


class SensorChoice(NamedTuple):
    sensor: Sensor
    reason: str


GREY = SensorChoice("thermal", "grey")
ENLARGED = SensorChoice("thermal", "grey, and without fine detail, as if enlarged")
DEEP = SensorChoice("thermal", "grey in more than 8 bits")
COUNTS = SensorChoice("thermal", "16-bit counts, as below the picture of an InfiRay core")
FALSE_COLOUR = SensorChoice("thermal", "false colour")
COLOUR = SensorChoice("visible", "natural colour")


def choose_sensor(source: Source) -> SensorChoice:
    """Raises `InputError` if not one picture can be read."""
    if source.is_pipe:
        raise InputError(f"{source.name}: a pipe can be read only once, so name its --sensor")
    images = source.images
    if len(images) < 2:
        return _guess_sensor(source)
    votes = _votes(source) or {images[0]: _guess_sensor(source)}
    winner = mode(vote.sensor for vote in votes.values())
    usual = next(path for path, vote in votes.items() if vote.sensor == winner)
    choice, odd = votes[usual], [path for path, vote in votes.items() if vote.sensor != winner]
    # One colourless still among photographs is no second sensor.
    if len(odd) > 1 or (odd and votes[odd[0]] != GREY):
        raise InputError(
            f"{odd[0]}: is {votes[odd[0]].reason}, but {usual.name} is {choice.reason}; "
            "give each sensor its own folder, or name the --sensor"
        )
    if odd:
        log.warning("%s: is grey, unlike its neighbours, but is searched as they are", odd[0])
    # The thermal detector looks for movement, of which unrelated stills show none.
    is_grey_set = choice in (GREY, ENLARGED) and len(images) > 2
    if is_grey_set and show_different_scenes(images):
        return SensorChoice("visible", "grey stills of different scenes")
    return choice


def _votes(source: Source) -> dict[Path, SensorChoice]:
    """A guess from some images of each common size.

    Neighbours vote too, as sensors may alternate.
    """
    groups = by_size(path for run in sampled_runs(source.images) for path in run)
    votes = {}
    for (width, height), paths in nlargest(MOST_CAMERAS, groups.items(), lambda pair: len(pair[1])):
        count = min(max(VOTING_PIXELS // (width * height), FEWEST_VOTES), MOST_VOTES, len(paths))
        for part in range(count):
            place = len(paths) * part // count
            path = paths[min(place + (place + part) % 2, len(paths) - 1)]
            start = source.images.index(path)
            some = replace(source, images=source.images[start : start + FADE_IN_FRAMES])
            with suppress(InputError):  # Reading the frames will name the cause.
                votes[path] = _guess_sensor(some)
    return votes


def _guess_sensor(source: Source) -> SensorChoice:
    with suppress(InputError):  # A later image may be whole.
        if source.images and is_deep_grey(source.images[0]):
            return DEEP
    rgb = _first_lit_picture(source, colour=True)
    if not source.crop and len(source.images) < 2:
        _warn_of_two_sensors(source.name, rgb)
    colouring = _colouring(rgb)
    path, is_quick = source.location, rgb[..., 0].size <= VOTING_PIXELS
    if is_quick and not source.images and isinstance(path, Path) and path.is_file():
        colouring, rgb = _usual_colouring(path, source.crop, colouring, rgb)
    if colouring != GREY:
        return colouring
    is_small = rgb[..., 0].size <= LARGEST_THERMAL_PIXELS
    may_be_half = (rgb.shape[1], 2 * len(rgb)) in INFIRAY_SIZES
    # Small grey video is thermal at any depth, so a stream need not be opened again.
    if is_small and not (source.images or may_be_half):
        return GREY
    if _first_lit_picture(source, colour=False).dtype != np.uint8:
        return COUNTS if may_be_half and not source.images else DEEP
    if is_small:
        return GREY
    inside = rgb[within_bars(rgb[..., 1])]
    narrowest, widest = THERMAL_ASPECTS
    if inside.shape[1] < rgb.shape[1] and narrowest < inside.shape[1] / len(inside) < widest:
        return SensorChoice("thermal", "grey, and of a thermal sensor's shape between bars")
    # A night sky has no detail either, but against it the thermal detector finds a drone too.
    if is_enlarged(rgb[..., 1]):
        return ENLARGED
    return SensorChoice("visible", "grey but larger than a thermal sensor, as in night mode")


def _colouring(rgb: Array) -> SensorChoice:
    sample = _sample(rgb[within_bars(rgb[..., 1])])
    if is_grey(sample):
        return GREY
    if is_false_colour(sample):
        return FALSE_COLOUR
    return GREY if is_stained_grey(sample) else COLOUR


def _warn_of_two_sensors(name: str, rgb: Array) -> None:
    """Cameras with both sensors often send them as one picture, whose halves may be unequal."""
    height, width = rgb.shape[:2]
    if width > SIDE_BY_SIDE_ASPECT * height > 0:
        ends = {"left": rgb[:, : width // 3 + 1], "right": rgb[:, -width // 3 :]}
    elif height > STACKED_ASPECT * width:
        ends = {"top": rgb[: height // 3 + 1], "bottom": rgb[-height // 3 :]}
    else:
        return
    sides = {_colouring(part).sensor: side for side, part in ends.items()}
    if len(sides) < 2 or is_plain(_sample(ends[sides["thermal"]])):
        return
    if _has_seam(rgb if "top" in ends else rgb.swapaxes(0, 1)):
        log.warning(
            "%s: looks thermal at the %s and colour at the %s. If so, search each by itself, "
            'with --crop %s or a camera\'s crop = "%s"',
            name,
            *(sides[sensor] for sensor in ("thermal", "visible", "thermal", "thermal")),
        )


def _has_seam(rgb: Array) -> bool:
    """Whether it changes along one straight line from side to side, as no paving or lawn does."""
    middle = rgb[len(rgb) // 4 : -len(rgb) // 4, :: max(rgb.shape[1] // 200, 1)].astype(np.int16)
    steps = np.percentile(np.abs(middle[2:] - middle[:-2]).max(axis=2), 25, axis=1)
    return bool(steps.size and steps.max() > SEAM_STEP + 3 * np.median(steps))


def _usual_colouring(
    video: Path, crop: str | None, opening: SensorChoice, rgb: Array
) -> tuple[SensorChoice, Array]:
    """The video's usual colouring, and a picture that has it.

    If the middle is like the opening, nothing more is read.
    """
    votes, examples = [opening], {opening: rgb}
    with closing(sampled_frames(video, SAMPLED_PLACES)) as pictures:
        for picture in filter(_is_lit, (_cropped(one, crop, video) for one in pictures)):
            vote = _colouring(picture)
            if vote == GREY != opening and is_plain(_sample(picture)):
                continue  # A colour camera may have turned to an overcast sky.
            votes.append(vote)
            examples.setdefault(vote, picture)
            if len(examples) == 1:
                break
    # In a tie the later wins, since a recording may open on a title or on another camera.
    usual = mode(reversed(votes))
    if others := [vote.reason for vote in examples if vote.sensor != usual.sensor]:
        log.warning("%s: is in part %s, but is all searched as %s", video, others[0], usual.reason)
    return usual, examples[usual]


def _first_lit_picture(source: Source, *, colour: bool) -> Array:
    """The first picture that is not blank, since a recording may open on black."""
    problems: list[InputError] = []
    pixels = None
    with closing(source.frames(colour=colour, on_problem=problems.append)) as frames:
        for frame in islice(frames, FADE_IN_FRAMES):
            pixels = _cropped(frame.pixels, source.crop, source.name)
            if _is_lit(pixels):
                break
    if pixels is None:
        raise problems[0]
    return pixels


def _cropped(pixels: Array, crop: str | None, name: object) -> Array:
    try:
        return pixels[window_of(crop, pixels)]
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _is_lit(pixels: Array) -> bool:
    return bool(np.percentile(_sample(pixels), 95) > LIT_LEVEL)


def _sample(pixels: Array) -> Array:
    step = max(min(pixels.shape[:2]) // 100, 1)
    return pixels[::step, ::step]
