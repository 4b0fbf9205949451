"""The target to clutter ratio as a loss (equation 3)."""

from torch import Tensor

LEAST_ENERGY = 1e-12
"""Keeps the logarithm finite."""


def tcr_loss(targets: Tensor, clutter: Tensor) -> Tensor:
    """The log of the clutter's arithmetic mean energy over the targets' geometric mean energy.

    Each argument holds one response a sample, of any shape. Erratum: equation 3 prints a square
    root over N, but its text and the gradients in equations 4 and 5 mean the Nth root.
    """
    return _energies(clutter).mean().log() - _energies(targets).log().mean()


def _energies(responses: Tensor) -> Tensor:
    return responses.flatten(1).square().sum(dim=1) + LEAST_ENERGY
