"""Bad input gets an error that names its cause, changes nothing, and disturbs no other client."""

from functools import reduce
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple

import autoeg
from autoeg import limits
from autoeg.client.transport import SERVICE, GrpcTransport
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay.server import ReplayServer
from tests.support.numbered import NUMBER

SPACES = Box(-1, 1, (2,)), Discrete(3)
NAN, INF = float("nan"), float("inf")
SEEN = np.zeros(2, np.float32)


@pytest.fixture(scope="module")
def server():
    with ReplayServer(":memory:", port=0, http_port=0) as server:
        yield server


@pytest.fixture
def scene(server):
    """A writer inside an episode, and another client inside its own. Both finish them after the test."""
    with autoeg.connect(server.address, timeout=120) as client, autoeg.connect(server.address) as other:
        table = client.table("t", *SPACES, capacity=100, sampler="prioritized")
        writers = table.writer(), other.table("t").writer(timeout=120)
        for writer in writers:
            writer.reset([0, 0])
            writer.step(1, 1.0, [1, 1])
            writer.flush()
        before = table.stats()
        try:
            yield SimpleNamespace(client=client, table=table, writer=writers[0], address=server.address)
            writers[0].flush()
            assert table.stats() == before and client.tables() == ["t"]
            for writer in writers:
                writer.step(2, 2.0, [2, 2], terminated=True)
                writer.close()
            assert [e.observations[:, 0].tolist() for e in table.episodes(partial=True)] == [[0, 1, 2]] * 2
            assert (table.sample(64).weight == 1).all()
        finally:
            table.delete()


def step(**changes):
    return lambda s: s.writer.step(**{"action": 0, "reward": 0.0, "next_observation": SEEN} | changes)


def episode(**changes):
    whole = {"observations": np.zeros((3, 2)), "actions": [0, 1], "rewards": [0, 0]}
    return lambda s: s.table.add_episode(**whole | changes)


def create(name="new", observation_space=NUMBER, **settings):
    return lambda s: s.client.table(name, observation_space, NUMBER, **settings)


def sample(batch_size=1, **options):
    return lambda s: s.table.sample(batch_size, **options)


def priorities(ids, values):
    return lambda s: s.table.update_priorities(ids, values)


