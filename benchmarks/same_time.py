"""What a default run learns, beside SB3's and SBX's SAC in the same wall time.

    python benchmarks/same_time.py --peers PYTHON

PYTHON has the peers: benchmarks/learner.py says how to make it. For each seed, AutoEG trains 100,000 steps in
lockstep. Each peer, with its own defaults, then gets the seconds that this took, from its process's start
to its last update. All are held to one core, on Linux. A return is the mean of 10 episodes without noise.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def train_peer(peer: str, task: str, seed: int, deadline: float) -> None:
    """Runs in the peers' environment, and prints its steps and return."""
    import gymnasium
    import stable_baselines3
    from stable_baselines3.common.evaluation import evaluate_policy

    if peer == "SBX":
        import sbx

        # Ten updates a call is its faster setting.
        model = sbx.SAC("MlpPolicy", gymnasium.make(task), seed=seed, train_freq=10, gradient_steps=10)
    else:
        model = stable_baselines3.SAC("MlpPolicy", gymnasium.make(task), seed=seed, device="cpu")
    model.learn(10**9, callback=lambda *_: time.time() < deadline)
    mean_return = evaluate_policy(model, model.get_env(), n_eval_episodes=10)[0]
    print(json.dumps([model.num_timesteps, float(mean_return)]))


def train_autoeg(task: str, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--lockstep", f"--seed={seed}", f"--out={out}", "--set=learner.eval_every=0"]
        command = [sys.executable, "-m", "autoeg_cli", "train", task, *flags, "--set=learner.device=cpu"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        summary = json.loads(Path(out, "summary.json").read_text())
    return [summary["steps"], summary["eval_return"]]


def compare(options: argparse.Namespace) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows: dict[str, list[list[float]]] = {"AutoEG": [], "SB3": [], "SBX": []}
    seconds = []
    for seed in options.seeds:
        start = time.time()
        rows["AutoEG"].append(train_autoeg(options.task, seed))
        seconds.append(time.time() - start)
        for peer in ("SB3", "SBX"):
            job = json.dumps([peer, options.task, seed, time.time() + seconds[-1]])
            output = subprocess.check_output([options.peers, __file__, "--as-peer", job], text=True)
            rows[peer].append(json.loads(output.splitlines()[-1]))
    print(f"{options.task}, in {', '.join(f'{each:.0f}' for each in seconds)} seconds\n")
    print("| | Steps, mean | Returns | Mean return |\n| --- | --- | --- | --- |")
    for name, runs in rows.items():
        steps, returns = zip(*runs, strict=True)
        listed = " / ".join(f"{each:,.0f}" for each in returns)
        print(f"| {name} | {statistics.fmean(steps):,.0f} | {listed} | {statistics.fmean(returns):,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--peers", metavar="PYTHON", help="the Python that has SB3 and SBX")
    mode.add_argument("--as-peer", help=argparse.SUPPRESS)
    parser.add_argument("--task", default="Hopper-v5")
    parser.add_argument("--seeds", type=int, nargs="+", default=[321, 322, 323])
    options = parser.parse_args()
    if options.as_peer:
        train_peer(*json.loads(options.as_peer))
    else:
        compare(options)


if __name__ == "__main__":
    main()
