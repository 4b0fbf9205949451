"""The stages joined: as published, or with parts changed or left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.frames import Array, Frame
from skyspeck.thermal.paper.blocks import to_volume
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.stages import (
    PEAKS,
    anomaly_map,
    boxes_at_peaks,
    check_window,
    fuse,
    response_at_candidates,
)


@dataclass(frozen=True, slots=True)
class Variant:
    """Switches for the paper's ablations. The defaults give the pipeline as published."""

    trx: bool = True
    tcrnet: bool = True
    window: int | None = None
    peaks: int = PEAKS
    gumbel: bool = True
    candidates: int | None = None

    @property
    def name(self) -> str:
        parts = (
            self.trx and f"trx{self.window or ''}",
            self.tcrnet and f"tcrnet{self.candidates or ''}",
            f"peaks{self.peaks}",
            self.gumbel and "gumbel",
        )
        return "-".join(part for part in parts if part)

    def detect(
        self,
        block: Sequence[Frame],
        network: Network,
        dense: Callable[[Array], Array] | None = None,
    ) -> Detections:
        """`dense` stands in for the network's own, as when its maps are kept."""
        check_window(self.window, block[0])
        volume = to_volume(block)
        anomaly = anomaly_map(volume, self.window) if self.trx else np.zeros_like(volume[0])
        if not self.tcrnet:
            response = np.zeros_like(anomaly)
        elif self.candidates:
            response = response_at_candidates(network, volume, anomaly, self.candidates)
        else:
            response = (dense or network.dense)(volume)
        return boxes_at_peaks(fuse(anomaly, response), self.peaks, gumbel=self.gumbel)
