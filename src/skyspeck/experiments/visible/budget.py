"""How every row is trained and then run: as published, or briefly."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from skyspeck.core.frames import Array
from skyspeck.experiments.visible.variants import Variant
from skyspeck.training.visible.options import Options
from skyspeck.visible.network import Boxes, Network
from skyspeck.visible.search import PAPER_SIDE, search_as_published

SHORT_BATCH = 4
SHORT_SIDE = 1280
"""The short budget learns near native scale, so it looks closer than the paper does."""


@dataclass(frozen=True, slots=True)
class Budget:
    steps: int | None = None
    """Of the default recipe: in a few hundred, the paper's has not begun to find drones."""

    def __str__(self) -> str:
        if self.steps is None:
            return f"the paper's recipe (200 epochs), run at {PAPER_SIDE} px"
        return (
            f"{self.steps} steps of the default recipe with a batch of {SHORT_BATCH}, "
            f"run at up to {SHORT_SIDE} px"
        )

    def options(self, variant: Variant, data: Path, out: Path, resume: bool) -> Options:
        return Options(
            (data,),
            out,
            recipe="paper" if self.steps is None else "default",
            steps=self.steps,
            resume=resume,
            architecture=variant.architecture,
            box_loss=variant.loss,
            batch=None if self.steps is None else SHORT_BATCH,
            seed=variant.seed,
        )

    def search(self, network: Network, picture: Array) -> Boxes:
        """One pass over the whole picture."""
        if self.steps is None:
            return search_as_published(network, picture)
        size_wh = np.array(picture.shape[1::-1])
        shrunk_wh = np.ceil(size_wh * min(SHORT_SIDE, size_wh.max()) / size_wh.max()).astype(int)
        shrunk = cv2.resize(picture, shrunk_wh.tolist(), interpolation=cv2.INTER_AREA)
        return network.run(shrunk).moved(np.zeros(2), size_wh / shrunk_wh)
