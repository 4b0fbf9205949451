"""The maps of TRX–TCRNet for one block, and the eigenfilters behind TCRNet's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.experiments.explaining.panels import HEAT, MARK, close_in, show
from skyspeck.thermal.paper.blocks import CENTRE, to_volume
from skyspeck.thermal.paper.network import Network, named
from skyspeck.thermal.paper.stages import (
    anomaly_map,
    boxes_at_peaks,
    check_window,
    fuse,
    scale_inside_border,
)
from skyspeck.training.thermal.paper.stored_filters import stored_filters

PEAKS_MARKED = 3
CLOSE_UP_PX = 40
FILTERS_SHOWN = 24


def thermal_figure(block: Sequence[Frame], weights: str, window: int | None) -> Figure:
    check_window(window, block[0])
    network, volume = Network(named(weights), device="cpu"), to_volume(block)
    anomaly, response = anomaly_map(volume, window), network.dense(volume)
    fused = fuse(anomaly, response)
    found = boxes_at_peaks(fused)[:PEAKS_MARKED]
    maps = {
        f"TRX, window {window}" if window else "TRX": scale_inside_border(anomaly),
        "TCRNet, squared": scale_inside_border(response**2),
        "fused": fused,
    }
    # On a linear scale one strong peak would leave all else black.
    panels = {"frame": (block[CENTRE].pixels, "gray")}
    panels |= {title: (np.sqrt(heat), HEAT) for title, heat in maps.items()}

    width, height = size_wh = block[CENTRE].size_wh
    heights = 3.8 * min(height / width, 2), 3.8, 6
    figure = Figure((15, sum(heights) + 0.6), layout="constrained")
    grid = figure.add_gridspec(3, len(panels), height_ratios=heights)
    for column, (title, (picture, colours)) in enumerate(panels.items()):
        show(whole := figure.add_subplot(grid[0, column]), picture, title, cmap=colours)
        _mark(whole, found)
        if len(found):
            near = figure.add_subplot(grid[1, column])
            show(near, picture, f"{title}, round peak 1", cmap=colours, interpolation="nearest")
            close_in(near, found.centre_xy[0], CLOSE_UP_PX, size_wh)
    _show_filters(figure.add_subplot(grid[2, :]), stored_filters(named(weights)))
    scores = ", ".join(f"{score:.3f}" for score in found.score) or "none"
    figure.supxlabel(f"Scores of the marked peaks: {scores}. Maps are drawn as their square roots.")
    return figure


def _mark(axes: Axes, found: Detections) -> None:
    columns, rows = found.centre_xy.T
    axes.scatter(columns, rows, s=320, facecolors="none", edgecolors=MARK, linewidths=0.8)
    for rank, (x, y) in enumerate(found.centre_xy, 1):
        axes.annotate(str(rank), (x, y), (-3, 11), textcoords="offset points", color=MARK)


def _show_filters(axes: Axes, filters: Array) -> None:
    best = filters[:FILTERS_SHOWN]
    scaled = best / np.abs(best).max(axis=(1, 2, 3), keepdims=True)
    framed = np.pad(scaled, ((0, 0), (0, 0), (1, 0), (1, 0)), constant_values=np.nan)
    sheet = np.hstack([np.vstack(list(frames)) for frames in framed])
    title = (
        f"the best {len(best)} of {len(filters)} eigenfilters, from the left; "
        "each one's frames run downwards; red is positive and blue negative"
    )
    show(axes, sheet, title, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
