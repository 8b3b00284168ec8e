"""SB3's algorithms on a table: training, saving, loading and refusals."""

import gc
import pickle
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from stable_baselines3 import DDPG, DQN, SAC, TD3
from stable_baselines3.common.envs import BitFlippingEnv

import autoeg
from autoeg.integrations.sb3 import HerReplayBuffer, ReplayBuffer
from tests.support.counting import NUMBER, Counting
from tests.support.running import eventually

SMALL = {"learning_starts": 20, "batch_size": 8, "seed": 0}


def build(
    address, name, algorithm=TD3, env=None, kind=ReplayBuffer, policy="MlpPolicy", model=None, **arguments
):
    ours = {"address": address, "table": name, **arguments}
    more = SMALL | {"policy_kwargs": {"net_arch": [8]}} | (model or {})
    return algorithm(policy, env or Counting(), replay_buffer_class=kind, replay_buffer_kwargs=ours, **more)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


def add(buffer, number, reward=0.0):
    buffer.add(
        *np.float64([[[number]], [[number + 1]]]),
        np.zeros((1, 2)),
        np.array([reward]),
        np.array([False]),
        [{}],
    )


def bare(address, name, size=1000, **arguments):
    return ReplayBuffer(size, NUMBER, Counting().action_space, address=address, table=name, **arguments)


@pytest.mark.parametrize("algorithm", [SAC, TD3, DDPG, DQN])
def test_stock_algorithms_train_and_repeat_from_their_seed(address, client, name, algorithm):
    runs = []
    for table in (name, f"{name}-again"):
        model = build(
            address, table, algorithm, "CartPole-v1" if algorithm is DQN else "Pendulum-v1", n_steps=2
        )
        before = weights(model)
        runs.append(weights(model.learn(60)))
        assert not torch.equal(before, runs[-1])
        assert client.table(table).stats().steps == 60
    assert torch.equal(*runs)


def test_a_declared_hindsight_rule_relabels_and_survives_saving(address, name):
    env, rule = (
        BitFlippingEnv(8, continuous=True, max_steps=5),
        autoeg.Hindsight(tolerance=0.5, terminates=True),
    )
    model = build(address, name, SAC, env, policy="MultiInputPolicy", hindsight=rule).learn(30)
    rows = pickle.loads(pickle.dumps(model.replay_buffer)).sample(500)
    reached = (rows.next_observations["achieved_goal"] == rows.observations["desired_goal"]).all(
        1, keepdim=True
    )
    assert reached.float().mean() > 0.2
    assert torch.equal(rows.rewards, reached.float() - 1) and torch.equal(rows.dones, reached.float())


@pytest.mark.parametrize("kind", [ReplayBuffer, HerReplayBuffer])
def test_a_saved_model_and_buffer_resume(address, client, name, tmp_path, kind):
    env = BitFlippingEnv(4, continuous=True, max_steps=4)
    model = build(address, name, env=env, kind=kind, policy="MultiInputPolicy").learn(30)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    loaded = TD3.load(tmp_path / "model", env)
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert loaded.replay_buffer.size() == 30
    loaded.learn(10, reset_num_timesteps=False)
    assert (loaded._n_updates, client.table(name).stats().steps) == (20, 40)


def test_a_saved_model_predicts_without_touching_replay(address, client, name, tmp_path):
    model = build(address, name).learn(25)
    model.save(tmp_path / "model")
    client.table(name).delete()
    np.testing.assert_equal(TD3.load(tmp_path / "model").predict([1.0]), model.predict([1.0]))
    assert name not in client.tables()


def test_no_saved_file_holds_the_token(guarded, name, tmp_path, monkeypatch):
    address, token = guarded
    model = build(address, name, token=token).learn(25)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    saved = zipfile.ZipFile(tmp_path / "model.zip").read("data") + (tmp_path / "buffer.pkl").read_bytes()
    assert name.encode() in saved and token.encode() not in saved
    model.load_replay_buffer(tmp_path / "buffer")
    assert model.replay_buffer.size() == 25
    model.replay_buffer.close()

    loaded = TD3.load(tmp_path / "model", Counting())
    with pytest.raises(autoeg.Unauthorized):
        loaded.learn(1)
    monkeypatch.setenv("AUTOEG_TOKEN", token)
    assert loaded.learn(1).replay_buffer.size() == 26
    loaded.replay_buffer.close()


