"""The processes that `torchrun` starts for one run. A run without it is one rank of one."""

import atexit
import os

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel


def rank() -> int:
    """This process's number, from 0. Only rank 0 writes files and logs."""
    return int(os.environ["RANK"]) if distributed.is_torchelastic_launched() else 0


def count() -> int:
    return int(os.environ["WORLD_SIZE"]) if distributed.is_torchelastic_launched() else 1


def join(device: torch.device) -> None:
    """Meet the other ranks. On CUDA, each takes a card of its own."""
    if count() == 1 or distributed.is_initialized():
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    atexit.register(distributed.destroy_process_group)


def shared(network: nn.Module) -> nn.Module:
    """The network, with its gradients averaged over the ranks."""
    return DistributedDataParallel(network) if count() > 1 else network


def largest(value: float) -> float:
    """The largest of every rank's value. It waits until all have given theirs."""
    values = torch.tensor(value, dtype=torch.float64)
    if count() > 1:
        distributed.all_reduce(values, distributed.ReduceOp.MAX)
    return values.item()
