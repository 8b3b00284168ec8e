import numpy as np
import pytest

from autoeg import InvalidInput
from autoeg.agents.agent import Agent
from autoeg.agents.settings import AgentSettings
from tests.support.slide import GoalSlide, Slide, batch_of


def errors_with(relief, shifts):
    settings = AgentSettings(batch_size=24, critics=1, motion_relief=relief, motion_threshold=0.01)
    agent = Agent(settings, GoalSlide.observation_space, GoalSlide.action_space)
    before = dict.fromkeys(GoalSlide.observation_space, np.zeros((24, 1)))
    after = before | {"achieved_goal": np.array(shifts)[:, None]}
    agent.update(batch_of(before, np.full((24, 1), 12.0), [-2, 0, 3] + [-2] * 21, np.zeros(24), after))
    return agent.errors()[0]


def test_only_a_penalty_for_a_step_that_moved_is_relieved():
    shifts = [-0.02, 0.02, 0.02] + [0.005] * 21  # One in eight moved, which leaves half of the relief.
    assert errors_with(0, shifts) - errors_with(0.5, shifts) == pytest.approx([0.5] + [0] * 23, abs=1e-6)


def test_there_is_no_relief_once_motion_is_common():
    shifts = [0.02] * 7 + [0] * 17
    assert errors_with(0, shifts).tolist() == errors_with(0.5, shifts).tolist()


def test_a_task_without_goals_is_refused():
    with pytest.raises(InvalidInput, match="needs a goal task"):
        Agent(AgentSettings(motion_relief=0.5), Slide.observation_space, Slide.action_space)
