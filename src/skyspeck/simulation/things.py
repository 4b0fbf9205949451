"""The kinds of thing that fly, with their sizes, speeds and wing beats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from numpy.random import Generator

from skyspeck.core.errors import InputError
from skyspeck.simulation import aircraft, animals, drones
from skyspeck.simulation.solids import Shape


class Kind(NamedTuple):
    label: str
    build: Callable[[Generator], Shape]
    span: float
    """Metres from wing tip to wing tip, or from one motor to the one opposite."""
    speed: float
    """The cruising speed, in metres a second."""
    beat: float = 0.0
    """The beat of its wings or the turning of its rotors, in hertz."""
    gliding: float = 0.0
    """The share of the time for which it holds its wings still."""


def _bird(name: str, span: float, speed: float, beat: float, gliding: float) -> dict[str, Kind]:
    build = partial(animals.bird, species=animals.SPECIES[name])
    return {name: Kind("bird", build, span, speed, beat, gliding)}


MULTIROTORS = {
    "phantom": Kind("drone", drones.phantom, 0.35, 10, 97),
    "mavic": Kind("drone", drones.mavic, 0.35, 10, 97),
    "racer": Kind("drone", drones.racer, 0.25, 20, 97),
    "frame_quad": Kind("drone", drones.frame_quad, 0.6, 10, 97),
    "hexacopter": Kind("drone", drones.hexacopter, 0.9, 10, 97),
    "octocopter": Kind("drone", drones.octocopter, 1.1, 9, 97),
    "sprayer": Kind("drone", drones.sprayer, 1.9, 6, 37),
}
KINDS = {
    **MULTIROTORS,
    "plank": Kind("drone", drones.plank, 0.9, 16),
    "delta": Kind("drone", drones.delta, 2.0, 35),
    "tail_boom": Kind("drone", drones.tail_boom, 2.0, 18),
    **_bird("gull", 1.3, 11, 3.0, 0.45),
    **_bird("goose", 1.6, 17, 3.8, 0),
    **_bird("crow", 0.9, 11, 3.9, 0.1),
    **_bird("pigeon", 0.65, 16, 6.5, 0.1),
    **_bird("swallow", 0.33, 10, 8.0, 0.35),
    **_bird("raptor", 1.3, 9, 3.2, 0.8),
    **_bird("heron", 1.8, 11, 2.6, 0.1),
    "airliner": Kind("aircraft", aircraft.airliner, 35, 110),
    "light_plane": Kind("aircraft", aircraft.light_plane, 11, 50),
    "float_plane": Kind("aircraft", aircraft.float_plane, 13, 45),
    "helicopter": Kind("aircraft", aircraft.helicopter, 11, 45, 6.3),
    "insect": Kind("insect", animals.insect, 0.03, 1.5, 41),
}


@dataclass(frozen=True, slots=True, eq=False)
class Thing:
    """One drone, bird, aircraft or insect."""

    kind: Kind
    shape: Shape
    span: float

    @property
    def label(self) -> str:
        return self.kind.label


def build(name: str, rng: Generator, span: float | None = None) -> Thing:
    """Builds a random one of a kind in `KINDS`, or of any kind with that label, such as `drone`."""
    kinds = [kind for key, kind in KINDS.items() if name in (key, kind.label)]
    if not kinds:
        raise InputError(f"nothing that flies is called {name!r}; choose from {', '.join(KINDS)}")
    kind = kinds[rng.integers(len(kinds))]
    return Thing(kind, kind.build(rng), span or kind.span)
