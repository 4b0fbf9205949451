"""TCRNet through ONNX Runtime, over a whole volume or at chosen points.

Departure: the graph pads nothing, so that strips and chips give exactly the whole volume's
answer. The paper's padded rim lies inside the border that it masks.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skyspeck.core.frames import Array
from skyspeck.core.settings import Device
from skyspeck.runtime.models import load_model, named_file

KIND = "thermal-paper"
REACH = 6
"""How far one output sees: 5 px for the 11×11 filters and 1 for the 3×3 layer."""
STRIP_PIXELS = 16_384
"""Outputs computed at once. Each holds 1.2 kB of first-layer features."""


def named(weights: str) -> Path:
    return named_file(weights, f"{KIND}.onnx")


def cut_chips(volume: Array, points_xy: Array) -> Array:
    """Points × frames × 13 × 13, around points at least `REACH` from the border."""
    side = 2 * REACH + 1
    windows = sliding_window_view(volume, (side, side), axis=(1, 2))
    left, top = (points_xy - REACH).T
    return np.ascontiguousarray(windows[:, top, left].swapaxes(0, 1))


class Network:
    def __init__(
        self, weights: Path | str | None = None, *, threads: int = 0, device: Device | None = None
    ) -> None:
        self._session = load_model(KIND, weights, threads=threads, device=device).session

    def dense(self, volume: Array) -> Array:
        """The response at every pixel; 0 within `REACH` of the border."""
        _, height, width = volume.shape
        rows = max(STRIP_PIXELS // width, 1)
        strips = [
            self._run(volume[None, :, top : top + rows + 2 * REACH])[0, 0]
            for top in range(0, height - 2 * REACH, rows)
        ]
        return np.pad(np.concatenate(strips), REACH)

    def at_points(self, volume: Array, points_xy: Array) -> Array:
        """The response at each point, for 6.6 MFLOPs apiece."""
        return self._run(cut_chips(volume, points_xy)).ravel()

    def _run(self, volumes: Array) -> Array:
        response: Array = self._session.run(None, {"volumes": np.ascontiguousarray(volumes)})[0]
        return response
