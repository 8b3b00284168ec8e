"""A checkpoint is one safetensors file: the agent's arrays, with the rest as JSON in its metadata."""

from pathlib import Path
from typing import Any

from autoeg.agents.agent import Agent
from autoeg.errors import Conflict, InvalidInput
from autoeg.tensor_files import pack, unpack

FORMAT = 1
_METADATA_KEY = "autoeg.checkpoint"


def to_bytes(agent: Agent) -> bytes:
    description = {
        "format": FORMAT,
        "updates": agent.updates,
        "rng": agent.rng.bit_generator.state,
        "networks": _networks(agent),
    }
    return pack(agent.arrays(), _METADATA_KEY, description)


def restore(agent: Agent, path: Path) -> None:
    tensors, description = unpack(path.read_bytes(), _METADATA_KEY, str(path), FORMAT)
    try:
        for name, wanted in _networks(agent).items():
            if (saved := description["networks"][name]) != wanted:
                raise Conflict(f"{path} was trained with {name} {saved}, not {wanted}. Use a new folder.")
        agent.restore(tensors)
        agent.updates = int(description["updates"])
        agent.rng.bit_generator.state = description["rng"]
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"{path} is damaged: {error!r}") from error


def _networks(agent: Agent) -> dict[str, Any]:
    """What gives the saved numbers their meaning. Any other setting may change between runs."""
    fields = {"hidden_sizes", "critics", "action_layer", "layer_norm", "normalise_observations"}
    return agent.settings.model_dump(mode="json", include=fields) | {
        "observation_size": agent.layout.size,
        "observation_keys": list(agent.layout.keys or ()),
        "action_low": agent.bounds.low.tolist(),
        "action_high": agent.bounds.high.tolist(),
    }
