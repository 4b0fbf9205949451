import math

import numpy as np
import pytest

from skyspeck import InputError
from skyspeck.simulation.drawing import Attitude, Daylight, Heat, Optics, add_thing, draw
from skyspeck.simulation.solids import Shape, blob, grey, table
from skyspeck.simulation.things import KINDS, Thing, build

FLAT, SHARP = Heat(100, 100), Optics(blur=0.3)


def made_of(*solids):
    return Thing(KINDS["phantom"], Shape(table(solids), lambda _: []), 1)


def picture_of(sprite, side=100):
    levels = np.zeros((side, side), np.float32)
    sprite.paste(levels)
    return levels


def centre_of(levels):
    rows, columns = np.indices(levels.shape) + 0.5
    return np.array([(columns * levels).sum(), (rows * levels).sum()]) / levels.sum()


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_fills_its_box(name):
    thing = build(name, np.random.default_rng(0))
    sprite = draw(thing, (100, 100), 90, Attitude(0.6, 0, 0, 0.5), FLAT, optics=SHARP, fit=True)
    assert max(sprite.xyxy[2:] - sprite.xyxy[:2]) == pytest.approx(90, abs=0.01)
    levels, (left, top, right, bottom) = picture_of(sprite, 200), sprite.xyxy.round().astype(int)
    boxed = levels[top:bottom, left:right]
    assert boxed.sum() > 0.6 * levels.sum()
    assert all(edge.max() > 10 for edge in (boxed[:3], boxed[-3:], boxed[:, :3], boxed[:, -3:]))


@pytest.mark.parametrize("size", [0.5, 2, 7, 40])
@pytest.mark.parametrize("xy", [(50, 50), (50.3, 49.6)])
def test_a_ball_has_its_area_and_its_place_at_any_size(size, xy):
    levels = picture_of(
        draw(made_of(blob((0, 0, 0), (1, 1, 1), grey(1))), xy, size, Attitude(), FLAT)
    )
    assert levels.sum() / 100 == pytest.approx(math.pi * size**2 / 4, rel=0.25)
    assert centre_of(levels) == pytest.approx(xy, abs=0.05)


@pytest.mark.parametrize(
    ("attitude", "place", "seen_xy"),
    [
        (Attitude(), (1, 0, 0), (70, 50)),
        (Attitude(), (0, 0, 1), (50, 30)),
        (Attitude(yaw=math.pi / 2), (0, 1, 0), (30, 50)),
        (Attitude(pitch=math.pi / 2), (1, 0, 0), (50, 30)),
        (Attitude(roll=math.pi / 2), (0, 1, 0), (50, 30)),
        # Overhead, what is further off lies lower in the picture.
        (Attitude(elevation=math.pi / 2), (0, 1, 0), (50, 70)),
    ],
)
def test_a_part_is_seen_where_the_attitude_puts_it(attitude, place, seen_xy):
    thing = made_of(blob(place, (0.1, 0.1, 0.1), grey(1)))
    levels = picture_of(draw(thing, (50, 50), 40, attitude, FLAT))
    assert centre_of(levels) == pytest.approx(seen_xy, abs=0.2)


@pytest.mark.parametrize(("yaw", "level"), [(0, 200), (math.pi, 100)])
def test_the_nearer_part_hides_the_further(yaw, level):
    cold, hot = (blob((0, y, 0), (0.4, 0.4, 0.4), grey(1, heat)) for y, heat in ((1, 0), (-1, 1)))
    sprite = draw(made_of(cold, hot), (50, 50), 40, Attitude(yaw), Heat(100, 200))
    assert picture_of(sprite)[50, 50] == pytest.approx(level, abs=0.1)


def test_a_strobe_shows_only_in_its_flash():
    thing, night = build("mavic", np.random.default_rng(0)), Daylight((0, 0, 0), 0, strobes=1000)
    lights = [picture_of(draw(thing, (50, 50), 4, Attitude(), night, time=t)) for t in (0.05, 0.5)]
    assert [levels.sum() for levels in lights] == pytest.approx([1000, 0], abs=20)


@pytest.mark.parametrize("shape", [(40, 40), (40, 40, 3)])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16, np.float32])
def test_a_thing_is_added_to_any_picture_even_over_its_edge(shape, depth):
    for xy, is_seen in ((20, 20), True), ((0, 39), True), ((-60, 200), False):
        picture = np.full(shape, 90, depth)
        add_thing(picture, "crow", xy, 16, np.random.default_rng(1))
        assert (picture != 90).any() == is_seen


def test_an_unknown_kind_is_named():
    with pytest.raises(InputError, match=r"'kite'.*phantom"):
        build("kite", np.random.default_rng(0))
