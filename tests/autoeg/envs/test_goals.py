import numpy as np
import pytest

from autoeg import InvalidInput, envs
from autoeg.envs.goal_rules import rule_of
from autoeg.envs.goals import HindsightSettings, table_arguments
from autoeg_actor.actor import Actor
from autoeg_actor.settings import ActorSettings
from autoeg_learner.sampling import Sampling
from autoeg_learner.settings import LearnerSettings
from autoeg_replay import embedded
from tests.support.goal_tasks import OWN_GOAL
from tests.support.slide import GOAL_SLIDE

ON = HindsightSettings(enabled=True)
ONE_STEP = LearnerSettings(batch_size=1000, n_step=1, synthetic=0)


@pytest.fixture
def client():
    with embedded.connect(":memory:") as client:
        yield client


def play(client, task, steps, hindsight=ON, first_step=0):
    """Random steps, written as a run writes them."""
    env = envs.make(task)
    arguments = table_arguments(env, hindsight)
    with client.table("goals", **arguments).writer() as writer:
        actor = Actor(ActorSettings(), env, writer, extras=arguments.get("extras") or ())
        actor.set_run_step(first_step)
        for _ in range(steps):
            actor.step(warming_up=True)
    return env.unwrapped


def sampling_of(client, task):
    """As a learner in another process, which has only the table's name and the task."""
    table = client.table("goals")
    return Sampling(ONE_STEP, table, table.stats(), None, [0], task)


def judged_by(function, batch):
    infos = [{"energy": np.square(a, dtype=float).sum(), "fuel": abs(a[0] - 12) / 10} for a in batch.action]
    goals = batch.next_observation["achieved_goal"], batch.observation["desired_goal"]
    return [function(*row) for row in zip(*goals, infos, strict=True)]


@pytest.mark.parametrize(
    ("name", "options", "has_rule"),
    [
        ("FetchReach-v4", {}, True),
        ("FetchPush-v4", {}, True),
        ("FetchPickAndPlace-v4", {}, True),
        ("FetchSlide-v4", {}, True),
        ("FetchReachDense-v4", {}, False),
        ("PointMaze_UMaze-v3", {}, True),
        ("PointMaze_UMaze-v3", {"continuing_task": False}, True),
        ("PointMaze_UMazeDense-v3", {"continuing_task": False}, False),
        ("AntMaze_UMaze-v5", {}, True),
        ("HandReach-v3", {}, False),
        ("SparseReacher-v0", {}, True),
        ("SparseReacher-v0", {"norm": "max", "action_cost": 0.05, "tolerance": 0.1}, True),
        ("SparseReacher-v0", {"action_cost": 0, "action_limit": 0.5, "reward_type": "bonus"}, True),
        ("SparseReacher-v0", {"action_cost": 0, "reward_size": 0.1}, True),
        ("SparseReacher-v0", {"reward_type": "dense"}, False),
        (OWN_GOAL, {}, False),
        (OWN_GOAL, {"ends": True}, False),
    ],
)
def test_relabelled_steps_are_judged_as_the_task_judges_them(client, name, options, has_rule):
    task = envs.Task(id=name, options=options)
    env = play(client, task, 200)
    batch = sampling_of(client, task).draw()
    assert (rule_of(env) is not None) == has_rule
    assert 0.7 < batch.relabelled.mean() < 0.9
    assert len(set(batch.reward)) > 1
    assert batch.reward == pytest.approx(judged_by(env.compute_reward, batch), abs=1e-6)
    assert batch.terminated.tolist() == judged_by(env.compute_terminated, batch)
    assert batch.terminated.any() == (options.get("ends") or options.get("continuing_task") is False)


@pytest.mark.parametrize("relabel", [True, False])
def test_stored_steps_are_judged_by_the_current_tolerance(client, relabel):
    options = {"initial_tolerance": 0.3, "tolerance": 0.1, "schedule_steps": 1000, "action_cost": 0}
    task = envs.Task(id="SparseReacher-v0", options=options)
    play(client, task, 500, HindsightSettings(enabled=relabel))
    sampling = sampling_of(client, task)
    for sampling.step, tolerance in ((500, 0.2), (750, 0.15), (5000, 0.1)):
        batch = sampling.draw()
        distances = np.linalg.norm(
            batch.next_observation["achieved_goal"] - batch.observation["desired_goal"], axis=1
        )
        assert ((distances > tolerance) & (distances < tolerance + 0.05)).any()
        assert batch.reward.tolist() == np.where(distances <= tolerance, 0, -1).tolist()
        assert batch.relabelled.any() == relabel


def test_an_actor_that_joins_late_takes_up_the_schedule_where_the_run_is(client):
    options = {"initial_tolerance": 0.25, "schedule_steps": 1000}
    env = play(client, envs.Task(id="SparseReacher-v0", options=options), 51, first_step=450)
    assert env.tolerance == pytest.approx(0.15)


@pytest.mark.parametrize("method", ["compute_reward", "compute_terminated"])
def test_a_subclass_with_its_own_judgement_gets_no_rule(method):
    known = type(envs.make("SparseReacher-v0").unwrapped)
    assert rule_of(type("Mine", (known,), {})())["tolerance"] == 0.05
    assert rule_of(type("Mine", (known,), {method: lambda *_: 0})()) is None


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("Pendulum-v1", "needs a compute_reward"),
        (GOAL_SLIDE, "needs a compute_reward"),
        ("tests.support.goal_tasks:ReadsItsVerdict-v0", "holds only for the old goal"),
        ("tests.support.goal_tasks:ReadsText-v0", "not a number"),
        ("tests.support.goal_tasks:PaysOtherwise-v0", "for a step that paid"),
    ],
)
def test_a_task_that_cannot_be_relabelled_is_refused(task, cause):
    with pytest.raises(InvalidInput, match=f"{cause}.*hindsight.enabled=false"):
        table_arguments(envs.make(task), ON)
