"""Birds and insects. Each call builds another individual of its kind."""

import math
from typing import NamedTuple

from numpy.random import Generator

from skyspeck.simulation.solids import Paint, Shape, Solid, blob, both_sides, hull, table, wing

SPANS = 0.0, 0.2, 0.42, 0.62, 0.8, 0.93, 1.0
"""Where a wing's stations lie. The third is the wrist."""
BLACK, WHITE, SLATE = (0.04, 0.04, 0.05), (0.9, 0.9, 0.88), (0.5, 0.52, 0.56)
BROWN, BUFF = (0.2, 0.15, 0.11), (0.55, 0.48, 0.38)


class Species(NamedTuple):
    """A kind of bird's proportions and colours. Lengths are in half wing spans."""

    girth: float
    neck: float
    """How far the head is before the shoulders."""
    tail: tuple[float, float, float]
    """Its length, its half width, and how much longer its sides are than its middle."""
    chords: tuple[float, ...]
    """The wing's chord at each of `SPANS`."""
    sweep: float
    plumages: tuple[tuple[tuple[float, float, float], ...], ...]
    """Each has the colours of the body, the wings, their tips and the head."""
    has_fingers: bool = False
    legs: float = 0.0


SPECIES = {
    "gull": Species(
        0.085, 0.22, (0.2, 0.1, -0.02), (0.27, 0.26, 0.25, 0.21, 0.15, 0.08, 0.02), 0.24,
        ((WHITE, SLATE, BLACK, WHITE), (WHITE, WHITE, BLACK, WHITE), (BUFF, BUFF, BROWN, BUFF)),
    ),
    "goose": Species(
        0.125, 0.58, (0.15, 0.09, -0.05), (0.34, 0.33, 0.31, 0.28, 0.21, 0.12, 0.03), 0.17,
        ((BUFF, BROWN, BROWN, BLACK), (SLATE, SLATE, BROWN, BROWN), (WHITE, WHITE, WHITE, WHITE)),
    ),
    "crow": Species(
        0.105, 0.27, (0.36, 0.15, -0.06), (0.4, 0.41, 0.41, 0.38, 0.32, 0.2, 0.05), 0.08,
        ((BLACK, BLACK, BLACK, BLACK), (SLATE, BLACK, BLACK, BLACK)), has_fingers=True,
    ),
    "pigeon": Species(
        0.14, 0.28, (0.33, 0.14, -0.04), (0.38, 0.37, 0.35, 0.3, 0.22, 0.12, 0.03), 0.26,
        ((SLATE, SLATE, BLACK, SLATE), (BROWN, BROWN, BROWN, BROWN), (BUFF, BROWN, BLACK, BLACK)),
    ),
    "swallow": Species(
        0.09, 0.19, (0.2, 0.13, 0.28), (0.3, 0.28, 0.25, 0.2, 0.13, 0.06, 0.015), 0.45,
        ((WHITE, BLACK, BLACK, BLACK), (BLACK, BLACK, BLACK, BLACK)),
    ),
    "raptor": Species(
        0.09, 0.2, (0.3, 0.19, -0.06), (0.36, 0.4, 0.4, 0.36, 0.31, 0.2, 0.05), 0.04,
        ((BROWN, BROWN, BLACK, BROWN), (BUFF, BUFF, BLACK, BROWN), (BROWN, BROWN, BLACK, WHITE)),
        has_fingers=True,
    ),
    "heron": Species(
        0.08, 0.42, (0.12, 0.08, -0.03), (0.35, 0.36, 0.36, 0.34, 0.29, 0.19, 0.05), 0.08,
        ((SLATE, SLATE, BLACK, WHITE), (WHITE, WHITE, BLACK, WHITE)), has_fingers=True, legs=0.4,
    ),
}  # fmt: skip


