import pytest

from autoeg import InvalidInput
from autoeg_cli.study.grid import read_study

HEAD = 'tasks = ["A-v0", "B-v0"]\nseeds = [1, 2]\n'


def study_of(tmp_path, text):
    path = tmp_path / "trial.toml"
    path.write_bytes(text.encode())
    return read_study(path)


def test_an_arm_wins_over_a_task_over_the_shared_settings(tmp_path):
    study = study_of(
        tmp_path,
        f"\ufeff{HEAD}[settings]\r\nsteps = 10\nlearner.tau = 0.1\n"
        '[task_settings."B-v0"]\nsteps = 20\nlearner.tau = 0.2\n'
        '[arms.plain]\n[arms."quick one".learner]\ntau = 0.3\n',
    )
    assert study.title == "trial"
    assert [run.seed for run in study.runs] == [1] * 4 + [2] * 4
    assert [(str(run.place), run.values["steps"], run.values["learner.tau"]) for run in study.runs[:4]] == [
        ("a-v0/plain/seed-1", 10, 0.1),
        ("a-v0/quick-one/seed-1", 10, 0.3),
        ("b-v0/plain/seed-1", 20, 0.2),
        ("b-v0/quick-one/seed-1", 20, 0.3),
    ]


def test_a_task_can_take_fewer_seeds(tmp_path):
    study = study_of(tmp_path, f"{HEAD}task_seeds.B-v0 = [2]\n[arms.a]")
    assert [(run.task, run.seed) for run in study.runs] == [("A-v0", 1), ("A-v0", 2), ("B-v0", 2)]


def test_no_name_leaves_the_studys_folder(tmp_path):
    study = study_of(tmp_path, 'tasks = ["../../A"]\nseeds = [0]\n[arms.".."]\n[arms."/etc/x"]\n')
    assert [str(run.place) for run in study.runs] == ["a/-/seed-0", "a/etc-x/seed-0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD, "no arms"),
        (f"[arms.a]\n{HEAD}", "no tasks at its top level"),
        (f'{HEAD}basline = "a"\n[arms.a]', 'did you mean "baseline"'),
        (f"{HEAD}steps = 5\n[arms.a]", r"steps belongs under \[settings\]"),
        (f'{HEAD}baseline = "b"\n[arms.a]', "the arms are"),
        (f"{HEAD}[arms.a]\nlearner.gama = 1", "arm 'a': unknown setting 'learner.gama'. Did you mean"),
        (f"{HEAD}[arms.a]\nlearner.tau = 2", "arm 'a': learner.tau = 2"),
        (f"{HEAD}[arms.a]\nseed = 2", "cannot set seed"),
        (f'{HEAD}[arms.a]\n[task_settings."C-v0"]', "the tasks are"),
        (f"{HEAD}task_seeds.C-v0 = [1]\n[arms.a]", "task_seeds names 'C-v0'"),
        (f"{HEAD}task_seeds.A-v0 = [3]\n[arms.a]", "the seed 3, which is not in seeds"),
        (f"{HEAD}[task_seeds]\nmine:A-v0 = [1]", "colon needs quotes"),
        (f'{HEAD}[arms."a b"]\n[arms."A/B"]', "same name"),
        ('tasks = ["A"]\nseeds = [1, 1]\n[arms.a]', "2 seeds"),
        ('tasks = ["A"]\nseeds = 5\n[arms.a]', "seeds is 5: input should be a valid list"),
        ('tasks = ["A"]\nseeds = [true]\n[arms.a]', "valid integer"),
        pytest.param(f'tasks = ["A"]\nseeds = {list(range(10_001))}\n[arms.a]', "limit is 10,000", id="huge"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        study_of(tmp_path, text)
