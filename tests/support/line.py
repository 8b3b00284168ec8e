"""A goal task on a line, whose every value a test can work out by hand."""

import numpy as np
from gymnasium import spaces

POINT = spaces.Box(-np.inf, np.inf, (1,))
OBSERVATION = spaces.Dict({"observation": POINT, "achieved_goal": POINT, "desired_goal": POINT})
TOLERANCE = 0.45


def compute_reward(achieved, desired, info):
    return -(np.linalg.norm(achieved - desired, axis=-1) > TOLERANCE).astype(np.float32)


def compute_terminated(achieved, desired, info):
    return bool(np.linalg.norm(achieved - desired) <= TOLERANCE)


def seen(position, goal):
    position = np.asarray(position, np.float32)[..., None]
    return {"observation": position, "achieved_goal": position, "desired_goal": np.full_like(position, goal)}


def visit(table, positions, goal=100.0, terminated=False, **more):
    """Adds an episode that passes through `positions`."""
    observations = seen(positions, goal)
    rewards = compute_reward(observations["achieved_goal"][1:], goal, {})
    table.add_episode(observations, np.zeros((len(rewards), 1)), rewards, terminated, **more)


def rows(batch, *fields):
    """The distinct (position, goal, *fields) of a batch's relabelled rows."""
    batch = batch[batch.relabelled]
    assert np.array_equal(batch.observation["desired_goal"], batch.next_observation["desired_goal"])
    columns = [batch.observation[key].ravel() for key in ("achieved_goal", "desired_goal")]
    columns += [getattr(batch, field) for field in fields]
    return set(zip(*(column.tolist() for column in columns), strict=True))
