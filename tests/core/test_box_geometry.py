import numpy as np
import pytest

from skyspeck.core.boxes import containment, iou


def test_iou_broadcasts_to_a_table_of_all_pairs():
    first = np.array([[0, 0, 10, 10], [5, 5, 5, 5]])
    second = np.array([[0, 0, 10, 10], [5, 0, 15, 10], [20, 20, 30, 30], [5, 5, 5, 5]])
    assert iou(first[:, None], second) == pytest.approx(np.array([[1, 1 / 3, 0, 0], [0] * 4]))


def test_containment_is_measured_on_the_smaller_box():
    large, small = np.array([0, 0, 10, 10]), np.array([8, 0, 12, 4])
    assert containment(large, small) == containment(small, large) == 0.5
