"""The page that `skyspeck range` writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from skyspeck.core.frames import Frame
from skyspeck.core.pixels import as_rgb
from skyspeck.live.cameras.messages import Polygons
from skyspeck.live.cameras.worker.privacy import PrivacyMask
from skyspeck.live.siting.drawing import BAD, GOOD, embedded, write_under
from skyspeck.live.siting.reach import INBOUND_SPEED, SPANS, RangeMeasurement
from skyspeck.live.siting.trials import RangeTest
from skyspeck.outputs.reports.page import write_page

WEAK_SHARE = 0.5
"""A place is weak if its range is below this share of the better flights' range."""


class CameraSection(NamedTuple):
    measurement: RangeMeasurement
    picture: str


def weak_places(test: RangeTest, privacy: Polygons) -> str:
    """The camera's view, with each flight's range of alert, scaled to the middle span."""
    width, height = test.size_wh
    figure = Figure((7.5, min(7.5 * height / width, 7.5)))
    axes = figure.add_axes((0, 0, 1, 1))
    picture = as_rgb(PrivacyMask(privacy).cover(Frame(test.picture)).pixels)
    shown = np.where(test.footage.is_searched[..., None], 1, 0.3) * picture / 255
    axes.imshow(shown, extent=(0, width, height, 0))
    if 0 < test.is_sky.mean() < 1:
        axes.contour(test.is_sky, [0.5], colors="gold", linewidths=0.8)
    ranges = [trial.reach.alert * SPANS[1] / trial.span for trial in test.trials]
    good = WEAK_SHARE * np.percentile(ranges, 75)
    for trial, metres in zip(test.trials, ranges, strict=True):
        colour = GOOD if metres > good else BAD
        axes.plot(*trial.xy, "o" if metres else "X", c=colour, mec="white", ms=9)
        if metres:
            write_under(axes, trial.xy, f"{metres:.0f}")
    key = ("o", GOOD, "alert, in metres"), ("o", BAD, "weak"), ("X", BAD, "no alert")
    handles = [Line2D([], [], marker=x, c=colour, ls="", label=words) for x, colour, words in key]
    handles.append(Line2D([], [], c="gold", label="the edge of the clear sky"))
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(0, 0), ncols=4, frameon=False)
    axes.set_axis_off()
    return embedded(figure)


def write_range_report(
    path: Path, sections: Mapping[str, CameraSection], failures: Mapping[str, str], flights: int
) -> None:
    facts = {"flights": flights, "spans": SPANS, "speed": INBOUND_SPEED}
    write_page(path, "live/siting/range.html", sections=sections, failures=failures, **facts)
