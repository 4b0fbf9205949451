"""Learning from a site's marks, on simulated clips."""

from functools import partial

import numpy as np
import pytest

from skyspeck import CameraPipeline, Detections, InputError
from skyspeck.simulation import Target, thermal_scene, weaving
from skyspeck.training.appearance import learning
from skyspeck.training.appearance.learning import MarkedClip, Score


def footage(mark, seed):
    """An upright thing drifts across the sky. The shipped model has no reason to dismiss it."""
    for frame, _ in thermal_scene([], frames=120, size_wh=(192, 160), seed=seed):
        x, y = 20 + 5 * seed + frame.index, 25 + round(4 * np.sin(frame.index / 9))
        frame.pixels[y - 6 : y + 6, x - 1 : x + 2] += 70
        yield frame, Detections.of([(x - 3, y - 7, x + 4, y + 7)], [1], mark)


def clips(mark, count):
    return [MarkedClip(mark, "thermal", partial(footage, mark, seed)) for seed in range(count)]


def test_a_recurring_false_alert_is_learnt_and_drones_are_kept(tmp_path):
    before, after, layer, _ = learning.learn(clips("nothing", 3), None)
    assert (before.false_alerts, after.false_alerts, after.others) == (1, 0, 1)
    assert after.synthetic >= 5
    assert after.improves(before)

    def alerts(scene, **options):
        pipeline = CameraPipeline("thermal", **options)
        return sum(len(pipeline.update(frame).alerts) for frame, _ in scene)

    learning.install(layer, model := tmp_path / "classifier.onnx")
    assert (alerts(footage("", 4)), alerts(footage("", 4), classifier=model)) == (1, 0)
    near = Target(weaving((20, 40), (30, 0)), size=12, contrast=70)
    assert alerts(thermal_scene([near], frames=90, size_wh=(192, 160)), classifier=model) == 1
    assert learning.learn(clips("nothing", 3), model).before == after


@pytest.mark.parametrize(
    ("after", "is_installed"),
    [
        (Score(1, 9, 0, 2, 3, 60), True),
        (Score(0, 9, 1, 2, 3, 60), False),
        (Score(0, 9, 0, 2, 6, 60), False),
        (Score(5, 9, 0, 2, 0, 60), False),
    ],
    ids=["quieter", "misses a marked drone", "misses simulated drones", "no quieter"],
)
def test_only_a_model_that_is_better_and_misses_no_more_is_installed(after, is_installed):
    assert after.improves(Score(5, 9, 0, 2, 3, 60)) == is_installed


def test_too_few_marks_are_refused_with_the_cause():
    with pytest.raises(InputError, match="needs 3 alerts"):
        learning.learn(clips("bird", 2), None)
