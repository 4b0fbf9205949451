"""Lifts targets off a plain sky, to tighten their boxes and to paste them onto clutter."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array
from skyspeck.simulation.drawing import any_attitude, any_light, draw
from skyspeck.simulation.things import MULTIROTORS, build
from skyspeck.training.visible.pictures import Picture

PLAIN_SKY_LEVELS = 8.0
"""How far, in grey levels, the surroundings may stray from an even slope."""
FAINTEST_LEVELS = 14.0
LOOSE_RATIO = 1.7
"""A set whose boxes are typically this much longer than their targets is loose."""
FEWEST_MEASURED = 20

LEAST_CONTRAST_LEVELS = 40.0
LEAST_VISIBLE_LEVELS = 27.0
"""A pasted target that changes the picture by less would teach the network to guess."""
MOST_CUTOUTS = 4000
MOST_RIM = 0.06
"""A cutout's box may reach this share of its length beyond it, over rotors too faint to cut."""
DRAWN_PX = 64
DRAWN_SKY = np.array([[[150, 170, 200]]])

log = logging.getLogger(__name__)


class Matte(NamedTuple):
    layer: Array
    """RGB already multiplied by the opacity, then the opacity from 0 to 1."""
    corner_xy: Array
    """Where the layer lies in its picture."""
    extent_xyxy: Array
    """What the target really covers, in the picture."""
    contrast: float


