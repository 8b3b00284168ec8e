"""The shell that every service shares: where it listens, who may call it, its probes and its shutdown."""

from autoeg.serving.listen import Listen
from autoeg.serving.signals import stop_on_signals

__all__ = ["Listen", "stop_on_signals"]