def bird(rng: Generator, species: Species) -> Shape:
    shade, heat = rng.uniform(0.7, 1.1), rng.uniform(0.4, 0.8)
    colours = species.plumages[rng.integers(len(species.plumages))]
    # Feathers keep the warmth in, so the head and the wings' roots show most.
    body, feather, tip, head = (
        Paint((shade * red, shade * green, shade * blue), warmth)
        for (red, green, blue), warmth in zip(colours, (heat, 0.1, 0, 1), strict=True)
    )
    girth, neck = species.girth * rng.uniform(0.85, 1.2), species.neck * rng.uniform(0.9, 1.1)
    skull = 0.03 + 0.25 * girth if neck < 0.4 else 0.042
    profile = [(-0.38, 0.3 * girth), (-0.22, 0.8 * girth), (-0.03, girth), (0.12, 0.8 * girth)]
    profile += [(min(neck - 0.05, 0.27), 0.9 * skull), (neck - 0.04, 0.85 * skull), (neck, skull)]
    profile += [(neck + skull, 0.45 * skull), (neck + skull + 0.08, 0.004)]
    stations = [(x, -0.5 * radius, radius, radius) for x, radius in profile]
    solids = [hull(stations, [body] * 4 + [head] * 5)]
    long, wide, fork = species.tail
    wide *= rng.uniform(0.6, 1.4)
    edge = -0.3 - long - fork
    fan = [(-0.22, 0, -0.02, long + 0.08), (-0.25, 0.04, -0.02, long + 0.05 + fork / 4)]
    solids += both_sides([wing([*fan, (edge + 0.03, wide, -0.02, 0.03)], body.at(0), 0.1)])
    if species.legs:
        solids.append(blob((-0.3 - species.legs / 2, 0, -0.06), (species.legs, 0.02, 0.012), tip))
    stroke, breadth = rng.uniform(0.55, 1), rng.uniform(0.88, 1.15)
    dihedral, droop = rng.uniform(0, 0.3), rng.uniform(0, 0.4)
    sweep = species.sweep * rng.uniform(0.6, 1.5)
    paints = [feather.at(heat), feather.at(heat / 2), feather, feather, feather, tip, tip]

    def wings(phase: float) -> list[Solid]:
        """The hand trails the arm, and folds back on the way up."""
        angle = math.tau * phase
        arm, fold = dihedral - stroke * math.sin(angle), math.sin(angle / 2) ** 4
        hand = arm - droop - 0.35 * stroke * math.sin(angle) - 0.7 * stroke * fold
        y, z, edges = 0.0, 0.0, []
        for inner, span, chord in zip((0, *SPANS), SPANS, species.chords, strict=False):
            beyond = max(span - SPANS[2], 0) / (1 - SPANS[2])
            slope, step = (hand, 1 - 0.4 * fold) if beyond else (arm, 1 - 0.2 * fold)
            y += (span - inner) * step * math.cos(slope)
            z += (span - inner) * step * math.sin(slope)
            x = 0.1 + 0.15 * min(span, SPANS[2]) - (sweep + 0.3 * fold) * beyond**1.6
            edges.append((x, y, z, breadth * chord))
        if not species.has_fingers:
            return both_sides([wing(edges, paints, 0.1)])
        (x0, y0, z0, chord), (x1, y1, z1, _) = edges[4], edges[6]
        fingers = []
        for finger, reach in enumerate((0.85, 1, 0.95, 0.75, 0.45)):
            back = finger * chord / 5
            end = x1 + 0.03 - 1.3 * back, y0 + reach * (y1 - y0), z0 + reach * (z1 - z0), 0.025
            fingers.append(wing([(x0 - back, y0, z0, chord / 4), end], tip))
        return both_sides([wing(edges[:5], paints, 0.08), *fingers])

    return Shape(table(solids), wings)


def insect(rng: Generator) -> Shape:
    """An insect, from a fly whose wings are a blur to a moth with broad, pale ones."""
    is_moth, shade = rng.random() < 0.5, rng.uniform(0.5, 1.6)
    red, green, blue = (shade * share for share in (BUFF if is_moth else BROWN))
    body = Paint((red, green, blue), 0.4)
    film = Paint(body.colour, 0, 1 if is_moth else rng.uniform(0.1, 0.3))
    long, girth = rng.uniform(0.35, 0.7), rng.uniform(0.1, 0.22)
    chord = rng.uniform(0.6, 0.95) if is_moth else rng.uniform(0.3, 0.5)
    solids = [blob((0.1 - long / 2, 0, -0.05), (long, girth, girth), body)]
    solids.append(blob((0.3, 0, 0), (0.22, girth, girth), body))

    def wings(phase: float) -> list[Solid]:
        angle = 0.3 - math.sin(math.tau * phase)
        edges = (0.2, 0, 0.3), (0.33, 0.45, 1), (0.35, 0.85, 0.8), (0.25, 1, 0.3)
        stations = [(x, t * math.cos(angle), t * math.sin(angle), c * chord) for x, t, c in edges]
        return both_sides([wing(stations, film, 0.04)])

    return Shape(table(solids), wings)
