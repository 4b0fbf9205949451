"""Pictures of why a detector answered as it did on one frame."""

import logging
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.pixels import as_grey, as_rgb
from skyspeck.core.settings import Sensor
from skyspeck.outputs.files.new_files import claim
from skyspeck.sources import Source, find_sources
from skyspeck.sources.probe import choose_sensor
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE, to_volume
from skyspeck.thermal.paper.network import Network, named
from skyspeck.thermal.paper.stages import (
    anomaly_map,
    boxes_at_peaks,
    check_window,
    fuse,
    scale_inside_border,
)
from skyspeck.training.thermal.paper.tcrnet import stored_filters
from skyspeck.training.visible import storage
from skyspeck.training.visible.grad_cam import grad_cam

HEAT = "inferno"
MARK = "#2fe6ff"
PEAKS_MARKED = 3
CLOSE_UP_PX = 40
FILTERS_SHOWN = 24
LARGEST_SIDE = 1920
"""Without a choice, a larger picture is shrunk to this, which bounds the memory needed."""
CLOSE_UP_BOXES, SMALLEST_CLOSE_UP_PX = 4, 160

log = logging.getLogger(__name__)


def show(axes: Axes, picture: Array, title: str, **style: Any) -> None:
    """Shows a picture in the coordinates of boxes, in which pixel 0 spans 0 to 1."""
    height, width = picture.shape[:2]
    axes.imshow(picture, extent=(0, width, height, 0), **style)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_axis_off()


def close_in(axes: Axes, centre_xy: Array, side: float, size_wh: tuple[int, int]) -> None:
    """Zooms in on a square, which slides to stay inside the picture."""
    side = min(side, *size_wh)
    left, top = (
        min(max(centre - side / 2, 0), length - side)
        for centre, length in zip(centre_xy, size_wh, strict=True)
    )
    axes.set(xlim=(left, left + side), ylim=(top + side, top))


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
    """Lays a heat map over the picture in grey, so that no scene's colour is taken for heat."""
    colours = matplotlib.colormaps[HEAT](heat / (heat.max() or 1), bytes=True)[..., :3]
    grey = as_rgb(as_grey(picture))
    return cv2.addWeighted(np.ascontiguousarray(colours), 0.6, grey, 0.4, 0)


def explain(
    location: Path | str,
    out: Path | None = None,
    *,
    frame: int | None = None,
    sensor: Sensor | None = None,
    weights: str = "shipped",
    window: int | None = None,
    side: int | None = None,
) -> Path:
    """Draws a PNG, and gives its path. `frame` counts from 0, and is otherwise the first possible.

    `window` is local TRX's. `side` is the longer side at which the colour network sees the frame.
    """
    if out and (out.exists() or out.is_symlink()):
        raise InputError(f"{out}: exists already; name another file with --out")
    if out and out.suffix.lower() != ".png":
        raise InputError(f"{out}: the picture is a PNG, so its name must end in .png")
    source, *others = find_sources([location])
    if others:
        raise InputError(f"{location}: holds several sources; name one, such as {source.name}")
    if sensor is None:
        sensor, reason = choose_sensor(source)
        log.info("%s: %s (%s)", source.name, sensor, reason)
    option, value = ("--side", side) if sensor == "thermal" else ("--window", window)
    if value is not None:
        raise InputError(f"{source.name}: {option} does not apply to {sensor} footage")
    if sensor == "thermal":
        frames = _frames_round(source, CENTRE if frame is None else frame, CENTRE, colour=False)
        figure = thermal_figure(frames, weights, window)
    else:
        frames = _frames_round(source, frame or 0, 0, colour=True)
        figure = visible_figure(frames[0], weights, side)
    name, index = Path(source.name), frames[len(frames) // 2].index
    figure.suptitle(f"{name.name}, frame {index}", parse_math=False)
    return _saved(figure, out, f"{name.stem}-frame-{index}")


def _frames_round(source: Source, index: int, reach: int, colour: bool) -> list[Frame]:
    with closing(source.frames(colour=colour)) as frames:
        last = deque(islice(frames, max(index, reach) + reach + 1), 2 * reach + 1)
    if len(last) <= 2 * reach:
        raise InputError(
            f"{source.name}: the thermal maps need {BLOCK_LENGTH} frames, not {len(last)}; "
            "for a still, add --sensor visible"
        )
    if index < reach:
        raise InputError(
            f"{source.name}: the first frame that can be drawn is {reach}, not {index}"
        )
    if (final := last[reach].index) < index:
        raise InputError(f"{source.name}: the last frame that can be drawn is {final}, not {index}")
    return list(last)


def _saved(figure: Figure, out: Path | None, stem: str) -> Path:
    figure.savefig(drawn := BytesIO(), format="png")
    out = out or claim(Path(), stem, ".png")[0]
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(drawn.getvalue())
    return out
