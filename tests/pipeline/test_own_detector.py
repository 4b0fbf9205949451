"""The detector on the library's page, run as it stands there."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import skyspeck
from skyspeck.simulation import Target, straight, thermal_scene
from skyspeck.thermal import ThermalDetector

PAGE = (Path(__file__).parents[2] / "docs/library.md").read_text("utf-8")
PROGRAM = re.search(r"## A detector of your own.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
DRONE = Target(straight((10, 18), (30, 2)), size=2, contrast=60)
FLIGHT = list(thermal_scene([DRONE], frames=60, size_wh=(96, 96)))
FRAMES = np.stack([frame.pixels for frame, _ in FLIGHT])


@pytest.fixture
def hottest_spot(tmp_path, monkeypatch, capsys, write_images):
    """The page's class, once its program has scored an alert on the flight."""
    monkeypatch.chdir(tmp_path)
    write_images(Path("DATA/flight"), FRAMES)
    rows = [f"{f.index},{x - 2},{y - 2},4,4,drone" for f, t in FLIGHT for x, y in t.centre_xy]
    Path("DATA/flight.csv").write_text("\n".join(["frame,x,y,w,h,class", *rows]))
    exec(PROGRAM, names := {})
    assert capsys.readouterr().out == "1\n"
    return names["HottestSpot"]


def test_its_boxes_are_tracked_on_the_scale_of_its_calibration(hottest_spot):
    class Doubtful(hottest_spot):
        def detect(self, *arguments):
            return replace(super().detect(*arguments), calibration=skyspeck.Calibration(1, -20))

    *_, (_, found) = skyspeck.detect(FRAMES, detector=hottest_spot())
    assert found.label.tolist() == ["drone"]
    assert np.abs(found.centre_xy - FLIGHT[-1][1].centre_xy).max() < 2
    assert not any(len(found) for _, found in skyspeck.detect(FRAMES, detector=Doubtful()))

    run = skyspeck.evaluate("DATA", detector=Doubtful(), sweep=True)
    assert run.name == run.run["detector"] == "Doubtful"
    assert [point["flights_alerted"] for point in run.by_sensitivity] == [0] * 5


def test_what_contradicts_it_is_refused():
    detector = ThermalDetector()
    with pytest.raises(ValueError, match="for a thermal sensor, not visible"):
        next(skyspeck.detect(FRAMES, detector=detector, sensor="visible"))
    with pytest.raises(skyspeck.InputError, match="do not apply"):
        skyspeck.evaluate("DATA", detector=detector, weights="model.onnx")
    with pytest.raises(skyspeck.InputError, match="not both"):
        skyspeck.evaluate("DATA", "rows.csv", detector=detector)
