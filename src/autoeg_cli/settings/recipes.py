"""Named settings. Each lists only what differs from the defaults, which are the recipe `default`."""

from collections.abc import Mapping
from typing import Any

from autoeg_actor import settings as actor
from autoeg_grafter import settings as grafter
from autoeg_learner import settings as learner
from autoeg_tutor import settings as tutor

_NO_GRAFTS = {"grafting": False}
_HINDSIGHT = {"enabled": True}
_PAPER = {"actor": actor.DDPG, "learner": learner.DDPG_WITH_GRAFTS, "grafter": grafter.PAPER}

RECIPES: Mapping[str, Mapping[str, Any]] = {
    "default": {},
    "ddpg": {"actor": actor.DDPG, "learner": learner.DDPG, "table": _NO_GRAFTS},
    "eg": {**_PAPER, "tutor": {**tutor.PAPER, "mode": "fixed", "epsilon": 0.5}},
    "autoeg": {**_PAPER, "tutor": tutor.PAPER},
    "td3": {"actor": actor.TD3, "learner": learner.TD3, "table": _NO_GRAFTS},
    "td3-her": {"actor": actor.TD3, "learner": learner.TD3, "table": _NO_GRAFTS, "hindsight": _HINDSIGHT},
}
# The recipe `default` on a goal task. goal_traits.py adds what follows from its time limit and its reward.
GOAL_TASK: Mapping[str, Any] = {
    "actor": {"noise_scale": 0.2, "random_action_share": 0.2},
    "learner": {
        "hidden_sizes": (256, 256),
        "critics": 1,
        "batch_size": 256,
        "updates_per_step": 0.5,
        "burst_steps": 10,
        "actor_learning_rate": 1e-3,
        "tau": 0.02,
        "averaged_policy": False,
        "n_step": 4,
        "prefer_new": 0,
        "synthetic": 0.25,
        "cross_seams": True,
    },
    "table": _NO_GRAFTS,
    "hindsight": {**_HINDSIGHT, "k": 2},
}
