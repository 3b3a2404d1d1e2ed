"""Chooses where to train. Import it before torch."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from fewpair.model.errors import InputError
from fewpair.model.file.network import Device

if TYPE_CHECKING:
    import torch

# Read when torch is imported. Without it, some products on CUDA go to Triton, which needs a C
# compiler; with it they use the stock kernels.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")


def choose_device(device: Device) -> "torch.device":
    import torch

    if device == "cuda" and (fault := cuda_fault()):
        raise InputError(f"CUDA was asked for, but {fault}; use cpu", field="device")
    return torch.device("cpu" if device == "cpu" or cuda_fault() else "cuda")


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The arrays are small: more threads only spin, and make the result depend on their number."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def cuda_fault() -> str | None:
    """Why CUDA can't be used. torch also calls a card available that it has no kernels for."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return "torch finds no GPU"
        try:
            # Every fit has a product of inner size 1.
            ones = torch.ones(2, 2, 1, device="cuda")
            torch.bmm(ones, ones.mT).sum().item()
        except Exception as error:  # torch, CUDA and Triton share no base class
            reason = str(error).strip().partition("\n")[0][:200]
            return f"torch can't compute on this GPU ({reason})"
    return None


if __name__ == "__main__":
    # For a process that must know, and not load torch itself.
    raise SystemExit(cuda_fault())
