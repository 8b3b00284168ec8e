"""NumPy arrays as torch tensors, however they are nested."""

from typing import Any

import torch


def to_tensors(nested: Any) -> Any:
    """Shares the arrays' memory."""
    if isinstance(nested, dict):
        return {key: to_tensors(child) for key, child in nested.items()}
    if isinstance(nested, tuple):
        return tuple(to_tensors(child) for child in nested)
    return torch.from_numpy(nested)
