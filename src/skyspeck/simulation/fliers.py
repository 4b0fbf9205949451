"""Things in flight: alone, in flocks, or drawn at random for a view."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from skyspeck.core.frames import Array
from skyspeck.core.sampling import log_uniform
from skyspeck.simulation.camera import Camera
from skyspeck.simulation.drawing import Attitude, Daylight, Heat, Sprite, any_light, behind, draw
from skyspeck.simulation.flights import Flight, beside, circling, cruising, drifting
from skyspeck.simulation.things import MULTIROTORS, Thing, build

GRAVITY = 9.81
DRAG = 0.3
"""A multirotor's drag, in metres a second squared for each metre a second."""
STEEPEST_LEAN = 0.9
STEP_S = 0.1
"""The time over which speed and acceleration are measured."""
LAMPS_AT_M = 100.0
"""The range at which a flier's lamps are as bright as its light says."""
SMALLEST_PX = 0.2
BEATS_A_BOUT = 12
"""The wing beats that one bout of flapping and then gliding lasts."""
SIZES_PX = {"drone": (2, 40), "bird": (3, 45), "aircraft": (10, 60), "insect": (3, 20)}
SPEEDS_PX = 4, 130
FILLING_PX = 6
"""A smaller thing fills no pixel, so a random one is made hotter to leave a trace."""


@dataclass(frozen=True, slots=True, eq=False)
class Flier:
    thing: Thing
    flight: Flight
    light: Daylight | Heat
    during: tuple[float, float] = (-math.inf, math.inf)
    individual: float = 0.0
    """This number from 0 to 1 sets a wing beat's rate and start, and how a multirotor faces."""

    def range(self, camera: Camera, time: float) -> float:
        return math.dist(self.flight(time), camera.place)

    def sprite(self, camera: Camera, time: float) -> Sprite | None:
        """Its picture at this time, or None while it is out of view."""
        before, place, after = (self.flight(time + step) for step in (-STEP_S, 0, STEP_S))
        velocity, pull = (after - before) / (2 * STEP_S), (after - 2 * place + before) / STEP_S**2
        xy, later_xy = camera.project(np.array([place, place + velocity * camera.exposure]))
        metres = math.dist(place, camera.place)
        size = self.thing.span * camera.focal_px / max(metres, self.thing.span)
        if np.abs(xy - xy.clip(0, camera.size_wh)).max() > size + 4:
            return None
        light = self.light
        if isinstance(light, Daylight):
            dimming = (LAMPS_AT_M / metres) ** 2
            light = light._replace(lamps=dimming * light.lamps, strobes=dimming * light.strobes)
        return draw(
            self.thing,
            xy,
            max(size, SMALLEST_PX),
            self._attitude(place - camera.place, velocity, pull),
            light,
            phase=self._phase(time),
            time=time + self.individual,
            optics=camera.optics_at(metres),
            smear_xy=(later_xy - xy).clip(-size - 50, size + 50),
        )

    def _attitude(self, sight: Array, velocity: Array, pull: Array) -> Attitude:
        """A multirotor leans into the air that it pushes through, and wings bank in a turn."""
        is_multirotor = self.thing.kind in MULTIROTORS.values()
        if is_multirotor:
            heading, pull = math.tau * self.individual, pull + DRAG * velocity
        else:
            heading = math.atan2(velocity[1], velocity[0])
        cos, sin = math.cos(heading), math.sin(heading)
        forward, left = cos * pull[0] + sin * pull[1], cos * pull[1] - sin * pull[0]
        climb = math.atan2(velocity[2], math.hypot(*velocity[:2]) + 1)
        pitch = -math.atan(forward / GRAVITY) if is_multirotor else climb
        roll = min(max(-math.atan(left / GRAVITY), -STEEPEST_LEAN), STEEPEST_LEAN)
        yaw = heading - math.atan2(sight[1], sight[0]) + math.pi / 2
        return Attitude(yaw, pitch, roll, math.atan2(sight[2], math.hypot(*sight[:2])))

    def _phase(self, time: float) -> float:
        kind = self.thing.kind
        beats = kind.beat * (0.85 + 0.3 * self.individual) * time + 1000 * self.individual
        return min(beats % BEATS_A_BOUT, round(BEATS_A_BOUT * (1 - kind.gliding))) % 1


