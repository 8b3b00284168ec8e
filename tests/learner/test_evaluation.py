from contextlib import closing

import pytest

import autoeg
from autoeg_learner import records
from autoeg_learner.evaluation import LONGEST_EPISODE, LocalEvaluator, Trial, evaluate, evaluate_run
from autoeg_learner.evaluator_process import EvaluatorProcess
from tests.support.slide import GOAL_SLIDE, SLIDE, Slide, constant_policy


def test_standing_still_costs_the_opening_distance_at_each_step():
    env = Slide()
    distances = [abs(env.reset(seed=seed)[0][0]) for seed in (3, None)]
    result = LocalEvaluator(SLIDE).evaluate(constant_policy(0), Trial(episodes=2, seed=3))
    assert result.mean_return == pytest.approx(-5 * sum(distances))
    assert result.std_return == pytest.approx(5 * abs(distances[0] - distances[1]))
    assert (result.mean_length, result.success_rate) == (10, None)


def test_success_is_judged_at_the_last_step():
    # This policy passes many goals on its way to the edge, and ends on none.
    policy = constant_policy(0.999, inputs=2, keys=("desired_goal", "observation"))
    assert LocalEvaluator(GOAL_SLIDE).evaluate(policy, Trial(20, 0)).success_rate == 0


def test_an_endless_task_is_cut_short():
    assert evaluate(constant_policy(0), Slide(), Trial(1, 0)).mean_length == LONGEST_EPISODE


def test_the_child_process_gives_the_same_results_and_errors():
    policy, trial = constant_policy(0.2), Trial(3, seed=5, step=7, updates=6)
    with closing(EvaluatorProcess(SLIDE)) as child:
        with pytest.raises(autoeg.InvalidInput, match="reads 4 numbers"):
            child.evaluate(constant_policy(0, inputs=4), trial)
        assert child.evaluate(policy, trial) == LocalEvaluator(SLIDE).evaluate(policy, trial)
    with pytest.raises(autoeg.Error, match="ended with status"):
        child.evaluate(policy, trial)


def test_bad_input_is_named(tmp_path):
    with pytest.raises(autoeg.NotFound, match=r"no policy\.safetensors"):
        evaluate_run(tmp_path, SLIDE)
    (tmp_path / records.POLICY).write_bytes(constant_policy(0).to_bytes())
    with pytest.raises(autoeg.InvalidInput, match="episodes must be 1 or more"):
        evaluate_run(tmp_path, SLIDE, episodes=0)


def test_evaluations_saved_by_a_spreadsheet_are_read_or_refused(tmp_path):
    result, path = (
        LocalEvaluator(SLIDE).evaluate(constant_policy(0), Trial(1, 0)),
        tmp_path / records.EVALUATIONS,
    )
    records.add_evaluation(tmp_path, result)
    text = path.read_text()
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert records.read_evaluations(tmp_path) == [result]
    path.write_text(text.replace(",", ";"))
    with pytest.raises(autoeg.InvalidInput, match="comma-separated"):
        records.add_evaluation(tmp_path, result)
    assert path.read_text() == text.replace(",", ";")
