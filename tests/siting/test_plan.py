"""`skyspeck plan`, against geometry that is worked out by hand."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from fusion_sites import geodetic, local
from matplotlib.path import Path as Polygon
from PIL import Image

from skyspeck.live.siting import reach
from skyspeck.live.siting.layout import Layout
from skyspeck.live.siting.plan import AIM_ERROR, coverage_at
from skyspeck.live.siting.reach import RangeMeasurement, Reach, write_measurements

SITE = Path("site.toml")
FOCAL_PX = 320 / math.tan(math.radians(20))
ALERT_M = 0.35 * FOCAL_PX / 2


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(reach.USUAL_PX, ("thermal", "sky"), (1, 2, 10))


def camera(name="a", east=0, north=0, heading=0, more='resolution = "640x512"'):
    latitude, longitude, _ = geodetic((east, north, 0))
    return f"""
[[camera]]
name = '{name}'
sensor = "thermal"
latitude = {latitude}
longitude = {longitude}
heading = {heading}
field_of_view = 40
{more}
"""


def corners(*points):
    return [list(geodetic((*point, 0))[:2]) for point in points]


def area_of(feature):
    """By the shoelace formula, in which holes count as negative."""
    total = 0
    for ring in (ring for shape in feature["geometry"]["coordinates"] for ring in shape):
        longitudes, latitudes = np.transpose(ring)
        x, y, _ = local(latitudes, longitudes, np.full(len(ring), 450)).T
        total += (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
    return total


def test_one_camera_covers_its_wedge_and_the_rest_is_a_gap(skyspeck_command):
    square = corners((-200, -50), (200, -50), (200, 350), (-200, 350))
    Image.new("RGB", (8, 8), "tan").save("plan.png")
    SITE.write_text(
        f"[[area]]\nname = 'Yard'\ncorners = {square}\n"
        f"[console]\ntoken = '${{NOT_SET}}'\n[console.map]\n"
        f"plan = 'plan.png'\nsouth_west = {square[0]}\nnorth_east = {square[2]}\n"
        + camera("<b>$\\x$")
    )
    outcome = skyspeck_command("plan", SITE, "--height", 0.1)
    assert "No two cameras" in outcome.stdout and "blocks the view" in outcome.stderr
    alert, position, gap, point = json.loads(Path("site-plan.geojson").read_text())["features"]
    wedge = math.pi * ALERT_M**2 * 40 / 360
    assert area_of(alert) == pytest.approx(wedge, rel=0.02)
    assert area_of(gap) == pytest.approx(400**2 - wedge, rel=0.01)
    assert position["geometry"] is None and point["properties"]["alert"] == round(ALERT_M)
    assert Polygon(alert["geometry"]["coordinates"][0][0]).contains_point(corners((0, 99))[0][::-1])
    assert "&lt;b&gt;" in Path("site-plan.html").read_text()
    assert len(list(Path().iterdir())) == 4


def test_crossed_rays_give_the_error_of_their_geometry():
    SITE.write_text(camera() + camera("b", -100, 100, 90) + camera("far", 0, -2000))
    layout = Layout(SITE)
    origin = layout.viewsheds[0].place
    points = origin + np.array([(0, 100, 1), (0, 50, 1), (0, 100, 60), (0, -50, 1), (0, 100, -9)])
    alerts, error = coverage_at(layout.viewsheds, points, 0.35)
    # Each ray fixes one level axis, and both fix the height.
    blur = 100 * math.hypot(AIM_ERROR, 1 / FOCAL_PX)
    assert error[0] == pytest.approx(2 * blur * math.sqrt(2.5), rel=0.01)
    assert alerts.tolist() == [True, True, False, False, False] and np.isnan(error[1:]).all()


@pytest.mark.parametrize(
    "key", ['crop = "left"', "ignore = [[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]"]
)
def test_what_is_not_searched_is_not_covered(key):
    SITE.write_text(camera(more=f'resolution = "640x512"\n{key}'))
    (viewshed,) = Layout(SITE).viewsheds
    assert viewshed.shows(np.array([(-9, 50, 1), (9, 50, 1)])).tolist() == [True, False]


def test_measured_ranges_take_the_place_of_usual_ones_for_that_picture():
    reaches = {"sky": [Reach(90, 50, 0), Reach(100, 70, 0), Reach(400, 180, 0)]}
    found = RangeMeasurement(
        sensor="thermal", size_wh=(640, 512), fps=9, focal_px=FOCAL_PX / 2, reach=reaches
    )
    write_measurements(Path("site-range.json"), {"a": found})
    write_measurements(Path("site-range.json"), {"b": found})
    SITE.write_text(camera(more="") + camera("b", more='resolution = "320x256"'))
    measured, other = Layout(SITE).viewsheds
    assert measured.reach(0.35) == pytest.approx((200, 140, 0))
    assert other.reach(0.35).alert == pytest.approx(ALERT_M / 2)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (camera(more=""), (), "camera[1]: resolution: missing"),
        (camera(more="resolution = 640"), (), "camera[1].resolution"),
        (camera().replace("heading = 0", ""), (), "heading is missing"),
        (camera(more="resolution = '64x64'\ncrop = '0,0,99,9'"), (), "crop"),
        (camera() + "[protect]\nspan = 0", (), "protect.span"),
        (camera() + "[protekt]", (), "did you mean protect"),
        (camera() + "[area]\nname = 'a'\ncorners = [[8, 47], [9, 48], [9, 47]]", (), "area[1]"),
        (camera(), ("--span", "nan"), "--span"),
        (camera(), ("--out", "site.toml"), "--out"),
    ],
)
def test_impossible_settings_are_named(skyspeck_command, text, options, cause):
    SITE.write_text(text)
    outcome = skyspeck_command("plan", SITE, *options)
    assert outcome.status and cause in outcome.stderr
    assert list(Path().iterdir()) == [SITE]
