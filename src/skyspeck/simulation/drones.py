"""Multirotors and fixed-wing drones. Each call builds another model of its kind."""

import math

from numpy.random import Generator

from skyspeck.simulation.solids import (
    Lamp,
    Paint,
    Shape,
    Solid,
    Vector,
    blob,
    both_sides,
    grey,
    hull,
    rod,
    rotor,
    table,
    wing,
)

RED, GREEN, WHITE = (1.0, 0.2, 0.16), (0.25, 1.0, 0.4), (1.0, 1.0, 1.0)
CARBON = grey(0.06, 0.1)


def shell(rng: Generator, white: float, black: float) -> Paint:
    """A shell's paint: white or black with these chances, and otherwise grey or a bright colour."""
    pick, heat = rng.random(), rng.uniform(0, 0.4)
    if pick < white + black:
        return grey(rng.uniform(0.8, 0.95) if pick < white else rng.uniform(0.03, 0.12), heat)
    if rng.random() < 0.7:
        return grey(rng.uniform(0.15, 0.6), heat)
    red, green, blue = rng.permutation([0.8, 0.08, rng.uniform(0.05, 0.6)]).tolist()
    return Paint((red, green, blue), heat)


def phantom(rng: Generator) -> Shape:
    """One moulded shell, with two skids and a camera between them."""
    skin, hubs = shell(rng, 0.75, 0.12), _ring(4, rng.uniform(0.1, 0.2))
    body, drop, stance = rng.uniform(0.32, 0.44), rng.uniform(0.6, 0.9), rng.uniform(0.36, 0.5)
    solids = [blob((0, 0, 0), (1.2 * body, body, rng.uniform(0.18, 0.27)), _battery(rng, skin))]
    arm = rng.uniform(0.15, 0.21)
    solids += [rod((0, 0, 0), (x, y, z - 0.1), arm, skin, 0.45) for x, y, z in hubs]
    skid = [rod((0.42, stance, -drop), (-0.42, stance, -drop), 0.03, skin.at(0))]
    for x in -0.3, 0.3:
        knee = 1.1 * x, 0.9 * stance, -0.55 * drop
        skid.append(rod((0.7 * x, 0.22, -0.1), knee, 0.045, skin.at(0), 0.8))
        skid.append(rod(knee, (1.2 * x, stance, -drop), 0.036, skin.at(0)))
    if rng.random() < 0.8:
        solids += _gimbal(rng, (0.1, 0, -0.6 * drop), 0.14, skin)
    return _multirotor(rng, solids + both_sides(skid), hubs, 0.09, 0.66, skin)


def mavic(rng: Generator) -> Shape:
    """A long body with folding arms, the rear pair lower, and a camera in the nose."""
    skin, wide, high = shell(rng, 0.15, 0.3), rng.uniform(0.19, 0.28), rng.uniform(0.14, 0.22)
    long, x, y = rng.uniform(0.48, 0.65), rng.uniform(0.55, 0.68), rng.uniform(0.74, 0.84)
    front, rear = (x, y, 0.16), (-x - 0.06, y - 0.05, rng.uniform(-0.08, 0.04))
    girths = (-1, 0.65), (-0.6, 1), (0.4, 1), (0.85, 0.8), (1, 0.45)
    stations = [(t * long, (1 - g) * high * t / 2, g * wide, g * high) for t, g in girths]
    solids = [hull(stations, _battery(rng, skin), boxiness=0.5)]
    solids += _gimbal(rng, (0.9 * long, 0, -high), rng.uniform(0.08, 0.13), CARBON)
    side = [
        rod((0.55 * long, wide / 2, 0.03), (x, y, 0.07), 0.065, skin, 0.75),
        rod((-0.5 * long, wide / 2, -0.12), (*rear[:2], rear[2] - 0.09), 0.06, skin, 0.75),
        rod((x, y, 0.07), (x, y, -rng.uniform(0.15, 0.32)), 0.045, skin, 0.5),
    ]
    hubs = [(x, sign * y, z) for x, y, z in (front, rear) for sign in (1, -1)]
    return _multirotor(rng, solids + both_sides(side), hubs, 0.075, 0.6, skin)


