import numpy as np
import pytest

import autoeg
from autoeg import envs
from autoeg_actor.actor import Actor
from autoeg_actor.exploration import Exploration
from autoeg_actor.settings import ActorSettings
from tests.support.slide import LENGTH, SLIDE, constant_policy, slide_table


def played(client, name, steps, seed=0, warming_up=False, **settings):
    table = slide_table(client, name)
    with table.writer() as writer:
        actor = Actor(ActorSettings(**settings), envs.make(SLIDE), writer, seed)
        actor.use(constant_policy(0.5), table.publish_policy(b"any"))
        ended = [actor.step(warming_up) for _ in range(steps)]
    return ended, list(table.episodes())


def test_what_is_written_is_what_happened(client):
    ended, episodes = played(client, "t", 2 * LENGTH + 1, noise_scale=0)
    assert np.flatnonzero(ended).tolist() == [LENGTH - 1, 2 * LENGTH - 1]
    assert episodes[0].observations[0] != episodes[1].observations[0]
    for episode in episodes:
        assert episode.actions == pytest.approx(13)
        assert episode.observations[1:] == pytest.approx(np.minimum(episode.observations[:-1] + 0.15, 2))
        assert episode.rewards == pytest.approx(-np.abs(episode.observations[1:, 0]))
        assert (episode.terminated, episode.policy_version) == (False, 1)


def test_the_warm_up_ignores_the_policy_and_covers_the_bounds(client):
    _, episodes = played(client, "t", 400, warming_up=True)
    actions = np.concatenate([episode.actions for episode in episodes])
    assert np.quantile(actions, [0, 0.5, 1]) == pytest.approx([10, 12, 14], abs=0.3)


def test_a_seed_fixes_the_steps(client):
    first, again, other = (
        played(client, name, LENGTH, seed)[1][0] for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert first.observations.tolist() == again.observations.tolist() != other.observations.tolist()


def test_a_step_that_the_writer_held_back_is_written_once(client):
    class HeldBackEveryOtherTime:
        def __init__(self, writer):
            self.reset, self.writer, self.calls = writer.reset, writer, 0

        def step(self, *step, extras):
            self.calls += 1
            if self.calls % 2:
                raise autoeg.Timeout("held back")
            self.writer.step(*step, extras=extras)

    table = slide_table(client, "held")
    with table.writer() as writer:
        actor = Actor(ActorSettings(), envs.make(SLIDE), HeldBackEveryOtherTime(writer), seed=0)
        for _ in range(LENGTH):
            with pytest.raises(autoeg.Timeout):
                actor.step(warming_up=True)
            actor.step(warming_up=True)
    _, (unhindered,) = played(client, "free", LENGTH, warming_up=True)
    assert [episode.observations.tolist() for episode in table.episodes()] == [
        unhindered.observations.tolist()
    ]


@pytest.mark.parametrize(
    ("noise", "deviation", "correlation"),
    [("gaussian", 0.2, 0), ("ornstein-uhlenbeck", 0.2 / np.sqrt(1 - 0.85**2), 0.85)],
)
def test_noise_has_its_size_and_memory(noise, deviation, correlation):
    exploration = Exploration(ActorSettings(noise=noise, noise_scale=0.2), 500, np.random.default_rng(0))
    samples = np.array([exploration.around(np.zeros(500)) for _ in range(100)])[50:]
    assert samples.std() == pytest.approx(deviation, rel=0.05)
    assert np.corrcoef(samples[1:].ravel(), samples[:-1].ravel())[0, 1] == pytest.approx(
        correlation, abs=0.03
    )
    exploration.start_episode()
    assert exploration.around(np.zeros(500)).std() == pytest.approx(0.2, rel=0.1)


def test_a_share_of_actions_is_random():
    exploration = Exploration(
        ActorSettings(noise_scale=0, random_action_share=0.3), 1, np.random.default_rng(0)
    )
    assert np.mean([exploration.around(np.zeros(1)) != 0 for _ in range(2000)]) == pytest.approx(
        0.3, abs=0.04
    )