def flier(
    name: str, flight: Flight, light: Daylight | Heat, rng: Generator, span: float | None = None
) -> Flier:
    """A random flier of this kind. It strays from the flight as its kind does in a light wind."""
    thing = build(name, rng, span)
    if thing.label == "drone":
        flight = drifting(flight, rng)
    elif thing.label == "bird":
        flight = drifting(flight, rng, log_uniform(rng, 0.2, 1), 5)
    elif thing.label == "insect":
        flight = drifting(flight, rng, log_uniform(rng, 0.05, 0.2), 1)
    return Flier(thing, flight, light, individual=rng.random())


def flock(
    name: str, count: int, flight: Flight, light: Daylight | Heat, rng: Generator
) -> list[Flier]:
    """Several fliers of a kind around one flight.

    Geese fly in a V, and the rest in a loose cloud.
    """
    gap = 2 * build(name, rng).span + 1
    along = flight(1) - flight(0)
    along /= np.linalg.norm(along) + 1e-9
    aside = np.cross(along, (0, 0, 1))
    offsets = rng.normal(0, gap * count ** (1 / 3), (count, 3)) * (1.3, 1.3, 0.6)
    if name == "goose":
        ranks = np.arange(count) - count // 3
        offsets = 0.1 * offsets + gap * (np.outer(ranks, aside) - np.outer(abs(ranks), along)) / 2
    return [flier(name, beside(flight, offset), light, rng) for offset in offsets]


def any_flier(
    name: str, camera: Camera, picture: Array, rng: Generator, start: float, seconds: float
) -> Flier:
    """A random flier that is in the picture at `start`. A grey picture is taken to be thermal.

    Its size and pace are drawn in pixels, alike for every kind, so that neither gives it away.
    """
    thing = build(name, rng)
    least, most = SIZES_PX[thing.label]
    size = log_uniform(rng, least, max(least, min(most, min(camera.size_wh) / 5)))
    xy = rng.uniform((0.1, 0.05), (0.9, 0.75)) * camera.size_wh
    metres = camera.range_at(thing.span, size)
    speed, bearing = log_uniform(rng, *SPEEDS_PX) * thing.span / size, rng.uniform(0, math.tau)
    climb = rng.normal(0, 0.7 if thing.label == "drone" else 0.15)
    velocity = min(speed, 2 * thing.kind.speed) * np.array([math.cos(bearing), 0, climb])
    can_hover = thing.kind in MULTIROTORS.values()
    if can_hover and rng.random() < 0.3:
        velocity *= 0
    elif not can_hover or rng.random() < 0.5:
        # What it lacks of its cruising speed across the view, it has along the line of sight.
        rest = math.sqrt(max(thing.kind.speed**2 - velocity @ velocity, 0))
        sight = (camera.place_at(xy, 1) - camera.place) * rng.choice([-1, 1])
        velocity += sight * min(rest, metres / seconds / 2)
    is_turning = thing.label != "aircraft" and rng.random() < 0.35
    path = partial(circling, turn_rate=rng.normal(0, 0.3)) if is_turning else cruising
    flight = path(camera.place_at(xy, metres), velocity)
    if thing.label != "aircraft":
        flight = drifting(flight, rng, thing.span * log_uniform(rng, 0.1, 3), rng.uniform(3, 9))
    patch = behind(picture, xy, size)
    light = any_light(rng, patch, is_thermal=picture.ndim == 2)
    if isinstance(light, Daylight):
        power = light.lamps * (metres / LAMPS_AT_M) ** 2
        light = light._replace(lamps=power * (rng.random() < 0.7), strobes=2 * power)
    else:
        level, gain = float(patch.mean()), 1 + (FILLING_PX / size) ** 2
        air, motor = (level + gain * (own - level) for own in light[:2])
        light = Heat(air, motor, gain * light.sheen)
    during = start, start + seconds
    return Flier(thing, lambda time: flight(time - start), light, during, rng.random())
