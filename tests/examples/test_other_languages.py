"""A client written from docs/other-languages.md alone, with the proto's messages and `struct`."""

import re
import struct

import cramjam
import grpc
import numpy as np

import autoeg
from autoeg.v1 import replay_pb2 as pb
from tests.support.pages import ROOT

PATH = "/autoeg.v1.ReplayService/"
SIDE = 32


def raw_frames(*shades):
    return b"".join(struct.pack("<I", SIDE**2) + bytes([shade]) * SIDE**2 for shade in shades)


def images_of(column):
    data = column.data
    while data:
        (count,) = struct.unpack_from("<I", data)
        body, data = data[4 : 4 + count], data[4 + count :]
        raw = count == column.image_bytes
        yield raw, body if raw else bytes(cramjam.lz4.decompress_block(body, output_len=column.image_bytes))


def test_the_documented_encoding_writes_and_reads_dicts_images_and_split_episodes(server):
    page = (ROOT / "docs/other-languages.md").read_text()
    documented = bytes.fromhex(re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
    parts = [
        pb.Space(kind="box", key="camera", dtype="uint8", shape=[SIDE, SIDE]),
        pb.Space(kind="box", key="place", dtype="float32", shape=[2]),
    ]
    switches = pb.Space(kind="tuple", children=[pb.Space(kind="multi_binary", dtype="int8", shape=[2])])
    schema = pb.Schema(observation=pb.Space(kind="dict", children=parts), action=switches)

    with grpc.insecure_channel(server.address) as channel, autoeg.connect(server.address) as client:

        def call(method, request, answer):
            return answer.FromString(channel.unary_unary(PATH + method)(request.SerializeToString()))

        opening = pb.OpenTableRequest(table=pb.TableRef(name="by-hand"), schema=schema)
        table = call("OpenTable", opening, pb.OpenTableResponse).spec.table

        def write(sequence, chunk, first_place, places, shades):
            columns = {
                "first_observation/camera": raw_frames(shades[0]),
                "first_observation/place": first_place,
                "next_observation/camera": raw_frames(*shades[1:]),
                "next_observation/place": places,
                "action/0": bytes([0, 1]) * chunk.length,
                "reward": struct.pack("<f", sequence) * chunk.length,
            }
            request = pb.WriteRequest(table=table, writer="by-hand", sequence=sequence, chunks=[chunk])
            request.columns.extend(pb.Column(name=name, data=data) for name, data in columns.items())
            return request.SerializeToString()

        first = write(1, pb.Chunk(length=2), bytes(8), documented, [0, 1, 2])
        second = write(2, pb.Chunk(offset=2, length=1, truncated=True), documented[8:], bytes(8), [2, 3])
        assert len(list(channel.stream_stream(PATH + "Write")(iter([first, second, second])))) == 3

        ours = client.table("by-hand")
        (episode,) = ours.episodes()
        assert episode.observations["place"].tolist() == [[0, 0], [1, 2], [3, -4], [0, 0]]
        assert episode.observations["camera"][:, 5, 5].tolist() == [0, 1, 2, 3]
        assert (episode.actions[0].tolist(), episode.rewards.tolist()) == ([[0, 1]] * 3, [1, 1, 2])

        ours.add_episode(episode.observations, episode.actions, episode.rewards)  # Python compresses.
        request = pb.SampleRequest(table=table, options=pb.SampleOptions(batch_size=32, seed=0))
        columns = {column.name: column for column in call("Sample", request, pb.SampleResponse).columns}
        were_raw, images = zip(*images_of(columns["observation/camera"]), strict=True)
        assert False in were_raw
        expected = ours.sample(32, seed=0)
        assert b"".join(images) == expected.observation["camera"].tobytes()
        np.testing.assert_equal(struct.unpack("<32q", columns["id"].data), expected.id)
