"""Aircraft with people aboard. Each call builds another model of its kind."""

import math

from numpy.random import Generator

from skyspeck.simulation.drones import CARBON, RED, WHITE, shell, wing_lamps
from skyspeck.simulation.solids import (
    Lamp,
    Shape,
    Solid,
    blob,
    both_sides,
    grey,
    hull,
    rod,
    rotor,
    table,
    wing,
)

GLASS = grey(0.08)


def airliner(rng: Generator) -> Shape:
    """A jet with swept wings, or a turboprop with high, straight ones and a T tail."""
    skin, livery = shell(rng, 0.85, 0.03), shell(rng, 0.2, 0.1)
    long, girth, is_jet = rng.uniform(0.9, 1.2), rng.uniform(0.09, 0.125), rng.random() < 0.75
    girths = (-1, 0.15), (-0.75, 0.6), (-0.45, 1), (0.7, 1), (0.88, 0.7), (1, 0.12)
    stations = [(t * long, (g - 1) * girth * t * 0.6, g * girth, g * girth) for t, g in girths]
    sweep, root, rise = (rng.uniform(0.45, 0.65), -girth / 2, 0.11) if is_jet else (0.06, girth, 0)
    chord, metal, top = 0.42 if is_jet else 0.22, grey(rng.uniform(0.45, 0.8)), girth + 0.36
    spans = (0, chord), (0.33, 0.22), (1, 0.08)
    side = [wing([(0.25 - sweep * y, y, root + rise * y, c) for y, c in spans], metal)]
    has_tail_engines = is_jet and rng.random() < 0.2
    tail_x, tail_z = (0.2 - long, 0.05) if is_jet and not has_tail_engines else (0.1 - long, top)
    side.append(wing([(tail_x + 0.05, 0, tail_z, 0.2), (tail_x - 0.14, 0.36, tail_z, 0.08)], metal))
    engines = [(0.3 - sweep * y, y, root - 0.05) for y in (0.33, 0.62)[: 1 + (rng.random() < 0.15)]]
    for x, y, z in [(-0.45 * long, girth + 0.06, 0.05)] if has_tail_engines else engines:
        side.append(rod((x + 0.1, y, z), (x - 0.1, y, z), 0.06, livery.at(0.5), 0.8))
        side.append(rod((x - 0.1, y, z), (x - 0.18, y, z), 0.04, CARBON.at(1), 0.5))
    fin = wing([(0.45 - long, 0, 0.05, 0.38), (0.1 - long, 0, top, 0.13)], livery)
    solids = [hull(stations, skin), fin, *both_sides(side)]
    return Shape(table(solids), lambda _: [], wing_lamps(0.25 - sweep, root + rise))


def light_plane(rng: Generator) -> Shape:
    return _propeller_plane(rng, has_floats=False)


def float_plane(rng: Generator) -> Shape:
    return _propeller_plane(rng, has_floats=True)