def test_a_saved_buffer_never_resumes_on_another_table_of_its_name(address, client, name):
    buffer = bare(address, name)
    add(buffer, 1)
    saved = pickle.dumps(buffer)
    buffer.close()
    client.table(name).delete()
    with pytest.raises(autoeg.NotFound):
        pickle.loads(saved).size()
    client.table(name, NUMBER, Counting().action_space)
    with pytest.raises(autoeg.Conflict, match="made again"):
        pickle.loads(saved).size()


def test_a_buffer_saved_in_format_1_opens_and_a_later_format_is_refused(address, client, name):
    table = client.table(name, NUMBER, Counting().action_space)
    table.add_episode([[1.0], [2.0]], [[14.0, -3.0]], [5.0])
    target = {"address": address, "table": name, "table_id": table.stats().table_id, "capacity": 10}
    target |= {"settings": {}, "options": {}, "tutor": None, "tls_ca": None, "timeout": 30.0}
    state = {"target": target, "observation_space": NUMBER, "action_space": table.action_space}
    state |= {"device": "cpu", "n_envs": 1, "handle_timeout_termination": True}
    buffer = ReplayBuffer.__new__(ReplayBuffer)
    buffer.__setstate__(state | {"format": 1})
    assert buffer.sample(1).actions.tolist() == [[1, -1]]
    with pytest.raises(autoeg.InvalidInput, match="Upgrade"):
        buffer.__setstate__(state | {"format": 2})


def test_an_existing_table_keeps_its_capacity_and_gets_its_extras(address, client, name):
    class Informing(gymnasium.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"age": self.env.age}

    extras = {"age": Box(0, 9, ())}
    table = client.table(
        name, NUMBER, Counting().action_space, extras=extras, reward_dtype="float64", capacity=16
    )
    buffer = build(address, name, env=Informing(Counting())).learn(25).replay_buffer
    assert (buffer.size(), buffer.full) == (16, True)
    assert set(table.sample(200).extras["age"]) == {1, 2, 3, 4, 5, 6}


def test_new_steps_are_sampled_although_rows_come_in_blocks(address, client, name, monkeypatch):
    monkeypatch.setattr("autoeg.integrations.sb3.supply._LOOK_SECONDS", 0)
    buffer = bare(address, name)
    for number in range(100):
        add(buffer, number)
    for _ in range(30):
        buffer.sample(100)
    for number in range(100, 106):
        add(buffer, number, reward=1.0)
    assert any(buffer.sample(100).rewards.max() == 1 for _ in range(4))

    for _ in range(30):
        buffer.sample(100)
    client.table(name).add_episode(np.zeros((101, 1)), np.zeros((100, 2)), np.full(100, 2.0))
    assert buffer.sample(100).rewards.max() == 2


def test_a_limiter_does_not_stall_a_learner_that_writes_its_own_steps(address, client, name):
    build(address, name, samples_per_insert=8, timeout=20).learn(120)
    assert 800 <= client.table(name).stats().rows_paced <= 960


def test_a_dropped_buffer_delivers_its_steps_and_disconnects(address, client, name):
    buffer = bare(address, name)
    add(buffer, 1)
    own = buffer.table
    add(buffer, 2)
    del buffer
    gc.collect()
    assert eventually(lambda: client.table(name).stats().steps == 2)
    assert own._session.closed.wait(60)


@pytest.mark.filterwarnings("ignore:`n_steps=3` is ignored")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_steps": 3, "gamma": 0.5}, "gamma is 0.5, but the model's is 0.99"),
        ({"n_steps": 2, "model": {"n_steps": 3}}, "n_steps is 2, but the model's is 3"),
        ({"n_step": 3}, 'spell it "n_steps"'),
        ({"model": {"optimize_memory_usage": True}}, "leave out optimize_memory_usage"),
        ({"synthetic": 2}, "synthetic is 2"),
        ({"capcity": 5}, 'did you mean "capacity"'),
        ({"tutor": "localhost:7402"}, "give it with synthetic"),
        ({"sampler": "prioritized"}, "neither sends priorities"),
        ({"kind": HerReplayBuffer, "copy_info_dict": True}, "extras="),
    ],
)
def test_refusals_name_the_cause_and_leave_no_table(address, client, name, arguments, message):
    with pytest.raises(autoeg.InvalidInput, match=message):
        build(address, name, **arguments).learn(1)
    assert name not in client.tables()


def test_without_a_model_gamma_is_not_guessed(address, name):
    with pytest.raises(autoeg.InvalidInput, match="needs gamma"):
        bare(address, name, n_steps=3)


def test_reset_does_not_empty_a_shared_table(address, name):
    buffer = bare(address, name)
    add(buffer, 1)
    with pytest.raises(autoeg.InvalidInput, match="for everyone"):
        buffer.reset()
    assert buffer.size() == 1
