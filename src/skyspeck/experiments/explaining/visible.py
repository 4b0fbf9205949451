"""Grad-CAM of the colour network's best box."""

import cv2
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_grey, as_rgb
from skyspeck.experiments.explaining.panels import HEAT, MARK, close_in, show
from skyspeck.training.visible import storage
from skyspeck.training.visible.grad_cam import grad_cam

LARGEST_SIDE = 1920
"""Without a choice, a larger picture is shrunk to this, which bounds the memory needed."""
CLOSE_UP_BOXES, SMALLEST_CLOSE_UP_PX = 4, 160


def visible_figure(frame: Frame, weights: str, side: int | None) -> Figure:
    longer = max(frame.size_wh)
    scale = (side or min(longer, LARGEST_SIDE)) / longer
    width, height = (max(round(length * scale), 1) for length in frame.size_wh)
    picture = cv2.resize(as_rgb(frame.pixels), (width, height), interpolation=cv2.INTER_AREA)
    evidence = grad_cam(storage.load(storage.named(weights)).network(), picture)
    corner, size = evidence.xyxy[:2], evidence.xyxy[2:] - evidence.xyxy[:2]
    panels = {
        f"best box: {evidence.label} {evidence.score:.2f}": None,
        "Grad-CAM in the backbone, at stride 8": evidence.fine,
        "Grad-CAM at the backbone's last layer": evidence.deep,
    }

    heights = 5.3 * min(height / width, 2), 5.3
    figure = Figure((16, sum(heights) + 0.9), layout="constrained")
    grid = figure.add_gridspec(2, len(panels), height_ratios=heights)
    for column, (title, heat) in enumerate(panels.items()):
        whole, near = (figure.add_subplot(grid[row, column]) for row in (0, 1))
        shown = picture if heat is None else _overlaid(picture, heat)
        for axes, text in (whole, title), (near, "round the box"):
            show(axes, shown, text)
            axes.add_patch(Rectangle(tuple(corner), *size, fill=False, color=MARK, linewidth=0.8))
        close_up = max(CLOSE_UP_BOXES * size.max(), SMALLEST_CLOSE_UP_PX)
        close_in(near, corner + size / 2, close_up, (width, height))
    return figure


def _overlaid(picture: Array, heat: Array) -> Array:
    """On a grey picture, so that the scene's own colours are not taken for heat."""
    colours = matplotlib.colormaps[HEAT](heat / (heat.max() or 1), bytes=True)[..., :3]
    grey = as_rgb(as_grey(picture))
    return cv2.addWeighted(np.ascontiguousarray(colours), 0.6, grey, 0.4, 0)
