import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import autoeg
from autoeg.envs.spaces import ActionBounds, ObservationLayout


@pytest.mark.parametrize(("relative", "flat"), [(True, [5, 2, 1, 2, 3, 4]), (False, [7, 1, 2, 3, 4])])
def test_a_goal_is_read_as_an_offset_or_as_it_is(relative, flat):
    space = Dict(observation=Box(0, 9, (2, 2)), achieved_goal=Box(0, 9, (1,)), desired_goal=Box(0, 9, (1,)))
    layout = ObservationLayout.of(space, relative_goal=relative)
    observation = {"observation": [[1, 2], [3, 4]], "achieved_goal": [5], "desired_goal": [7]}
    assert layout.size == len(flat)
    assert layout.flatten(observation, 1).tolist() == [flat]
    assert ObservationLayout.of(space, layout.keys) == layout


@pytest.mark.parametrize("space", [Discrete(3), Dict(a=Dict(b=Box(0, 1))), Dict(a=Discrete(2)), Dict()])
def test_other_observations_are_refused(space):
    with pytest.raises(autoeg.InvalidInput, match="FlattenObservation"):
        ObservationLayout.of(space)


def test_actions_map_to_any_bounds_and_back():
    space = Box(np.float32([[0, -5], [3, 0.1]]), np.float32([[10, -1], [3, 0.3]]))
    bounds = ActionBounds.of(space)
    action = bounds.from_unit(np.array([0.5, -1, 0.7, 4]))
    assert space.contains(action)
    assert action == pytest.approx(np.array([[7.5, -5], [3, 0.3]]))
    assert bounds.to_unit(action[None]) == pytest.approx(np.array([[0.5, -1, 0, 1]]))
