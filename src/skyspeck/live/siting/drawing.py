"""The site from above, as the plan and the acceptance report draw it."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke

from skyspeck.core.frames import Array
from skyspeck.live.siting.layout import Layout
from skyspeck.outputs.files.views import data_url, resized, scaled_size
from skyspeck.sources import read_image

GOOD, FAIR, BAD, QUIET, INK = "#1f6fc4", "#8fc3ea", "#e0512b", "#b9c0cb", "#14181f"
"""Blue against orange, which people who confuse red and green can tell apart."""
HALO = [withStroke(linewidth=2.5, foreground="white")]
WIDEST_PLAN_PX = 1600


def draw_site(axes: Axes, layout: Layout, corners: Array) -> None:
    """The plan or a grid, the protected areas and the cameras, between these two corners."""
    ground = layout.site.console.map
    if ground.plan:
        plan = read_image(ground.plan)
        plan = resized(plan, scaled_size(plan, min(WIDEST_PLAN_PX / max(plan.shape), 1)))
        (west, south), (east, north) = layout.on_ground(
            np.array([ground.south_west, ground.north_east])
        )
        axes.imshow(plan, extent=(west, east, south, north), alpha=0.7, zorder=0)
    else:
        axes.grid(color=QUIET, linewidth=0.4)
    for area in layout.protected:
        axes.add_patch(Polygon(area, fill=False, edgecolor=INK, linestyle="--", zorder=3))
    names: dict[tuple[float, ...], list[str]] = {}
    arrow_m = np.ptp(corners, axis=0).max() / 30
    for viewshed in layout.viewsheds:
        xy, ahead = viewshed.place[:2], viewshed.directions(np.array([0.5, 0.5]))[0, :2]
        names.setdefault(tuple((xy / arrow_m).round()), []).append(viewshed.name)
        axes.plot(*np.transpose([xy, xy + arrow_m * ahead]), "o-", c=INK, ms=4, markevery=[0])
    for on_one_mast in names.values():
        first, *others = on_one_mast
        xy = next(x.place[:2] for x in layout.viewsheds if x.name == first)
        label = f"{first} and {len(others)} more" if others else first
        write_under(axes, xy, label)
    axes.set(xlim=corners[:, 0], ylim=corners[:, 1], aspect="equal")
    axes.set_xlabel("metres east", fontsize=8)
    axes.set_ylabel("metres north", fontsize=8)
    axes.tick_params(labelsize=8)


def write_under(axes: Axes, xy: Array, words: str) -> None:
    label = axes.annotate(words, tuple(xy), (0, -12), textcoords="offset points", ha="center")
    label.set(fontsize=7.5, parse_math=False, path_effects=HALO)


def around(points: Array) -> Array:
    """The corners of a box that holds these points with a margin, and is not too narrow."""
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    sides = np.maximum(high - low, max(0.6 * (high - low).max(), 20))
    corners: Array = (low + high) / 2 + np.outer([-0.57, 0.57], sides)
    return corners


def embedded(figure: Figure) -> str:
    figure.savefig(picture := BytesIO(), format="png", dpi=170, bbox_inches="tight")
    return data_url(picture.getvalue(), "png")
