"""Write a sample file of each kind. Once a version is released, its samples never change."""

from pathlib import Path

import tdzero as td

FOLDER = Path(__file__).parent / "samples"


def samples():
    walk = td.envs.RandomWalk()
    result = td.train(td.QLearning(), walk, steps=200, runs=2, seed=0, points=10)
    agent = td.SarsaLambda(features=td.Tiles([0], [1]))
    linear = td.train(agent, td.envs.ContinuousWalk(), steps=200, seed=0, points=10)
    bandit = td.bandits.Bandit(["red", ("blue", 2)], td.bandits.Thompson(), seed=0)
    bandit.update("red", reward=1.0)
    return {
        "result": result,
        "linear-result": linear,
        "table": result[0].q,
        "linear-values": linear.q,
        "model": walk,
        "solution": td.solve(walk, 0.9),
        "learner": result[0].learner(),
        "bandit": bandit,
        "sweep": td.sweep(td.Sarsa(), walk, {"alpha": [0.1, 0.5]}, steps=100, runs=3, seed=0),
    }


if __name__ == "__main__":
    for name, value in samples().items():
        td.save(value, FOLDER / f"{name}-1.npz")
