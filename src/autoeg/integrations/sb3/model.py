"""What SB3 does not tell a custom buffer: the model's `n_steps` and `gamma`.

A buffer that guessed them would give wrong targets, so it reads them from the model that is building it.
"""

import inspect
from typing import Any

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from autoeg.errors import InvalidInput


def calling_model() -> OffPolicyAlgorithm | None:
    """The model that is building or loading its buffer further up the stack."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name in ("_setup_model", "load_replay_buffer"):
            model = frame.f_locals.get("self")
            if isinstance(model, OffPolicyAlgorithm):
                return model
    return None


def window_options(
    model: OffPolicyAlgorithm | None, n_steps: int | None, gamma: float | None
) -> dict[str, Any]:
    """The sample options for n-step returns, from the buffer's arguments and the model's."""
    if model is not None:
        if model.n_steps != 1 and n_steps not in (None, model.n_steps):
            raise InvalidInput(
                f"the buffer's n_steps is {n_steps}, but the model's is {model.n_steps}: give one"
            )
        n_steps = model.n_steps if n_steps is None else n_steps
        if n_steps != 1 and gamma not in (None, model.gamma):
            raise InvalidInput(f"the buffer's gamma is {gamma}, but the model's is {model.gamma}: give one")
        gamma = model.gamma
    if n_steps in (None, 1):
        return {}
    if gamma is None:
        raise InvalidInput(f"n_steps={n_steps} needs gamma, the learner's discount per step")
    return {"n_step": n_steps, "gamma": gamma, "step_rewards": True}
