"""Draws one thing as a camera sees it: turned, lit, blurred, and laid over a picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.simulation.raster import fill, surface
from skyspeck.simulation.solids import COLOUR, HEAT, IS_JOINED, OPACITY, Vector
from skyspeck.simulation.strokes import add_glow
from skyspeck.simulation.things import MULTIROTORS, Thing, build

LEAST_SAMPLES = 56
"""The samples across a thing, however small, so that thin parts keep their share of its light."""
FLASH_S = 0.12
GLARE = (0.8, 0.5), (0.2, 2.5)
"""Shares of a lamp's light, and how many pixels the lens spreads each."""
GLOSS = 0.04
"""Even black plastic reflects this much."""


class Attitude(NamedTuple):
    """How a thing is turned, in radians."""

    yaw: float = 0.0
    """At 0 it faces right, and at a quarter turn away from the camera."""
    pitch: float = 0.0
    """Positive raises the nose."""
    roll: float = 0.0
    """Positive raises the left wing."""
    elevation: float = 0.0
    """How steeply the camera looks up at it."""

    def view(self) -> Array:
        """The rotation from the thing's own axes to the picture's: right, down and away."""
        level = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
        turned = _turn(0, 1, self.yaw) @ _turn(0, 2, self.pitch) @ _turn(1, 2, self.roll)
        view: Array = level @ _turn(2, 1, self.elevation) @ turned
        return view.astype(np.float32)


class Daylight(NamedTuple):
    """The levels, of 255, to which each source lights a white surface that faces it."""

    sky: Vector = (150, 160, 180)
    sun: float = 150.0
    towards_sun: Vector = (0.5, -0.7, -0.5)
    """The sun's direction: right, down and away."""
    lamps: float = 0.0
    """The light of each steady lamp, in levels summed over its pixels."""
    strobes: float = 0.0

    def shade(self, sections: Array, normals: Array) -> Array:
        """The ground throws back less than the sky gives, so undersides are darker."""
        from_sky = (0.72 - 0.28 * normals[..., 1:2]) * np.array(self.sky, np.float32)
        facing = np.maximum(normals @ np.array(self.towards_sun, np.float32), 0)[..., None]
        # Levels go as about the root of the light.
        shades: Array = np.sqrt(
            (from_sky**2 + self.sun**2 * facing) * (sections[:, None, COLOUR] ** 1.6 + GLOSS)
            + self.sun**2 * 0.15 * facing**12
        )
        return shades


class Heat(NamedTuple):
    """The levels in a thermal picture. They may lie beyond its range, and then it saturates."""

    air: float = 170.0
    motor: float = 300.0
    sheen: float = 0.0
    """What a surface loses by mirroring the cold sky."""

    def shade(self, sections: Array, normals: Array) -> Array:
        own = self.air + (self.motor - self.air) * sections[:, None, HEAT]
        mirrored = (1 + normals[..., 2]) * (1 - normals[..., 1]) / 2
        shades: Array = (own - self.sheen * mirrored)[..., None].repeat(3, -1)
        return shades


class Optics(NamedTuple):
    blur: float = 0.6
    """The lens's standard deviation, in pixels."""
    halo: float = 0.0
    """How strongly the camera sharpens, which rings a hot thing with cold."""


