"""Writes the network as the ONNX model that `skyspeck.visible` runs."""

import copy
import warnings
from io import BytesIO
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from skyspeck.training.model_file import OPSET, write_model
from skyspeck.training.visible.network import LARGEST_STRIDE, Network
from skyspeck.training.visible.options import RecipeName
from skyspeck.training.visible.storage import KIND, describe


class Deployed(nn.Module):
    pass


def export_onnx(network: Network, path: Path, *, recipe: RecipeName, half: bool = False) -> None:
    pass
