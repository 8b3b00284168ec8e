import json

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from gymnasium.spaces import Box, Dict

import autoeg
from autoeg.policy import Policy

TENSORS = {
    "observation.mean": np.float64([1, 0]),
    "observation.scale": np.float64([2, 1]),
    "layers.0.weight": np.float32([[1, 0], [0, -1]]),
    "layers.0.bias": np.float32([0, 0]),
    "layers.1.weight": np.float32([[0.5, 4]]),
    "layers.1.bias": np.float32([-1]),
    "action.low": np.float32([10]),
    "action.high": np.float32([14]),
}


def written(tensors=None, **description):
    """A policy as an outside learner writes it, from the format's page alone."""
    tensors = {name: value for name, value in (TENSORS | (tensors or {})).items() if value is not None}
    metadata = {"autoeg.policy": json.dumps({"format": 1, "layers": 2} | description)}
    return safetensors.numpy.save(tensors, metadata)


@pytest.mark.parametrize(
    ("description", "observation", "before_tanh"),
    [
        ({}, np.array([3.0, 1.0]), 0.5 * 4 - 1),
        ({"observation_clip": 3}, np.array([3.0, 1.0]), 0.5 * 3 - 1),
        ({"activation": "tanh"}, np.array([3.0, 1.0]), 0.5 * np.tanh(4) + 4 * np.tanh(-1) - 1),
        ({"observation_keys": ["b", "a"]}, {"a": np.array([1.0]), "b": np.array([3.0]), "c": 9}, 0.5 * 4 - 1),
    ],
)
def test_actions_worked_by_hand_survive_a_round_trip(description, observation, before_tanh):
    policy = Policy.from_bytes(written(**description))
    for copy in (policy, Policy.from_bytes(policy.to_bytes())):
        assert copy.act(observation).tolist() == pytest.approx([12 + 2 * np.tanh(before_tanh)])
        assert copy.act(observation).dtype == np.float32


def test_transposed_weights_are_written_as_they_read():
    base = Policy.from_bytes(written())
    weight = np.float32([[1, 2], [3, 4]]).T
    policy = Policy(((weight, base.layers[0][1]), base.layers[1]), base.standardiser, base.bounds)
    assert Policy.from_bytes(policy.to_bytes()).layers[0][0].tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a whole safetensors file"),
        (written()[:-3], "not a whole safetensors file"),
        (safetensors.numpy.save(TENSORS), 'lacks the metadata "autoeg.policy"'),
        (safetensors.numpy.save(TENSORS, {"autoeg.policy": "[1"}), "lacks the metadata"),
        (safetensors.torch.save({"a": torch.ones(1, dtype=torch.bfloat16)}), "Save them as float32"),
        (written(format=2), "format 2"),
        (written(activation="gelu"), "activation"),
        (written(layers=3), '"layers.2.weight" is missing'),
        (written({"log_std": np.float32([0])}), '"log_std" is not part'),
        (written({"action.low": None}), '"action.low" is missing'),
        (written({"layers.1.weight": np.float32([[1], [2]])}), r"shape \(2, 1\), but must have \(1, 2\)"),
        (written({"layers.0.bias": np.float32([0, np.nan])}), '"layers.0.bias" must hold finite floats'),
        (written({"action.low": np.int64([10])}), "finite floats"),
        (written({"action.low": np.float32([20])}), "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_policy_is_refused_with_its_cause(data, cause):
    with pytest.raises(autoeg.InvalidInput, match=cause):
        Policy.from_bytes(data)


def test_a_policy_for_another_task_is_refused():
    policy, actions = Policy.from_bytes(written()), Box(10, 14, (1,))
    policy.check_fits(Box(0, 1, (2,)), actions)
    with pytest.raises(autoeg.InvalidInput, match="reads 2 numbers, but the task gives 3"):
        policy.check_fits(Box(0, 1, (3,)), actions)
    with pytest.raises(autoeg.InvalidInput, match=r"the task's from \[-1.0\]"):
        policy.check_fits(Box(0, 1, (2,)), Box(-1, 1, (1,)))
    keyed = Policy.from_bytes(written(observation_keys=["a", "b"]))
    keyed.check_fits(Dict(dict.fromkeys("abc", Box(0, 1, (1,)))), actions)
    with pytest.raises(autoeg.InvalidInput, match="keys"):
        keyed.check_fits(Dict(a=Box(0, 1, (2,))), actions)