class Sprite(NamedTuple):
    """A thing's picture, to be laid over another."""

    corner_xy: tuple[int, int]
    levels: Array
    """Height × width × RGB, already multiplied by `cover`."""
    cover: Array
    xyxy: Array
    """The thing's true extent, before any blur and without its rotors."""
    halo: float = 0.0

    def paste(self, picture: Array, clearness: float = 1.0, mask: Array | None = None) -> None:
        """Lays it over grey or RGB of any type. Haze leaves a share of it, and so does a mask."""
        (left, top), (height, width) = self.corner_xy, self.cover.shape
        window = np.s_[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        patch = np.atleast_3d(picture[window])
        if not patch.size:
            return
        rows, columns = patch.shape[:2]
        own = np.s_[max(-top, 0) : max(-top, 0) + rows, max(-left, 0) : max(-left, 0) + columns]
        levels = self.levels[own] if picture.ndim == 3 else self.levels[own].mean(2, keepdims=True)
        added = levels - self.cover[own][..., None] * patch
        if self.halo:
            added += self.halo * (added - np.atleast_3d(cv2.GaussianBlur(added, (0, 0), 1.2)))
        if mask is not None:
            added *= mask[window][..., None]
        levels = patch + clearness * added
        if picture.dtype.kind != "f":
            levels = levels.round().clip(0, np.iinfo(picture.dtype).max)
        patch[...] = levels


def draw(
    thing: Thing,
    xy: tuple[float, float] | Array,
    size: float,
    attitude: Attitude,
    light: Daylight | Heat,
    *,
    phase: float = 0.0,
    time: float = 0.0,
    optics: Optics = Optics(),  # noqa: B008
    smear_xy: tuple[float, float] | Array = (0, 0),
    fit: bool = False,
) -> Sprite:
    """Draws a thing with a span of `size` pixels or, with `fit`, a box that long centred on `xy`.

    `phase` is that of its wings, `time` that of its strobes, and `smear_xy` how far it moves while
    the shutter is open.
    """
    sections, view = thing.shape.sections(phase), attitude.view()
    sections = sections[np.argsort(sections[:, OPACITY] < 1, kind="stable")]
    points, normals = surface(sections, view, 6 if size < 12 else 8 if size < 60 else 16)
    solid = points[sections[:, OPACITY] == 1, :, :2]
    least, most = _bounds(solid)
    scale = size / float((most - least).max()) if fit else size / 2
    origin = np.asarray(xy, np.float32) - fit * scale * (least + most) / 2
    xyxy = np.concatenate([origin + scale * least, origin + scale * most])

    # Blur comes before sampling, so it is done in cells that are finer than pixels.
    cells = 4 if size < 12 else 2
    samples = math.ceil(LEAST_SAMPLES / (size * cells))
    low, high = (cells * (origin + scale * bound) for bound in _bounds(points[..., :2]))
    first = np.floor(low).astype(int)
    wide, tall = (np.floor(high).astype(int) - first + 1).tolist()
    points *= scale * cells * samples
    points[..., :2] += (cells * origin - first) * samples
    canvas = np.zeros((tall * samples, wide * samples, 4), np.float32)
    shades = light.shade(sections, normals).astype(np.float32)
    fill(canvas, points, shades, sections[:, OPACITY].copy(), sections[:, IS_JOINED] > 0)

    lamps = _lit_lamps(thing, light, time)
    reach = 3 * optics.blur + np.abs(smear_xy) / 2 + 3 * bool(optics.halo) + 8 * bool(lamps)
    corner = np.floor(low / cells - reach).astype(int)
    width, height = (np.ceil(high / cells + reach + 1).astype(int) - corner).tolist()
    fine = np.zeros((height * cells, width * cells, 4), np.float32)
    x, y = first - corner * cells
    fine[y : y + tall, x : x + wide] = cv2.resize(
        canvas, (wide, tall), interpolation=cv2.INTER_AREA
    )
    for place, colour in lamps:
        lamp_xy = (origin + scale * (view @ place)[:2] - corner) * cells
        for share, spread in GLARE:
            add_glow(fine[..., :3], lamp_xy, spread * cells, colour * share / math.tau / spread**2)
    fine = cv2.GaussianBlur(
        _smeared(fine, np.multiply(smear_xy, cells)), (0, 0), cells * optics.blur
    )
    seen = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    return Sprite((int(corner[0]), int(corner[1])), seen[..., :3], seen[..., 3], xyxy, optics.halo)


def any_attitude(rng: Generator, thing: Thing) -> Attitude:
    """A random attitude: mostly level and seen from a little below, at times banked or overhead."""
    lean = 0.1 if thing.label == "aircraft" else 0.18 if thing.kind in MULTIROTORS.values() else 0.3
    pitch, roll = rng.normal(0, lean * rng.choice([0.5, 1, 1.8]), 2).tolist()
    elevation = rng.uniform(-0.3, 1.4) if rng.random() < 0.3 else rng.uniform(0, 0.45)
    return Attitude(rng.uniform(0, math.tau), pitch, roll, elevation)


def behind(picture: Array, xy: tuple[float, float] | Array, size: float) -> Array:
    x, y = np.clip(xy, 0, np.subtract(picture.shape[1::-1], 1)).astype(int)
    reach = int(size) + 4
    return picture[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]


def any_light(rng: Generator, patch: Array, *, is_thermal: bool) -> Daylight | Heat:
    """A random light that suits the part of a picture behind a thing.

    In the dark, lamps are lit.
    """
    level = float(patch.mean())
    if is_thermal:
        unit = 1.0 if patch.max() <= 255 else max(float(patch.std()) / 8, 1)
        is_cold = level / unit > rng.uniform(130, 330) and unit == 1
        air = -log_uniform(rng, 30, 120) if is_cold else log_uniform(rng, 15, 260)
        motor = air + log_uniform(rng, 25, 200) * (0.3 if is_cold else 1)
        return Heat(level + unit * air, level + unit * motor, unit * abs(air) * rng.uniform(0, 0.6))
    tint = np.broadcast_to(patch.mean((0, 1)), 3) / max(level, 1)
    towards = rng.normal(0, 1, 3)
    towards[1] = -abs(towards[1]) * 0.8
    x, y, z = (towards / np.linalg.norm(towards)).tolist()
    is_dark = level < 40
    # A camera that is set for a bright sky leaves everything else dark.
    sky = level * rng.uniform(0.3, 1.5) if is_dark else rng.uniform(70, 210)
    red, green, blue = (sky * (0.7 + 0.3 * tint)).tolist()
    sun = rng.uniform(120, 300) * (not is_dark and rng.random() < 0.55)
    lamps = log_uniform(rng, 500, 12000) * is_dark
    return Daylight((red, green, blue), sun, (x, y, z), lamps, 2 * lamps)


def any_optics(rng: Generator, *, is_thermal: bool) -> Optics:
    has_halo = rng.random() < (0.35 if is_thermal else 0.25)
    return Optics(log_uniform(rng, 0.35, 1.1), has_halo * rng.uniform(0.3, 2 if is_thermal else 1))


def add_thing(
    picture: Array, name: str, xy: tuple[float, float], size: float, rng: Generator
) -> Array:
    """Paints a random thing of a kind, `size` pixels long, and gives its box. Grey is thermal."""
    thing, is_thermal = build(name, rng), picture.ndim == 2
    sprite = draw(
        thing,
        xy,
        size,
        any_attitude(rng, thing),
        any_light(rng, behind(picture, xy, size), is_thermal=is_thermal),
        phase=rng.random() * (rng.random() >= thing.kind.gliding),
        time=rng.random(),
        optics=any_optics(rng, is_thermal=is_thermal),
        smear_xy=rng.normal(0, 0.03 * size, 2) * (rng.random() < 0.2),
        fit=True,
    )
    sprite.paste(picture, 1 if is_thermal else rng.uniform(0.6, 1) ** (20 / (size + 10)))
    return sprite.xyxy


def _turn(first: int, second: int, angle: float) -> Array:
    """The rotation by this angle from the first axis towards the second."""
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = math.cos(angle)
    matrix[second, first], matrix[first, second] = math.sin(angle), -math.sin(angle)
    return matrix


def _bounds(points: Array) -> tuple[Array, Array]:
    x, y = points[..., 0], points[..., 1]
    return np.array([x.min(), y.min()]), np.array([x.max(), y.max()])


def _lit_lamps(thing: Thing, light: Daylight | Heat, time: float) -> list[tuple[Vector, Array]]:
    if isinstance(light, Heat):
        return []
    powers = [
        light.strobes * (time % lamp.period < FLASH_S) if lamp.period else light.lamps
        for lamp in thing.shape.lamps
    ]
    lit = zip(thing.shape.lamps, powers, strict=True)
    return [(lamp.place, power * np.array(lamp.colour)) for lamp, power in lit if power]


def _smeared(fine: Array, smear_xy: Array) -> Array:
    reach = round(float(np.abs(smear_xy).max()) / 2)
    if reach < 1:
        return fine
    line = np.zeros((2 * reach + 1,) * 2, np.float32)
    x, y = np.rint(reach + np.outer(smear_xy, np.linspace(-0.5, 0.5, 4 * reach + 1))).astype(int)
    np.add.at(line, (y.clip(0, 2 * reach), x.clip(0, 2 * reach)), 1 / len(x))
    return cv2.filter2D(fine, -1, line, borderType=cv2.BORDER_CONSTANT)
