import json
from contextlib import closing

import numpy as np
import pytest

import autoeg
from autoeg import Graft, Grafting, Segment, envs
from autoeg.datasets import import_dataset
from autoeg_actor.actor import Actor
from autoeg_actor.settings import ActorSettings
from autoeg_learner import records
from autoeg_learner.evaluation import evaluate_run
from autoeg_learner.learner import Learner
from autoeg_learner.settings import DDPG, DDPG_WITH_GRAFTS, TD3, LearnerSettings
from autoeg_learner.watch import Watch
from tests.support.slide import GOAL_SLIDE, SLIDE, GoalSlide, slide_table

SMALL = {"hidden_sizes": (32, 32), "batch_size": 32}
WARMUP = 100


def lockstep(table, folder, steps, task=SLIDE, finish=True, seed=0, **settings):
    start = table.stats().steps_written
    learner = Learner(LearnerSettings(**SMALL | settings), table, folder=folder, task=task, seed=seed)
    with learner, table.writer() as writer:
        actor = Actor(ActorSettings(), envs.make(task), writer, seed=[seed, start])
        for step in range(start, steps):
            actor.use(learner.policy(), learner.policy_version)
            actor.step(warming_up=step < WARMUP)
            learner.catch_up(step + 1)
        if finish:
            learner.finish(steps)
    return learner


@pytest.mark.parametrize(
    "recipe",
    [{}, {"precision": "bfloat16"}, TD3 | SMALL | {"gamma": 0.8}, DDPG | {"gamma": 0.8}],
    ids=["default", "bfloat16", "td3", "ddpg"],
)
def test_the_agents_learn(client, tmp_path, recipe):
    lockstep(slide_table(client, min_size=WARMUP), tmp_path, 2500, eval_every=WARMUP * 5, **recipe)
    assert records.read_evaluations(tmp_path)[-1].mean_return > -1.5  # Standing still returns -5.


def test_a_goal_task_is_learned_and_reports_success(client, tmp_path):
    lockstep(slide_table(client, task=GoalSlide, min_size=WARMUP), tmp_path, 2500, GOAL_SLIDE, gamma=0.98)
    assert evaluate_run(tmp_path, GOAL_SLIDE, episodes=50, seed=7).success_rate >= 0.8


def test_a_run_leaves_its_records(client, tmp_path):
    table = slide_table(client, min_size=WARMUP, samples_per_insert=16)
    learner = lockstep(table, tmp_path, 400, updates_per_step=0.5, eval_every=200)
    progress, evaluations = records.read_progress(tmp_path), records.read_evaluations(tmp_path)
    assert (progress.step, progress.updates, progress.finished) == (400, 150, True)
    assert [(row.step, row.updates, row.episodes) for row in evaluations] == [(200, 50, 3), (400, 150, 10)]
    assert evaluate_run(tmp_path, SLIDE) == evaluations[-1]
    assert table.policy().data == learner.policy().to_bytes() == (tmp_path / records.POLICY).read_bytes()


def test_lockstep_repeats_bit_for_bit(client, tmp_path):
    def checkpoint(name, seed):
        lockstep(slide_table(client, name, min_size=WARMUP), tmp_path / name, 200, seed=seed)
        return (tmp_path / name / records.CHECKPOINT).read_bytes()

    assert checkpoint("a", 1) == checkpoint("b", 1) != checkpoint("c", 2)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_restored_learner_goes_on_exactly_as_the_original(client, tmp_path, precision):
    table = slide_table(client, min_size=WARMUP)
    original = lockstep(table, tmp_path, 151, precision=precision)
    restored = Learner(LearnerSettings(**SMALL, precision=precision), table, folder=tmp_path, seed=99)
    assert restored.policy().to_bytes() == original.policy().to_bytes()
    for seed in range(20):
        for learner in (original, restored):
            learner.learn(table.sample(32, seed=seed))
    np.testing.assert_equal(restored.agent.arrays(), original.agent.arrays())
    assert restored.updates == 71


