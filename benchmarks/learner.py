"""Whole training runs beside Stable-Baselines3 and SBX: the same task, networks, batch and updates.

    python -m venv /tmp/peers
    /tmp/peers/bin/pip install stable-baselines3 sbx-rl "gymnasium[mujoco]"
    python benchmarks/learner.py --peers /tmp/peers/bin/python

A run is timed from its process's start to its exit: imports, compilation, a warm-up of 1,000 random
steps, one update per later step, and a final evaluation of 10 episodes. All run on the CPU and may use
every core. "Once learning" leaves out the start and the end, so it is what a long run tends to. With
--updates, it times the agent's update alone instead. The exit status is 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

WARMUP_STEPS = 1000
COMPILED_BY_STEP = WARMUP_STEPS + 100
TARGETS = {"td3": {"SB3": 3.0, "SBX": 1.25}, "ddpg": {}}
MOST_SERVICE_SHARE = 0.10


def train_peer(peer: str, recipe: str, task: str, steps: int, seed: int, threads: int, burst: int) -> None:
    """Runs in the peers' environment, and prints its results."""
    import gymnasium
    import numpy as np
    import stable_baselines3
    import torch
    from stable_baselines3.common import evaluation, noise

    if peer == "SBX":
        import sbx as library
    else:
        library = stable_baselines3
        torch.set_num_threads(threads)
    env = gymnasium.make(task)
    zeros = np.zeros(env.action_space.shape)
    shared = {"learning_starts": WARMUP_STEPS, "seed": seed, "device": "cpu"}
    shared |= {"train_freq": burst, "gradient_steps": burst}
    if recipe == "td3":
        model = library.TD3(
            "MlpPolicy",
            env,
            learning_rate=3e-4,
            batch_size=256,
            tau=0.005,
            action_noise=noise.NormalActionNoise(zeros, zeros + 0.1),
            policy_kwargs={"net_arch": [256, 256]},
            **shared,
        )
    else:  # The peers' critics take the action at the first layer, which costs about the same.
        model = library.DDPG(
            "MlpPolicy",
            env,
            learning_rate=1e-4,
            batch_size=16,
            tau=0.001,
            action_noise=noise.OrnsteinUhlenbeckActionNoise(zeros, zeros + 0.2, dt=1),
            policy_kwargs={"net_arch": [400, 300]},
            **shared,
        )
    model.learn(COMPILED_BY_STEP)
    start = time.perf_counter()
    model.learn(steps - COMPILED_BY_STEP, reset_num_timesteps=False)
    steady = (steps - COMPILED_BY_STEP) / (time.perf_counter() - start)
    mean_return = evaluation.evaluate_policy(model, model.get_env(), n_eval_episodes=10)[0]
    print(json.dumps({"steady": steady, "return": float(mean_return)}))


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start, result.stdout


def run_peer(
    peer: str, options: argparse.Namespace, seed: int, threads: int = 1, burst: int = 1
) -> dict[str, float]:
    job = json.dumps([peer, options.recipe, options.task, options.steps, seed, threads, burst])
    seconds, output = timed([options.peers, __file__, "--as-peer", job])
    return {"rate": options.steps / seconds, **json.loads(output.splitlines()[-1])}


def run_autoeg(precision: str, options: argparse.Namespace, seed: int) -> dict[str, float]:
    from autoeg_learner import records

    with tempfile.TemporaryDirectory() as scratch:
        config, out = Path(scratch, "settings.toml"), Path(scratch, "run")
        config.write_text(
            f"[actor]\nwarmup_steps = {WARMUP_STEPS}\n"
            f'[learner]\neval_every = 0\ndevice = "cpu"\nprecision = "{precision}"\n'
        )
        flags = {"recipe": options.recipe, "steps": options.steps, "seed": seed, "config": config, "out": out}
        command = [str(Path(sys.executable).with_name("autoeg")), "train", options.task]
        seconds, _ = timed([*command, *(f"--{name}={value}" for name, value in flags.items())])
        progress, evaluation = records.read_progress(out), records.read_evaluations(out)[-1]
    if progress is None or progress.updates < options.steps - WARMUP_STEPS:
        sys.exit(f"the run made fewer updates than the peers do: {progress}")
    return {
        "rate": options.steps / seconds,
        "steady": progress.updates_per_second,
        "return": evaluation.mean_return,
        "share": progress.service_share,
    }


