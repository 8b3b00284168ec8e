"""Real failovers, under Sentinel and in a cluster."""

import pytest

from autoeg.journal import part_of, redis_store
from tests.faults.scribes import Scribe, open_table, stored_episodes, stored_steps
from tests.support.redis_server import cluster_group, sentinel_group
from tests.support.restarts import Restartable
from tests.support.running import eventually

PASSWORD = "hunter2"


@pytest.fixture(params=[sentinel_group, cluster_group])
def group(request, tmp_path):
    with request.param(tmp_path, PASSWORD) as group:
        yield group


def test_a_failover_loses_no_acknowledged_step_unless_replicas_is_0(group, caplog, monkeypatch):
    safe_url, risky_url = part_of(group.url, "safe"), part_of(group.url, "risky") + "&replicas=0"
    with Restartable(safe_url) as safe, Restartable(risky_url) as risky:
        tables = [open_table(replay.client) for replay in (safe, risky)]
        careful, hasty = (Scribe(table, lanes=3).write(60).flush() for table in tables)
        replicated = stored_steps(tables[1])
        eventually(group.primary.replicas)

        monkeypatch.setattr(redis_store, "REPLICA_SECONDS", 0.5)
        # The replica falls behind. Frozen alone, it would still find the writes in its socket.
        with group.replica.frozen():
            group.primary.client.execute_command("CLIENT", "KILL", "TYPE", "replica")
            hasty.write(60).flush()
            tables[1].publish_policy(b"policy")
            lost_ids = {episode.id for episode in tables[1].episodes(partial=True)}
            careful.write(60)
            assert "0 of 1 replicas confirmed" in eventually(safe.service.tables.problem)
            assert careful.writer.acknowledged == 60
            group.primary.kill()
        group.await_failover()

        hasty.write(60).writer.close()
        assert sorted(stored_steps(tables[1])) == sorted(replicated + hasty.steps[120:])
        assert "its store lost the last 60 acknowledged steps" in caplog.text
        written = [repr(episode)[1:-1] for episode in hasty.episodes]
        for episode, steps in zip(tables[1].episodes(partial=True), stored_episodes(tables[1]), strict=True):
            assert any(repr(steps)[1:-1] in whole for whole in written), "two episodes were spliced"
            assert steps[0] in replicated or episode.id not in lost_ids, "an id was used again"
            assert all((step in replicated) == (steps[0] in replicated) for step in steps)
        assert tables[1].policy().data == b"policy"

        # The new primary has no replica until the old one is back.
        assert careful.writer.acknowledged == 60
        group.primary.start()
        careful.write(60).writer.close()
        assert sorted(stored_episodes(tables[0])) == sorted(careful.episodes)

        monkeypatch.undo()
        for replay, table in zip((safe, risky), tables, strict=True):
            before = stored_episodes(table)
            replay.restart()
            assert stored_episodes(table) == before and table.stats().durable
    assert PASSWORD not in caplog.text