def test_nothing_runs_backwards_or_repeats_when_the_checkpoint_trails(client, tmp_path):
    table = slide_table(client, min_size=WARMUP)
    settings = {"eval_every": 100, "checkpoint_seconds": 1e6}
    lockstep(table, tmp_path, 150, **settings)
    crashed = lockstep(table, tmp_path, 300, finish=False, **settings)
    resumed = lockstep(table, tmp_path, 400, **settings)
    rows = [(row.step, row.updates) for row in records.read_evaluations(tmp_path)]
    assert rows == [(100, 0), (150, 50), (200, 100), (300, 200), (400, 300)]
    assert resumed.agent.updates == 150
    assert resumed.policy_version > crashed.policy_version


def test_stops_between_two_updates_cost_the_run_none_and_imported_steps_earn_none(client, tmp_path):
    table = slide_table(client, min_size=WARMUP, samples_per_insert=SMALL["batch_size"] / 4)
    for stop in (WARMUP + 3, WARMUP + 10, WARMUP + 20):
        learner = lockstep(table, tmp_path, stop, updates_per_step=0.25)
    assert learner.updates == 5
    states, zeros = np.zeros((3, 1), np.float32), np.zeros(3)
    steps = {"observations": states, "next_observations": states, "actions": states, "rewards": zeros}
    np.savez(tmp_path / "three.npz", **steps, terminals=[False, False, True], timeouts=[False] * 3)
    import_dataset(tmp_path / "three.npz", client, table.name)
    assert lockstep(table, tmp_path, WARMUP + 23 + 7, updates_per_step=0.25).updates == 6


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.7, 1.275])
def test_rounding_in_the_credit_never_earns_a_resumed_run_an_update(client, tmp_path, rate):
    table = slide_table(client, min_size=WARMUP, samples_per_insert=SMALL["batch_size"] * rate)
    for steps in range(40, 201, 40):
        learner = lockstep(table, tmp_path, WARMUP + steps, updates_per_step=rate, final_eval_episodes=1)
        assert round(steps * rate) - 1 <= learner.updates <= round(steps * rate)


