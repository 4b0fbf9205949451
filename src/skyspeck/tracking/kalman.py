"""Where a target is heading: a Kalman filter for steady velocity, alike on both axes."""

import math

STARTING_SPEED = 150.0
"""The spread of a new target's speed, in pixels a second."""
AGILITY = 900.0
"""How fast the variance of the speed grows, in (pixels a second)² a second."""
WIDEST_SPREAD = 50.0
"""Beyond this no candidate would beat clutter, and a slow camera would confirm nothing."""
SHAKE_RATE = 0.15


class KalmanFilter:
    """It works in the scene's pixels, so that the camera's own movement is taken out."""

    def __init__(self, x: float, y: float, length: float) -> None:
        self.x, self.y, self.vx, self.vy = x, y, 0.0, 0.0
        self._shake = 1.0
        self._jitter = _jitter(length)
        self._xx, self._xv, self._vv = self._jitter, 0.0, (STARTING_SPEED + 5 * length) ** 2

    @property
    def speed(self) -> float:
        return math.hypot(self.vx, self.vy)

    @property
    def variance(self) -> float:
        """The variance of the next box's centre about the prediction."""
        return min((self._xx + self._jitter) * self._shake, WIDEST_SPREAD**2)

    def predict(self, seconds: float) -> None:
        self.x += self.vx * seconds
        self.y += self.vy * seconds
        growth = (AGILITY + 0.3 * self.speed**2) * seconds
        self._xx += seconds * (2 * self._xv + seconds * (self._vv + growth / 3))
        self._xv += seconds * (self._vv + growth / 2)
        self._vv += growth

    def correct(self, x: float, y: float, length: float) -> float:
        """Take in a box, and give its squared distance from the prediction in variances."""
        dx, dy, expected = x - self.x, y - self.y, self._xx + self._jitter
        innovation = (dx * dx + dy * dy) / expected
        # A shaking camera on a bare sky cannot be measured, so the track learns to allow for it.
        self._shake += SHAKE_RATE * (min(max(innovation / 2, 1), 20) - self._shake)
        if innovation > 16:  # A jerk moves the target, but says little of its speed.
            self._xx += dx * dx + dy * dy
            expected = self._xx + self._jitter
        place_gain, speed_gain = self._xx / expected, self._xv / expected
        self.x, self.y = self.x + place_gain * dx, self.y + place_gain * dy
        self.vx, self.vy = self.vx + speed_gain * dx, self.vy + speed_gain * dy
        self._vv -= speed_gain * self._xv
        self._xx, self._xv = self._xx * (1 - place_gain), self._xv * (1 - place_gain)
        self._jitter = _jitter(length)
        return innovation


def _jitter(length: float) -> float:
    return 0.3 + (0.06 * length) ** 2
