"""The first two thirds of DINOv2 ViT-S/14 (Oquab et al., 2023), for one small crop.

Its few lines of arithmetic are written out here, which spares installing a model library.
"""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.classification.appearance import KINDS, SIDE

PRETRAINED = "facebook/dinov2-small"
PATCH, WIDTH, HEADS, DEPTH = 14, 384, 6, 8
GRID, PRETRAINED_GRID = SIDE // PATCH, 37


def _loaded(layer: nn.Module, stored: dict[str, Tensor], *names: str) -> nn.Module:
    """Gives the layer the weights of these pretrained ones, one below the other."""
    weight, bias = (
        torch.cat([stored[f"{x}.{part}"] for x in names]) for part in ("weight", "bias")
    )
    layer.load_state_dict(
        {"weight": weight.flatten(1) if weight.ndim > 1 else weight, "bias": bias}
    )
    return layer


class Block(nn.Module):
    def __init__(self, stored: dict[str, Tensor], name: str) -> None:
        super().__init__()
        roles = (f"{name}.attention.attention.{role}" for role in ("query", "key", "value"))
        self.norm1, self.norm2 = (
            _loaded(nn.LayerNorm(WIDTH, 1e-6), stored, f"{name}.norm{n}") for n in (1, 2)
        )
        self.qkv = _loaded(nn.Linear(WIDTH, 3 * WIDTH), stored, *roles)
        self.dense = _loaded(nn.Linear(WIDTH, WIDTH), stored, f"{name}.attention.output.dense")
        self.fc1 = _loaded(nn.Linear(WIDTH, 4 * WIDTH), stored, f"{name}.mlp.fc1")
        self.fc2 = _loaded(nn.Linear(4 * WIDTH, WIDTH), stored, f"{name}.mlp.fc2")
        self.scale1, self.scale2 = (
            nn.Parameter(stored[f"{name}.layer_scale{n}.lambda1"], False) for n in (1, 2)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.qkv(self.norm1(tokens)).view(-1, 1 + GRID**2, 3, HEADS, WIDTH // HEADS)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        attended = (query @ key.transpose(2, 3) * (HEADS / WIDTH) ** 0.5).softmax(3) @ value
        tokens = tokens + self.scale1 * self.dense(attended.transpose(1, 2).flatten(2))
        mixed: Tensor = tokens + self.scale2 * self.fc2(
            functional.gelu(self.fc1(self.norm2(tokens)))
        )
        return mixed


class AppearanceNet(nn.Module):
    """Crops in 8-bit RGB to rows of features: the class token, the middle patches' mean, and 1."""

    def __init__(self) -> None:
        super().__init__()
        stored = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        projection = "embeddings.patch_embeddings.projection"
        self.embedding = _loaded(nn.Linear(3 * PATCH**2, WIDTH), stored, projection)
        first, grid = stored["embeddings.position_embeddings"][0].split([1, PRETRAINED_GRID**2])
        grid = grid.T.reshape(1, WIDTH, PRETRAINED_GRID, PRETRAINED_GRID)
        grid = functional.interpolate(grid, GRID, mode="bicubic").view(WIDTH, -1).T
        self.position = nn.Parameter(torch.cat([stored["embeddings.cls_token"][0] + first, grid]))
        self.blocks = nn.Sequential(*(Block(stored, f"encoder.layer.{n}") for n in range(DEPTH)))
        self.layer = nn.Parameter(torch.zeros(2 * WIDTH + 1, len(KINDS)))
        """From features to logits. It is stored beside the graph, and not in it."""

    def forward(self, crops: Tensor) -> Tensor:
        mean, spread = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])
        patches = ((crops.float() - mean) / spread).view(-1, GRID, PATCH, GRID, PATCH, 3)
        embedded = self.embedding(
            patches.permute(0, 1, 3, 5, 2, 4).reshape(-1, GRID**2, 3 * PATCH**2)
        )
        tokens = self.blocks(functional.pad(embedded, (0, 0, 1, 0)) + self.position)
        tokens = functional.layer_norm(tokens, (WIDTH,))
        middle = tokens[:, 1:].view(-1, GRID, GRID, WIDTH)[:, 1:-1, 1:-1].mean((1, 2))
        return functional.pad(torch.cat([tokens[:, 0], middle], 1), (0, 1), value=1)
