"""Batched matrix products, each on the faster of torch's two CPU libraries.

torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it on any,
and is then twice as fast, but costs 12 microseconds more a call.
"""

import torch
from torch import Tensor

_SMALLEST_SIDE = 128
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"  # type: ignore[no-untyped-call]


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """[members, rows, inner] @ [members, inner, outputs] + [members, 1, outputs]."""
    if left.dtype is torch.float32 and _HAS_ONEDNN and left.is_cpu and _is_large(left, right):
        linear = torch.ops.mkldnn._linear_pointwise.default
        parts = [
            linear(left[member], right[member].T, None if bias is None else bias[member, 0], "none", [], "")
            for member in range(len(left))
        ]
        return parts[0][None] if len(parts) == 1 and out is None else torch.stack(parts, out=out)
    return torch.bmm(left, right, out=out) if bias is None else torch.baddbmm(bias, left, right, out=out)


def _is_large(left: Tensor, right: Tensor) -> bool:
    return min(left.shape[1], *right.shape[1:]) >= _SMALLEST_SIDE
