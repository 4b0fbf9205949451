"""From a volume to maps, and from a map to boxes (section 3.3)."""

import cv2
import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.trx import global_trx, local_trx

BORDER = 10
SUPPRESSION_RADIUS = 5
"""The paper clears "a small window" around each peak; this one reaches as far as a hit does."""
PEAKS = 20
BOX_SIDE = 8
"""The method finds points. Published work on DAUB draws boxes of this size around them."""
INNER_WINDOW = 7
"""The side of local TRX's inner window. The paper gives none; this is wider than its targets."""


def fuse(anomaly: Array, response: Array) -> Array:
    """Adds the two maps, which gives 0 to 2, and 0 along the border."""
    fused: Array = scale_inside_border(anomaly) + scale_inside_border(response**2)
    return fused


def scale_inside_border(heat: Array) -> Array:
    """Scales a map from 0 to 1, with 0 along the border. One with no contrast is all 0."""
    inside = heat[BORDER:-BORDER, BORDER:-BORDER]
    return np.pad((inside - inside.min()) / (np.ptp(inside) or 1), BORDER)


def gumbel_probability(heights: Array) -> Array:
    """Each height's probability under the Gumbel distribution fitted to them all by moments."""
    if not len(heights):
        return heights
    heights = heights.astype(np.float64)
    scale = np.sqrt(6) * heights.std() / np.pi or 1
    location = heights.mean() - np.euler_gamma * scale
    probability: Array = np.exp(-np.exp(-(heights - location) / scale))
    return probability


def find_peaks(heat: Array, count: int) -> tuple[Array, Array]:
    """The x and y, and the height, of up to `count` peaks above 0, highest first."""
    remaining = np.where(heat == cv2.dilate(heat, np.ones((3, 3), np.uint8)), heat, 0)
    points = []
    for _ in range(count):
        y, x = divmod(int(remaining.argmax()), heat.shape[1])
        if remaining[y, x] <= 0:
            break
        points.append((x, y))
        top, left = max(y - SUPPRESSION_RADIUS, 0), max(x - SUPPRESSION_RADIUS, 0)
        remaining[top : y + SUPPRESSION_RADIUS + 1, left : x + SUPPRESSION_RADIUS + 1] = 0
    points_xy = np.array(points, int).reshape(-1, 2)
    return points_xy, heat[points_xy[:, 1], points_xy[:, 0]]


def check_window(window: int | None, frame: Frame | None = None) -> None:
    if window is not None and (window <= INNER_WINDOW or window % 2 == 0):
        raise InputError(f"window must be odd and more than {INNER_WINDOW}, not {window}")
    if window and frame and window > min(frame.size_wh):
        raise InputError(f"{frame.source}: smaller than the window of {window} px")


def anomaly_map(volume: Array, window: int | None) -> Array:
    """TRX, against the whole frame or within a window."""
    return local_trx(volume, INNER_WINDOW, window) if window else global_trx(volume)


def response_at_candidates(network: Network, volume: Array, anomaly: Array, count: int) -> Array:
    """TCRNet's map, computed only at TRX's best peaks and 0 elsewhere."""
    points_xy, _ = find_peaks(scale_inside_border(anomaly), count)
    response = np.zeros_like(anomaly)
    response[points_xy[:, 1], points_xy[:, 0]] = network.at_points(volume, points_xy)
    return response


def boxes_at_peaks(fused: Array, count: int = PEAKS, *, gumbel: bool = True) -> Detections:
    points_xy, heights = find_peaks(fused, count)
    centres = points_xy + 0.5
    return Detections.of(
        np.hstack([centres - BOX_SIDE / 2, centres + BOX_SIDE / 2]),
        gumbel_probability(heights) if gumbel else heights / 2,
        "unknown",
    )
