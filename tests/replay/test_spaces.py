"""Every kind of space comes back with its structure, types and values."""

import warnings

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import FrameStackObservation

import autoeg
from autoeg.schema import rows_of
from autoeg.spaces import DTYPES
from tests.support.numbered import NUMBER, Counter, new_table

IMAGE = Box(0, 255, (16, 32, 3), np.uint8)
NESTED = Dict(
    [
        ("pixels", IMAGE),
        ("arm", Tuple([Discrete(3), Dict(angle=Box(-1, 1, (2,), np.float64), grip=MultiBinary(2))])),
        ("naïve key/with a slash", Box(-1, 1, ())),
    ]
)
SPACES = {
    "every type": Dict({name: Box(0, 1 if name == "bool" else 100, (2,), name) for name in DTYPES}),
    "every type, single": Dict({name: Box(0, 1 if name == "bool" else 100, (), name) for name in DTYPES}),
    "bounds by element": Box(np.float32([[0, -np.inf], [-2, 3]]), np.float32([[1, 0], [np.inf, 4]])),
    "large integers": Box(2**62, 2**62 + 1000, (3,), np.int64),
    "discrete": Discrete(5, start=-2),
    "small discrete": Discrete(100, dtype=np.uint8),
    "multi-discrete": MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, -1], [1, 7]]),
    "grid of kinds": MultiDiscrete(np.full((32, 32), 4), np.uint8),
    "multi-binary": MultiBinary([2, 3]),
    "image": IMAGE,
    "tuple": Tuple([Discrete(32), Discrete(11), Discrete(2)]),
    "nested": NESTED,
}


def leaves(nested, path=()):
    if isinstance(nested, dict | tuple):
        children = nested.items() if isinstance(nested, dict) else enumerate(nested)
        return {key: leaf for name, child in children for key, leaf in leaves(child, (*path, name)).items()}
    return {path: nested}


def assert_same(found, expected):
    found, expected = leaves(found), leaves(expected)
    assert found.keys() == expected.keys()
    for path, values in expected.items():
        np.testing.assert_array_equal(found[path], values, strict=True)


def draw(space, count):
    space.seed(0)
    values = [space.sample() for _ in range(count)]
    return values, concatenate(space, values, create_empty_array(space, count))


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_values_come_back_as_they_went_in(replay, space):
    table = replay.client.table("t", space, space, extras={"more": space}, capacity=15)
    values, stacked = draw(space, 6)
    later, earlier = rows_of(stacked, slice(1, None)), rows_of(stacked, slice(5))
    with table.writer() as writer:
        for _ in range(2):
            writer.reset(values[0])
            for at in range(5):
                writer.step(values[at], at, values[at + 1], at == 4, extras={"more": values[at + 1]})
        writer.add_episode(values, values[:5], range(5), extras=[{"more": value} for value in values[1:]])
        writer.add_episode(stacked, earlier, range(5), extras={"more": later})
    replay.restart()

    table = replay.client.table("t", space, space, extras={"more": space})
    assert table.observation_space == table.action_space == space
    episodes = list(table.episodes())
    assert len(episodes) == 3
    for episode in episodes:
        assert_same(
            (episode.observations, episode.actions, episode.extras), (stacked, earlier, {"more": later})
        )
    for batch in (table.sample(20), table.sample_sequences(4, 2), next(table.batches(20, prefetch=0))):
        at = batch.reward.astype(int)
        expected = rows_of((earlier, earlier, later, {"more": later}), at)
        assert_same((batch.observation, batch.action, batch.next_observation, batch.extras), expected)


def test_torch_takes_every_array_without_a_copy_or_a_warning(client):
    table = client.table("t", NESTED, Discrete(3), extras={"cost": NUMBER}, sampler="prioritized")
    table.add_episode(draw(NESTED, 5)[0], [0, 1, 2, 0], np.ones(4), extras={"cost": np.ones(4)})
    with table.batches(3) as stream:
        batches = [next(stream) for _ in range(20)]
    batches += [table.sample(3, stack=2), table.sample_sequences(3, 2), *table.sample_episodes(2)]
    fields = [tuple(getattr(batch, name) for name in batch.__slots__) for batch in batches]
    fields += [(e.observations, e.actions, e.rewards, e.extras) for e in table.episodes()]
    with warnings.catch_warnings(action="error"):
        for array in leaves(tuple(fields)).values():
            if array is not None:
                # torch warns only once in a process, so the flag is checked as well.
                assert array.flags.writeable and array.flags.c_contiguous
                assert torch.as_tensor(array).data_ptr() == array.ctypes.data


def test_tensors_lists_and_views_are_taken_as_their_values(client):
    table = client.table("t", Box(0, 9, (2, 2)), Discrete(3), sampler="prioritized")
    square = np.float32([[1, 2], [3, 4]])
    with table.writer() as writer:
        writer.reset(square.T)
        writer.step(torch.tensor(1), torch.ones((), requires_grad=True), square.astype(">f4"), np.False_, 0)
        writer.step(2.0, np.float16(2), square.tolist(), torch.tensor(True), priority=torch.tensor(2.0))
    (episode,) = table.episodes()
    assert_same(episode.observations, np.array([square.T, square, square]))
    assert (episode.actions.tolist(), episode.rewards.tolist(), episode.terminated) == ([1, 2], [1, 2], True)
    table.update_priorities(torch.tensor([0, 1]), torch.tensor([[0.0], [1.0]], requires_grad=True))
    assert set(table.sample(50).action) == {2}


def test_a_tuple_of_steps_is_read_as_steps_or_refused(client):
    pair = Tuple([Discrete(9), Discrete(9)])
    table = client.table("t", pair, Dict(move=Discrete(9)))
    table.add_episode(((1, 2), (3, 4), (5, 6)), ({"move": 7}, {"move": 8}), (0, 0))
    table.add_episode([np.array([1, 3, 5]), np.array([2, 4, 6])], {"move": [7, 8]}, (0, 0))
    with pytest.raises(autoeg.InvalidInput, match="can be read two ways"):
        table.add_episode(((1, 2), (3, 4)), [{"move": 7}], [0])
    stored = [[column.tolist() for column in episode.observations] for episode in table.episodes()]
    assert stored == [[[1, 3, 5], [2, 4, 6]]] * 2


def test_float64_rewards_are_stored_exactly(client):
    table = new_table(client, reward_dtype="float64")
    table.add_episode([0, 1], [0], [0.1])
    assert next(table.episodes()).rewards.tolist() == [0.1]
    assert table.sample(1).reward == np.float32(0.1)


def test_plain_images_are_stored_small(client):
    table = client.table("t", Box(0, 255, (84, 84, 4), np.uint8), Discrete(2))
    frames = np.zeros((21, 84, 84, 4), np.uint8)
    frames[np.arange(21), np.arange(21)] = 255
    table.add_episode(frames, np.zeros(20), np.zeros(20))
    assert table.stats().bytes < frames.nbytes / 50
    assert_same(next(table.episodes()).observations, frames)


def test_stacks_are_those_of_gymnasiums_wrapper(client):
    table = new_table(client)
    env = FrameStackObservation(autoeg.Record(Counter(length=5), table), 3)
    stacks = [env.reset()[0], *(env.step(0)[0] for _ in range(5))]
    env.close()
    (episode,) = table.sample_episodes(1, stack=3)
    assert_same(
        (episode.observation, episode.next_observation), (np.array(stacks[:-1]), np.array(stacks[1:]))
    )
