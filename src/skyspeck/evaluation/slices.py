"""The conditions of each labelled drone: its size, its movement, its backdrop and the light.

They come from the labels and the pixels alone, so they are the same for every detector.
"""

import logging

import cv2
import numpy as np
from scipy.spatial import KDTree

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.core.pixels import as_grey, stretch, used_levels
from skyspeck.core.settings import Sensor
from skyspeck.evaluation.boxes import BoxTable, Clip
from skyspeck.evaluation.footage import LabelledFootage
from skyspeck.sources import Source
from skyspeck.sources.probe import choose_sensor

SIZES = "under 3 px", "3-6 px", "6-14 px", "14-40 px", "over 40 px"
SIZE_EDGES_PX = 3, 6, 14, 40
SLICES = *SIZES, "still", "inbound", "slow", "crossing", "sky", "ground", "day", "night"
STILL_PX_S, SLOW_PX_S = 2.0, 12.0
INBOUND_GROWTH = 0.02
"""Growth in size a second. At a steady speed, a drone that grows so fast arrives within 50 s."""
SPEED_WINDOW_S, GROWTH_WINDOW_S, LONGEST_GAP_S = 2.0, 10.0, 1.0
SAMPLED_EVERY = 10
"""The backdrop and the light are measured in one of so many frames."""
HALO_PX, RING_PX = 3, 20
GRAIN_IN_DETAIL = 0.25
"""White noise leaves this much detail for each grey level of grain."""
GROUND_TEXTURE = 0.4
"""The texture, in 8-bit levels, that cloud mostly stays below and that sand and fields exceed."""
NIGHT_LEVEL = 50

log = logging.getLogger(__name__)


def slices_of(footage: LabelledFootage, sensor: Sensor | None = None) -> Array:
    """For each true box, the names of its four slices. One that is not known is empty."""
    truth = BoxTable.of([footage.clip.truth])
    names = np.full((len(truth), 4), "", object)
    if footage.clip.is_still or not truth.is_drone.any():
        return names
    names[:, 0] = np.array(SIZES)[np.searchsorted(SIZE_EDGES_PX, truth.longer_side, "right")]
    names[:, 1] = _movements(footage.clip, truth)
    try:
        sensor = sensor or choose_sensor(Source(footage.path, footage.images)).sensor
        names[:, 2:] = _backdrops_and_light(footage, truth, sensor)
    except InputError as problem:
        log.warning("%s; its drones are in no slice of backdrop or light", problem)
    return names


def _movements(clip: Clip, truth: BoxTable) -> Array:
    names = np.full(len(truth), "", object)
    times = np.interp(truth.frame, clip.frames, clip.times)
    for track in np.unique(truth.track[truth.is_drone]):
        own = np.flatnonzero(truth.is_drone & (truth.track == track))
        own = own[np.argsort(times[own])]
        if len(np.unique(truth.frame[own])) < len(own):
            continue  # The labels do not tell these drones apart.
        for part in np.split(own, np.flatnonzero(np.diff(times[own]) > LONGEST_GAP_S) + 1):
            if np.ptp(times[part]):
                names[part] = _movement(times[part], truth[part])
    return names


def _movement(times: Array, boxes: BoxTable) -> Array:
    """How each box moves in the picture. A drone that the camera follows is therefore still."""
    speed = np.hypot(*(_rate(times, along, SPEED_WINDOW_S) for along in boxes.centre_xy.T))
    growth = _rate(times, np.log(np.maximum(boxes.longer_side, 0.1)), GROWTH_WINDOW_S)
    rules = {
        "crossing": speed > SLOW_PX_S,
        "inbound": growth >= INBOUND_GROWTH,
        "slow": speed >= STILL_PX_S,
    }
    return np.select(list(rules.values()), list(rules), "still")


def _rate(times: Array, values: Array, window_s: float) -> Array:
    """The slope of a line fitted around each time, which a label's jitter hardly moves."""
    first = np.searchsorted(times, times - window_s / 2)
    end = np.searchsorted(times, times + window_s / 2, "right")

    def mean(terms: Array) -> Array:
        sums = np.concatenate([[0], np.cumsum(terms)])
        means: Array = (sums[end] - sums[first]) / (end - first)
        return means

    t = times - times.mean()
    covariance, variance = mean(t * values) - mean(t) * mean(values), mean(t * t) - mean(t) ** 2
    slopes: Array = covariance / np.maximum(variance, 1e-9)
    return slopes


def _backdrops_and_light(footage: LabelledFootage, truth: BoxTable, sensor: Sensor) -> Array:
    """For each true box, sky or ground, and day or night unless the picture is thermal."""
    names = np.full((len(truth), 2), "", object)
    sampled = set(np.unique(truth.frame[truth.is_drone])[::SAMPLED_EVERY].tolist())
    for frame, pixels in footage.pictures(sampled, colour=False):
        grey = as_grey(pixels)
        grey = grey if grey.dtype == np.uint8 else stretch(grey, *used_levels(grey))
        is_dark = np.median(grey[: len(grey) // 4 + 1 : 2, ::4]) < NIGHT_LEVEL
        light = "" if sensor == "thermal" else "night" if is_dark else "day"
        for index in np.flatnonzero(truth.is_drone & (truth.frame == frame)):
            is_rough = _texture_around(grey, truth.xywh[index]) > GROUND_TEXTURE
            names[index] = "ground" if is_rough else "sky", light
    if len(seen := np.flatnonzero(names[:, 0])):
        # A box that was not examined takes the slices of the nearest one that was.
        places = np.column_stack([truth.frame, truth.centre_xy / SAMPLED_EVERY])
        names = names[seen[KDTree(places[seen]).query(places)[1]]]
    return names


def _texture_around(grey: Array, xywh: Array) -> float:
    """The median detail in a ring around the box, less the part that the sensor's grain makes."""
    corners = np.clip([xywh[:2], xywh[:2] + xywh[2:]], 0, grey.shape[::-1]).round().astype(int)
    outwards = np.array([[-1], [1]])
    (left, top), (right, bottom) = np.maximum(corners + RING_PX * outwards, 0)
    part = grey[top:bottom, left:right].astype(np.float32)
    ring = np.ones(part.shape, bool)
    (left, top), (right, bottom) = np.maximum(corners - (left, top) + HALO_PX * outwards, 0)
    ring[top:bottom, left:right] = False
    if not ring.any():
        return 0.0
    # Detail is taken along the rows, so that the sky's shading and a level horizon are none.
    smooth = cv2.GaussianBlur(part, (0, 0), 1.0)
    detail = np.median(np.abs(smooth - cv2.blur(smooth, (9, 1)))[ring])
    grain = np.median(np.abs(part - smooth)[ring])
    return float(np.sqrt(max(detail**2 - (GRAIN_IN_DETAIL * grain) ** 2, 0)))