def racer(rng: Generator) -> Shape:
    """A flat carbon cross with a battery strapped on, and at times ducts or a load."""
    hubs, pack = _ring(4, 0.14), _battery(rng, shell(rng, 0.05, 0.5))
    solids = [rod((0, 0, 0), (x, y, 0), 0.06, CARBON) for x, y, _ in hubs]
    solids += [
        blob((0, 0, 0.1), (rng.uniform(0.45, 0.7), 0.17, 0.13), CARBON.at(0.7), 0.8),
        blob((-0.1, 0, rng.choice([0.37, -0.2])), (rng.uniform(0.3, 0.5), 0.16, 0.15), pack, 0.9),
        rod((-0.5, 0, 0.15), (-rng.uniform(0.7, 1), 0, rng.uniform(0.4, 0.8)), 0.025, CARBON),
    ]
    if rng.random() < 0.4:
        solids.append(blob((0.45, 0, 0.42), (0.13, 0.25, 0.18), shell(rng, 0.1, 0.7), 0.9))
    if rng.random() < 0.25:
        solids.append(blob((0.1, 0, -0.3), (0.8, 0.17, 0.17), shell(rng, 0, 0.3).at(0)))
    if rng.random() < 0.2:
        for x, y, z in hubs:
            rim = [(x + 0.6 * across, y + 0.6 * left, z) for across, left, _ in _ring(8, 0)]
            solids += [rod(rim[index - 1], rim[index], 0.07, CARBON) for index in range(8)]
    return _multirotor(rng, solids, hubs, 0.11, 0.56, shell(rng, 0.05, 0.3))


def frame_quad(rng: Generator) -> Shape:
    """Four tubes round a box, as on kits and industrial machines."""
    return _on_tubes(rng, 4, rng.uniform(0.2, 0.36))


def hexacopter(rng: Generator) -> Shape:
    return _on_tubes(rng, 6, rng.uniform(0.2, 0.32))


def octocopter(rng: Generator) -> Shape:
    return _on_tubes(rng, 8, rng.uniform(0.18, 0.3))


def sprayer(rng: Generator) -> Shape:
    """A crop sprayer: a tank between tall legs, and nozzles under the motors."""
    return _on_tubes(rng, int(rng.choice([4, 4, 6, 8])), rng.uniform(0.2, 0.3), has_tank=True)


def plank(rng: Generator) -> Shape:
    """A flying wing with a short pod."""
    return _flying_wing(
        rng, rng.uniform(0.45, 0.65), rng.uniform(0.05, 0.55), rng.uniform(0.5, 0.8)
    )


def delta(rng: Generator) -> Shape:
    chord = rng.uniform(1.2, 1.8)
    return _flying_wing(rng, chord, 0.82 * chord, 0.18)


def tail_boom(rng: Generator) -> Shape:
    """A straight wing and a pod, with a tail on one or two booms. Some also have lift rotors."""
    skin, chord, girth = shell(rng, 0.55, 0.1), rng.uniform(0.17, 0.28), rng.uniform(0.06, 0.1)
    tail, boom = -rng.uniform(0.65, 0.9), rng.choice([0, rng.uniform(0.22, 0.3)])
    tip = 0.03, 1, girth + rng.uniform(0, 0.08), chord * rng.uniform(0.5, 1)
    side = [wing([(0.1, 0, girth, chord), tip], skin)]
    side.append(rod((0.1, boom, girth / 2), (tail, boom, girth / 2), 0.02, skin))
    # A V, an inverted V between two booms, or a fin and a tailplane.
    tips = (
        [(0.01, 0.25)] if boom else [(0.24, 0.22)] if rng.random() < 0.5 else [(0, 0.3), (0.3, 0)]
    )
    root = tail + 0.16, boom, girth / 2, 0.17
    side += [wing([root, (tail + 0.1, y, girth / 2 + z, 0.11)], skin) for y, z in tips]
    if boom and rng.random() < 0.5:
        side.append(rod((0.45, boom, girth / 2), (0, boom, girth / 2), 0.02, skin))
        side += [rod((x, boom, 0), (x, boom, 0.12), 0.03, CARBON.at(0.6)) for x in (0.43, -0.4)]
    pod = blob((0.12, 0, 0), (rng.uniform(0.35, 0.48), girth, 1.2 * girth), _battery(rng, skin))
    motor = blob((rng.choice([-0.3, 0.52]), 0, 0.02), (0.06, 0.04, 0.04), CARBON.at(1))
    return Shape(table([pod, motor, *both_sides(side)]), lambda _: [], wing_lamps(0, girth))


def wing_lamps(x: float, z: float) -> tuple[Lamp, ...]:
    return Lamp((x, 1, z), RED), Lamp((x, -1, z), GREEN), Lamp((0, 0, -0.1), WHITE, 1.2)


def _flying_wing(rng: Generator, chord: float, sweep: float, taper: float) -> Shape:
    skin, girth, nose = shell(rng, 0.35, 0.3), rng.uniform(0.07, 0.13), chord / 2
    tip, fin = (nose - sweep, 1, 0.02, taper * chord), rng.uniform(0.12, 0.25)
    side = [wing([(nose, 0, 0, chord), tip], skin, 0.06 / chord)]
    y = rng.choice([1, 1, 0.4, 0])
    x = nose - y * sweep - (1 - y) * (chord - 0.3)
    side.append(wing([(x, y, -0.04, 0.3), (x - 0.15, y, fin, 0.15)], skin))
    long = nose + rng.uniform(0, 0.25)
    pod = blob((long - nose, 0, 0), (long, girth, girth), _battery(rng, skin), 0.3)
    motor = blob((-nose, 0, 0.02), (0.09, 0.06, 0.06), CARBON.at(1))
    return Shape(table([pod, motor, *both_sides(side)]), lambda _: [], wing_lamps(tip[0], 0))