def test_a_table_that_was_made_again_does_not_inherit_the_old_ones_run(client, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    lockstep(slide_table(client, min_size=WARMUP), old, WARMUP + 10)
    client.table("slide").delete()
    table, saved = slide_table(client, min_size=WARMUP), (old / records.CHECKPOINT).read_bytes()
    with pytest.raises(autoeg.Conflict, match="before it was made again"):
        lockstep(table, old, WARMUP + 5)
    assert (old / records.CHECKPOINT).read_bytes() == saved
    new.mkdir()
    (new / records.CHECKPOINT).write_bytes(saved)
    assert lockstep(table, new, WARMUP + 5).updates == 15


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept(client, tmp_path):
    table, path = slide_table(client, min_size=WARMUP), tmp_path / records.CHECKPOINT
    lockstep(table, tmp_path, 110)
    saved = path.read_bytes()
    with pytest.raises(autoeg.Conflict, match=r"hidden_sizes \[32, 32\], not \[128, 128\]"):
        Learner(LearnerSettings(), table, folder=tmp_path)
    for data, cause in [
        (saved[:-10], "not a whole safetensors file"),
        (
            saved.replace(json.dumps('"format": 1')[1:-1].encode(), json.dumps('"format": 9')[1:-1].encode()),
            "format 9",
        ),
        (saved.replace(b"actor.target", b"actor.tarxet"), "damaged"),
    ]:
        path.write_bytes(data)
        with pytest.raises(autoeg.InvalidInput, match=cause):
            Learner(LearnerSettings(**SMALL), table, folder=tmp_path)
        assert path.read_bytes() == data


def graft_once(table, seam_error=0.0):
    first, second = table.episode_page(after=table.stats().graft_cursor, limit=2)
    segments = (Segment(first.id, 0, 5), Segment(second.id, 5, 10, seam_error))
    table.add_grafts([Grafting(first.number, 1.0, 0, (Graft(segments),))])


@pytest.mark.parametrize(("recipe", "extra"), [(DDPG_WITH_GRAFTS, 2), ({}, 0)])
def test_each_graft_earns_the_papers_extra_update_once(client, tmp_path, recipe, extra):
    table = slide_table(client, min_size=WARMUP, samples_per_insert=32)
    learner = lockstep(table, tmp_path, 120, **recipe | SMALL)
    graft_once(table), graft_once(table)
    learner.replay_grafts(), learner.replay_grafts()
    assert learner.updates == 20 + extra


def test_epsilon_keeps_loose_grafts_out_of_batches(client, tmp_path):
    table = slide_table(client, min_size=WARMUP)
    learner = lockstep(table, tmp_path, 120, synthetic=0.25)
    graft_once(table, seam_error=0.5)
    for epsilon, rows in [(0.6, 8), (0.4, 0)]:
        learner.epsilon = epsilon
        assert learner.sampling.draw().synthetic.sum() == rows


def test_each_batch_of_a_burst_has_its_own_rows_and_its_share_of_grafts(client, tmp_path):
    table = slide_table(client, min_size=WARMUP)
    learner = lockstep(table, tmp_path, 120, synthetic=0.25)
    graft_once(table)
    batches = learner.sampling.draw_up_to(5)
    assert [(len(batch), batch.synthetic.sum()) for batch in batches] == [(32, 8)] * 5
    assert len({batch.id.tobytes() for batch in batches}) == 5


@pytest.mark.parametrize(("paced", "newer_half"), [(True, 15 / 16), (False, 1 / 2)])
def test_new_steps_are_preferred_unless_the_table_holds_an_import(client, tmp_path, paced, newer_half):
    table = slide_table(client, min_size=WARMUP)
    with table.writer(paced=paced) as writer:
        writer.add_episode(np.zeros((1001, 1)), np.full((1000, 1), 12, np.float32), np.zeros(1000))
    learner = Learner(LearnerSettings(batch_size=4000, prefer_new=3), table, folder=tmp_path)
    assert (learner.sampling.draw().id >= 500).mean() == pytest.approx(newer_half, abs=0.03)


def test_an_import_during_the_run_ends_the_preference_for_new_steps(client, tmp_path):
    table = slide_table(client, min_size=WARMUP)
    sampling = lockstep(table, tmp_path, 120).sampling
    with closing(Watch(table, None, sampling)) as watch:
        watch.poll_table()
        assert sampling.options()["prefer_new"] == 3
        np.savez(
            tmp_path / "old.npz",
            observations=np.zeros((9, 1)),
            next_observations=np.zeros((9, 1)),
            actions=np.full((9, 1), 12.0),
            rewards=np.zeros(9),
            terminals=np.ones(9, bool),
            timeouts=np.zeros(9, bool),
        )
        import_dataset(tmp_path / "old.npz", client, table.name)
        assert watch.poll_table().steps_unpaced == 9
    assert sampling.options()["prefer_new"] == 0


def test_priorities_follow_the_errors(client, tmp_path):
    table = slide_table(client, sampler="prioritized", alpha=1)
    table.add_episode(
        np.zeros((3, 1)), np.full((2, 1), 12, np.float32), np.float32([100, 300]), terminated=True
    )
    learner = Learner(LearnerSettings(**SMALL, n_step=1), table, folder=tmp_path)
    learner.learn(learner.sampling.draw())
    assert (table.sample(4000, seed=0).reward == 300).mean() == pytest.approx(0.75, abs=0.03)


def test_beta_rises_to_one_over_the_budget(client, tmp_path):
    learner = Learner(LearnerSettings(**SMALL), slide_table(client), folder=tmp_path, steps=1000)
    learner.attend(500)
    assert learner.sampling.options()["beta"] == pytest.approx(0.7)


def test_synthetic_true_is_the_natural_share():
    assert [LearnerSettings(synthetic=value).synthetic for value in (True, False, "0.5")] == [
        "natural",
        0,
        0.5,
    ]
