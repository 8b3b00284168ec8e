"""Reading a table without sampling it: its numbers and its episodes."""

import numpy as np

from autoeg import columns
from autoeg.errors import InvalidInput
from autoeg.fields import Array
from autoeg.limits import MAX_REPLY_BYTES, MIB
from autoeg.options import TableSettings
from autoeg.stats import Stats
from autoeg.v1 import replay_pb2 as pb
from autoeg_replay import kernels
from autoeg_replay.contents import Contents
from autoeg_replay.rows import ranges

PAGE_BYTES = 2 * MIB


def stats(contents: Contents, durable: bool) -> Stats:
    steps, counts, limiter, policy = contents.steps, contents.counts, contents.limiter, contents.policy
    return Stats(
        name=contents.spec.table.name,
        table_id=contents.spec.table.id,
        grafting=contents.settings.grafting and not contents.settings.is_queue,
        steps=steps.count,
        episodes=steps.ended,
        grafts=contents.grafts.count,
        graft_steps=contents.grafts.steps,
        bytes=steps.nbytes,
        capacity=contents.settings.capacity,
        steps_written=counts.steps_written,
        steps_unpaced=counts.steps_unpaced,
        episodes_finished=counts.episodes_finished,
        oldest_episode=steps.oldest_whole(counts.episodes_started + 1),
        grafts_made=counts.grafts_made,
        graft_cursor=counts.graft_cursor,
        horizon=counts.horizon,
        epsilon=counts.epsilon,
        rows_sampled=limiter.usage.rows_sampled,
        rows_synthetic=limiter.usage.rows_synthetic,
        rows_paced=limiter.usage.rows_paced,
        credit=limiter.usage.credit,
        waiting_writers=limiter.waiting_writers,
        waiting_readers=limiter.waiting_readers,
        policy_version=policy.version,
        policy_lag=counts.steps_written - policy.step if policy.version else 0,
        durable=durable,
    )


def fill_ratio(stats: Stats, settings: TableSettings) -> float:
    """How near the table is to the first of its limits."""
    by_bytes = stats.bytes / settings.capacity_bytes if settings.capacity_bytes else 0.0
    return max(stats.steps / stats.capacity, by_bytes)


def grafter_lag(stats: Stats) -> int | None:
    return stats.episodes_finished - stats.graft_cursor if stats.grafting else None


def episode_rows(contents: Contents, after: int, limit: int, partial: bool) -> Array:
    if not partial:
        return contents.steps.whole_rows(after, limit)
    ids = contents.steps.episodes["id"]
    rows = np.flatnonzero(ids > min(after, 2**62))
    if len(rows) > limit:
        rows = rows[np.argpartition(ids[rows], limit - 1)[:limit]]
    return rows[np.argsort(ids[rows])]


def episode_page(contents: Contents, rows: Array, data: bool) -> pb.ListEpisodesResponse:
    steps, schema, page = contents.steps, contents.schema, pb.ListEpisodesResponse()
    episodes = steps.episodes[rows]
    lengths = episodes["stop"] - episodes["start"]
    if contents.settings.sampler == "lifo":
        # These may have lost their newest steps, which their totals count only until a restart.
        cut = episodes["ending"] == 0
        firsts = (episodes["base"] + episodes["start"] + 1)[cut]
        episodes["total_reward"][cut] = kernels.sum_runs(
            steps.paths, steps.columns["reward"], firsts, lengths[cut]
        )
        episodes["end_step"][cut] = 0
    if data and len(rows):
        sizes = np.cumsum(lengths) * schema.step_bytes
        if lengths[0] * steps.nbytes // steps.count > 2 * MAX_REPLY_BYTES:
            raise InvalidInput(
                f"episode {episodes['id'][0]} is past the limit of {2 * MAX_REPLY_BYTES:,} bytes"
            )
        count = max(1, int(np.searchsorted(sizes, PAGE_BYTES, "right")))
        rows, episodes, lengths = rows[:count], episodes[:count], lengths[:count]
        seen = steps.paths[ranges(episodes["base"] + episodes["start"], lengths + 1)]
        slots = steps.slots_of_episodes(rows)
        fields = {field.name: field for field in schema.fields}
        arrays = {
            name: steps.columns[name].take(seen if field.role == "observation" else slots, axis=0)
            for name, field in fields.items()
        }
        columns.encode(page, arrays, fields)
    for (
        _,
        start,
        stop,
        ending,
        _,
        episode,
        number,
        end_step,
        policy_version,
        total_reward,
    ) in episodes.tolist():
        page.episodes.add(
            id=episode,
            number=number,
            length=stop - start,
            total_reward=total_reward,
            terminated=bool(ending & kernels.TERMINATED),
            truncated=bool(ending & kernels.TRUNCATED),
            end_step=end_step,
            policy_version=policy_version,
            evicted=start,
        )
    return page
