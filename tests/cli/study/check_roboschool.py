"""Run by hand, with ROBOSCHOOL_PYTHON set as docs/replication.md shows."""

import pytest

from autoeg import envs
from autoeg_cli.study.grid import read_study
from tests.cli.study.test_tasks import HOPPER, STUDIES, rewards_of, study_tasks  # noqa: F401


def test_a_seed_repeats():
    with envs.make(HOPPER) as one, envs.make(HOPPER) as other:
        assert rewards_of(one, 1) == rewards_of(other, 1)
        assert rewards_of(one, 1) != rewards_of(other, 2)


@pytest.mark.parametrize("task", sorted({run.task for run in read_study(STUDIES / "table-1.toml").runs}))
def test_each_task_ends_by_a_fall(task):
    with envs.make(task) as env:
        assert 1 < len(rewards_of(env, 1)) < 1000
