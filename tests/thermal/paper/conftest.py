import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def flight():
    """Simulates a drone crossing textured ground, seen by a shaking camera."""

    def simulate(count=9, seed=0):
        """8-bit frames of 80×64, and the pixel that the drone is on in each."""
        random = np.random.default_rng(seed)
        ground = 100 + cv2.GaussianBlur(random.normal(0, 90, (80, 96)), None, 1.5)
        rows, columns = np.indices(ground.shape)
        pictures, places = [], []
        for index in range(count):
            x, y = 30 + index, 34 + index // 3
            world = ground + 50 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 1.5)
            left, top = random.integers(5, 11, 2)
            view = world[top : top + 64, left : left + 80] + random.normal(0, 1, (64, 80))
            pictures.append(view.round().astype(np.uint8))
            places.append((x - left, y - top))
        return np.array(pictures), np.array(places)

    return simulate
