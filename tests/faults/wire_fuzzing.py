"""Sends changed copies of a real client's requests: python -m tests.faults.wire_fuzzing FIRST STOP

Run it with NUMBA_BOUNDSCHECK=1 and a NUMBA_CACHE_DIR of its own, so that a stray index raises.
"""

import functools
import json
import logging
import random
from contextlib import suppress

import numpy as np
from google.protobuf.message import DecodeError
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import autoeg
from autoeg.episodes import Graft, Grafting, Segment
from autoeg.v1 import replay_pb2 as pb
from tests.faults.journal_fuzzing import (
    SETTINGS,
    change_json,
    change_numbers,
    run_seeds,
    serve,
    sound_journal,
    write_two_lanes,
)

REQUESTS = 60
WHOLE = (0, 1, 2, 3, 5, 39, 40, 41, 4097, 2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**62, 2**63, 2**64 - 1)
REAL = (0.0, 0.5, 1.0, -1.0, 1e-320, 1e39, 1e308, float("nan"), float("inf"), float("-inf"))
WORDS = ("", "walker", "a/../b", "\0", "é" * 200, "box", "dict", "tuple", "discrete", "multi_discrete")
WORDS += ("multi_binary", "bool", "uint8", "uint64", "float16", "float64", "object", "priority", "mass")
NESTED = Dict({"a": Tuple([Discrete(3, start=-1), MultiBinary(2)]), "b": MultiDiscrete([2, 5])})


def _use(client):
    table = client.table("walker")
    with table.writer() as writer:
        write_two_lanes(writer, 2)
    with suppress(autoeg.Conflict), table.upload() as upload:  # A full table takes no import.
        image, state = np.zeros((1, 32, 32, 3), np.uint8), np.zeros((1, 2), np.float32)
        parts = {"observation/image": image, "observation/state": state}
        seen = {f"{which}_{name}": values for which in ("first", "next") for name, values in parts.items()}
        upload.add([(0, 1, True, False, False)], {**seen, "action": state[:, :1], "reward": state[:, 0]})
        upload.publish()
    batch = table.sample(3, seed=1)
    if not table.settings.is_queue:
        table.sample_sequences(2, length=2, n_step=3, stack=2, synthetic=0.5, cross_seams=True, seed=1)
        table.sample_episodes(1, seed=1)
        first, *_, last = table.episodes()
        table.add_grafts([Grafting(0, 0.1, 1, [Graft((Segment(first.id, 0, 1), Segment(last.id, 0, 1)))])])
    if table.settings.sampler == "prioritized":
        table.update_priorities(batch.id, [1, 2, 3])
    list(table.episodes(partial=True)), list(table.grafts())
    table.publish_policy(b"policy"), table.policy()
    table.configure(samples_per_insert=None, min_size=1, slack=5.0, grafting=False)
    client.table("other", NESTED, Box(-1, 1, (2,)), capacity=9, sampler="prioritized", alpha=0.5)


def _service_of(client):
    return client._sessions[0].transport._service


@functools.cache
def sound_requests(kind):
    requests = []
    with serve(sound_journal(kind)) as client:
        service = _service_of(client)
        call = service.call

        def record(method, request):
            requests.append((method, type(request).FromString(request.SerializeToString())))
            return call(method, request)

        service.call = record
        _use(client)
    sample = next(request for method, request in requests if method == "Sample")
    return [*requests, ("Weigh", pb.WeighRequest(table=sample.table, options=sample.options))]


def _value(rng, field, old):
    if field.name == "settings_json":
        with suppress(ValueError):
            return json.dumps(change_json(rng, json.loads(old)))
    if isinstance(old, bytes):
        at = rng.randrange(len(old) + 1)
        spoilt = old[:at] + rng.choice([b"\xff", b"\x7f", rng.randbytes(1)]) + old[at + 1 :]
        return rng.choice([b"", old[:at], old * 2, spoilt, spoilt, change_numbers(rng, old)])
    return rng.choice({bool: [not old], int: WHOLE, float: REAL, str: WORDS}[type(old)])


def _change_field(rng, message):
    # A wrong table would end most requests at their first check.
    fields = [field for field in message.DESCRIPTOR.fields if field.name != "table" or rng.random() < 0.1]
    present = [field for field, _ in message.ListFields() if field in fields and field.message_type]
    field = rng.choice(present if present and rng.random() < 0.6 else fields or message.DESCRIPTOR.fields)
    old = getattr(message, field.name)
    if rng.random() < 0.05:
        message.ClearField(field.name)
    elif not hasattr(old, "append"):
        if field.message_type:
            _change_field(rng, old)
        else:
            setattr(message, field.name, _value(rng, field, old))
    elif old and rng.random() < 0.1:
        old.append(rng.choice(old)) if rng.random() < 0.5 else old.pop()
    elif field.message_type:
        _change_field(rng, rng.choice(old) if old else old.add())
    else:
        old[-1:] = [rng.choice(WHOLE)]


def mutant(rng, sound):
    request = type(sound).FromString(sound.SerializeToString())
    if isinstance(request, pb.WriteRequest) and rng.random() < 0.7:
        request.writer, request.sequence = f"w{rng.randrange(9)}", rng.randrange(1, 99)
    if isinstance(request, pb.OpenTableRequest) and request.HasField("schema"):
        request.table.name = f"t{rng.randrange(999)}"
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        # What protobuf itself refuses never reaches the service.
        with suppress(ValueError, DecodeError):
            if rng.random() < 0.9:
                _change_field(rng, request)
            else:
                data = bytearray(request.SerializeToString() or b"\0")
                data[rng.randrange(len(data))] = rng.randrange(256)
                request = type(sound).FromString(bytes(data))
    if 0 < getattr(request, "wait_seconds", 0) <= 60:
        request.wait_seconds = 0
    return request


def _contents(service):
    """All that the table holds, as its readers are told."""
    table = pb.TableRef(name="walker")
    asked = {
        "OpenTable": pb.OpenTableRequest(table=table),
        "ListEpisodes": pb.ListEpisodesRequest(table=table, data=True, partial=True),
        "ListGrafts": pb.ListGraftsRequest(table=table),
        "GetPolicy": pb.GetPolicyRequest(table=table),
    }
    return [service.call(method, request) for method, request in asked.items()]


def exercise(seed):
    """Each request is served, or refused by name with nothing changed. What is served can be reloaded."""
    rng, kind, outcomes = random.Random(seed), seed % len(SETTINGS), []
    with serve(sound_journal(kind)) as client:
        service = _service_of(client)
        held = _contents(service)
        for method, sound in rng.choices(sound_requests(kind), k=REQUESTS):
            try:
                service.call(method, mutant(rng, sound))
            except autoeg.Error as error:
                assert type(error) not in (autoeg.Error, autoeg.JournalDamaged, autoeg.Unavailable), error
                assert _contents(service) == held, f"a refused request changed the table: {error}"
                outcomes.append("refused")
            else:
                held = _contents(service)
                outcomes.append("served")
        for name in client.tables():
            committer = service.tables.get(name).committer
            with committer.turn():
                committer.must_reload = True
            with committer.turn():
                client.table(name).stats()
        assert _contents(service) == held, "the journal gives another table than the memory held"
        for episode in client.table("walker").episodes(partial=True):
            values = episode.observations["state"], episode.actions, episode.rewards, episode.total_reward
            assert all(np.isfinite(part).all() for part in values)
    return outcomes


if __name__ == "__main__":
    logging.disable()
    run_seeds(exercise)
