from pathlib import Path

import pytest
from scripts import settings_reference

from autoeg import InvalidInput
from autoeg_cli.settings.keys import FIELDS
from autoeg_cli.settings.load import gather, resolve
from autoeg_cli.settings.recipes import RECIPES
from autoeg_cli.training.folder import RunFolder, defining


def load(flags=(), **variables):
    return resolve(gather(dict(flags), variables))


def refusal(flags=(), **variables):
    with pytest.raises(InvalidInput) as error:
        load(flags, **variables)
    return str(error.value)


@pytest.fixture
def file_of(tmp_path):
    def write(content):
        path = tmp_path / "run.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_flags_win_over_variables_over_the_file_over_the_recipe(file_of):
    config = file_of(
        'recipe = "ddpg"\nseed = 1\nsteps = 10\nactors = 2\n[learner]\nbatch_size = 3\ntau = 0.5\n'
    )
    settings = load(
        {"config": config, "seed": 3, "set": ["learner.batch_size=5"]},
        AUTOEG_SEED="2",
        AUTOEG_STEPS="20",
        AUTOEG_LEARNER__BATCH_SIZE="4",
    )
    assert (settings.seed, settings.steps, settings.actors) == (3, 20, 2)
    assert (settings.learner.batch_size, settings.learner.tau) == (5, 0.5)
    assert settings.learner.hidden_sizes == (400, 300)


def test_a_variable_can_name_the_file(file_of):
    assert load(AUTOEG_CONFIG=str(file_of("seed = 7"))).seed == 7


def test_the_papers_recipes():
    ddpg, eg, autoeg, td3 = (load({"recipe": name}) for name in ("ddpg", "eg", "autoeg", "td3"))
    assert [each.table.grafting for each in (ddpg, eg, autoeg, td3)] == [False, True, True, False]
    assert (eg.tutor.mode, eg.tutor.epsilon, autoeg.tutor.mode) == ("fixed", 0.5, "learned")
    assert (autoeg.grafter.index, autoeg.learner.synthetic) == ("binned", "natural")
    assert (autoeg.table_settings()["samples_per_insert"], autoeg.table_settings()["min_size"]) == (
        16,
        10_000,
    )
    assert (td3.table_settings()["samples_per_insert"], td3.table_settings()["min_size"]) == (256, 25_000)


@pytest.mark.parametrize(
    ("assignment", "read", "value"),
    [
        ("steps=1e6", lambda s: s.steps, 1_000_000),
        ("steps = 50_000", lambda s: s.steps, 50_000),
        ("lockstep=True", lambda s: s.lockstep, True),
        ("learner.tau=.5", lambda s: s.learner.tau, 0.5),
        ("learner.hidden_sizes=[64, 32]", lambda s: s.learner.hidden_sizes, (64, 32)),
        ("learner.hidden_sizes=64,32", lambda s: s.learner.hidden_sizes, (64, 32)),
        ("learner.synthetic=natural", lambda s: s.learner.synthetic, "natural"),
        ("tutor_url=none", lambda s: s.tutor_url, None),
        ("table_name=007", lambda s: s.table_name, "007"),
        ("token=none", lambda s: s.plain_token, "none"),
        ("store=redis://h/0?prefix=a", lambda s: s.location, "redis://h/0?prefix=a"),
    ],
)
def test_values_as_people_type_them(assignment, read, value):
    assert read(load({"set": [assignment]})) == value


@pytest.mark.parametrize(
    ("assignment", "advice"),
    [
        ("learner.batchsize=1", "Did you mean learner.batch_size?"),
        ("learner.batch-size=1", "Did you mean learner.batch_size?"),
        ("batch_size=1", "learner.batch_size"),
        ("leaner.n_step=1", "Did you mean learner.n_step?"),
        ("learner.seed=1", "Did you mean seed?"),
        ("table.min_size=1", "actor.warmup_steps"),
        ("learner.tau=2", "learner.tau = 2: input should be less than or equal to 1"),
        ("learner.hidden_sizes=64,0", "learner.hidden_sizes = "),
        ("recipe=sac", "default, ddpg, eg, autoeg, td3"),
        ("host=0.0.0.0", "AUTOEG_TOKEN"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_names_the_way_out(assignment, advice):
    assert advice in refusal({"set": [assignment]})


def test_an_unknown_variable_is_refused_but_not_an_empty_or_a_kubernetes_one():
    assert "Did you mean AUTOEG_LEARNER__BATCH_SIZE?" in refusal(AUTOEG_LEARNER_BATCH_SIZE="1")
    links = {"AUTOEG_PORT": "tcp://192.0.2.1:7400", "AUTOEG_REPLAY_SERVICE_HOST": "192.0.2.1"}
    assert load(AUTOEG_STEPS="", AUTOEG_REPLAY_PORT_7400_TCP_PORT="7400", **links) == load()


def test_a_file_saved_on_windows_reads_the_same(file_of):
    settings = load({"config": file_of("\ufeffseed = 4\r\n\r\n[learner]\r\ntau = 0.5 # é\r\n")})
    assert (settings.seed, settings.learner.tau) == (4, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "seed = 1\n[learner]\n\ngama = 0.9\n",
            "line 4: unknown setting 'learner.gama'. Did you mean learner.gamma?",
        ),
        (
            "[learner]\ngamma = 0.9\nsteps = 5\n",
            "line 3: unknown setting 'learner.steps'. Did you mean steps?",
        ),
        ("\nsteps = true\n", "line 2: steps = 'true'"),
        ("\nrecipe = td3\n", "line 2"),
        ("[learner]\ngamma = 0,9\n", "line 2"),
        ("recipe = \u201ctd3\u201d", "left double quotation mark"),
        ("seed =\u00a01", "no-break space"),
        ("seed = 1".encode("utf-16"), "Save the file as UTF-8"),
        pytest.param("#" * (2**20 + 1), "over 1 MiB", id="huge"),
    ],
)
def test_a_wrong_file_names_the_line_and_the_cause(file_of, content, message):
    assert message in refusal({"config": file_of(content)})


def test_secrets_show_in_no_error_or_repr():
    assert "hunter" not in refusal(AUTOEG_TOKEN="hunter two")
    assert "hunter" not in refusal(AUTOEG_TOKN="hunter2")
    assert "hunter" not in repr(load(AUTOEG_TOKEN="hunter2", AUTOEG_STORE="redis://:hunter2@localhost"))


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_runs_config_gives_back_its_settings(tmp_path, recipe):
    settings = load({"task": "Hopper-v5", "recipe": recipe, "set": ["learner.output_init=none"]})
    RunFolder(tmp_path).save_settings(settings)
    assert defining(load({"config": tmp_path / "config.toml"})) == defining(settings)


def test_the_reference_describes_every_setting_as_it_is_today():
    assert [key for key, field in FIELDS.items() if not field.description] == []
    assert settings_reference.PAGE.read_text(encoding="utf-8") == settings_reference.current_page(), (
        "run make docs"
    )


def test_a_tilde_is_the_home_folder_where_no_shell_has_expanded_it(file_of, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    file_of('out = "~/runs/a"')
    assert load({"config": Path("~/run.toml")}).out == tmp_path / "runs/a"
    assert load({"out": Path("~/b")}).out == load(AUTOEG_OUT="~/b").out == tmp_path / "b"
