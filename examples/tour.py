"""A tour of tdzero: a table, many seeds, features and bandits. It saves tour.png here."""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from matplotlib.figure import Figure

import tdzero as td

EPISODES_PLAYED = 1000


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Make a call that trains or simulates, and print its steps per second."""
    began = time.perf_counter()
    result = call(*arguments, **keywords)
    seconds = time.perf_counter() - began
    steps = result.steps.sum() if isinstance(result, td.Result) else result.steps * result.runs
    print(f"{steps:,} steps in {seconds:.2g} s: {steps / seconds / 1e6:,.1f} million steps/s")
    return result


def play(env: Any, policy: Callable[[Any], Any]) -> tuple[float, float]:
    """The mean return, and the share of episodes that reach the goal, in Gymnasium's own loop."""
    total, reached = 0.0, 0
    for episode in range(EPISODES_PLAYED):
        state, _ = env.reset(seed=episode)
        terminated = truncated = False
        while not (terminated or truncated):
            state, reward, terminated, truncated, _ = env.step(policy(state))
            total += reward
        reached += terminated
    return total / EPISODES_PLAYED, reached / EPISODES_PLAYED


def require(met: bool, expectation: str) -> None:
    if not met:
        sys.exit(f"The tour failed: {expectation}.")


def random_walk(ax: Any) -> None:
    print("1. The random walk")
    agent = td.QLearning(alpha=0.1, gamma=0.95, policy=td.EpsilonGreedy(0.4))
    result = timed(td.train, agent, td.envs.RandomWalk(), episodes=5000, seed=0)
    print(result.q)
    states = list("ABCDE")
    require(all(result.policy(s) == "right" for s in states), "the walk should always go right")
    for action in result.q.actions:
        ax.plot(states, [result.q(state, action) for state in states], "o-", label=action)
    ax.set(title="Random walk: learned values", xlabel="state", ylabel="Q")
    ax.legend()


def taxi(ax: Any) -> None:
    print("\n2. Taxi-v4, on 100 seeds")
    env = gym.make("Taxi-v4")
    result = timed(td.train, td.QLearning(), env, steps=500_000, runs=100, seed=0)
    mean, _ = play(env, result[0].policy)
    print(f"Mean return over {EPISODES_PLAYED:,} episodes in Gymnasium: {mean:.2f}")
    require(mean >= 7.5, "Taxi's mean return should be at least 7.5")
    result.plot(ax=ax).set(title="Taxi-v4: 100 seeds")


def mountain_car(curve_ax: Any, value_ax: Any) -> None:
    print("\n3. MountainCar-v0, with 16 x 16 RBFs on 8 seeds")
    env = gym.make("MountainCar-v0")
    low, high = env.observation_space.low, env.observation_space.high
    agent = td.QLearning(features=td.RBF.grid(low, high, 16))
    result = timed(td.train, agent, env, steps=200_000, runs=8, seed=0, points=100)
    mean, reached = play(env, result[0].policy)
    print(f"Reaches the flag in {reached:.1%} of episodes in Gymnasium, in {-mean:.0f} steps")
    require(reached >= 0.95, "the car should reach the flag in at least 95% of episodes")
    result.plot("lengths", ax=curve_ax).set(title="MountainCar-v0: 8 seeds")
    result[0].q.plot(ax=value_ax).locator_params("x", nbins=4)
    value_ax.set(title="MountainCar-v0: learned values", xlabel="position", ylabel="velocity")


def testbed(reward_ax: Any, optimal_ax: Any) -> None:
    print("\n4. The 10-armed testbed, 2,000 runs of each rule")
    rules = {"greedy": td.Greedy(), "epsilon-greedy": td.EpsilonGreedy(0.1), "UCB": td.UCB(c=2)}
    arms, rewards = td.bandits.Testbed(arms=10), []
    for name, rule in rules.items():
        print(f"{name}: ", end="")
        curves = timed(td.bandits.simulate, rule, arms, steps=1000, runs=2000, seed=0)
        rewards.append(curves.reward.mean())
        print(f"  mean reward {rewards[-1]:.3f}")
        curves.plot("reward", ax=reward_ax, label=name)
        curves.plot("optimal", ax=optimal_ax, label=name)
    require(rewards == sorted(rewards), "UCB should earn the most, and greedy the least")
    reward_ax.set(title="Testbed: reward")
    optimal_ax.set(title="Testbed: best arm")


def main() -> None:
    figure = Figure(figsize=(14, 8), layout="constrained")
    top, bottom = figure.subplots(2, 3, gridspec_kw={"wspace": 0.06, "hspace": 0.06})
    random_walk(top[0])
    taxi(bottom[0])
    mountain_car(top[1], bottom[1])
    testbed(top[2], bottom[2])
    figure.savefig("tour.png", dpi=100)
    print("\nSaved tour.png")


if __name__ == "__main__":
    main()
