"""A replay buffer for TorchRL (docs/learners.md)."""

from autoeg.integrations.torchrl.buffer import ReplayBuffer

__all__ = ["ReplayBuffer"]
