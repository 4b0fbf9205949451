"""Fine-tunes the appearance model on real and simulated crops, half and half.

DINOv2 learnt from sharp photographs. Left frozen, it makes little of the blurred shapes of 14 to
30 px that decide most alerts. The rate is low, so that it keeps what it knew of large ones.
"""

import logging
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from skyspeck.classification.appearance import KINDS, SIDE
from skyspeck.core.errors import InputError
from skyspeck.runtime.devices import cpu_session
from skyspeck.training.appearance.crops import BACKGROUND, DRAWN, Patch, filmed, simulated
from skyspeck.training.appearance.network import PRETRAINED, AppearanceNet
from skyspeck.training.int8 import with_int8_weights
from skyspeck.training.loop import TrainingLoop
from skyspeck.training.model_file import traced, write_model
from skyspeck.training.progress import OnProgress, unwatched

STEPS, BATCH = 3500, 48
LEARNING_RATE, LAYER_RATE = 4e-5, 5e-4
REAL_SHARES = 0.35, 0.2, 0.12, 0.33
"""The share of each kind among the real crops. There are few of birds and aircraft."""
HELD_BACK_EVERY, MOST_SCORED = 6, 600

log = logging.getLogger(__name__)


class CropSampler:
    """Within a kind, a data set is drawn on by the root of its size."""

    def __init__(self, data_sets: Sequence[Sequence[Patch]], rng: Generator) -> None:
        self._patches, self._rng = [patch for patches in data_sets for patch in patches], rng
        counts = [Counter(patch.kind for patch in patches) for patches in data_sets]
        worth = np.array(
            [n[x.kind] ** -0.5 for n, own in zip(counts, data_sets, strict=True) for x in own]
        )
        kinds = np.array([patch.kind for patch in self._patches])
        self._chances = {kind: np.cumsum(worth * (kinds == kind)) for kind in set(kinds.tolist())}
        for kind, name in (*enumerate(KINDS), (BACKGROUND, "empty background")):
            if kind not in self._chances:
                raise InputError(f"the data holds no example of {name} that is large enough")

    def batch(self) -> tuple[Tensor, Tensor]:
        patches = list(map(self._drawn, self._rng.choice(len(KINDS), BATCH // 2, p=REAL_SHARES)))
        while len(patches) < BATCH:
            patches += filter(None, [simulated(self._drawn(BACKGROUND), self._rng)])
        return _as_batch(patches, self._rng)

    def _drawn(self, kind: int) -> Patch:
        chances = self._chances[kind]
        return self._patches[int(chances.searchsorted(self._rng.random() * chances[-1]))]


def train_appearance(
    data_sets: Sequence[Sequence[Patch]],
    out: Path,
    *,
    steps: int = STEPS,
    hours: float | None = None,
    seed: int = 0,
    on_progress: OnProgress = unwatched,
) -> Path:
    """Leave `out/model.onnx`. One recording or picture in six is held back, and scored."""
    rng, network = np.random.default_rng(seed), AppearanceNet()
    sampler = CropSampler(
        [[x for x in patches if not is_held_back(x.place)] for patches in data_sets], rng
    )
    pretrained = [x for x in network.parameters() if x is not network.layer]
    optimisers = [
        torch.optim.AdamW(parameters, rate, weight_decay=0, fused=True)
        for parameters, rate in ((pretrained, LEARNING_RATE), ([network.layer], LAYER_RATE))
    ]
    loop = TrainingLoop(
        optimisers,
        steps=steps,
        seconds=hours and 3600 * hours,
        on_progress=on_progress,
        steps_a_row=200,
    )
    for _ in loop:
        crops, kinds = sampler.batch()
        loop.descend(
            loss=functional.cross_entropy(_logits(network, crops), kinds, label_smoothing=0.02)
        )
    # The logits are to be evidence alone, without the shares that the kinds had in training.
    drawn = [DRAWN.get(name, 0) for name in KINDS[:-1]]
    network.layer.data[-1] -= torch.tensor(np.log(np.add(REAL_SHARES, [*drawn, 1 - sum(drawn)])))
    held_back = [x for own in data_sets for x in own if is_held_back(x.place)]
    export(network, held_back, out / "model.onnx", rng)
    return out / "model.onnx"


def is_held_back(place: str) -> bool:
    return zlib.crc32(ascii(place).encode()) % HELD_BACK_EVERY == 0


def _as_batch(patches: Sequence[Patch], rng: Generator) -> tuple[Tensor, Tensor]:
    crops = np.array([filmed(patch, rng) for patch in patches])
    return torch.from_numpy(crops), torch.tensor([patch.kind for patch in patches])


def _logits(network: AppearanceNet, crops: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        features: Tensor = network(crops)
    return features.float() @ network.layer


@torch.no_grad()
def export(network: AppearanceNet, held_back: Sequence[Patch], path: Path, rng: Generator) -> None:
    """The held-back crops are scored in INT8, and their drones' features are stored."""
    example = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    graph, layer = with_int8_weights(traced(network, example, "crops", {})), network.layer.numpy()
    session, drones = cpu_session(graph.SerializeToString(), 1), np.empty((0, len(layer)))
    for kind, name in enumerate(KINDS):
        own = [
            held_back[at] for at in rng.permutation(len(held_back)) if held_back[at].kind == kind
        ]
        if rows := [
            session.run(None, {"crops": filmed(x, rng)[None]})[0] for x in own[:MOST_SCORED]
        ]:
            called = Counter(KINDS[guess] for guess in (np.vstack(rows) @ layer).argmax(1))
            log.info("Validation: held-back crops of %s were called %s", name, dict(called))
            drones = np.vstack(rows) if name == "drone" else drones
    settings = {
        "classes": KINDS,
        "pretrained": PRETRAINED,
        "layer": layer.astype(float).round(5).tolist(),
        "drones": b64encode(drones.astype("<f2").tobytes()).decode(),
    }
    write_model(graph, path, "appearance", settings)
