"""Muon: momentum whose update is orthogonalised (Jordan et al., 2024), here for convolutions."""

from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """PyTorch's own takes only matrices, and works in bfloat16, which most processors lack."""

    def __init__(
        self, kernels: Iterable[Tensor], lr: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(kernels, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["velocity"] = torch.zeros_like(kernel)
                velocity = state["velocity"].lerp_(kernel.grad, 1 - group["momentum"])
                ahead = kernel.grad.lerp(velocity, group["momentum"]).flatten(1)
                update = orthogonalise(ahead).view(kernel.shape)
                rate = group["lr"] * max(1, ahead.shape[0] / ahead.shape[1]) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=rate)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