WRONG_STEPS = [
    (step(next_observation=np.zeros(3, np.float32)), r"observation has shape \(3,\), but .* \(2,\)"),
    (step(next_observation=np.zeros((1, 2), np.float32)), r"observation has shape \(1, 2\)"),
    (step(next_observation=(SEEN, {})), "observation is not an array of numbers"),
    (step(next_observation=None), "observation is not an array of numbers"),
    (step(next_observation=["1", "2"]), "observation is not an array of numbers"),
    (step(next_observation=[1j, 0]), "observation is not an array of numbers"),
    (step(next_observation=np.float32([0, NAN])), "observation holds NaN"),
    (step(next_observation=np.float32([-INF, 0])), "observation holds NaN, infinity"),
    (step(next_observation=[1e39, 0]), "too large for float32"),
    (step(action=3), "action holds 3, outside 0 to 2"),
    (step(action=0.5), "action holds 0.5, which is no int64"),
    (step(action=NAN), "action holds nan"),
    (step(action=2**70), "action is not an array of numbers"),
    (step(reward=NAN), "reward holds NaN"),
    (step(reward=INF), "reward holds NaN, infinity"),
    (step(reward=1e39), "too large for float32"),
    (step(reward=[1, 2]), r"reward has shape \(2,\)"),
    (step(reward="1"), "reward is not an array of numbers"),
    (step(terminated={}), "terminated or truncated is not an array"),
    (step(truncated=2), "terminated or truncated holds 2"),
    (step(priority=-1), "priority holds -1"),
    (step(priority=NAN), "priority holds NaN"),
    (step(extras={"cost": 1}), r"extras has the keys \['cost'\]"),
    (step(extras=np.ones(2)), "extras has type ndarray"),
    (step(lane=1), "no episode is open"),
    (lambda s: s.writer.reset((SEEN, {})), "observation is not an array of numbers"),
    (lambda s: s.writer.reset([NAN, 0]), "observation holds NaN"),
    (lambda s: s.writer.reset(SEEN, lane=limits.MAX_LANES), "lane is 65536"),
    (lambda s: s.writer.reset(SEEN, policy_version=-1), "policy_version is -1"),
    (episode(observations=np.zeros((2, 2))), "observation has 2 rows, not 3"),
    (episode(observations=[[0, 0], [0], [0, 0]]), "observation is not an array"),
    (episode(rewards=[0, NAN]), "reward holds NaN"),
    (episode(rewards=[]), "one or more rewards"),
    (episode(rewards=np.array(1.0)), "one or more rewards"),
    (episode(actions=[0, -1]), "action holds -1"),
    (episode(priorities=[1, -1]), "priority holds -1"),
    (episode(terminated=[False, True]), r"terminated or truncated has shape \(2,\)"),
    (episode(terminated=np.array([False, True])), r"terminated or truncated has shape \(2,\)"),
    (episode(extras=np.ones(2)), "extras has type ndarray"),
    (episode(truncated=False), "a whole episode ends"),
]
WRONG_READS = [
    (priorities([0, 1], [5, -1]), "priority holds -1"),
    (priorities([0, 1], [5, NAN]), "priority holds NaN"),
    (priorities([0, 1], [5, INF]), "priority holds NaN, infinity"),
    (priorities([0, 1], [5]), r"priorities of shape \(1,\) for ids of shape \(2,\)"),
    (priorities([0, 1], [5, [1]]), "priorit.* not an array"),
    (priorities([0.5], [5]), "ids holds 0.5"),
    (lambda s: s.table.update_priorities(*np.ones((2, 3_000_000), np.int8)), "past the limit"),
    (sample(0), "batch_size is 0"),
    (sample(2.5), "batch_size is 2.5"),
    (sample(limits.MAX_SAMPLED_STEPS + 1), "batch_size is 4194305.*4194304"),
    (sample(2**21, n_step=3), "past the limit of 4,194,304 steps"),
    (sample(2**20, stack=256), "past the limit of .* 536,870,912 bytes"),
    (sample(n_step=limits.MAX_WINDOW + 1), "n_step is 4097"),
    (sample(gamma=NAN), "gamma is nan"),
    (sample(seed=-1), "seed is -1"),
    (sample(synthetic=1.5), "synthetic is 1.5"),
    (sample(nstep=3), 'did you mean "n_step"'),
    (sample(timeout=-1), "timeout is -1"),
    (sample(tolerance=0.1), "tolerance needs a table with a declared rule"),
    (lambda s: s.table.sample_sequences(1, length=101), "capacity of 100"),
    (lambda s: s.table.batches(1, prefetch=None), "prefetch is None"),
    (lambda s: s.table.batches(1, timeout=-1), "timeout is -1"),
    (lambda s: s.table.writer(timeout=-1), "timeout is -1"),
    (lambda s: s.table.writer(flush_seconds=None), "flush_seconds is None"),
    (lambda s: list(s.table.episodes(after=-1)), "after is -1"),
    (lambda s: s.table.publish_policy("text"), "a policy is bytes"),
    (lambda s: s.table.publish_policy(bytes(limits.MAX_POLICY_BYTES + 1)), "past the limit of 62,914,560"),
]
ODD_NAMES = "", "a b", "../t", "a/b", "{t}", "t*", "t:1", "t\n", "t\0", "-t", ".", "é", "\ud800", "t" * 129, 7
WRONG_TABLES = [
    *((create(name), "table name .* is not allowed") for name in ODD_NAMES),
    (create(capacity=0), "capacity is 0"),
    (create(capacity=limits.MAX_CAPACITY + 1), "capacity is 1000000001.*1000000000"),
    (create(capacity_bytes=3), "less than one step"),
    (create(capcity=5), 'did you mean "capacity"'),
    (create(sampler="best"), "sampler is 'best'.*'prioritized'"),
    (create(alpha=0.5), 'alpha needs sampler="prioritized"'),
    (create(samples_per_insert=NAN), "samples_per_insert is nan"),
    (create(extras={"cost": float}), "give a dict of spaces"),
    (create(observation_space=Text(5)), "cannot store Text"),
    (create(observation_space=(17,)), r"cannot store \(17,\)"),
    (create(observation_space=Dict({})), "observation space is empty"),
    (create(observation_space=Dict({"../x": NUMBER})), "has the key '../x'"),
    (create(observation_space=Tuple([NUMBER] * 257)), "limit of 256 fields"),
    (create(observation_space=reduce(lambda s, _: Tuple([s]), range(17), NUMBER)), "limit of 16 levels"),
    (create(observation_space=reduce(lambda s, _: Tuple([s]), range(200), NUMBER)), "limit of 16 levels"),
    (create(observation_space=Box(0, 1, (2**24 + 1,), np.uint8)), "past the limit of 16,777,216"),
    (create(observation_space=Box(0, 1, (32, 32), np.uint8), capacity=10**8), "limit of 50,000,000 images"),
    (create(observation_space=Box(0, 1, (2**20,)), capacity=10**9), "do not fit in replay's memory"),
    (lambda s: s.table.configure(samples_per_insert=-1), "samples_per_insert is -1"),
    (lambda _: autoeg.connect(7400), "the address is 7400"),
    (lambda _: autoeg.connect("http://localhost:7400"), "write HOST:PORT"),
]