def _on_tubes(rng: Generator, arms: int, body: float, *, has_tank: bool = False) -> Shape:
    skin, rise = shell(rng, 0.2, 0.55), rng.uniform(0.06, 0.22)
    hubs, tube = _ring(arms, rise), rng.uniform(0.025, 0.05) * (1 + 0.6 * (arms == 4))
    radii = body * rng.uniform(1, 1.5), body, body * rng.uniform(0.35, 0.7)
    solids = [blob((0, 0, 0.03), radii, _battery(rng, skin), rng.uniform(0, 0.8))]
    front, rear = (shell(rng, 0.3, 0.2) if rng.random() < 0.3 else CARBON for _ in range(2))
    solids += [rod((0, 0, 0), (x, y, z - 0.08), tube, front if x > 0 else rear) for x, y, z in hubs]
    drop, stance = rng.uniform(0.45, 0.8), rng.uniform(0.28, 0.5)
    if has_tank:
        tank = grey(rng.uniform(0.6, 0.95))
        solids.append(blob((0, 0, -0.33 * drop), (1.1 * body, body, 0.4 * drop), tank, 0.6))
        solids += [rod((x, y, z), (x, y, z - 0.3), 0.018, CARBON) for x, y, z in hubs[:: arms // 4]]
    elif rng.random() < 0.7:
        solids += _gimbal(rng, (0.1, 0, -0.55 * drop), rng.uniform(0.08, 0.16), CARBON)
    if rng.random() < 0.5:
        solids.append(rod((-0.1, 0.1, 0), (-0.1, 0.1, 0.36), 0.012, CARBON))
        solids.append(rod((-0.1, 0.1, 0.36), (-0.1, 0.1, 0.4), 0.06, skin))
    if has_tank or rng.random() < 0.65:
        struts = (-0.2, 0.2) if has_tank or rng.random() < 0.4 else (0,)
        skid = [rod((x, 0.7 * body, 0), (1.3 * x, stance, -drop), 0.022, CARBON) for x in struts]
        skid.append(rod((0.4, stance, -drop), (-0.4, stance, -drop), 0.02, CARBON))
        solids += both_sides(skid)
    else:
        solids += [rod((x, y, 0), (x, y, -0.4 * drop), tube, CARBON, 0.5) for x, y, _ in hubs]
    blade = 0.9 * math.sin(math.pi / arms)
    return _multirotor(rng, solids, hubs, 0.035 + tube, blade, CARBON)


def _multirotor(
    rng: Generator, solids: list[Solid], hubs: list[Vector], motor: float, blade: float, skin: Paint
) -> Shape:
    """Adds the motors, rotors and lamps."""
    can = grey(rng.choice([0.08, 0.45]), rng.uniform(0.7, 1))
    solids = solids + [rod((x, y, z - 0.14), (x, y, z), motor, can) for x, y, z in hubs]
    # A short exposure in sunshine all but stops the blades.
    sharpness = rng.uniform(0.3, 0.9) if rng.random() < 0.45 else rng.uniform(0.01, 0.15)
    paint = Paint(skin.colour if rng.random() < 0.6 else CARBON.colour, 0, sharpness)
    starts = rng.uniform(0, math.tau, len(hubs)).tolist()

    def rotors(phase: float) -> list[Solid]:
        return [
            solid
            for (x, y, z), start in zip(hubs, starts, strict=True)
            for solid in rotor((x, y, z + 0.02), blade, paint, start + math.tau * phase)
        ]

    lamps = [Lamp((0.85 * x, 0.85 * y, z - 0.2), RED if x > 0 else GREEN) for x, y, z in hubs]
    return Shape(table(solids), rotors, (*lamps, Lamp((0, 0, -0.2), WHITE, 1.0)))


def _ring(count: int, z: float) -> list[Vector]:
    angles = [math.tau * (index + 0.5) / count for index in range(count)]
    return [(math.cos(angle), math.sin(angle), z) for angle in angles]


def _battery(rng: Generator, skin: Paint) -> Paint:
    return skin.at(rng.uniform(0.35, 1))


def _gimbal(rng: Generator, centre: Vector, size: float, paint: Paint) -> list[Solid]:
    x, y, z = centre
    warm = paint.at(rng.uniform(0.3, 0.9))
    return [
        rod((x - size, y, 0), (x - size / 2, y, z), 0.4 * size, warm),
        blob(centre, (size, 1.1 * size, 0.85 * size), warm, 0.6),
        rod(centre, (x + 1.3 * size, y, z - 0.2 * size), 0.6 * size, CARBON),
    ]
