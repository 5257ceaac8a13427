"""Each bonus pays what its NumPy twin does, and agents learn from exactly that."""

import dataclasses

import numpy as np
import pytest

import tdzero as td
from reference import bonuses, streams
from reference.replay import Replay, weights_of
from tdzero.bonus import ICM, Constant, Count, Empowerment, Prediction, SimHash

TV = td.envs.NoisyTV(time_limit=30)
LAKE = td.envs.Maze("S.X\n..G", slip=0.2, time_limit=8)
POLE = td.envs.CartPole(time_limit=25)
RBF = td.RBF.grid(POLE.low, POLE.high, 2)
CASES = [
    (LAKE, Count()),
    (LAKE, Count(td.LinearDecay(1, 0.1, episodes=40), "pairs", optimistic=False)),
    (LAKE, Count(td.VisitDecay(0.5))),
    (LAKE, Count(bins=td.Bins([0, 0], [2, 3], 2))),
    (POLE, Count(bins=td.Bins(POLE.low, POLE.high, 5))),
    (POLE, SimHash()),
    (POLE, SimHash(1, 64)),
    (POLE, SimHash(1, 11, features=RBF)),
    (TV, Prediction()),
    (POLE, Prediction(alpha=0.2)),
    (POLE, Prediction(features=RBF)),
    (TV, ICM()),
    (POLE, ICM(size=3, hidden=5, learning_rate=0.1, forward_weight=0.3)),
    (TV, Count(td.VisitDecay()) + Prediction(0.3) + ICM(td.ExponentialDecay(1, rate=0.99))),
    (LAKE, Constant(0.1, 2)),
]


def trained(env, bonus, agent=td.QLearning, **keywords):
    return td.train(agent(gamma=0.9, bonus=bonus), env, steps=600, seed=3, **keywords)


@pytest.mark.simd
@pytest.mark.parametrize(("env", "bonus"), CASES, ids=repr)
def test_payments_and_values_match(env, bonus):
    result = trained(env, bonus, runs=2, record=True)[1]
    twin = bonuses.Bonuses(bonus, env, seed=3, run=1)
    paid = twin.along(result.transitions)
    # ICM's networks are in float32.
    tolerance = 1e-4 if "ICM" in repr(bonus) else 1e-10
    np.testing.assert_allclose(result.bonus[0], paid, rtol=0, atol=tolerance * abs(paid).max())
    assert_learned_from(result, result.bonus[0], twin.optimism(0.9), run=1)
    assert_task_learned_from(result, run=1)
    np.testing.assert_array_equal(trained(env, bonus, runs=2)[1].bonus, result.bonus)


def assert_learned_from(result, paid, optimism, run=0):
    class Optimistic(Replay):
        def start(self, init):
            return super().start(init + optimism)

    payments = iter(paid)
    expected = Optimistic(result, run, lambda step: next(payments)).agent.weights
    found = weights_of(result.exploring_policy.q)
    np.testing.assert_allclose(found, expected, atol=1e-10 * abs(expected).max())


def assert_task_learned_from(result, run=0):
    """A greedy agent that follows the recorded steps, and cuts its returns where they depart."""

    class Following(Replay):
        picked = None

        def greedy(self, point):
            return np.where(point.allowed, self.agent.row(point), -np.inf).argmax()

        def take(self, step, bonus):
            agent = self.agent
            if agent.clock.steps == 0:
                seed = streams.Stream(result.seed, 0, streams.TASK).bits()
                agent.rng = streams.Stream(seed, run, streams.LEARNING)
            own = self.greedy(step.point) if self.picked is None else self.picked
            if own != step.action:
                agent.cut(step.point, own)
            agent.visits[step.point.index][step.action] += 1
            picks = getattr(agent, "picks_first", False) and step.next is not None
            step.next_action = self.greedy(step.next) if picks else None
            self.picked = None if step.ends else step.next_action
            agent.learn(step)
            agent.clock.steps += 1

    expected = Following(result, run).agent.weights
    np.testing.assert_allclose(weights_of(result.q), expected, atol=1e-10 * abs(expected).max())


@pytest.mark.parametrize(
    "kind",
    [
        *(td.Sarsa, td.ExpectedSarsa, td.DoubleQLearning, td.DynaQ, td.MonteCarlo),
        *(td.NStepSarsa, td.SarsaLambda, td.TrueOnlineSarsa, td.WatkinsQ),
    ],
)
def test_the_tasks_values_are_learned_off_the_exploring_policy(kind):
    # Distinct first values, and steps too small to erase them, leave no ties.
    init = np.random.default_rng(0).random(LAKE.allowed.shape)
    agent = kind(td.VisitDecay(0.5), 0.9, td.Greedy(), init=init, bonus=Count(1))
    assert_task_learned_from(td.train(agent, LAKE, steps=600, seed=3, record=True))


@pytest.mark.parametrize("agent", [td.Sarsa, td.NStepSarsa, td.SarsaLambda, td.DynaQ])
def test_other_agents_learn_from_the_sum(agent):
    # No time limit, since the action picked after a truncation is not in the record.
    env = td.envs.Maze(LAKE.grid, slip=0.2)
    result = td.train(agent(gamma=0.9, bonus=Count(0.3)), env, episodes=60, seed=3, record=True)
    assert_learned_from(result, bonuses.Bonuses(Count(0.3), env, 3).along(result.transitions), 3)


@pytest.mark.parametrize(("model", "tolerance"), [(None, 2e-5), ("learned", 2e-3)])
@pytest.mark.parametrize("env", [LAKE, td.envs.Student()], ids=["lake", "student"])
def test_empowerment_matches(env, model, tolerance):
    bonus = Empowerment(1, model=model)
    result = td.train(td.QLearning(bonus=bonus), env, steps=150, seed=0, record=True)
    paid = bonuses.Bonuses(bonus, env, 0).along(result.transitions)
    assert paid.max() > 1
    np.testing.assert_allclose(result.bonus[0], paid, rtol=0, atol=tolerance)


AGENTS = [
    *(td.QLearning, td.Sarsa, td.ExpectedSarsa, td.DoubleQLearning, td.DifferentialSarsa),
    *(td.NStepSarsa, td.SarsaLambda, td.TrueOnlineSarsa, td.WatkinsQ, td.MonteCarlo),
    *(td.DynaQ, td.PrioritizedSweeping, td.RMax, td.Reinforce, td.ActorCritic),
]


@pytest.mark.parametrize(
    "agent", [*(a() for a in AGENTS), td.DQN(warmup=50, hidden=(8,))], ids=repr
)
def test_a_weight_of_zero_changes_no_bit_and_any_other_does(agent):
    def values(bonus):
        result = td.train(dataclasses.replace(agent, bonus=bonus), LAKE, steps=300, seed=0)
        return weights_of(result.exploring_policy.q).tobytes(), weights_of(result.q).tobytes()

    idle = [Count(0), SimHash(0), Prediction(0), ICM(0), Empowerment(0, model="learned")]
    assert values(None) == values(Count(0)) == values(idle)
    assert values(None) != values(Count(optimistic=False))


def test_a_weight_of_zero_changes_no_bit_with_features():
    plain, idle = (trained(POLE, bonus) for bonus in (None, SimHash(0) + ICM(0) + Count(0)))
    assert plain.q.weights.tobytes() == idle.q.weights.tobytes()
