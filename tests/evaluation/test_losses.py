import json
import re

import numpy as np
import pytest

from skyspeck import Detections, InputError
from skyspeck.datasets.data_set import open_data_set
from skyspeck.evaluation import Clip, compare, evaluate, score
from skyspeck.evaluation.footage import labelled_footage
from skyspeck.evaluation.losses import LossFunnel
from skyspeck.evaluation.slices import slices_of

FPS = 10


def box_at(x, label="drone", track=-1, reason=""):
    return Detections.of([[x, 20, x + 8, 28]], [0.9], label, track, reason=reason)


def losses_of(truth, found, slices=None):
    clip = Clip.sequence("hill", dict(enumerate(truth)), range(len(truth)), FPS)
    scores = score([clip], {"hill": dict(enumerate(found))}, resamples=0)
    return LossFunnel(scores.tally.matcher).by_slice(slices), scores.figures


def test_each_moment_counts_at_the_furthest_stage_that_it_reached():
    found = [
        *[box_at(90)] * 2,
        *[box_at(10)] * 4,
        box_at(10, "unknown", 1),
        box_at(10, "bird", 1, "wing beat at 4.5 Hz"),
        *[box_at(10, "bird", 1, "wing beat at 6 Hz") + box_at(11)] * 2,
        *[box_at(10, "drone", 1)] * 10,
    ]
    slices = np.array([["ground"]] * 8 + [["sky"]] * 12)
    losses, figures = losses_of([box_at(10)] * 20, found, slices)
    assert losses["all"] == {
        **{"seconds": 2, "no_box": 10, "no_track": 20, "no_alert": 20, "alerted": 50},
        **{"dismissed": 15, "reasons": {"bird: wing beat at N Hz": 15, "unknown": 5}},
        **{"flights": 1, "flights_alerted": 1},
        **{"median_seconds_to_alert": 1, "most_seconds_to_alert": 1},
    }
    assert figures["drone_time_alerted"] == 50
    assert {name: (row["alerted"], row["flights"]) for name, row in losses.items()} == {
        "all": (50, 1),
        "sky": (83.33, 1),
        "ground": (0, 0),
    }


def test_each_drone_waits_for_its_own_alert():
    first, second, third = (box_at(10 + 30 * n, track=n) for n in range(3))
    truth = [first + third] * 4 + [first + second + third] * 6
    losses, _ = losses_of(truth, [Detections.of()] + [first] * 6 + [first + second] * 3)
    keys = "flights", "flights_alerted", "median_seconds_to_alert", "most_seconds_to_alert"
    assert [losses["all"][key] for key in keys] == [3, 2, 0.2, 0.3]


def test_a_false_alert_that_passes_over_a_drone_is_no_warning():
    losses, figures = losses_of([box_at(50)] * 10, [box_at(10 * n, track=1) for n in range(10)])
    assert (losses["all"]["flights_alerted"], figures["false_alerts"]) == (0, 1)


@pytest.fixture
def sliced(tmp_path, write_images):
    """The slices of a drone's labels, given its box at each second, before one picture."""

    def make(boxes, picture, sensor="visible"):
        write_images(tmp_path / "hill", [picture] * len(boxes), [f"{n}.png" for n in range(12)])
        lines = (f"{n},{x},{y},{side},{side},drone" for n, (x, y, side) in enumerate(boxes))
        (tmp_path / "hill.csv").write_text("frame,x,y,w,h,class\n" + "\n".join(lines))
        (footage,) = labelled_footage(open_data_set(tmp_path, "test"), fps=1)
        return slices_of(footage, sensor)

    return make


def landscape(sky_level, grain):
    random = np.random.default_rng(0)
    picture = np.linspace(sky_level, sky_level + 30, 160)[:, None] + np.zeros(320)
    picture[80:] = np.kron(random.uniform(60, 90, (20, 80)), np.ones((4, 4)))
    return np.clip(picture + random.normal(0, grain, picture.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("box_after", "expected"),
    [
        (lambda s: (50 + s % 2, 30, 2), ["under 3 px", "still", "sky"]),
        (lambda s: (50, 30, 1500 / (240 - 10 * s)), ["6-14 px", "inbound", "sky"]),
        (lambda s: (50, 30, 1500 / (130 + 10 * s)), ["6-14 px", "still", "sky"]),
        (lambda s: (20 + 6 * s, 120, 4), ["3-6 px", "slow", "ground"]),
        (lambda s: (20 + 20 * s, 110, 20), ["14-40 px", "crossing", "ground"]),
    ],
)
def test_slices_follow_the_labels_and_the_picture(sliced, box_after, expected):
    names = sliced([box_after(second) for second in range(12)], landscape(150, grain=1))
    assert names.tolist() == [[*expected, "day"]] * 12


@pytest.mark.parametrize(("sensor", "light"), [("visible", "night"), ("thermal", "")])
def test_a_dark_and_grainy_sky_is_still_sky(sliced, sensor, light):
    names = sliced([(50, 30, 5)] * 12, landscape(20, grain=4), sensor)
    assert names[:, 2:].tolist() == [["sky", light]] * 12


def test_a_label_outside_the_picture_is_sliced(sliced):
    assert sliced([(-90, 400, 5)] * 12, landscape(150, grain=1))[0, 0] == "3-6 px"


def test_a_files_reasons_reach_every_output(skyspeck_command, small_set, tmp_path):
    rows, out = tmp_path / "rows.csv", tmp_path / "out"
    rows.write_text(
        "source,frame,x,y,w,h,score,label,track,reason\n"
        "café.mkv,0,20,10,8,8,0.9,Helicopter,1,<b>loud\n"
        "café.mkv,1,20,10,8,8,0.9,drone,1,\n",
        "utf-8",
    )
    text = skyspeck_command("eval", small_set, "--detections", rows, "--out", out).stdout
    assert re.search(r"\n  all +\S+ +66.67 +0.00 +16.67 +16.67 +16.67 +1 of 2 +0.04 ", text)
    assert re.search(r"all, aircraft: <b>loud +16.67", text)
    assert "aircraft: &lt;b&gt;loud" in (out / "evaluation.html").read_text("utf-8")
    stored = json.loads((out / "evaluation.json").read_bytes())["losses"]
    assert stored["sky"]["reasons"] == {"aircraft: <b>loud": 16.67}
    assert compare(out, out).runs[0].losses == stored
    assert re.search(r"By slice.*\n.*\n  all +16.67", skyspeck_command("compare", out, out).stdout)


def test_a_sweep_needs_sequences(tmp_path, write_images):
    write_images(tmp_path / "images", [landscape(150, grain=1)], ["hill.png"])
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/hill.txt").write_text("0 0.5 0.5 0.1 0.1")
    (tmp_path / "classes.txt").write_text("drone")
    with pytest.raises(InputError, match="holds only stills"):
        evaluate(tmp_path, sweep=True)
