"""The published pipeline, from frames to boxes."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from skyspeck.detections import Detections, Result
from skyspeck.errors import InputError
from skyspeck.frames import Array, Frame
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE, split_into_blocks, to_volume
from skyspeck.thermal.paper.fusion import fuse, scale_inside_border
from skyspeck.thermal.paper.gumbel import gumbel_probability
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.peaks import find_peaks
from skyspeck.thermal.trx import global_trx, local_trx

BOX_SIDE = 8
"""The method finds points. Published work on DAUB draws boxes of this size around them."""
INNER_WINDOW = 7
"""Of local TRX. The paper gives none; this is wider than its targets."""


class PaperDetector:
    """TRX–TCRNet: one answer for each nine frames, on their centre frame.

    Args:
        weights: a model from `skyspeck train thermal --recipe paper`, or the shipped one.
        window: the outer side of local TRX's double window (the paper tries 11, 21 and 35).
            Without it TRX uses the whole frame's statistics, as in the paper's main result.
        peaks: the most boxes in a frame.
        gumbel: whether scores are fitted to each frame's peaks. If not, a score is half the
            fused height.
        candidates: a departure. Runs the network only at this many TRX peaks; 25 cost the
            0.17 GFLOPs that the paper claims, where every pixel of 256×256 costs 80.
        threads: for the network; 0 means every core.
    """

    def __init__(
        self,
        weights: Path | str | None = None,
        *,
        window: int | None = None,
        peaks: int = 20,
        gumbel: bool = True,
        candidates: int | None = None,
        threads: int = 0,
    ) -> None:
        if window is not None and (window <= INNER_WINDOW or window % 2 == 0):
            raise InputError(f"window must be odd and more than {INNER_WINDOW}, not {window}")
        for name, count in ("peaks", peaks), ("candidates", candidates):
            if count is not None and count < 1:
                raise InputError(f"{name} must be 1 or more, not {count}")
        self.min_score = 0.98 if gumbel else 0.75
        self._network = Network(weights, threads=threads)
        self._window = window
        self._peaks = peaks
        self._gumbel = gumbel
        self._candidates = candidates

    def scan(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """Every frame, in order. Only the centre frame of a whole block has boxes."""
        for number, block in enumerate(split_into_blocks(frames)):
            is_whole = len(block) == BLOCK_LENGTH
            if number == 0 and not is_whole:
                raise InputError(
                    f"{block[0].source}: the paper recipe needs {BLOCK_LENGTH} frames, "
                    f"but there are only {len(block)}"
                )
            found = self._detect(block) if is_whole else Detections.of()
            for place, frame in enumerate(block):
                yield Result(frame, found if place == CENTRE else Detections.of())

    def _detect(self, block: Sequence[Frame]) -> Detections:
        if self._window and self._window > min(block[0].size_wh):
            raise InputError(f"{block[0].source}: smaller than the window of {self._window} px")
        volume = to_volume(block)
        anomaly = (
            local_trx(volume, INNER_WINDOW, self._window) if self._window else global_trx(volume)
        )
        points_xy, heights = find_peaks(fuse(anomaly, self._respond(volume, anomaly)), self._peaks)
        centres = points_xy + 0.5
        return Detections.of(
            np.hstack([centres - BOX_SIDE / 2, centres + BOX_SIDE / 2]),
            gumbel_probability(heights) if self._gumbel else heights / 2,
        )

    def _respond(self, volume: Array, anomaly: Array) -> Array:
        if self._candidates is None:
            return self._network.dense(volume)
        points_xy, _ = find_peaks(scale_inside_border(anomaly), self._candidates)
        response = np.zeros_like(anomaly)
        response[points_xy[:, 1], points_xy[:, 0]] = self._network.at_points(volume, points_xy)
        return response
