import numpy as np
import pytest

from autoeg import InvalidInput
from autoeg.agents.agent import Agent
from autoeg.agents.settings import AgentSettings
from tests.support.slide import GoalSlide, Slide, batch_of


def errors_with(relief):
    settings = AgentSettings(batch_size=4, critics=1, motion_relief=relief, motion_threshold=0.01)
    agent = Agent(settings, GoalSlide.observation_space, GoalSlide.action_space)
    before = dict.fromkeys(GoalSlide.observation_space, np.zeros((4, 1)))
    after = before | {"achieved_goal": np.array([[0.005], [-0.02], [0.02], [0.02]])}
    agent.update(batch_of(before, np.full((4, 1), 12.0), [-2, -2, 0, 3], np.zeros(4), after))
    return agent.errors()[0]


def test_only_a_penalty_for_a_step_that_moved_is_relieved():
    assert errors_with(0) - errors_with(0.25) == pytest.approx([0, 0.5, 0, 0], abs=1e-6)


def test_a_task_without_goals_is_refused():
    with pytest.raises(InvalidInput, match="needs a goal task"):
        Agent(AgentSettings(motion_relief=0.5), Slide.observation_space, Slide.action_space)
