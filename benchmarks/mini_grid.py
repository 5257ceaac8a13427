"""Q-learning with its defaults on two MiniGrid tasks. It needs `pip install minigrid`."""

import minigrid  # noqa: F401

import tdzero as td

RUNS = 8
TASKS = [
    ("MiniGrid-Empty-5x5-v0", td.QLearning(), 5_000),
    ("MiniGrid-DoorKey-5x5-v0", td.QLearning(bonus=td.bonus.Count()), 50_000),
]


def main() -> None:
    for name, agent, steps in TASKS:
        result = td.train(agent, name, steps=steps, runs=RUNS, seed=0)
        played = [td.rollout(name, run.policy, episodes=20, seed=0) for run in result]
        print(f"{name}, {steps:,} steps: {len(result.states):,} states")
        print("  share of episodes solved:", [float(x.terminated.mean()) for x in played])
        print("  mean return:", [round(float(x.returns.mean()), 2) for x in played])


if __name__ == "__main__":
    main()
