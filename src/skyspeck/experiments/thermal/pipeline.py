"""Any variant of the pipeline on one data set."""

import logging
from io import BytesIO
from pathlib import Path

import numpy as np

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array
from skyspeck.experiments.thermal.blocks import Block
from skyspeck.outputs.files.new_files import write_whole
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.variant import Variant

BLOCKS_A_LOG_LINE = 25

log = logging.getLogger(__name__)


class VariantPipeline:
    """TCRNet's dense maps are nearly all of the work, so they are kept in `maps` and shared."""

    def __init__(self, network: Network, maps: Path) -> None:
        self._network, self._maps, self._computed = network, maps, 0

    def detect(self, variant: Variant, block: Block) -> Detections:
        path = self._maps / f"{block.sequence}-{block.number}.npy"
        return variant.detect(block.frames, self._network, lambda volume: self._dense(volume, path))

    def _dense(self, volume: Array, path: Path) -> Array:
        if not path.exists():
            np.save(stored := BytesIO(), self._network.dense(volume))
            write_whole(path, stored.getvalue())
            self._computed += 1
            if self._computed % BLOCKS_A_LOG_LINE == 0:
                log.info("TCRNet has mapped %d blocks", self._computed)
        try:
            response: Array = np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: damaged; delete it, and it is computed again") from error
        return response
