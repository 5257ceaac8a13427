"""What a few chosen steps do to each agent, worked out from its equations."""

import numpy as np
import pytest

import tdzero as td
from agents.problems import FAMILY
from reference.any_agent import replay

GAMMA = 0.75
INIT = np.array([[1.0, -2.0, 4.0], [3.0, 7.0, -5.0], [0.5, 0.25, 2.0]])
FUTURES = {
    "QLearning WatkinsQ DoubleQLearning DynaQ PrioritizedSweeping": 7,
    "Sarsa SarsaLambda TrueOnlineSarsa NStepSarsa": -5,
    "ExpectedSarsa MonteCarlo": 0.9 * 7 + 0.1 * 5 / 3,
    "TD TDC TDLambda TrueOnlineTD NStepTD LSTD MonteCarloPrediction": 5 / 3,
}


def learner_of(agent, states=3, actions=3):
    return td.Learner(agent, states=states, actions=actions, seed=0)


@pytest.mark.parametrize(
    ("name", "future"), [(name, x) for names, x in FUTURES.items() for name in names.split()]
)
def test_the_reported_error_is_that_of_one_step(name, future):
    kind = getattr(td, name)
    agent = kind(gamma=GAMMA, init=INIT, **({"learn": "q"} if hasattr(kind, "learn") else {}))
    for ends in (False, True):
        learner = learner_of(agent)
        learner.act(0)
        error = learner.observe(0, 2, 1.5, 1, terminated=ends, next_action=2)
        assert error == pytest.approx(1.5 + GAMMA * future * (not ends) - 4)


@pytest.mark.parametrize("kind", [td.Reinforce, td.ActorCritic])
def test_an_actor_reports_its_critics_error(kind):
    learner = learner_of(kind(gamma=GAMMA))
    learner.observe(0, 0, 5.0, 0, terminated=True)
    learner.observe(1, 0, -3.0, 0, terminated=True)
    v = learner.v
    assert v(0) > 0 > v(1)
    assert learner.observe(0, 2, 1.5, 1) == pytest.approx(1.5 + GAMMA * v(1) - v(0))


def test_an_actor_learns_by_the_probabilities_of_the_state_that_it_observes():
    learner = learner_of(td.ActorCritic(alpha=0.5, init=INIT))
    learner.act(1)
    error = learner.observe(0, 1, 3.0, 0, terminated=True)
    probabilities = np.exp(INIT[0]) / np.exp(INIT[0]).sum()
    assert learner.q(0) == pytest.approx(INIT[0] + 0.5 * error * (np.eye(3)[1] - probabilities))


def test_differential_sarsa_takes_the_average_reward_from_its_error():
    learner = learner_of(td.DifferentialSarsa(beta=0.25, init=INIT))
    assert learner.observe(0, 2, 1.0, 1, next_action=2) == 1 - 5 - 4
    assert learner.observe(1, 2, 3.0, 0, terminated=True) == 3 - 0.25 * -8 + 5


def test_double_q_learning_takes_the_mean_of_tied_actions():
    learner = learner_of(td.DoubleQLearning(gamma=GAMMA, init=8.0))
    assert learner.observe(0, 0, 1.0, 1) == 1 + GAMMA * 8 - 8


@pytest.mark.parametrize(
    "name",
    sorted({*FAMILY, "QLearning"} - {"RMax"}),
)
def test_an_abandoned_episode_gets_no_credit_for_the_next(name):
    learner = learner_of(getattr(td, name)(), actions=2)
    learner.observe(0, 0, 0.0, 1)
    learner.observe(2, 0, 1.0, 2, terminated=True)
    learner.observe(1, 0, 0.0, 1, terminated=True)
    learner.observe(1, 0, 0.0, 1, terminated=True)
    values = learner.v if hasattr(learner.agent, "learn") else learner.q
    assert not np.any(values(0))
    assert np.any(values(2))


def test_monte_carlo_averages_each_pairs_returns():
    learner = learner_of(td.MonteCarlo(alpha=td.VisitDecay()))
    for extra in (0.0, 4.0):
        for state, action in np.ndindex(3, 3):
            learner.observe(state, action, INIT[state, action] + extra, 0, terminated=True)
    assert learner.q.values.tolist() == (INIT + 2).tolist()


def test_dyna_draws_from_many_sequels():
    P = np.random.default_rng(0).dirichlet(np.full(7, 5.0), (7, 1))
    mdp = td.MDP(P, np.arange(7.0))
    replay(td.train(td.DynaQ(planning_steps=2), mdp, steps=120, seed=0, record=True), None)


def test_a_given_policy_is_refused_where_all_that_it_takes_is_masked():
    learner = learner_of(td.TD(policy=[[0.75, 0.25, 0, 0]]), states=1, actions=4)
    assert learner.probabilities(0, [1, 2]).tolist() == [0, 1, 0, 0]
    with pytest.raises(ValueError, match="does not allow"):
        learner.probabilities(0, [2, 3])


def test_an_action_that_the_behaviour_never_takes_is_refused():
    learner = learner_of(td.TD(policy=[[1, 0]], behavior=[[1, 0]]), states=1, actions=2)
    with pytest.raises(ValueError, match="never takes this action"):
        learner.observe(0, 1, 0.0, 0)


def test_a_softmax_over_more_actions_than_one_vector_holds():
    values = np.sin(np.arange(19.0))
    expected = np.exp(values / 0.5) / np.exp(values / 0.5).sum()
    assert td.Softmax(0.5).probabilities(values) == pytest.approx(expected)


def test_a_rule_is_told_how_a_step_ended_and_its_change_is_the_error():
    told = []

    def update(q, step):
        told.append((step.terminated, step.truncated, step.memory.shape))
        q[step.state, step.action] += step.reward

    learner = learner_of(td.Rule(update, init=INIT, memory=2))
    for terminated, truncated in [(False, False), (True, False), (False, True)]:
        assert learner.observe(2, 1, 1.5, 1, terminated, truncated) == 1.5
        assert told.pop() == (terminated, truncated, (2, 3, 3))


@pytest.mark.parametrize("cell", [(1, 0), (1, 2), (2, 0), (2, 2)])
def test_a_rule_may_leave_no_nan_in_either_row_of_its_step(cell):
    def update(q, step):
        q[cell] = np.nan

    with pytest.raises(ValueError, match=rf"left NaN in q\[{cell[0]}, {cell[1]}\]"):
        learner_of(td.Rule(update)).observe(2, 1, 0.0, 1)
