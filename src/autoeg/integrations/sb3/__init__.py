"""Replay buffers for Stable-Baselines3 (docs/learners.md)."""

from autoeg.integrations.sb3.buffer import ReplayBuffer
from autoeg.integrations.sb3.hindsight import HerReplayBuffer

__all__ = ["HerReplayBuffer", "ReplayBuffer"]