def find_matte(pixels: Array, xyxy: Array) -> Matte | None:
    """Finds what is in the box, or None unless it stands clear against a plain background."""
    margin = 3 + int(0.06 * max(xyxy[2:] - xyxy[:2]))
    left, top = np.floor(xyxy[:2]).astype(int) - margin
    right, bottom = np.ceil(xyxy[2:]).astype(int) + margin
    if min(left, top) < 0 or right > pixels.shape[1] or bottom > pixels.shape[0]:
        return None
    patch = pixels[top:bottom, left:right].astype(np.float32)
    rim = np.ones(patch.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    rows, columns = np.indices(rim.shape, np.float32)
    slope = np.stack([rows, columns, np.ones_like(rows)], -1)
    sky = slope @ np.linalg.lstsq(slope[rim], patch[rim])[0]
    difference = np.abs(patch - sky).max(-1)
    noise, contrast = float(np.percentile(difference[rim], 98)), float(difference.max())
    if noise > PLAIN_SKY_LEVELS or contrast < max(FAINTEST_LEVELS, 4 * noise):
        return None

    x, y, width, height = cv2.boundingRect((difference > noise + 0.2 * contrast).astype(np.uint8))
    opacity = np.clip((difference - noise - 1) / (0.4 * contrast), 0, 1)[..., None]
    colour = np.clip(patch - (1 - opacity) * sky, 0, 255 * opacity)
    corner = np.array([left, top])
    extent = np.array([x, y, x + width, y + height], np.float32) + np.tile(corner, 2)
    return Matte(np.dstack([colour, opacity]).astype(np.float32), corner, extent, contrast)


def tighten_loose_sets(pictures: Sequence[Picture]) -> tuple[list[Picture], set[str]]:
    """The same pictures with each loose set's boxes drawn in, and the names of those sets."""
    extents = {picture: _extents(picture) for picture in pictures}
    margins = {}
    for source in dict.fromkeys(picture.source for picture in pictures):
        members = [picture for picture in pictures if picture.source == source]
        drawn = np.concatenate([picture.boxes.size_wh for picture in members])
        extent = np.concatenate([extents[picture] for picture in members])
        measured = np.isfinite(extent[:, 0])
        drawn, real = drawn[measured], (extent[:, 2:] - extent[:, :2])[measured]
        if len(real) < FEWEST_MEASURED:
            continue
        if (ratio := np.median(drawn.max(1) / real.max(1))) > LOOSE_RATIO:
            log.info("%s: boxes are %.1f times their targets' size; tightened", source, ratio)
            margins[source] = np.median(drawn - real, 0) / 2
    tightened = [
        _tightened(picture, extents[picture], margins[picture.source])
        if picture.source in margins
        else picture
        for picture in pictures
    ]
    return tightened, set(margins)


def _extents(picture: Picture) -> Array:
    """Each target's true extent, or NaN where it has no plain background."""
    pixels, extents = picture.pixels(), np.full((len(picture.boxes), 4), np.nan)
    for row, xyxy in enumerate(picture.boxes.xyxy):
        if matte := find_matte(pixels, xyxy):
            extents[row] = matte.extent_xyxy
    return extents


def _tightened(picture: Picture, extents: Array, usual_margin_xy: Array) -> Picture:
    boxes = picture.boxes
    margin = np.minimum(usual_margin_xy, boxes.size_wh / 4)
    guessed = boxes.xyxy + np.hstack([margin, -margin])
    xyxy = np.where(np.isfinite(extents), extents + np.array([-1.5, -1.5, 1.5, 1.5]), guessed)
    return replace(picture, boxes=Detections.of(xyxy, boxes.score, boxes.label))


class Cutout(NamedTuple):
    layer: Array
    xyxy: Array
    label: str

    @property
    def length(self) -> float:
        return float(max(self.xyxy[2:] - self.xyxy[:2]))


def cut_out(pictures: Iterable[Picture]) -> list[Cutout]:
    cutouts = []
    for picture in pictures:
        pixels = picture.pixels()
        for xyxy, label in zip(picture.boxes.xyxy, picture.boxes.label, strict=True):
            found = find_matte(pixels, xyxy)
            if found and found.contrast >= LEAST_CONTRAST_LEVELS:
                rim = (1.5 + MOST_RIM * max(xyxy[2:] - xyxy[:2])) * np.array([-1, -1, 1, 1])
                most = found.extent_xyxy + rim
                own = xyxy.reshape(2, 2).clip(most[:2], most[2:]) - found.corner_xy
                cutouts.append(Cutout(found.layer, own.ravel(), label))
        if len(cutouts) >= MOST_CUTOUTS:
            break
    return cutouts


def drawn_multirotor(random: np.random.Generator) -> Cutout:
    """Draws one of a random build and paint, in any daylight. Its box takes in the blades."""
    thing = build(str(random.choice(list(MULTIROTORS))), random)
    attitude, light = any_attitude(random, thing), any_light(random, DRAWN_SKY, is_thermal=False)
    sprite = draw(thing, (0, 0), DRAWN_PX, attitude, light, phase=random.random(), fit=True)
    left, top, width, height = cv2.boundingRect((sprite.cover > 0.5).astype(np.uint8))
    xyxy = np.array([left, top, left + width, top + height], float)
    return Cutout(np.dstack([sprite.levels, sprite.cover]), xyxy, "drone")


def scrap_of(patch: Array, random: np.random.Generator) -> Cutout:
    """The dark or the bright parts of a patch of scenery, as a thing of its own with no label.

    Pasted as targets are, it shows that not all that stands alone is one: a tuft or a stain does.
    """
    height, width = patch.shape[:2]
    grey = patch.mean(2) * random.choice([-1, 1], p=[0.7, 0.3])
    marked = ((grey - np.percentile(grey, random.uniform(25, 65))) / (grey.std() + 1)).clip(0, 1)
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    ragged = cv2.resize(random.uniform(0, 0.45, (5, 5)), (width, height))
    opacity = (marked * (6 * (1 - np.hypot(down, across) - ragged)).clip(0, 1))[..., None]
    layer = np.dstack([patch * opacity, opacity]).astype(np.float32)
    return Cutout(layer, np.array([0.1, 0.1, 0.9, 0.9]) * (width, height, width, height), "")


def paste(
    tile: Array, cutout: Cutout, scale: float, avoid_xyxy: Array, random: np.random.Generator
) -> Array | None:
    """Draw the cutout somewhere on the tile and give its box, or None if it found no place."""
    layer, own_xyxy = _varied(cutout, scale, random)
    height, width = layer.shape[:2]
    if height > tile.shape[0] or width > tile.shape[1]:
        return None
    left = random.integers(tile.shape[1] - width + 1)
    top = random.integers(tile.shape[0] - height + 1)
    xyxy: Array = own_xyxy + np.array([left, top, left, top])
    if ((xyxy[:2] < avoid_xyxy[:, 2:] + 4) & (xyxy[2:] > avoid_xyxy[:, :2] - 4)).all(1).any():
        return None

    behind = tile[top : top + height, left : left + width]
    colour, opacity = layer[..., :3], layer[..., 3:]
    # Against the sky a white drone is exposed as grey; before trees or a wall it is bright.
    gain = random.uniform(1.0, 1.8) if random.random() < 0.5 else random.uniform(0.6, 1.1)
    change = np.minimum(colour * gain, 255 * opacity) - opacity * behind
    if np.abs(change).max(-1).sum() <= LEAST_VISIBLE_LEVELS * opacity.sum():
        return None
    behind[:] = np.clip(behind + change + 0.5, 0, 255)
    return xyxy


def _varied(cutout: Cutout, scale: float, random: np.random.Generator) -> tuple[Array, Array]:
    height, width = cutout.layer.shape[:2]
    size_wh = np.maximum(np.array([width, height * random.uniform(0.85, 1.2)]) * scale, 2).round()
    shrinking = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    layer = cv2.resize(cutout.layer, size_wh.astype(int).tolist(), interpolation=shrinking)
    xyxy = cutout.xyxy * np.tile(size_wh / (width, height), 2)
    if random.random() < 0.5:
        layer, xyxy[[0, 2]] = cv2.flip(layer, 1), size_wh[0] - xyxy[[2, 0]]
    if random.random() < 0.4:
        turn = cv2.getRotationMatrix2D((size_wh / 2).tolist(), random.uniform(-12, 12), 1)
        layer = cv2.warpAffine(layer, turn, layer.shape[1::-1])
        # A drone does not fill its box's corners: turn the ellipse within.
        half = np.sqrt(turn[:, :2] ** 2 @ ((xyxy[2:] - xyxy[:2]) / 2) ** 2)
        centre = turn @ np.append((xyxy[:2] + xyxy[2:]) / 2, 1)
        xyxy = np.concatenate([centre - half, centre + half])
    if random.random() < 0.3:
        layer = cv2.GaussianBlur(layer, (3, 3), random.uniform(0.4, 0.8))
    return layer, xyxy
