import numpy as np
import pytest
from pydantic import ValidationError

from autoeg_tutor.horizon import Baseline
from autoeg_tutor.settings import PAPER, TutorSettings
from autoeg_tutor.tutor import TableTutor
from tests.support.tutoring import Shard, Unsaved


def start(seed=0, **settings):
    core = TableTutor(TutorSettings(**settings), seed)
    return core, Shard(Unsaved(core))


def test_the_papers_horizon_step_by_step():
    core, shard = start(**PAPER)
    state = (0.0, 0.0)
    for episode in range(1, 11):
        epsilon = core.decide().epsilon
        next_state = (episode / 20, episode % 6 / 5)
        decision = shard.play(10.0 * episode, synthetic_share=next_state[0], graft_yield=next_state[1])
        last = episode == 10
        expected = (*state, 2 * epsilon - 1, 55.0 if last else 0.0, *next_state, float(last))
        assert core.unsaved[-1] == pytest.approx(expected)
        assert decision.horizon == last
        state = next_state

    assert core.history[-1].mean_return == 55
    horizons = [shard.play(7.0).horizon for _ in range(10)]
    assert horizons == [1] * 9 + [2]
    assert core.unsaved[10][:2] == (0, 0)
    assert core.unsaved[-1].reward == 7


def test_learning_starts_with_the_hundredth_transition():
    core, shard = start()
    before = core.agent.actor.parameters.copy()
    for _ in range(99):
        shard.play()
    assert (core.agent.actor.parameters == before).all()
    shard.play()
    assert (core.agent.actor.parameters != before).any()


def test_the_baseline_by_hand():
    baseline = Baseline()
    # Means 100, 106, 104.2; spreads 0, 20, 18.6.
    assert [baseline.reward(r) for r in (100, 120, 100)] == pytest.approx([0, 1, -6 / 18.6])
    assert baseline.reward(1e9) == 3


def test_a_horizon_pauses_while_nobody_samples():
    core, shard = start()
    for _ in range(30):
        shard.report(shard.outcome())
    assert (core.progress.horizon.episodes, core.decide().version) == (0, 1)
    for _ in range(3):
        shard.play()
    for _ in range(30):
        shard.report(shard.outcome())
    assert (core.progress.horizon.number, core.progress.horizon.episodes) == (0, 3)


@pytest.mark.parametrize("clock", ["policy_version", "rows_sampled"])
def test_only_episodes_that_the_horizons_grafts_could_have_shaped_count(clock):
    core, shard = start()

    def counted(now, *began):
        before = core.progress.horizon.episodes
        shard.rows_sampled += clock == "policy_version"
        setattr(shard, clock, now)
        shard.report(*(shard.outcome(policy_version=version) for version in began))
        return core.progress.horizon.episodes - before

    # The first opens the horizon. The rest of its page ended before any of these grafts was stored.
    assert counted(50, *[50] * 20) == 1
    assert counted(50, 50) == 0
    assert counted(60, 48, 49) == 0
    assert counted(70, 49, 50, 65) == 2


def test_outcomes_of_a_past_horizon_do_not_count():
    core, shard = start(horizon=2)
    shard.play(1.0)
    page = [shard.outcome(total_reward) for total_reward in (3.0, 100.0, 100.0)]
    shard.rows_sampled += 1
    assert shard.report(*page).horizon == 1
    assert (core.progress.mean_return, core.progress.horizon.episodes) == (2, 0)


def test_outcomes_count_once_by_source_and_number():
    core, first = start()
    second = Shard(first.tutor, source="1", table_id="second")
    for shard in first, second:
        shard.play()
        outcome = shard.outcome()
        for _ in range(3):
            shard.rows_sampled += 1
            shard.report(outcome, outcome)
    # The second shard's first episode ended before that shard had a graft of this horizon.
    assert core.progress.horizon.episodes == 3
    assert core.progress.horizon.steps_written == 400


def test_a_tutor_that_lost_its_store_takes_up_the_tables_horizon():
    _, shard = start()
    shard.horizon = 17
    assert shard.play().horizon == 17
    assert [shard.play().horizon for _ in range(10)][-2:] == [17, 18]


def test_a_fixed_epsilon_purges_too():
    _, shard = start(mode="fixed", epsilon=0.7)
    decisions = [shard.play() for _ in range(20)]
    assert {(decision.epsilon, decision.purge) for decision in decisions} == {(0.7, True)}
    assert (decisions[-1].horizon, decisions[-1].version) == (2, 3)


def test_a_schedule_follows_the_steps_written():
    _, shard = start(mode="scheduled", epsilon=0.5, final_epsilon=0.1, schedule_steps=400)
    assert [shard.play().epsilon for _ in range(5)] == pytest.approx([0.4, 0.3, 0.2, 0.1, 0.1])


def test_a_pin_outside_the_range_teaches_nothing():
    core, shard = start()
    core.progress.pin = 40.0
    assert [shard.play() for _ in range(10)][-1].horizon == 1
    assert core.unsaved == []


def toy_run(total_reward, episodes, seed, **settings):
    core, shard = start(seed, **settings)
    rng, epsilons, share = np.random.default_rng(seed), [], 0.0
    for episode in range(episodes):
        epsilons.append(epsilon := core.decide().epsilon)
        share = share * (episode % 10 > 0) + epsilon / 10
        # Returns drift upward, as a learner's do.
        drifting = total_reward(epsilon, rng) + 500 + episode / 2
        shard.play(drifting, synthetic_share=share, graft_yield=rng.binomial(5, epsilon) / 5)
    return np.array(epsilons)


@pytest.mark.parametrize("best", [0.25, 0.75])
def test_it_finds_a_known_best_epsilon(best):
    def total_reward(epsilon, rng):
        return rng.normal(-1000 * (epsilon - best) ** 2, 10)

    runs = [
        toy_run(total_reward, 1200, seed, min_epsilon=0, max_epsilon=1, centring=0) for seed in (10, 11, 12)
    ]
    assert np.mean([epsilons[-400:] for epsilons in runs]) == pytest.approx(best, abs=0.1)


def test_by_default_it_explores_around_three_tenths_when_epsilon_makes_no_difference():
    epsilons = toy_run(lambda _, rng: rng.normal(0, 100), 400, seed=10)
    assert epsilons.min() >= 0.1 and epsilons.max() <= 0.5
    assert epsilons.std() > 0.04
    assert epsilons.mean() == pytest.approx(0.3, abs=0.08)


def test_an_empty_range_is_refused():
    with pytest.raises(ValidationError, match="must be under max_epsilon"):
        TutorSettings(min_epsilon=0.5)
