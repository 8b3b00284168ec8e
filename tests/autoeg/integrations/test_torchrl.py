import pickle

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper, RewardScaling, SerialEnv
from torchrl.modules import MLP, QValueActor
from torchrl.objectives import DQNLoss, HardUpdate

import autoeg
from autoeg.integrations.torchrl import ReplayBuffer
from tests.support.counting import MIXED, NUMBER, Counting

ACTIONS = Counting().action_space
STORED = [("next", key) for key in ("reward", "done", "terminated", "truncated")] + ["action"]


def rollout(steps=12, **spaces):
    return GymWrapper(Counting(**spaces)).rollout(steps, break_when_any_done=False)


@pytest.mark.parametrize("space", [NUMBER, MIXED], ids=["box", "dict"])
def test_a_rollout_comes_back_key_for_key(client, name, space):
    steps = rollout(observation_space=space, action_space=Discrete(3))
    buffer = ReplayBuffer(client.table(name, space, Discrete(3)), batch_size=300, one_hot=True)
    buffer.extend(steps[:-1])
    buffer.add(steps[-1])
    sample = buffer.sample()
    assert (len(buffer), buffer.write_count, buffer.stats()["size"], len(sample["index"].unique())) == (
        12,
    ) * 4
    observed = ["observation"] if space is NUMBER else ["number", "grid", "choice", "choices", "bits"]
    for key in (*observed, *(("next", key) for key in observed), *STORED):
        expected = steps[sample["index"] - sample["index"].min()][key]
        torch.testing.assert_close(sample[key], expected, rtol=0, atol=0, check_dtype=key != "bits")


def test_a_collector_of_several_environments_keeps_episodes_whole(client, name):
    table = client.table(name, NUMBER, ACTIONS)
    buffer, firsts = ReplayBuffer(table), iter(range(0, 9000, 1000))
    env = SerialEnv(2, [lambda: GymWrapper(Counting(next(firsts)))] * 2)
    for _ in Collector(env, frames_per_batch=6, total_frames=60, replay_buffer=buffer):
        pass
    assert len(buffer) == 60
    episodes = list(table.episodes())
    assert len(episodes) >= 10 and {episode.length for episode in episodes} == {4, 6}
    assert all((np.diff(episode.observations, axis=0) == 1).all() for episode in episodes)


def test_torchrls_loss_gets_the_tables_n_step_target_and_weights(client, name):
    table = client.table(name, NUMBER, Discrete(3), sampler="prioritized", alpha=1.0)
    options = {"n_step": 3, "gamma": 0.5, "seed": 1, "beta": 1.0}
    buffer = ReplayBuffer(table, batch_size=64, one_hot=True, **options)
    steps = rollout(20, action_space=Discrete(3))
    buffer.extend(steps.set("td_error", torch.arange(1.0, 21)))
    network = MLP(1, 3, num_cells=[4]).double()
    loss = DQNLoss(
        QValueActor(network, in_keys=["observation"], action_space="one-hot"), action_space="one-hot"
    )
    loss.make_value_estimator(gamma=0.5)
    HardUpdate(loss)
    sample, rows = buffer.sample(), table.sample(64, **options)
    with torch.no_grad():
        found = loss(sample)["loss"]
        now, after = (
            network(torch.as_tensor(seen)).numpy() for seen in (rows.observation, rows.next_observation)
        )
    errors = (rows.reward + rows.discount * after.max(1) - now[np.arange(64), rows.action]) ** 2
    np.testing.assert_allclose(sample["td_error"].ravel(), errors, rtol=1e-4)
    np.testing.assert_allclose(rows.weight, 1 / (rows.id - table.sample(2000).id.min() + 1), rtol=1e-5)
    assert found.item() == pytest.approx(np.average(errors, weights=rows.weight), rel=1e-4)


@pytest.mark.parametrize("length", [None, 2])
def test_priorities_steer_sampling(client, name, length):
    table = client.table(name, NUMBER, ACTIONS, sampler="prioritized", alpha=1.0)
    buffer = ReplayBuffer(table, batch_size=400, length=length)
    buffer.extend(rollout())
    sample = buffer.sample()
    with pytest.raises(autoeg.InvalidInput, match="run the loss"):
        buffer.update_tensordict_priority(sample)
    first = sample["index"].min()
    buffer.update_tensordict_priority(sample.set("td_error", (sample["index"] == first) * 1000.0))
    buffer.update_priority(first + 1, 0)
    assert (buffer.sample()["index"].reshape(400, -1)[:, 0] == first).float().mean() > 0.95


def test_transforms_iteration_copies_and_checkpoints(client, name):
    table = client.table(name, NUMBER, ACTIONS)
    buffer = ReplayBuffer(table, batch_size=5, prefetch=4)
    assert not buffer.can_sample() and not buffer.wait_until_sampleable(timeout=0)
    table.add_episode(np.zeros((6, 1)), np.zeros((5, 2)), np.ones(5))
    buffer.append_transform(RewardScaling(1.0, 2.0, in_keys=[("next", "reward")]))
    copy = pickle.loads(pickle.dumps(buffer))
    for sample in (next(iter(buffer)), copy.sample(wait=True), buffer.sample(return_info=True)[0]):
        assert sample["next", "reward"].tolist() == [[3.0]] * 5
    copy.load_state_dict(buffer.state_dict())
    with pytest.raises(autoeg.Conflict, match=name):
        ReplayBuffer(client.table(f"{name}-2", NUMBER, ACTIONS)).load_state_dict(buffer.state_dict())
    buffer.shutdown()
    copy.shutdown()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda steps: steps.set_at_(("next", "reward"), torch.nan, -1), "reward holds NaN"),
        (lambda steps: steps.exclude(("next", "terminated")), "no tensor at .*terminated"),
        (lambda steps: steps.set("action", steps["action"].argmax(1)), "one_hot match"),
        (lambda steps: steps.set("observation", torch.zeros(12, 2)), "has shape"),
        (list, "takes a TensorDict"),
    ],
)
def test_refused_steps_leave_nothing(client, name, spoil, message):
    buffer = ReplayBuffer(client.table(name, NUMBER, Discrete(3)), one_hot=True)
    with pytest.raises(autoeg.InvalidInput, match=message):
        buffer.extend(spoil(rollout(action_space=Discrete(3))))
    assert len(buffer) == 0


def test_what_a_table_cannot_do_is_refused(client, name, tmp_path):
    table = client.table(name, NUMBER, ACTIONS)
    buffer = ReplayBuffer(table)
    for call in (lambda: buffer[0], buffer.empty, lambda: buffer.dumps(tmp_path)):
        with pytest.raises(autoeg.InvalidInput, match="not indexed, emptied or dumped"):
            call()
    with pytest.raises(autoeg.InvalidInput, match="needs gamma"):
        ReplayBuffer(table, n_step=2)
    for index, (space, message) in enumerate(
        [(Dict(action=Box(0, 1)), "two things"), (Tuple([NUMBER]), "Tuple")]
    ):
        with pytest.raises(autoeg.InvalidInput, match=message):
            ReplayBuffer(client.table(f"{name}-{index}", space, ACTIONS))