def cases(rows):
    return pytest.mark.parametrize(("call", "cause"), rows, ids=[cause for _, cause in rows])


@cases(WRONG_STEPS + WRONG_READS + WRONG_TABLES)
def test_through_the_client(scene, call, cause):
    with pytest.raises(autoeg.InvalidInput, match=cause):
        call(scene)


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_a_step_after_the_end(client, ending):
    table = client.table("t", *SPACES)
    with table.writer() as writer:
        writer.reset(SEEN)
        writer.step(0, 0, SEEN, **{ending: True})
        with pytest.raises(autoeg.InvalidInput, match="again after each ending"):
            writer.step(0, 0, SEEN)
    assert table.stats().steps == 1


def write(chunks=({"length": 1},), request=(), **changes):
    """What a client in another language might send."""
    steps = min(sum(chunk["length"] for chunk in chunks), 1000)
    arrays = {"first_observation": np.tile(SEEN, len(chunks)), "next_observation": np.tile(SEEN, steps)}
    arrays |= {"action": np.zeros(steps, np.int64), "reward": np.zeros(steps, np.float32)} | changes
    columns = [{"name": name, "data": data.tobytes()} for name, data in arrays.items() if data is not None]
    header = {"table": {"name": "t"}, "writer": "w", "sequence": 1} | dict(request)
    return "Write", pb.WriteRequest(**header, chunks=chunks, columns=columns)


def raw_priorities(values, ids=(0, 1)):
    update = {"ids": np.int64(ids).tobytes(), "values": np.float32(values).tobytes()}
    return "UpdatePriorities", pb.UpdatePrioritiesRequest(table={"name": "t"}, priorities=update)


def raw_table(name="new", settings="", **space):
    box = {"kind": "box", "dtype": "float32"}
    schema = {"observation": box | space, "action": box}
    return "OpenTable", pb.OpenTableRequest(table={"name": name}, schema=schema, settings_json=settings)


@cases(
    [
        (write(reward=np.float32([NAN])), "reward holds NaN"),
        (write(next_observation=np.float32([0, INF])), "observation holds NaN, infinity"),
        (write(next_observation=np.zeros(2)), "next_observation has 16 bytes, but float32"),
        (write(action=np.int64([3])), "action holds 3"),
        (write(action=None), "a write has the columns"),
        (write(mass=np.float32([1])), "a write has the columns"),
        (write(priority=np.float32([-1])), "a priority is negative"),
        (write([{"length": 0}]), "a chunk is empty"),
        (write([{"length": 101}]), "larger than the table"),
        (write([{"length": 2**30}]), "past the limit of 268,435,456"),
        (write([{"length": 1}, {"length": 1, "offset": 5}]), "starts at step 5 .* has 1 steps"),
        (write([{"length": 1, "terminated": True}, {"length": 1, "offset": 1}]), "has no open episode"),
        (write([{"length": 1, "offset": 1}]), "starts at step 1 .* has no open episode"),
        (write(request={"sequence": 0}), "count from 1"),
        (write(request={"writer": "a:b"}), "writer name 'a:b'"),
        (write(request={"wait_seconds": NAN}), "wait_seconds is nan"),
        (raw_priorities([5, -1]), "a priority is negative"),
        (raw_priorities([5, NAN]), "a priority is negative, NaN"),
        (raw_priorities([5]), "one float32 value for each int64 id"),
        (("Sample", pb.SampleRequest(table={"name": "t"}, options={"batch_size": 2**31})), "batch_size is"),
        (raw_table("{t}"), "table name .* is not allowed"),
        (raw_table(settings="[" * 5000), "settings_json is not JSON"),
        (raw_table(settings='{"capacity": 1e10}'), "capacity is"),
        (raw_table(shape=[2**32 - 1] * 3), "past the limit"),
        (raw_table(dtype="object"), "cannot store 'object'"),
    ]
)
def test_on_the_wire(scene, call, cause):
    method, request = call
    transport = GrpcTransport(scene.address, None, None)
    with pytest.raises(autoeg.InvalidInput, match=cause):
        transport.write_stream().send(request) if method == "Write" else transport.call(method, request, 120)
    transport.close()


@pytest.mark.parametrize(
    ("size", "status", "cause"),
    [
        (9, "INVALID_ARGUMENT", "the message is no Sample request"),
        (limits.MAX_REQUEST_BYTES + 1, "RESOURCE_EXHAUSTED", "67108865 vs. 67108864"),
    ],
)
def test_a_message_that_is_garbage_or_too_large(scene, size, status, cause):
    channel = grpc.insecure_channel(scene.address, [("grpc.enable_http_proxy", 0)])
    with channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary(f"/{SERVICE.full_name}/Sample")(b"\xff" * size, timeout=120)
    assert refusal.value.code().name == status and cause in refusal.value.details()
