"""Make a task by name, or say in one line why it cannot be trained on."""

import contextlib
import difflib
import importlib
import importlib.util
import io
import warnings
from importlib.machinery import PathFinder
from typing import Any

import gymnasium
from gymnasium.envs.registration import parse_env_id
from pydantic import BaseModel

from autoeg.envs.spaces import ActionBounds, ObservationLayout
from autoeg.errors import InvalidInput

Env = gymnasium.Env[Any, Any]
_INSTALL = 'pip install "autoeg[train]"'


class Task(BaseModel, frozen=True):
    """A Gymnasium id, and the keyword arguments to make it with."""

    id: str
    options: dict[str, Any] = {}

    def __str__(self) -> str:
        return self.id


def make(task: Task | str, **options: Any) -> Env:
    """The id `module:Name-v0` imports the module, so never take one from a network."""
    if isinstance(task, Task):
        options = task.options | options
        task = task.id
    name = _registered_name(task)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            env = gymnasium.make(name, **options)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        cause = " ".join(str(error).split())
        if "mujoco" in cause.lower() and importlib.util.find_spec("mujoco") is None:
            cause = f"it needs MuJoCo. Run: {_INSTALL}"
        elif (newest := _closest(name)) != name:
            cause = f'{cause.rstrip(".")}. Try "{newest}".'
        raise InvalidInput(f'task "{task}" cannot be made: {cause}') from error
    except InvalidInput:
        raise
    except (TypeError, ValueError, AssertionError) as error:
        if not options:
            raise
        cause = " ".join(str(error).partition(" was raised from the environment creator")[0].split())
        raise InvalidInput(f'task "{task}" cannot be made with the options {options}: {cause}') from error
    try:
        ActionBounds.of(env.action_space)
        ObservationLayout.of(env.observation_space)
    except InvalidInput as error:
        env.close()
        raise InvalidInput(f'task "{task}": {error}') from None
    return env


def _registered_name(task: str) -> str:
    module, _, name = task.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise InvalidInput(
                f'task "{task}": cannot import "{module}": {error}{_import_advice(module)}'
            ) from error
    if "bulletenv" in name.lower():
        _register_bullet(task)
    if name in gymnasium.registry:
        return name
    has_robotics = _register_robotics()
    if name in gymnasium.registry:
        return name
    advice = " Try Hopper-v5 or Pendulum-v1, or MODULE:Name-v0 for a task that your own module registers."
    if closest := _closest(name):
        advice = f' Did you mean "{task.removesuffix(name)}{closest}"?'
    if not has_robotics:
        advice += f" The robotics tasks need: {_INSTALL}"
    raise InvalidInput(f'there is no task "{task}".{advice}')


def _import_advice(module: str) -> str:
    if module.endswith(".py") or "/" in module:
        return '. Name the module, not its file, as in "my_task:Name-v0".'
    top = module.partition(".")[0]
    if top and importlib.util.find_spec(top) is None and PathFinder.find_spec(top, ["."]):
        return ". It is in this folder, so put PYTHONPATH=. before the command."
    return ""


def _register_bullet(task: str) -> None:
    if importlib.util.find_spec("pybullet_envs_gymnasium"):
        importlib.import_module("pybullet_envs_gymnasium")
    elif task.rpartition(":")[2] not in gymnasium.registry:
        raise InvalidInput(f'task "{task}" needs PyBullet. Run: pip install "autoeg[bullet]"')


def _register_robotics() -> bool:
    if importlib.util.find_spec("gymnasium_robotics") is None:
        return False
    # The import prints a notice about tasks that the user did not ask for.
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        importlib.import_module("gymnasium_robotics")
    return True


def _closest(name: str) -> str | None:
    """The newest version of the task whose name is most like this one."""
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    newest = {spec.name.lower(): spec.id for spec in specs if spec.namespace is None}
    newest |= {
        spec.name.lower(): spec.id for spec in specs if spec.namespace and f"{spec.namespace}/" in name
    }
    with contextlib.suppress(gymnasium.error.Error):
        name = parse_env_id(name)[1]
    matches = difflib.get_close_matches(name.lower(), newest, n=1)
    return newest[matches[0]] if matches else None
