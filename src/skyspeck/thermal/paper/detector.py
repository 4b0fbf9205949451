"""The published pipeline, from frames to boxes."""

from collections.abc import Iterator
from pathlib import Path

from skyspeck.core.detections import Detections
from skyspeck.core.errors import InputError
from skyspeck.core.frames import Array, Frame
from skyspeck.core.settings import Device
from skyspeck.detector import Detector
from skyspeck.thermal.paper.blocks import BLOCK_LENGTH, CENTRE, split_into_blocks
from skyspeck.thermal.paper.network import Network
from skyspeck.thermal.paper.stages import PEAKS, check_window
from skyspeck.thermal.paper.variant import Variant


class PaperDetector(Detector[Detections]):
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
        device: what runs the network; without one, the fastest that is installed.
    """

    sensor = "thermal"
    rescales = False

    def __init__(
        self,
        weights: Path | str | None = None,
        *,
        window: int | None = None,
        peaks: int = PEAKS,
        gumbel: bool = True,
        candidates: int | None = None,
        threads: int = 0,
        device: Device | None = None,
    ) -> None:
        check_window(window)
        for name, count in ("peaks", peaks), ("candidates", candidates):
            if count is not None and count < 1:
                raise InputError(f"{name} must be 1 or more, not {count}")
        self.min_score = 0.98 if gumbel else 0.75
        self._network = Network(weights, threads=threads, device=device)
        self._variant = Variant(window=window, peaks=peaks, gumbel=gumbel, candidates=candidates)
        self._answer: Detections | None = None

    def previewed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Each block is searched before its frames pass. Only its centre frame has boxes."""
        for number, block in enumerate(split_into_blocks(frames)):
            is_whole = len(block) == BLOCK_LENGTH
            if number == 0 and not is_whole:
                raise InputError(
                    f"{block[0].source}: the paper recipe needs {BLOCK_LENGTH} frames, "
                    f"but there are only {len(block)}"
                )
            found = self._variant.detect(block, self._network) if is_whole else Detections.of()
            for place, frame in enumerate(block):
                self._answer = found if place == CENTRE else Detections.of()
                yield frame

    def propose(self, frame: Frame, ignored: Array | None) -> Detections:
        answer, self._answer = self._answer, None
        if answer is None:
            raise InputError(
                "the thermal paper recipe needs four later frames for each answer, so it cannot "
                "take frames one at a time; give the recording to skyspeck.detect"
            )
        return answer

    def detect(self, frame: Frame, proposals: Detections, expected_xyxy: Array) -> Detections:
        return proposals