def helicopter(rng: Generator) -> Shape:
    skin, trim = shell(rng, 0.3, 0.25), shell(rng, 0.3, 0.2)
    high, nose, boom = rng.uniform(0.13, 0.19), rng.uniform(0.36, 0.55), rng.uniform(0.025, 0.05)
    wide, tail, mast = high * rng.uniform(0.8, 1), -rng.uniform(1, 1.15), high + 0.15
    stations = [
        (tail, 0.08, 0.6 * boom, 0.6 * boom),
        (-0.42, 0.05, boom, 1.3 * boom),
        (-0.2, 0, wide, high),
        (0.45 * nose, 0, wide, high),
        (0.8 * nose, -0.3 * high, 0.75 * wide, 0.65 * high),
        (nose, -0.5 * high, 0.2 * wide, 0.2 * high),
    ]
    solids = [
        hull(stations, [trim, trim, skin, skin, skin, skin], boxiness=0.25),
        blob((0.5 * nose, 0, 0.2 * high), (0.38 * nose, 0.95 * wide, 0.65 * high), GLASS),
        blob((-0.1, 0, high), (0.27, 0.65 * wide, 0.07), trim.at(1), 0.4),
        rod((0, 0, high), (0, 0, mast), 0.02, CARBON.at(0.6)),
        wing(
            [(tail + 0.06, 0, -0.04, 0.06), (tail + 0.12, 0, 0.08, 0.15), (tail, 0, 0.32, 0.07)],
            trim,
        ),
        blob((tail + 0.02, 0.03, 0.14), (0.16, 0.005, 0.16), grey(0.1, 0, 0.08)),
    ]
    side = [wing([(0.72 * tail, 0, 0.07, 0.09), (0.72 * tail, 0.2, 0.07, 0.07)], trim)]
    if rng.random() < 0.7:
        y, z = 1.2 * wide, -high - 0.08
        side.append(rod((0.33, y, z), (-0.22, y, z), 0.012, CARBON))
        side += [rod((x, wide / 2, -high / 2), (x, y, z), 0.012, CARBON) for x in (0.2, -0.12)]
    blades, paint = int(rng.integers(2, 6)), grey(0.08, 0.1, rng.uniform(0.25, 0.95))
    return Shape(
        table(solids + both_sides(side)),
        lambda phase: rotor((0, 0, mast), 1, paint, math.tau * phase, blades=blades, chord=0.06),
        (Lamp((tail, 0, 0.3), RED, 1.0), Lamp((nose, 0, -high), WHITE)),
    )


def _propeller_plane(rng: Generator, *, has_floats: bool) -> Shape:
    skin, trim = shell(rng, 0.7, 0.03), shell(rng, 0.4, 0.1)
    high, tail, chord = rng.uniform(0.1, 0.135), -rng.uniform(0.9, 1.05), rng.uniform(0.24, 0.32)
    stations = [
        (tail, 0.04, 0.015, 0.03),
        (-0.25, 0, 0.085, 0.85 * high),
        (0.1, 0, 0.1, high),
        (0.25, -0.03, 0.095, 0.72 * high),
        (0.46, -0.03, 0.07, 0.55 * high),
        (0.54, -0.02, 0.01, 0.01),
    ]
    is_high = has_floats or rng.random() < 0.6
    root, rise = (high, 0.03) if is_high else (-0.8 * high, 0.11)
    spans = (0, 1), (0.5, 1), (1, rng.uniform(0.6, 1))
    side: list[Solid] = [
        wing([(0.12, y, root + rise * y, share * chord) for y, share in spans], skin),
        wing([(tail + 0.2, 0, 0.04, 0.22), (tail + 0.15, 0.32, 0.04, 0.13)], skin),
    ]
    if is_high:
        side.append(rod((0.05, 0.08, -0.8 * high), (0.03, 0.47, root), 0.01, skin))
    if has_floats:
        side.append(blob((0, 0.22, -0.33), (0.55, 0.06, 0.055), grey(0.7), 0.3))
        side += [rod((x, 0.06, -0.08), (x, 0.22, -0.3), 0.012, skin) for x in (0.22, -0.15)]
    elif rng.random() < 0.75:
        for x, y in (-0.05, 0.22), (0.36, 0):
            side.append(rod((x, y / 2, -0.08), (x, y, -0.24), 0.012, skin))
            side.append(blob((x, y, -0.25), (0.06, 0.025, 0.042), CARBON))
    solids = [
        hull(stations, [trim, skin, skin, skin.at(0.5), trim.at(1), trim.at(1)], boxiness=0.3),
        blob((0.05, 0, 0.4 * high), (0.2, 0.104, 0.5 * high), GLASS, 0.5),
        wing([(tail + 0.3, 0, 0.04, 0.28), (tail + 0.06, 0, 0.33, 0.12)], trim),
    ]
    return Shape(table(solids + both_sides(side)), lambda _: [], wing_lamps(0, root + rise))
