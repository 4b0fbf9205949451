"""The track network: a head for each cue, so that a verdict can name its reason."""

import torch
from torch import Tensor, nn

from skyspeck.classification.evidence import CLASSES
from skyspeck.classification.history import PATH_MEASURES
from skyspeck.classification.scene import CHANNELS
from skyspeck.classification.silhouette import SIDE
from skyspeck.classification.track_network import MEASURES

EMBEDDING, WIDTH = 20, 32
SIZES, MOVEMENT, FLICKER = 3, 6, 5
"""The columns of a history's row that follow its silhouette."""


def _conv(inputs: int, outputs: int, kernel: int, stride: int, padding: int = 0) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def _in_time(inputs: int, outputs: int, dilation: int) -> nn.Module:
    conv = nn.Conv1d(inputs, outputs, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(conv, nn.BatchNorm1d(outputs), nn.ReLU())


def _head(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, outputs)
    )


class FlightNet(nn.Module):
    """Tracks × steps × the rows of a `TrackHistory`, to tracks × cues × classes."""

    def __init__(self) -> None:
        super().__init__()
        layers = (
            _conv(1, 12, 4, 2),
            _conv(12, 24, 3, 2),
            nn.Flatten(),
            nn.Linear(24 * 3 * 3, EMBEDDING),
        )
        self.embedding = nn.Sequential(*layers)
        self.shape = _head(EMBEDDING + SIZES, len(CLASSES))
        changing = EMBEDDING + SIZES + FLICKER
        self.beat_in_time = nn.Sequential(
            _in_time(changing, WIDTH, 1), _in_time(WIDTH, WIDTH, 2), _in_time(WIDTH, WIDTH, 3)
        )
        self.beat = _head(WIDTH, len(CLASSES))
        self.path_in_time = nn.Sequential(_in_time(MOVEMENT, 12, 1), _in_time(12, 12, 3))
        self.path = _head(12 + PATH_MEASURES, len(CLASSES))

    def forward(self, chips: Tensor, measures: Tensor) -> Tensor:
        silhouettes, sizes, movement, flicker = chips.split([SIDE**2, SIZES, MOVEMENT, FLICKER], 2)
        embedding = self.embedding(silhouettes.reshape(-1, 1, SIDE, SIDE)).unflatten(
            0, chips.shape[:2]
        )
        usual = embedding.mean(1, keepdim=True)
        changes = torch.cat([embedding - usual, sizes, flicker], 2).transpose(1, 2)
        path = self.path_in_time(movement.transpose(1, 2)).mean(2)
        cues = (
            self.shape(torch.cat([usual[:, 0], sizes.mean(1)], 1)),
            self.beat(self.beat_in_time(changes).mean(2)),
            self.path(torch.cat([path, measures[:, :PATH_MEASURES]], 1)),
        )
        return torch.stack(cues, 1)


class GroundNet(nn.Module):
    """The views of each track's surroundings, to the logit of its flying."""

    def __init__(self) -> None:
        super().__init__()
        self.views = nn.Sequential(
            _conv(CHANNELS, 20, 4, 2, 1), _conv(20, 32, 4, 2, 1), _conv(32, 40, 3, 1)
        )
        self.verdict = _head(2 * 40 + MEASURES, 1)

    def forward(self, views: Tensor, measures: Tensor) -> Tensor:
        x = self.views(views)
        pooled = x.mean((2, 3)), x[:, :, 1:3, 1:3].mean((2, 3))
        logits: Tensor = self.verdict(torch.cat([*pooled, measures], 1))[:, 0]
        return logits


class TrackNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.flight, self.ground = FlightNet(), GroundNet()

    def forward(self, chips: Tensor, views: Tensor, measures: Tensor) -> tuple[Tensor, Tensor]:
        return self.flight(chips, measures), self.ground(views, measures)
