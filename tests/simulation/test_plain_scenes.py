import numpy as np
import pytest

from skyspeck.simulation import Target, colour_scene, straight, thermal_scene


@pytest.mark.parametrize("scene", [thermal_scene, colour_scene])
def test_the_seed_fixes_every_pixel(scene):
    first, again, other = (next(scene(seed=seed)).frame.pixels for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("scene", "size", "options"), [(thermal_scene, 3, {"pan_xy": (40, 9)}), (colour_scene, 40, {})]
)
def test_a_target_is_drawn_where_its_truth_says(scene, size, options):
    target = Target(straight((60.3, 50.8), (90, 30)), size)
    with_it, without = (scene(targets, frames=5, **options) for targets in ([target], []))
    for (frame, truth), (empty, _) in zip(with_it, without, strict=True):
        change = np.abs(np.atleast_3d(frame.pixels.astype(int) - empty.pixels)).sum(axis=2)
        rows, columns = np.nonzero(change > change.max() / 4)
        drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert drawn == pytest.approx(truth.xyxy[0], abs=1.5)


def test_a_target_that_leaves_the_picture_leaves_the_truth():
    targets = [Target(straight((1, 50), (-20, 0))), Target(straight((99, 50)))]
    tracks = [truth.track.tolist() for _, truth in thermal_scene(targets, frames=3)]
    assert tracks == [[1, 2], [1, 2], [2]]
