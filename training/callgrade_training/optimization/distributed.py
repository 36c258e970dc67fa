"""Data-parallel training under `torchrun`. In a single process, these functions have no effect."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

# Long enough for the other processes to wait while the main process decodes every clip.
BARRIER_TIMEOUT = timedelta(days=1)


@contextmanager
def join_process_group(device: str) -> Iterator[None]:
    """Joins the group that torchrun's environment variables describe; `device` is cpu or cuda."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device == "cuda" else "gloo", timeout=BARRIER_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def get_process_count() -> int:
    """Returns the size of the process group, or 1 without one."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_main_process() -> bool:
    """Returns whether this is the process that writes files and prints progress."""
    return get_process_count() == 1 or distributed.get_rank() == 0


@contextmanager
def run_main_process_first() -> Iterator[None]:
    """Makes the other processes wait until the main process has finished the block."""
    if not is_main_process():
        distributed.barrier()
    yield
    if is_main_process() and get_process_count() > 1:
        distributed.barrier()


def wrap_data_parallel(network: nn.Module) -> nn.Module:
    """Returns a module that averages the gradients of `network` over the processes."""
    return DistributedDataParallel(network) if get_process_count() > 1 else network


def get_local_shard(rows: Tensor) -> Tensor:
    """Returns this process's part of `rows`.

    Unlike DistributedSampler, it does not pad with duplicates, which would bias an M-step.
    """
    if get_process_count() == 1:
        return rows
    return rows.tensor_split(get_process_count())[distributed.get_rank()]


def gather_tensors(local_tensors: list[Tensor]) -> Tensor:
    """Concatenates the tensors of all processes in rank order, and returns them in each process."""
    tensors_by_rank = [local_tensors] * get_process_count()
    if get_process_count() > 1:
        distributed.all_gather_object(tensors_by_rank, local_tensors)
    return torch.cat([tensor for tensors in tensors_by_rank for tensor in tensors])
