"""A replay works out many softmaxes at once, and gets what a `Learner` gets row by row."""

import numpy as np
import pytest

import tdzero as td

COOLING = td.Softmax(td.LinearDecay(1.0, 0.0, steps=700))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("actions", [2, 11])
@pytest.mark.parametrize(
    "agent",
    [td.QLearning(policy=td.Softmax(0.3)), td.MonteCarlo(policy=COOLING), td.ActorCritic()],
    ids=repr,
)
def test_probabilities_and_errors_are_a_learners(agent, actions, masked):
    rng, rows = np.random.default_rng(0), 803
    states, masks = rng.integers(5, size=rows + 1), (rng.random((5, actions)) < 0.7) | (not masked)
    masks[:, 0] = True
    log = {
        "state": np.where(rng.random(rows) < 0.1, 0, states[:-1]),
        "reward": rng.random(rows),
        "next_state": states[1:],
        "terminated": rng.random(rows) < 0.1,
    }
    log["action"] = (rng.random((rows, actions)) * masks[log["state"]]).argmax(axis=1)
    if masked:
        log |= {"allowed": masks[log["state"]], "next_allowed": masks[states[1:]]}
    replayed = td.replay(agent, log, states=5, actions=actions)

    learner, wanted = td.Learner(agent, states=5, actions=actions), []
    for row in range(rows):
        state, action, reached = (int(log[x][row]) for x in ("state", "action", "next_state"))
        learner.act(state, masks[state])
        probability = learner.probabilities(state)[action]
        step = log["reward"][row], reached, log["terminated"][row]
        wanted.append(
            [probability, learner.observe(state, action, *step, next_allowed=masks[reached])]
        )
    probabilities, errors = np.transpose(wanted)
    np.testing.assert_allclose(replayed.probabilities, probabilities, rtol=1e-9, atol=1e-300)
    np.testing.assert_allclose(replayed.errors, errors, atol=1e-9)
    np.testing.assert_allclose(np.exp(replayed.log_probabilities), probabilities, 1e-9, 1e-300)
