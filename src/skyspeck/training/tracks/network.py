"""The classifier: a look at each silhouette, then at how looks and movement change."""

import torch
from torch import Tensor, nn

from skyspeck.tracking.identity import CLASSES
from skyspeck.tracking.silhouette import SIDE
from skyspeck.tracking.trace import FEATURES

LOOKS = 24
WIDTH = 48


class TrackNet(nn.Module):
    """Windows × steps × the rows of a `Trace`, to a logit for each class."""

    def __init__(self) -> None:
        super().__init__()
        self.looks = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 24, 3, 2, bias=False),
            nn.BatchNorm2d(24),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(24 * 3 * 3, LOOKS),
        )
        self.in_time = nn.Sequential(
            nn.Conv1d(LOOKS + FEATURES, WIDTH, 3, bias=False),
            nn.BatchNorm1d(WIDTH),
            nn.ReLU(),
            nn.Conv1d(WIDTH, WIDTH, 3, dilation=2, bias=False),
            nn.BatchNorm1d(WIDTH),
            nn.ReLU(),
            nn.Conv1d(WIDTH, WIDTH, 3, dilation=3, bias=False),
            nn.BatchNorm1d(WIDTH),
            nn.ReLU(),
        )
        self.verdict = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * WIDTH, len(CLASSES)))

    def forward(self, chips: Tensor) -> Tensor:
        silhouettes, features = chips.split([SIDE * SIDE, FEATURES], 2)
        looks = self.looks(silhouettes.reshape(-1, 1, SIDE, SIDE)).unflatten(0, chips.shape[:2])
        x = self.in_time(torch.cat([looks, features], 2).transpose(1, 2))
        logits: Tensor = self.verdict(torch.cat([x.mean(2), x.amax(2)], 1))
        return logits
