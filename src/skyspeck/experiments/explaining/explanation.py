"""From a source and a frame number to a picture file."""

import logging
from collections import deque
from contextlib import closing
from io import BytesIO
from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure

from skyspeck.core.errors import InputError
from skyspeck.core.frames import Frame
from skyspeck.core.settings import Sensor
from skyspeck.experiments.explaining.thermal import thermal_figure
from skyspeck.experiments.explaining.visible import visible_figure
from skyspeck.outputs.files.new_files import claim
from skyspeck.sources import Source, find_sources
from skyspeck.sources.probe import choose_sensor
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE

log = logging.getLogger(__name__)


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