def lead(rates: dict[str, float], ours: str, peer: str) -> float:
    return rates[ours] / max(rate for name, rate in rates.items() if name.startswith(peer))


def compare(options: argparse.Namespace) -> bool:
    arms = {
        "AutoEG": partial(run_autoeg, "auto"),
        "AutoEG, float32": partial(run_autoeg, "float32"),
        # Each peer is judged by its better setting.
        "SB3, 1 thread": partial(run_peer, "SB3"),
        "SB3, 2 threads": partial(run_peer, "SB3", threads=2),
        "SBX": partial(run_peer, "SBX"),
        "SBX, 10 updates a call": partial(run_peer, "SBX", burst=10),
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in arms}
    for seed in range(options.repeats):  # In turns, so that a slow spell of the machine hits all alike.
        for name, arm in arms.items():
            runs[name].append(arm(options, seed))
            print(name, runs[name][-1], file=sys.stderr)

    print(f"{options.task}, recipe {options.recipe}, {options.steps:,} steps, {options.repeats} runs each\n")
    print("| | Steps per second: median (range) | Once learning | Final returns |\n|---|---|---|---|")
    medians, steady = {}, {}
    for name, results in runs.items():
        rates = [result["rate"] for result in results]
        medians[name] = statistics.median(rates)
        steady[name] = statistics.median(result["steady"] for result in results)
        returns = ", ".join(f"{result['return']:.0f}" for result in results)
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"| {name} | {medians[name]:,.0f} ({spread}) | {steady[name]:,.0f} | {returns} |")

    share = statistics.median(result["share"] for result in runs["AutoEG"])
    print(
        f"\nThe services cost the learner {share:.1%} of its time (target: under {MOST_SERVICE_SHARE:.0%})."
    )
    met = share < MOST_SERVICE_SHARE
    for peer in ("SB3", "SBX"):
        ratio, target = lead(medians, "AutoEG", peer), TARGETS[options.recipe].get(peer)
        verdict = f" Target {target}x: {'met' if ratio >= target else 'MISSED'}." if target else ""
        print(
            f"{ratio:.2f}x {peer} ({lead(steady, 'AutoEG', peer):.2f}x once learning), "
            f"and {lead(medians, 'AutoEG, float32', peer):.2f}x in float32.{verdict}"
        )
        met &= ratio >= (target or 0)
    return met


def time_updates(device: str) -> None:
    """On random rows of Hopper's size. The median of five bursts of a second."""
    import numpy as np
    import torch
    from gymnasium.spaces import Box

    from autoeg import Batch
    from autoeg.agents.agent import Agent
    from autoeg_learner import settings

    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    print(f"| Updates per second, {device} | float32 | bfloat16 |\n|---|---|---|")
    for recipe, values in {"default": {}, "td3": settings.TD3, "ddpg": settings.DDPG}.items():
        medians = []
        for precision in ("float32", "bfloat16"):
            chosen = settings.LearnerSettings(**values, precision=precision, device=device)
            agent = Agent(chosen, Box(-np.inf, np.inf, (11,), np.float64), Box(-1, 1, (3,)))
            rows = chosen.batch_size
            before, after = rng.normal(size=(2, rows, 11))
            action, reward = rng.uniform(-1, 1, (rows, 3)), rng.normal(size=rows)
            ones, no = np.ones(rows, np.float32), np.zeros(rows, bool)
            batch = Batch(before, action, reward, 0.9 * ones, after, no, no, np.arange(rows), ones, no, {})
            rates = []
            for _ in range(5):
                start, first = time.perf_counter(), agent.updates
                while time.perf_counter() - start < 1:
                    agent.update(batch)
                agent.errors()  # Waits for a GPU.
                rates.append((agent.updates - first) / (time.perf_counter() - start))
            medians.append(statistics.median(rates))
        print(f"| `{recipe}` | {medians[0]:,.0f} | {medians[1]:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--peers", metavar="PYTHON", help="the Python that has SB3 and SBX")
    mode.add_argument("--updates", metavar="DEVICE", help="time the update alone, on cpu or cuda")
    mode.add_argument("--as-peer", help=argparse.SUPPRESS)
    parser.add_argument("--task", default="Hopper-v5")
    parser.add_argument("--recipe", choices=TARGETS, default="td3")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.as_peer:
        train_peer(*json.loads(options.as_peer))
    elif options.updates:
        time_updates(options.updates)
    elif not compare(options):
        sys.exit(1)


if __name__ == "__main__":
    main()
