"""Slips in a site's survey."""

import csv
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from fusion_sites import filmed, ring, wandering, write_site
from pydantic import ValidationError

from skyspeck.live.config.placement import Placement

SITE = Path("site.toml")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "longitude",
    ["8°30'36\"W", "W 8 30.6", "-8:30:36", "8.51 w", "\u22128° 30\u2032 36.0\u2033", "-8.51"],
)
def test_degrees_minutes_and_seconds(longitude):
    place = Placement(latitude="0 30 S", longitude=longitude, heading=-10, field_of_view=40)
    assert (place.latitude, place.longitude, place.heading) == pytest.approx((-0.5, -8.51, 350))


@pytest.mark.parametrize("latitude", ["8 30 36 E", "47 61 N", "-47 24 S", "47.5 30", "91 N", ""])
def test_a_doubtful_latitude_is_refused(latitude):
    with pytest.raises(ValidationError, match="latitude"):
        Placement(latitude=latitude, longitude=0)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda lat, lon: (lat, -lon), "longitude lost its sign"),
        (lambda lat, lon: (lon, lat), "changed places"),
        (lambda lat, lon: (lat + 1, lon), "111 km"),
    ],
)
def test_a_camera_far_from_the_rest_is_named(skyspeck_command, slip, cause):
    first, *others = ring(3)
    recordings = filmed([first, *others], [wandering(1)], 2)
    stray = first._make([*first[:2], *slip(*first[2:4]), *first[4:]])
    rows = write_site(Path(), [recordings[0]._replace(camera=stray), *recordings[1:]])
    for command in ("watch", SITE, "--check"), ("locate", SITE, *rows):
        outcome = skyspeck_command(*command)
        assert outcome.status == 1
        assert "camera 'c0' stands" in outcome.stderr and cause in outcome.stderr


def write_black_video(size_wh, pixel_aspect):
    with av.open("c0.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "ultrafast"})
        stream.width, stream.height = size_wh
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        picture = av.VideoFrame.from_ndarray(np.zeros(size_wh[::-1], np.uint8), format="gray")
        container.mux([*stream.encode(picture), *stream.encode()])


def test_half_width_pixels_give_the_same_bearings(skyspeck_command):
    (whole,) = filmed(ring(1), [wandering(1)], 2)

    def elevations(width, tag=1, key=""):
        found = whole.rows.detections
        centres = found.centre_xy * (width / 1280, 1.5)
        rows = whole.rows._replace(detections=replace(found, xyxy=np.tile(centres - 4, 2)))
        arguments = write_site(Path(), [whole._replace(rows=rows)])
        SITE.write_text(f"{SITE.read_text().partition('lens')[0]}field_of_view = 70\n{key}")
        write_black_video((width, 1080), tag)
        outcome = skyspeck_command("locate", SITE, *arguments)
        rows = csv.DictReader(outcome.stdout.splitlines())
        return [float(row["elevation"]) for row in rows], "pixel_aspect = 2" in outcome.stderr

    true = pytest.approx(elevations(1920)[0], abs=0.011)
    assert elevations(960, tag=2) == (true, False)
    assert elevations(960, key="pixel_aspect = 2") == (true, False)
    wrong, is_warned = elevations(960)
    assert wrong != true and is_warned
