"""The choice of torch's device."""

from __future__ import annotations

import torch

from rxcore.runtime.errors import InputError
from rxcore.runtime.options import check_options


def torch_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`."""
    check_options(device=name)
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device here. Use --device cpu or auto.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
