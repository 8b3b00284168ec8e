"""Where an update runs, in which type, and how its rows get there."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod

import torch
from torch import Tensor

from autoeg.agents.settings import AgentSettings
from autoeg.errors import InvalidInput

_BFLOAT16_PRODUCT = 2**21  # Multiplications. In smaller products its cost per call outweighs its gain.
_CALLS_BEFORE_CAPTURE = 3  # cuBLAS sets itself up in its first calls, which a graph cannot hold.


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InvalidInput(
            f'device is "{name}", but torch sees {torch.cuda.device_count()} CUDA devices. Use "auto".'
        )
    return device


def choose_dtype(settings: AgentSettings, device: torch.device) -> torch.dtype:
    """bfloat16 pays only in large products, with the CPU's own instructions. A GPU is bound by launches."""
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    largest = settings.batch_size * max(map(prod, pairwise(settings.hidden_sizes)), default=0)
    pays = largest >= _BFLOAT16_PRODUCT and device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if pays else torch.float32


class Staging:
    """Arrays that numpy fills and torch reads, at fixed addresses, sent to a GPU in one copy."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], device: torch.device) -> None:
        sizes = [prod(shape) for shape in shapes]
        self._host = torch.zeros(sum(sizes), dtype=torch.float32, device="cpu")
        self._device = self._host.to(device)

        def views(flat: Tensor) -> list[Tensor]:
            return [part.view(shape) for part, shape in zip(torch.split(flat, sizes), shapes, strict=True)]

        self.arrays = [part.numpy() for part in views(self._host)]
        self.tensors = [part.unsqueeze(0) for part in views(self._device)]

    def send(self) -> None:
        self._device.copy_(self._host)


def replayed(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`work`, as a CUDA graph on a GPU. It must read and write the same tensors at every call."""
    if device.type != "cuda":
        return work
    graph, calls = torch.cuda.CUDAGraph(), 0

    def run() -> None:
        nonlocal calls
        calls += 1
        if calls <= _CALLS_BEFORE_CAPTURE:
            work()
            return
        if calls == _CALLS_BEFORE_CAPTURE + 1:
            stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
            with torch.cuda.device(device), torch.cuda.graph(graph, stream=stream):
                work()
        graph.replay()

    return run
