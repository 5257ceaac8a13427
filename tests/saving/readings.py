"""What a user can read from a saved object, as plain data, through the public interface alone."""

import dataclasses

import gymnasium as gym
import numpy as np

import tdzero as td
from tdzero._base.saved import name_of


def plain(value):
    """Lists, dicts, numbers and text, as JSON keeps them."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(part) for part in value]
    if value is None or isinstance(value, int | float | str):
        return value
    # A repr leaves out defaults, and this weight was 0.1.0's.
    return repr(value).replace("(beta=0.01)", "()")


def attributes(value, names):
    """Those of the attributes that this object has."""
    found = {}
    for name in names.split():
        try:
            part = getattr(value, name)
        except (AttributeError, ValueError, TypeError):
            continue
        found[name] = reading(part)
    return found


def some_states(values):
    if getattr(values, "states", None) is not None:
        return list(values.states)[:8]
    features = getattr(values, "features", None)
    return [np.full(getattr(features, "dimensions", 1), x) for x in (0.1, 0.5, 0.9)]


def reading(value):
    match value:
        case td.Result() if len(value) > 1:
            return [reading(run) for run in value]
        case td.Result():
            curves = "x returns lengths terminated reward_rate bonus visits"
            learned = "q v average_reward policy transitions snapshots evaluation"
            return attributes(value, f"agent seed unit steps episodes {curves} {learned}")
        case td.Learner():
            return attributes(value, "agent seed steps q v")
        case td.ActionValues() | td.StateValues():
            return [plain(value(state)) for state in some_states(value)]
        case td.ValuePolicy() if hasattr(value, "mdp"):
            return [plain(value(state)) for state in some_states(value.mdp)]
        case td.ValuePolicy():
            return [plain(value.probabilities(state)) for state in some_states(value.q)]
        case td.Features():
            points = np.linspace(0, 1, 2 if isinstance(value, td.Lookup) else 3)
            rows = value(np.tile(points[:, None], value.dimensions))
            return plain(rows.toarray() if hasattr(rows, "toarray") else rows)
        case td.MDP():
            found = attributes(value, "states actions allowed time_limit unseen")
            return found | {"uniform": plain(td.evaluate(value, "uniform", 0.5).v)}
        case td.Solution():
            return attributes(value, "v q bound start_value gain")
        case td.MarkovChain():
            return attributes(value, "states") | {"visits": plain(value.visits(0.5))}
        case td.Sweep():
            return {
                "agents": reading(value.agents),
                "table": plain(value.to_pandas().to_dict("list")),
            }
        case td.Transitions():
            return attributes(value, "states actions rewards next_states terminated truncated")
        case td.Rollout():
            return attributes(value, "returns lengths terminated")
        case td.Replay():
            return attributes(value, "probabilities errors log_likelihood q v")
        case td.Log():
            return reading(td.replay(td.QLearning(0.5, policy=td.Softmax(1.0)), value, seed=0))
        case td.Fit():
            return attributes(value, "q converged iterations")
        case td.bandits.Bandit():
            found = attributes(value, "arms rule pulls")
            if not isinstance(value.rule, LINEAR_RULES):
                found["summary"] = {
                    str(arm): attributes(row, "pulls mean") for arm, row in value.summary().items()
                }
            else:
                found["weights"] = plain(value.weights())
            return found
        case td.bandits.Curves():
            return attributes(value, "x reward regret total_regret optimal")
        case td.bandits.Evaluation():
            return attributes(value, "ips snips direct doubly_robust ess")
        case gym.Env():
            return [repr(value.observation_space), repr(value.action_space)]
        case td.LinearFit():
            return plain(value([0.2, 0.7]))
        case td.Scores():
            return [reading(score) for score in value]
        case dict():
            return {str(key): reading(part) for key, part in value.items()}
        case list():
            return [reading(part) for part in value]
    if dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.name[0] != "_")
        return {"class": name_of(type(value)).rpartition(".")[2]} | attributes(
            value, " ".join(fields)
        )
    if hasattr(value, "position"):
        return plain(list(value))
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return plain(value)


LINEAR_RULES = td.bandits.LinUCB, td.bandits.LinThompson, td.bandits.LinEpsilonGreedy
