from autoeg_cli.training.display import Snapshot


def line(steps, running):
    return str(Snapshot(steps, 1000, 100.0, recent_return=None, epsilon=None, grafts=0, running=running))


def test_a_run_that_has_all_its_steps_says_what_it_still_waits_for():
    assert line(400, running=True) == "400/1,000  100 steps/s  0:00:06 left"
    assert line(1000, running=True) == "1,000/1,000  100 steps/s  last updates and evaluation"
    assert line(1000, running=False) == "1,000/1,000  100 steps/s"
