"""Steps one Roboschool task for roboschool_tasks.py. It runs on Python 3.7, so it sends plain lists."""

import sys
import warnings
from multiprocessing.connection import Connection


def serve(task: str, caller: Connection) -> None:
    warnings.simplefilter("ignore")
    import gym
    import numpy as np
    import roboschool  # noqa: F401

    env = gym.make(task).unwrapped
    caller.send((env.observation_space.shape, env.action_space.shape))
    while True:
        try:
            call, argument = caller.recv()
        except EOFError:
            return
        if call == "reset":
            env.seed(argument)
            caller.send(env.reset().tolist())
        else:
            observation, reward, fell, _ = env.step(np.array(argument, np.float32))
            caller.send((observation.tolist(), float(reward), bool(fell)))


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
